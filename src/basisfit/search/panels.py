"""Random slopes and curves: each level of a group or a large category may have its own, shrunk toward the population's.

A level's curve is a constant, a line and a few slow waves along one input, with coefficients from N(0, σ²K). K comes
from the EM algorithm. Its principal components then become factors, whose effects are independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.data import Data
from basisfit.passes.levels import Factor
from basisfit.passes.preparation import INTERACTING_LEVELS
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.search.correlation import time_column
from basisfit.spaces.axis import Axis
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation, wave_axis
from basisfit.terms.structure import Structure

_SIZES = (2, 4, 7)  # of a curve, with its constant
_INPUTS = 2  # along which the levels of one category may differ
_TRIED = 12  # inputs
_LEVELS = 1000  # from which K is estimated
_ITERATIONS, _SETTLED = 100, 0.02  # in log likelihood
_SCREENING_Z = 1.0
_FAINT = 0.02  # of the noise variance: a component that adds less for all a level's rows together is left out
# The log likelihood that each further number in K must gain. Groups need less, as intervals depend on their curves.
_COST, _COST_FOR_GROUPS, _COST_OF_INPUT = 2.0, 0.6, 1.0
_CORRELATIONS = (0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.86, 0.91, 0.95, 0.98)
_COST_OF_CORRELATION, _FEWEST_STEPS = 3.0, 40


@dataclass(frozen=True)
class _Panel:
    """For each level, ZᵀWZ and ZᵀWy, where Z holds the constant and then some functions of one input."""

    grams: Floats
    crosses: Floats
    squares: float
    count: int
    log_jacobian: float

    @classmethod
    def of(cls, rows: Rows, column: int, axis: Axis | None, serial: Serial | None) -> "_Panel":
        levels = np.unique(rows.x[column], return_inverse=True)[1]
        rows, levels = rows[levels < _LEVELS], levels[levels < _LEVELS]
        design = np.vstack([np.ones(len(rows)), *(axis(rows.x) if axis else ()), rows.y])
        if serial is None:
            design, jacobian = design * np.sqrt(rows.weights), 0.0
        else:
            design, jacobian = serial.whiten(design, rows), serial.log_jacobian(rows)
            levels = levels[serial.order(rows.x)]
        sums = np.array([[np.bincount(levels, first * second) for first in design] for second in design]).T
        return cls(sums[:, :-1, :-1], sums[:, :-1, -1], float(sums[:, -1, -1].sum()), len(rows), jacobian)

    def fitted(self, size: int) -> tuple[float, Floats]:
        """The log likelihood and K, for the first so many functions."""
        grams, crosses = self.grams[:, :size, :size], self.crosses[:, :size, None]
        covariance, found = np.eye(size), -np.inf
        for _ in range(_ITERATIONS):
            inner = np.eye(size) + covariance @ grams
            doubts = np.linalg.solve(inner, np.broadcast_to(covariance, inner.shape))
            effects = doubts @ crosses
            noise = max(self.squares - float(np.sum(effects * crosses)), 1e-9 * self.squares, 1e-200) / self.count
            before, found = found, -(np.linalg.slogdet(inner)[1].sum() + self.count * np.log(noise)) / 2
            if found < before + _SETTLED:
                break
            # The population's curve has taken one level's worth.
            covariance = (effects[..., 0].T @ effects[..., 0] / noise + doubts.sum(axis=0)) / (len(grams) - 1)
        return float(found) + self.log_jacobian, covariance

    @property
    def unevenness(self) -> float:
        """A z-score for the levels' differing by more than a constant, against the noise within them."""
        masses, totals = self.grams[:, 0, 0], self.crosses[:, 0]
        noise = (self.squares - float(totals @ (totals / masses))) / max(self.count - len(masses), 1)
        means = self.grams[:, 0, 1:] / masses[:, None]
        scores = self.crosses[:, 1:] - means * totals[:, None]
        expected = noise * (np.diagonal(self.grams, 0, 1, 2)[:, 1:] - means**2 * masses[:, None])
        excess = (scores**2 - expected).sum(axis=0)[:3] / np.sqrt(2 * np.sum(expected**2, axis=0) + 1e-300)[:3]
        return float(excess.max()) if expected.sum() > 1e-6 * noise * masses.sum() > 0 else 0.0


def with_curves(residuals: Data, structure: Structure) -> tuple[Factor, ...]:
    """The factors of some complete residuals, then those of the slopes that a formula names or their levels show."""
    for factor in residuals.factors:
        terms = (term for term in structure.named if term.kind == "re" and term.inputs[0] == factor.column)
        named = list(dict.fromkeys(column for term in terms for column in term.inputs[1:]))
        searched = factor.group or (structure.interacts and factor.levels > INTERACTING_LEVELS)
        tried = {*named, *(() if factor.group else structure.shaped)}
        for column in [*named, *[None] * (_INPUTS if searched else 0)]:
            others = tuple(one for one in residuals.factors if one.along or one.column != factor.column)
            rows = replace(residuals, factors=others).residuals([])
            if column is None:
                found = _curves(rows, factor, {c: a for c, a in _axes(residuals) if c not in tried}, residuals.serial)
            else:
                found = _slopes(rows, factor, residuals.variables.marginals[column], residuals.serial)
            if not found:
                break
            tried |= {column for one in found if one.along for column in one.along.coordinate.columns}
            kept = (found[0] if one.column == factor.column and not one.along else one for one in residuals.factors)
            residuals = replace(residuals, factors=(*kept, *found[1:]))
    return residuals.factors


