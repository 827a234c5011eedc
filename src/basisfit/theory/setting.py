"""Bases and a design: the spaces S_m with their Gram matrices."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from basisfit.arrays import Floats
from basisfit.bases import Basis
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_TERMS
from basisfit.theory.axis import Axis, gram_root, inverse_norm, supremum, whitened
from basisfit.theory.design import Design, Rule, as_rows, evaluated, law_rule, quantile_edges

Dimensions = int | Sequence[int]  # the talk's m; one number serves every input


def batched_root(columns: Callable[[Floats], Floats], rule: Rule) -> Floats:
    """`gram_root` of `columns(points)` in bounded memory."""
    points, weights = rule
    batches = [slice(start, start + 8192) for start in range(0, len(points), 8192)]
    roots = (gram_root(columns(points[batch]), weights[batch]) for batch in batches)
    return reduce(lambda a, b: gram_root(np.vstack([a, b]), np.ones(2 * len(a))), roots)


class Setting:
    """The tensor spaces of placed bases, under a design μ.

    Parameters
    ----------
    basis : one for all inputs, or a list.
    design : a scipy.stats distribution, a list of independent ones, a large sample, or a `Design`.
    reference : the measure ν, one for all inputs or a list. "standard" is Lebesgue measure in the basis's
        standard coordinate, as in the estimators, and "x" is Lebesgue measure in x. A distribution or a
        density dν/dx gives any other. Functions that are not orthonormal for ν are made so, in order.
    """

    def __init__(self, basis: Basis | Sequence[Basis], design: Any, reference: Any = "standard") -> None:
        self.design = Design.of(design)
        self._given = basis, self.design, reference
        parts = zip(self._each(basis, "basis"), self._each(reference, "reference"), self.design.box, strict=True)
        self.axes = [Axis(*part) for part in parts]
        self._axis_root, self._joint_root = cache(self._new_axis_root), cache(self._new_joint_root)
        self._axis_christoffel = cache(self._new_axis_christoffel)

    def __reduce__(self) -> tuple[Any, ...]:
        """The caches cannot be pickled, and a worker process rebuilds them."""
        return type(self), self._given

    def _each(self, given: Any, name: str) -> list[Any]:
        values = list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * self.design.inputs
        if len(values) != self.design.inputs:
            raise BasisfitError(f"{name} has {len(values)} entries, and the design {self.design.inputs} inputs")
        return values

    def sizes(self, m: Dimensions) -> tuple[int, ...]:
        """m with one entry for each input."""
        sizes = self._each(m, "m")
        if not all(isinstance(size, Integral) and int(size) >= 1 for size in sizes):
            raise BasisfitError(f"m must hold whole numbers from 1 up, not {m!r}")
        if math.prod(map(int, sizes)) > MAX_TERMS:
            raise BasisfitError(f"m = {m!r} has more than {MAX_TERMS:,} terms, which is the limit: lower it")
        return tuple(map(int, sizes))

    def dimension(self, m: Dimensions) -> int:
        """D_m."""
        return math.prod(self.sizes(m))

    def values(self, m: Dimensions, x: ArrayLike) -> Floats:
        """Φ̂_m: the ν-orthonormal functions at x, as (n, D_m) in lexicographic order."""
        columns = zip(self.axes, as_rows(x, len(self.axes)).T, self.sizes(m), strict=True)
        factors = [axis.values(column, size) for axis, column, size in columns]
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)

    def rule(self, m: Dimensions) -> Rule:
        """A quadrature rule for μ that resolves S_m."""
        return self.design.rule([axis.edges(size) for axis, size in zip(self.axes, self.sizes(m), strict=True)])

    def gram(self, m: Dimensions) -> Floats:
        """G_m = [⟨φⱼ, φₖ⟩_μ]."""
        return reduce(np.kron, [root.T @ root for root in self._roots(m)])

    def empirical_gram(self, m: Dimensions, x: ArrayLike) -> Floats:
        """Ĝ_m = [⟨φⱼ, φₖ⟩ₙ]."""
        values = self.values(m, x)
        return values.T @ values / len(values)

    def whitened_gram(self, m: Dimensions, x: ArrayLike) -> Floats:
        """H_m: the empirical Gram matrix of a μ-orthonormal basis, whose expectation is the identity."""
        if self.inverse_gram_norm(m) == math.inf:
            raise BasisfitError(f"G is singular to working precision at m = {m}: lower m")
        values = whitened(reduce(np.kron, self._roots(m)), self.values(m, x))
        return values.T @ values / len(values)

    def gram_norm(self, m: Dimensions) -> float:
        """‖G_m‖."""
        return math.prod(float(np.linalg.norm(root, 2)) ** 2 for root in self._roots(m))

    def inverse_gram_norm(self, m: Dimensions, x: ArrayLike | None = None) -> float:
        """‖G_m⁻¹‖, or ‖Ĝ_m⁻¹‖ at the rows x. It is infinite past a condition number of 10²⁸."""
        if x is None:
            return math.prod(map(inverse_norm, self._roots(m)))
        return inverse_norm(batched_root(lambda rows: self.values(m, rows), Design(rows=as_rows(x)).rule()))

    def sup_norm(self, m: Dimensions) -> float:
        """L(m) = sup Σ φₖ² over the domain of the bases."""
        return math.prod(axis.sup_norm(size) for axis, size in zip(self.axes, self.sizes(m), strict=True))

    def christoffel(self, m: Dimensions) -> float:
        """K(m) = sup φᵀG⁻¹φ over the design's support. It lies between D_m and L(m)‖G_m⁻¹‖, whatever ν is."""
        if self.inverse_gram_norm(m) == math.inf:
            return math.inf
        sizes = self.sizes(m)
        if self.design.independent:
            return math.prod(self._axis_christoffel(j, size) for j, size in enumerate(sizes))
        root = self._joint_root(sizes)
        return self._peak(lambda rows: np.sum(whitened(root, self.values(m, rows)) ** 2, axis=1), self.rule(m)[0])

    @property
    def compact(self) -> bool:
        """Whether the domain A of the bases is."""
        return all(np.isfinite(axis.domain).all() for axis in self.axes)

    @cached_property
    def density_range(self) -> tuple[float, float] | None:
        """(f₀, ‖dμ/dν‖∞) over the domain of the bases, or None for a sample, which has no density."""
        if self.design.independent:
            ranges = [axis.density_range(law) for axis, law in zip(self.axes, self.design.laws, strict=True)]
            return math.prod(low for low, _ in ranges), math.prod(high for _, high in ranges)
        if (joint := self.design.joint) is None:
            return None

        def ratio(rows: Floats) -> Floats:
            reference = [axis.density(x) for axis, x in zip(self.axes, rows.T, strict=True)]
            return np.asarray(evaluated(joint, rows) / np.prod(reference, axis=0))

        points = Design(self.design.laws).rule()[0]
        covered = np.array_equal([axis.domain for axis in self.axes], self.design.box)
        low = -self._peak(lambda rows: -ratio(rows), points) if covered else 0.0
        return (low if low > 1e-12 else 0.0), self._peak(ratio, points)

    def _peak(self, function: Callable[[Floats], Floats], points: Floats) -> float:
        """The largest value at the points and, for a density, on the faces of its box and nearby."""
        with np.errstate(all="ignore"):
            values = np.concatenate([function(some) for some in np.array_split(points, len(points) // 8192 + 1)])
            best, start, box = float(np.nanmax(values)), points[np.nanargmax(values)], self.design.box
            if self.design.rows is not None or best == math.inf:
                return best
            faces = np.repeat(start[None], box.size, axis=0)
            faces[np.arange(box.size), np.arange(box.size) // 2] = box.ravel()
            best = float(np.nanmax([best, *function(np.vstack([start, faces[np.isfinite(box.ravel())]]))]))
            if best == math.inf:
                return best
            bounds = np.where(np.isfinite(box), box, np.column_stack([points.min(axis=0), points.max(axis=0)]))
            found = minimize(lambda x: -function(x[None])[0], start, method="Nelder-Mead", bounds=bounds, tol=1e-9)
        return max(best, -float(found.fun))

    def _roots(self, m: Dimensions) -> list[Floats]:
        """Triangular factors whose Kronecker product is a root of G_m."""
        if self.design.independent:
            return [self._axis_root(j, size) for j, size in enumerate(self.sizes(m))]
        return [self._joint_root(self.sizes(m))]

    def _new_joint_root(self, sizes: tuple[int, ...]) -> Floats:
        return batched_root(lambda rows: self.values(sizes, rows), self.rule(sizes))

    def _new_axis_root(self, j: int, size: int) -> Floats:
        axis, law = self.axes[j], self.design.laws[j]
        return batched_root(lambda x: axis.values(x, size), law_rule(law, quantile_edges(law, axis.edges(size)), 12))

    def _new_axis_christoffel(self, j: int, size: int) -> float:
        axis, law, root = self.axes[j], self.design.laws[j], self._axis_root(j, size)
        edges = quantile_edges(law, axis.edges(size))
        return supremum(lambda x: np.sum(whitened(root, axis.values(x, size)) ** 2, axis=1), edges, *law.support())
