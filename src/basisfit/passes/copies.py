"""Rows that are copies of others, as after a join, and the ties that only look like them."""

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.statistics import Rows

_ENOUGH = 12  # distinct rows, for a pattern among them to be more than luck


def without_copies(rows: Rows, count: int, together: bool) -> tuple[Integers, float]:
    """The rows of a sample to keep, and how many of all `count` rows carry the information of one.

    Equal rows are copies if y is too finely measured to repeat by chance, if a repeated x nearly always repeats
    its y beyond chance, or if all rows repeat a common number of times. Otherwise they are ties, and each counts.
    `together` says that the sample holds all of a row's copies or none.
    """
    everything = np.arange(len(rows))
    keys = np.zeros(len(rows), np.uint64)
    for column in rows.x:
        keys = _mix(keys, column)
    if len(rows) < 4 or np.all(np.diff(np.sort(keys))):
        return everything, 1.0
    _, places, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    pairs = _mix(keys, rows.y)
    _, first, copies = np.unique(pairs, return_index=True, return_counts=True)
    copied = copies > 1
    if not _finely_measured(rows.y[first], copies):
        copied &= copies == repeats[places[first]]
        copied &= _beyond_chance(int(copied.sum()), repeats, rows.y)
    if count > len(rows):
        if copied.sum() < _ENOUGH:
            return everything, 1.0
        sizes = np.minimum(copies[copied], 3 * np.quantile(copies[copied], 0.9))  # a few huge groups must not decide
        seen = 1.0 if together else (len(rows) - 1) / (count - 1)  # the chance that a sampled row's copy is sampled
        return everything, 1 + float(sizes @ (sizes - 1)) / (len(rows) * seen)
    common = int(np.gcd.reduce(copies)) if len(copies) >= _ENOUGH else 1
    kept = np.where(copied, 1, copies // common)
    within = everything - np.repeat(np.cumsum(copies) - copies, copies)
    return np.sort(np.lexsort((-rows.weights, pairs))[within < np.repeat(kept, copies)]), 1.0


def _mix(keys: np.ndarray, values: Floats) -> np.ndarray:
    mixed = (keys ^ (values + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def _finely_measured(y: Floats, copies: Integers) -> bool:
    """Of the distinct rows: few share their y with another, and the values fill no lattice."""
    values, places, sharing = np.unique(y, return_inverse=True, return_counts=True)
    steps = np.diff(values)
    return len(steps) > 3 and bool(
        np.median(steps) > 3 * steps.min() and copies @ (sharing[places] > 1) < 0.05 * copies.sum()
    )


def _beyond_chance(agreeing: int, repeats: Integers, y: Floats) -> bool:
    """Whether nearly every repeated x at which y could have differed has one y. A y of two values proves nothing."""
    shares = np.unique(y, return_counts=True)[1] / len(y)
    sizes, groups = np.unique(repeats[repeats > 1], return_counts=True)
    chance = sum(many * np.sum(shares**size) for size, many in zip(sizes, groups, strict=True))
    return len(shares) > 2 and len(repeats) >= _ENOUGH and bool(agreeing - chance >= 0.8 * (groups.sum() - chance))
