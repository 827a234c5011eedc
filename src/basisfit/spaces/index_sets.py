"""Sets of multi-indices, one row each. Level 0 on an axis is its simplest function."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from basisfit.arrays import Flags, Floats, Integers
from basisfit.limits import MAX_INPUTS

Cost = Callable[[Integers], Floats]

_MULTIPLIERS = np.random.PCG64(0).random_raw(4 * MAX_INPUTS)


def box(sizes: Sequence[int]) -> Integers:
    """Every index below `sizes`, the last axis running fastest."""
    strides = np.cumprod([1, *sizes[:0:-1]])[::-1]
    return np.asarray(np.arange(np.prod(sizes))[:, None] // strides % np.array(sizes))


def along_axes(tops: Integers) -> Integers:
    """Levels 1 to `tops[a]` on each axis a alone."""
    levels, axes = np.nonzero(np.arange(tops.max(initial=0))[:, None] < tops)
    indices = np.zeros((len(axes), len(tops)), np.int16)
    indices[np.arange(len(axes)), axes] = levels + 1
    return indices


def total_degree(indices: Integers) -> Floats:
    return np.asarray(indices.sum(axis=1), dtype=float)


def hyperbolic_cross(indices: Integers) -> Floats:
    return np.asarray(np.prod(indices + 1.0, axis=1))


def limited_order(order: int) -> Cost:
    """Total degree among the indices that involve at most `order` axes. Order 1 is additive."""
    return lambda indices: np.where(np.count_nonzero(indices, axis=1) <= order, total_degree(indices), np.inf)


def fingerprints(indices: Integers | Flags) -> NDArray[np.uint64]:
    """A 64-bit hash of each row."""
    return np.asarray(
        np.einsum("ij,j->i", indices, _MULTIPLIERS[: indices.shape[1]], dtype=np.uint64, casting="unsafe")
    )


def without(indices: Integers, known: Integers) -> Integers:
    """The distinct rows of `indices` that are not in `known`, in order of appearance."""
    first = np.unique(np.append(fingerprints(known), fingerprints(indices)), return_index=True)[1] - len(known)
    return indices[np.sort(first[first >= 0])]


def neighbours(
    indices: Integers, highest: Integers, steps: Sequence[int] = (1,), axes: Integers | None = None
) -> Integers:
    """The other indices that lie some `steps` up one of the `axes`, and no higher than `highest`."""
    units = np.eye(len(highest), dtype=np.int16)[slice(None) if axes is None else axes]
    moves = np.concatenate([step * units for step in steps])
    moved = (indices.astype(np.int16)[:, None] + moves).reshape(-1, len(highest))
    return without(moved[(moved <= highest).all(axis=1)], indices)


def parents(indices: Integers) -> Integers:
    """The indices that leave one axis out of an interaction among these."""
    rows, axes = np.nonzero(indices * (np.count_nonzero(indices, axis=1) > 1)[:, None])
    fewer = indices[rows]
    fewer[np.arange(len(rows)), axes] = 0
    return fewer


@lru_cache(maxsize=64)
def cheapest(cost: Cost, highest: tuple[int, ...], budget: int) -> tuple[Integers, Integers]:
    """Indices in whole shells of equal cost, up to `budget` of them, and the count after each shell.

    The cost must rise along every axis, so that each prefix is closed downward.
    """
    chosen = shell = np.zeros((1, len(highest)), np.int16)
    waiting, ends = chosen[:0], [1]
    while True:
        waiting = np.concatenate([waiting, without(neighbours(shell, np.array(highest)), waiting)])
        costs = cost(waiting)
        waiting, costs = waiting[np.isfinite(costs)], costs[np.isfinite(costs)]
        next_shell = costs == costs.min(initial=np.inf)
        shell, waiting = waiting[next_shell], waiting[~next_shell]
        if not len(shell) or len(chosen) + len(shell) > budget:
            return chosen, np.array(ends)
        chosen = np.concatenate([chosen, shell])
        ends.append(len(chosen))
