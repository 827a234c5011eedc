"""The level of Gaussian noise as a function of the inputs."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Additive, Shape, varying_columns
from basisfit.passes.data import Data, Variables
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block

_FEWEST_ROWS = 30
_WIDEST = 3.5  # the noise level stays within a factor exp(3.5) of its typical value
_LARGEST_SIZE, _LARGEST_RATIO = 12.0, 8.0  # of a residual, over the mean and over its fitted size: no row may dominate
_LEAST_DISPERSION = 0.4  # of those ratios; Gaussian noise has 0.57
_ITERATIONS = 8
_VISIBLE = 0.03  # the standard deviation of the log level, below which weights change nothing
_FLOOR_PER_KURTOSIS, _FLOOR = 0.015, (0.002, 0.2)  # as shares of the mean variance


def relative_noise(shape: Shape | None, x: Floats) -> Floats:
    return np.ones(x.shape[1]) if shape is None else np.exp(shape(x))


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
    [columns] = varying_columns(residuals.x, variables, sizes)
    if not columns:
        return None
    additive, logs = Additive(residuals.x, variables, columns), np.zeros(len(sizes))
    for _ in range(_ITERATIONS):
        ratios = sizes * np.exp(-logs)
        ratios = np.minimum(ratios / ratios.mean(), _LARGEST_RATIO)
        coefficients, uneven = additive.fitted(logs + ratios - 1, max(ratios.var(), _LEAST_DISPERSION))
        logs = coefficients @ additive.design
    if not uneven or logs.std() < _VISIBLE:
        return None
    power = _variance_power(residuals.y, logs)
    return _floored(additive.block(power * coefficients), residuals.y, np.clip(power * logs, -_WIDEST, _WIDEST))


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
