"""Turning a column of cells, as a file holds them, into numbers, dates or labels."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.arrays import Dates, Floats
from basisfit.tables.buffers import from_strings, literal, to_numpy
from basisfit.tables.dates import NOT_A_DATE, parse_dates
from basisfit.tables.numerals import parse_numbers
from basisfit.tables.spelling import blanked, labels_of, missing_words
from basisfit.tables.table import Column, Kind, Labels

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Reading:
    """One way to read a column. `style` is the decimal mark of numbers, or the order or format of dates."""

    kind: Kind
    style: str = ""
    missing: tuple[str, ...] = ()
    unit: str = field(default="", compare=False)  # columns in any units are evidence for each other's style

    def parse(self, cells: pa.Array) -> Floats | Dates:
        """Trimmed text as numbers or dates, with NaN or NaT wherever it is not one."""
        return parse_dates(cells, self.style) if self.kind == "date" else parse_numbers(cells, self.style, self.unit)

    def column(self, cells: pa.Array) -> Column:
        if self.kind == "label":
            return _labels(cells, self.missing)
        if cells.null_count == len(cells):
            return np.full(len(cells), NOT_A_DATE if self.kind == "date" else np.nan)
        if holds_text(cells.type) or (self.kind == "date" and may_spell_dates(cells.type)):
            values = self.parse(without_missing(cells, self.missing))
        elif cells.type == pa.float32():  # a code such as -99.9 is matched at the precision it was stored in
            return blanked(to_numpy(cells, np.float32, np.nan), self.missing, self.style).astype(np.float64)
        else:
            values = stored_dates(cells) if self.kind == "date" else _stored_numbers(cells)
        return blanked(values, self.missing, self.style)


def holds_text(stored: pa.DataType) -> bool:
    stored = stored.value_type if pa.types.is_dictionary(stored) else stored
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def may_spell_dates(stored: pa.DataType) -> bool:
    """Whether this type can hold YYYYMMDD. Gaps turn integers into floats, and so does a column of gaps alone."""
    return bool(pa.types.is_integer(stored) or pa.types.is_floating(stored))


@cache
def _missing_spellings(extra: tuple[str, ...]) -> pa.Array:
    return from_strings(missing_words(extra))


def without_missing(cells: pa.Array, extra: tuple[str, ...]) -> pa.Array:
    """Text trimmed, with null for each spelling of a missing number or date."""
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    missing = pc.is_in(cells, value_set=_missing_spellings(extra))
    return pc.if_else(missing, pa.nulls(1, pa.string())[0], cells) if missing.true_count else cells


def _stored_numbers(cells: pa.Array) -> Floats:
    if cells.type == pa.float64():
        return to_numpy(cells, np.float64, np.nan)
    if pa.types.is_dictionary(cells.type):
        return _stored_numbers(cells.dictionary_decode())
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        ticks = cells.view(pa.int64() if cells.type.bit_width == 64 else pa.int32())
        seconds = 3600 if pa.types.is_time(cells.type) else 86_400  # times of day are hours, and durations days
        return _stored_numbers(ticks) / (_PER_SECOND[cells.type.unit] * seconds)
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # the direct cast is not correctly rounded
    return to_numpy(cells.cast(pa.float64(), safe=False), np.float64, np.nan)


def stored_dates(cells: pa.Array) -> Dates:
    zone = getattr(cells.type, "tz", None)  # a zoned column already counts in UTC
    return to_numpy(cells.cast(pa.timestamp("us", zone), safe=False), "M8[us]", NOT_A_DATE)


def _labels(cells: pa.Array, extra: tuple[str, ...]) -> Labels:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), literal(""), cells.cast(pa.string()))
    coded = cells if pa.types.is_dictionary(cells.type) else cells.cast(pa.string()).dictionary_encode()
    # A Parquet dictionary may hold labels that no row of this batch has.
    indices = to_numpy(coded.indices.cast(pa.int32()), np.int32, -1)
    occurs = np.zeros(len(coded.dictionary) + 1, np.bool_)
    occurs[indices] = True
    spellings = coded.dictionary.cast(pa.string()).to_pylist()
    pairs = zip(spellings, occurs.tolist(), strict=False)
    return labels_of(indices, (spelling if spelling and used else "" for spelling, used in pairs), extra)
