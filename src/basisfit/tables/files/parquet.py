"""Parquet files, shared out by row groups."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from basisfit.errors import BasisfitError
from basisfit.tables.files.cells import holds_text, may_spell_dates
from basisfit.tables.files.names import check_width, match, unique_names
from basisfit.tables.files.options import ReadOptions
from basisfit.tables.files.source import Field, Source, reporting_damage
from basisfit.tables.files.survey import Survey, common_kind
from basisfit.tables.table import BATCH_ROWS, Kind

PART_ROWS = 1_000_000

_BATCH_CELLS = 1 << 18  # wide batches are made shorter
_BUFFER_BYTES = 1 << 20


def open_parquet(path: Path, origin: str, options: ReadOptions, kinds: Mapping[str, Kind]) -> Source:
    with pq.ParquetFile(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    check_width(len(schema), origin)
    if len(set(schema.names)) < len(schema):
        raise BasisfitError(f"{origin} has two columns of the same name. Rename one.")
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    shares = []
    start = first_row = rows = 0
    for end, size in enumerate(sizes, 1):
        rows += size
        if rows - first_row >= PART_ROWS or end == len(sizes):
            shares.append(partial(_read, path, origin, range(start, end), range(first_row, rows)))
            start, first_row = end, rows
    fields = {
        name: Field(j, column.name, column.type, _kind(column.type))
        for j, (name, column) in enumerate(zip(unique_names(schema.names), schema, strict=True))
    }
    source = Source(origin, fields, rows, shares, quick=True)
    forced = {match(name, fields): kind for name, kind in kinds.items()}
    dated = _may_be_dates(source)
    for name, field in fields.items():
        if may_spell_dates(field.stored):
            is_spelled = forced[name] == "date" if name in forced else name in dated
        else:
            is_spelled = holds_text(field.stored) and forced.get(name) != "label"
        if is_spelled:
            _survey_text(source, field, options, required=name in forced)
    return source


def _may_be_dates(source: Source) -> set[str]:
    """The columns of integers whose first rows lie in the range of YYYYMMDD."""
    whole = {name: field.position for name, field in source.fields.items() if pa.types.is_integer(field.stored)}
    if not whole or not source.rows:
        return set()
    _, columns = next(iter(source.shares[0](list(whole.values()))))
    firsts = (cells.drop_null()[:1].to_pylist() for cells in columns)
    return {name for name, first in zip(whole, firsts, strict=True) if first and 19e6 < first[0] < 21e6}


def _kind(stored: pa.DataType) -> Kind | None:
    types = pa.types
    if holds_text(stored) or types.is_boolean(stored) or types.is_dictionary(stored):
        return "label"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "date"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration, types.is_time)
    return "number" if any(test(stored) for test in numeric) else None


def _survey_text(source: Source, field: Field, options: ReadOptions, required: bool) -> None:
    """Dates are often stored as text or as YYYYMMDD. Anything else has its type on purpose, so reading stops."""
    survey = Survey(options)
    for share in source.shares:
        for first_row, (cells,) in share([field.position]):
            # The first slice is short, so that a column of plain labels costs next to nothing.
            for start, stop in ((0, 1024), (1024, len(cells))):
                survey.add(cells[start:stop].cast(pa.string()), partial(_place, source.origin, first_row + start))
                if not required and survey.filled and common_kind([survey]) != "date":
                    return
    field.kind, field.survey = None, survey


def _place(origin: str, first_row: int, row: int) -> str:
    return f"row {first_row + row + 1} of {origin}"


def _read(
    path: Path, origin: str, groups: range, rows: range, positions: Sequence[int]
) -> Iterator[tuple[int, list[pa.Array]]]:
    # A buffer, and no reading ahead, keep memory bounded even if the file is one enormous row group.
    buffer_size = max(_BUFFER_BYTES // len(positions), 1 << 14)
    with (
        reporting_damage(origin),
        pq.ParquetFile(path, buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        every_name = file.schema_arrow.names
        if max(positions) >= len(every_name) or groups.stop > file.num_row_groups:
            raise BasisfitError(f"{origin} changed while it was being read.")
        names = [every_name[j] for j in positions]
        batch_rows = min(BATCH_ROWS, max(_BATCH_CELLS // len(names), 1024))
        row = rows.start
        for batch in file.iter_batches(batch_rows, list(groups), names, use_threads=False):
            batch.validate(full=True)
            yield row, [batch.column(name) for name in names]
            row += batch.num_rows
        if row != rows.stop:
            raise BasisfitError(f"{origin} is damaged: it does not hold the number of rows that it declares.")
