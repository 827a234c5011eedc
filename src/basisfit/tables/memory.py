"""Tables held in memory: arrays, and pandas, polars and Arrow frames."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.tables.cells import Cells, as_array, cells_of
from basisfit.tables.columns import ColumnReader, Survey, kind_of, take
from basisfit.tables.encoding import Roles, as_numbers
from basisfit.tables.names import match
from basisfit.tables.options import ReadOptions
from basisfit.tables.spelling import Spelling, missing_words
from basisfit.tables.table import BATCH_ROWS, SHARED_CELLS, Batch, Column, Kind, Part


@dataclass(frozen=True)
class MemoryTable:
    columns: Mapping[str, Column]
    spelling: Spelling = field(default_factory=Spelling)  # of the inputs, for a fit to keep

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
    is_frame = hasattr(data, "collect_schema") or hasattr(data, "columns")
    return isinstance(data, Mapping) or _is_records(data) or is_frame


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


def split_columns(data: Any, stem: str = "x", wanted: Collection[str] = ()) -> dict[str, Any]:
    """The columns of a frame, mapping, series or array. Those with no name are `stem`, or stem0, stem1, ...

    If some are `wanted`, just those: picked by name where there are names, and otherwise by position.
    A single value in a mapping stands for every row.
    """
    if has_names(data):
        series = _by_name(data)
        if absent := [name for name in wanted if name not in series]:
            raise BasisfitError(f"the model needs the columns {absent}, which are not among {list(series)[:30]}")
        series = {name: series[name] for name in wanted or series}
        if single := [name for name, values in series.items() if _is_scalar(values)]:
            rows = next((len(values) for name, values in series.items() if name not in single), 1)
            series |= {name: _repeated(series[name], rows) for name in single}
    elif is_series(data) and len(wanted) <= 1:
        series = {next(iter(wanted)) if wanted else _series_name(data) or stem: data}
    else:
        array = as_array(data)
        if array.ndim == 0:
            hint = f"pass the column itself, as in frame[{data!r}]" if isinstance(data, str) else "pass an array"
            raise BasisfitError(f"{stem} needs one value for each row, not {data!r:.40}: {hint}")
        if array.ndim > 2:
            raise BasisfitError(f"expected one or two dimensions for {stem}, not the shape {array.shape}")
        table = array[:, None] if array.ndim == 1 else array
        names = list(wanted or ([stem] if array.ndim == 1 else [f"{stem}{j}" for j in range(table.shape[1])]))
        if stem != "x" and table.shape[1] != len(names):
            raise BasisfitError(f"{stem} needs one value for each row, not the shape {array.shape}")
        _check_count(table.shape[1], names)
        series = dict(zip(names, (table.view(np.uint8) if table.dtype == bool else table).T, strict=True))
    return series


def _repeated(value: Any, rows: int) -> np.ndarray:
    return np.asarray(value, dtype=object if isinstance(value, str) else None).repeat(rows)


def _read(
    series: Mapping[str, Any], kinds: Mapping[str, Kind], spelling: Spelling, responses: Collection[str] = ()
) -> tuple[dict[str, Column], ColumnReader]:
    options = ReadOptions(trained=spelling)
    cells = {name: cells_of(column, name) for name, column in series.items()}
    surveys = {}
    for name, own in cells.items():
        surveys[name] = Survey(options, kinds.get(name))
        surveys[name].add(replace(own, categorical=True) if _are_words(own) else own, "row {}".format)
    reader = ColumnReader([surveys], options, kinds, responses)
    return {name: reader.readings(name)[0].column(own) for name, own in cells.items()}, reader


def _are_words(cells: Cells) -> bool:
    """Whether a whole column is text without a digit. A survey would find labels too, but must load Arrow first."""
    if not isinstance(cells.values, list) or any(map(re.compile(r"\d").search, cells.values)):
        return False
    return not missing_words(()).issuperset(map(str.strip, cells.values))


def responses_of(y: Any, spelling: Spelling) -> dict[str, Column]:
    """The columns of a new y for a fitted model."""
    series = split_columns(y, "y")
    return _read(series, {}, spelling, series)[0]


def numbers_for(values: Any, name: str, rows: int, spelling: Spelling) -> Floats:
    """An argument that is one number, or one for each row."""
    if _is_scalar(values):
        values = _repeated(values, rows)
    numbers = as_numbers(_read(_one_column(values, name), {}, spelling, [name])[0][name], name)
    if len(numbers) != rows:
        raise BasisfitError(f"X has {rows:,} rows and {name} has {len(numbers):,}: give one value for each row")
    return numbers


def inputs_of(X: Any, kinds: Mapping[str, Kind], named: bool, spelling: Spelling) -> MemoryTable:
    """New rows for a model with these inputs: by name if both sides have names, and otherwise by position."""
    if isinstance(X, MemoryTable):  # read already, as from files
        return X
    if is_series(X):
        X = _as_row(X, list(kinds))
    if named and (name := _series_name(X)):
        X = {name: X}
    elif not named and has_names(X):
        X = positional(X, kinds)
    return MemoryTable(_read(split_columns(X, wanted=kinds), kinds, spelling)[0])


def _frame_series(frame: Any) -> list[Any]:
    if hasattr(frame, "column_names") and hasattr(frame, "columns"):  # an Arrow table or record batch
        return list(frame.columns)
    import narwhals

    wrapped = narwhals.from_native(frame, pass_through=True)
    if wrapped is frame and not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        raise BasisfitError(f"a {type(frame).__name__} cannot be read: pass a pandas, polars or Arrow frame")
    eager = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    return [series.to_native() for series in eager.iter_columns()]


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


def split_arguments(arguments: Sequence[Any], labels: Sequence[str] = ()) -> tuple[dict[str, Any], Roles]:
    """The columns of all the arguments of `fit`. A name that is taken gets a suffix."""
    X, y, weights, groups, exposure, time = arguments
    series = split_columns(X)
    inputs = tuple(series)

    def add(found: dict[str, Any]) -> tuple[str, ...]:
        names = []
        for name, column in found.items():
            while name in series:
                name += "_"
            series[name] = column
            names.append(name)
        return tuple(names)

    outputs = add(split_columns(y, "y"))
    weight, group, units, order = (
        None if data is None else add(_one_column(data, stem))[0]
        for data, stem in ((weights, "sample_weight"), (groups, "groups"), (exposure, "exposure"), (time, "time"))
    )
    matched = tuple(found for name in labels if (found := match(name, inputs)))
    return series, Roles(inputs, outputs, weight, group, units, time=order, labels=matched)


def _one_column(data: Any, name: str) -> dict[str, Any]:
    first, *others = split_columns(data, name, () if has_names(data) else [name]).values()
    if others:
        raise BasisfitError(f"{name} needs one value for each row, not {1 + len(others)} columns")
    return {name: first}


def table_of(
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    exposure: Any = None,
    time: Any = None,
    spelling: Spelling | None = None,
    labels: Sequence[str] = (),
) -> tuple[MemoryTable, Roles]:
    """One table from the arguments of `fit`. With the `spelling` of a model, X holds columns that it has read."""
    series, roles = split_arguments((X, y, weights, groups, exposure, time), labels)
    known = {name: series.pop(name) for name in roles.inputs if spelling}
    columns, reader = _read(series, roles.kinds, spelling or Spelling(), roles.responses)
    return MemoryTable(known | columns, spelling or reader.spelling(roles.inputs)), roles
