"""Workbooks, read by way of CSV so that titles, gaps and stray words are treated as in any other table."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from basisfit.errors import BasisfitError
from basisfit.tables.files import sheet_to_csv
from basisfit.tables.files.source import Source
from basisfit.tables.files.text import open_text
from basisfit.tables.names import shown, suggestion
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import Kind


def open_workbook(path: Path, origin: str, options: ReadOptions, kinds: Mapping[str, Kind], scratch: Path) -> Source:
    too_large = BasisfitError(f"{origin} needs over 1 GB to unpack. Save the table as CSV or Parquet.")
    damaged = BasisfitError(f"{origin} is damaged, locked by a password, or not a workbook.")
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise damaged from error
        if unpacked > sheet_to_csv.MAX_BYTES:
            raise too_large
    wanted = [] if options.sheet is None else [options.sheet]
    command = [sys.executable, "-P", sheet_to_csv.__file__, str(path), str(scratch), *wanted]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        exhausted = any(
            sign in done.stderr for sign in (b"memory alloc", b"MemoryError", b"too large", b"limit exceeded")
        )
        raise too_large if exhausted else damaged
    sheet, sheets, fractional = json.loads(done.stdout)
    if sheet is None and wanted:
        raise BasisfitError(f"{origin} has no --sheet {shown(wanted[0])}. {suggestion(wanted[0], sheets)}")
    source = open_text(scratch, origin, replace(options, encoding="utf_8", separator=","), kinds, False, fractional)
    for column in source.columns.values():
        column.survey.separator = ""  # the commas are ours, and say nothing of how its text is spelled
    if len(sheets) > 1 and not wanted:
        source.notes.append(f"Read {shown(sheet)} of the {len(sheets)} sheets in {origin}; --sheet picks another.")
    return source
