"""Text in a frame as numbers or dates, in the spellings that files may have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import from_strings
from basisfit.tables.dates import DATE_ORDERS, parse_dates, short_years, years_may_be_days
from basisfit.tables.numerals import notations, one_unit, parse_numbers, shared_unit
from basisfit.tables.table import Kind


class Text:
    """The best readings of some strings as one kind. `values` has NaN or NaT where a string is not of it."""

    def __init__(self, strings: Sequence[str], kind: Kind, style: str = "") -> None:
        """`style` is a decimal mark, or an order or format of dates, that holds if it reads every string."""
        self._strings, self._kind = strings, kind
        self._cells = cells = from_strings(string.strip() for string in strings)
        self._word = shared_unit(cells) if kind == "number" else ""

        def read(way: str) -> NDArray[Any]:
            return parse_dates(cells, way) if kind == "date" else parse_numbers(cells, way, self._word)

        readings, self._formatted = [read(style)] if style else [], "%" in style
        if not readings or np.isnan(readings[0]).any():
            marks = ".," if any("," in string for string in strings) else "."
            readings, self._formatted = [read(way) for way in (DATE_ORDERS if kind == "date" else marks)], False
        counts = [int(np.count_nonzero(~np.isnan(values))) for values in readings]
        self.count = max(counts)
        self.values, *self._rivals = (r for r, count in zip(readings, counts, strict=True) if count == self.count)

    def unit(self, name: str) -> str:
        """What the numbers are written in, or "". A mix of units is an error."""
        return self._word or (one_unit(name, notations(self._cells)) if self._kind == "number" else "")

    def check_one_meaning(self, name: str) -> None:
        disputed = [place for rival in self._rivals for place in np.flatnonzero(rival != self.values)[:1]]
        if self._kind == "date" and not self._formatted and years_may_be_days(short_years(self._cells)):
            disputed.append(0)
        if disputed:
            remedy = (
                "write the dates as YYYY-MM-DD, or convert them, as with pandas.to_datetime(column, format=...)"
                if self._kind == "date"
                else "convert it to numbers, as with the `thousands` or `decimal` of pandas.read_csv"
            )
            raise BasisfitError(
                f"column {name!r} can be read in two ways, as with {self._strings[disputed[0]]!r}: {remedy}"
            )
