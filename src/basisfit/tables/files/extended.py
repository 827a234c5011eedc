"""A table's own cells with computed columns beside them, in one schema across all its files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from basisfit.errors import BasisfitError
from basisfit.tables.arrow_cells import from_arrow, is_period
from basisfit.tables.buffers import from_numpy, from_strings
from basisfit.tables.cells import spell
from basisfit.tables.files.source import FilePart, Source
from basisfit.tables.files.table import FileTable
from basisfit.tables.names import unused
from basisfit.tables.reading import Reading
from basisfit.tables.table import Batch
from basisfit.tables.text_survey import without_missing

# Numbers that a float would not give back as written: 007, +44..., long account numbers.
_NOT_A_QUANTITY = r"^\s*(0\d|\+\d{7}|-?\d{16,}\s*$)"


def extended_batches(
    table: FileTable,
    names: Sequence[str],
    compute: Callable[[Batch], Mapping[str, NDArray[Any]]],
    typed: bool,
) -> Iterator[pa.RecordBatch]:
    """If `typed`, each column has one type throughout, and numbers and dates from text files get theirs."""
    # A batch needs a column to have a length, even for a model without inputs.
    names = names or [name for name in table.kinds if name not in table.unusable][:1]
    parts = table.file_parts(names)
    readings, parsed = _conversions(table) if typed else ({}, {})
    types = {name: _common_type(table, name, readings.get(name), parsed.get(name)) for name in table.kinds if typed}
    places = {id(source): index for index, source in enumerate(table.sources)}
    for source, part in parts:
        positions = [column.position for column in source.columns.values()]
        for first_row, arrays in part.share(positions):
            added = compute(_batch(part, first_row, dict(zip(positions, arrays, strict=True))))
            own, columns = dict(zip(source.columns, arrays, strict=True)), {}
            for name in table.kinds:
                cells = own[name] if name in own else pa.nulls(len(arrays[0]))
                if name in readings:
                    cells = _converted(cells, readings[name][places[id(source)]])
                columns[name] = _cast(cells, types[name]) if typed else cells
            # The new columns get the names asked for; an old namesake steps aside.
            headings = [unused(f"{n}_previous", {*columns, *added}) if n in added else n for n in columns]
            if not typed:
                headings = [_heading(table.sources[0], heading) for heading in headings]
            new = [from_strings(column) if column.dtype == object else from_numpy(column) for column in added.values()]
            yield pa.RecordBatch.from_arrays([*columns.values(), *new], names=[*headings, *added])


def _batch(part: FilePart, first_row: int, cells: Mapping[int, pa.Array]) -> Batch:
    return part.batch(first_row, [cells[position] for position in part.positions])


def _heading(source: Source, name: str) -> str:
    """The name as the file wrote it, which may be empty or repeated."""
    return source.columns[name].heading if source.has_header and name in source.columns else name


def _stored(table: FileTable, name: str) -> Iterator[tuple[int, pa.Array]]:
    """A column's cells, with the position of their file."""
    for index, source in enumerate(table.sources):
        for share in source.shares if name in source.columns else ():
            yield from ((index, cells) for _, (cells,) in share([source.columns[name].position]))


def _conversions(table: FileTable) -> tuple[dict[str, list[Reading]], dict[str, pa.DataType]]:
    """The readings and types of the columns of text files and workbooks that lose nothing as numbers or dates."""
    readings, types = {}, {}
    untyped = [source for source in table.sources if not source.typed]
    for name in [
        name for name, kind in table.kinds.items() if kind != "label" and name not in table.unusable and untyped
    ]:
        with suppress(BasisfitError):  # a column with a stray word stays text
            if not (table.reader.unit(name) or any(source.columns[name].survey.zones - {""} for source in untyped)):
                readings[name] = [replace(reading, zone="", origin=0) for reading in table.reader.readings(name)]
                types[name] = pa.timestamp("us") if table.kinds[name] == "date" else pa.int64()
    numbers = [name for name in readings if table.kinds[name] == "number"]
    for source in untyped if numbers else ():
        for _, arrays in chain.from_iterable(
            share([source.columns[n].position for n in numbers]) for share in source.shares
        ):
            for name, cells in zip(numbers, arrays, strict=True):
                if pc.match_substring_regex(cells, _NOT_A_QUANTITY).true_count:
                    readings.pop(name, None)
                elif (
                    types[name] == pa.int64()
                    and pc.match_substring_regex(without_missing(cells, ()), r"[^-\d]").true_count
                ):
                    types[name] = pa.float64()
    return readings, types


def _converted(cells: pa.Array, reading: Reading) -> pa.Array:
    """Words for a gap become null, but a code such as -999 is a number like any other."""
    if cells.type != pa.string():
        return cells
    words = [word for word in reading.missing if np.isnan(reading.parse(from_strings([word])))[0]]
    return from_numpy(reading.parse(without_missing(cells, tuple(words))))


def _common_type(table: FileTable, name: str, readings: Sequence[Reading] | None, parsed: pa.DataType) -> pa.DataType:
    """A type that holds every cell of every file exactly, if need be as text."""
    types = [source.columns[name].stored for source in table.sources if name in source.columns]
    types = [parsed if readings and stored == pa.string() else stored for stored in types]
    if all(stored == types[0] for stored in types):
        return types[0]

    def holds_all(common: pa.DataType) -> bool:
        with suppress(pa.ArrowException):
            for index, cells in _stored(table, name):
                cells = _without_nan(_converted(cells, readings[index]) if readings else cells)
                if cells.null_count < len(cells) and not decoded(cells.cast(common).cast(cells.type)).equals(
                    decoded(cells)
                ):
                    return False
            return True
        return False

    try:
        schemas = [
            pa.schema([(name, stored.value_type if pa.types.is_dictionary(stored) else stored)]) for stored in types
        ]
        widest = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()
    return next(filter(holds_all, dict.fromkeys([widest, *types])), pa.string())


def decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _without_nan(cells: pa.Array) -> pa.Array:
    return (
        pc.if_else(pc.is_nan(cells), pa.nulls(1, cells.type)[0], cells)
        if cells.type in (pa.float32(), pa.float64())
        else cells
    )


def _cast(cells: pa.Array, stored: pa.DataType) -> pa.Array:
    if cells.type == stored:
        return cells
    cells = _without_nan(cells)
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), stored)
    return as_text(cells) if stored == pa.string() else cells.cast(stored)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as strings that read back as the same values. Floats get the fewest digits that do."""
    cells = decoded(cells)
    if pa.types.is_duration(cells.type):  # Arrow's own cast gives a count of ticks, with no unit
        ticks = cells.cast(pa.duration("us"), safe=False).view(pa.int64()).to_pylist()
        return from_strings("" if tick is None else spell(np.timedelta64(tick, "us")) for tick in ticks)
    if is_period(cells.type):
        return from_strings(map(spell, from_arrow(cells).values.tolist()))
    if not pa.types.is_nested(cells.type) and getattr(cells.type, "extension_name", "") != "arrow.uuid":
        with suppress(pa.ArrowException):
            return cells.cast(pa.string())
    return from_strings("" if cell is None else str(cell) for cell in cells.to_pylist())
