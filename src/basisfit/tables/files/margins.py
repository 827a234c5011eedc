"""The lines among and below the rows of a text file that are no rows: comments, totals and footers."""

import re
from collections.abc import Sequence
from itertools import pairwise

from basisfit.tables.files.layout import MARKER, Record, TextLayout, is_gap, is_value

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)\W*", re.IGNORECASE)
_FIGURES = re.compile(r"\W*\d[\W\d]*")  # a number in a rarer spelling, such as ($1 200)
_NOTE = re.compile(r"(data )?(sources?|notes?|quelle) ?:|copyright\b|©|\(c\) |\*+ ?\w", re.IGNORECASE)


def is_comment(line: bytes, cells: Sequence[str], layout: TextLayout) -> bool:
    """Whether a line among the rows is a comment. #N/A, and labels such as #1 in rows of the right width, are not."""
    if not line.lstrip().startswith(b"#") or is_gap(cells[0]):
        return False
    is_prose = len(cells) == 1 or bool(re.match(r"#(\s|#|$)", cells[0]))
    return 0 in layout.numeric or (is_prose and len(cells) != len(layout.header))


def footer_start(rows: Sequence[Record], layout: TextLayout) -> int:
    """How many of a file's last rows are its own. The rest hold no data, and start with a line that is plainly no row.

    So a last row with a stray word, or one that was cut short, stays in the table and is reported.
    """
    start = len(rows)
    is_double_spaced = 2 * sum(row.start > above.end for above, row in pairwise(rows)) > len(rows)
    for position in range(len(rows) - 1, 0, -1):
        row, above = rows[position], rows[position - 1]
        filled = [cell.strip() for cell in row.cells if cell.strip()]
        fits = len(row.cells) == len(layout.header)
        is_total = position > 1 and _TOTAL.fullmatch(filled[0])
        is_note = (_NOTE.match(filled[0]) or MARKER.match(filled[0])) and not (fits and _holds_data(row, layout))
        # A word that other rows have too is a label.
        if (is_total or is_note) and not any(filled[0] in map(str.strip, other.cells) for other in rows[:position]):
            start = position
            continue
        if _holds_data(row, layout):
            break
        is_apart, is_alone = row.start > above.end and not is_double_spaced, len(filled) == 1 < len(layout.header)
        # A label with nothing beside it may be a row of gaps.
        if is_apart or not fits or (is_alone and 0 in layout.numeric):
            start = position
    return start


def _holds_data(row: Record, layout: TextLayout) -> bool:
    """Whether the first filled cell in a column of values is a value, or the row is an ordinary one with gaps."""
    cells = [row.cells[j] for j in layout.numeric if j < len(row.cells) and not is_gap(row.cells[j])]
    filled = [cell for cell in row.cells if cell.strip()]
    if not cells:
        return len(filled) > 1 or is_gap(filled[0]) or len(layout.header) == 1
    is_mostly_values = len(row.cells) == len(layout.header) and 2 * sum(map(is_value, cells)) > len(cells)
    return is_value(cells[0]) or bool(_FIGURES.fullmatch(cells[0])) or is_mostly_values
