"""Rows that are copies of others, as after a join, and the ties that only look like them.

A copy keeps its weight in the mean, but is no further evidence. So the rows are worth Kish's effective number,
(Σm)² / Σm², where m runs over the number of copies of each.
"""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.passes.sums import Rows

_PATTERN = 12  # distinct rows, for a pattern among them to be more than luck
_POINT_MASS = 3  # times the copies that many rows have: a row that repeats still more is a common real outcome
_SHARED_VALUES = 0.05  # of the rows, at most, whose finely measured value recurs in a different row
_AGREEMENT = 0.8  # of the repeated inputs that could have had different responses, and do not


@dataclass(frozen=True)
class Copies:
    rows: Rows  # each set of copies as one row with their joint weight, rescaled to the same mean weight
    sources: Integers  # where those were in the sample
    per_row: float = 1.0  # how many rows of the whole table carry the evidence of one


def merge_copies(rows: Rows, count: int, together: bool) -> Copies:
    """`rows` are a sample of `count`. `together` says that it holds all of a row's copies or none."""
    unmerged = Copies(rows, np.arange(len(rows)))
    inputs = np.zeros(len(rows), np.uint64)
    for column in (*rows.x, *([] if rows.exposure is None else [rows.exposure])):
        inputs = _hashed(inputs, column)
    if len(rows) < 4 or np.all(np.diff(np.sort(inputs))):
        return unmerged
    _, first, group, sizes = np.unique(_hashed(inputs, rows.y), True, True, True)
    _, place, repeats = np.unique(inputs, return_inverse=True, return_counts=True)
    copied = _unlike_chance(rows[first], sizes, repeats[place[first]])
    copied &= sizes <= _POINT_MASS * np.sort(sizes)[-min(_PATTERN, len(sizes) // 2 + 1)]
    multiples = np.where(copied, sizes, np.gcd.reduce(sizes) if len(sizes) >= _PATTERN else 1)
    if multiples.max() == 1 or (count > len(rows) and np.count_nonzero(multiples > 1) < _PATTERN):
        return unmerged
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(
        (np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[group[order]]) % multiples[group[order]] == 0
    )
    weights = np.add.reduceat(rows.weights[order], starts) * (len(starts) / len(rows))
    seen = 1.0 if together else (len(rows) - 1) / (count - 1)  # the chance that a sampled row's copy is sampled
    merged = rows[order[starts]]
    return Copies(
        replace(merged, weights=weights), order[starts], 1 + float(sizes @ (multiples - 1)) / len(rows) / seen
    )


def _hashed(keys: np.ndarray, values: Floats) -> np.ndarray:
    mixed = (keys ^ (values + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def _unlike_chance(distinct: Rows, sizes: Integers, repeats: Integers) -> Flags:
    """Which distinct rows cannot have recurred by chance. Each occurs `sizes` times, and its inputs `repeats` times."""
    if _finely_measured(distinct.y, sizes):
        return sizes > 1
    agreeing = (sizes > 1) & (sizes == repeats)
    cells = np.prod([float(len(np.unique(column))) for column in distinct.x])
    # Inputs that fill a grid recur by design, and their responses may then agree for want of noise.
    scattered = cells > 4 * len(distinct) or any(_finely_measured(column, sizes) for column in distinct.x)
    shares = np.bincount(np.unique(distinct.y, return_inverse=True)[1], sizes) / sizes.sum()
    tied = (sizes / repeats) * (repeats > 1)  # adds up to one for each repeated input
    chance = sum(tied[repeats == size].sum() * np.sum(shares**size) for size in np.unique(repeats))
    telling = len(distinct) >= _PATTERN and agreeing.sum() - chance >= _AGREEMENT * (tied.sum() - chance)
    return np.asarray(agreeing & (scattered and telling))


def _finely_measured(values: Floats, sizes: Integers) -> bool:
    """Of the distinct rows: few share their value with another, and the values fill no lattice."""
    distinct, places, sharing = np.unique(values, return_inverse=True, return_counts=True)
    steps = np.diff(distinct)
    irregular = len(steps) > 3 and np.median(steps) > 3 * steps.min()
    return bool(irregular and sizes @ (sharing[places] > 1) < _SHARED_VALUES * sizes.sum())
