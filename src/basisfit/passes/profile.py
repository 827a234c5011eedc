"""The first pass: checks every row, and gathers ranges, labels and a bounded, seeded sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS
from basisfit.passes.keys import Keys
from basisfit.passes.missing_codes import Codes, blanked, is_isolated, suspected_codes
from basisfit.passes.runner import Runner
from basisfit.passes.sample import Picked, Sample, Sampler, quotas
from basisfit.tables.columns import take
from basisfit.tables.encoding import INFINITE, Encoding, Input, Roles, as_numbers, is_missing, refuse
from basisfit.tables.table import Batch, Column, Kind, Labels, Part, Table

EXTREME_ROWS = 16


@dataclass(frozen=True)
class Range:
    """What one column holds."""

    low: float = np.inf
    high: float = -np.inf
    missing: int = 0
    labels: frozenset[str] = frozenset()
    whole: bool = True  # whether an output has only whole numbers

    @property
    def varies(self) -> bool:
        return self.low < self.high or len(self.labels) > 1

    def merge(self, other: "Range", name: str) -> "Range":
        labels = self.labels if other.labels <= self.labels else self.labels | other.labels
        if len(labels) > MAX_LEVELS:
            raise BasisfitError(f"column {name!r} has over {MAX_LEVELS:,} different labels, the limit: leave it out")
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Range(low, high, self.missing + other.missing, labels, self.whole and other.whole)


@dataclass(frozen=True)
class Profile:
    read: int
    rows: int  # those with a positive weight and at least one output
    weight: float  # of those rows
    ranges: dict[str, Range]
    sample: Sample
    extremes: list[Picked]  # the lowest and the highest rows of each output, for finding outliers
    keys: Keys | None = None  # if they, and not chance, drew the sample
    codes: Codes = field(default_factory=dict)  # numbers that were read as missing, by column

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
            inputs.append(Input(name, kinds[name], (), low, high, found.missing > 0, fill, self.codes.get(name, ())))
        return Encoding(tuple(inputs))


def profile_table(
    table: Table, roles: Roles, drop_missing: bool, runner: Runner, codes: Codes | None = None
) -> Profile:
    """With `drop_missing`, rows that lack an output are left out of its fit instead of being an error."""
    parts, profile = table.parts(roles.names), None
    for quota in quotas(len(parts)) if parts else ():
        profile = runner(parts, partial(_profile_part, roles, drop_missing, codes or {}, quota), _merge)
        if profile is None or profile.sample.full:
            break
    if profile is None or not profile.rows:
        cause = "no row has a response" + " and a positive weight" * bool(roles.weight or roles.exposure)
        cause = cause if drop_missing else "all weights" + " or exposures" * bool(roles.exposure) + " are zero"
        raise BasisfitError(f"there is nothing to fit: {cause if profile else 'the table has 0 rows'}")
    return replace(profile, codes=codes or {})


def without_missing_codes(profile: Profile, table: Table, roles: Roles, runner: Runner) -> Profile:
    """The profile again, where isolated codes such as -999 are gaps. The sample suspects them, and all rows decide."""
    sample, kinds = profile.sample.picked().columns, table.kinds
    numbers = [name for name in (*roles.inputs, *roles.outputs) if kinds[name] == "number"]
    suspects = {n: suspected_codes(sample[n], profile.ranges[n].low, profile.ranges[n].high) for n in numbers}
    while codes := {name: own for name, own in suspects.items() if own}:
        found = profile_table(table, roles, True, runner, codes)
        suspects = {
            name: tuple(code for code in own if is_isolated(code, found.ranges[name].low, found.ranges[name].high))
            for name, own in codes.items()
        }
        if suspects == codes:
            return found
    return profile


def used_rows(batch: Batch, roles: Roles, drop_missing: bool) -> Flags:
    """The rows that count. A weight or an exposure that cannot be used is an error."""
    used = np.full(len(batch), not drop_missing)
    for name in roles.outputs if drop_missing else ():
        used |= ~is_missing(batch.columns[name])
    for name, what in ((roles.weight or "", "a weight"), (roles.exposure or "", "an exposure")):
        if name:
            sizes = as_numbers(batch.columns[name], name)
            refuse(batch, name, used & ~((sizes >= 0) & (sizes < np.inf)), f"{what} must be finite and not negative")
            for output in roles.outputs if name == roles.exposure else ():
                events = used & (sizes == 0) & (np.abs(as_numbers(batch.columns[output], output)) > 0)
                refuse(batch, name, events, f"the exposure is 0, but {output!r} is not; correct it or remove the row")
            used &= sizes > 0
    return used


def _profile_part(roles: Roles, drop_missing: bool, codes: Codes, quota: int, part: Part, index: int) -> Profile | None:
    sampler, total = Sampler(index, quota), None
    for batch in part():
        if len(batch):
            total = _merge(total, _profile_batch(blanked(batch, codes), roles, drop_missing, sampler))
    return total and replace(total, sample=total.sample.joined())


def _profile_batch(batch: Batch, roles: Roles, drop_missing: bool, sampler: Sampler) -> Profile:
    numbers = {name: as_numbers(batch.columns[name], name) for name in roles.responses if name not in roles.kinds}
    columns = {**batch.columns, **numbers}
    ranges = {name: _range(columns[name]) for name in roles.outputs}
    used = used_rows(batch, roles, drop_missing and all(found.missing for found in ranges.values()))
    for name in roles.outputs:
        if ranges[name].missing and not drop_missing:
            problem = "the response is missing (NaN); remove the row or give it weight 0"
            refuse(batch, name, is_missing(columns[name]) & used, problem)
    if roles.time is not None:
        times = as_numbers(columns[roles.time], roles.time)
        refuse(batch, roles.time, used & np.isnan(times), "the time is missing; fill it in or remove the row")
    rows = None if used.all() else np.flatnonzero(used)
    for name, column in columns.items():
        if name not in ranges or rows is not None:
            ranges[name] = Range().merge(_range(column if rows is None else take(column, rows)), name)
        if ranges[name].low == -np.inf or ranges[name].high == np.inf:
            refuse(batch, name, np.isinf(as_numbers(column, name)) & used, INFINITE)
    extremes = []
    for name in () if roles.classify else roles.outputs:
        y = numbers[name]
        ranges[name] = replace(ranges[name], whole=_whole(y if rows is None else y[rows]))
        for sign, end in ((1, ranges[name].low), (-1, ranges[name].high)):
            row = np.flatnonzero(y == end if rows is None else (y == end) & used)[:1]
            extremes.append(Picked.of(batch, row, sign * y[row]))
    count = len(batch) if rows is None else len(rows)
    weight = float(as_numbers(batch.columns[roles.weight], roles.weight)[used].sum() if roles.weight else count)
    return Profile(len(batch), count, weight, ranges, sampler.draw(batch, rows), extremes)


def _whole(values: Floats) -> bool:
    """Most columns that are not fail at their start."""
    return not any((np.floor(some) < some).any() for some in (values[:16], values))


def _range(column: Column) -> Range:
    if isinstance(column, Labels):
        counts = np.bincount(column.codes + 1, minlength=1)
        return Range(
            missing=int(counts[0]), labels=frozenset(column.names[i] for i in np.flatnonzero(counts[1:]).tolist())
        )
    column = np.ascontiguousarray(as_numbers(column, ""))
    low, missing = column.min(initial=np.inf), 0
    if np.isnan(low):
        present = column[~np.isnan(column)]
        column, missing, low = present, len(column) - len(present), present.min(initial=np.inf)
    return Range(float(low), float(column.max(initial=-np.inf)), missing)


def _merge(first: Profile | None, second: Profile | None) -> Profile | None:
    if first is None or second is None:
        return first or second
    return Profile(
        first.read + second.read,
        first.rows + second.rows,
        first.weight + second.weight,
        {name: found.merge(second.ranges[name], name) for name, found in first.ranges.items()},
        first.sample + second.sample,
        [Picked.lowest(pair, EXTREME_ROWS) for pair in zip(first.extremes, second.extremes, strict=True)],
    )
