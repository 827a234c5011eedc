"""The inputs as bounded features of about unit variance, between which distances make sense."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.bases import Indicators, Line
from basisfit.passes.data import Data
from basisfit.search.proposers.margins import map_marginals
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Bend, Coordinate
from basisfit.spaces.joined import side_by_side
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.structure import Structure
from basisfit.tuning import TUNING

_LABEL_FEATURES = 400  # for all categories together
_EMBEDDING = 8  # features for a large category
_TAIL_SCALE = 0.3  # in robust standard deviations: that of the logarithm beyond a number's bulk


@dataclass(frozen=True)
class Features:
    space: TensorSpace
    groups: Integers  # of each feature; those of a group share a length

    @classmethod
    def of(cls, data: Data, structure: Structure) -> "Features":
        groups = list(_groups(data, structure))
        space = side_by_side([TensorSpace.of(axis) for group in groups for axis in group])
        return cls(space, np.repeat(np.arange(len(groups)), np.array([sum(map(len, own)) for own in groups], int)))

    def scaled(self, scales: Floats) -> TensorSpace:
        """Each group's features times its scale."""
        axes = self.space.axes
        own = scales[self.groups[np.cumsum([0, *map(len, axes)])[:-1]]]
        return replace(self.space, axes=tuple(a.combined(s * np.eye(len(a))) for a, s in zip(axes, own, strict=True)))


def _groups(data: Data, structure: Structure) -> Iterator[list[Axis]]:
    variables, x = data.variables, data.sample.x
    for column in structure.mixable(variables.smooth):
        marginal = variables.marginals[column]
        yield [_number(marginal, x)]
        if not marginal.even and len(marginal.distinct) > 2:  # the evidence weighs the two views
            yield [_rank(marginal, x)]
    if structure.coordinates:
        marginals = map_marginals(x, structure.coordinates)
        scales = np.array([np.linalg.norm(marginal.linear.weights) for marginal in marginals])
        yield [m.line().combined(np.full((1, 1), s)) for m, s in zip(marginals, scales.min() / scales, strict=True)]
    for column in variables.flags:
        yield [Axis(Coordinate((column,), (0.0,), (2**0.5,)), Line(), 1)]
    most = max(_LABEL_FEATURES // max(len(variables.categories), 1), 2)
    for column, levels in variables.categories.items():
        if column not in structure.plain:
            yield [_labels(column, x[column], levels, most)]
    for factor in data.factors:
        if not factor.group and factor.along is None:
            yield [_labels(factor.column, x[factor.column], factor.levels, min(most, _EMBEDDING))]


def _number(marginal: Marginal, x: Floats) -> Axis:
    """The value itself in the bulk of the rows, and its logarithm beyond."""
    low, middle, high = np.quantile(marginal.ordered, [0.25, 0.5, 0.75]).tolist()
    spread = max((high - low) / 1.35, _TAIL_SCALE)  # where most rows are tied, the distinct values have a spread of 1
    reach, tail = TUNING.linear_reach * spread, _TAIL_SCALE * spread
    bends = (marginal.clamp, Bend(middle - reach, middle + reach, tail, tail, bounded=False))
    axis = Axis(replace(marginal.linear, bends=bends), Line(), 1)
    return axis.combined(1 / np.maximum(axis(x).std(axis=1, keepdims=True), 1e-3))


def _rank(marginal: Marginal, x: Floats) -> Axis:
    spline, values = marginal.spline(24, 0.7), np.unique(marginal.ordered)
    points, interpolate = collocation(spline)
    ranks = np.searchsorted(marginal.ordered, values) + np.searchsorted(marginal.ordered, values, side="right")
    axis = Axis(
        marginal.clamped,
        spline,
        spline.size,
        (interpolate @ np.interp(points, values, ranks / len(marginal.ordered) - 1))[None],
    )
    return axis.combined(1 / np.maximum(axis(x).std(axis=1, keepdims=True), 1e-3))


def _labels(column: int, codes: Floats, levels: int, most: int) -> Axis:
    """Points that are equally far apart, or nearly so in fewer dimensions. An unseen label lies at their mean."""
    shares, points = np.bincount(codes.astype(int), minlength=levels) / len(codes), np.eye(min(levels, most))
    if levels > most:
        points = np.random.default_rng(0).normal(size=(most, levels))
        points /= np.linalg.norm(points, axis=0)
    return Axis(Coordinate((column,)), Indicators(), levels, points - (points @ shares)[:, None])
