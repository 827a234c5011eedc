"""Simulated problems with a known answer, for the speed benchmarks."""

import time

import numpy as np


def truth(X):
    """One or two inputs interact; from three on the truth is additive in at most eight."""
    if X.shape[1] == 1:
        return np.sin(9 * X[:, 0] ** 1.5) + 2 * np.exp(-80 * (X[:, 0] - 0.3) ** 2)
    if X.shape[1] == 2:
        return 2 * np.sin(4 * X[:, 0] + 2 * X[:, 1] ** 2) * np.exp(-X[:, 1]) + X[:, 0] * X[:, 1]
    shapes = [np.sin, np.tanh, np.cos, np.square, np.arctan, np.abs, np.exp, np.negative]
    return sum(shape((5 - j / 2) * (x - 0.45)) for j, (shape, x) in enumerate(zip(shapes, X.T, strict=False)))


def problem(rows, inputs, queries=10_000):
    """X, y, queries and the truth at them."""
    rng = np.random.default_rng([rows, inputs])
    X, Q = rng.uniform(size=(rows, inputs)), rng.uniform(size=(queries, inputs))
    return X, truth(X) + 0.5 * rng.normal(size=rows), Q, truth(Q)


def timed(call, budget=2.0):
    """The result, and the median seconds of the runs that fit in the budget. Under 10 s, the first is a warm-up."""
    times = []
    while len(times) < (1 if sum(times) > 10 else 2) or (sum(times[1:]) < budget and len(times) < 200):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, float(np.median(times[1:] or times))


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
