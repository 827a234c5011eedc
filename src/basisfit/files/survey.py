"""Deciding, from every cell of a column of text, what it holds and how it is spelled."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.data.table import Kind
from basisfit.errors import BasisfitError
from basisfit.files.buffers import joined_bytes, present
from basisfit.files.cells import MISSING_LABELS, UNIT_SIGNS, Reading, without_missing
from basisfit.files.names import shown
from basisfit.files.options import ReadOptions

# A cell, and a way to learn where it is, since that means parsing its block again.
Witness = tuple[str, Callable[[], str]]


class Survey:
    """How each possible reading fares on one column of one file."""

    def __init__(self, options: ReadOptions, point_is_likely: bool = True) -> None:
        self.missing = tuple(options.missing)
        order = options.date_format or options.date_order
        marks = options.decimal or ".,"
        numbers = [Reading("number", mark, self.missing) for mark in marks]
        dates = [Reading("date", o, self.missing) for o in ([order] if order else ["day-first", "month-first"])]
        self.readings = dates + numbers if options.date_format else numbers + dates  # the first wins a tie
        self.point_is_likely = point_is_likely
        self.point_is_certain = False  # in a workbook, whatever its text cells suggest
        self.has_commas = False
        self.filled = 0
        self.bookkeeping = 0  # negatives written (3) or 3-, which are reported rather than taken for labels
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
        self.filled += int(filled.sum())
        flawless: dict[Kind, np.ndarray] = {}
        for reading in sorted(self.readings, key=self.failures.__contains__):
            if flawless and reading in self.failures:
                continue
            if flawless and reading.kind not in flawless and "%" not in self.readings[0].style:
                unread = filled  # no cell is both a number and a date, unless a format makes it so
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
        if not flawless:
            self.bookkeeping += pc.match_substring_regex(cells, r"^(\(\W?\d[\d.,]*\)|\d[\d.,]*-)$").true_count
        if "number" in flawless:
            content = joined_bytes(cells)
            self.has_commas |= b"," in content
            signs = {sign for sign in UNIT_SIGNS if sign.encode() in content}
            if "%" in signs and pc.match_substring(cells, "%").false_count:
                signs.add("")
            self.units |= signs or {""}

    def count(self, kind: Kind) -> int:
        """The most cells that one reading of this kind can read."""
        best = max(self.read[reading] for reading in self.readings if reading.kind == kind)
        return best + self.bookkeeping * (kind == "number")

    def flawless(self, kind: Kind) -> list[Reading]:
        return [reading for reading in self.readings if reading.kind == kind and reading not in self.failures]

    def reading(self, name: str, kind: Kind, evidence: Sequence[set[Reading]]) -> Reading:
        """The one right reading. Where two fit, each set of readings proved elsewhere is asked in turn."""
        fitting = self.flawless(kind)
        if not fitting:
            best = max((r for r in self.readings if r.kind == kind), key=self.read.__getitem__)
            value, place = self.failures[best]
            spelling = "--decimal" if kind == "number" else "--date-format"
            raise BasisfitError(
                f"Column {shown(name)} should hold {kind}s, but {place()} has {shown(value)}. Correct it, or "
                f"use --missing if it marks a gap, {spelling} if it is a {kind}, or --category for labels."
            )
        if kind == "number" and (len(self.units - {""}) > 1 or self.units >= {"%", ""}):
            units = " and ".join(sorted(unit or "plain numbers" for unit in self.units))
            raise BasisfitError(f"Column {shown(name)} mixes {units}. Write it in one unit.")
        if len(fitting) == 1 or kind not in self.disputes:
            return fitting[0]
        value, place = self.disputes[kind]
        only_points = kind == "number" and not self.has_commas
        for proved in [] if only_points and self.point_is_certain else evidence:
            if len(agreed := proved.intersection(fitting)) == 1:
                return agreed.pop()
            if agreed:
                break
        if only_points and self.point_is_likely:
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
    counts = {r.kind: sum(survey.count(r.kind) for survey in surveys) for r in surveys[0].readings}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] >= filled else "label"
