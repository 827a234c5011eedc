"""A script that saves one sheet of a workbook as CSV: WORKBOOK DESTINATION [SHEET].

calamine holds a sheet as a dense grid and aborts if it cannot allocate one, which a workbook of a few
kilobytes can bring about. So it runs in a process of its own, with capped memory. That process prints
the name of the sheet, those of all sheets, and the columns that hold fractions, as JSON.
"""

import csv
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

MAX_BYTES = 1 << 30

_PERCENT_FORMATS = ("9", "10")  # built in: 0% and 0.00%
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in which a % does not scale the number


def _text(cell: object, is_percentage: bool) -> object:
    """A cell as the sheet would save it, but with all its digits."""
    if isinstance(cell, timedelta):
        return f"{cell.days} days {(datetime.min + cell % timedelta(1)).time()}"
    if is_percentage and type(cell) in (int, float):
        return f"{Decimal(repr(cell)).scaleb(2):f}%"
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell


def _percentages(workbook: str, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column of each cell of an xlsx sheet that shows as a percentage. calamine does not tell."""
    if not zipfile.is_zipfile(workbook):
        return
    with zipfile.ZipFile(workbook) as archive:
        if "xl/styles.xml" not in archive.namelist():
            return
        styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
        codes = {form.get("numFmtId"): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/{*}numFmt")}
        formats = {*_PERCENT_FORMATS, *(key for key, code in codes.items() if "%" in _LITERALS.sub("", code))}
        listed = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if not (wanted := {str(place) for place, style in listed if style.get("numFmtId") in formats}):
            return
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        [link] = (value for s in sheets if s.get("name") == sheet for key, value in s.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        [target] = (one.get("Target", "") for one in links if one.get("Id") == link)
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as content:
            yield from _cells_in_styles(content, wanted)


def _cells_in_styles(sheet: IO[bytes], styles: set[str]) -> Iterator[tuple[int, int]]:
    """Counted from 0. A row or a cell that does not say where it is follows the one before."""
    row = 0
    for _, element in ElementTree.iterparse(sheet):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                letters = reversed(cell.get("r", "").rstrip("0123456789"))
                column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters)) or column + 1
                if cell.get("s", "0") in styles:
                    yield row - 1, column - 1
            element.clear()


def _has_numbers(sheet: Any) -> bool:
    rows = islice(sheet.iter_rows(), 300) if sheet.height else []
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 1


def main(workbook: str, destination: str, wanted: str | None = None) -> None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with suppress(ImportError, ValueError, OSError):  # not every system has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_BYTES, MAX_BYTES))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    with Path(workbook).open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = book.sheet_names
    if wanted is None:
        choices = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    else:
        choices = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        choices = choices or [name for number, name in enumerate(names, 1) if str(number) == wanted]
    # A cover sheet or a page of notes often comes first.
    tables = (name for name in choices if not choices[1:] or _has_numbers(book.get_sheet_by_name(name)))
    chosen = next(chain(tables, choices), None)
    fractional: set[int] = set()
    with Path(destination).open("w", encoding="utf-8", newline="") as out:
        if chosen and (sheet := book.get_sheet_by_name(chosen)).start:
            # The rows start at the top of the sheet, but the columns at the first that is filled.
            percentages = {(row, column - sheet.start[1]) for row, column in _percentages(workbook, chosen)}
            writer = csv.writer(out)
            for i, row in enumerate(sheet.iter_rows()):
                fractional.update(j for j, cell in enumerate(row) if isinstance(cell, float) and cell % 1)
                writer.writerow(_text(cell, (i, j) in percentages) for j, cell in enumerate(row))
    print(json.dumps([chosen, names, sorted(fractional)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
