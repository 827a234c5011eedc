"""Finding the table in a text file: its separator, the titles above it and its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import from_strings
from basisfit.tables.dates import parse_date
from basisfit.tables.files.names import check_width
from basisfit.tables.numerals import DURATION, shared_unit
from basisfit.tables.spelling import MISSING_VALUES

_HEAD_ROWS = 300
_NUMBER = re.compile(r"[+−-]?[$€£¥]?[.,]?\d[\d.,]*(e[+-]?\d+)?%?", re.IGNORECASE)


class Record(NamedTuple):
    start: int  # lines above it
    end: int  # lines down to its last
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Sequence[str]  # empty cells where the file gives no name
    title_lines: int
    lines_above_rows: int
    has_units: bool = False


def records(lines: Iterable[bytes], separator: str) -> Iterator[Record]:
    """The rows that are not empty. The separator " " stands for any run of spaces and tabs."""
    text = (line.decode() for line in lines)
    if separator == " ":
        text = (line.replace("\t", " ").strip() + "\n" for line in text)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in reader:
        if "".join(cells).strip():
            yield Record(start, reader.line_num, cells)
        start = reader.line_num


def find_layout(head: bytes, origin: str, separator: str | None, skip: int | None) -> Layout:
    """The layout of a file that starts with the UTF-8 text `head`."""
    lines = head.splitlines(keepends=True)
    above = skip or 0
    if lines and (declared := re.fullmatch(rb'"?sep=([ -~\t])"?\s*', lines[0])):
        separator, above = separator or declared[1].decode(), max(above, 1)
    lines = lines[above : above + 20 * _HEAD_ROWS]
    separator = separator or _find_separator(lines)
    rows = list(islice(records(lines, separator), _HEAD_ROWS))
    if not rows:
        raise BasisfitError(f"{origin} is empty{' below the lines given to --skip' if skip else ''}.")
    if separator == " " and (commented := [row for row in rows if row.cells[0] == "#" and row.cells[1:]]):
        commented[-1].cells.pop(0)  # as numpy.savetxt writes a header
    width = _usual_width(rows)[0]
    check_width(width, origin)
    position = 0 if skip is not None else _find_header(rows, width)
    first, below = rows[position], rows[position + 1 :]
    if _is_data(rows, position):
        return Layout(separator, [""] * len(first.cells), above + first.start, above + first.start)
    header = [first.cells[0].removeprefix("# "), *first.cells[1:]]
    check_width(len(header), origin)
    if len(header) == width - 1 and any(row.cells[-1] for row in below):
        # R writes no name above its row names, which are distinct and quoted or counted.
        names = [row.cells[0] for row in below]
        quoted = all(lines[row.start].startswith(b'"') for row in below)
        if len(set(names)) == len(names) and (quoted or names == [str(i + 1) for i in range(len(names))]):
            header.insert(0, "")
    while len(header) > width and not header[-1].strip():
        header.pop()
    has_units = len(below) > 2 and _is_units(below[0].cells, below[-1].cells)
    return Layout(separator, header, above + first.start, above + (below[0] if has_units else first).end, has_units)


def _is_units(cells: Sequence[str], values: Sequence[str]) -> bool:
    """Whether the row below the header gives units, or underlines it. One stray word is not enough."""
    if any(map(_is_value, cells)):
        return False
    words = [cell.strip() for cell, value in zip(cells, values, strict=False) if _is_value(value)]
    missing = {word.casefold() for word in MISSING_VALUES}
    is_rule = all(re.fullmatch(r"[-=:+ ]*", cell) for cell in cells)  # or a dash for "no unit"
    return is_rule or len({word for word in words if word.casefold() not in missing}) > 1


def _usual_width(rows: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Later rows win a tie: titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def _find_separator(lines: Sequence[bytes]) -> str:
    whole = [text for line in lines[:_HEAD_ROWS] if (text := line.decode().strip())]
    if whole[1:] and not re.search("[\t;|,]", whole[0]) and all(map(_is_value, whole[1:])):
        return ";"  # one column, whose commas are decimal and whose spaces precede a time of day
    if whole[1:] and not re.search(r"[\s;|,]", whole[0]) and shared_unit(from_strings(whole[1:])):
        return ";"  # one column, whose spaces precede a unit
    scores: dict[str, int] = {}
    for separator in "\t;|, ":
        try:
            rows = list(islice(records(lines, separator), _HEAD_ROWS))
        except csv.Error:  # quotes pair up differently under the wrong separator
            continue
        width, count = _usual_width(rows)
        if separator == " " and any(scores.values()):
            # Spaces also occur inside cells and beside other separators, so they need a clear lead.
            last = rows[-1].cells
            count *= 2 * count > len(rows) and not any(re.search("[;|]|,$", cell) for cell in last)
        elif separator == " ":
            count *= any(map(_is_value, rows[-1].cells)) if rows else 0
        scores[separator] = count if width > 1 else 0
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_value(cell: str) -> bool:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell) or re.fullmatch(DURATION, cell) or cell in MISSING_VALUES[1:4] or cell in ("NaN", "nan"):
        return True
    return bool(parse_date(cell, "day-first") or parse_date(cell, "month-first"))


def _is_data(rows: Sequence[Record], position: int) -> bool:
    """Whether a would-be header is really a row of values, so that the file has no header."""
    cells = rows[position].cells
    values = [cell.strip() for cell in cells if _is_value(cell)]
    if len(values) > 2 and values == [str(i) for i in range(len(values))]:
        return False  # the default names of pandas
    filled = sum(bool(cell.strip()) for cell in cells)
    if len(values) < filled:
        below = zip(cells, rows[-1].cells, strict=False)
        if any(cell.strip() and not _is_value(cell) and _is_value(under) for cell, under in below):
            return False
        if values and _words_recur(cells, [row.cells for row in rows[position + 1 :]]):
            return True
        # Beside a word, years and other whole numbers may well be names; measurements are not.
        return 2 * len(values) >= filled and all(re.fullmatch(r"-?\d+[.,]\d+", value) for value in values)
    return True


def _words_recur(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether each word of a row is also a label further down its column. A repeated header does not count."""
    others = [row for row in below if row != cells and len(row) == len(cells)]
    words = [j for j, cell in enumerate(cells) if cell.strip() and not _is_value(cell)]
    return all(any(row[j] == cells[j] for row in others) for j in words)


