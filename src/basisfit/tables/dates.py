"""The usual spellings of dates and times."""

import re
from collections.abc import Set
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.arrays import Dates, Flags
from basisfit.tables.buffers import to_flags, to_numpy

NOT_A_DATE = np.datetime64("NaT", "us")
DATE_ORDERS = ("day-first", "month-first")
COMPACT = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?"

# Spelled out, since the calendar module's names follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_ZONE = r"(?i):\d\d(?:[.,]\d+)? ?(?:[AP]M)? ?(?P<zone>(?:Z|UTC|GMT)?[+-]\d\d(?::?\d\d)?|Z|UTC|GMT)$"
_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_SHORT_YEAR = r"(?P<month>[a-z]{3,9})(?:[-/]| ?')(?P<year>\d\d)"
_SPELLINGS = [
    re.compile(day + _TIME, re.IGNORECASE | re.ASCII)
    for day in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]{3,9})[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)",
        r"(?:[a-z]{3,9},? )?(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})[.,]?[-/ ]?"
        r"(?P<year>\d{4}|\d\d)",
        r"(?:[a-z]{3,9},? )?(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
        _YEAR + r"[-/M](?P<month>\d\d)",
        _YEAR + r"[-/ ](?P<month>[a-z]{3,9})",
        r"(?P<month>\d\d?|[a-z]{3,9})(?:[-/]|[.,]? )" + _YEAR,
        _SHORT_YEAR,
        _YEAR + r"[-/ ]?Q(?P<quarter>[1-4])",
        r"Q(?P<quarter>[1-4])[-/ ]?" + _YEAR,
        COMPACT,
    )
]
# Loosely what every spelling above starts with: it spares other text the slow path.
_DATE_LIKE = (
    r"(?i)^((19|20)\d{6}\b|\d{4}[-/ ]?[qm]\d|q[1-4]|\d{1,4}[-/]\d|\d{1,4}\. ?\d+\.|"
    r"([a-z]{3,9},? )?(\d{1,4}(st|nd|rd|th)?[-/. ]*)?"
    rf"({'|'.join(name for name in _MONTHS if len(name) == 3)}))"
)


def parse_date(text: str, order: str) -> datetime | None:
    """The moment that `text` names, if any. `order` is "day-first", "month-first" or a strptime format."""
    with suppress(ValueError, OverflowError, re.error):
        moment = _spelled(text, order == "day-first") if "%" not in order else _formatted(text, order)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def _formatted(text: str, pattern: str) -> datetime:
    # A workbook's own dates arrive in ISO form, whatever the format of those typed as text.
    with suppress(ValueError):
        return datetime.strptime(text, pattern)
    return datetime.fromisoformat(text if text[4:5] == "-" else "")


def _spelled(text: str, day_first: bool) -> datetime:
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if found is None:
        raise ValueError(text)
    part = found.groupdict("")
    if "first" in part:
        day, month = (part["first"], part["next"]) if day_first else (part["next"], part["first"])
    elif "quarter" in part:
        day, month = "1", str(3 * int(part["quarter"]) - 2)
    else:
        day, month = part.get("day", "1"), part["month"]
    year, hour = int(part["year"]), int(part["hour"] or 0)
    if len(part["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"].upper() == "PM")
    return datetime.fromisoformat(
        f"{year:04}-{int(_MONTHS.get(month.lower(), month)):02}-{int(day):02}"
        f"T{hour:02}:{part['minute'] or '00'}:{part['second'] or '00'}{part['zone']}"
    )


def offsets(cells: pa.Array) -> tuple[Flags, set[str]]:
    """Which times name no zone, and the offsets that occur, such as +01:00, with "" for none."""
    zoned = pc.match_substring_regex(cells, _ZONE)
    written = pc.extract_regex(cells.filter(zoned), _ZONE).field("zone").unique().to_pylist()
    digits = (re.sub(r"[^-+\d]", "", zone) or "+00" for zone in written)
    zones = {f"{zone[:3]}:{zone[3:] or '00'}" for zone in digits}
    return ~to_flags(zoned), zones | ({""} if zoned.false_count else set())


def short_years(cells: pa.Array) -> set[int]:
    """The numbers in cells such as Jan-15."""
    found = cells.filter(pc.match_substring_regex(cells, f"(?i)^{_SHORT_YEAR}$")).unique()
    return {int(text[-2:]) for text in found.to_pylist()}


def years_may_be_days(years: Set[int]) -> bool:
    """Whether `short_years` run through a month and no further, as Jan-01 to Jan-31 do."""
    return bool(years) and min(years) >= 1 and min(years) + 27 <= max(years) <= 31


def parse_dates(cells: pa.Array, order: str) -> Dates:
    """Each cell's moment, or NaT."""
    if "%" not in order:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                cells[:16].cast(pa.timestamp("us", zone))  # a cast that fails is slow, so fail on a few
                return to_numpy(cells.cast(pa.timestamp("us", zone)), "M8[us]", NOT_A_DATE)
    likely = pc.match_substring_regex(cells, r"\d" if "%" in order else _DATE_LIKE)
    coded = cells.filter(likely).dictionary_encode()
    moments = np.array([parse_date(text, order) for text in coded.dictionary.to_pylist()], "M8[us]")
    dates = np.full(len(cells), NOT_A_DATE)
    dates[to_flags(likely)] = moments[to_numpy(coded.indices, np.int32, 0)]
    return dates
