"""A script that saves one sheet of a workbook as CSV: WORKBOOK DESTINATION [SHEET].

calamine holds a sheet as a dense grid and aborts if it cannot allocate one, which a workbook of a few
kilobytes can bring about. So it runs in a process of its own, with capped memory. That process prints
the name of the sheet, then those of all sheets, as JSON.
"""

import csv
import json
import sys
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

MAX_BYTES = 1 << 30


def _text(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell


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
    with Path(destination).open("w", encoding="utf-8", newline="") as out:
        if chosen and (sheet := book.get_sheet_by_name(chosen)).height:
            csv.writer(out).writerows(map(_text, row) for row in sheet.iter_rows())
    print(json.dumps([chosen, names]))


if __name__ == "__main__":
    main(*sys.argv[1:])
