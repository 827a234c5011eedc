"""The kernel estimator that the published simulation compares with."""

from typing import Self

import numpy as np
from scipy.spatial import KDTree

from basisfit.arrays import Floats
from basisfit.theory.constants import require
from basisfit.theory.design import as_rows

_BANDWIDTHS = np.geomspace(0.01, 2, 24)


class NadarayaWatson:
    """A Gaussian kernel on one or two inputs. The bandwidth, in standard deviations, is by leave-one-out.

    Rows are binned linearly on a tensor grid, where the kernel is one small matrix for each input. So a
    bandwidth costs two matrix products instead of n² exponentials.
    """

    def __init__(self, bandwidth: float | None = None) -> None:
        self.bandwidth = bandwidth

    def fit(self, x: Floats, y: Floats) -> Self:
        x, self._y = as_rows(x), np.asarray(y, dtype=float)
        require(x.shape[1] <= 2, f"NadarayaWatson takes one or two inputs, not {x.shape[1]}")
        self._scale = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
        z = self._plane(x)
        self._tree = KDTree(z)
        self._nodes = [_nodes(column, 200 if x.shape[1] == 1 else 80) for column in z.T]
        places = [np.interp(c, nodes, np.arange(len(nodes))) for c, nodes in zip(z.T, self._nodes, strict=True)]
        self._cells = [np.minimum(p.astype(int), len(n) - 2) for p, n in zip(places, self._nodes, strict=True)]
        self._shares = [np.array([1 - p + c, p - c]) for p, c in zip(places, self._cells, strict=True)]
        rows, columns = (cell + np.arange(2)[:, None] for cell in self._cells)
        shape = [len(nodes) for nodes in self._nodes]
        self._corners = (rows[:, None] * shape[1] + columns).reshape(4, -1)
        self._weights = (self._shares[0][:, None] * self._shares[1]).reshape(4, -1)
        sums = [np.bincount(self._corners.ravel(), (self._weights * v).ravel(), np.prod(shape)) for v in (1, y)]
        self._sums = np.reshape(sums, (2, *shape))
        self.bandwidth_ = self.bandwidth or self._cross_validated(z)
        return self

    def _plane(self, x: Floats) -> Floats:
        """One input lies along a line of the plane."""
        return np.pad(x / self._scale, ((0, 0), (0, 2 - x.shape[1])))

    def _cross_validated(self, z: Floats) -> float:
        # As the bandwidth shrinks around an isolated row, its fit tends to its nearest neighbour.
        nearest = self._y[self._tree.query(z, 2)[1][:, 1]]

        def error(bandwidth: float) -> float:
            kernels = [_kernel(nodes, nodes, bandwidth) for nodes in self._nodes]
            smoothed = (kernels[0] @ self._sums @ kernels[1]).reshape(2, -1)
            mass, total = (np.sum(one[self._corners] * self._weights, axis=0) for one in smoothed)
            axes = zip(self._shares, kernels, self._cells, strict=True)
            own = np.prod([1 - 2 * s[0] * s[1] * (1 - k.diagonal(1)[c]) for s, k, c in axes], axis=0)
            fitted = np.divide(total - own * self._y, mass - own, nearest.copy(), where=mass - own > 1e-11)
            return float(np.sum((self._y - fitted) ** 2))

        rough = min(_BANDWIDTHS[1::3], key=error)
        return float(min(rough * (_BANDWIDTHS[:5] / _BANDWIDTHS[2]), key=error))

    def predict(self, x: Floats) -> Floats:
        z = self._plane(as_rows(x, len(self._scale)))
        (first, i), (second, j) = (np.unique(column, return_inverse=True) for column in z.T)
        left = _kernel(first, self._nodes[0], self.bandwidth_) @ self._sums
        right = _kernel(second, self._nodes[1], self.bandwidth_)
        on_grid = len(first) * len(second) <= 4 * len(z)
        mass, total = (left @ right.T)[:, i, j] if on_grid else np.sum(left[:, i] * right[j], axis=2)
        fitted, empty = total / np.maximum(mass, 1e-100), mass < 1e-100
        fitted[empty] = self._y[self._tree.query(z[empty])[1]]
        return np.asarray(fitted)


def _nodes(column: Floats, count: int) -> Floats:
    """Half of the grid follows the rows, and half is spread evenly."""
    distinct = np.unique(column)
    if len(distinct) == 1:
        return np.array([distinct[0], distinct[0] + 1])
    position = np.linspace(0, 1, len(distinct)) + (distinct - distinct[0]) / np.ptp(distinct)
    return np.interp(np.linspace(0, 2, count), position, distinct)


def _kernel(points: Floats, nodes: Floats, bandwidth: float) -> Floats:
    """Each row is scaled to a peak of 1, and floored, because products of subnormal numbers are slow."""
    exponents = ((points[:, None] - nodes) / bandwidth) ** 2 / 2
    return np.asarray(np.exp(-np.minimum(exponents - exponents.min(axis=1, keepdims=True), 300)))
