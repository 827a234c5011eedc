"""Cohen and Migliorati's optimal design: points from the Christoffel density of a space, weighted by its inverse."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.bases import Basis
from basisfit.bases.quadrature import graded
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_DESIGN_POINTS, MAX_INPUTS, MAX_TERMS

INDEX_SETS = ("box", "total degree", "hyperbolic cross")

_STEPS = 96  # for each function, in the table of a distribution function
_DRAWS, _WORK = 16, 2e10  # among which the best is kept, as far as so many multiplications allow
_AT_ONCE = 2_000_000  # values of functions


def optimal_design(
    bases: Basis | Sequence[Basis], dimensions: Any, n: int, seed: Any = None, index_set: str = "box"
) -> tuple[Floats, Floats]:
    """(n, inputs) points, and the weights under which least squares on them is stable with about D log D points.

    Parameters
    ----------
    bases
        Orthonormal bases with their positions given: one for all inputs, or one for each.
    dimensions
        The number of functions along each input, or a (D, inputs) array of multi-indices that count from 0.
    index_set
        "box" has every product of those functions. "total degree" and "hyperbolic cross" keep the lower.

    The weighted Gram matrix, (1/n) Σ w φφᵀ, is then near the identity. It is at least as near as that of independent
    points, so `theory.optimal_rows_needed` holds for it.
    """
    from scipy.stats import qmc

    indices = multi_indices(bases, dimensions, index_set)
    most = MAX_DESIGN_POINTS // indices.shape[1]
    if not isinstance(n, int | np.integer) or not len(indices) <= n <= most:
        raise BasisfitError(
            f"n must be a whole number from the space's {len(indices):,} functions to {most:,}, not {n!r}"
        )
    density, generator = ChristoffelDensity(bases, indices), np.random.default_rng(seed)
    draws = [density.drawn(generator.random((indices.shape[1], n)))]
    for _ in range(int(np.clip(_WORK / len(indices) ** 2 / (n + 10 * len(indices)), 1, min(_DRAWS, 1 + 1e5 / n)))):
        net = qmc.Sobol(indices.shape[1], rng=generator).random_base2(int(np.ceil(np.log2(n))))[:n].T
        draws.append(density.drawn((net.argsort().argsort() + generator.random(net.shape)) / n))  # stratified
    t = min(draws, key=density.deviation)
    locations, scales = np.transpose([basis.placement for basis in density.bases])
    return locations + scales * t.T, density.weights(t)


def multi_indices(bases: Basis | Sequence[Basis], dimensions: Any, index_set: str = "box") -> Integers:
    """A sparse set reaches the last function along each input."""
    sizes = np.asarray(dimensions)
    inputs = sizes.shape[-1] if sizes.ndim else 1 if isinstance(bases, Basis) else len(bases)
    if sizes.dtype.kind not in "iu" or sizes.ndim > 2 or not sizes.size or sizes.min() < (sizes.ndim < 2):
        raise BasisfitError(f"dimensions must be whole numbers from 1 up, or multi-indices, not {dimensions!r:.60}")
    if index_set not in INDEX_SETS:
        raise BasisfitError(f"index_set must be one of {', '.join(INDEX_SETS)}, not {index_set!r}")
    if inputs > MAX_INPUTS or sizes.max() > MAX_TERMS or len(np.atleast_2d(sizes)) > MAX_TERMS:
        raise BasisfitError(f"a space takes up to {MAX_INPUTS} inputs and {MAX_TERMS:,} functions: make it smaller")
    if sizes.ndim == 2:
        return np.unique(sizes, axis=0)
    indices, spent = np.zeros((1, 0), int), np.zeros(1)
    for size in np.broadcast_to(sizes, inputs).tolist():
        levels = np.arange(size)
        costs = {"total degree": levels, "hyperbolic cross": np.log1p(levels)}.get(index_set, 0 * levels)
        rows, own = np.nonzero((totals := spent[:, None] + costs / (costs[-1] or 1)) <= 1 + 1e-9)
        if len(rows) > MAX_TERMS:
            raise BasisfitError(f"the space has over {MAX_TERMS:,} functions: lower the dimensions, or make it sparse")
        indices, spent = np.column_stack([indices[rows], own]), totals[rows, own]
    return indices


class ChristoffelDensity:
    """Σ φₖ² / D over some multi-indices, in the bases' standard coordinates. Points are (inputs, n)."""

    def __init__(self, bases: Basis | Sequence[Basis], indices: Integers) -> None:
        self.bases = [bases] * indices.shape[1] if isinstance(bases, Basis) else list(bases)
        if len(self.bases) != indices.shape[1]:
            raise BasisfitError(f"there are {len(self.bases)} bases for {indices.shape[1]} inputs: give one for each")
        if others := [basis for basis in self.bases if not (isinstance(basis, Basis) and basis.orthonormal)]:
            raise BasisfitError(f"an optimal design needs orthonormal bases, such as Legendre(0, 1), not {others[0]!r}")
        self.indices, self._sizes = indices, (indices.max(axis=0) + 1).tolist()
        self._tables = [_distributions(basis, size) for basis, size in zip(self.bases, self._sizes, strict=True)]

    def drawn(self, uniform: Floats) -> Floats:
        """Rosenblatt's transform: each input follows a mixture of its φₖ², given those before it."""
        return np.hstack([self._drawn(some) for some in self._in_runs(uniform)])

    def _drawn(self, uniform: Floats) -> Floats:
        t, chances = np.empty(uniform.shape), np.ones((len(self.indices), uniform.shape[1]))
        for a, (grid, table) in enumerate(self._tables):
            chances /= chances.sum(axis=0)
            mixture = (self.indices[:, a] == np.arange(self._sizes[a])[:, None]) @ chances
            low, high = np.zeros(len(t[a]), int), np.full(len(t[a]), len(grid) - 1)
            while (high - low > 1).any():
                middle = (low + high) // 2
                below = np.einsum("ij,ji->i", table[middle], mixture) <= uniform[a]
                low, high = np.where(below, middle, low), np.where(below, high, middle)
            start, stop = (np.einsum("ij,ji->i", table[end], mixture) for end in (low, high))
            t[a] = grid[low] + (grid[high] - grid[low]) * (uniform[a] - start) / np.maximum(stop - start, 1e-300)
            chances *= self._factors(a, t[a]) ** 2 + 1e-300
        return t

    def weights(self, t: Floats) -> Floats:
        return np.concatenate([1 / np.mean(self._design(some) ** 2, axis=0) for some in self._in_runs(t)])

    def gram(self, t: Floats) -> Floats:
        gram = np.zeros((len(self.indices),) * 2)
        for design in map(self._design, self._in_runs(t)):
            design /= np.sqrt(np.mean(design**2, axis=0) * t.shape[1])
            gram += design @ design.T
        return gram

    def deviation(self, t: Floats) -> float:
        """The spectral distance of the weighted Gram matrix from the identity."""
        return float(np.abs(np.linalg.eigvalsh(self.gram(t)) - 1).max())

    def _factors(self, a: int, t: Floats) -> Floats:
        return self.bases[a].evaluate(t, self._sizes[a], 0)[self.indices[:, a]]

    def _design(self, t: Floats) -> Floats:
        return reduce(np.multiply, (self._factors(a, own) for a, own in enumerate(t)))

    def _in_runs(self, points: Floats) -> list[Floats]:
        return np.array_split(points, 1 + points.shape[1] * len(self.indices) // _AT_ONCE, axis=1)


def _distributions(basis: Basis, size: int) -> tuple[Floats, Floats]:
    """A grid, and (points, functions) values of the distribution function of each φₖ²."""
    grid = graded(*basis.extent(size), int(np.clip(_STEPS * size, 1024, max(8 * size, 2e7 // size))))
    masses = basis.evaluate((grid[1:] + grid[:-1]) / 2, size, 0) ** 2 * np.diff(grid)
    return grid, np.vstack([np.zeros(size), (masses.cumsum(axis=1) / masses.sum(axis=1, keepdims=True)).T])
