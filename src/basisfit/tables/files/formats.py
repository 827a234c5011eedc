"""Finding the files that a user names, and telling their formats by content."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from basisfit.errors import BasisfitError
from basisfit.tables.files.source import Source, reporting_damage
from basisfit.tables.files.text import open_text
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import Kind

_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")  # which writers of data sets leave beside the rows
_LOGS = ("_delta_log", ".hoodie")


def expand(sources: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The files that the sources name, with each pattern's matches in natural order: 2 before 10."""
    found: list[str] = []
    for source in [os.fspath(source) for source in sources]:
        if os.path.isdir(source):  # noqa: PTH112  (unlike Path's, these tests take any pattern)
            found += _naturally_sorted(_data_set(Path(source)))
            continue
        if source == "-" or os.path.exists(source):  # noqa: PTH110
            found.append(source)
            continue
        matches = [name for name in glob.glob(source, recursive=True) if Path(name).is_file()]  # noqa: PTH207
        matches = [name for name in matches if Path(name).name not in _MARKERS]
        if not matches:
            raise BasisfitError(f"No file {'matches' if glob.has_magic(source) else 'is named'} {source}.")
        found += _naturally_sorted(matches)
    if not found:
        raise BasisfitError("No table was named. Give a file, or - for standard input.")
    return found


def _naturally_sorted(names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _data_set(folder: Path) -> list[str]:
    """The Parquet files in and below a folder. By convention, names that start with _ or . hold no rows."""
    if any((folder / log).exists() for log in _LOGS):
        raise BasisfitError(f"{folder} also holds rows that its log has deleted. Export the table as plain Parquet.")
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207  (it follows links, and skips hidden names)
    kept = (name for name in names if not any(part[0] == "_" and "=" not in part for part in Path(name).parts))
    files = [folder / name for name in kept if (folder / name).is_file()]
    others = [path for path in files if path.suffix.lower() not in (".parquet", ".parq", ".pq", "")]
    if others or not files:
        pattern = folder / "**" / f"*{others[0].suffix if len(others) == len(files) > 0 else '.parquet'}"
        raise BasisfitError(f"{folder} is a folder, and not one of Parquet files alone. Name its files: '{pattern}'.")
    return list(map(str, files))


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

            return open_workbook(path, origin, options, kinds, scratch())
        return open_text(path, origin, options, kinds, gzipped=magic.startswith(b"\x1f\x8b"))
