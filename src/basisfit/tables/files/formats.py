"""Finding the files that a user names, and telling their formats by content."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from basisfit.errors import BasisfitError
from basisfit.tables.files.options import ReadOptions
from basisfit.tables.files.source import Source, reporting_damage
from basisfit.tables.files.text import open_text
from basisfit.tables.table import Kind


def expand(sources: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The files that the sources name, with each pattern's matches in natural order: 2 before 10."""
    found: list[str] = []
    for source in [os.fspath(source) for source in sources]:
        if os.path.isdir(source):  # noqa: PTH112  (unlike Path's, these tests take any pattern)
            raise BasisfitError(f"{source} is a folder. Name its files, as in '{Path(source, '*.parquet')}'.")
        if source == "-" or os.path.exists(source):  # noqa: PTH110
            found.append(source)
            continue
        matches = [name for name in glob.glob(source, recursive=True) if Path(name).is_file()]  # noqa: PTH207
        if not matches:
            raise BasisfitError(f"No file {'matches' if glob.has_magic(source) else 'is named'} {source}.")
        found += sorted(matches, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))
    if not found:
        raise BasisfitError("No table was named. Give a file, or - for standard input.")
    return found


def open_source(name: str, options: ReadOptions, kinds: Mapping[str, Kind], scratch: Callable[[], Path]) -> Source:
    """Open one file. `scratch` gives a new path that lasts as long as the table."""
    origin = "standard input" if name == "-" else name
    with reporting_damage(origin):
        path = Path(name).absolute()
        if name == "-" or not path.is_file():  # a pipe can be read only once, and the fit needs several passes
            path = scratch()
            with path.open("wb") as copy:
                if name == "-":
                    shutil.copyfileobj(sys.stdin.buffer, copy)
                elif Path(name).is_fifo() or name == "/dev/stdin":
                    with Path(name).open("rb") as pipe:
                        shutil.copyfileobj(pipe, copy)
                else:
                    raise BasisfitError(f"{name} is neither a file nor a pipe.")
        with path.open("rb") as file:
            magic = file.read(5)
        # A header may well begin with PAR1, but then a printable character follows.
        if (magic[:4] == b"PAR1" and magic[4:] not in b",;\t| \r\n0123456789_") or name.endswith(".parquet"):
            from basisfit.tables.files.parquet import open_parquet

            return open_parquet(path, origin, options, kinds)
        if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from basisfit.tables.files.workbook import open_workbook

            return open_workbook(path, origin, options, scratch())
        return open_text(path, origin, options, gzipped=magic.startswith(b"\x1f\x8b"))
