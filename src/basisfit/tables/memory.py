"""Tables held in memory: arrays, and pandas, polars and Arrow frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from basisfit.errors import BasisfitError
from basisfit.tables.columns import ColumnReader, as_array, kind_of, take
from basisfit.tables.encoding import Roles
from basisfit.tables.spelling import Spelling
from basisfit.tables.table import BATCH_ROWS, SHARED_CELLS, Batch, Column, Kind, Labels, Part


@dataclass(frozen=True)
class MemoryTable:
    columns: Mapping[str, Column]
    units: Mapping[str, str] = field(default_factory=dict)  # of the inputs whose numbers were written with one

    def __post_init__(self) -> None:
        lengths = {len(column): name for name, column in self.columns.items()}
        if len(lengths) > 1:
            found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
            raise BasisfitError(f"inconsistent numbers of rows ({found}): give one value for each row")

    def __len__(self) -> int:
        return len(Batch(self.columns))

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind_of(column) for name, column in self.columns.items()}

    def parts(self, names: Sequence[str]) -> list[Part]:
        # The cut depends on the table alone, so sums do not change with the number of threads.
        work = len(self) * max(1, len(names) // 4)
        count = 1 if len(self) * len(names) <= SHARED_CELLS else 2 * -(-work // (8 * BATCH_ROWS))
        ends = np.linspace(0, len(self), count + 1).astype(int).tolist()
        return [partial(self._batches, names, start, stop) for start, stop in pairwise(ends)]

    def _batches(self, names: Sequence[str], start: int, stop: int) -> Iterator[Batch]:
        step = max(4096, min(BATCH_ROWS // 2, 8 * BATCH_ROWS // len(names)))
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            yield Batch({name: take(self.columns[name], rows) for name in names}, first_row=first)


def has_names(data: Any) -> bool:
    """Whether this is a frame, a mapping or a list of records, whose columns go by name."""
    # A lazy frame is asked for its schema first, since it warns when asked for its columns.
    return isinstance(data, Mapping) or _is_records(data) or hasattr(data, "collect_schema") or hasattr(data, "columns")


def _is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(row, Mapping) for row in data)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str) or getattr(value, "ndim", None) == 0 or not isinstance(value, Iterable | Sized)


def is_series(data: Any) -> bool:
    return type(data).__name__ in ("Series", "ChunkedArray")


def _series_name(data: Any) -> str:
    name = getattr(data, "name", None) if is_series(data) else None
    return "" if name is None else str(name)


def is_named(data: Any) -> bool:
    """Whether the user has named the columns, as in a frame or a series with a name."""
    return has_names(data) or bool(_series_name(data))


def _by_name(data: Any) -> dict[str, Any]:
    """The columns of anything that `has_names`, as it holds them."""
    if _is_records(data):
        data = {key: [row.get(key) for row in data] for key in dict.fromkeys(key for row in data for key in row)}
    keys: Iterable[Any] | None
    if isinstance(data, Mapping):
        keys = list(data)
    else:
        keys = data.collect_schema() if hasattr(type(data), "collect_schema") else getattr(data, "column_names", None)
    names = [str(name) for name in (data.columns if keys is None else keys)]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise BasisfitError(f"more than one column is named {repeated!r}: rename or drop one")
    return dict(zip(names, data.values() if isinstance(data, Mapping) else _frame_series(data), strict=True))


def _as_row(series: Any, names: list[str]) -> Any:
    """A pandas series as a mapping if it is one row of a frame, and otherwise as it is."""
    keys = getattr(series, "index", None)
    if keys is None or (len(names) == 1 and (keys.dtype.kind != "O" or not keys.is_unique or names[0] not in keys)):
        return series
    unnamed = names == [f"x{j}" for j in range(len(names))]
    return positional(series.to_dict(), names) if unnamed and len(series) == len(names) else series.to_dict()


def columns_of(
    data: Any, stem: str = "x", kinds: Mapping[str, Kind] | None = None, reader: ColumnReader | None = None
) -> dict[str, Column]:
    """The columns of a frame, mapping, series or array. Those with no name are `stem`, or stem0, stem1, ...

    With `kinds`, just those columns: picked by name where there are names, and otherwise by position.
    A single value in a mapping stands for every row.
    """
    if has_names(data):
        series = _by_name(data)
        if absent := [name for name in kinds or () if name not in series]:
            raise BasisfitError(f"the model needs the columns {absent}, which are not among {list(series)[:30]}")
        series = {name: series[name] for name in kinds or series}
        if single := [name for name, values in series.items() if _is_scalar(values)]:
            rows = next((len(values) for name, values in series.items() if name not in single), 1)
            series |= {name: as_array(series[name]).repeat(rows) for name in single}
    elif is_series(data) and len(kinds or "1") == 1:
        series = {next(iter(kinds)) if kinds else _series_name(data) or stem: data}
    else:
        array = as_array(data)
        if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
            array = np.asarray(data, dtype=object)  # keeps the numbers that stand beside text
        if array.ndim == 0:
            hint = f"pass the column itself, as in frame[{data!r}]" if isinstance(data, str) else "pass an array"
            raise BasisfitError(f"{stem} needs one value for each row, not {data!r:.40}: {hint}")
        if array.ndim > 2:
            raise BasisfitError(f"expected one or two dimensions for {stem}, not the shape {array.shape}")
        table = array[:, None] if array.ndim == 1 else array
        names = list(kinds or ([stem] if array.ndim == 1 else [f"{stem}{j}" for j in range(table.shape[1])]))
        if stem != "x" and table.shape[1] != len(names):
            raise BasisfitError(f"{stem} needs one value for each row, not the shape {array.shape}")
        _check_count(table.shape[1], names)
        series = dict(zip(names, table.T, strict=True))
    reader = reader or ColumnReader()
    return {name: _column(series[name], name, kinds[name] if kinds else None, reader) for name in kinds or series}


def inputs_of(X: Any, kinds: Mapping[str, Kind], named: bool, spelling: Spelling) -> MemoryTable:
    """New rows for a model with these inputs: by name if both sides have names, and otherwise by position."""
    if is_series(X):
        X = _as_row(X, list(kinds))
    if named and (name := _series_name(X)):
        X = {name: X}
    elif not named and has_names(X):
        X = positional(X, kinds)
    reader = ColumnReader(spelling)
    columns = columns_of(X, kinds=kinds, reader=reader)
    spelling.check_units(reader.units)
    return MemoryTable(columns, reader.units)


def _frame_series(frame: Any) -> list[Any]:
    import narwhals

    wrapped = narwhals.from_native(frame)
    eager = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    return [series.to_native() for series in eager.iter_columns()]


def _column(values: Any, name: str, kind: Kind | None, reader: ColumnReader) -> Column:
    if isinstance(values, Labels):
        return values
    if not is_series(values):
        return reader.from_array(as_array(values), name, kind)
    # narwhals hashes the type, which pandas 2 cannot do for categories that mix tuples with other values.
    if getattr(getattr(values, "dtype", None), "name", None) == "category":
        codes, distinct = values.factorize()
        return reader.from_distinct(codes, list(distinct), name, kind or "label")
    import narwhals as nw

    series = nw.from_native(values, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean):
        if hasattr(values, "factorize"):  # pandas columns of text may hold other objects too
            codes, distinct = values.factorize()
        else:
            text = series.cast(nw.Int8 if dtype == nw.Boolean else nw.String)
            distinct = text.drop_nulls().unique()
            places = list(range(len(distinct)))
            mapped = text.replace_strict(distinct.to_list(), places, return_dtype=nw.Int64) if places else text
            codes = mapped.cast(nw.Int64).fill_null(-1).to_numpy()
            distinct = [bool(value) for value in distinct] if dtype == nw.Boolean else distinct.to_list()
        return reader.from_distinct(codes, list(distinct), name, kind or (None if dtype == nw.String else "label"))
    if dtype.is_numeric() and (dtype == nw.Decimal or series.null_count()):
        series = series.cast(nw.Float64)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return reader.from_array(series.to_numpy(), name, kind)


def positional(data: Any, names: Iterable[str]) -> dict[str, Any]:
    """The columns of a frame or a mapping under other names, in order."""
    series, names = list(_by_name(data).values()), list(names)
    _check_count(len(series), names)
    return dict(zip(names, series, strict=True))


def _check_count(count: int, names: list[str]) -> None:
    if count != len(names):
        raise BasisfitError(
            f"X has {count} features, but basisfit is expecting {len(names)} features as input. "
            f"Reshape your data to one column for each of {names[:30]}"
        )


def table_of(
    X: Any, y: Any, weights: Any = None, groups: Any = None, spelling: Spelling | None = None
) -> tuple[MemoryTable, Roles]:
    """One table from the separate arguments of `fit`. A name that is taken gets a suffix."""
    reader = ColumnReader(spelling)
    columns = columns_of(X, reader=reader)
    inputs, units = tuple(columns), dict(reader.units)

    def add(found: dict[str, Column]) -> tuple[str, ...]:
        names = []
        for name, column in found.items():
            while name in columns:
                name += "_"
            columns[name] = column
            names.append(name)
        return tuple(names)

    outputs = add(columns_of(y, "y", reader=reader))
    weight = (
        None if weights is None else add(columns_of(weights, "sample_weight", {"sample_weight": "number"}, reader))[0]
    )
    group = None if groups is None else add(columns_of(groups, "groups", {"groups": "label"}))[0]
    return MemoryTable(columns, units), Roles(inputs, outputs, weight, group)
