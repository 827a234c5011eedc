"""Every call through every interface, at several sizes: python benchmarks/interfaces.py [--largest 10000000]

It shows how each call grows with the rows, the inputs and the outputs. speed.py has the peers.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from problems import problem, shown, timed, truth

import basisfit as bf

QUERIES = 10_000


def seconds(call):
    return shown(timed(call, 0.3)[1])


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def fits(rows, inputs, folder):
    """One line of the table of fits; returns the model from arrays."""
    X, y, queries, target = problem(rows, inputs, QUERIES)
    rng, frame = np.random.default_rng(0), pd.DataFrame(X).add_prefix("x")
    model, plain = timed(lambda: bf.BasisRegressor().fit(X, y), 0.5)
    codes, weights = rng.integers(6, size=rows), rng.uniform(0.5, 2, rows)
    mixed, outputs = (
        frame.assign(kind=pd.Categorical(codes)),
        np.column_stack([y, *(truth(X) + rng.normal(size=(3, rows)))]),
    )
    frame.assign(y=y).to_parquet(folder / "t.parquet")
    command = [sys.executable, "-m", "basisfit", "fit", folder / "t.parquet", "--y", "y"]
    row(
        f"{rows:,}",
        inputs,
        shown(plain),
        f"{np.mean((model.predict(queries) - target) ** 2):.1e}",
        seconds(lambda: bf.BasisRegressor().fit(frame, y)),
        seconds(lambda: bf.BasisRegressor().fit_files(folder / "t.parquet", "y", progress=False)),
        seconds(lambda: subprocess.run(command, check=True, capture_output=True)),
        seconds(lambda: bf.BasisRegressor().fit(mixed, y + codes / 3, weights)),
        seconds(lambda: bf.BasisRegressor().fit(X, outputs)),
    )
    return model, queries


def answers(rows, inputs, model, queries, folder):
    calls = [
        lambda: model.predict(queries),
        lambda: model.predict_interval(queries),
        lambda: model.predict_interval(queries, kind="simultaneous"),
        lambda: model.derivative(queries),
        model.sobol_indices,
        lambda: str(model.summary()),
        lambda: model.report(folder / "report.html"),
        lambda: model.save(folder / "m.json"),
        lambda: bf.load(folder / "m.json"),
    ]
    row(f"{rows:,}", inputs, *map(seconds, calls))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=10**7, help="the most rows")
    largest = parser.parse_args().largest
    sizes = [(n, p) for p in (1, 2, 3, 8, 50) for n in (100, 10**4, 10**6, 10**7) if n <= largest and n * p <= 5e7]
    with tempfile.TemporaryDirectory() as name:
        header("n", "inputs", "arrays", "error", "frame", "Parquet", "command", "with category, weights", "4 outputs")
        models = {size: fits(*size, Path(name)) for size in sizes}
        header("n", "inputs", "predict", "interval", "band", "derivative", "Sobol", "summary", "report", "save", "load")
        for size in (size for size in sizes if size[0] == min(10**6, largest)):
            answers(*size, *models[size], Path(name))


if __name__ == "__main__":
    main()
