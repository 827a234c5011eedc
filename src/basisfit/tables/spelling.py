"""How labels and missing values are spelled, alike in frames and files, and what a model remembers of that."""

import re
import unicodedata
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basisfit.errors import BasisfitError
from basisfit.tables.cells import HOURS
from basisfit.tables.table import Kind, Labels

MISSING_LABELS = ("", "NA")
MISSING_VALUES = (
    *MISSING_LABELS,
    *("N/A", "N.A.", "NaN", "-nan", "NaT", "null", "None", "nil", "missing", "<NA>", "\\N"),
    *(".", "..", "...", "-", "--", "---", "–", "—", "?", "*", "**", "***", "****", "*****"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)

_BOOLEANS = {"TRUE": "True", "true": "True", "FALSE": "False", "false": "False"}
_WHOLE = re.compile(r"-?\d+\.0")  # as a gap in their column makes programs write integers


@dataclass(frozen=True)
class Spelling:
    """How the table of a fit was written. New rows are read with it."""

    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    decimal: str = ""  # the mark, if the user gave it
    dates: str = ""  # the order or the format, if the user gave it
    comma_separated: bool = False
    units: dict[str, str] = field(default_factory=dict)  # of the inputs whose numbers were written with one
    zones: dict[str, str] = field(default_factory=dict)  # of the inputs whose times had one
    origins: dict[str, int] = field(default_factory=dict)  # from which inputs of very large integers are counted

    @property
    def is_plain(self) -> bool:
        """Whether reading leaves an array of numbers as it is."""
        return not (self.missing or self.origins)

    def style(self, kind: Kind) -> str:
        return self.dates if kind == "date" else self.decimal

    def check_unit(self, name: str, unit: str) -> None:
        """Plain numbers are taken to be in the unit of training. But after plain numbers, 12% may be 12 or 0.12."""
        trained = self.units.get(name, "plain numbers" if unit == "%" else unit)
        if unit and unit != trained:
            raise BasisfitError(
                f"column {name!r} was in {trained} in training, but is now in {unit}: convert it to {trained}"
            )

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the model's numbers needs to know."""
        return tuple(
            f"{name} is counted from {origin}, to keep its last digits" for name, origin in self.origins.items()
        )


def one_unit(name: str, units: Set[str]) -> str:
    """A column's unit, or "". A currency may be left off some cells, but 5% beside 0.1 has no one meaning."""
    if len(units - {""}) > 1 or ("" in units and units & {"%", HOURS}):
        mixed = " and ".join(sorted(unit or "plain numbers" for unit in units))
        raise BasisfitError(f"column {name!r} mixes {mixed}: write it in one unit")
    return max(units, default="")


@cache
def missing_words(extra: tuple[str, ...]) -> frozenset[str]:
    """Every spelling of a missing number or date."""
    cases = (str, str.lower, str.upper, str.title)
    return frozenset(case(word) for word in MISSING_VALUES for case in cases).union(extra)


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


def labels_of(codes: Any, spellings: Iterable[str], missing: tuple[str, ...]) -> Labels:
    """The column whose row i is `spellings[codes[i]]`, with one name for the spellings of each label."""
    gaps = {*MISSING_LABELS, *missing}
    names: dict[str, int] = {}
    places = []
    for spelling in spellings:
        name = unicodedata.normalize("NFC", spelling.strip("\0").strip())
        label = name[:-2] if name.endswith(".0") and _WHOLE.fullmatch(name) else _BOOLEANS.get(name, name)
        places.append(-1 if name in gaps or label in gaps else names.setdefault(label, len(names)))
    return Labels(np.array([*places, -1], np.int32)[codes], list(names))
