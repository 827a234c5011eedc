"""Collections of models as nested chains inside one larger space, whose statistics serve them all."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.limits import MAX_TERMS
from basisfit.projection.families import Family, spans_constant
from basisfit.projection.options import Projection
from basisfit.spaces import index_sets
from basisfit.spaces.axis import Axis
from basisfit.spaces.tensor import TensorSpace

SPARSE = {
    "total degree": index_sets.total_degree,
    "hyperbolic cross": index_sets.hyperbolic_cross,
    "additive": index_sets.limited_order(1),
    "pairwise": index_sets.limited_order(2),
}


@dataclass(frozen=True)
class Chain:
    """Model i is the trend and the first `ends[i]` of `members`, which are rows of the collection's levels."""

    shape: str
    members: Integers
    ends: Integers


@dataclass(frozen=True)
class Collection:
    """`levels` holds a multi-index for each term beyond the trend.

    If `tensor`, level k is function k of its axis, as in the talk. Otherwise level 0 leaves the axis out, so
    that an unused input costs nothing.
    """

    family: Family
    axes: tuple[Axis, ...]
    levels: Integers
    tensor: bool
    chains: Sequence[Chain]
    lines: tuple[Axis, ...]
    constant: bool

    @property
    def trend_size(self) -> int:
        return self.constant + len(self.lines)

    @cached_property
    def space(self) -> TensorSpace:
        """The trend, then the levels."""
        shifts = [self.tensor or (axis.mixing is None and spans_constant(axis)) for axis in self.axes]
        terms = np.zeros((self.trend_size + len(self.levels), len(self.lines) + len(self.axes)), np.int64)
        terms[self.constant : self.trend_size, : len(self.lines)] = np.eye(len(self.lines))
        terms[self.trend_size :, len(self.lines) :] = (self.levels + np.array(shifts, int)) * (
            self.tensor | (self.levels > 0)
        )
        return TensorSpace((*self.lines, *self.axes), terms)

    def terms(self, chain: Chain) -> Integers:
        """The chain's terms in `space`."""
        return np.concatenate([np.arange(self.trend_size), self.trend_size + chain.members])

    @cached_property
    def sup_shares(self) -> Floats:
        """Each level's share of L(m). Sums are exact over boxes, and an upper bound over other closed sets."""
        if not self.tensor or not all(axis.basis.orthonormal for axis in self.axes):
            return np.full(len(self.levels), np.nan)
        steps = [np.diff(axis.basis.sup_norms(axis.size), prepend=0) for axis in self.axes]
        return np.asarray(np.prod([step[level] for step, level in zip(steps, self.levels.T, strict=True)], axis=0))


def collections(
    family: Family, lines: tuple[Axis, ...], options: Projection, budget: int, only: str | None = None
) -> Iterator[Collection]:
    """The family's models of up to about `budget` terms, of `only` one shape if that is given."""

    def collection(levels: Integers, tensor: bool, chains: list[Chain]) -> Collection:
        axes = family.axes(levels.max(axis=0) + 1)
        return Collection(family, axes, levels, tensor, chains, lines, options.trend is not None)

    inputs = len(family.columns)
    start = [0] if (options.trend is not None or lines) and options.dimensions is None else []  # the trend alone
    if not inputs:
        none = np.zeros((0, 0), int)
        yield Collection(family, (), none, False, [Chain("box", np.arange(0), np.array([0]))], lines, True)
    elif options.dimensions is not None or not family.nested:
        for sizes in [family.sizes] if options.dimensions else _ladder(family, options, budget):
            levels = index_sets.box(sizes)
            whole = Chain("box", np.arange(len(levels)), np.array([*start, len(levels)]))
            made = family.axes(sizes)
            if all(len(axis) == size for axis, size in zip(made, sizes, strict=True)):
                yield Collection(family, made, levels, True, [whole], lines, options.trend is not None)
        if inputs > 2 and options.box is None:
            for size in _steps(budget // inputs):
                levels = np.concatenate([np.outer(np.arange(size) + 1, row) for row in np.eye(inputs, dtype=int)])
                whole = Chain("additive", np.arange(len(levels)), np.array([*start, len(levels)]))
                axes = family.axes([size + 1 if make(1).basis.nested else size for make in family.makers])
                yield Collection(family, axes, levels, False, [whole], lines, options.trend is not None)
    elif options.max_dimensions is not None or inputs == 1:
        levels = index_sets.box(family.sizes if options.box else [min(family.sizes[0], budget)])
        yield collection(levels, True, _box_chains(levels, start))
    else:
        boxes_only = options.trend is None and inputs <= 3
        shapes = [shape for shape in list(SPARSE)[: 3 if inputs == 2 else 4] if only in (shape, None, "box")]
        sets = [
            index_sets.cheapest(SPARSE[shape], tuple(min(size - 1, budget) for size in family.sizes), budget)
            for shape in shapes
        ]
        levels = index_sets.without(np.concatenate([members for members, _ in sets]), sets[0][0][:0])
        places = {bytes(level): place for place, level in enumerate(levels)}
        chains = [
            Chain(shape, np.array([places[bytes(level)] for level in members]), np.array([*start, *ends]))
            for shape, (members, ends) in zip(shapes, sets, strict=True)
        ]
        tensor = bool(options.gram_power) or boxes_only or (bool(options.bases) and inputs <= 3)
        with_boxes = (inputs == 2 or (tensor and inputs == 3)) and only in (None, "box")
        yield collection(
            levels,
            tensor,
            [*([] if boxes_only else chains), *(_box_chains(levels, start) if with_boxes else [])],
        )


def _box_chains(levels: Integers, start: list[int]) -> list[Chain]:
    """Every box inside a closed set of levels: a chain along the longest axis for each size of the others."""
    along = int(levels.max(axis=0).argmax())
    order = np.argsort(levels[:, along], kind="stable")
    ordered = levels[order]
    chains: list[Chain] = []
    others = np.delete(ordered, along, axis=1)
    for corner in others[ordered[:, along] == 0]:
        length = np.count_nonzero((others == corner).all(axis=1))
        members = order[(others <= corner).all(axis=1) & (ordered[:, along] < length)]
        ends = np.arange(1, length + 1) * int(np.prod(corner + 1))
        chains.append(Chain("box", members, np.array([*(start if not chains else []), *ends])))
    return chains


def _steps(largest: int) -> list[int]:
    """Sizes that grow by about a sixth each."""
    return sorted({round(1.17**k) for k in range(60) if round(1.17**k) <= max(largest, 1)})


def _ladder(family: Family, options: Projection, budget: int) -> Iterator[Sequence[int]]:
    """The boxes to try where a smaller one is no part of a larger."""
    if options.max_dimensions is not None:
        return itertools.product(*(range(1, size + 1) for size in family.sizes))
    steps = _steps(budget)
    if len(family.sizes) == 1:
        return ([size] for size in steps if size <= family.sizes[0])
    boxes = (
        itertools.product(steps[::2], repeat=2) if len(family.sizes) == 2 else ([s] * len(family.sizes) for s in steps)
    )
    return (
        sizes
        for sizes in boxes
        if np.prod(sizes, dtype=float) <= min(budget, MAX_TERMS) and max(sizes) <= max(family.sizes)
    )
