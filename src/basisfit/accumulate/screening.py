"""Rows that would mislead a fit: copies, as after a join, and gross outliers in y."""

import numpy as np

from basisfit.accumulate.statistics import Rows
from basisfit.arrays import Floats, Integers
from basisfit.data.encoding import Encoding

_NEIGHBOURS = 8
_SUSPECTS = 16
_GROSS = 7.0  # times the spread of the neighbours' y, and of neighbouring rows in general


def without_copies(rows: Rows, count: int) -> tuple[Integers, float]:
    """The rows of a sample to keep, and how many of all `count` rows carry the information of one.

    Equal rows are copies if nearly every repeated x repeats its y too, or if all rows repeat a common
    number of times. Otherwise they are the ties of a coarse scale, and each one counts.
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
    pure = (copies > 1) & (copies == repeats[places[first]])
    copied = pure.sum() >= 0.8 * np.count_nonzero(repeats > 1) and len(np.unique(rows.y)) > 2 and len(repeats) >= 12
    if count > len(rows):  # a sample holds both rows of a pair with probability (its share)²
        matches = np.sum(copies[pure] * (copies[pure] - 1.0)) * (count - 1) / (len(rows) * (len(rows) - 1.0))
        return everything, 1 + float(matches) if copied and copies.max() < 100 else 1.0
    common = int(np.gcd.reduce(copies)) if len(copies) >= 12 else 1
    kept = np.where(pure & copied, 1, copies // common)
    within = everything - np.repeat(np.cumsum(copies) - copies, copies)
    return np.sort(np.argsort(pairs, kind="stable")[within < np.repeat(kept, copies)]), 1.0


def _mix(keys: np.ndarray, values: Floats) -> np.ndarray:
    mixed = (keys ^ (values + 0.0).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def gross_outliers(rows: Rows, encoding: Encoding) -> Integers:
    """The few rows whose y is far from that of all their neighbours, which agree among themselves.

    No fit is involved, so an outlier cannot hide by bending one. A spike that several rows support is not
    flagged, nor is a remote row at the end of a steep trend.
    """
    count = len(rows)
    if count < 2 * _NEIGHBOURS:
        return np.empty(0, int)
    by_y = np.argsort(rows.y)
    suspects = np.union1d(by_y[:_SUSPECTS], by_y[-_SUSPECTS:])
    order = np.argsort(rows.x[0]) if len(rows.x) == 1 else by_y[np.arange(count) * 7919 % count]
    steps = np.abs(np.diff(rows.y[order]))
    typical = np.partition(steps, int(0.9 * len(steps)))[int(0.9 * len(steps))]
    if rows.y[by_y[-1]] - rows.y[by_y[0]] <= _GROSS * typical or steps.max() <= _GROSS * typical / 2:
        return np.empty(0, int)
    if len(rows.x) == 1:
        jumps = np.minimum(steps[:-1], steps[1:])
        suspects = np.union1d(suspects, order[1 + np.argsort(jumps)[-_SUSPECTS:]])
    x = rows.x[: len(encoding.sources)]
    x = x / np.maximum(x.std(axis=1, keepdims=True), 1e-300)
    labels = [j for j, column in enumerate(encoding.inputs) if column.kind == "label"]
    flagged = []
    for row in suspects:
        offsets = x - x[:, row, None]
        offsets[labels] = 2.0 * (offsets[labels] != 0)
        distances = np.einsum("ij,ij->j", offsets, offsets)
        distances[row] = np.inf
        near = np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]
        values, gaps = np.sort(rows.y[near]), np.abs(rows.y[near] - rows.y[row])
        width = np.sum(np.ptp(offsets[:, near], axis=1) ** 2)
        remoteness = max(1.0, 4 * distances[near].min() / (width + 1e-300))
        allowed = _GROSS * max(typical, values[-2] - values[1]) * remoteness / min(1.0, rows.weights[row] ** 0.5)
        if gaps[np.argmin(distances[near])] > allowed and np.median(gaps) > allowed:
            flagged.append(row)
    # More than a few are the tail of the noise, or rare events, and belong in the fit.
    return np.array(flagged if len(flagged) <= (max(3, count // 50) if typical else 1) else [], dtype=int)


def drop_values(values: Floats, rows: Rows) -> Rows:
    """The rows whose y is none of these."""
    flagged = np.isin(rows.y, values)
    return rows[~flagged] if flagged.any() else rows


def canonical_order(rows: Rows) -> Integers:
    """An order that depends on no units, and on the order of neither rows nor columns."""
    order = np.argsort(rows.y)
    if np.all(np.diff(rows.y[order])):
        return order
    centred = rows.x - rows.x.mean(axis=1, keepdims=True)
    standard = centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
    return np.lexsort((np.sin(1 + standard).sum(axis=0).round(9), rows.y))
