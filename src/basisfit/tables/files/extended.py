"""A table's own cells with computed columns beside them, in one schema across all its files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from basisfit.errors import BasisfitError
from basisfit.tables.buffers import from_numpy, from_strings
from basisfit.tables.files.cells import holds_text
from basisfit.tables.files.names import unused
from basisfit.tables.files.source import FilePart, Source
from basisfit.tables.files.table import FileTable
from basisfit.tables.table import Batch, Labels

# Numbers that a float would not give back as written: 007, +44..., long account numbers.
_NOT_A_QUANTITY = r"^\s*(0\d|\+\d{7}|-?\d{16,}\s*$)"


def extended_batches(
    table: FileTable,
    names: Sequence[str],
    compute: Callable[[Batch], Mapping[str, NDArray[Any]]],
    typed: bool,
) -> Iterator[pa.RecordBatch]:
    """If `typed`, numbers and dates that a file held as text are converted where nothing is lost."""
    # A batch needs a column to have a length, even for a model without inputs.
    names = names or [name for name in table.kinds if name not in table.unusable][:1]
    converted = _convertible(table) if typed else []
    types = {name: _common_type(table, name) for name in table.kinds}
    others = [part for _, part in table.file_parts(converted)]
    for (source, part), conversion in zip(table.file_parts(names), others, strict=True):
        positions = [field.position for field in source.fields.values()]
        for first_row, arrays in part.share(positions):
            cells = dict(zip(positions, arrays, strict=True))
            added = compute(_batch(part, first_row, cells))
            values = _batch(conversion, first_row, cells).columns
            columns = {}
            for name, stored in types.items():
                if name in values and not isinstance(column := values[name], Labels):
                    columns[name] = from_numpy(column)
                elif name in source.fields:
                    columns[name] = _cast(cells[source.fields[name].position], stored)
                else:
                    columns[name] = pa.nulls(len(arrays[0]), stored)
            # The new columns get the names asked for; an old namesake steps aside.
            headings = [unused(f"{n}_previous", {*types, *added}) if n in added else n for n in columns]
            if not typed:
                headings = [_heading(table.sources[0], heading) for heading in headings]
            new = [from_numpy(np.asarray(column)) for column in added.values()]
            yield pa.RecordBatch.from_arrays([*columns.values(), *new], names=[*headings, *added])


def _batch(part: FilePart, first_row: int, cells: Mapping[int, pa.Array]) -> Batch:
    return part.batch(first_row, [cells[position] for position in part.positions])


def _heading(source: Source, name: str) -> str:
    """The name as the file wrote it, which may be empty or repeated."""
    has_header = any(field.heading for field in source.fields.values())
    return source.fields[name].heading if has_header and name in source.fields else name


def _convertible(table: FileTable) -> list[str]:
    """The columns of delimited text and workbooks that can become numbers or dates."""
    names = []
    for name, kind in table.kinds.items():
        with suppress(BasisfitError):  # a column with a stray word stays text
            table.parts([name])
            plain = kind == "date" or (kind == "number" and table.units(name) <= {""})
            if plain and any(source.fields[name].survey for source in table.sources):
                names.append(name)
    for source in table.sources:
        numbers = [name for name in names if table.kinds[name] == "number" and source.fields[name].survey]
        for share in source.shares if numbers else []:
            for _, arrays in share([source.fields[name].position for name in numbers]):
                for name, cells in zip(numbers, arrays, strict=True):
                    if name in names and pc.match_substring_regex(as_text(cells), _NOT_A_QUANTITY).true_count:
                        names.remove(name)
    return names


def _common_type(table: FileTable, name: str) -> pa.DataType:
    types = {source.fields[name].stored for source in table.sources if name in source.fields}
    with suppress(pa.ArrowException):
        schemas = [pa.schema([(name, stored)]) for stored in types]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    return pa.string()


def _cast(cells: pa.Array, stored: pa.DataType) -> pa.Array:
    if cells.type == stored:
        return cells
    return as_text(cells) if stored == pa.string() else cells.cast(stored, safe=False)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as strings. Floats get the fewest digits that read back exactly."""
    if holds_text(cells.type) or not pa.types.is_nested(cells.type):
        with suppress(pa.ArrowException):
            return cells.cast(pa.string())
    return from_strings("" if cell is None else str(cell) for cell in cells.to_pylist())
