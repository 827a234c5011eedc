"""Finding the table in a text file: its separator, the lines above it and its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import from_strings
from basisfit.tables.dates import parse_date
from basisfit.tables.names import check_width
from basisfit.tables.numerals import CLOCK, DURATION, shared_unit
from basisfit.tables.options import ReadOptions
from basisfit.tables.spelling import missing_words

MAX_ROW_BYTES = 1 << 22
_HEAD_ROWS = 500  # enough for the rows to outnumber a long preamble
_TYPICAL_ROWS = 9  # that show which columns hold values
_NUMBER = re.compile(r"[+−-]?[$€£¥]?[.,]?\d[\d.,]*(e[+-]?\d+)?%?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|\D*[%‰°²³^$€£¥]\S*|[^\W\d]+/[^\W\d]\S*|[nµμumcdhkMG]?(m[23]?|g|s|[lL]|V|A|Wh?|J|N|Hz|Pa|K|mol|bar|eV)"
    r"|h|hr|min|sec|d|days?|years?|t|[CF]|deg ?[CF]?|rad|pp[mb]|rpm|dB|psi|ft|in|lbs?|mph|ha|counts?|a\.u\.|USD|EUR|GBP"
)
MARKER = re.compile(r">{3,} ?\w.*|\[[\w ]*data\]", re.IGNORECASE)  # with which instruments open and close their data

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class Record(NamedTuple):
    start: int  # lines above it
    end: int  # lines down to its last
    cells: list[str]


@dataclass(frozen=True)
class TextLayout:
    separator: str
    header: Sequence[str]  # empty cells where the file gives no name
    numeric: Sequence[int]  # the columns that hold numbers or dates
    title_lines: int
    lines_above_rows: int
    unit_lines: int = 0
    doubt: str = ""  # why the header is not certain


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


def is_value(cell: str) -> bool:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell) or cell in ("NA", "N/A", "N.A.", "NaN", "nan"):
        return True
    if re.fullmatch(DURATION, cell) or re.fullmatch(CLOCK, cell):
        return True
    return bool(parse_date(cell, "day-first") or parse_date(cell, "month-first"))


def is_gap(cell: str) -> bool:
    return cell.strip() in missing_words(())


def find_layout(head: bytes, origin: str, options: ReadOptions) -> TextLayout:
    """The layout of a file that starts with the UTF-8 text `head`."""
    lines, separator, skip = head.splitlines(keepends=True), options.separator, options.skip
    above = skip or 0
    if lines and (declared := re.fullmatch(rb'"?sep=([ -~\t])"?\s*', lines[0])):
        separator, above = separator or declared[1].decode(), max(above, 1)
    lines = [b"\n"] * above + lines[above : above + 20 * _HEAD_ROWS]
    plain = [line for line in lines if line.strip() and not line.lstrip().startswith((b"#", b"%", b"//"))]
    separator = separator or _find_separator(plain if plain[1:] else lines)
    comments, rows = _split_comments(lines, separator, keep_first=skip is not None)
    if not rows:
        raise BasisfitError(f"{origin} is empty{' below the lines given to --skip' if skip else ''}.")
    width = _usual_width(rows)[0]
    check_width(width, origin)
    typical = _typical(rows, width)
    numeric = [j for j in range(width) if 2 * sum(is_value(cells[j]) for cells in typical) >= len(typical)]
    position = 0 if skip is not None else _find_header(rows, width, numeric, separator, origin)
    first, below = rows[position], rows[position + 1 :]
    fits_rows = bool(numeric) and all(j < len(first.cells) and is_value(first.cells[j]) for j in numeric)
    is_data = _is_data(first.cells, below, numeric)
    if not position and (is_data or fits_rows) and (names := _commented_header(comments, first, separator)):
        doubt = f"the names are taken from the comment on line {names.end}"
        return TextLayout(separator, names.cells, numeric, names.start, names.end, doubt=doubt)
    if is_data:
        line = max(
            (row.end for row in (*comments, *rows[:position]) if row.end <= first.start and row.cells[1:]), default=0
        )
        doubt = f"if line {line} names each column, give --skip {line - 1}" if line else ""
        return TextLayout(separator, [""] * len(first.cells), numeric, first.start, first.start, doubt=doubt)
    header = _uncommented(first, separator).cells if skip is not None else list(first.cells)
    check_width(len(header), origin)
    if len(header) == width - 1 and any(row.cells[-1] for row in below):
        # R writes no name above its row names, which are distinct and quoted or counted.
        labels = [row.cells[0] for row in below]
        quoted = all(lines[row.start].startswith(b'"') for row in below)
        if len(set(labels)) == len(labels) and (quoted or labels == [str(i + 1) for i in range(len(labels))]):
            header.insert(0, "")
    while len(header) > width and not header[-1].strip():
        header.pop()
    units = list(takewhile(lambda row: _is_units(row, below, numeric, options.missing), below[:-2]))
    doubt = f"line {first.end} is taken for names; if it is a row, add names above it" if fits_rows else ""
    return TextLayout(separator, header, numeric, first.start, (units or [first])[-1].end, len(units), doubt)


def _split_comments(lines: Sequence[bytes], separator: str, keep_first: bool) -> tuple[list[Record], list[Record]]:
    """The comments above a table, and the other rows without those among them."""
    marks = r"\s*(#|%|//)" if separator == " " else rf"\s*#(?!{re.escape(separator)}[^{re.escape(separator)}])"
    comments: list[Record] = []
    text, is_marked = list(lines), re.compile(marks.encode()).match
    filled = (number for number, line in enumerate(lines) if line.strip())
    for number in islice(filled, int(keep_first), None):
        if is_marked(line := lines[number]):
            # Each is parsed alone, since a quote in a comment opens nothing.
            [row] = records([line], separator)
            is_label = re.match(r"#[^\s#]", row.cells[0]) and (
                is_gap(row.cells[0]) or any(map(is_value, row.cells[1:]))
            )
            if not is_label or (separator == " " and not is_gap(row.cells[0]) and not _is_row(row, lines, separator)):
                comments.append(Record(number, number + 1, row.cells))
                text[number] = b"\n"
    return comments, list(islice(records(text, separator), _HEAD_ROWS))


def _is_row(row: Record, lines: Sequence[bytes], separator: str) -> bool:
    """Whether a line that opens with a label such as #1 has as many cells as the last."""
    return any(len(row.cells) == len(last.cells) for last in records(lines[-1:], separator))


