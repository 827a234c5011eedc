"""Accuracy on functions and designs that played no part in tuning: python benchmarks/unseen.py [TABLES]

Each figure is our mean squared error over that of the best of five peers, picked for each case with hindsight.
TABLES is an optional folder of CSV files with the response last, which are scored by five-fold cross-validation.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import peers
from joblib import Parallel, delayed
from scipy import special

import basisfit as bf

LINES = {
    "triangular": lambda rng, n: rng.triangular(0, 0.7, 1, n),
    "student": lambda rng, n: 0.5 + 0.12 * rng.standard_t(5, n),
    "arcsine": lambda rng, n: rng.beta(0.5, 0.5, n),
}
CURVES = {
    "bessel": lambda x: special.j0(14 * x),
    "gompertz": lambda x: np.exp(-6 * np.exp(-7 * x)),
    "cusp": lambda x: np.abs(x - 0.6) ** 0.6,
    "doublet": lambda x: 1 / (1 + 900 * (x - 0.4) ** 2) + 0.6 / (1 + 400 * (x - 0.55) ** 2),
    "stairs": lambda x: 5 * x + np.sin(20 * x) / 4,
    "cubic": lambda x: (x - 0.2) * (x - 0.5) * (x - 0.9),
    "dose": lambda x: np.maximum(x - 0.3, 0) * np.exp(-9 * np.abs(x - 0.3)),
    "airy": lambda x: special.airy(3 - 12 * x)[0],
}


def cube(inputs):
    return lambda rng, n: rng.uniform(size=(n, inputs))


FIELDS = {
    "branin": (
        cube(2),
        lambda a, b: (15 * b - 0.129 * (15 * a - 5) ** 2 + 1.59 * (15 * a - 5) - 6) ** 2 + 9.6 * np.cos(15 * a - 5),
    ),
    "dipole": (lambda rng, n: rng.normal(size=(n, 2)), lambda a, b: (a + b / 2) / (0.5 + a**2 + b**2)),
    "cliff": (lambda rng, n: rng.beta(2, 3, (n, 2)), lambda a, b: special.expit(25 * (b - a**2 - 0.2))),
    "option": (cube(3), lambda s, t, v: np.logaddexp(0, (s - 0.5) / (w := 0.03 + v * np.sqrt(t) / 4)) * w),
    "growth": (
        lambda rng, n: rng.gamma(3, size=(n, 4)),
        lambda a, b, c, d: a * b / (2 + a + b) - np.sqrt(c) + np.sin(d),
    ),
    "arm": (
        cube(5),
        lambda a, b, c, d, e: np.hypot(1 + d * np.cos(4 * a) + e * np.cos(4 * (a + b)), d * np.sin(4 * a)),
    ),
    "screen": (lambda rng, n: rng.normal(size=(n, 12)), lambda a, b, c, d, *_: np.exp(a / 2) + b * np.tanh(c) + d / 2),
}


def simulated(seed, design, truth, n, repeats):
    rng = np.random.default_rng(seed)
    queries = design(rng, 3000).reshape(3000, -1)
    target = truth(*queries.T)
    for _ in range(repeats):
        X = design(rng, n).reshape(n, -1)
        yield X, truth(*X.T) + 0.35 * target.std() * rng.normal(size=n), queries, target


def folds(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    fold = np.random.default_rng(0).permutation(len(table)) % 5
    for k in range(5):
        yield table[fold != k, :-1], table[fold != k, -1], table[fold == k, :-1], table[fold == k, -1]


def ratio(trials):
    errors = []
    for X, y, queries, target in trials:
        with warnings.catch_warnings(action="ignore"):
            guesses = [bf.BasisRegressor().fit(X, y).predict(queries), *peers.accurate(X, y, queries)]
        errors.append(np.mean((np.array(guesses) - target) ** 2, axis=1))
    ours, *theirs = np.mean(errors, axis=0)
    return ours / np.nanmin(theirs)


def main():
    lines = [(f"{c}, {d}, n={n}", (LINES[d], CURVES[c], n, 4)) for c in CURVES for d in LINES for n in (150, 900)]
    fields = [(f"{name}, n={n}", (*field, n, 2)) for name, field in FIELDS.items() for n in (300, 1200)]
    groups = {
        "one input": {name: list(simulated(seed, *case)) for seed, (name, case) in enumerate(lines)},
        "several inputs": {name: list(simulated(seed, *case)) for seed, (name, case) in enumerate(fields)},
    }
    if sys.argv[1:]:
        groups["tables"] = {path.stem: list(folds(path)) for path in sorted(Path(sys.argv[1]).glob("*.csv"))}
    for group, cases in groups.items():
        ratios = np.array(Parallel(-1)(delayed(ratio)(trials) for trials in cases.values()))
        worst = ", ".join(f"{ratios[i]:.2f} ({list(cases)[i]})" for i in np.argsort(-ratios)[:3])
        print(
            f"{group}: {len(ratios)} cases, geometric mean {np.exp(np.log(ratios).mean()):.2f}, worst {worst}",
            flush=True,
        )


if __name__ == "__main__":
    main()
