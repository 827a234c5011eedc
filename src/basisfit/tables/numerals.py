"""The usual spellings of numbers: grouped digits, units, accounting negatives, times of day and durations."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basisfit.arrays import Floats, Integers
from basisfit.tables.buffers import joined_bytes, literal, to_flags, to_numpy
from basisfit.tables.cells import DAYS, HOURS

UNIT_SIGNS = "%$€£¥"
_SPACE = "[ \u00a0\u202f\u2009]"
# A word before a number usually makes a label, as in Site 3, so only currencies count there.
_CURRENCY = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|(?:US|AU|CA|NZ|HK|[RAC])\$|[₹₩₽₺₪₱฿]"
_WITH_UNIT = re.compile(
    rf"[(+−-]?(?:({_CURRENCY})\s*[−-]?[\d.,]*\d|[\d.,]*\d(?:e[+-]?\d+)?\s*"
    r"(?![AaPp][Mm]$)((?:[^\W\d_]|[°₹₩₽₺₪₱฿])(?:[^\W\d_]|[°/·^]){0,11}(?:(?<=[m^])[23])?\.?))\)?"
)
_MANY = 40  # distinct values, beyond which a column is hardly a set of labels
CLOCK = (  # with seconds, the hours may run on past a day, as a spreadsheet writes them
    r"(?i)^(?:(?:(?:[01]?\d|2[0-4]):[0-5]\d|\d+(?::[0-5]\d){2})(?:[.,]\d+)?|(?:0?\d|1[0-2])(?::[0-5]\d){0,2} ?[ap]m)$"
)
DURATION = r"(-?\d+) days?,? \+?(\d\d?:\d\d:\d\d(?:\.\d+)?)"  # as pandas and Python write it


def shared_unit(cells: pa.Array) -> str:
    """The word, such as kg or USD, that makes these cells quantities. Labels such as 1A and 2B have none."""

    def units(some: pa.Array) -> list[str]:
        found = (_WITH_UNIT.fullmatch(re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", text)) for text in some.to_pylist())
        return [match[1] or match[2] if match else "" for match in found]

    cells = cells.drop_null()
    if not any(units(cells[:8])):
        return ""
    counts = Counter(units(cells.unique()[:1000]))
    [(unit, count)], total = counts.most_common(1), counts.total()
    return unit if count >= (0.5 if total > _MANY else 0.8) * total else ""


def notations(cells: pa.Array) -> set[str]:
    """What numbers are written in: signs such as % and $, the clock, or "" for plain numbers."""
    content = joined_bytes(cells)
    found = {sign for sign in UNIT_SIGNS if sign.encode() in content}
    if "%" in found and pc.match_substring(cells, "%").false_count:
        found.add("")
    if _may_hold_times(content) and (times := pc.match_substring_regex(cells, CLOCK)).true_count:
        found |= {HOURS, ""} if times.false_count else {HOURS}
    if b" day" in content:
        found.add(DAYS)
    return found or {""}


def large_integers(cells: pa.Array) -> Integers | None:
    """Each cell's integer, with 0 for null, if all are integers of 64 bits."""
    for stored, dtype in ((pa.int64(), np.int64), (pa.uint64(), np.uint64)):
        with suppress(pa.ArrowInvalid):
            return to_numpy(cells.cast(stored), dtype, 0)
    return None


def _may_hold_times(content: bytes) -> bool:
    return b":" in content or b"m" in content or b"M" in content


def _cast(cells: pa.Array) -> Floats:
    cells[:16].cast(pa.float64())  # a cast that fails is slow, so fail on a few
    return to_numpy(cells.cast(pa.float64()), np.float64, np.nan)


def parse_numbers(cells: pa.Array, decimal: str, unit: str = "") -> Floats:
    """Each cell's number, or NaN. Times of day are hours, and durations days. With a `unit`, a cell must carry it."""
    if unit:
        carried = rf"^([(+−-]?)(?:\Q{unit}\E{_SPACE}*(.*)|(.*?){_SPACE}*\Q{unit}\E(\)?))$"
        bare = pc.replace_substring_regex(cells, carried, r"\1\2\3\4")
        cells = pc.if_else(pc.equal(bare, cells), literal(""), bare)
    content = joined_bytes(cells)
    if decimal == "." or b"." not in content:
        with suppress(pa.ArrowInvalid):
            return _cast(cells if decimal == "." else pc.replace_substring(cells, ",", "."))
    group = rf"(?:[{'.' if decimal == ',' else ','}'’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"
    sign = rf"(?:{_SPACE}?[{UNIT_SIGNS}]{_SPACE}*)?"
    owed = rf"{sign}\({sign}{digits}{sign}\){sign}|{sign}{digits}-"
    number = rf"(?i)^(?:(?:[+−-]?{sign}|{sign}[−-]){digits}{sign}|{owed}|[+-]?inf(?:inity)?)$"
    is_number = pc.match_substring_regex(cells, number)
    plain = pc.replace_substring_regex(cells.filter(is_number), f"{group}|[{UNIT_SIGNS})]", "")
    if b"(" in content or b"-" in content:
        plain = pc.replace_substring_regex(plain, r"^\((.*)$|^(.*)-$", r"-\1\2")
    numbers = np.full(len(cells), np.nan)
    numbers[to_flags(is_number)] = _cast(pc.replace_substring(pc.replace_substring(plain, "−", "-"), ",", "."))
    if is_number.false_count and _may_hold_times(content):
        for pattern, read in ((CLOCK, _hours), (f"^{DURATION}$", _days)):
            matches = pc.match_substring_regex(cells, pattern)
            coded = cells.filter(matches).dictionary_encode()
            distinct = np.array([read(text) for text in coded.dictionary.to_pylist()], float)
            numbers[to_flags(matches)] = distinct[to_numpy(coded.indices, np.int32, 0)]
    return numbers


def _days(duration: str) -> float:
    days, _, time = duration.split()
    return float(days) + _hours(time) / 24


def _hours(time: str) -> float:
    time = time.lower().replace(",", ".")
    hours = sum(float(part) / 60.0**place for place, part in enumerate(time.rstrip(" apm").split(":")))
    return hours % 12 + 12 * time.endswith("pm") if time.endswith("m") else hours
