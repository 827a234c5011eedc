"""One input's functions, orthonormal for its reference measure ν."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.bases import Basis
from basisfit.bases.quadrature import gauss_rule, graded
from basisfit.errors import BasisfitError
from basisfit.theory.design import Law, as_law, evaluated, law_rule, quantile_edges


def supremum(function: Callable[[Floats], Floats], edges: Floats, low: float, high: float) -> float:
    """Over [low, high], for a function that `edges` resolve. It is infinite if it still grows far out."""
    grid = np.unique(np.clip(np.concatenate([edges, gauss_rule(edges, 8)[0]]), low, high))

    def at(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = function(x.ravel())
        return np.where(np.isnan(values), -np.inf, values).reshape(x.shape)

    values = at(grid)
    padded = np.pad(values, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((values >= padded[:-2]) & (values >= padded[2:]))
    peaks = peaks[np.argsort(values[peaks])[-16:]]
    left, right = grid[np.maximum(peaks - 1, 0)], grid[np.minimum(peaks + 1, len(grid) - 1)]
    best, each = float(values.max()), np.arange(len(peaks))
    for _ in range(8):
        x = np.linspace(left, right, 11)
        values = at(x)
        top, best = values.argmax(axis=0), max(best, float(values.max()))
        left, right = x[np.maximum(top - 1, 0), each], x[np.minimum(top + 1, 10), each]
    reach = (grid[-1] - grid[0]) * np.array([0.1, 1, 100])
    far = np.concatenate([grid[0] - reach[: 3 * math.isinf(low)], grid[-1] + reach[: 3 * math.isinf(high)]])
    return math.inf if len(far) and at(far).max() > best + 0.01 * abs(best) else best


class Axis:
    """`reference` is "standard" (Lebesgue in t), "x" (Lebesgue in x), a distribution or a density dν/dx."""

    def __init__(self, basis: Basis, reference: Any, support: Floats) -> None:
        if not isinstance(basis, Basis):
            raise BasisfitError(f"basis must be a basis such as basisfit.Hermite(0, 1), not {basis!r}")
        self.basis, (self.loc, self.scale) = basis, basis.placement
        self.flat = {"standard": 1 / self.scale, "x": 1.0}.get(reference) if isinstance(reference, str) else None
        self._law = as_law(reference) if hasattr(reference, "pdf") else None
        self._density = reference if self._law is None else self._law.pdf
        if self.flat is None and not callable(self._density):
            raise BasisfitError(f"reference must be 'standard', 'x', a distribution or a density, not {reference!r}")
        domain = self.loc + self.scale * np.array(basis.window)
        if self._law is not None:
            domain = np.clip(domain, *self._law.support())
        # The map to t and back rounds the ends, and would put them just off the design's.
        self.domain = np.where(np.isclose(domain, support, 1e-14, 1e-12 * self.scale), support, domain)
        if support[0] < self.domain[0] or support[1] > self.domain[1]:
            raise BasisfitError(
                f"the assumption μ ≪ ν fails: the design covers {support.tolist()}, but {basis!r} only "
                f"{self.domain.tolist()}; widen the basis"
            )
        self._root, self.sup_norm = cache(self._reference_root), cache(self._sup_norm)

    def density(self, x: Floats) -> Floats:
        """dν/dx."""
        return evaluated(self._density, x[:, None]) if self.flat is None else np.full(len(x), self.flat)

    def edges(self, size: int) -> Floats:
        """Panels in x on which products of the functions are close to polynomials of low degree."""
        start, stop = self.basis.extent(size)
        reach = 40.0 + size  # for a basis that does not say where it ends
        ends = (start if math.isfinite(start) else -reach, stop if math.isfinite(stop) else reach)
        t = np.union1d(graded(*ends, 2 * size + 16), self.basis.breaks(size))
        return np.unique(np.clip(self.loc + self.scale * t, *self.domain))

    def values(self, x: Floats, size: int) -> Floats:
        """A ν-orthonormal basis of the span of the first `size` functions, as (len(x), size)."""
        values = self.basis.values(x, size)
        if self.flat is not None and self.basis.orthonormal:
            return values / math.sqrt(self.flat * self.scale)
        return whitened(self._root(size), values)

    def _reference_root(self, size: int) -> Floats:
        if self._law is not None:
            edges = np.unique(np.clip(quantile_edges(self._law, self.edges(size)), *self.domain))
            x, weights = law_rule(self._law, edges, 12)
        else:
            x, weights = gauss_rule(self.edges(size))
            weights = weights * self.density(x)
        return gram_root(self.basis.values(x, size), weights)

    def _sup_norm(self, size: int) -> float:
        if self.flat is not None and self.basis.orthonormal:
            return float(self.basis.sup_norms(size)[-1]) / (self.flat * self.scale)
        return supremum(lambda x: np.sum(self.values(x, size) ** 2, axis=1), self.edges(size), *self.domain)

    def density_range(self, law: Law) -> tuple[float, float]:
        """The infimum and the supremum of dμ/dν over the domain."""
        edges = quantile_edges(law, self.edges(1))
        high = supremum(lambda x: law.pdf(x) / self.density(x), edges, *law.support())
        covered = np.array_equal(self.domain, law.support())
        inverse = supremum(lambda x: self.density(x) / law.pdf(x), edges, *self.domain) if covered else np.inf
        return 1 / inverse, high


def gram_root(values: Floats, weights: Floats) -> Floats:
    """Triangular R with RᵀR = ΦᵀWΦ. Forming that product would lose its small eigenvalues."""
    root = np.asarray(np.linalg.qr(values * np.sqrt(weights)[:, None], mode="r"))
    root = np.pad(root, ((0, values.shape[1] - len(root)), (0, 0)))
    return np.where(root.diagonal()[:, None] < 0, -root, root)


def whitened(root: Floats, values: Floats) -> Floats:
    """The values of the functions after Gram–Schmidt in the inner product RᵀR."""
    return np.asarray(solve_triangular(root, values.T, trans="T", check_finite=False).T)


def inverse_norm(root: Floats) -> float:
    """‖(RᵀR)⁻¹‖, which is infinite where rounding hides the smallest eigenvalue."""
    singular = np.linalg.svd(root, compute_uv=False)
    return float(singular[-1] ** -2) if singular[-1] > max(1e-14 * singular[0], 1e-150) else math.inf
