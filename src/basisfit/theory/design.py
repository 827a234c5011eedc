"""The law μ of the inputs, as something to integrate against and to draw from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from basisfit.arrays import Floats
from basisfit.bases.quadrature import gauss_rule
from basisfit.errors import BasisfitError

Function = Callable[..., Any]  # takes one array for each input
Law = Any  # a continuous scipy.stats distribution of one variable
Rule = tuple[Floats, Floats]  # points and weights

_TAILS = np.array([0.5, 0.4, 0.3, 0.2, 0.1, 0.04, *10.0 ** -np.arange(2, 9), 1e-10, 1e-12, 1e-14, 1e-16])


def as_rows(x: ArrayLike, inputs: int | None = None) -> Floats:
    """Points as (n, inputs). A vector is one input."""
    rows = np.asarray(x, dtype=float)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or not rows.size or inputs not in (None, rows.shape[1]) or not np.isfinite(rows).all():
        raise BasisfitError(f"points must be finite, with shape (n, {inputs or 'p'}); got shape {np.shape(x)}")
    return rows


def evaluated(function: Function, rows: Floats) -> Floats:
    return np.broadcast_to(np.asarray(function(*rows.T), dtype=float), len(rows))


def as_law(law: Any) -> Law:
    """SciPy's newer distribution objects under the method names of its frozen ones."""
    if hasattr(law, "icdf"):
        renamed = {"ppf": "icdf", "isf": "iccdf", "sf": "ccdf", "var": "variance"}
        names = {name: name for name in ("pdf", "cdf", "support", "mean")} | renamed
        return SimpleNamespace(**{old: getattr(law, new) for old, new in names.items()})
    if not (hasattr(law, "ppf") and hasattr(law, "pdf")):
        raise BasisfitError(f"expected a continuous distribution such as scipy.stats.norm(), not {law!r}")
    return law


def quantile_edges(law: Law, extra: ArrayLike = ()) -> Floats:
    """Panel edges that follow the law into its tails, with the `extra` ones that lie in its support."""
    low, high = law.support()
    edges = np.concatenate([law.ppf(_TAILS), law.isf(_TAILS[1:]), [low, high], np.clip(extra, low, high)])
    return np.unique(edges[np.isfinite(edges)])


def law_rule(law: Law, edges: Floats, points: int) -> Rule:
    """Each panel is rescaled to its exact probability, which absorbs poles and jumps of the density."""
    nodes, weights = gauss_rule(edges, points)
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(weights * law.pdf(nodes), posinf=1.0).reshape(-1, points)
        below = law.cdf(edges)
        masses = np.where(below[1:] < 0.5, np.diff(below), -np.diff(law.sf(edges)))
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    return nodes, (shares * np.maximum(masses, 0)[:, None]).ravel()


def tensor_rule(rules: Sequence[Rule]) -> Rule:
    nodes, weights = zip(*rules, strict=True)
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(rules))
    return points, reduce(np.kron, weights)


