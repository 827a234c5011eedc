"""Fit and predict beside the peers, in one run: python benchmarks/speed.py [--alone]

Needs R with mgcv, and `pip install ".[bench]"`. Every time stands beside the mean squared error against the
true function.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from problems import problem, shown, timed

import basisfit as bf

OURS = {
    "BasisRegressor": bf.BasisRegressor,
    "ProjectionRegressor": bf.ProjectionRegressor,
    "ProjectionRegressor(Legendre())": partial(bf.ProjectionRegressor, bf.Legendre()),
}
LARGE = ["bam", "gamrs", "boosting"]
CASES = [  # rows, inputs, peers
    (1000, 1, ["adaptive_mgcv", *LARGE]),
    (1000, 8, ["gaussian_process", *LARGE]),
    (100_000, 1, LARGE),
    (10_000_000, 1, LARGE),
    (1_000_000, 2, LARGE),
    (1_000_000, 8, LARGE),
]
RSCRIPT = """suppressMessages(library(mgcv)); d <- read.csv("t.csv"); names(d) <- c("x", "y")
fit <- gam(y ~ s(x, k = 20), data = d, method = "REML"); print(summary(fit)); saveRDS(fit, "m.rds")"""


def whole_process(table, response):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_bytes(table.read_bytes())
        for name, command in (
            (
                "basisfit fit",
                [sys.executable, "-m", "basisfit", "fit", "t.csv", "--y", response, "-o", "m.json"],
            ),
            ("Rscript with mgcv", ["Rscript", "-e", RSCRIPT]),
        ):
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            print(f"{name}, whole process: {shown(timed(run, 8)[1])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--table", type=Path, help="a small CSV file of x then y, for the whole-process time")
    arguments = parser.parse_args()
    print("| n | inputs | method | fit | error | predict 10⁶ rows | predict 1 row |\n" + "|---" * 7 + "|")
    for rows, inputs, names in CASES:
        X, y, queries, truth = problem(rows, inputs, 10_000 if rows == 1000 else 1_000_000)
        methods = {
            name: partial(peers.in_python, make)
            for name, make in OURS.items()
            if "(" not in name or rows * inputs == 1000
        }
        for name, method in (methods | {name: getattr(peers, name) for name in names if not arguments.alone}).items():
            fitting, predictions, predicting, single = method(X, y, queries)
            many = shown(predicting) if rows > 1000 else ""
            error = np.mean((predictions - truth) ** 2)
            print(
                f"| {rows:,} | {inputs} | {name} | {shown(fitting)} | {error:.1e} | {many} | {shown(single)} |",
                flush=True,
            )
    if arguments.table:
        whole_process(arguments.table, arguments.table.read_text().partition("\n")[0].split(",")[-1].strip())


if __name__ == "__main__":
    main()
