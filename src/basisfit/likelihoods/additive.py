"""Small additive functions of the inputs, for the features of the noise."""

import math
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line
from basisfit.passes.data import Variables
from basisfit.posterior.evidence import ScalePath
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.joined import side_by_side
from basisfit.spaces.smooth_axes import category_axis, collocation
from basisfit.spaces.tensor import CONSTANT, TensorSpace

_SCALES = np.exp(np.arange(-9.0, 6.0, 0.5))
_BIN_EDGES = np.array([1, 3, 6, 9, 11])  # in twelfths of the rows: narrow at the ends, where the noise changes most
_SCREENING_Z = 2.2
_LOG_ODDS_OF_CONSTANT = 3.0


@dataclass(frozen=True)
class Shape:
    """A function that is held within the range that it takes over the data."""

    block: Block
    low: float
    high: float
    slack: float = 0.0  # for a log noise level: the mean standardised variance that rows lack as `low` overstates it

    def __call__(self, x: Floats) -> Floats:
        return np.clip(self.block(x), self.low, self.high)


class Additive:
    """Ridge regression on smooth functions of some columns, centred over the rows x, with its scale by the evidence."""

    def __init__(self, x: Floats, variables: Variables, columns: list[int]) -> None:
        axes, variances = zip(*(_axis(x, variables, column) for column in columns), strict=True)
        self._space = side_by_side([*map(TensorSpace.of, axes), CONSTANT])
        self._deviations, self._inputs = np.sqrt(np.concatenate(variances)), len(variables.used)
        design = self._space.design(x)[:-1]
        self._means = design.mean(axis=1)
        self.design: Floats = (design - self._means[:, None]) * self._deviations[:, None]
        self._spectrum, self._directions = np.linalg.eigh(self.design @ self.design.T)

    def fitted(self, values: Floats, noise_variance: float) -> tuple[Floats, bool]:
        """The coefficients of `design`, and whether the evidence prefers them to a constant."""
        roots = np.sqrt(np.maximum(self._spectrum, 1e-9))
        scores = self._directions.T @ (self.design @ values) / roots
        path = ScalePath.of(np.maximum(self._spectrum, 0), scores, _SCALES)
        gains = (path.explained / noise_variance - path.log_determinant) / 2
        coefficients = self._directions @ (path.kept[gains.argmax()] * scores / roots)
        return coefficients, bool(gains.max() >= _LOG_ODDS_OF_CONSTANT + math.log(self._inputs))

    def block(self, coefficients: Floats, constant: float = 0.0) -> Block:
        coefficients = coefficients * self._deviations
        return Block(self._space, np.append(coefficients, constant - coefficients @ self._means))


def varying_columns(x: Floats, variables: Variables, *features: Floats) -> list[list[int]]:
    """For each feature of the rows, the columns along which its mean may vary, by a lenient χ² test in a few bins."""
    standard = [(values - values.mean()) / (values.std() + 1e-300) for values in features]
    found: list[list[int]] = [[] for _ in features]
    for column in variables.used:
        if column in variables.smooth:
            marginal = variables.marginals[column]
            cuts = marginal.ordered[len(marginal.ordered) * _BIN_EDGES // 12]
            bins = np.searchsorted(cuts + 1e-9, marginal.linear.project(x))
        else:
            bins = x[column].astype(int)
        counts = np.bincount(bins)
        freedom = np.count_nonzero(counts) - 1
        for columns, values in zip(found, standard, strict=True):
            statistic = np.sum(np.bincount(bins, values) ** 2 / np.maximum(counts, 1))
            if freedom and statistic > freedom + _SCREENING_Z * math.sqrt(2 * freedom) + 0.1:
                columns.append(column)
    return found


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