@dataclass(frozen=True, eq=False)
class Design:
    """Independent `laws`, a `joint` density integrated against those laws, or equally likely `rows`."""

    laws: tuple[Law, ...] = ()
    joint: Function | None = None
    rows: Floats | None = None

    @staticmethod
    def of(design: Any) -> "Design":
        """From a distribution, a list of independent ones or a sample. A joint distribution is sampled."""
        if isinstance(design, Design):
            return design
        laws = design if isinstance(design, list | tuple) and design else [design]
        if hasattr(laws[0], "cdf") and hasattr(laws[0], "support"):
            return Design(tuple(map(as_law, laws)))
        if hasattr(design, "rvs"):
            return Design(rows=as_rows(design.rvs(size=200_000, random_state=0)))
        if callable(design):
            raise BasisfitError("a density needs its box: pass Design.from_density(density, low, high)")
        return Design(rows=as_rows(design))

    @staticmethod
    def from_density(density: Function, low: ArrayLike, high: ArrayLike) -> "Design":
        """A Lebesgue density on the box between two corners, which may be infinite."""
        corners = np.broadcast_arrays(np.atleast_1d(low), np.atleast_1d(high))
        design = Design(tuple(_carrier(float(a), float(b)) for a, b in zip(*corners, strict=True)), density)
        points, weights = design._plain_rule(())
        ratios = design._ratios(points)
        if (ratios < 0).any() or not abs(weights @ ratios - 1) < 0.02:
            raise BasisfitError(
                f"a density is never negative and integrates to 1, but this gave {weights @ ratios:.4g}: "
                "normalise it, or draw the box closer around it"
            )
        return design

    @property
    def inputs(self) -> int:
        return len(self.laws) if self.rows is None else self.rows.shape[1]

    @property
    def independent(self) -> bool:
        return self.joint is None and self.rows is None

    @cached_property
    def box(self) -> Floats:
        """The ends of the support along each input, as (inputs, 2)."""
        if self.rows is not None:
            return np.column_stack([self.rows.min(axis=0), self.rows.max(axis=0)])
        return np.array([law.support() for law in self.laws], dtype=float)

    def rule(self, edges: Sequence[Floats] = ()) -> Rule:
        """Gauss panels that respect `edges` for one or two inputs, and 65,536 Sobol points for more."""
        if self.rows is not None:
            return self.rows, np.full(len(self.rows), 1 / len(self.rows))
        points, weights = self._plain_rule(edges)
        weights = weights * self._ratios(points)
        return points[weights > 0], weights[weights > 0] / weights.sum()

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Floats:
        """n independent rows."""
        rng = np.random.default_rng(seed)
        if self.rows is not None:
            return self.rows[rng.integers(len(self.rows), size=n)]
        if self.joint is None:
            return self._quantiles(rng.random((n, self.inputs)))
        kept = np.empty((0, self.inputs))
        while len(kept) < n:
            tried = self._quantiles(rng.random((max(4 * n, 1000), self.inputs)))
            kept = np.concatenate([kept, tried[rng.random(len(tried)) * self._ceiling < self._ratios(tried)]])
        return kept[:n]

    @cached_property
    def _ceiling(self) -> float:
        ceiling = 1.2 * float(self._ratios(self._plain_rule(())[0]).max())
        if ceiling > 1e4:
            raise BasisfitError("this density is too peaked to draw from: give a distribution or a sample")
        return ceiling

    def _quantiles(self, levels: Floats) -> Floats:
        return np.column_stack([law.ppf(u) for law, u in zip(self.laws, levels.T, strict=True)])

    def _plain_rule(self, edges: Sequence[Floats]) -> Rule:
        if self.inputs > 2:
            points = self._quantiles(stats.qmc.Sobol(self.inputs, rng=0).random_base2(16) + 2.0**-31)
            return points, np.full(len(points), 1 / len(points))
        pairs = zip(self.laws, edges or [np.empty(0)] * self.inputs, strict=True)
        count = 12 if self.inputs == 1 else 5
        return tensor_rule([law_rule(law, quantile_edges(law, extra), count) for law, extra in pairs])

    def _ratios(self, points: Floats) -> Floats:
        if self.joint is None:
            return np.ones(len(points))
        carried = np.prod([law.pdf(x) for law, x in zip(self.laws, points.T, strict=True)], axis=0)
        with np.errstate(all="ignore"):  # formulas overflow far out, where there is no mass
            return np.asarray(np.nan_to_num(evaluated(self.joint, points) / carried, posinf=0.0))


def _carrier(low: float, high: float) -> Law:
    """A law on [low, high] whose tails are heavier than those of any usual density."""
    if not low < high:
        raise BasisfitError(f"the box of a density needs low < high, not {low:g} and {high:g}")
    if math.isfinite(low):
        return stats.uniform(low, high - low) if math.isfinite(high) else stats.halfcauchy(low)
    return as_law(high - stats.make_distribution(stats.halfcauchy)()) if high < math.inf else stats.cauchy()
