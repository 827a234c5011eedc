"""Writing a table, or writing one back with new columns."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from basisfit.atomic import replacing
from basisfit.errors import BasisfitError
from basisfit.tables.files.table import FileTable
from basisfit.tables.table import Batch

Compute = Callable[[Batch], Mapping[str, NDArray[Any]]]

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


def check_destination(destination: str | os.PathLike[str], others: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that is one of the `others`."""
    if os.fspath(destination) == "-":
        raise BasisfitError("This output needs the name of a file, not -.")
    path = Path(destination).resolve()
    for other in map(Path, others):
        if path == other.resolve() or (path.is_file() and other.is_file() and path.samefile(other)):
            raise BasisfitError(f"{destination} would overwrite {other}. Choose another name.")
    if path.is_dir():
        raise BasisfitError(f"{destination} is a folder. Name a file in it.")
    if Path(destination).exists() and not path.is_file():  # a device or a pipe
        return
    if not path.parent.is_dir():
        raise BasisfitError(f"Cannot write {destination}: there is no folder {Path(destination).parent}.")
    if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
        raise BasisfitError(f"Cannot write {destination}: permission denied.")


def write_with_columns(
    table: FileTable, destination: str | os.PathLike[str] | None, names: Sequence[str], compute: Compute
) -> None:
    """Write every row of `table`, followed by the columns that `compute` makes from its columns `names`.

    The suffix of `destination` gives the format. None writes CSV to standard output.
    """
    from basisfit.tables.files.extended import extended_batches

    if destination is not None:
        table.check_not_an_input(destination)
    _write(partial(extended_batches, table, names, compute), table.rows, destination)


def write_columns(columns: Mapping[str, NDArray[Any]], destination: str | os.PathLike[str] | None) -> None:
    """Write a table of one's own, where NaN is an empty cell."""
    import pyarrow as pa

    from basisfit.tables.buffers import from_numpy, from_strings

    arrays = [from_strings(own.tolist()) if own.dtype.kind in "OU" else from_numpy(own) for own in columns.values()]
    batch = pa.RecordBatch.from_arrays(arrays, names=list(columns))
    _write(lambda typed: iter([batch]), batch.num_rows, destination)


def _write(batches_of: Callable[..., Any], rows: int, destination: str | os.PathLike[str] | None) -> None:
    from basisfit.tables.files import sinks

    if destination is None:
        sys.stdout.flush()
        sinks.write_text(batches_of(typed=False), sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None and (path.is_file() or path.is_dir() or not path.exists()):  # a device takes CSV
        raise BasisfitError(f"Cannot tell a format from the name {path}: end it in {', '.join(_SUFFIXES)}.")
    if suffix == ".xlsx" and rows >= sinks.SHEET_ROWS:
        raise BasisfitError(f"{rows:,} rows do not fit in a sheet of {path}. Write CSV or Parquet.")
    batches = batches_of(typed=suffix in (".parquet", ".xlsx"))
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".parquet":
            sinks.write_parquet(batches, file)
        elif suffix == ".xlsx":
            sinks.write_workbook(batches, file)
        else:
            suffix = suffix or ".csv"
            sinks.write_text(batches, file, "\t" if "tsv" in suffix else ",", gzipped=suffix.endswith(".gz"))
