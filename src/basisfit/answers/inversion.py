"""The input that gives a mean. Its interval holds the inputs whose confidence interval holds that mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.answers.targets import Target
from basisfit.arrays import Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit

_STEPS = 256  # of the grid, over the range and again over the ranks
_VALUES = 4096  # set against the grid at a time


@dataclass(frozen=True, eq=False)
class Inversion:
    """Of one output, along one column and within its data."""

    fit: Fit
    output: int
    column: int
    level: float

    def __call__(self, values: Floats, rows: Floats) -> Floats:
        """(4, values): the fields of `Inference`. Each value has an encoded row, whose own entry in the column is a
        guess or NaN.
        """
        others = np.delete(rows, self.column, axis=0)
        places = np.unique(others, axis=1, return_inverse=True)[1].ravel() if len(others) else np.zeros(len(values))
        order, cells = np.argsort(places, kind="stable"), np.zeros((3, len(values)), int)
        for same in np.split(order, np.flatnonzero(np.diff(places[order])) + 1) if len(order) else ():
            curves = self._curves(self._grid, rows[:, same[:1]])
            for some in np.array_split(same, len(same) // _VALUES + 1):
                cells[:, some] = self._cells(curves, values[some], rows[self.column, some])
        found, reached = np.full((4, len(values)), np.nan), cells[0] >= 0
        if reached.any():
            found[:, reached] = self._refined(cells[:, reached], values[reached], rows[:, reached])
        return found

    @cached_property
    def _grid(self) -> Floats:
        described, steps = self.fit.encoding.inputs[self.column], np.linspace(0, 1, _STEPS + 1)
        if described.kind == "label" or described.low == described.high:
            raise BasisfitError(f"input {described.name!r} is no number or date that varies: invert another feature")
        ranked = self.fit.support.spreads[self.column].at(steps)
        return np.union1d(np.linspace(described.low, described.high, _STEPS + 1), ranked)

    def _at(self, inputs: Floats, rows: Floats) -> Floats:
        x = np.array(np.broadcast_to(rows, (len(rows), len(inputs))))
        x[self.column] = inputs
        return x

    def _curves(self, inputs: Floats, rows: Floats) -> Floats:
        """The mean, and the ends of its interval."""
        x, target = self._at(inputs, rows), Target(self.fit)
        return np.vstack([target.values(x)[self.output], target.interval(self.level, "confidence", x)(x)[self.output]])

    def _cells(self, curves: Floats, values: Floats, guesses: Floats) -> Integers:
        """The grid's cell that holds the solution, or -1; and the nearest points either side that are ruled out."""
        grid, (mean, lower, upper) = self._grid, curves[:, None] - values[:, None]
        points, crossed = np.arange(len(grid)), np.sign(mean[:, :-1]) != np.sign(mean[:, 1:])
        # Where a level stretch wiggles about the value, the middle crossing stands for them all.
        middle = (crossed.cumsum(axis=1) > crossed.sum(axis=1, keepdims=True) // 2).argmax(axis=1)
        near = np.where(np.isnan(guesses), grid[middle], guesses)
        cell = np.where(crossed, np.abs(grid[:-1] - near[:, None]), np.inf).argmin(axis=1)[:, None]
        outside = (lower > 0) | (upper < 0)
        before = np.where(outside & (points <= cell), points, -1).max(axis=1)
        after = np.where(outside & (points > cell), points, len(grid)).min(axis=1)
        elsewhere = crossed & ((points[:-1] < before[:, None]) | (points[:-1] >= after[:, None]))
        if len(doubtful := np.flatnonzero(elsewhere.any(axis=1) & np.isnan(guesses))):
            described, row = self.fit.encoding.inputs[self.column], doubtful[0]
            ends = described.shown(grid[:-1][crossed[row]][[0, -1]])
            first, last = (f"{end:.3g}" if described.kind == "number" else str(end)[:10] for end in ends)
            raise BasisfitError(
                f"the mean is {values[row]:g} at several values of {described.name!r}, such as {first} and {last}: "
                f"choose one by giving {described.name!r} a value near it in `at`"
            )
        return np.array([np.where(crossed.any(axis=1), cell[:, 0], -1), before, after])

    def _refined(self, cells: Integers, values: Floats, rows: Floats) -> Floats:
        grid, (cell, before, after) = self._grid, cells

        def missed(inputs: Floats, some: Integers) -> Floats:
            return np.asarray(Target(self.fit).values(self._at(inputs, rows[:, some]))[self.output] - values[some])

        def excluded(inputs: Floats, some: Integers) -> Floats:
            _, lower, upper = self._curves(inputs, rows[:, some]) - values[some]
            return np.asarray(np.maximum(lower, -upper))

        def point(places: Integers) -> Floats:
            return np.asarray(grid[np.clip(places, 0, len(grid) - 1)])

        estimate = _root(missed, grid[cell], grid[cell + 1])
        lower = _root(excluded, np.minimum(point(before + 1), estimate), point(before))
        upper = _root(excluded, np.maximum(point(after - 1), estimate), point(after))
        x = self._at(estimate, rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            error = (Target(self.fit).errors(x) / np.abs(Target(self.fit, self.column, 1).values(x)))[self.output]
        return np.array(
            [estimate, error, np.where(before < 0, -np.inf, lower), np.where(after < len(grid), upper, np.inf)]
        )


def _root(function: Callable[[Floats, Integers], Floats], start: Floats, stop: Floats) -> Floats:
    """Between each start and stop. Where rounding hides the change of sign, the root is at the start."""
    from scipy.optimize.elementwise import find_root

    ends, rows = (np.minimum(start, stop), np.maximum(start, stop)), np.arange(len(start))
    found = find_root(function, ends, args=(rows,), tolerances={"xrtol": 1e-13})
    return np.where(found.success, found.x, start)
