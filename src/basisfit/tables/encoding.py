"""From the user's columns to the matrix of numbers that spaces work on."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.tables.columns import kind_of
from basisfit.tables.table import Batch, Column, Kind, Labels

UNSEEN = -1.0
_DAY = 86_400e6  # microseconds


@dataclass(frozen=True)
class Roles:
    """Which columns of a table are used for what."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weight: str | None = None
    group: str | None = None
    exposure: str | None = None
    classify: bool = False  # whether the output holds the labels of classes
    time: str | None = None  # orders the rows, without being an input
    labels: tuple[str, ...] = ()  # inputs that are read as labels, whatever they hold

    @property
    def names(self) -> list[str]:
        named = (*self.inputs, *self.outputs, self.weight, self.group, self.exposure, self.time)
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def responses(self) -> tuple[str, ...]:
        """The columns whose numbers count as they stand."""
        return (*self.outputs, *(name for name in (self.weight, self.exposure) if name))

    @property
    def kinds(self) -> dict[str, Kind]:
        """The kinds that a role settles."""
        return {name: "label" for name in (self.group, *self.labels, *(self.outputs if self.classify else ())) if name}


def position(which: int | str, among: Iterable[str], what: str = "input") -> int:
    """The position of a column that is given by position or by name."""
    names = list(among)
    if which not in (*names, *range(len(names))):
        raise BasisfitError(f"there is no {what} {which!r}: give a position below {len(names)} or one of {names[:30]}")
    return names.index(which) if isinstance(which, str) else int(which)


def as_numbers(column: Column, name: str) -> Floats:
    """Numbers as float64, dates as days since 1970, and booleans as 0 and 1. Missing values are NaN."""
    if isinstance(column, Labels):
        if words := [label for label in column.names if label not in ("False", "True")]:
            raise BasisfitError(
                f"column {name!r} must hold numbers, but has {words[0]!r}: correct it, or use BasisClassifier"
            )
        return np.array([*(label == "True" for label in column.names), np.nan])[column.codes]
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), np.nan, column.view(np.int64) / _DAY)
    return np.asarray(column, dtype=np.float64)


def response_numbers(column: Column, name: str, label: str | None) -> Floats:
    """The column as numbers or, with a label, as 1 where it has that label and 0 where it has another."""
    if label is None:
        return as_numbers(column, name)
    assert isinstance(column, Labels)
    return np.array([*(own == label for own in column.names), np.nan])[column.codes]


def is_missing(column: Column) -> Flags:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def without_codes(values: Floats, codes: tuple[float, ...]) -> Floats:
    """NaN in place of each code, which a column of single precision holds only roughly."""
    return (
        np.where(np.isin(values.astype(np.float32), np.array(codes, np.float32)), np.nan, values) if codes else values
    )


def refuse(batch: Batch, name: str, bad: Flags, problem: str) -> None:
    """Raise for the first row that is `bad`, if there is one."""
    if bad.any():
        raise BasisfitError(f"column {name!r}, {batch.place(int(bad.argmax()))}: {problem}")


def exposure_of(batch: Batch, name: str | None) -> Floats | float:
    """That of rows to be predicted: one unit, if no column is named."""
    if name is None:
        return 1.0
    exposure = as_numbers(batch.columns[name], name)
    refuse(batch, name, ~((exposure >= 0) & (exposure < np.inf)), "an exposure must be finite and not negative")
    return exposure


INFINITE = "the value is infinity (inf); correct it or remove the row"


def _plain(label: str) -> str:
    """One spelling for what programs rewrite on the way: True, TRUE, 1 and 1.0, 02134 and 2134, or midnight."""
    label = re.sub(r"[ T]00:00:00(\.0+)?$", "", label)
    whole = re.fullmatch(r"(-?)0*(0|[1-9]\d*)(\.0*)?", label)
    return whole[1] + whole[2] if whole else {"true": "1", "false": "0"}.get(label.lower(), label)


@dataclass(frozen=True)
class Input:
    """One input as training found it. Numbers and dates range from `low` to `high`."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0
    gaps: bool = False  # whether values were missing; for labels, missing is then one level more
    fill: float = 0.0  # stands in for a missing number, whose own effect comes from a further column
    missing_codes: tuple[float, ...] = ()  # numbers such as -999 that training showed to stand for a gap

    @property
    def level_count(self) -> int:
        return len(self.levels) + self.gaps if self.kind == "label" else 0

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.levels)}

    @cached_property
    def _respelled(self) -> dict[str, int]:
        """The codes by plain spelling, where that tells a level from the others."""
        plain = [_plain(label) for label in self.levels]
        counts = Counter(plain)
        return {label: code for code, label in enumerate(plain) if counts[label] == 1}

    def code(self, label: str) -> float:
        code = self._codes.get(label)
        return self._respelled.get(_plain(label), UNSEEN) if code is None else code

    def numbers(self, column: Column) -> Floats:
        """The column as numbers or codes, with NaN where it is missing."""
        if self.kind == "label" and isinstance(column, Labels):
            return np.array([*map(self.code, column.names), np.nan])[column.codes]
        if kind_of(column) != self.kind and (self.kind, kind_of(column)) != ("number", "label"):
            raise BasisfitError(f"column {self.name!r} held {self.kind}s in training, but now holds {kind_of(column)}s")
        values = as_numbers(column, self.name)
        return without_codes(values, self.missing_codes)

    def shown(self, values: Floats) -> np.ndarray:
        """Encoded values in the user's own terms: numbers, dates or labels."""
        if self.kind == "label":
            return np.asarray(np.array([*self.levels, "(missing)"], dtype=object)[values.astype(int)])
        if self.kind == "date":
            return np.round(np.where(np.isinf(values), np.nan, values) * _DAY).astype("datetime64[us]")
        return values


@dataclass(frozen=True)
class Encoding:
    """Row j of the matrix is input j. After those come 0/1 rows for the numbers and dates that had gaps."""

    inputs: tuple[Input, ...]

    @cached_property
    def sources(self) -> list[int]:
        """The input that each row of the matrix comes from."""
        gapped = [j for j, column in enumerate(self.inputs) if column.gaps and column.kind != "label"]
        return [*range(len(self.inputs)), *gapped]

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.inputs}

    def index(self, feature: int | str) -> int:
        """The position of an input that is given by position or by name."""
        return position(feature, self.kinds)

    def encode(self, batch: Batch, keep_missing: bool = False, keep_infinite: bool = False) -> Floats:
        """The (columns, rows) matrix. A gap where training had none is an error, or NaN with `keep_missing`."""
        x = np.zeros((len(self.sources), len(batch)))
        for j, column in enumerate(self.inputs):
            x[j] = column.numbers(batch.columns[column.name])
        for j in np.flatnonzero(~np.isfinite(x[: len(self.inputs)]).all(axis=1)).tolist():
            column, missing = self.inputs[j], np.isnan(x[j])
            if not keep_infinite:
                refuse(batch, column.name, np.isinf(x[j]), INFINITE)
            if column.gaps and column.kind == "label":
                x[j, missing] = len(column.levels)
            elif column.gaps:
                x[j, missing], x[self.sources.index(j, len(self.inputs))] = column.fill, missing
            elif not keep_missing:
                refuse(
                    batch,
                    column.name,
                    missing,
                    "the value is missing (NaN), as none was in training; fill it in",
                )
        return x
