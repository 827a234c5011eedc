"""A column as it is stored, before anything is decided about it: the one form in which every source hands it over."""

import datetime
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.arrays import Integers
from basisfit.errors import BasisfitError
from basisfit.tables.zones import zone_name, zone_of

DAYS, HOURS = "days", "times of day"  # the units of durations and of clock times


class CellTypeError(BasisfitError, TypeError):
    """A cell such as a list. scikit-learn expects a TypeError for it."""


@dataclass(frozen=True)
class Cells:
    """Row i holds `values[codes[i]]`, or nothing where the code is -1. Without codes it holds `values[i]`.

    `values` is a NumPy array of numbers, booleans or datetime64[us], or else text, as a list or an Arrow array.
    Every value belongs to some row.
    """

    values: Any
    codes: Integers | None = None
    categorical: bool = False  # whether the type says that these are labels
    unit: str = ""  # of typed numbers
    zone: str = ""  # typed dates that have one are in UTC
    typed_points: bool = False  # whether text was spelled from typed numbers, so that its points are decimal

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def counts(self) -> Integers:
        """The number of rows that hold each value."""
        return np.ones(len(self.values), np.intp) if self.codes is None else np.bincount(self.codes + 1)[1:]

    def first_row(self, value: int) -> int:
        return value if self.codes is None else int(np.argmax(self.codes == value))

    def spelled(self) -> "Cells":
        """The same rows, as codes into a list of text."""
        if isinstance(self.values, list):
            return self
        if self.is_text:
            from basisfit.tables.arrow_cells import distinct_text

            codes, text = distinct_text(self.values)
        else:
            distinct, codes = np.unique(self.values, return_inverse=True)
            found = distinct.tolist()
            if self.zone:
                found = [day and day.replace(tzinfo=datetime.UTC).astimezone(zone_of(self.zone)) for day in found]
            text = [spell(value) for value in found]
        return replace(self, values=text, codes=codes if self.codes is None else np.append(codes, -1)[self.codes])


def spell(value: Any) -> str:
    """A value as a text file would hold it. 1 and 1.0 are alike, since a gap turns integers into floats."""
    if isinstance(value, str):
        return value
    if _is_missing(value):
        return ""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {(datetime.datetime.min + value % datetime.timedelta(1)).time()}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_array(values: Any) -> NDArray[Any]:
    """A plain array, in which whatever was masked is missing."""
    if isinstance(values, list | tuple):
        # Left to itself, NumPy turns numbers beside text into text, and pads all text to the longest.
        objects = np.asarray(values, dtype=object)
        types = set(map(type, objects.flat))
        return np.asarray(values) if len(types) == 1 and issubclass(types.pop(), numbers.Number) else objects
    array = np.asarray(values)
    if not (isinstance(values, np.ndarray) and np.any(mask := getattr(values, "mask", False))):
        return array
    kind = array.dtype.kind
    missing: Any = np.nan if kind in "fc" else np.array("NaT", array.dtype) if kind in "mM" else None
    return np.where(mask, missing, array)


def cells_of(column: Any, name: str) -> Cells:
    """The cells of a list, an array, or a pandas, polars or Arrow column."""
    dtype = getattr(column, "dtype", None)
    if hasattr(column, "factorize"):
        if str(dtype) in ("category", "str", "string"):
            codes, distinct = column.factorize()
            return Cells(list(map(spell, distinct.tolist())), codes, categorical=str(dtype) == "category")
        # Sparse columns and intervals have no counterpart in Arrow.
        is_arrow = not type(dtype).__name__.startswith(("Sparse", "Interval", "Numpy")) and not isinstance(
            dtype, np.dtype
        )
    else:
        is_arrow = hasattr(column, "null_count") and str(dtype) not in ("Object", "Int128", "UInt128")  # polars' own
    if is_arrow:
        from basisfit.tables.arrow_cells import from_column

        return from_column(column, name)
    values = as_array(column.to_list() if hasattr(column, "null_count") else column)
    if values.ndim != 1:
        raise BasisfitError(f"column {name!r} needs one value for each row, not the shape {values.shape}")
    if values.dtype.kind == "c":
        raise BasisfitError(f"Complex data not supported: split column {name!r} into its two parts")
    if values.dtype.kind in "fiubMm":
        return _from_typed(values)
    try:
        return _from_objects(*(column.factorize() if hasattr(column, "factorize") else _factorised(values.tolist())))
    except TypeError as error:
        raise CellTypeError(f"column {name!r}: each argument must be a string, a date or a number ({error})") from None


def _factorised(objects: list[Any]) -> tuple[Integers, Iterable[Any]]:
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in objects], dtype=np.intp), seen


def _from_typed(values: NDArray[Any]) -> Cells:
    """Numbers stay as they are, and become float64 a batch at a time, so a memory map is never copied whole."""
    if values.dtype.kind == "m":
        return Cells(values.astype("m8[us]") / np.timedelta64(1, "D"), unit=DAYS)
    return Cells(values.astype("M8[us]", copy=False) if values.dtype.kind == "M" else values)


def _from_objects(codes: Integers, seen: Iterable[Any]) -> Cells:
    """Of distinct objects. If all are numbers they stay so. Any others are spelled out, and then read as text is."""
    present = np.array([not _is_missing(value) for value in seen], np.bool_)
    codes = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes]
    distinct = [value for value, kept in zip(seen, present.tolist(), strict=True) if kept]
    types = set(map(type, distinct))
    is_real = all(issubclass(one, numbers.Real | np.bool_) and not issubclass(one, np.timedelta64) for one in types)
    if is_real and (values := np.array(distinct)).dtype != object:
        return Cells(values, codes)
    if any(one.__name__ == "Period" for one in types):
        distinct = [getattr(value, "start_time", value) for value in distinct]
    zones = {zone_name(value) for value in distinct if getattr(value, "tzinfo", None)} if types - {str} else set()
    points = any(issubclass(one, numbers.Number) and not issubclass(one, numbers.Integral) for one in types)
    text = [spell(value.decode(errors="replace") if isinstance(value, bytes) else value) for value in distinct]
    return Cells(text, codes, zone=zones.pop() if len(zones) == 1 else "", typed_points=points)
