"""The one column reader: what each column of a table holds, whether it is in memory, in files or in Dask.

A table comes in pieces, such as files or partitions. Each piece surveys its own cells, and a `ColumnReader`
decides from all the surveys.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from basisfit.arrays import Integers
from basisfit.errors import BasisfitError
from basisfit.tables.cells import Cells
from basisfit.tables.names import match, shown
from basisfit.tables.options import ReadOptions
from basisfit.tables.reading import Reading
from basisfit.tables.spelling import Spelling, one_unit
from basisfit.tables.table import Column, Kind, Labels
from basisfit.tables.zones import SEVERAL_ZONES

if TYPE_CHECKING:
    from basisfit.tables.text_survey import TextSurvey

_EXACT = 2**53  # floats hold every integer up to here
_RESOLUTION = 1e-9  # rounding by less than this share of a column's range changes no fit
_COMPACT_DATES = (1900_01_01, 2099_12_31)


class Survey:
    """What the cells of one column show, in one piece of a table. `kind` is given if it is already settled."""

    def __init__(self, options: ReadOptions, kind: Kind | None = None, separator: str = "") -> None:
        self._options, self._kind, self.separator = options, kind, separator
        self.stored: Kind | None = None  # if the type of the cells settles it
        self.text: TextSurvey | None = None  # if their spelling does
        self.units: set[str] = set()  # "" stands for plain numbers
        self.zones: set[str] = set()  # "" stands for times without one
        self.extent: set[int] = set()  # the extremes of integers too large for floats, and 0 for any other number

    def add(self, cells: Cells, place: Callable[[int], str]) -> None:
        """`place` says where a row is, for a message."""
        values = cells.values
        if self._kind == "label" or (cells.categorical and not self._kind):
            self.stored = "label"
        elif cells.is_text:
            self._add_text(cells, place)
        elif values.dtype.kind == "M":
            self.stored = "date"
            self.zones |= set() if np.isnat(values).all() else {cells.zone}
        elif values.dtype.kind == "b":
            self.stored = "number" if self._kind else "label"
        elif not math.isnan(first := _first_number(values)):
            if not cells.unit and (self._kind == "date" or (not self._kind and _may_be_dates(first, values))):
                return self._add_text(cells.spelled(), place)
            self.stored = "number"
            self.units.add(cells.unit)
            is_large = values.dtype.kind in "iu" and abs(first) > _EXACT // 2
            self.extent |= {int(values.min()), int(values.max())} if is_large else {0}

    def _add_text(self, cells: Cells, place: Callable[[int], str]) -> None:
        from basisfit.tables.text_survey import TextSurvey  # it loads Arrow, which typed columns never need

        self.text = self.text or TextSurvey(self._options, self._kind, self.separator)
        self.text.add(cells, place)
        self.units |= self.text.units
        self.zones |= self.text.zones
        self.extent |= self.text.extent

    @property
    def settled(self) -> bool:
        """Whether further cells of the same type could hardly change how the column is read."""
        if self.stored == "number":
            return not _origin(self.extent)
        return self.stored == "label" or bool(self.stored and self.zones)


def _first_number(values: np.ndarray) -> float:
    return float(values[np.isnan(values).argmin() if math.isnan(values[0]) else 0]) if len(values) else math.nan


def _origin(extent: Collection[int]) -> int:
    """Where to count from, if floats would blur large integers that lie close together, and otherwise 0."""
    low, high = min(extent, default=0), max(extent, default=0)
    size = max(-low, high)
    return int(float(low)) if size > _EXACT and math.ulp(size) > _RESOLUTION * (high - low) else 0


def _may_be_dates(first: float, values: np.ndarray) -> bool:
    """Whether these are whole numbers in the range of YYYYMMDD. Most columns fail at their first."""
    low, high = _COMPACT_DATES
    return low <= first <= high and not ((values < low) | (values > high) | (values % 1 > 0)).any()


class ColumnReader:
    """Decides each column's kind and reading, from its survey in each piece.

    `kinds` are already settled, by the user or by a model. `responses` are never taken for YYYYMMDD dates, nor
    counted from an origin. `in_files` says whether messages can offer the options of the command line.
    """

    def __init__(
        self,
        pieces: Sequence[Mapping[str, Survey]],
        options: ReadOptions,
        kinds: Mapping[str, Kind],
        responses: Collection[str] = (),
        in_files: bool = False,
    ) -> None:
        self._pieces, self._options, self._in_files = pieces, options, in_files
        self._surveys: dict[str, list[Survey]] = {}
        for piece in pieces:
            for name, survey in piece.items():
                self._surveys.setdefault(name, []).append(survey)
        self._responses = {match(name, self._surveys) for name in responses}
        self._given = {match(name, self._surveys): name for name in kinds}  # as the user or the model spells them
        self.kinds: dict[str, Kind] = {
            name: kinds[self._given[name]] if name in self._given else self._kind(name) for name in self._surveys
        }

    def _kind(self, name: str) -> Kind:
        surveys = self._surveys[name]
        if stored := [survey.stored for survey in surveys if survey.stored]:
            return "label" if "label" in stored else stored[0]
        if not (texts := [survey.text for survey in surveys if survey.text]):
            return "number"
        from basisfit.tables.text_survey import common_kind

        return common_kind(texts, prefer="number" if name in self._responses else "date")

    def readings(self, name: str) -> list[Reading]:
        """How each piece reads a column. One that has no single meaning is an error."""
        kind, missing = self.kinds[name], tuple(self._options.missing)
        if kind == "label":
            return [Reading(kind, missing=missing)] * len(self._pieces)
        readings = [self._reading(name, kind, index) for index in range(len(self._pieces))]
        unit = self.unit(name)
        if name in self._given:
            self._options.trained.check_unit(self._given[name], unit)
        zone, origin = self.zone(name), self.origin(name)
        if zone == SEVERAL_ZONES and any("" in survey.zones for survey in self._surveys[name]):
            raise BasisfitError(
                f"column {shown(name)} has times without a zone, but has or was fitted with several zones: "
                "give each time its offset, as in 2024-01-31 13:05+01:00"
            )
        zone = "" if zone == SEVERAL_ZONES else zone
        return [Reading(kind, way.style, missing, way.unit, zone, origin) for way in readings]

    def _reading(self, name: str, kind: Kind, index: int) -> Reading:
        survey = self._pieces[index][name]
        if survey.stored not in (kind, None):
            where = "training" if name in self._given else "other rows"
            raise BasisfitError(
                f"column {shown(name)} held {kind}s in {where}, but now holds {survey.stored}s: convert it to {kind}s"
            )
        if not survey.text:
            return Reading(kind, self._options.trained.style(kind))
        # Each file may have its own spelling, so its other columns count first. Partitions share theirs.
        by_column, by_piece, anywhere = self._proved
        evidence = [by_piece[index], by_column[name]] if self._in_files else [by_column[name]]
        return survey.text.reading(name, kind, [*evidence, anywhere], name in self._given, self._in_files)

    @cached_property
    def _proved(self) -> tuple[dict[str, set[Reading]], list[set[Reading]], set[Reading]]:
        def proved(surveys: Collection[Survey]) -> set[Reading]:
            return {reading for survey in surveys if survey.text for reading in survey.text.proved()}

        by_piece = [proved(piece.values()) for piece in self._pieces]
        return {name: proved(some) for name, some in self._surveys.items()}, by_piece, set().union(*by_piece)

    def proved_style(self, kind: Kind) -> str:
        """The one decimal mark, or order of dates, that some column fits when its rival does not, if there is one."""
        styles = [reading.style for reading in self._proved[2] if reading.kind == kind and "%" not in reading.style]
        return styles[0] if len(styles) == 1 else ""

    def unit(self, name: str) -> str:
        """What a column's numbers are written in, or "". A mix of units is an error."""
        units = {unit for survey in self._surveys[name] for unit in survey.units}
        return one_unit(name, units) if self.kinds[name] == "number" else ""

    def zone(self, name: str) -> str:
        """The zone of a column's times. To a model, that is the zone of its fit."""
        zones = {zone for survey in self._surveys[name] for zone in survey.zones} - {""}
        own = SEVERAL_ZONES if len(zones) > 1 else max(zones, default="")
        return self._options.trained.zones.get(self._given.get(name, ""), own) if self.kinds[name] == "date" else ""

    def origin(self, name: str) -> int:
        """The number from which a column is counted."""
        if name in self._given:
            return self._options.trained.origins.get(self._given[name], 0)
        if name in self._responses or self.kinds[name] != "number":
            return 0
        return _origin({end for survey in self._surveys[name] for end in survey.extent})

    def spelling(self, inputs: Sequence[str]) -> Spelling:
        """What a model of these inputs keeps, to read new rows as these were read."""
        options = self._options
        surveys = (survey for piece in self._pieces for survey in piece.values())
        return Spelling(
            tuple(options.missing),
            options.decimal or "",
            options.date_format or options.date_order or "",
            any(survey.separator == "," for survey in surveys),
            {name: unit for name in inputs if (unit := self.unit(name))},
            {name: zone for name in inputs if (zone := self.zone(name))},
            {name: origin for name in inputs if (origin := self.origin(name))},
        )


def kind_of(column: Column) -> Kind:
    return "label" if isinstance(column, Labels) else "date" if column.dtype.kind == "M" else "number"


def take(column: Column, rows: slice | Integers) -> Column:
    return Labels(column.codes[rows], column.names) if isinstance(column, Labels) else column[rows]
