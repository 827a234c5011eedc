"""Deciding, from every cell of a column of text, what it holds and how it is spelled."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.arrays import Flags, Integers
from basisfit.errors import BasisfitError
from basisfit.tables.arrow_cells import distinct_text
from basisfit.tables.buffers import from_strings, joined_bytes, present
from basisfit.tables.cells import Cells
from basisfit.tables.dates import COMPACT, DATE_ORDERS, offsets, short_years, years_may_be_days
from basisfit.tables.names import shown
from basisfit.tables.numerals import large_integers, notations, shared_unit
from basisfit.tables.options import ReadOptions
from basisfit.tables.reading import Reading
from basisfit.tables.spelling import MISSING_LABELS, missing_words
from basisfit.tables.table import Kind

# A cell, and a way to learn where it is, since in a text file that means parsing its block again.
Witness = tuple[str, Callable[[], str]]

_CODE = re.compile(r"[0-9]{4,}")  # shorter numbers are padded to sort: hours, months, days of the year
_FEW = 10  # distinct values, up to which a column loses nothing by being read as labels


@cache
def _missing_spellings(extra: tuple[str, ...]) -> pa.Array:
    return from_strings(missing_words(extra))


def without_missing(text: pa.Array | list[str], extra: tuple[str, ...]) -> pa.Array:
    """Text trimmed, with null for each spelling of a missing number or date."""
    text = pc.utf8_trim_whitespace(from_strings(text) if isinstance(text, list) else text)
    missing = pc.is_in(text, value_set=_missing_spellings(extra))
    return pc.if_else(missing, pa.nulls(1, pa.string())[0], text) if missing.true_count else text


class TextSurvey:
    """How each possible reading fares on the text of one column, in one piece of a table."""

    def __init__(self, options: ReadOptions, kind: Kind | None, separator: str) -> None:
        self.missing, trained = tuple(options.missing), options.trained
        order = options.date_format or options.date_order
        orders = [order] if order else [*DATE_ORDERS]
        if not order and "%" in trained.dates:
            orders.insert(0, trained.dates)
        if kind == "date":  # only where dates are expected is a bare year one
            orders.append("%Y")
        numbers = [Reading("number", mark) for mark in options.decimal or ".,"]
        dates = [Reading("date", one) for one in orders]
        readings = dates + numbers if "%" in orders[0] else numbers + dates
        self.readings = [reading for reading in readings if kind in (None, reading.kind)]
        self.trained = {Reading("number", trained.decimal), Reading("date", trained.dates)}
        self.separator = separator
        # Between commas 1.234 has a decimal point, unless the model's own table showed otherwise.
        self.point_beats_training = separator == "," and not trained.comma_separated
        self.point_is_certain = False
        self.has_commas = False
        self.filled = 0
        self.few: Counter[str] | None = Counter()  # the rows of each value, while there are few values
        self.unit = ""  # a word that every number must carry
        self.code_width = 0  # the number of digits in every cell, while there is one such number
        self.zero_padded = False
        self.short_years: set[int] = set()
        self.has_labels = False  # words such as None, which are missing only among numbers and dates
        self.read: Counter[Reading] = Counter()
        self.failures: dict[Reading, Witness] = {}
        self.disputes: dict[Kind, Witness] = {}
        self.units: set[str] = set()
        self.zones: set[str] = set()
        self.extent: set[int] = set()

    def add(self, cells: Cells, place: Callable[[int], str]) -> None:
        text, counts = without_missing(cells.values, self.missing), cells.counts()
        filled = present(text)
        if not filled.any():
            words = {word.strip() for word in cells.spelled().values}
            self.has_labels |= not words <= {*MISSING_LABELS, *self.missing, "nan", "NaN"}
            return
        first = text[int(filled.argmax())].as_py()
        if not self.filled:
            self.unit = shared_unit(text)
            self.readings = [replace(reading, unit=self.unit) for reading in self.readings]
            self.code_width = len(first) if _CODE.fullmatch(first) else 0
        if cells.typed_points and not self.point_is_certain:
            self.point_is_certain = True
            self.readings = list(dict.fromkeys(replace(r, style=".") if r.style == "," else r for r in self.readings))
        if self.code_width:
            self.code_width *= not pc.match_substring_regex(text, rf"^\d{{{self.code_width}}}$").false_count
            self.zero_padded |= bool(pc.starts_with(text, "0").true_count)
        self.filled += int(counts[filled].sum())
        self._count_values(text, counts)

        def witness(among: Flags) -> Witness:
            value = int(among.argmax())
            return text[value].as_py(), partial(place, cells.first_row(value))

        may_be_both = "%" in self.readings[0].style or re.fullmatch(COMPACT, first)
        flawless: dict[Kind, np.ndarray] = {}
        for reading in sorted(self.readings, key=self.failures.__contains__):
            if flawless and reading in self.failures:
                continue
            if flawless and (reading.style == "%Y" or (reading.kind not in flawless and not may_be_both)):
                unread = filled
            else:
                values = reading.parse(text)
                unread = filled & np.isnan(values)
            self.read[reading] += int(counts[filled & ~unread].sum())
            if unread.any():
                self.failures.setdefault(reading, witness(unread))
            elif reading not in self.failures:
                differs = filled & (flawless.setdefault(reading.kind, values) != values)
                if differs.any():
                    self.disputes.setdefault(reading.kind, witness(differs))
        if "date" in flawless:
            self.short_years |= short_years(text) if first[0].isalpha() else set()
            self.zones |= {cells.zone if zone and cells.zone else zone for zone in offsets(text)[1]}
        if "number" in flawless:
            self.has_commas |= b"," in joined_bytes(text)
            self.units |= {self.unit} if self.unit else notations(text)
            exact = large_integers(text.drop_null()) if re.fullmatch(r"-?\d{16,}", first) else None
            self.extent |= {0} if exact is None else {int(exact.min()), int(exact.max())}

    def _count_values(self, text: pa.Array, counts: Integers) -> None:
        if self.few is not None and len(text[: 100 * _FEW].drop_null().unique()) <= _FEW:
            codes, values = distinct_text(text)
            self.few.update(dict(zip(values, np.bincount(codes + 1, counts)[1:].astype(int).tolist(), strict=True)))
            self.few = self.few if len(self.few) <= _FEW else None
        else:
            self.few = None

    def count(self, kind: Kind) -> int:
        """The most cells that one reading of this kind can read."""
        return max((self.read[reading] for reading in self.readings if reading.kind == kind), default=0)

    def flawless(self, kind: Kind) -> list[Reading]:
        return [reading for reading in self.readings if reading.kind == kind and reading not in self.failures]

    def proved(self) -> set[Reading]:
        """The readings that this column fits when their rival does not. Typed numbers say nothing of text."""
        kinds: tuple[Kind, ...] = ("date",) if self.point_is_certain else ("number", "date")
        return {fitting[0] for fitting in map(self.flawless, kinds) if len(fitting) == 1}

    def reading(self, name: str, kind: Kind, evidence: Sequence[set[Reading]], given: bool, in_files: bool) -> Reading:
        """The one right reading. Where two fit, each set of `evidence` is asked in turn, and then training."""
        fitting = self.flawless(kind)
        if not fitting:
            raise self._stray(name, kind, given, in_files)
        if "%" in fitting[0].style:
            return fitting[0]
        if kind == "date" and years_may_be_days(self.short_years):
            remedy = "give --date-format %b-%y or %b-%d to settle it" if in_files else _IN_MEMORY[kind]
            raise BasisfitError(
                f"column {shown(name)} can be read in two ways, since the numbers after its months may be years "
                f"or days: {remedy}"
            )
        if len(fitting) == 1 or kind not in self.disputes:
            return fitting[0]
        for proved in evidence:
            if len(agreed := proved.intersection(fitting)) == 1:
                return fitting[fitting.index(agreed.pop())]  # with this column's own unit
            if agreed:
                break
        only_points = kind == "number" and not self.has_commas
        usual = [reading for reading in fitting if reading in self.trained]
        if usual and not (only_points and self.point_beats_training):
            return usual[0]
        if only_points and self.separator != ";":  # between semicolons, 1.234 is as likely to be a thousand as not
            return fitting[0]
        value, place = self.disputes[kind]
        remedy = f" on {place()}: give {_IN_FILES[kind]} to settle it" if in_files else f": {_IN_MEMORY[kind]}"
        raise BasisfitError(f"column {shown(name)} can be read in two ways, as with {shown(value)}{remedy}")

    def _stray(self, name: str, kind: Kind, given: bool, in_files: bool) -> BasisfitError:
        best = max((reading for reading in self.readings if reading.kind == kind), key=self.read.__getitem__)
        value, place = self.failures[best]
        unit = f" in {self.unit}" if kind == "number" and self.unit else ""
        spelling = "--decimal" if kind == "number" else "--date-format"
        remedy = (
            f"use --missing if it marks a gap, {spelling} if it is a {kind}, or --category for labels"
            if in_files
            else "make it missing, or give the column a categorical type"
        )
        return BasisfitError(
            f"column {shown(name)} {'should hold' if given else 'holds'} {kind}s{unit}, "
            f"but {place()} has {shown(value)}: correct it, or {remedy}"
        )


_IN_FILES = {"number": "--decimal . or --decimal ,", "date": "--date-order day-first or month-first"}
_IN_MEMORY = {
    "number": "convert it to numbers, as with the `thousands` or `decimal` of pandas.read_csv",
    "date": "write the dates as YYYY-MM-DD, or convert them, as with pandas.to_datetime(column, format=...)",
}


def common_kind(surveys: Sequence[TextSurvey], prefer: Kind = "date") -> Kind:
    """The kind of most cells, so that a stray word is reported instead of turning numbers into labels.

    `prefer` wins a tie, as when every number is a YYYYMMDD.
    """
    filled = sum(survey.filled for survey in surveys)
    if not filled:
        return "label" if any(survey.has_labels for survey in surveys) else "number"
    surveys = [survey for survey in surveys if survey.filled]
    kinds: tuple[Kind, ...] = (prefer, "date", "number")
    counts = {kind: sum(survey.count(kind) for survey in surveys) for kind in kinds}
    best = max(counts, key=counts.__getitem__)
    if best == "number":
        widths = {survey.code_width for survey in surveys}
        is_code = len(widths) == 1 and all(widths) and any(survey.zero_padded for survey in surveys)
        is_mixed = counts[best] < filled or len({survey.unit for survey in surveys}) > 1
        if is_code or (is_mixed and _are_levels(surveys)):
            return "label"
    return best if 2 * counts[best] >= filled else "label"


def _are_levels(surveys: Sequence[TextSurvey]) -> bool:
    """Whether a few values fill the column and each recurs, as 0, 1, 2 and 3+ do. None is then a slip."""
    rows: Counter[str] = Counter()
    for survey in surveys:
        if survey.few is None:
            return False
        rows.update(survey.few)
    return len(rows) <= _FEW and min(rows.values()) > 1
