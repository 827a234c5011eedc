"""One column of an array or a frame, as numbers, dates or labels."""

import datetime
import numbers
import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from basisfit.arrays import Integers
from basisfit.errors import BasisfitError
from basisfit.tables.spelling import Spelling, blanked, labels_of, missing_words
from basisfit.tables.table import Column, Kind, Labels

if TYPE_CHECKING:
    from basisfit.tables.text import Text

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_DIGIT = re.compile(r"\d")
_DAY = np.timedelta64(1, "D")


def kind_of(column: Column) -> Kind:
    return "label" if isinstance(column, Labels) else "date" if column.dtype.kind == "M" else "number"


def as_array(values: Any) -> NDArray[Any]:
    """A plain array, in which whatever was masked is missing."""
    array = np.asarray(values)
    if not (isinstance(values, np.ndarray) and np.any(mask := getattr(values, "mask", False))):
        return array
    kind = array.dtype.kind
    missing: Any = np.nan if kind in "fiuc" else np.array("NaT", array.dtype) if kind in "mM" else None
    return np.where(mask, missing, array)


class ColumnReader:
    """Makes columns under one spelling, and gathers the `units` that their numbers were written in."""

    def __init__(self, spelling: Spelling | None = None) -> None:
        self.spelling = spelling or Spelling()
        self.units: dict[str, str] = {}

    def from_array(self, values: NDArray[Any], name: str, kind: Kind | None) -> Column:
        """A one-dimensional array as a column, of the given kind if the model has settled one."""
        if values.ndim != 1:
            raise BasisfitError(f"column {name!r} needs one value for each row, not the shape {values.shape}")
        if values.dtype.kind == "c":
            raise BasisfitError(f"Complex data not supported: split column {name!r} into its two parts")
        if values.dtype.kind == "M":
            return self._blanked(values.astype("datetime64[us]"), "date")
        if values.dtype.kind == "m":
            return np.asarray(values / _DAY)
        if values.dtype.kind in "fiub" and kind in (None, "number"):
            # They are made float64 a batch at a time, so a memory map is never copied whole.
            return self._blanked(values, "number")
        return self.from_distinct(*_factorise(values, name), name, kind)

    def from_distinct(self, codes: Integers, distinct: list[Any], name: str, kind: Kind | None) -> Column:
        """The column whose row i is `distinct[codes[i]]`, or missing where the code is -1."""
        kind = kind or infer_kind([value for value in distinct if not _is_missing(value)])
        if kind == "label":
            spellings = ("" if _is_missing(value) else _label(value) for value in distinct)
            return labels_of(codes, spellings, self.spelling.missing)
        words = missing_words(self.spelling.missing)
        values = {code: value for code, value in enumerate(distinct) if not _is_gap(value, kind, words)}
        converted = np.full(len(distinct) + 1, np.nan if kind == "number" else np.datetime64("NaT", "us"))
        spelled = _spelled(values, kind, self._style(kind))
        text = _read(list(spelled.values()), kind, self._style(kind)) if spelled else None
        if text is not None:
            converted[list(spelled)] = text.values
        for code in filter(values.__contains__, np.flatnonzero(np.isnan(converted)).tolist()):
            try:
                converted[code] = _number(values[code]) if kind == "number" else _moment(values[code])
            except (TypeError, ValueError):
                raise BasisfitError(
                    f"column {name!r} holds {kind}s, but row {int(np.argmax(codes == code))} has {values[code]!r}: "
                    "correct it or make it missing, or give the column a categorical type"
                ) from None
        if text is not None:
            if unit := text.unit(name):
                self.units[name] = unit
            text.check_one_meaning(name)
        return self._blanked(converted, kind)[codes]

    def _style(self, kind: Kind) -> str:
        return self.spelling.dates if kind == "date" else self.spelling.decimal

    def _blanked(self, values: NDArray[Any], kind: Kind) -> NDArray[Any]:
        return blanked(values, self.spelling.missing, self._style(kind))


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


def _spelled(values: dict[int, Any], kind: Kind, style: str) -> dict[int, str]:
    """The values that must be read as text. For dates, that includes numbers such as 20210131."""
    types = str | numbers.Real if kind == "date" else str
    text = {code: _label(value) for code, value in values.items() if isinstance(value, types)}
    if kind == "number" and style != "," and all(map(_NUMBER.fullmatch, text.values())):
        return {}
    return {code: string for code, string in text.items() if _DIGIT.search(string)}


def _read(strings: list[str], kind: Kind, style: str = "") -> "Text":
    from basisfit.tables.text import Text  # it loads Arrow, which most columns never need

    return Text(strings, kind, style)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value or value == ""


def _is_gap(value: Any, kind: Kind, words: frozenset[str]) -> bool:
    """Whether a value is missing among numbers or dates, where `words` such as N/A are too."""
    if isinstance(value, str):
        return value.strip() in words
    return _is_missing(value) or (kind == "date" and isinstance(value, numbers.Real) and _label(value) in words)


def infer_kind(values: list[Any]) -> Kind:
    """Text counts as dates or numbers where most of it reads so, unless it is all digits, as codes are."""
    words = missing_words(())
    filled = [value for value in values if not (isinstance(value, str) and value.strip() in words)]
    values = filled or values  # words such as None are gaps only among numbers and dates
    text = [value for value in values if isinstance(value, str)]
    spelled = [value for value in text if _DIGIT.search(value)]
    digits = bool(text) and all(map(str.isdigit, text))
    dates = sum(isinstance(value, datetime.date | np.datetime64) or _is_period(value) for value in values)
    dates += _read(spelled, "date").count if spelled else 0
    if dates > 0.8 * len(values) and (dates == len(values) or not digits):
        return "date"
    quantity = numbers.Number | datetime.time | datetime.timedelta
    plain = sum(isinstance(value, quantity) and not isinstance(value, bool) for value in values)
    count = plain + (_read(spelled, "number").count if spelled else 0)
    codes = digits and len(set(map(len, text))) == 1 and not plain
    return "number" if (count == len(values) or count >= max(0.8 * len(values), 10)) and not codes else "label"


def _is_period(value: Any) -> bool:
    return type(value).__name__ == "Period"


def _number(value: Any) -> float:
    if isinstance(value, datetime.time):
        return value.hour + value.minute / 60 + (value.second + value.microsecond / 1e6) / 3600
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    return float(value / _DAY if isinstance(value, np.timedelta64) else value)


def _moment(value: Any) -> np.datetime64:
    """Of anything but a spelled date. A year or a period counts from its start."""
    if isinstance(value, numbers.Number) or (isinstance(value, str) and not re.fullmatch(r"\d{4}", value)):
        raise TypeError
    if _is_period(value):
        value = value.start_time
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value, "us")


def _label(value: Any) -> str:
    """1 and 1.0 are one label, since a missing value turns a column of integers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def take(column: Column, rows: slice | Integers) -> Column:
    return Labels(column.codes[rows], column.names) if isinstance(column, Labels) else column[rows]
