"""The noise as a function of the inputs, and the shape of its distribution."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line
from basisfit.model.solution import Solution
from basisfit.passes.data import Data, Variables
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.smooth_axes import category_axis, collocation
from basisfit.spaces.tensor import TensorSpace

# The probabilities at which the quantiles of the standardised noise are kept.
PROBABILITIES = 1 / (1 + np.exp(-np.linspace(-9, 9, 73)))
_WIDEST = 3.5  # the noise level stays within a factor exp(3.5) of its typical value


@dataclass(frozen=True)
class Shape:
    """The log of the relative noise level, held within the range that it takes over the data."""

    block: Block
    low: float
    high: float
    slack: float = 0.0  # the mean standardised variance that rows lack because `low` overstates their noise


@dataclass(frozen=True, eq=False)
class Noise:
    """A row of mean weight has noise of standard deviation `level` · exp(`shape`(x))."""

    level: float
    freedom: float  # the degrees of freedom of that estimate
    shape: Shape | None = None
    quantiles: Floats | None = None  # at PROBABILITIES, where the noise is plainly not Gaussian
    group_level: float = 0.0  # the standard deviation of what a group's rows share
    serial: Serial | None = None

    def __post_init__(self) -> None:
        if (
            self.level < 0
            or self.freedom < 1
            or (self.quantiles is not None and self.quantiles.shape != PROBABILITIES.shape)
        ):
            raise ValueError("the noise needs a level and a quantile for each probability")

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(np.hypot(self.level * relative_noise(self.shape, x), self.group_level))


@dataclass(frozen=True)
class Estimate:
    """A solution with what was learnt about the noise. The data's weights allow for `shape`."""

    solution: Solution
    data: Data
    shape: Shape | None = None
    serial: Serial | None = None


def relative_noise(shape: Shape | None, x: Floats) -> Floats:
    return np.ones(x.shape[1]) if shape is None else np.exp(np.clip(shape.block(x), shape.low, shape.high))


def reweighed(data: Data, shape: Shape | None, power: float = -2.0) -> Data:
    """The data with its weights times a power of the relative noise level."""
    return data if shape is None else replace(data.then(partial(_reweigh, shape, power)), slack=shape.slack)


def _reweigh(shape: Shape, power: float, rows: Rows) -> Rows:
    return replace(rows, weights=rows.weights * relative_noise(shape, rows.x) ** power)


def standard_residuals(data: Data, solution: Solution) -> Rows:
    """The sample's residuals, scaled so that each has the variance of a row of weight 1."""
    rows = data.residuals(solution.blocks)
    free: Floats = np.ones(1)
    if data.serial is not None:  # correlated residuals come in runs, which would pass for uneven noise
        return replace(
            rows[np.argsort(rows.x[data.serial.column], kind="stable")],
            y=data.serial.whiten(rows.y[None], rows)[0],
        )
    if solution.dimension > 0.02 * data.count:
        rows = rows.thinned(3000)
        free = 1 - solution.leverages(rows)
    return replace(rows, y=rows.y * np.sqrt(rows.weights / free))


def fit_shape(residuals: Rows, variables: Variables) -> Shape | None:
    """log(noise level) as a shrunken additive function, or None if the evidence is for even noise.

    It is a gamma regression of the residuals' sizes, which tolerates heavy tails better than their squares.
    """
    sizes = np.abs(residuals.y)
    if len(sizes) < 30 or sizes.mean() < 1e-7:
        return None
    sizes = np.minimum(sizes / sizes.mean(), 12.0)
    axes, variances = _telling_axes(residuals.x, sizes, variables)
    if not axes:
        return None
    rows = np.eye(len(axes), dtype=int)
    space = TensorSpace(
        tuple(axes),
        np.concatenate([np.outer(np.arange(len(a)) + 1, row) for a, row in zip(axes, rows, strict=True)]),
    )
    design = space.design(residuals.x)
    means = design.mean(axis=1)
    design = (design - means[:, None]) * np.sqrt(variances)[:, None]
    spectrum, directions = np.linalg.eigh(design @ design.T)
    scales = np.exp(np.arange(-9.0, 6.0, 0.5))[:, None] * np.maximum(spectrum, 0)
    logs, gain = np.zeros(len(sizes)), 0.0
    for _ in range(8):
        ratios = sizes * np.exp(-logs)
        ratios = np.minimum(ratios / ratios.mean(), 8.0)
        dispersion = max(ratios.var(), 0.4)
        scores = directions.T @ (design @ (logs + ratios - 1)) / np.maximum(spectrum, 1e-9)
        kept = scales / (1 + scales)
        evidence = (kept @ (scores**2 * spectrum) / dispersion - np.log1p(scales).sum(axis=1)) / 2
        gain, coefficients = evidence.max(), directions @ (kept[evidence.argmax()] * scores)
        logs = coefficients @ design
    if gain < 3 + math.log(len(variables.used)) or logs.std() < 0.03:
        return None
    power = _variance_power(residuals.y, logs)
    coefficients, logs = power * coefficients * np.sqrt(variances), power * logs
    terms = np.concatenate([space.terms, np.zeros((1, len(axes)), int)])
    block = Block(TensorSpace(space.axes, terms), np.append(coefficients, -coefficients @ means))
    return _floored(block, residuals.y, np.clip(logs, -_WIDEST, _WIDEST))


