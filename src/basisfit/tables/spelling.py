"""How labels and missing values are spelled, alike in frames and files, and what a model remembers of that."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.errors import BasisfitError
from basisfit.tables.table import Labels

MISSING_LABELS = ("", "NA")
MISSING_VALUES = (
    *MISSING_LABELS,
    *("N/A", "N.A.", "NaN", "-nan", "NaT", "null", "None", "nil", "missing", "<NA>", "\\N"),
    *(".", "..", "...", "-", "--", "---", "–", "—", "?", "*", "**", "***", "****", "*****"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)

_BOOLEANS = {"TRUE": "True", "true": "True", "FALSE": "False", "false": "False"}


@dataclass(frozen=True)
class Spelling:
    """How the table of a fit was written. New rows are read with it."""

    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    decimal: str = ""  # the mark, if the user gave it
    dates: str = ""  # the order or the format, if the user gave it
    comma_separated: bool = False
    units: dict[str, str] = field(default_factory=dict)  # of the inputs whose numbers were written with one

    def check_units(self, found: Mapping[str, str]) -> None:
        """Plain numbers are taken to be in the unit of training."""
        for name, unit in found.items():
            if unit != (trained := self.units.get(name, unit)):
                raise BasisfitError(
                    f"column {name!r} was in {trained} in training, but is now in {unit}: convert it to {trained}"
                )


@cache
def missing_words(extra: tuple[str, ...]) -> frozenset[str]:
    """Every spelling of a missing number or date."""
    cases = (str, str.lower, str.upper, str.title)
    return frozenset(case(word) for word in MISSING_VALUES for case in cases).union(extra)


def blanked(values: NDArray[Any], missing: tuple[str, ...], style: str) -> NDArray[Any]:
    """Numbers or dates, without those that `missing` spells: -999 also stands for -999.0, and for the number."""
    if not missing:
        return values
    dated = values.dtype.kind == "M"
    codes = missing_codes(missing, dated, style)
    if values.dtype == np.float32:
        codes = codes.astype(np.float32)
    gap: Any = np.datetime64("NaT", "us") if dated else np.nan
    return np.where(found, gap, values) if (found := np.isin(values, codes)).any() else values


@cache
def missing_codes(missing: tuple[str, ...], dated: bool, style: str) -> NDArray[Any]:
    """The date or the number that each word spells, or else NaT or NaN."""
    # These load Arrow, which most frames never need.
    from basisfit.tables.buffers import from_strings
    from basisfit.tables.dates import parse_dates
    from basisfit.tables.numerals import parse_numbers

    cells = from_strings(missing)
    if dated:
        return parse_dates(cells, style or "%Y-%m-%d")
    first, second = (parse_numbers(cells, mark) for mark in (",." if style == "," else ".,"))
    return np.where(np.isnan(first), second, first)


def labels_of(codes: NDArray[Any], spellings: Iterable[str], missing: tuple[str, ...]) -> Labels:
    """The column whose row i is `spellings[codes[i]]`, with one name for the spellings of each label."""
    gaps = {*MISSING_LABELS, *missing}
    names: dict[str, int] = {}
    places = []
    for spelling in spellings:
        name = unicodedata.normalize("NFC", spelling.strip("\0").strip())
        places.append(-1 if name in gaps else names.setdefault(_BOOLEANS.get(name, name), len(names)))
    return Labels(np.array([*places, -1], np.int32)[codes], list(names))