def _find_header(rows: Sequence[Record], width: int) -> int:
    """The position of the fullest row above the first row of values."""
    fitting = [i for i, row in enumerate(rows) if len(row.cells) >= width - 1 and not any(row.cells[width:])]
    full = [i for i, row in enumerate(rows) if len(row.cells) == width]
    late = [rows[i].cells for i in full[len(full) // 2 :][-5:]]
    numeric = [j for j in range(width) if 2 * sum(_is_value(cells[j]) for cells in late) >= len(late)]

    def holds_values(i: int) -> bool:
        return 2 * sum(_is_value(rows[i].cells[j]) for j in numeric) >= max(len(numeric), 1)

    def fullness(i: int) -> int:
        # The first cell is not counted: a title fills it, and a header above row names does not.
        return sum(bool(cell.strip()) for cell in rows[i].cells[width > 1 :])

    body = next(filter(holds_values, full), None)
    if body is None:
        return next((i for i in fitting if fullness(i)), 0)
    candidates = [i for i in fitting if i < body and fullness(i)]
    if candidates:
        # Of equals take the first, since units stand below names, unless a gap or a comment ends the titles.
        def follows_titles(i: int) -> bool:
            return i > 0 and (rows[i].start > rows[i - 1].end or rows[i - 1].cells[0].startswith("#"))

        return max(candidates, key=lambda i: (fullness(i), i * follows_titles(i), -i))
    above = rows[body - 1]
    if body and above.end == rows[body].start and _is_data(rows, body):
        is_title = above.cells[0].startswith("#") or (len(above.cells) != width - 1 and not fullness(body - 1))
        return body if is_title else body - 1  # a header of the wrong width is reported, not skipped
    return body
