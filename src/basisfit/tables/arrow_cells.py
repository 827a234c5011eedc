"""The cells of Arrow arrays, which is how Parquet files, polars and most pandas types hold them."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from basisfit.arrays import Integers
from basisfit.errors import BasisfitError
from basisfit.tables.buffers import present, to_flags, to_numpy
from basisfit.tables.cells import DAYS, HOURS, Cells, CellTypeError

PERIOD = "pandas.period"

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MONTHS, _WEEKDAYS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC", "SUN MON TUE WED THU FRI SAT"
_CLOCK_PERIODS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}


def holds_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def is_period(stored: pa.DataType) -> bool:
    return getattr(stored, "extension_name", "") == PERIOD


def is_readable(stored: pa.DataType) -> bool:
    """Whether `from_arrow` takes this type."""
    types = pa.types
    if types.is_dictionary(stored):
        return is_readable(stored.value_type)
    numeric = types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored)
    timed = (types.is_temporal(stored) and not types.is_interval(stored)) or is_period(stored)
    return bool(numeric or timed or holds_text(stored) or stored in (pa.bool_(), pa.null()))


def from_column(column: Any, name: str) -> Cells:
    """Of a column in memory. Its text is coded, since a few labels usually fill it."""
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    if not is_readable(column.type):
        raise CellTypeError(f"column {name!r} is of type {column.type}: leave it out, or make it numbers or text")
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    cells = from_arrow(column)
    return cells.spelled() if cells.is_text else cells


def from_arrow(array: pa.Array) -> Cells:
    types, stored = pa.types, array.type
    if holds_text(stored):
        return Cells(array.cast(pa.string()))
    if types.is_dictionary(stored):
        # A dictionary may hold values that no row has.
        used = array.indices.dictionary_encode()
        distinct = from_arrow(array.dictionary.take(used.dictionary))
        codes = to_numpy(used.indices, np.int32, -1)
        codes = codes if distinct.codes is None else np.append(distinct.codes, -1)[codes]
        return replace(distinct, codes=codes, categorical=True)
    if is_period(stored):
        return _period_starts(array)
    if types.is_timestamp(stored) or types.is_date(stored):
        zone = getattr(stored, "tz", None)
        moments = to_numpy(array.cast(pa.timestamp("us", zone), safe=False), "M8[us]", np.datetime64("NaT", "us"))
        return Cells(moments, zone=zone or "")
    if types.is_duration(stored) or types.is_time(stored):
        ticks = array.view(pa.int64() if stored.bit_width == 64 else pa.int32()).cast(pa.float64(), safe=False)
        unit, seconds = (HOURS, 3600) if types.is_time(stored) else (DAYS, 86_400)
        return Cells(to_numpy(ticks, np.float64, np.nan) / (_PER_SECOND[stored.unit] * seconds), unit=unit)
    if types.is_integer(stored) or types.is_boolean(stored):  # NaN for a gap would round the largest integers
        whole, dtype = array.drop_null(), f"{'u' if types.is_unsigned_integer(stored) else 'i'}{stored.bit_width // 8}"
        values = to_flags(whole) if types.is_boolean(stored) else to_numpy(whole, dtype, 0)
        return Cells(values, np.where(kept := present(array), np.cumsum(kept) - 1, -1) if array.null_count else None)
    if types.is_decimal(stored):  # the direct cast is not correctly rounded
        return Cells(array.cast(pa.string()), typed_points=True)
    if stored == pa.float32():  # a code such as -99.9 is matched at the precision it was stored in
        return Cells(to_numpy(array, np.float32, np.nan))
    return Cells(to_numpy(array.cast(pa.float64()), np.float64, np.nan))


def distinct_text(text: pa.Array) -> tuple[Integers, list[str]]:
    coded = text.dictionary_encode()
    return to_numpy(coded.indices, np.int32, -1), coded.dictionary.to_pylist()


def _period_starts(periods: pa.Array) -> Cells:
    """pandas numbers its periods from 1970. Years, quarters and weeks say where they end, as in Q-MAR."""
    frequency = json.loads(periods.type.__arrow_ext_serialize__())["freq"]
    length, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    counts = to_numpy(periods.storage, np.int64, 0)
    if months := {"M": 1, "Q": 3, "Y": 12, "A": 12}.get(length):
        starts = (months * counts + _MONTHS.split().index(end or "DEC") - 11).astype("M8[M]")
    elif length == "W":
        starts = (7 * counts + _WEEKDAYS.split().index(end or "SUN") - 10).astype("M8[D]")
    elif length in _CLOCK_PERIODS:
        starts = counts.astype(f"M8[{_CLOCK_PERIODS[length]}]")
    else:
        raise BasisfitError(f"periods of frequency {frequency!r} cannot be read: convert them with to_timestamp()")
    return Cells(np.where(present(periods.storage), starts.astype("M8[us]"), np.datetime64("NaT", "us")))