def _uncommented(row: Record, separator: str) -> Record:
    """A header without the mark before its first name, as numpy.savetxt writes it."""
    first, *others = row.cells
    if separator == " " and first in ("#", "##", "%", "//"):
        return row._replace(cells=others)
    return row._replace(cells=[first.removeprefix("# "), *others])


def _commented_header(comments: Sequence[Record], first: Record, separator: str) -> Record | None:
    """The last comment above the rows, if it has a word for each column. Where two in turn do, it is in doubt."""
    above = [_uncommented(row, separator) for row in comments if row.end <= first.start]
    worded = [row for row in above if re.search(r"\w", "".join(row.cells))]
    while worded[1:] and all(_UNIT.fullmatch(cell.strip()) or is_gap(cell) for cell in worded[-1].cells):
        if len(worded[-2].cells) != len(first.cells):
            break
        worded.pop()
    fits = [len(row.cells) == len(first.cells) and not any(map(is_value, row.cells)) for row in worded[-2:]]
    if fits[-1:] != [True] or (fits == [True, True] and worded[-2].end == worded[-1].start):
        return None
    return worded[-1]


def _is_units(row: Record, rows: Sequence[Record], numeric: Sequence[int], missing: Collection[str]) -> bool:
    """Whether a row below the header gives units, or underlines it. One stray word is not enough."""
    cells = [cell.strip() for cell in row.cells]
    if any(map(is_value, cells)):
        return False
    if all(re.fullmatch(r"[-=:+ ]*", cell) for cell in cells):  # or a dash for "no unit"
        return True
    words = {j: cell for j, cell in enumerate(cells) if not is_gap(cell) and cell not in missing}
    others = [other.cells for other in rows if other is not row and len(other.cells) == len(cells)]
    if any(other[j].strip() == word for j, word in words.items() for other in others if any(map(is_value, other))):
        return False  # a word that recurs beside values is a label, or marks a gap
    above_values = {word for j, word in words.items() if j in numeric}
    return len(above_values) > 1 or any(map(_UNIT.fullmatch, above_values))


