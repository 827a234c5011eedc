"""The level of Gaussian noise as a function of the inputs."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line
from basisfit.passes.data import Data, Variables
from basisfit.passes.sums import Rows
from basisfit.posterior.evidence import ScalePath
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.joined import side_by_side
from basisfit.spaces.smooth_axes import category_axis, collocation
from basisfit.spaces.tensor import CONSTANT, TensorSpace

_FEWEST_ROWS = 30
_WIDEST = 3.5  # the noise level stays within a factor exp(3.5) of its typical value
_LARGEST_SIZE, _LARGEST_RATIO = 12.0, 8.0  # of a residual, over the mean and over its fitted size: no row may dominate
_LEAST_DISPERSION = 0.4  # of those ratios; Gaussian noise has 0.57
_SCALES = np.exp(np.arange(-9.0, 6.0, 0.5))
_ITERATIONS = 8
_LOG_ODDS_OF_EVEN = 3.0
_VISIBLE = 0.03  # the standard deviation of the log level, below which weights change nothing
_BIN_EDGES = np.array([1, 3, 6, 9, 11])  # in twelfths of the rows: narrow at the ends, where the level changes most
_SCREENING_Z = 2.2
_FLOOR_PER_KURTOSIS, _FLOOR = 0.015, (0.002, 0.2)  # as shares of the mean variance


@dataclass(frozen=True)
class Shape:
    """The log of the relative noise level, held within the range that it takes over the data."""

    block: Block
    low: float
    high: float
    slack: float = 0.0  # the mean standardised variance that rows lack because `low` overstates their noise


def relative_noise(shape: Shape | None, x: Floats) -> Floats:
    return np.ones(x.shape[1]) if shape is None else np.exp(np.clip(shape.block(x), shape.low, shape.high))


def reweighed(data: Data, shape: Shape | None, power: float = -2.0) -> Data:
    """The data with their weights times a power of the relative noise level."""
    return data if shape is None else replace(data.then(partial(_reweigh, shape, power)), slack=shape.slack)


def _reweigh(shape: Shape, power: float, rows: Rows) -> Rows:
    return replace(rows, weights=rows.weights * relative_noise(shape, rows.x) ** power)


def kurtosis(values: Floats) -> float:
    squares = values**2
    return float(np.mean(squares**2) / (np.mean(squares) ** 2 + 1e-300))


def fit_shape(residuals: Rows, variables: Variables) -> Shape | None:
    """log(noise level) as a shrunken additive function, or None if the evidence is for even noise.

    It is a gamma regression of the residuals' sizes, which tolerates heavy tails better than their squares.
    """
    sizes = np.abs(residuals.y)
    if len(sizes) < _FEWEST_ROWS or sizes.mean() < 1e-7:
        return None
    sizes = np.minimum(sizes / sizes.mean(), _LARGEST_SIZE)
    columns = [column for column in variables.used if _seems_uneven(residuals.x, sizes, variables, column)]
    if not columns:
        return None
    axes, variances = zip(*(_axis(residuals.x, variables, column) for column in columns), strict=True)
    space, deviations = side_by_side([*map(TensorSpace.of, axes), CONSTANT]), np.sqrt(np.concatenate(variances))
    design = space.design(residuals.x)[:-1]
    means = design.mean(axis=1)
    design = (design - means[:, None]) * deviations[:, None]
    coefficients, gain = _gamma_regression(design, sizes)
    logs = coefficients @ design
    if gain < _LOG_ODDS_OF_EVEN + math.log(len(variables.used)) or logs.std() < _VISIBLE:
        return None
    power = _variance_power(residuals.y, logs)
    coefficients = power * coefficients * deviations
    block = Block(space, np.append(coefficients, -coefficients @ means))
    return _floored(block, residuals.y, np.clip(power * logs, -_WIDEST, _WIDEST))


def _gamma_regression(design: Floats, sizes: Floats) -> tuple[Floats, float]:
    """Ridge coefficients for the log of the mean size, and the log Bayes factor against a constant."""
    spectrum, directions = np.linalg.eigh(design @ design.T)
    roots, logs = np.sqrt(np.maximum(spectrum, 1e-9)), np.zeros(len(sizes))
    for _ in range(_ITERATIONS):
        ratios = sizes * np.exp(-logs)
        ratios = np.minimum(ratios / ratios.mean(), _LARGEST_RATIO)
        scores = directions.T @ (design @ (logs + ratios - 1)) / roots
        path = ScalePath.of(np.maximum(spectrum, 0), scores, _SCALES)
        gains = (path.explained / max(ratios.var(), _LEAST_DISPERSION) - path.log_determinant) / 2
        coefficients = directions @ (path.kept[gains.argmax()] * scores / roots)
        logs = coefficients @ design
    return coefficients, float(gains.max())


def _variance_power(residuals: Floats, logs: Floats) -> float:
    """The power of the typical size that gives the standard deviation: about ½ for counts and rare events."""
    powers = np.linspace(0.4, 1, 13)
    return float(powers[np.argmin(np.exp(-2 * np.outer(powers, logs - logs.mean())) @ residuals**2)])


def _floored(block: Block, residuals: Floats, logs: Floats) -> Shape:
    """Under heavy tails, small residuals in a region may only mean that no large one has fallen there yet."""
    share = float(np.clip(_FLOOR_PER_KURTOSIS * (kurtosis(residuals * np.exp(-logs)) - 3), *_FLOOR))
    low = max(float(logs.min()), math.log(share * np.mean(np.exp(2 * logs))) / 2)
    squares = residuals**2 * np.exp(-2 * np.maximum(logs, low))
    return Shape(block, low, float(logs.max()), max(float(squares[logs >= low].mean() - squares.mean()), 0.0))


def _seems_uneven(x: Floats, sizes: Floats, variables: Variables, column: int) -> bool:
    """By a lenient χ² test of the mean size in a few bins."""
    if column in variables.smooth:
        marginal = variables.marginals[column]
        cuts = marginal.ordered[len(marginal.ordered) * _BIN_EDGES // 12]
        bins = np.searchsorted(cuts + 1e-9, marginal.linear.project(x))
    else:
        bins = x[column].astype(int)
    counts, scores = np.bincount(bins), (sizes - sizes.mean()) / (sizes.std() + 1e-300)
    freedom, statistic = np.count_nonzero(counts) - 1, np.sum(np.bincount(bins, scores) ** 2 / np.maximum(counts, 1))
    return bool(freedom and statistic > freedom + _SCREENING_Z * math.sqrt(2 * freedom) + 0.1)


def _axis(x: Floats, variables: Variables, column: int) -> tuple[Axis, Floats]:
    """Functions of a column, and their prior variances: for a number, a line and cosines that decay as a spline's."""
    if column in variables.categories:
        return category_axis(column, x[column], variables.categories[column]), np.full(
            variables.categories[column], 0.5
        )
    if column in variables.flags:
        return Axis(Coordinate((column,)), Line(), 1), np.ones(1)
    marginal = variables.marginals[column]
    spline = marginal.spline(20 if len(variables.used) == 1 else 8)
    points, interpolate = collocation(spline)
    position, k = marginal.position(points, 0.5), np.arange(1, spline.size - 4)
    values = np.column_stack([3 * position, np.cos(np.pi * np.outer(position, k))])
    return Axis(marginal.clamped, spline, spline.size, (interpolate @ values).T), np.append(1.0, k**-3.5)
