"""Delimited text, read in blocks of whole rows so that memory is bounded and workers can share a file."""

import gzip
import io
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import from_strings, literal
from basisfit.tables.files.layout import MAX_ROW_BYTES, Record, TextLayout, records
from basisfit.tables.files.margins import footer_start, is_comment
from basisfit.tables.files.source import reporting_damage
from basisfit.tables.names import shown
from basisfit.tables.table import BATCH_ROWS

BLOCK_BYTES = MAX_ROW_BYTES
_FOOTER_BYTES = 1 << 14  # a footer is looked for in this much of a file's end


@dataclass(frozen=True)
class TextBlock:
    offset: int  # in bytes of UTF-8
    size: int
    lines_above: int
    first_row: int
    rows: int


@dataclass(frozen=True)
class TextFile:
    path: Path
    origin: str
    gzipped: bool
    encoding: str
    layout: TextLayout
    start: int  # bytes of UTF-8 above the first row

    @property
    def seekable(self) -> bool:
        return not self.gzipped and self.encoding == "utf_8"

    def split(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole rows, each with the number of lines above it."""
        line, rest, start = self.layout.lines_above_rows, b"", self.start
        for chunk in chain(utf8_chunks(self.path, self.gzipped, self.encoding), [b""]):
            data, start = rest + (chunk[start:] if chunk else b"\n"), 0
            end = _end_of_rows(data.removesuffix(b"\r"), self.layout.separator)  # its \n may come next
            data, rest = data[:end], data[end:]
            if data:
                yield line, data
            line += data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
            if len(rest) > BLOCK_BYTES or (rest and not chunk):
                cause = "opens a quote that is never closed" if b'"' in rest else "is too long for a row"
                raise BasisfitError(f"Line {line + 1} of {self.origin} {cause}.")

    def parse(self, data: bytes, lines_above: int) -> tuple[list[pa.Array], int]:
        """Every column of some rows, as text, without the empty rows, and the number of comments among them."""
        width = len(self.layout.header)
        has_marks = b"#" in data and re.search(rb"(?:^|[\r\n]) *#", data)
        columns = None if has_marks else self._parse_regular(data, range(width))
        if columns is None:
            comments: list[Record] = []
            rows = [self._fitted(row.cells, lines_above + row.start) for row in self._records(data, comments)]
            return [from_strings(row[j] for row in rows) for j in range(width)], len(comments)
        blanks = (pc.equal(pc.utf8_trim_whitespace(column), literal("")) for column in columns)
        if (blank := next(blanks)).true_count:
            filled = pc.invert(reduce(pc.and_, blanks, blank))
            columns = [column.filter(filled) for column in columns]
        return columns, 0

    def _records(self, data: bytes, comments: list[Record]) -> Iterator[Record]:
        lines = data.splitlines(keepends=True)
        for row in records(lines, self.layout.separator):
            if row.end == row.start + 1 and is_comment(lines[row.start], row.cells, self.layout):
                comments.append(row)
            else:
                yield row

    def footer(self, data: bytes) -> tuple[int, list[Record]]:
        """How many bytes of the last runs of rows lie above the footer, and its lines."""
        start = _end_of_rows(data[:-_FOOTER_BYTES], self.layout.separator)
        rows = list(self._records(data[start:], []))
        if not (footer := rows[footer_start(rows, self.layout) :]):
            return len(data), []
        return start + sum(map(len, data[start:].splitlines(keepends=True)[: footer[0].start])), footer

    def _parse_regular(self, data: bytes, positions: Sequence[int]) -> list[pa.Array] | None:
        """Arrow's parser, which is far faster than Python's but takes no padding and no uneven rows."""
        separator = self.layout.separator
        if separator == " " and b'"' not in data:
            data = b"\n".join([b" ".join(line.split()) for line in data.splitlines()]) + b"\n"
        elif separator == " " or f'{separator} "'.encode() in data:
            return None
        names = [str(j) for j in range(len(self.layout.header))]
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[j] for j in positions],
                ),
            )
            return [pa.concat_arrays(column.chunks or [from_strings([])]) for column in table.columns]
        return None

    def _fitted(self, cells: list[str], lines_above: int) -> list[str]:
        width = len(self.layout.header)
        if len(cells) < width or "".join(cells[width:]).strip():
            raise BasisfitError(
                f"Line {lines_above + 1} of {self.origin} has {len(cells)} cell{'s' * (len(cells) > 1)} "
                f"instead of {width}: "
                f"{shown(self.layout.separator.join(cells), 120)}. Correct it, or give --separator or --skip."
            )
        return cells

    def place(self, lines_above: int, row: int) -> str:
        """The line of a row, counted from the start of the block below `lines_above`."""
        with reporting_damage(self.origin):
            data = next(data for line, data in self.split() if line == lines_above)
            record = next(islice(self._records(data, []), row, None))
        return f"line {lines_above + record.start + 1} of {self.origin}"

    def read(self, blocks: Sequence[TextBlock], positions: Sequence[int]) -> Iterator[tuple[int, list[pa.Array]]]:
        with reporting_damage(self.origin):
            for block, data in zip(blocks, self._contents(blocks), strict=False):
                data = data[: block.size]  # without a footer
                columns = self._parse_regular(data, positions)
                if columns is None or len(columns[0]) != block.rows:  # only whole rows show which to skip
                    whole, _ = self.parse(data, block.lines_above)
                    columns = [whole[j] for j in positions]
                if len(data) != block.size or len(columns[0]) != block.rows:
                    raise BasisfitError(f"{self.origin} changed while it was being read.")
                for row in range(0, block.rows, BATCH_ROWS):
                    yield block.first_row + row, [column[row : row + BATCH_ROWS] for column in columns]

    def _contents(self, blocks: Sequence[TextBlock]) -> Iterator[bytes]:
        if not self.seekable:
            yield from chain((data for _, data in self.split()), [b"\n\n"])  # a file that shrank is noticed
            return
        with self.path.open("rb") as file:
            file.seek(blocks[0].offset)
            for block in blocks:
                data = file.read(block.size)
                yield data + b"\n" if len(data) < block.size else data  # as `split` ends the last line


def open_bytes(path: Path, gzipped: bool) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")


def utf8_chunks(path: Path, gzipped: bool, encoding: str) -> Generator[bytes, None, None]:
    with io.TextIOWrapper(open_bytes(path, gzipped), encoding, newline="") as file:
        while chunk := file.read(BLOCK_BYTES):
            yield chunk.encode()


def _end_of_rows(data: bytes, separator: str) -> int:
    """Where the last whole row ends. A line break inside quotes does not end a row."""
    if b'"' not in data:
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    edge = r" \t" if separator == " " else re.escape(separator)
    # A quote opens only at the start of a cell. One that spans lines must also close at the end of a cell,
    # or a stray quote would swallow the rows down to the next.
    opens = rf"(?:(?<![^{edge}\r\n])|(?<=[{edge}] ))"
    quoted = rf'"(?:[^"\r\n]++|"")*+"|"(?:[^"]++|"")*+"(?=[{edge}\r\n])'
    rows = re.match(rf'(?:(?:[^"\r\n]++|{opens}(?:{quoted})|(?!{opens})")*+[\r\n])*+'.encode(), data)
    return rows.end() if rows else 0
