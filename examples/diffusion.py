"""Estimate the drift of dX = b(X) dt + dW from sampled paths, on the whole line with Hermite functions."""

import numpy as np

import basisfit as bf


def drift(x):
    return 3 * x * np.exp(-(x**2) / 2) - x  # two wells


STEP, rng = 0.01, np.random.default_rng(0)
paths = np.zeros((2001, 200))
for k in range(2000):
    paths[k + 1] = paths[k] + drift(paths[k]) * STEP + STEP**0.5 * rng.standard_normal(200)

# An increment over its duration is the drift plus a great deal of noise.
X, y = paths[:-1].reshape(-1, 1), np.diff(paths, axis=0).ravel() / STEP
model = bf.ProjectionRegressor(bf.Hermite()).fit(X, y)

grid = np.linspace(-3, 3, 121)
error = np.sqrt(np.mean((model.predict(X) - drift(X[:, 0])) ** 2))
lower, upper = model.predict_interval(grid, kind="simultaneous")
inside = bool(np.all((lower < drift(grid)) & (drift(grid) < upper)))
print(f"{model.dimensions_[0]} Hermite functions. RMSE: {error:.3f}. The band holds the drift: {inside}.")
