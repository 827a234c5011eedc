"""Shapes as linear inequalities between coefficients.

A spline lies within the range of its B-spline coefficients, and so do its derivatives and the products of splines.
Those coefficients, its *control values*, therefore bound a derivative everywhere, as axes level off beyond the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.bases import Indicators, Line, Spline
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace

MOST_WITH_A_SHAPE = 3  # inputs in one interaction: the control values multiply with each
_REFINED, _PIECES = 12, 5  # cells, and the pieces that each is cut into
_SAME_KNOT = 1e-9  # of the range


@dataclass(frozen=True)
class Constraint:
    """The signs of the first and the second derivative in one column, with 0 where there is none."""

    column: int
    slope: int = 0
    curvature: int = 0

    def __post_init__(self) -> None:
        if not {self.slope, self.curvature} <= {-1, 0, 1} or not self.signs or self.column < 0:
            raise ValueError("a shape needs a column, and the sign of its slope or curvature")

    @property
    def signs(self) -> dict[int, int]:
        """By the order of the derivative."""
        return {order: sign for order, sign in ((1, self.slope), (2, self.curvature)) if sign}

    @property
    def words(self) -> list[str]:
        return [word for word, (order, sign) in SHAPES.items() if self.signs.get(order) == sign]


SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


def has_control_values(axis: Axis) -> bool:
    """Whether it may multiply an input that has a shape."""
    return isinstance(axis.basis, Indicators | Line | Spline) and len(axis.coordinate.columns) == 1


def lines_beyond(space: TensorSpace) -> Flags:
    """Which functions begin only where the others level off."""
    return np.asarray(space.terms[:, [axis.coordinate.excess for axis in space.axes]].any(axis=1))


@dataclass(frozen=True)
class _Interaction:
    """Some functions, with the control values of their factors along the other inputs: (functions, points)."""

    places: Integers
    others: Floats


class Cone:
    """The coefficients for which a function in some space has a shape."""

    def __init__(self, space: Space, constraint: Constraint) -> None:
        self.constraint, self._size = constraint, len(space)
        columns = 1 + max([constraint.column, *(c for axis in space.axes for c in axis.coordinate.columns)])
        places = np.flatnonzero(space.involves(columns)[:, constraint.column])
        own = space.subspace(places)
        assert isinstance(own, TensorSpace)
        inside = ~lines_beyond(own)  # those are kept in shape by their sign alone
        self._places, self._space = places[inside], own.subspace(inside)

    def __bool__(self) -> bool:
        """Whether any function depends on the column."""
        return bool(len(self._places))

    @cached_property
    def _along(self) -> list[int]:
        return [a for a, axis in enumerate(self._space.axes) if axis.coordinate.columns == (self.constraint.column,)]

    @property
    def coordinate(self) -> Coordinate:
        return self._space.axes[self._along[0]].coordinate

    @cached_property
    def spline(self) -> TensorSpace:
        """B-splines along the column alone, on all the knots that are in use."""
        return self._splines(self._knots)

    def refined(self, coefficients: Floats) -> TensorSpace:
        """B-splines with more knots where the shape is most broken: ripples there may stand for a step or a kink."""
        knots, harm = self._knots, np.zeros(len(self._knots) - 1)
        for order, sign in self.constraint.signs.items():
            shortfall = np.maximum(-self.least(coefficients, order, sign), 0)
            harm += shortfall[1 : len(knots)] * np.diff(knots) ** order
        owners = np.searchsorted(self._finest, knots[:-1], side="right") - 1
        cells = np.convolve(np.pad(np.bincount(owners.clip(0), harm), 2), np.ones(5), "valid")
        worst = np.argsort(-cells, kind="stable")[: min(_REFINED, np.count_nonzero(cells))]
        cuts = np.linspace(self._finest[worst], self._finest[worst + 1], _PIECES + 1)[:-1]
        return self._splines(np.union1d(self._finest, cuts))

    def _splines(self, knots: Floats) -> TensorSpace:
        spline = Spline(knots)
        return TensorSpace.of(Axis(self.coordinate, spline, spline.size))

    @cached_property
    def _finest(self) -> Floats:
        return max((_knots([self._space.axes[a]]) for a in self._along), key=len)

    @cached_property
    def _knots(self) -> Floats:
        return _knots([self._space.axes[a] for a in self._along])

    @cached_property
    def _factors(self) -> tuple[dict[int, Floats], Integers]:
        """For each order, the control values of the distinct factors along the column; and each function's factor."""
        distinct, factor = np.unique(self._space.terms[:, self._along], axis=0, return_inverse=True)
        axes = [self._space.axes[a] for a in self._along]
        return {order: _of_terms(axes, distinct, self._knots, order) for order in (1, 2)}, factor.ravel()

    @cached_property
    def _interactions(self) -> list[_Interaction]:
        """Each function goes with the largest set of other inputs that holds its own, as their effects may cancel."""
        space, by_coordinate = self._space, dict[Coordinate, list[int]]()
        for a in set(range(len(space.axes))) - set(self._along):
            by_coordinate.setdefault(space.axes[a].coordinate, []).append(a)
        sides, left, found = list(by_coordinate.values()), np.ones(len(space), bool), []
        uses = np.array([space.terms[:, own].any(axis=1) for own in sides], bool).reshape(len(sides), len(space))
        while left.any():
            largest = uses[:, np.argmax(left * (1 + uses.sum(axis=0)))]
            places = np.flatnonzero(left & ~uses[~largest].any(axis=0))
            values: list[Floats] = [np.ones((len(places), 1))]
            left[places] = False
            for own in (sides[k] for k in np.flatnonzero(largest)):
                axes = [space.axes[a] for a in own]
                values.append(_of_terms(axes, space.terms[places][:, own], _knots(axes), 0))
            found.append(_Interaction(places, reduce(_outer, values)))
        return found

    def least(self, coefficients: Floats, order: int, sign: int) -> Floats:
        """For each control value along the column, the least that sign times the derivative has at any other inputs."""
        return np.asarray(sum(values.min(axis=1) for values in self._values(coefficients, order, sign)))

    def _values(self, coefficients: Floats, order: int, sign: int) -> list[Floats]:
        (controls, factor), found = self._factors, []
        for one in self._interactions:
            distinct, owners = np.unique(factor[one.places], return_inverse=True)
            mixing = (owners == np.arange(len(distinct))[:, None]) * coefficients[self._places[one.places]]
            found.append(sign * controls[order][distinct].T @ (mixing @ one.others))
        return found

    def tightest(self, coefficients: Floats) -> Floats:
        """(inequalities, functions): those that these coefficients come nearest to breaking, as rows @ them ≥ 0."""
        (controls, factor), found = self._factors, []
        for order, sign in self.constraint.signs.items():
            rows = np.zeros((controls[order].shape[1], self._size))
            for one, values in zip(self._interactions, self._values(coefficients, order, sign), strict=True):
                along = controls[order][factor[one.places]]
                rows[:, self._places[one.places]] = sign * (along * one.others[:, values.argmin(axis=1)]).T
            found.append(rows)
        return np.vstack(found)

    @cached_property
    def spline_rows(self) -> Floats:
        """The same inequalities for the functions of `spline`."""
        axis, signs = self.spline.axes[0], self.constraint.signs
        return np.vstack([sign * _control_values(axis, self._knots, order).T for order, sign in signs.items()])


