"""The formats that can be written."""

import gzip
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from decimal import Decimal
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from basisfit.errors import BasisfitError
from basisfit.tables.arrow_cells import from_arrow
from basisfit.tables.buffers import from_strings, joined_bytes, literal
from basisfit.tables.files.extended import as_text, decoded
from basisfit.tables.numerals import DURATION, UNIT_SIGNS

SHEET_ROWS = 1 << 20

_FORMULA = r"^\s*[=+@-]\s*\S"
_SIGNED_NUMBER = rf"(?i)^\s*[+-]([\d.,'’ \x{{a0}}\x{{202f}}{UNIT_SIGNS}]+(e[+-]?\d+)?|inf|infinity|nan|-+)\s*$"
_NO_FORMULA = f"{_SIGNED_NUMBER}|^{DURATION}$"


def write_text(batches: Iterable[pa.RecordBatch], file: IO[bytes], separator: str, gzipped: bool = False) -> None:
    # Arrow's own writer quotes every string, and so every cell that came from a text file.
    with gzip.GzipFile("", "wb", 3, file) if gzipped else nullcontext(file) as out:
        for index, batch in enumerate(batches):
            if not index:
                header = _escaped(from_strings(batch.schema.names), separator)
                out.write((separator.join(header.to_pylist()) + "\n").encode())
            cells = [_escaped(column, separator) for column in batch.columns]
            rows = pc.binary_join_element_wise(*cells, literal(separator), null_handling="replace")
            out.write(joined_bytes(pc.binary_join_element_wise(rows, literal(""), literal("\n"))))


def _escaped(column: pa.Array, separator: str) -> pa.Array:
    cells = as_text(column)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    content = joined_bytes(cells)  # searching it first spares most columns the slower patterns
    if any(sign in content for sign in b"=+@-"):
        formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NO_FORMULA))
        if formula.true_count:
            cells = pc.if_else(formula, pc.binary_join_element_wise(literal("'"), cells, literal("")), cells)
    # Semicolons and tabs are quoted too, since a spreadsheet may split at them and start a cell there.
    special = f'{separator};\t"\r\n'
    if any(character in content for character in special.encode()):
        quote = literal('"')
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, literal(""))
        cells = pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)
    return cells


def write_parquet(batches: Iterator[pa.RecordBatch], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    first = next(batches)
    # Trying a dictionary on measurements costs time and saves nothing.
    repetitive = [column.name for column in first.schema if not pa.types.is_floating(column.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


def write_workbook(batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="basisfit-") as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = book.add_worksheet()
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss"))

        def write(row: int, cells: Iterable[Any]) -> None:
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, int | float) and math.isfinite(cell) and not _loses_digits(cell):
                    sheet.write_number(row, column, cell)
                elif isinstance(cell, datetime) and cell.year > 1900:  # a sheet has no earlier dates
                    sheet.write_datetime(row, column, cell, moment if cell.time() != cell.min.time() else day)
                # write_string, unlike write, never makes a formula or a link.
                elif cell is not None and cell == cell and cell != "" and sheet.write_string(row, column, str(cell)):
                    raise BasisfitError(f"Row {row} has a cell too long for xlsx. Write CSV or Parquet.")

        row = 0
        try:
            for batch in batches:
                if not row:
                    write(0, batch.schema.names)
                for start in range(0, batch.num_rows, 4096):
                    for cells in zip(*map(_sheet_values, batch[start : start + 4096].columns), strict=True):
                        write(row := row + 1, cells)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


def _loses_digits(number: float) -> bool:
    return isinstance(number, int) and abs(number) >= 10**15


def _sheet_values(column: pa.Array) -> list[Any]:
    """What a sheet cannot hold, such as a time zone or a twentieth digit, stays in it as text."""
    column = decoded(column)
    if pa.types.is_integer(column.type) or column.type in (pa.bool_(), pa.float32(), pa.float64()):
        return list(column.to_pylist())
    text = as_text(column).to_pylist()
    if pa.types.is_date(column.type) or (pa.types.is_timestamp(column.type) and not column.type.tz):
        pairs = zip(from_arrow(column).values.tolist(), text, strict=True)
        return [day if isinstance(day, datetime) and not day.microsecond % 1000 else cell for day, cell in pairs]
    if pa.types.is_decimal(column.type):
        return [float(cell) if cell and Decimal(f"{float(cell):.15g}") == Decimal(cell) else cell for cell in text]
    return list(text)
