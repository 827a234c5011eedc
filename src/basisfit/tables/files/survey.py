"""Deciding, from every cell of a column of text, what it holds and how it is spelled."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import joined_bytes, present
from basisfit.tables.dates import COMPACT, DATE_ORDERS, short_years, years_may_be_days
from basisfit.tables.files.cells import Reading, without_missing
from basisfit.tables.files.names import shown
from basisfit.tables.files.options import ReadOptions
from basisfit.tables.numerals import notations, shared_unit
from basisfit.tables.spelling import MISSING_LABELS
from basisfit.tables.table import Kind

# A cell, and a way to learn where it is, since that means parsing its block again.
Witness = tuple[str, Callable[[], str]]

_CODE = re.compile(r"[0-9]{4,}")  # shorter numbers are padded to sort: hours, months, days of the year


class Survey:
    """How each possible reading fares on one column of one file."""

    def __init__(self, options: ReadOptions, separator: str = "") -> None:
        self.missing, trained = tuple(options.missing), options.trained
        order = options.date_format or options.date_order
        orders = [order] if order else [*DATE_ORDERS]
        if not order and "%" in trained.dates:
            orders.insert(0, trained.dates)
        numbers = [Reading("number", mark, self.missing) for mark in options.decimal or ".,"]
        dates = [Reading("date", o, self.missing) for o in orders]
        self.readings = dates + numbers if "%" in orders[0] else numbers + dates
        self.trained = {Reading("number", trained.decimal, self.missing), Reading("date", trained.dates, self.missing)}
        self.separator = separator
        # Between commas 1.234 has a decimal point, unless the model's own table showed otherwise.
        self.point_beats_training = separator == "," and not trained.comma_separated
        self.point_is_certain = False  # in a workbook, whatever its text cells suggest
        self.has_commas = False
        self.filled = 0
        self.unit = ""  # a word that every number must carry
        self.code_width = 0  # the number of digits in every cell, while there is one such number
        self.zero_padded = False
        self.short_years: set[int] = set()
        self.has_labels = False  # words such as None, which are missing only among numbers and dates
        self.read: Counter[Reading] = Counter()
        self.failures: dict[Reading, Witness] = {}
        self.disputes: dict[Kind, Witness] = {}
        self.units: set[str] = set()

    def add(self, text: pa.Array, place: Callable[[int], str]) -> None:
        cells = without_missing(text, self.missing)
        filled = present(cells)
        if not filled.any():
            words = {(word or "").strip() for word in text.unique().to_pylist()}
            self.has_labels |= not words <= {*MISSING_LABELS, *self.missing, "nan", "NaN"}
            return
        first = cells[int(filled.argmax())].as_py()
        if not self.filled:
            self.unit = shared_unit(cells)
            self.readings = [replace(reading, unit=self.unit) for reading in self.readings]
            self.code_width = len(first) if _CODE.fullmatch(first) else 0
        if self.code_width:
            self.code_width *= not pc.match_substring_regex(cells, rf"^\d{{{self.code_width}}}$").false_count
            self.zero_padded |= bool(pc.starts_with(cells, "0").true_count)
        may_be_both = "%" in self.readings[0].style or re.fullmatch(COMPACT, first)
        self.filled += int(filled.sum())
        flawless: dict[Kind, np.ndarray] = {}
        for reading in sorted(self.readings, key=self.failures.__contains__):
            if flawless and reading in self.failures:
                continue
            if flawless and reading.kind not in flawless and not may_be_both:
                unread = filled
            else:
                values = reading.parse(cells)
                unread = filled & np.isnan(values)
            self.read[reading] += int(filled.sum() - unread.sum())
            if unread.any():
                self.failures.setdefault(reading, _witness(cells, int(unread.argmax()), place))
            elif reading not in self.failures:
                differs = filled & (flawless.setdefault(reading.kind, values) != values)
                if differs.any():
                    self.disputes.setdefault(reading.kind, _witness(cells, int(differs.argmax()), place))
        if "date" in flawless and first[0].isalpha():
            self.short_years |= short_years(cells)
        if "number" in flawless:
            self.has_commas |= b"," in joined_bytes(cells)
            self.units |= {self.unit} if self.unit else notations(cells)

    def count(self, kind: Kind) -> int:
        """The most cells that one reading of this kind can read."""
        return max(self.read[reading] for reading in self.readings if reading.kind == kind)

    def flawless(self, kind: Kind) -> list[Reading]:
        return [reading for reading in self.readings if reading.kind == kind and reading not in self.failures]

    def reading(self, name: str, kind: Kind, evidence: Sequence[set[Reading]]) -> Reading:
        """The one right reading. Where two fit, each set of `evidence` is asked in turn, and then training."""
        fitting = self.flawless(kind)
        if not fitting:
            best = max((r for r in self.readings if r.kind == kind), key=self.read.__getitem__)
            value, place = self.failures[best]
            if kind == "number" and self.unit:
                raise BasisfitError(
                    f"Column {shown(name)} holds numbers in {self.unit}, but {place()} has {shown(value)}. Write "
                    f"it in {self.unit}, or use --missing if it marks a gap, or --category for labels."
                )
            spelling = "--decimal" if kind == "number" else "--date-format"
            raise BasisfitError(
                f"Column {shown(name)} should hold {kind}s, but {place()} has {shown(value)}. Correct it, or "
                f"use --missing if it marks a gap, {spelling} if it is a {kind}, or --category for labels."
            )
        if "%" in fitting[0].style:
            return fitting[0]
        if kind == "date" and years_may_be_days(self.short_years):
            raise BasisfitError(
                f"Column {shown(name)} can be read in two ways, since the numbers after its months may be years "
                "or days: give --date-format %b-%y or %b-%d to settle it."
            )
        if len(fitting) == 1 or kind not in self.disputes:
            return fitting[0]
        value, place = self.disputes[kind]
        only_points = kind == "number" and not self.has_commas
        for proved in [] if only_points and self.point_is_certain else evidence:
            if len(agreed := proved.intersection(fitting)) == 1:
                return fitting[fitting.index(agreed.pop())]  # with this column's own unit
            if agreed:
                break
        usual = [reading for reading in fitting if reading in self.trained]
        if usual and not (only_points and (self.point_is_certain or self.point_beats_training)):
            return usual[0]
        if only_points and self.separator != ";":  # between semicolons, 1.234 is as likely to be a thousand as not
            return fitting[0]
        remedy = "--decimal . or --decimal ," if kind == "number" else "--date-order day-first or month-first"
        raise BasisfitError(
            f"Column {shown(name)} can be read in two ways, as with {shown(value)} on {place()}: "
            f"give {remedy} to settle it."
        )


def _witness(cells: pa.Array, row: int, place: Callable[[int], str]) -> Witness:
    return cells[row].as_py(), partial(place, row)


def proved_readings(surveys: Iterable[Survey]) -> set[Reading]:
    """The readings that some column fits when their rival does not."""
    kinds: tuple[Kind, ...] = ("number", "date")
    fits = (survey.flawless(kind) for survey in surveys for kind in kinds)
    return {fitting[0] for fitting in fits if len(fitting) == 1}


def common_kind(surveys: Sequence[Survey]) -> Kind:
    """The kind of most cells, so that a stray word is reported instead of turning numbers into labels."""
    filled = sum(survey.filled for survey in surveys)
    if not filled:
        return "label" if any(survey.has_labels for survey in surveys) else "number"
    widths = {survey.code_width for survey in surveys if survey.filled}
    kinds: tuple[Kind, ...] = ("date", "number")  # the first wins a tie, as when every number is a YYYYMMDD
    counts = {kind: sum(survey.count(kind) for survey in surveys) for kind in kinds}
    best = max(counts, key=counts.__getitem__)
    if best == "number" and len(widths) == 1 and all(widths) and any(survey.zero_padded for survey in surveys):
        return "label"
    return best if 2 * counts[best] >= filled else "label"
