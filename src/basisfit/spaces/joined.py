"""Several spaces side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.spaces.axis import Axis
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace


@dataclass(frozen=True, eq=False)
class JoinedSpace(Space):
    """The functions of each space in turn. `joined` makes one only where the spaces are of different kinds."""

    spaces: tuple[Space, ...]

    @property
    def axes(self) -> tuple[Axis, ...]:  # type: ignore[override]
        return tuple(axis for space in self.spaces for axis in space.axes)

    @property
    def parts(self) -> list[tuple[slice, Space]]:
        ends = pairwise(np.cumsum([0, *map(len, self.spaces)]).tolist())
        return [(slice(*own), space) for own, space in zip(ends, self.spaces, strict=True)]

    def __len__(self) -> int:
        return sum(map(len, self.spaces))

    def design(self, x: Floats) -> Floats:
        return np.concatenate([space.design(x) for space in self.spaces])

    def combine(self, x: Floats, coefficients: Floats, column: int = 0, order: int = 0) -> Floats:
        pieces = (space.combine(x, coefficients[:, own], column, order) for own, space in self.parts)
        return sum(pieces, np.zeros((len(coefficients), x.shape[1])))

    def involves(self, columns: int) -> Flags:
        return np.concatenate([space.involves(columns) for space in self.spaces])

    def subspace(self, chosen: Integers | Flags) -> Space:
        places = np.arange(len(self))[chosen]
        owners = np.searchsorted([own.stop for own, _ in self.parts], places, side="right")
        runs = np.split(np.array([places, owners]), np.flatnonzero(np.diff(owners)) + 1, axis=1)
        parts = [(self.parts[own[0]], some) for some, own in runs if len(some)]
        return joined([space.subspace(some - place.start) for (place, space), some in parts])

    def places_of(self, other: Space) -> Integers:
        places = np.full(len(other), -1)
        for wanted, part in other.parts:
            for own, space in self.parts:
                found = space.places_of(part)
                places[wanted] = np.where(found < 0, places[wanted], own.start + found)
        return places

    def folded(self, coefficients: Floats) -> tuple[list[Axis], Space, Floats]:
        sums, rests, others = zip(*(space.folded(coefficients[own]) for own, space in self.parts), strict=True)
        return [axis for some in sums for axis in some], joined(rests), np.concatenate(others)


def joined(spaces: Sequence[Space]) -> Space:
    """Tensor spaces that are next to each other become one."""
    merged: list[Space] = []
    for is_tensor, alike in groupby(spaces, lambda space: isinstance(space, TensorSpace)):
        run = list(alike)
        merged += [side_by_side([space for space in run if isinstance(space, TensorSpace)])] if is_tensor else run
    return JoinedSpace(tuple(merged)) if len(merged) > 1 else merged[0] if merged else side_by_side([])


def side_by_side(spaces: Sequence[TensorSpace]) -> TensorSpace:
    axes = tuple(axis for space in spaces for axis in space.axes)
    terms, row, column = np.zeros((sum(map(len, spaces)), len(axes)), np.int64), 0, 0
    for space in spaces:
        terms[row : row + len(space), column : column + len(space.axes)] = space.terms
        row, column = row + len(space), column + len(space.axes)
    return TensorSpace(axes, terms)
