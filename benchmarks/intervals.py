"""How often 95% intervals cover the truth: python benchmarks/intervals.py [--samples 400]

Each sample draws one of several functions in turn. Widths are set beside tuned mgcv's where R is installed.
"""

import argparse
import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import basisfit as bf

FUNCTIONS = {
    1: [
        lambda x: np.sin(7 * x),
        lambda x: 2.5 * np.exp(-60 * (x - 0.35) ** 2) + x,
        lambda x: 2.5 * np.sqrt(x + 0.01),
        lambda x: 1.2 * np.sin(12 * x**2) * (1 - x / 2),
    ],
    2: [
        lambda a, b: 1.5 * np.sin(5 * a) * np.cos(3 * b),
        lambda a, b: 3 * np.exp(-8 * ((a - 0.4) ** 2 + (b - 0.6) ** 2)),
        lambda a, b: 2 * a**2 + np.tanh(5 * (b - a)) / 2,
        lambda a, b: np.sin(6 * a) + 2 * np.abs(b - 0.4),
    ],
}
NOISES = {
    "even": lambda rng, x: 0.4 * rng.normal(size=len(x)),
    "uneven": lambda rng, x: (0.12 + 0.6 * x) * rng.normal(size=len(x)),
    "skewed": lambda rng, x: 0.4 * (rng.exponential(size=len(x)) - 1),
}
MGCV = """
suppressMessages(library(mgcv)); folder <- commandArgs(TRUE); grid <- read.csv(file.path(folder, "grid"))
form <- if (ncol(grid) == 1) y ~ s(a, k = 40, bs = "cr") else y ~ te(a, b, k = c(11, 11))
cat(mean(sapply(Sys.glob(file.path(folder, "*.csv")), function(f) {
  d <- read.csv(f); fit <- if (ncol(grid) == 1) gam(form, data = d, method = "REML") else bam(form, data = d)
  2 * qnorm(0.975) * mean(predict(fit, grid, se.fit = TRUE)$se.fit) })))
"""
MGCV_SAMPLES = 40


def grid_of(inputs):
    axis = np.linspace(0.01, 0.99, 100 if inputs == 1 else 15)
    return np.array(list(itertools.product(axis, repeat=inputs)))


def draw(inputs, rows, noise, seed):
    rng, truth = np.random.default_rng([inputs, rows, seed]), FUNCTIONS[inputs][seed % 4]
    X, fresh = rng.uniform(size=(rows, inputs)), rng.uniform(size=(500, inputs))
    y, fresh_y = (truth(*x.T) + NOISES[noise](rng, x[:, 0]) for x in (X, fresh))
    return X, y, fresh, fresh_y, truth(*grid_of(inputs).T)


def trial(name, inputs, rows, noise, seed):
    X, y, fresh, fresh_y, truth = draw(inputs, rows, noise, seed)
    model, grid = getattr(bf, name)().fit(X, y), grid_of(inputs)

    def inside(values, ends):
        return (ends[0] <= values) & (values <= ends[1])

    pointwise = model.predict_interval(grid)
    band = inside(truth, model.predict_interval(grid, kind="simultaneous")).all()
    hits, fifths = (
        inside(fresh_y, model.predict_interval(fresh, kind="prediction")),
        (5 * fresh[:, 0]).astype(int),
    )
    by_fifth = np.bincount(fifths, hits) / np.bincount(fifths)
    return [inside(truth, pointwise).mean(), band, np.mean(pointwise[1] - pointwise[0]), *by_fifth]


def mgcv_width(inputs, rows):
    header = ",".join("ab"[:inputs])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "grid"), grid_of(inputs), delimiter=",", header=header, comments="")
        for seed in range(MGCV_SAMPLES):
            table = np.column_stack(draw(inputs, rows, "even", seed)[:2])
            np.savetxt(Path(folder, f"{seed}.csv"), table, delimiter=",", header=header + ",y", comments="")
        return float(subprocess.run(["Rscript", "-e", MGCV, folder], check=True, capture_output=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--estimator", action="append", choices=["BasisRegressor", "ProjectionRegressor"])
    parser.add_argument("--inputs", action="append", type=int, choices=[1, 2])
    parser.add_argument("--no-mgcv", action="store_true")
    arguments = parser.parse_args()
    names = arguments.estimator or ["BasisRegressor", "ProjectionRegressor"]
    print("| estimator | inputs | n | noise | pointwise | simultaneous | prediction, by fifth | width / mgcv's |")
    print("|---" * 8 + "|")
    widths = {}
    for name, inputs, rows, noise in itertools.product(names, arguments.inputs or (1, 2), (200, 5000), NOISES):
        trials = np.array(Parallel(-1)(delayed(trial)(name, inputs, rows, noise, s) for s in range(arguments.samples)))
        pointwise, band, _, *fifths = trials.mean(axis=0)
        ratio = ""
        if noise == "even" and shutil.which("Rscript") and not arguments.no_mgcv:
            widths[inputs, rows] = widths.get((inputs, rows)) or mgcv_width(inputs, rows)
            ratio = f"{trials[:MGCV_SAMPLES, 2].mean() / widths[inputs, rows]:.2f}"
        spread = f"{min(fifths):.3f} to {max(fifths):.3f}"
        print(
            f"| {name} | {inputs} | {rows:,} | {noise} | {pointwise:.3f} | {band:.3f} | {spread} | {ratio} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