def serial_within(residuals: Data) -> Serial | None:
    """The serial correlation within groups, if the likelihood prefers that to curves of their own alone."""
    group, rows = residuals.factors[0], residuals.sample
    time = time_column(residuals.variables, residuals.count)
    if time is None and len(residuals.variables.smooth) == 1:  # visits need be neither many nor regular
        time = residuals.variables.smooth[0]
    if time is None or len(residuals.factors) > 1 or not group.group:
        return None
    ordered = rows.x[:, Serial(time, 1.0, 0.0, group.column).order(rows.x)]
    steps = np.diff(ordered[time])[np.diff(ordered[group.column]) == 0]
    if len(steps) < _FEWEST_STEPS or np.mean(steps > 0) < 0.9 or len(np.unique(rows.x[group.column])) < 3:
        return None
    serials = [None, *(Serial(time, float(np.median(steps)), rho, group.column) for rho in _CORRELATIONS)]
    axes = dict(_axes(residuals))
    axis = axes.get(time, next(iter(axes.values()), None))
    panel = cache(lambda place: _Panel.of(rows, group.column, axis, serials[place]))

    @cache
    def likelihood(place: int, size: int) -> float:
        return float(panel(place).fitted(size)[0] - _cost(size, group) - _COST_OF_CORRELATION * (place > 0))

    if likelihood(1, 1) + _COST_OF_CORRELATION < likelihood(0, 1):
        return None
    place = max(range(len(serials)), key=lambda place: likelihood(place, 1))
    tried = [(place, 1)]
    for size in sorted({min(size, 1 + len(axis)) for size in _SIZES} if axis else ()):
        # A richer curve leaves less correlation.
        while place and likelihood(place - 1, size) > likelihood(place, size):
            place -= 1
        tried += [(place, size), (0, size)]
    return serials[max(tried, key=lambda pair: likelihood(*pair))[0]]


def _cost(size: int, factor: Factor) -> float:
    return (_COST_FOR_GROUPS if factor.group else _COST) * (size * (size + 1) / 2 - 1)


def _axes(data: Data) -> Iterator[tuple[int, Axis]]:
    for column in sorted(data.variables.smooth, key=lambda c: c not in data.variables.dates)[:_TRIED]:
        marginal = data.variables.marginals[column]
        yield column, wave_axis(marginal, min(_SIZES[-1], len(marginal.distinct)) - 1, 0.5)


def _curves(rows: Rows, factor: Factor, axes: dict[int, Axis], serial: Serial | None) -> list[Factor]:
    """The factor with what is left of its own variance, and the components along the best input; or nothing."""
    panels = [(_Panel.of(rows, factor.column, axis, serial), axis) for axis in axes.values()]
    panel, axis = max(panels, key=lambda pair: pair[0].unevenness, default=(None, None))
    if panel is None or axis is None or len(panel.grams) < 3 or panel.unevenness < _SCREENING_Z:
        return []
    best, covariance = panel.fitted(1)[0] + _COST_OF_INPUT * np.log(len(axes)), None
    for size in sorted({min(size, 1 + len(axis)) for size in _SIZES}):
        found, own = panel.fitted(size)
        found -= _cost(size, factor)
        if found > best:
            best, covariance = found, own
    return [] if covariance is None else _components(factor, axis, covariance, panel)


def _slopes(rows: Rows, factor: Factor, marginal: Marginal, serial: Serial | None) -> list[Factor]:
    spline = marginal.spline(1)
    line = Axis(marginal.clamped, spline, spline.size, collocation(spline)[0][None])
    panel = _Panel.of(rows, factor.column, line, serial)
    return _components(factor, line, panel.fitted(2)[1], panel) if len(panel.grams) > 1 else [factor]


def _components(factor: Factor, axis: Axis, covariance: Floats, panel: _Panel) -> list[Factor]:
    alone = 1 / np.linalg.inv(covariance + 1e-12 * np.trace(covariance) * np.eye(len(covariance)))[0, 0]
    covariance[0, 0] -= alone
    variances, directions = np.linalg.eigh(covariance)
    assert axis.mixing is not None
    functions = directions.T @ np.vstack([np.ones(axis.size), axis.mixing])[: len(covariance)]  # B-splines add up to 1
    return [
        replace(factor, ratio=1 / alone),
        *(
            replace(factor, ratio=1 / variance, along=replace(axis, mixing=mixing[None]))
            for variance, mixing in zip(variances.tolist(), functions, strict=True)
            if variance * panel.count / len(panel.grams) > _FAINT
        ),
    ]
