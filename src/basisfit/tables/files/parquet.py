"""Parquet files, shared out by row groups."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from basisfit.errors import BasisfitError
from basisfit.tables.arrow_cells import PERIOD, from_arrow, is_period, is_readable
from basisfit.tables.files.source import FileColumn, Source, reporting_damage, surveys_for
from basisfit.tables.names import check_width, unique_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import BATCH_ROWS, Batch, Kind

PART_ROWS = 1_000_000

_BATCH_CELLS = 1 << 18  # wide batches are made shorter
_BUFFER_BYTES = 1 << 20
_FIRST_ROWS = 10_000  # if most of these are words, a column is labels, and the rest need not be read


class _Period(pa.ExtensionType):  # type: ignore[misc]
    """pandas' periods, which Arrow takes for plain integers unless pandas is loaded."""

    def __init__(self, frequency: bytes) -> None:
        self._frequency = frequency
        super().__init__(pa.int64(), PERIOD)

    def __arrow_ext_serialize__(self) -> bytes:
        return self._frequency

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, frequency: bytes) -> "_Period":
        return cls(frequency)

    def __hash__(self) -> int:
        return hash(self._frequency)


def _open(path: Path, **settings: object) -> pq.ParquetFile:
    # Spark's timestamps reach the year 9999, which nanoseconds do not.
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us", **settings)


def _meant_types(schema: pa.Schema) -> list[pa.DataType]:
    """The types that were written. Parquet itself keeps categories only of text, and knows no periods."""
    categories = []
    with suppress(ValueError, LookupError, TypeError):
        described = json.loads((schema.metadata or {})[b"pandas"])["columns"]
        categories = [column["field_name"] for column in described if column["pandas_type"] == "categorical"]

    def meant(field: pa.Field) -> pa.DataType:
        notes = field.metadata or {}
        if is_period(field.type):
            return _Period(field.type.__arrow_ext_serialize__())
        if notes.get(b"ARROW:extension:name") == PERIOD.encode():
            return _Period(notes.get(b"ARROW:extension:metadata", b""))
        is_plain = is_readable(field.type) and not pa.types.is_dictionary(field.type) and field.type != pa.null()
        return pa.dictionary(pa.int32(), field.type) if field.name in categories and is_plain else field.type

    return list(map(meant, schema))


def _as_meant(array: pa.Array, meant: pa.DataType) -> pa.Array:
    if is_period(meant):
        return meant.wrap_array(getattr(array, "storage", array))
    return array.dictionary_encode() if pa.types.is_dictionary(meant) else array


def open_parquet(path: Path, origin: str, options: ReadOptions, kinds: Mapping[str, Kind]) -> Source:
    with _open(path) as file:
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
    surveys = surveys_for(unique_names(schema.names), options, kinds)
    described = zip(surveys.items(), schema.names, _meant_types(schema), strict=True)
    columns = {
        name: FileColumn(j, heading, meant, survey) for j, ((name, survey), heading, meant) in enumerate(described)
    }
    source = Source(origin, columns, rows, shares, typed=True)
    _survey(source)
    return source


def _survey(source: Source) -> None:
    """Read each column until it is settled, which for most is after its first rows."""
    unsettled = [column for column in source.columns.values() if is_readable(column.stored)]
    for share in source.shares:
        reading = [column for column in unsettled if not _is_settled(column)]
        for first_row, arrays in share([column.position for column in reading]) if reading else ():
            for column, array in zip(reading, arrays, strict=True):
                for start, stop in ((0, _FIRST_ROWS), (_FIRST_ROWS, len(array))):
                    if start < len(array) and not _is_settled(column):
                        column.survey.add(
                            from_arrow(array[start:stop]), Batch({}, source.origin, first_row + start).place
                        )
            if all(map(_is_settled, reading)):
                return


def _is_settled(column: FileColumn) -> bool:
    text = column.survey.text
    are_words = text and text.filled >= _FIRST_ROWS and 2 * max(text.count("number"), text.count("date")) < text.filled
    return bool(column.survey.settled or are_words)


def _read(
    path: Path, origin: str, groups: range, rows: range, positions: Sequence[int]
) -> Iterator[tuple[int, list[pa.Array]]]:
    # A buffer, and no reading ahead, keep memory bounded even if the file is one enormous row group.
    buffer_size = max(_BUFFER_BYTES // len(positions), 1 << 14)
    with (
        reporting_damage(origin),
        _open(path, buffer_size=buffer_size, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        every_name = file.schema_arrow.names
        if max(positions) >= len(every_name) or groups.stop > file.num_row_groups:
            raise BasisfitError(f"{origin} changed while it was being read.")
        names, types = [every_name[j] for j in positions], _meant_types(file.schema_arrow)
        batch_rows = min(BATCH_ROWS, max(_BATCH_CELLS // len(names), 1024))
        row = rows.start
        for batch in file.iter_batches(batch_rows, list(groups), names, use_threads=False):
            batch.validate(full=True)
            yield row, [_as_meant(batch.column(every_name[j]), types[j]) for j in positions]
            row += batch.num_rows
        if row != rows.stop:
            raise BasisfitError(f"{origin} is damaged: it does not hold the number of rows that it declares.")
