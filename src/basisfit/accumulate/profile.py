"""The first pass: checks every row, and gathers ranges, labels and a bounded, seeded sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.accumulate.runner import Runner
from basisfit.arrays import Floats, Integers
from basisfit.data.columns import take
from basisfit.data.encoding import INFINITE, Encoding, Input, Roles, as_numbers, refuse
from basisfit.data.table import Batch, Column, Kind, Labels, Part, Table
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS

SAMPLE_ROWS = 20_000
EXTREME_ROWS = 16


@dataclass(frozen=True)
class Picked:
    """Some rows with a key each, and where they came from. Labels are held as text, None if missing."""

    keys: Floats
    columns: dict[str, np.ndarray]
    origins: list[str]
    places: Integers  # in `origins`
    numbers: Integers

    @classmethod
    def of(cls, batch: Batch, rows: Integers, keys: Floats) -> "Picked":
        columns = {name: take(column, rows) for name, column in batch.columns.items()}
        plain = {
            name: np.array([*c.names, None], dtype=object)[c.codes] if isinstance(c, Labels) else c
            for name, c in columns.items()
        }
        return cls(keys, plain, [batch.origin], np.zeros(len(rows), np.intp), batch.first_row + rows)

    @classmethod
    def lowest(cls, pieces: Sequence["Picked"], count: int) -> "Picked":
        """The `count` rows of lowest key among the pieces."""
        keys = np.concatenate([piece.keys for piece in pieces])
        if len(pieces) == 1 and len(keys) <= count:
            return pieces[0]
        rows = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])[:count] if len(keys) > count else ...
        origins = sorted({origin for piece in pieces for origin in piece.origins})
        return cls(
            keys[rows],
            {name: np.concatenate([piece.columns[name] for piece in pieces])[rows] for name in pieces[0].columns},
            origins,
            np.concatenate([np.searchsorted(origins, piece.origins)[piece.places] for piece in pieces])[rows],
            np.concatenate([piece.numbers for piece in pieces])[rows],
        )

    def batch(self) -> Batch:
        return Batch({name: _labels(c) if c.dtype == object else c for name, c in self.columns.items()})

    def place(self, row: int) -> str:
        return Batch({}, self.origins[self.places[row]]).place(int(self.numbers[row]))


def _labels(text: np.ndarray) -> Column:
    codes: dict[str | None, int] = {None: -1}
    found = np.array([codes.setdefault(label, len(codes) - 1) for label in text.tolist()], dtype=np.intp)
    return Labels(found, [label for label in codes if label is not None])


@dataclass(frozen=True)
class Range:
    """What one column holds."""

    low: float = np.inf
    high: float = -np.inf
    missing: int = 0
    labels: frozenset[str] = frozenset()

    def merge(self, other: "Range", name: str) -> "Range":
        labels = self.labels if other.labels <= self.labels else self.labels | other.labels
        if len(labels) > MAX_LEVELS:
            raise BasisfitError(f"column {name!r} has over {MAX_LEVELS:,} different labels, the limit: leave it out")
        return Range(min(self.low, other.low), max(self.high, other.high), self.missing + other.missing, labels)


@dataclass(frozen=True)
class Profile:
    read: int
    rows: int  # those with a positive weight and at least one output
    weight: float
    ranges: dict[str, Range]
    sample: list[Picked]  # joined only now and then, which is the costly part
    extremes: list[Picked]  # the lowest and the highest rows of each output, for finding outliers

    def picked(self) -> Picked:
        return Picked.lowest(self.sample, SAMPLE_ROWS)

    def encoding(self, names: Sequence[str], kinds: dict[str, Kind], sample: Batch) -> Encoding:
        inputs = []
        for name in names:
            found = self.ranges[name]
            if kinds[name] == "label":
                inputs.append(Input(name, "label", tuple(sorted(found.labels)), gaps=found.missing > 0))
                continue
            low, high = (found.low, found.high) if found.missing < self.rows else (0.0, 0.0)
            fill = low
            if found.missing:
                values = as_numbers(sample.columns[name], name)
                fill = float(np.nanmedian(values)) if not np.isnan(values).all() else low
            inputs.append(Input(name, kinds[name], (), low, high, found.missing > 0, fill))
        return Encoding(tuple(inputs))


def profile_table(table: Table, roles: Roles, drop_missing: bool, runner: Runner) -> Profile:
    """With `drop_missing`, rows that lack an output are left out of its fit instead of being an error."""
    parts = table.parts(roles.names)
    profile = runner(parts, partial(_profile_part, roles, drop_missing), _merge) if parts else None
    if profile is None or not profile.rows:
        cause = "all weights are zero" if profile and roles.weight and not profile.weight else "no row has a response"
        raise BasisfitError(f"there is nothing to fit: {cause if profile else 'the table has 0 rows'}")
    return profile


def _profile_part(roles: Roles, drop_missing: bool, part: Part, index: int) -> Profile | None:
    generator, total, threshold = np.random.default_rng(index), None, 1.0
    for batch in part():
        if len(batch):
            total = _merge(total, _profile_batch(batch, roles, drop_missing, generator, threshold))
            if total and total.rows > SAMPLE_ROWS:  # about the largest key that can still make the sample
                threshold = min(1.0, 1.1 * SAMPLE_ROWS / total.rows)
    return total and replace(total, sample=[total.picked()])


def _profile_batch(
    batch: Batch, roles: Roles, drop_missing: bool, generator: np.random.Generator, threshold: float
) -> Profile:
    outputs = [as_numbers(batch.columns[name], name) for name in roles.outputs]
    ranges = {name: _range(y) for name, y in zip(roles.outputs, outputs, strict=True)}
    used, weight = np.ones(len(batch), bool), float(len(batch))
    if roles.weight is not None:
        weights = as_numbers(batch.columns[roles.weight], roles.weight)
        refuse(
            batch,
            roles.weight,
            ~((weights >= 0) & (weights < np.inf)),
            "a weight must be finite and not negative",
        )
        used, weight = weights > 0, float(weights.sum())
    for name, y in zip(roles.outputs, outputs, strict=True):
        if ranges[name].missing and not drop_missing:
            refuse(
                batch,
                name,
                np.isnan(y) & used,
                "the response is missing (NaN); remove the row or give it weight 0",
            )
    if all(found.missing for found in ranges.values()):
        used &= ~np.isnan(outputs).all(axis=0)
    rows = None if used.all() else np.flatnonzero(used)
    for name, column in batch.columns.items():
        if name not in ranges or rows is not None:
            column = column if rows is None else take(column, rows)
            values = column if isinstance(column, Labels) and name not in roles.outputs else as_numbers(column, name)
            ranges[name] = Range().merge(_range(values), name)
        if ranges[name].low == -np.inf or ranges[name].high == np.inf:
            refuse(batch, name, np.isinf(as_numbers(batch.columns[name], name)) & used, INFINITE)

    # Each row has a uniform key, and the lowest keys make the sample. Only keys below the threshold are drawn.
    count = len(batch) if rows is None else len(rows)
    threshold = min(threshold, 1.1 * SAMPLE_ROWS / max(count, 1))
    chosen = np.arange(count)
    if threshold < 1:
        chosen = np.cumsum(generator.geometric(threshold, int(1.1 * threshold * count) + 50)) - 1
        chosen = chosen[chosen < count]
    sample = Picked.of(batch, chosen if rows is None else rows[chosen], threshold * generator.random(len(chosen)))
    extremes = []
    for name, y in zip(roles.outputs, outputs, strict=True):
        for sign, end in ((1, ranges[name].low), (-1, ranges[name].high)):
            row = np.flatnonzero((y == end) & used)[:1]
            extremes.append(Picked.of(batch, row, sign * y[row]))
    return Profile(len(batch), count, weight, ranges, [sample], extremes)


def _range(column: Floats | Labels) -> Range:
    if isinstance(column, Labels):
        counts = np.bincount(column.codes + 1, minlength=1)
        return Range(
            missing=int(counts[0]), labels=frozenset(column.names[i] for i in np.flatnonzero(counts[1:]).tolist())
        )
    column = np.ascontiguousarray(column)
    low, missing = column.min(initial=np.inf), 0
    if np.isnan(low):
        present = column[~np.isnan(column)]
        column, missing, low = present, len(column) - len(present), present.min(initial=np.inf)
    return Range(float(low), float(column.max(initial=-np.inf)), missing)


def _merge(first: Profile | None, second: Profile | None) -> Profile | None:
    if first is None or second is None:
        return first or second
    sample = first.sample + second.sample
    if sum(len(piece.keys) for piece in sample) > 4 * SAMPLE_ROWS:
        sample = [Picked.lowest(sample, SAMPLE_ROWS)]
    return Profile(
        first.read + second.read,
        first.rows + second.rows,
        first.weight + second.weight,
        {name: found.merge(second.ranges[name], name) for name, found in first.ranges.items()},
        sample,
        [Picked.lowest(pair, EXTREME_ROWS) for pair in zip(first.extremes, second.extremes, strict=True)],
    )
