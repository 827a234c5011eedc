"""Opening a text file: its encoding and layout, then one pass over all its rows."""

import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa
from charset_normalizer import from_bytes

from basisfit.errors import BasisfitError
from basisfit.tables.cells import Cells
from basisfit.tables.files.blocks import BLOCK_BYTES, TextBlock, TextFile, open_bytes, utf8_chunks
from basisfit.tables.files.layout import Record, TextLayout, find_layout
from basisfit.tables.files.source import FileColumn, Source, surveys_for
from basisfit.tables.names import shown, unique_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import Kind

BLOCKS_PER_PART = 4

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
_BYTE_ORDER_MARK = "\ufeff".encode()
_LAST_RUNS = 3  # that wait for the end of the file, since a footer may span them


def open_text(
    path: Path,
    origin: str,
    options: ReadOptions,
    kinds: Mapping[str, Kind],
    gzipped: bool = False,
    typed_points: Collection[int] = (),
) -> Source:
    """Read the whole file once, to check it, survey its columns and note where its blocks lie.

    `typed_points` are the positions of the columns that hold a workbook's own fractions.
    """
    file = _recognise(path, origin, options, gzipped)
    header = file.layout.header
    surveys = surveys_for(unique_names(header), options, kinds, file.layout.separator)
    blocks: list[TextBlock] = []
    footer: list[Record] = []
    offset, rows, comments = file.start, 0, 0
    for line, data in _without_footer(file, footer):
        arrays, skipped = file.parse(data, line)
        blocks.append(TextBlock(offset, len(data), line, rows, len(arrays[0])))
        offset, rows, comments = offset + len(data), rows + len(arrays[0]), comments + skipped
        for j, (survey, array) in enumerate(zip(surveys.values(), arrays, strict=True)):
            survey.add(Cells(array, typed_points=j in typed_points), partial(file.place, line))
    columns = {
        name: FileColumn(j, header[j], pa.string(), survey)
        for j, (name, survey) in enumerate(surveys.items())
        if header[j].strip() or not survey.text or survey.text.filled or survey.text.has_labels
    }
    step = BLOCKS_PER_PART if file.seekable else max(len(blocks), 1)
    shares = [partial(file.read, blocks[i : i + step]) for i in range(0, len(blocks), step)]
    return Source(origin, columns, rows, shares, list(_notes(file.layout, origin, options, comments, footer)))


def _without_footer(file: TextFile, footer: list[Record]) -> Iterator[tuple[int, bytes]]:
    """The file's runs of rows. The lines below the last row are added to `footer`."""
    waiting: deque[tuple[int, bytes]] = deque()
    for run in file.split():
        waiting.append(run)
        if len(waiting) > _LAST_RUNS:
            yield waiting.popleft()
    size, below = file.footer(b"".join(data for _, data in waiting))
    footer += below
    for line, data in waiting:
        if size > 0:
            yield line, data[:size]
        size -= len(data)


def _notes(layout: TextLayout, origin: str, options: ReadOptions, comments: int, footer: list[Record]) -> Iterator[str]:
    def lines(count: int) -> str:
        return f"{count:,} line{'s' * (count > 1)}"

    if layout.title_lines and options.skip is None:
        yield f"Skipped {lines(layout.title_lines)} above the table in {origin}; --skip overrules."
    if layout.unit_lines:
        yield f"Skipped {lines(layout.unit_lines)} below the header of {origin}, taken for units."
    if comments:
        yield f"Skipped {lines(comments)} of comments in {origin}."
    if footer:
        first = shown(" ".join(" ".join(footer[0].cells).split()), 40)
        yield f"Skipped {lines(len(footer))} below the table in {origin}, starting with {first}."
    if not any(layout.header):
        yield f"{origin} has no header, so its columns are named column1, column2 and so on."
    if layout.doubt:
        yield f"The header of {origin} is in doubt: {layout.doubt}."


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
    layout = find_layout(head.removeprefix(_BYTE_ORDER_MARK), origin, options)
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
    matches = from_bytes(sample, cp_isolation=offered, threshold=math.inf, preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)  # valid UTF-8 is no accident
    if best is None:
        raise _not_a_table(origin)
    return best.encoding
