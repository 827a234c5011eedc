"""Turning cells into numbers, dates or labels, once it is known how. Arrow loads only for text."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.tables.cells import Cells
from basisfit.tables.spelling import labels_of, missing_codes
from basisfit.tables.table import Column, Kind
from basisfit.tables.zones import local_to_utc


@dataclass(frozen=True)
class Reading:
    """One way to read a column. `style` is the decimal mark of numbers, or the order or format of dates."""

    kind: Kind
    style: str = ""
    # Columns that differ in the rest are still evidence for each other's style.
    missing: tuple[str, ...] = field(default=(), compare=False)
    unit: str = field(default="", compare=False)  # a word that every number carries
    zone: str = field(default="", compare=False)  # of the times that name none
    origin: int = field(default=0, compare=False)  # from which numbers are counted

    def parse(self, text: Any) -> NDArray[Any]:
        """An Arrow array of trimmed text as numbers or dates, with NaN or NaT wherever it is not one."""
        from basisfit.tables.dates import parse_dates
        from basisfit.tables.numerals import parse_numbers

        return parse_dates(text, self.style) if self.kind == "date" else parse_numbers(text, self.style, self.unit)

    def column(self, cells: Cells) -> Column:
        if self.kind == "label":
            cells = cells.spelled()
            return labels_of(cells.codes, cells.values, self.missing)
        dated = self.kind == "date"
        gap: Any = np.datetime64("NaT", "us") if dated else np.nan
        if cells.is_text or dated != (cells.values.dtype.kind == "M"):
            from basisfit.tables.dates import offsets
            from basisfit.tables.numerals import large_integers
            from basisfit.tables.text_survey import without_missing

            cells = cells if cells.is_text else cells.spelled()
            text = without_missing(cells.values, self.missing)
            stored = self.parse(text)
            exact = large_integers(text) if self.origin else None
            is_local = offsets(text)[0] if self.zone else False
        else:
            stored, exact, is_local = cells.values, None, not cells.zone
        values = stored
        if self.origin:
            values = np.where(np.isnan(stored), gap, _counted_from(stored if exact is None else exact, self.origin))
        if self.zone and np.any(is_local):
            values = np.where(is_local, local_to_utc(stored, self.zone), stored)
        if self.missing:  # -999 also stands for -999.0, and for the number
            codes = missing_codes(self.missing, dated, self.style)
            if (found := np.isin(stored, codes.astype(np.float32) if stored.dtype == np.float32 else codes)).any():
                values = np.where(found, gap, values)
        return values if cells.codes is None else np.append(values, gap)[cells.codes]


def _counted_from(values: NDArray[Any], origin: int) -> NDArray[Any]:
    """Integers are subtracted before they become floats, in two halves that floats hold exactly."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return values.astype(np.float64) - origin
    high, low = np.divmod(values, 1 << 32)
    return np.asarray((high * 2.0**32 - origin) + low)
