"""Folders such as site=a, by which data lakes keep a column out of the files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from basisfit.tables.buffers import literal
from basisfit.tables.cells import Cells
from basisfit.tables.files.source import FileColumn, Share, Source, surveys_for
from basisfit.tables.names import match
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import Kind

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def with_folder_columns(source: Source, path: str, options: ReadOptions, kinds: Mapping[str, Kind]) -> Source:
    """The file with a constant column for each such folder in its path, unless it has that column itself."""
    folders = (map(unquote, folder.split("=", 1)) for folder in Path(path).parent.parts if "=" in folder[1:])
    found = {name: "" if text == _NO_VALUE else text for name, text in folders if not match(name, source.columns)}
    if not (found and source.rows and source.columns):
        return source
    columns, constants = dict(source.columns), {}
    for position, (name, survey) in enumerate(surveys_for(found, options, kinds).items(), 1):
        text = found[name]
        # Two rows stand for all, as a value of a folder is no slip.
        survey.add(Cells([text], np.zeros(2, np.intp)), partial(_place, path))
        columns[name], constants[-position] = FileColumn(-position, name, pa.string(), survey), text
    counted = next(iter(source.columns.values())).position
    return replace(
        source, columns=columns, shares=[partial(_read, share, counted, constants) for share in source.shares]
    )


def _place(path: str, row: int) -> str:
    return f"the path {path}"


def _read(
    share: Share, counted: int, constants: Mapping[int, str], positions: Sequence[int]
) -> Iterator[tuple[int, list[pa.Array]]]:
    own = [position for position in positions if position not in constants] or [counted]
    for first_row, arrays in share(own):
        stored, rows = dict(zip(own, arrays, strict=True)), len(arrays[0])
        yield first_row, [stored[j] if j in stored else pa.repeat(literal(constants[j]), rows) for j in positions]
