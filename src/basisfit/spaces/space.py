"""A space: products of functions along several axes."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from basisfit import kernels
from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.bases import Basis, Indicators, Spline
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS, MAX_TERMS
from basisfit.spaces.coordinate import Coordinate, chain_rule
from basisfit.spaces.index_sets import fingerprints


@dataclass(frozen=True, eq=False)
class Axis:
    """The first `size` functions of a basis along a coordinate, or the rows of `mixing` times them."""

    coordinate: Coordinate
    basis: Basis
    size: int
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        if not 0 < self.size <= (MAX_LEVELS if self.basis.name == "indicators" else MAX_TERMS + 1):
            raise BasisfitError(f"an axis of {self.size} functions is outside the limit of {MAX_TERMS:,}")
        if (self.mixing is not None and self.mixing.shape[1:] != (self.size,)) or (
            isinstance(self.basis, Spline) and self.basis.size != self.size
        ):
            raise BasisfitError("an axis does not match the size of its basis")
        if self.mixing is not None:  # one memory layout, so that a loaded model rounds as the fitted one did
            object.__setattr__(self, "mixing", packed(self.mixing))

    def __len__(self) -> int:
        return self.size if self.mixing is None else len(self.mixing)

    def first(self, count: int) -> "Axis":
        """The axis cut to its first functions, where that saves work."""
        if count == len(self):
            return self
        if self.mixing is not None:
            mixing = self.mixing[:count]
            if self.basis.nested:
                mixing = mixing[:, : np.flatnonzero(mixing.any(axis=0)).max(initial=0) + 1]
            return replace(self, mixing=mixing, size=mixing.shape[1])
        return replace(self, size=count) if self.basis.nested else self

    def combined(self, coefficients: Floats) -> "Axis":
        """The axis whose functions are these (r, len(self)) combinations of the present ones."""
        return replace(self, mixing=coefficients if self.mixing is None else coefficients @ self.mixing)

    @cached_property
    def _combinations(self) -> dict[int, Callable[[Floats], Floats]]:
        return {}

    def along(self, z: Floats, order: int = 0) -> Floats:
        """The functions, or a derivative in z, at projected inputs z: (len(self), len(z))."""
        jet = self.coordinate.jet(z, order)
        t, scale = self.basis.standard(jet[0]), self.basis.placement[1]

        def derivative(k: int) -> Floats:
            if self.mixing is None:
                return self.basis.evaluate(t, self.size, k)
            if k not in self._combinations:
                self._combinations[k] = self.basis.combination(self.mixing, k)
            return self._combinations[k](t)

        if order == 0:
            return derivative(0)
        return chain_rule([t, *(derivative(k) / scale**k for k in range(1, order + 1))], jet, order)

    def __call__(self, x: Floats, order: int = 0) -> Floats:
        return self.along(self.coordinate.project(x), order)


@dataclass(frozen=True, eq=False)
class TensorSpace:
    """Term d is the product over axes a of function `terms[d, a] − 1`; a zero leaves that axis out.

    Inputs x are (inputs, rows) throughout, and a design is (terms, rows).
    """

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

    def places_of(self, other: "TensorSpace") -> Integers:
        """Where each function of the other space is in this one, or -1. Axes match only if they are the same object."""
        own = {id(axis): a for a, axis in enumerate(self.axes)}
        aligned = np.zeros((len(other), len(own) + 1), np.int64)  # the last column marks a use of any other axis
        for axis, indices in zip(other.axes, other.terms.T, strict=True):
            aligned[:, own.get(id(axis), -1)] += indices
        keys, wanted = fingerprints(self.terms), fingerprints(aligned)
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
        """The basis, if the space is all the B-splines of one axis. Few of those overlap, which saves work."""
        if len(self.axes) != 1 or not isinstance(spline := self.axes[0].basis, Spline):
            return None
        whole = self.axes[0].mixing is None and np.array_equal(self.terms[:, 0], np.arange(1, spline.size + 1))
        return spline if whole else None

    @property
    def rotated(self) -> bool:
        """Whether any axis mixes columns."""
        return any(len(axis.coordinate.columns) > 1 for axis in self.axes)

    def involves(self, inputs: int) -> Flags:
        """(terms, inputs): whether each term depends on each input."""
        uses = np.zeros((len(self.axes), inputs))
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
        """The whole design, for a bounded number of rows."""
        whole = np.empty((len(self), x.shape[1]))
        for rows, design in self.designs(x):
            whole[:, rows] = design
        return whole

    def combine(self, x: Floats, coefficients: Floats, column: int = 0, order: int = 0) -> Floats:
        """(r, terms) coefficients times the design, or its derivative in one input: (r, rows)."""
        if len(self.axes) == 1 and isinstance(self.axes[0].basis, Indicators) and not order:
            mixing = np.zeros((len(coefficients), len(self.axes[0]) + 1))  # thousands of levels cannot afford a design
            np.add.at(mixing.T, self.terms[:, 0], coefficients.T)
            return np.asarray(self.axes[0].combined(mixing[:, 1:])(x) + mixing[:, :1])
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
        """The same function as one function on each axis alone, plus the remaining terms and coefficients."""
        order = np.count_nonzero(self.terms, axis=1)
        alone, joint = (order == 1) & (coefficients != 0), (order != 1) & (coefficients != 0)
        sums = []
        for axis, indices in zip(self.axes, self.terms[alone].T, strict=True):
            if indices.any():
                axis = axis.first(int(indices.max()))
                sums.append(axis.combined(packed(np.bincount(indices, coefficients[alone], len(axis) + 1)[None, 1:])))
        return sums, self.subspace(joint), coefficients[joint]


Space = TensorSpace
CONSTANT = TensorSpace((), np.zeros((1, 0), int))