def kurtosis(values: Floats) -> float:
    squares = values**2
    return float(np.mean(squares**2) / (np.mean(squares) ** 2 + 1e-300))


def _variance_power(residuals: Floats, logs: Floats) -> float:
    """The power of the typical size that gives the standard deviation: about ½ for counts and rare events."""
    powers = np.linspace(0.4, 1, 13)
    return float(powers[np.argmin(np.exp(-2 * np.outer(powers, logs - logs.mean())) @ residuals**2)])


def _floored(block: Block, residuals: Floats, logs: Floats) -> Shape:
    """Under heavy tails a quiet stretch may only be waiting for its rare event, so its level is held up."""
    share = float(np.clip(0.015 * (kurtosis(residuals * np.exp(-logs)) - 3), 0.002, 0.2))
    low = max(float(logs.min()), math.log(share * np.mean(np.exp(2 * logs))) / 2)
    squares = residuals**2 * np.exp(-2 * np.maximum(logs, low))
    return Shape(block, low, float(logs.max()), max(float(squares[logs >= low].mean() - squares.mean()), 0.0))


def _telling_axes(x: Floats, sizes: Floats, variables: Variables) -> tuple[list[Axis], Floats]:
    """An axis for each column along which the sizes seem to change, and its functions' prior variances."""
    axes, variances = [], []
    scores = (sizes - sizes.mean()) / (sizes.std() + 1e-300)
    for column in variables.used:
        marginal = variables.marginals.get(column)
        bins = x[column].astype(int)
        if column in variables.smooth and marginal is not None:
            cuts = marginal.ordered[len(marginal.ordered) * np.array([1, 3, 6, 9, 11]) // 12]
            bins = np.searchsorted(cuts + 1e-9, marginal.linear.project(x))
        counts = np.bincount(bins)
        freedom = np.count_nonzero(counts) - 1
        if (
            np.sum(np.bincount(bins, scores) ** 2 / np.maximum(counts, 1))
            < freedom + 2.2 * math.sqrt(2 * freedom) + 0.1
        ):
            continue
        if column in variables.categories:
            axes.append(category_axis(column, x[column], variables.categories[column]))
            variances.append(np.full(len(axes[-1]), 0.5))
        elif column in variables.flags or marginal is None:
            axes.append(Axis(Coordinate((column,)), Line(), 1))
            variances.append(np.ones(1))
        else:
            spline = marginal.spline(20 if len(variables.used) == 1 else 8)
            points, interpolate = collocation(spline)
            position, k = marginal.position(points, 0.5), np.arange(1, spline.size - 4)
            values = np.column_stack([3 * position, np.cos(np.pi * np.outer(position, k))])
            axes.append(Axis(marginal.clamped, spline, spline.size, (interpolate @ values).T))
            variances.append(np.append(1.0, k**-3.5))
    return axes, np.concatenate(variances or [np.empty(0)])


def noise_quantiles(standard: Floats) -> Floats | None:
    """Quantiles of residuals of unit variance, or None where their skewness and kurtosis pass for Gaussian."""
    count, squares = len(standard), standard**2
    if count < 20 or count * (np.mean(squares * standard) ** 2 / 6 + (kurtosis(standard) - 3) ** 2 / 24) < 7:
        return None
    ordered = np.sort(standard)
    ranks = np.arange(1, count + 1) / (count + 1)
    quantiles = np.interp(PROBABILITIES, ranks, ordered)
    # Beyond the sample, each tail goes on exponentially at the rate of its last few values.
    below, above = ordered[8] - ordered[:8].mean(), ordered[-8:].mean() - ordered[-9]
    excess = np.log(np.maximum(ranks[0] / PROBABILITIES, 1))
    return np.asarray(quantiles - below * excess + above * excess[::-1])
