"""Text in a frame as numbers or dates, in the spellings that files may have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.data.buffers import from_strings
from basisfit.data.dates import DATE_ORDERS, parse_dates, short_years, years_may_be_days
from basisfit.data.numerals import check_one_unit, notations, parse_numbers, shared_unit
from basisfit.data.table import Kind
from basisfit.errors import BasisfitError


class Text:
    """The best readings of some strings as one kind. `values` has NaN or NaT where a string is not of it."""

    def __init__(self, strings: Sequence[str], kind: Kind) -> None:
        self._strings, self._kind = strings, kind
        self._cells = cells = from_strings(string.strip() for string in strings)
        readings: list[NDArray[Any]]
        if kind == "date":
            readings = [parse_dates(cells, order) for order in DATE_ORDERS]
        else:
            unit = shared_unit(cells)
            marks = ".," if any("," in string for string in strings) else "."
            readings = [parse_numbers(cells, mark, unit) for mark in marks]
        counts = [int(np.count_nonzero(~np.isnan(values))) for values in readings]
        self.count = max(counts)
        self.values, *self._rivals = (r for r, count in zip(readings, counts, strict=True) if count == self.count)

    def check_one_meaning(self, name: str) -> None:
        disputed = [place for rival in self._rivals for place in np.flatnonzero(rival != self.values)[:1]]
        if self._kind == "number":
            check_one_unit(name, notations(self._cells))
        elif years_may_be_days(short_years(self._cells)):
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
