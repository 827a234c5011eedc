"""Products of functions along several axes."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from basisfit import kernels
from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.bases import Indicators, Spline
from basisfit.errors import BasisfitError
from basisfit.spaces.axis import Axis
from basisfit.spaces.index_sets import fingerprints
from basisfit.spaces.space import Space


@dataclass(frozen=True, eq=False)
class TensorSpace(Space):
    """Function d is the product over axes a of their function `terms[d, a] − 1`; a zero leaves that axis out."""

    axes: tuple[Axis, ...]
    terms: Integers

    def __post_init__(self) -> None:
        terms = self.terms
        if terms.ndim != 2 or terms.shape[1] != len(self.axes) or terms.min(initial=0) < 0:
            raise BasisfitError("a space needs one index for each term and axis")
        if (terms.max(axis=0, initial=0) > [len(axis) for axis in self.axes]).any():
            raise BasisfitError("a term refers to a function that its axis does not have")

    @classmethod
    def of(cls, axis: Axis) -> "TensorSpace":
        """All the functions of one axis."""
        return cls((axis,), np.arange(1, len(axis) + 1)[:, None])

    def __len__(self) -> int:
        return len(self.terms)

    def subspace(self, chosen: Integers | Flags) -> "TensorSpace":
        """Some of the terms, without the axes and functions that they do not use."""
        terms = self.terms[chosen]
        counts = terms.max(axis=0, initial=0)
        axes = tuple(axis.first(int(count)) for axis, count in zip(self.axes, counts, strict=True) if count)
        return TensorSpace(axes, terms[:, counts > 0])

    def places_of(self, other: Space) -> Integers:
        if not isinstance(other, TensorSpace):
            return np.concatenate(
                [self.places_of(part) if part is not other else np.full(len(part), -1) for _, part in other.parts]
            )
        own = {id(axis): a for a, axis in enumerate(self.axes)}

        def aligned(space: "TensorSpace") -> Integers:
            """An axis that is listed twice has one column, and the last marks a use of any other axis."""
            terms = np.zeros((len(space), len(self.axes) + 1), np.int64)
            for axis, indices in zip(space.axes, space.terms.T, strict=True):
                terms[:, own.get(id(axis), -1)] += indices
            return terms

        keys, wanted = fingerprints(aligned(self)), fingerprints(aligned(other))
        order = np.argsort(keys)
        places = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
        return np.where(keys[places] == wanted, places, -1)

    def factors(self, column: int) -> tuple["TensorSpace", Integers]:
        """The distinct factors that depend on one column, and which of them each term has.

        Every axis must lie along a single column.
        """
        along = [a for a, axis in enumerate(self.axes) if axis.coordinate.columns == (column,)]
        padded = np.column_stack([self.terms[:, along], np.zeros(len(self), int)])
        terms, places = np.unique(padded, axis=0, return_inverse=True)
        return TensorSpace(tuple(self.axes[a] for a in along), terms[:, :-1]), places.ravel()

    @cached_property
    def spline(self) -> Spline | None:
        if len(self.axes) != 1 or not isinstance(spline := self.axes[0].basis, Spline):
            return None
        whole = self.axes[0].mixing is None and np.array_equal(self.terms[:, 0], np.arange(1, spline.size + 1))
        return spline if whole else None

    @property
    def separable(self) -> bool:
        return all(len(axis.coordinate.columns) == 1 for axis in self.axes)

    def involves(self, columns: int) -> Flags:
        uses = np.zeros((len(self.axes), columns))
        for row, axis in zip(uses, self.axes, strict=True):
            row[list(axis.coordinate.columns)] = 1
        return np.asarray((self.terms > 0) @ uses > 0)

    @cached_property
    def _compact(self) -> tuple["TensorSpace", Integers]:
        """The space without idle functions, and each term's rows in the table of those that remain."""
        counts = self.terms.max(axis=0, initial=0).tolist()
        space = self if counts == [*map(len, self.axes)] else self.subspace(np.arange(len(self)))
        offsets = np.cumsum([0, *map(len, space.axes)])[:-1]
        rows = np.zeros((len(self), len(offsets) + 2), np.int64)
        rows[:, 2:] = np.where(space.terms > 0, space.terms + offsets, 0)
        width = max(2, int(np.count_nonzero(rows, axis=1).max(initial=0)))
        return space, np.ascontiguousarray(-np.sort(-rows, axis=1)[:, :width])

    def designs(
        self, x: Floats, scale: Floats | None = None, orders: tuple[int, ...] | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """The design in runs of rows that stay in cache, each row times `scale`. Runs share one buffer.

        `orders` differentiates each axis of a space that has no idle ones.
        """
        space, factors = self._compact
        functions = sum(map(len, space.axes)) + 1
        run = 8 * max(64, min(1000, 20_000 // (len(self) + 1))) + 8
        stretch = run * max(1, 600_000 // (functions * run))  # long enough to hide the interpreter's share
        buffer = np.empty(len(self) * min(run, x.shape[1]))
        for start in range(0, x.shape[1], stretch):
            inputs = x[:, start : start + stretch]
            table = np.empty((functions, inputs.shape[1]))
            table[0], filled = 1, 1
            for axis, order in zip(space.axes, orders or (0,) * len(space.axes), strict=True):
                table[filled : filled + len(axis)] = axis(inputs, order)
                filled += len(axis)
            weights = table[0] if scale is None else scale[start : start + stretch]
            for offset in range(0, inputs.shape[1], run):
                count = min(run, inputs.shape[1] - offset)
                design = buffer[: len(self) * count].reshape(len(self), count)
                kernels.products(table, offset, factors, weights, design)
                yield slice(start + offset, start + offset + count), design

    def design(self, x: Floats) -> Floats:
        whole = np.empty((len(self), x.shape[1]))
        for rows, design in self.designs(x):
            whole[:, rows] = design
        return whole

    @cached_property
    def _by_level(self) -> bool:
        """Whether the functions are the indicators of the first axis, each times the one function of the second."""
        levelled = len(self.axes) == 2 and isinstance(self.axes[0].basis, Indicators) and len(self.axes[1]) == 1
        return levelled and bool(self.terms.all())

    def _levels(self, coefficients: Floats) -> Axis:
        """The first axis, with each row of coefficients as one function."""
        mixing = np.zeros((len(coefficients), len(self.axes[0]) + 1))
        np.add.at(mixing.T, self.terms[:, 0], coefficients.T)
        return self.axes[0].combined(mixing[:, 1:])

    def combine(self, x: Floats, coefficients: Floats, column: int = 0, order: int = 0) -> Floats:
        if self._by_level:  # thousands of levels cannot afford a design
            return self._levels(coefficients)(x) * TensorSpace.of(self.axes[1]).combine(
                x, np.ones((1, 1)), column, order
            )
        if len(self.axes) == 1 and isinstance(self.axes[0].basis, Indicators):
            constant = coefficients[:, self.terms[:, 0] == 0].sum(axis=1, keepdims=True)
            return np.zeros((len(coefficients), x.shape[1])) if order else self._levels(coefficients)(x) + constant
        values = np.zeros((len(coefficients), x.shape[1]))
        moving = [a for a, axis in enumerate(self.axes) if column in axis.coordinate.columns]
        for choice in combinations_with_replacement(moving, order):  # Leibniz's rule
            space, factor, orders = self, coefficients, None
            if choice:
                chosen = np.count_nonzero(self.terms[:, list(choice)], axis=1) == order
                space, factor = self.subspace(chosen), coefficients[:, chosen] * math.factorial(order)
                orders = tuple(choice.count(a) for a in np.flatnonzero(self.terms[chosen].any(axis=0)))
                for a, count in Counter(choice).items():
                    coordinate = self.axes[a].coordinate
                    factor *= coordinate.weights[coordinate.columns.index(column)] ** count / math.factorial(count)
            for rows, design in space.designs(x, orders=orders):
                values[:, rows] += factor @ design
        return values

    def folded(self, coefficients: Floats) -> tuple[list[Axis], "TensorSpace", Floats]:
        if self._by_level:
            return [], TensorSpace((self._levels(coefficients[None]), self.axes[1]), np.ones((1, 2), int)), np.ones(1)
        order = np.count_nonzero(self.terms, axis=1)
        alone, joint = (order == 1) & (coefficients != 0), (order != 1) & (coefficients != 0)
        sums = []
        for axis, indices in zip(self.axes, self.terms[alone].T, strict=True):
            if indices.any():
                axis = axis.first(int(indices.max()))
                sums.append(axis.combined(packed(np.bincount(indices, coefficients[alone], len(axis) + 1)[None, 1:])))
        return sums, self.subspace(joint), coefficients[joint]


CONSTANT = TensorSpace((), np.zeros((1, 0), int))