def _usual_width(rows: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Later rows win a tie: titles come first."""
    widths = Counter(len(row.cells) for row in reversed(rows))
    width, count = widths.most_common(1)[0] if rows else (0, 0)
    # Lines of prose, however many, do not outvote rows of numbers.
    numeric = Counter(len(row.cells) for row in rows if row.cells[1:] and any(map(_NUMBER.fullmatch, row.cells)))
    if (
        numeric
        and (best := numeric.most_common(1)[0])[1] > max(_TYPICAL_ROWS, numeric[width])
        and (width == 1 or 2 * numeric[width] < count)
    ):
        return best[0], widths[best[0]]
    return width, count


def _typical(rows: Sequence[Record], width: int) -> list[list[str]]:
    """A few rows from the later half, away from a preamble and spread too widely for a footer to decide."""
    full = [row.cells for row in rows if len(row.cells) == width]
    late = full[len(full) // 2 :]
    late = [cells for cells in late if any(map(_NUMBER.match, map(str.strip, cells)))] or late
    return late[:: len(late) // _TYPICAL_ROWS + 1]


def _find_separator(lines: Sequence[bytes]) -> str:
    whole = [text for line in lines[:_HEAD_ROWS] if (text := line.decode().strip())]
    if whole[1:] and not re.search("[\t;|,]", whole[0]) and all(map(is_value, whole[1:])):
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
        cells = [cell for row in _typical(rows, width) for cell in row]
        if separator == " ":
            count *= any(map(is_value, cells))
            if any(scores.values()):  # spaces also occur inside cells and beside other separators, so need a clear lead
                count *= 2 * count > len(rows) and not any(re.search("[;|]|,$", cell) for cell in cells)
        scores[separator] = count if width > 1 else 0
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_data(cells: Sequence[str], below: Sequence[Record], numeric: Collection[int]) -> bool:
    """Whether a would-be header is really a row of values, so that the file has no header."""
    values = [cell.strip() for cell in cells if is_value(cell)]
    if len(values) > 2 and values == [str(i) for i in range(len(values))]:
        return False  # the default names of pandas
    words = [j for j, cell in enumerate(cells) if cell.strip() and not is_value(cell)]
    if not words:
        return True
    if any(j in numeric for j in words):
        return False
    others = [row.cells for row in below if row.cells != cells and len(row.cells) == len(cells)]
    if values and all(any(row[j] == cells[j] for row in others) for j in words):
        return True  # its words are labels further down
    # Beside a word, years and other whole numbers may well be names; measurements are not.
    return len(values) >= len(words) and all(re.fullmatch(r"-?\d+[.,]\d+", value) for value in values)


def _find_header(rows: Sequence[Record], width: int, numeric: Sequence[int], separator: str, origin: str) -> int:
    """The position of the fullest row above the first row of values, or else of that row."""
    fitting = [i for i, row in enumerate(rows) if len(row.cells) >= width - 1 and not any(row.cells[width:])]

    def fullness(i: int) -> int:
        # The first cell is not counted: a title fills it, and a header above row names does not.
        return sum(bool(cell.strip()) for cell in rows[i].cells[width > 1 :])

    def is_setting(i: int) -> bool:
        """As in Points,200 above a first column of values."""
        name, *others = rows[i].cells
        is_named = 0 in numeric and not is_gap(name) and not is_value(name)
        return is_named and fullness(i) == 1 and any(map(is_value, others))

    def holds_values(i: int) -> bool:
        cells = rows[i].cells
        return len(cells) == width and 2 * sum(is_value(cells[j]) for j in numeric) >= max(len(numeric), 1)

    body = next((i for i in fitting if holds_values(i) and not is_setting(i)), None)
    if body is None:
        return next((i for i in fitting if fullness(i)), 0)

    def follows_titles(i: int) -> bool:
        """Whether a gap, a comment or a line of another shape lies above."""
        return i > 0 and (rows[i].start > rows[i - 1].end or not fullness(i - 1) or is_setting(i - 1))

    top = max((i + 1 for i in range(body) if MARKER.fullmatch(" ".join(rows[i].cells).strip())), default=0)
    candidates = [i for i in fitting if top <= i < body and fullness(i)]
    names = [i for i in candidates if not is_setting(i)] or (candidates if len(candidates) == 1 else [])
    if names:
        # Of equals take the first, since units stand below names, unless the titles end between them.
        best = max(names, key=lambda i: (fullness(i), i * follows_titles(i), -i))
        rivals = [
            i for i in names if i >= best and fullness(i) == fullness(best) and not any(map(is_value, rows[i].cells))
        ]
        if len(rivals) > 2:
            raise BasisfitError(
                f"The header of {origin} is in doubt: it may be any of lines {rows[best].end} to "
                f"{rows[rivals[-1]].end}. Give --skip with the number of lines above it."
            )
        # Names stand directly above their rows, so a line of another shape in between ends a preamble.
        if (not best and not is_setting(best)) or all(
            i in fitting and (fullness(i) or len(rows[i].cells) == width) for i in range(best, body)
        ):
            return best
    above = rows[body - 1]
    if body > top and above.end == rows[body].start and _is_data(rows[body].cells, rows[body + 1 :], numeric):
        # A header or a row of the wrong width is reported, not skipped. Between spaces, any title has such a width.
        is_title = not fullness(body - 1) or separator == " " or is_setting(body - 1)
        is_names = len(above.cells) == width - 1 and above.cells[0].isidentifier() and rows[body].cells[0] == "1"
        return body if is_title and not is_names and not all(map(is_value, above.cells)) else body - 1
    return body