def cones_in(space: Space, constraints: Sequence[Constraint]) -> list[Cone]:
    """Those of the constraints on whose columns the space depends."""
    return [cone for constraint in constraints if (cone := Cone(space, constraint))]


def _outer(first: Floats, second: Floats) -> Floats:
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def _knots(axes: Sequence[Axis]) -> Floats:
    """Between which all these axes of one coordinate are polynomials; or the codes of labels, and of a new one."""
    first = axes[0]
    if isinstance(first.basis, Indicators):
        return np.arange(-1.0, first.size)
    coordinate = first.coordinate
    # A line that does not level off is the flag for a gap.
    ends = coordinate.bends[0].reach if coordinate.bends else (np.arange(2) - coordinate.centres) * coordinate.weights
    inner = np.concatenate([axis.basis.breaks(axis.size)[1:-1] for axis in axes])
    knots = np.unique(np.append(ends, inner))
    return np.asarray(knots[np.diff(knots, prepend=-np.inf) > _SAME_KNOT * np.ptp(knots)])


def _of_terms(axes: Sequence[Axis], terms: Integers, knots: Floats, order: int) -> Floats:
    """The control values of factors that each have one of these axes, or none."""
    each = [_control_values(axis, knots, order) for axis in axes]
    values = np.ones((len(terms), each[0].shape[1]))
    for own, indices in zip(each, terms.T, strict=True):
        values[indices > 0] = own[indices[indices > 0] - 1]
    return values


def _control_values(axis: Axis, knots: Floats, order: int) -> Floats:
    """(functions, points), for a derivative in the coordinate, by de Boor and Fix's formula."""
    unbent = replace(axis, coordinate=replace(axis.coordinate, bends=()))
    if order == 2 or isinstance(axis.basis, Indicators):
        return unbent.along(knots, order)
    points = np.pad(knots, (1, 1 - order), "edge")
    steps = np.diff(points, prepend=points[0], append=points[-1])
    before, after, jet = steps[:-1], steps[1:], [unbent.along(points, k) for k in range(order, 3)]
    if order == 1:
        return np.asarray(jet[0] + after / 2 * jet[1])
    return np.asarray(jet[0] + (after - before) / 3 * jet[1] - before * after / 6 * jet[2])
