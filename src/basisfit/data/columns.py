"""One column of an array or a frame, as numbers, dates or labels."""

import datetime
import numbers
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.arrays import Integers
from basisfit.data.table import Column, Kind, Labels
from basisfit.errors import BasisfitError

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


def kind_of(column: Column) -> Kind:
    return "label" if isinstance(column, Labels) else "date" if column.dtype.kind == "M" else "number"


def column_of(values: NDArray[Any], name: str, kind: Kind | None = None) -> Column:
    """A one-dimensional array as a column, of the given kind if the model has settled one."""
    if values.dtype.kind == "c":
        raise BasisfitError(f"Complex data not supported: split column {name!r} into its two parts")
    if values.dtype.kind == "M":
        return values.astype("datetime64[us]")
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "D"))
    if values.dtype.kind in "fiub" and kind != "label":
        return values  # made float64 a batch at a time, so a memory map is never copied whole
    return from_distinct(*_factorise(values, name), name, kind)


def _factorise(values: NDArray[Any], name: str) -> tuple[Integers, list[Any]]:
    if values.dtype.kind != "O":
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, list(distinct.tolist())
    seen: dict[Any, int] = {}
    try:
        codes = np.array([seen.setdefault(value, len(seen)) for value in values.tolist()], dtype=np.intp)
    except TypeError as error:
        raise TypeError(f"column {name!r}: each argument must be a string, a date or a number ({error})") from None
    return codes, list(seen)


def from_distinct(codes: Integers, distinct: list[Any], name: str, kind: Kind | None) -> Column:
    """The column whose row i is `distinct[codes[i]]`, or missing where the code is -1."""
    present = np.array([not _is_missing(value) for value in distinct] + [False])
    values = [value for value, keep in zip(distinct, present, strict=False) if keep]
    codes = np.where(present, np.cumsum(present) - 1, -1)[codes]
    kind = kind or infer_kind(values)
    if kind == "label":
        return Labels(codes, [_label(value) for value in values])
    converted = []
    for code, value in enumerate(values):
        try:
            converted.append(float(value) if kind == "number" else np.datetime64(_naive(value), "us"))
        except (TypeError, ValueError):
            raise BasisfitError(
                f"column {name!r} holds {kind}s, but row {int(np.argmax(codes == code))} has {value!r}: "
                "correct it or make it missing, or give the column a categorical type"
            ) from None
    missing = np.nan if kind == "number" else np.datetime64("NaT", "us")
    return np.array([*converted, missing])[codes]


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def infer_kind(values: list[Any]) -> Kind:
    """Text counts as numbers where most of it reads so, unless it is all digits, as codes are."""
    text = [value for value in values if isinstance(value, str)]
    dates = sum(isinstance(value, datetime.date | np.datetime64) for value in values)
    if dates + sum(bool(_ISO_DATE.fullmatch(value)) for value in text) > 0.8 * len(values):
        return "date"
    plain = sum(isinstance(value, numbers.Number) and not isinstance(value, bool) for value in values)
    spelled = sum(bool(_NUMBER.fullmatch(value)) for value in text)
    codes = text and all(map(str.isdigit, text)) and len(set(map(len, text))) == 1 and not plain
    mostly = plain + spelled == len(values) or plain + spelled >= max(0.8 * len(values), 10)
    return "number" if mostly and not codes else "label"


def _naive(value: Any) -> Any:
    if isinstance(value, numbers.Number):
        raise TypeError
    zoned = isinstance(value, datetime.datetime) and value.tzinfo
    return value.astimezone(datetime.UTC).replace(tzinfo=None) if zoned else value


def _label(value: Any) -> str:
    """1 and 1.0 are one label, since a missing value turns a column of integers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def take(column: Column, rows: slice | Integers) -> Column:
    return Labels(column.codes[rows], column.names) if isinstance(column, Labels) else column[rows]
