"""Opening a text file: its encoding and layout, then one pass over all its rows."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from basisfit.errors import BasisfitError
from basisfit.tables.files.blocks import BLOCK_BYTES, Block, TextFile, open_bytes, utf8_chunks
from basisfit.tables.files.layout import find_layout
from basisfit.tables.files.names import unique_names
from basisfit.tables.files.options import ReadOptions
from basisfit.tables.files.source import Field, Source
from basisfit.tables.files.survey import Survey

BLOCKS_PER_PART = 4

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
_BYTE_ORDER_MARK = "\ufeff".encode()
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)\W*", re.IGNORECASE)


def open_text(path: Path, origin: str, options: ReadOptions, gzipped: bool = False) -> Source:
    """Read the whole file once, to check it, survey its columns and note where its blocks lie."""
    file = _recognise(path, origin, options, gzipped)
    header = file.layout.header
    surveys = [Survey(options, file.layout.separator) for _ in header]
    notes = []
    if file.layout.title_lines and options.skip is None:
        count = file.layout.title_lines
        notes.append(f"Skipped {count} line{'s' * (count > 1)} above the table in {origin}; --skip overrules.")
    if file.layout.has_units:
        notes.append(f"Skipped line {file.layout.lines_above_rows} of {origin}, taken for a row of units.")
    if not any(header):
        notes.append(f"{origin} has no header, so its columns are named column1, column2 and so on.")

    blocks: list[Block] = []
    offset, rows = file.start, 0
    held: tuple[int, int, list[pa.Array]] | None = None  # the last rows wait, since they may end in a total

    def survey(index: int, line: int, columns: Sequence[pa.Array]) -> None:
        for column, cells in zip(surveys, columns, strict=True):
            column.add(cells[: blocks[index].rows], partial(file.place, line))

    for line, data in file.split():
        columns = file.parse(data, line)
        blocks.append(Block(offset, len(data), line, rows, len(columns[0])))
        offset, rows = offset + len(data), rows + len(columns[0])
        if len(columns[0]):
            if held:
                survey(*held)
            held = len(blocks) - 1, line, columns
    if held:
        index, _, columns = held
        if _ends_in_total(columns):
            blocks[index], rows = replace(blocks[index], rows=blocks[index].rows - 1), rows - 1
            notes.append(f"Skipped the row of totals at the end of {origin}.")
        survey(*held)

    fields = {
        name: Field(j, header[j], pa.string(), survey=surveys[j])
        for j, name in enumerate(unique_names(header))
        if header[j].strip() or surveys[j].filled or surveys[j].has_labels
    }
    step = BLOCKS_PER_PART if file.seekable else max(len(blocks), 1)
    shares = [partial(file.read, blocks[i : i + step]) for i in range(0, len(blocks), step)]
    return Source(origin, fields, rows, shares, notes)


def _recognise(path: Path, origin: str, options: ReadOptions, gzipped: bool) -> TextFile:
    encoding = options.encoding or _find_encoding(path, origin, gzipped)
    with closing(utf8_chunks(path, gzipped, encoding)) as chunks:
        head = next(chunks, b"")
    sample = head[:4096]
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", sample)) > 2 + len(sample) // 50:
        raise _not_a_table(origin)
    if re.match(rb'\s*(<[?!a-z][^,;\t]*>|\[?\s*\{\s*")', sample):
        raise BasisfitError(f"{origin} holds HTML, XML or JSON. Save the table as CSV, Parquet or xlsx.")
    if len(head) >= BLOCK_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1)) + 1]
        if not head:
            raise BasisfitError(f"Line 1 of {origin} is too long for a row.")
    layout = find_layout(head.removeprefix(_BYTE_ORDER_MARK), origin, options.separator, options.skip)
    start = sum(map(len, head.splitlines(keepends=True)[: layout.lines_above_rows]))
    if not start and head.startswith(_BYTE_ORDER_MARK):
        start = len(_BYTE_ORDER_MARK)
    return TextFile(path, origin, gzipped, encoding, layout, start)


def _not_a_table(origin: str) -> BasisfitError:
    return BasisfitError(f"{origin} is not text, Parquet or xlsx. If it is text, give its --encoding.")


def _find_encoding(path: Path, origin: str, gzipped: bool) -> str:
    # Plain ASCII says nothing, and the first accent may be anywhere.
    with open_bytes(path, gzipped) as file:
        chunks = iter(lambda: file.read(1 << 16), b"")
        sample = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), None)
        if sample is None:
            return "utf_8"
        if b"\0" not in sample:
            sample += file.readline(1 << 16)  # so as not to end inside a character
    # Almost any bytes decode as unmarked UTF-16, so it is offered only for text that is full of zeros.
    offered = _WIDE_ENCODINGS if 5 * sample.count(0) > len(sample) else _ENCODINGS
    matches = from_bytes(sample, cp_isolation=offered, threshold=1.0, preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)  # valid UTF-8 is no accident
    if best is None:
        raise _not_a_table(origin)
    return best.encoding


def _ends_in_total(columns: Sequence[pa.Array]) -> bool:
    """Whether the last row opens with a word such as Total that no row near it has."""
    for column in columns:
        if word := column[-1].as_py().strip():
            is_total = len(column) > 2 and _TOTAL.fullmatch(word)
            return bool(is_total and pc.equal(column, column[-1]).true_count == 1)
    return False
