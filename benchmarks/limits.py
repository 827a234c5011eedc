"""Time, memory and error at the stated limits, and on many rows of a rough function: python benchmarks/limits.py

Each case runs in a process of its own, so that its peak memory is its own.
"""

import resource
import subprocess
import sys
import time

import numpy as np

import basisfit as bf

NOISE = 0.3
rng = np.random.default_rng(0)


def labels(codes):
    return np.char.add("L", codes.astype(str))


def inputs():
    X = rng.normal(size=(5000, 500))
    return X, 0.3 * X[:, :20].sum(axis=1) + np.sin(2 * X[:, 30]) + X[:, 31] * X[:, 32]


def levels():
    codes, (a, b, c) = rng.integers(100_000, size=400_000), rng.uniform(size=(3, 400_000))
    return {"level": labels(codes), "a": a, "b": b, "c": c}, rng.normal(size=100_000)[codes] + np.sin(6 * a) + b * c


def categories():
    codes = rng.integers(39, size=(150, 20_000))
    return {f"c{j}": labels(own) for j, own in enumerate(codes)}, sum(0.3 * rng.normal(size=39)[own] for own in codes)


def rough(rows):
    """Creases, a step and a cusp, none of them additive."""
    a, b, c, d, e, f, g, h = X = rng.uniform(-1, 1, (8, rows))
    creases = np.abs(a + b * c) + np.maximum(d, e * f)
    return X.T, creases + np.sqrt(np.abs(g - h / 2)) + (a > 0.2) * d + np.sin(3 * b * h)


CASES = {"500 inputs": inputs, "100,000 levels": levels, "150 categories of 39 levels": categories}


def run(name):
    X, truth = CASES[name]()
    start, y = time.perf_counter(), truth + NOISE * rng.normal(size=len(truth))
    model = bf.BasisRegressor().fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {name} | {len(y):,} | {seconds:.0f} | {peak:,.0f} | {np.mean((model.predict(X) - truth) ** 2):.2g} |")


def compare():
    from lightgbm import LGBMRegressor

    (X, truth), (queries, target) = rough(1_000_000), rough(50_000)
    y = truth + NOISE * rng.normal(size=len(X))
    for model in (bf.BasisRegressor(), LGBMRegressor(n_estimators=1000, verbose=-1)):
        start = time.perf_counter()
        model.fit(X, y)
        seconds, error = time.perf_counter() - start, np.mean((model.predict(queries) - target) ** 2)
        print(f"rough function, 10⁶ rows, {type(model).__name__}: {seconds:.0f} s, error {error:.2g}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        compare() if sys.argv[1] == "rough" else run(sys.argv[1])
    else:
        print("| case | rows | seconds | peak MB | error |\n|---|---|---|---|---|", flush=True)
        for case in (*CASES, "rough"):
            subprocess.run([sys.executable, __file__, case], check=True)
