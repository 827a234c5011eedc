"""Gross outliers in y, found without a fit, so that none can hide by bending one."""

from collections.abc import Iterator

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.sums import Rows
from basisfit.tables.encoding import Encoding

_NEIGHBOURS = 8
_SUSPECTS = 16
_GROSS = 7.0  # times the spread of the neighbours' y, and of neighbouring rows in general
_REMOTE = 30.0  # times the range of all other y


def gross_outliers(rows: Rows, encoding: Encoding) -> Integers:
    """A spike that several rows support is not flagged, nor is a remote row at the end of a steep trend."""
    order = np.random.default_rng(0).permutation(len(rows))  # so that rows tied in x are neighbours whatever their y
    rows = rows[order]
    stuck = _stuck(rows, encoding)
    rest = np.delete(np.arange(len(rows)), stuck)
    return np.take(order, np.union1d(stuck, rest[_isolated(rows[rest] if len(stuck) else rows, encoding)]))


def _offsets(rows: Rows, encoding: Encoding, origins: Integers) -> Iterator[tuple[int, Floats, Floats]]:
    """From each origin to every row: along the standardised inputs, and the squared distance, infinite for itself."""
    x = rows.x[: len(encoding.sources)]
    x = x / np.maximum(x.std(axis=1, keepdims=True), 1e-300)
    labels = [j for j, column in enumerate(encoding.inputs) if column.kind == "label"]
    for row in origins.tolist():
        offsets = x - x[:, row, None]
        offsets[labels] = 2.0 * (offsets[labels] != 0)
        distances = np.einsum("ij,ij->j", offsets, offsets)
        distances[row] = np.inf
        yield row, offsets, distances


def _stuck(rows: Rows, encoding: Encoding) -> Integers:
    """The rows that hold one value, as from a stuck sensor, far beyond all others and scattered among them."""
    for value in (rows.y.min(), rows.y.max()) if len(rows) >= 6 else ():
        held = rows.y == value
        found, rest = np.flatnonzero(held), rows.y[~held]
        if len(found) > max(1, len(rows) // 10) or not 0 < _REMOTE * np.ptp(rest) < np.abs(rest - value).min():
            continue
        x = rows.x[:, ~held]
        inside = (x.min(axis=1, keepdims=True) <= rows.x[:, held]) & (rows.x[:, held] <= x.max(axis=1, keepdims=True))
        tried = found[:: len(found) // _SUSPECTS + 1]
        clustered = np.mean([held[distances.argmin()] for _, _, distances in _offsets(rows, encoding, tried)])
        if inside.all(axis=0).mean() > 0.5 and clustered < 0.4:
            return found
    return np.empty(0, int)


def _isolated(rows: Rows, encoding: Encoding) -> Integers:
    """The few rows whose y is far from that of all their neighbours, which agree among themselves."""
    count = len(rows)
    if count < 2 * _NEIGHBOURS:
        return np.empty(0, int)
    by_y = np.argsort(rows.y)
    suspects = np.union1d(by_y[:_SUSPECTS], by_y[-_SUSPECTS:])
    # With several inputs the rows stay shuffled, so the steps show the whole spread of y.
    order = np.argsort(rows.x[0], kind="stable") if len(rows.x) == 1 else np.arange(count)
    steps = np.abs(np.diff(rows.y[order]))
    typical = np.partition(steps, int(0.9 * len(steps)))[int(0.9 * len(steps))]
    if rows.y[by_y[-1]] - rows.y[by_y[0]] <= _GROSS * typical or steps.max() <= _GROSS * typical / 2:
        return np.empty(0, int)
    if len(rows.x) == 1:
        jumps = np.minimum(steps[:-1], steps[1:])
        suspects = np.union1d(suspects, order[1 + np.argsort(jumps)[-_SUSPECTS:]])
    flagged = []
    for row, offsets, distances in _offsets(rows, encoding, suspects):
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
