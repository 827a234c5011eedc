"""The arguments of a fit, partition by partition, read by the same column reader as a frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from basisfit.errors import BasisfitError
from basisfit.tables.cells import as_array, cells_of
from basisfit.tables.columns import ColumnReader, Survey
from basisfit.tables.encoding import Roles
from basisfit.tables.lazy.collections import likeness, opaque
from basisfit.tables.lazy.pairing import paired
from basisfit.tables.memory import MemoryTable, has_names, split_arguments, split_columns
from basisfit.tables.options import ReadOptions
from basisfit.tables.reading import Reading
from basisfit.tables.spelling import Spelling
from basisfit.tables.table import Batch, Kind, Part

Names = Sequence[Sequence[str]]  # for each argument, the names of its columns


@dataclass(frozen=True)
class Partition:
    """A part whose rows come from a Dask graph, which a cluster extends instead of computing it here."""

    read: Callable[[Sequence[Any]], Any]
    pieces: Any  # delayed: this partition of each argument of `fit`

    def __call__(self) -> Any:
        return self.read(self.pieces.compute())

    @property
    def task(self) -> list[Any]:
        return [opaque(self.read), self.pieces]


@dataclass(frozen=True)
class LazyTable:
    partitions: Sequence[Any]
    names: Names
    reader: ColumnReader
    spelling: Spelling

    @property
    def kinds(self) -> dict[str, Kind]:
        return self.reader.kinds

    def parts(self, names: Sequence[str]) -> list[Part]:
        readings = {name: self.reader.readings(name) for name in self.kinds}
        return [
            Partition(partial(_batches, self.names, {n: ways[i] for n, ways in readings.items()}, names, i), pieces)
            for i, pieces in enumerate(self.partitions)
        ]


def _arguments(*given: Any) -> list[Any]:
    return [as_array(data) if isinstance(data, list | tuple) and not has_names(data) else data for data in given]


def by_partition(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """A function of the same rows of each argument, for each partition of the first."""
    from dask.base import compute
    from dask.delayed import delayed

    call = delayed(partial(_unpacked, function))
    return list(compute(*map(call, paired(_arguments(*arguments)))))


def _unpacked(function: Callable[..., Any], pieces: Sequence[Any]) -> Any:
    return function(*pieces)


def lazy_table_of(
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    exposure: Any = None,
    time: Any = None,
    classify: bool = False,
    labels: Sequence[str] = (),
) -> tuple[LazyTable, Roles]:
    """`table_of` for a Dask X. The other arguments are Dask collections too, or are in memory."""
    from dask.base import compute
    from dask.delayed import delayed

    given = _arguments(X, y, weights, groups, exposure, time)
    empty, roles = split_arguments([*map(likeness, given)], labels)
    roles = replace(roles, classify=classify)
    names = [
        roles.inputs,
        roles.outputs,
        *((name,) for name in (roles.weight, roles.group, roles.exposure, roles.time) if name),
    ]
    partitions = paired([data for data in given if data is not None])

    def surveyed(wanted: Sequence[str], start: int, stop: int | None) -> list[dict[str, Survey]]:
        survey = delayed(partial(_survey, names, {name: roles.kinds.get(name) for name in wanted}, ReadOptions()))
        return list(compute(*(survey(i, pieces) for i, pieces in list(enumerate(partitions))[start:stop])))

    # One partition settles most typed columns. What text holds, all rows must decide.
    [first] = surveyed(list(empty), 0, 1)
    unsettled = [name for name, column in empty.items() if not first[name].settled or _holds_objects(column)]
    rest = surveyed(unsettled, 1, None) if unsettled else [{}] * (len(partitions) - 1)
    reader = ColumnReader([first, *(first | piece for piece in rest)], ReadOptions(), roles.kinds, roles.responses)
    return LazyTable(partitions, names, reader, reader.spelling(roles.inputs)), roles


def lazy_spelling(frame: Any, kinds: Mapping[str, Kind], trained: Spelling) -> Any:
    """A model's spelling, with the decimal mark and the order of dates that the text of a whole frame proves.

    One partition alone may not show them. `kinds` has an entry for each column. The result is delayed if need be.
    """
    from dask.delayed import delayed

    dtypes = dict(zip(kinds, frame.dtypes, strict=True))
    text = {name: kind for name, kind in kinds.items() if kind != "label" and dtypes[name].kind in "OU"}
    if not text:
        return trained
    options = ReadOptions(trained=trained)
    survey = delayed(partial(_survey, [list(kinds)], text, options))
    surveys = [survey(i, [piece]) for i, piece in enumerate(frame.to_delayed())]
    return delayed(partial(_proved_spelling, options, text))(surveys)


def _proved_spelling(options: ReadOptions, kinds: Mapping[str, Kind], surveys: list[dict[str, Survey]]) -> Spelling:
    reader, spelling = ColumnReader(surveys, options, kinds), options.trained
    decimal, dates = reader.proved_style("number"), reader.proved_style("date")
    return replace(spelling, decimal=decimal or spelling.decimal, dates=dates or spelling.dates)


def _holds_objects(column: Any) -> bool:
    return str(getattr(column, "dtype", "")) == "object"


@contextmanager
def _in_partition(index: int) -> Iterator[str]:
    try:
        yield f"partition {index}"
    except BasisfitError as error:
        raise BasisfitError(f"partition {index}: {error}") from None


def _series(names: Names, pieces: Sequence[Any]) -> dict[str, Any]:
    found = [split_columns(piece) for piece in pieces]
    if list(map(len, found)) != list(map(len, names)):
        raise BasisfitError("its columns are not those that the collection declares: correct its `meta`")
    pairs = (zip(some, columns.values(), strict=True) for some, columns in zip(names, found, strict=True))
    return {name: column for pair in pairs for name, column in pair}


def _survey(
    names: Names, kinds: Mapping[str, Kind | None], options: ReadOptions, index: int, pieces: Sequence[Any]
) -> dict[str, Survey]:
    surveys = {name: Survey(options, kind) for name, kind in kinds.items()}
    with _in_partition(index) as origin:
        series = _series(names, pieces)
        for name, survey in surveys.items():
            survey.add(cells_of(series[name], name), Batch({}, origin).place)
    return surveys


def _batches(
    names: Names, readings: Mapping[str, Reading], wanted: Sequence[str], index: int, pieces: Sequence[Any]
) -> Iterator[Batch]:
    with _in_partition(index) as origin:
        series = _series(names, pieces)
        table = MemoryTable({name: way.column(cells_of(series[name], name)) for name, way in readings.items()})
    return (replace(batch, origin=origin) for part in table.parts(wanted) for batch in part())
