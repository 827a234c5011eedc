"""The error at each doubling of the rows, and where the search changes: python benchmarks/convergence.py

Each figure is the mean squared error times n / σ²: the number of parameters that least squares would spend for it.
The error falls at a doubling wherever the figure less than doubles.
"""

import argparse
import time

import numpy as np

import basisfit as bf

NOISE = 0.3
FUNCTIONS = {
    "peaks": (2, lambda a, b: np.exp(-12 * ((a - 0.3) ** 2 + (b - 0.6) ** 2)) * 3 + np.sin(5 * a * b)),
    "step and kink": (3, lambda a, b, c: (a > 0.37) + np.abs(b - 0.6) + c * a),
    "ridge": (4, lambda a, b, c, d: np.tanh(3 * (a + b - c - d)) + a * a),
    "Friedman": (5, lambda a, b, c, d, e: 2 * np.sin(np.pi * a * b) + 4 * (c - 0.5) ** 2 + 2 * d + e),
    "rational": (8, lambda a, b, c, d, e, f, g, h: 3 * (a + b * c) / (1 + d + e * e) + np.sqrt(f + 0.05) * g),
}
DOUBLINGS = [1000 * 2**k for k in range(11)]
SWITCHES = [3900, 4100, 19_500, 20_500, 82_000, 85_000, 98_000, 102_000, 490_000, 510_000]


def spent(inputs, function, rows, seed):
    """Larger tables extend smaller ones, so that neighbouring sizes share their luck."""
    X, queries = (np.random.default_rng([seed, k]).uniform(size=(n, inputs)) for k, n in enumerate((rows, 50_000)))
    y = function(*X.T) + NOISE * np.random.default_rng([seed, 2]).normal(size=rows)
    return np.mean((bf.BasisRegressor().fit(X, y).predict(queries) - function(*queries.T)) ** 2) * rows / NOISE**2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sizes", type=int, nargs="+")
    arguments = parser.parse_args()
    for sizes in [arguments.sizes] if arguments.sizes else (DOUBLINGS, SWITCHES):
        print(
            "\n| function | " + " | ".join(f"{n:,}" for n in sizes) + " | seconds |\n" + "|---" * (len(sizes) + 2) + "|"
        )
        for name, (inputs, function) in FUNCTIONS.items():
            start = time.perf_counter()
            means = [np.mean([spent(inputs, function, n, seed) for seed in range(arguments.repeats)]) for n in sizes]
            figures = " | ".join(f"{mean:.0f}" for mean in means)
            print(f"| {name} | {figures} | {time.perf_counter() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main()
