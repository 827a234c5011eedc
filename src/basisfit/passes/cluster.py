"""Dask: fitting from its collections, running passes on a cluster, and predicting lazily.

Dask itself loads only when one of these is used.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from basisfit.errors import BasisfitError
from basisfit.passes.runner import Total
from basisfit.tables.columns import infer_kind
from basisfit.tables.encoding import Roles
from basisfit.tables.files.progress import Progress
from basisfit.tables.memory import MemoryTable, columns_of, has_names, positional, table_of
from basisfit.tables.table import Batch, Column, Kind, Part

_FAN_IN = 8
_DISTINCT = 10_000  # values of a text column that decide its kind
_PATIENCE = 20  # seconds


def is_lazy(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


def _is_frame(data: Any) -> bool:
    return is_lazy(data) and hasattr(data, "divisions")


def likeness(data: Any) -> Any:
    """The same names and types in memory, with no rows."""
    if data is None or _is_frame(data):
        return getattr(data, "_meta", None)
    return np.empty((0, *data.shape[1:]), data.dtype) if is_lazy(data) else _rows(data, 0, 0)


def _rows(data: Any, start: int, stop: int) -> Any:
    return getattr(data, "iloc", data)[start:stop]


@dataclass(frozen=True)
class Cluster:
    """Runs passes as Dask graphs: on `client`, or else wherever Dask computes by default."""

    client: Any = None
    progress: Progress | None = None  # needs a client

    def __call__(
        self,
        parts: Sequence[Part],
        tally: Callable[[Part, int], Total],
        merge: Callable[[Total, Total], Total],
    ) -> Total:
        from dask.delayed import delayed

        shared = _opaque(partial(_tally, tally))  # one copy in the graph, however many parts there are
        level = leaves = [
            delayed(_call)(shared, *(part.task if isinstance(part, _Partition) else [_opaque(part)]), index)
            for index, part in enumerate(parts)
        ]
        while len(level) > 1:
            level = [delayed(reduce)(merge, level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        total: Total
        if self.client is None or self.progress is None:
            total = level[0].compute(scheduler=self.client)
            return total
        from distributed import as_completed

        # Waiting on the leaves themselves would keep all their sums in memory.
        root, *marks = self.client.compute([level[0], *map(delayed(id), leaves)])
        for done, mark in enumerate(as_completed(marks, loop=self.client.loop), 1):
            if mark.status != "finished":
                break
            self.progress(done, len(parts))
        total = root.result()
        return total


def _opaque(value: Any) -> Any:
    """A node of the graph that Dask does not search, or take apart, for other nodes."""
    from dask.delayed import delayed

    return delayed(value, traverse=False, pure=False)


def _call(function: Callable[..., Total], *arguments: Any) -> Total:
    return function(*arguments)


def _tally(tally: Callable[[Part, int], Total], read: Callable[..., Any], *arguments: Any) -> Total:
    *pieces, index = arguments
    return tally(partial(read, *pieces), index)


@contextmanager
def connected(address: str, progress: Progress | None = None) -> Iterator[Cluster]:
    """The runner for the scheduler at an address such as tcp://host:8786."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise BasisfitError("a scheduler needs Dask: install basisfit[dask]") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BasisfitError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise BasisfitError(f"the scheduler has no workers: run `dask worker {address}`") from None
        try:
            yield Cluster(client, progress)
        except KilledWorker:
            raise BasisfitError(f"the workers of {address} keep dying: see their logs") from None


@dataclass(frozen=True)
class _Partition:
    """A part whose rows come from a Dask graph, which `Cluster` extends instead of computing it here."""

    read: Callable[[Sequence[Any]], Any]
    pieces: Any  # delayed: this partition of each argument of `fit`

    def __call__(self) -> Any:
        return self.read(self.pieces.compute())

    @property
    def task(self) -> list[Any]:
        return [_opaque(self.read), self.pieces]


@dataclass(frozen=True)
class _LazyTable:
    partitions: Sequence[Any]
    arguments: Sequence[Mapping[str, Kind]]  # the columns that each argument of `fit` supplies

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind for kinds in self.arguments for name, kind in kinds.items()}

    def parts(self, names: Sequence[str]) -> list[Part]:
        return [
            _Partition(partial(_batches, self.arguments, names, index), pieces)
            for index, pieces in enumerate(self.partitions)
        ]


def _batches(
    arguments: Sequence[Mapping[str, Kind]], names: Sequence[str], index: int, pieces: Sequence[Any]
) -> Iterator[Batch]:
    columns: dict[str, Column] = {}
    origin = f"partition {index}"
    try:
        for piece, kinds in zip(pieces, arguments, strict=True):
            columns |= columns_of(positional(piece, kinds) if has_names(piece) else piece, kinds=kinds)
        table = MemoryTable(columns)
    except BasisfitError as error:
        raise BasisfitError(f"{origin}: {error}") from None
    return (replace(batch, origin=origin) for part in table.parts(names) for batch in part())


def lazy_table_of(X: Any, y: Any, weights: Any = None, groups: Any = None) -> tuple[_LazyTable, Roles]:
    """`table_of` for a Dask X. The other arguments are partitioned like it, or are arrays or series."""
    given = [np.asarray(a) if isinstance(a, list | tuple) else a for a in (X, y, weights, groups)]
    empty, roles = table_of(*map(likeness, given))
    names = [roles.inputs, roles.outputs, *((name,) for name in (roles.weight, roles.group) if name)]
    present = [data for data in given if data is not None]
    partitions = _aligned(present)
    # Dask's types hold for every partition, but text may spell numbers or dates, which all rows must decide.
    text = {
        name: (place, j)
        for place, data in enumerate(present[:2])
        for j, (name, column) in enumerate(zip(names[place], _split(likeness(data)), strict=True))
        if column.dtype.kind in "OUS" and str(column.dtype) != "category"
    }
    kinds = empty.kinds
    if text:
        survey = [_Partition(partial(_distinct, list(text.values())), pieces) for pieces in partitions]
        for name, values in zip(text, Cluster()(survey, _read, _pooled), strict=True):
            kinds[name] = infer_kind(values)
    return _LazyTable(partitions, [{name: kinds[name] for name in some} for some in names]), roles


def _split(piece: Any) -> list[Any]:
    if piece.ndim == 1:
        return [piece]
    return [getattr(piece, "iloc", piece)[:, j] for j in range(piece.shape[1])]


def _distinct(places: Sequence[tuple[int, int]], pieces: Sequence[Any]) -> list[list[Any]]:
    import pandas as pd

    found = (pd.Series(_split(pieces[place])[j]).dropna().unique() for place, j in places)
    return [[value for value in _thinned(values) if value != ""] for values in found]


def _thinned(values: Any) -> Any:
    return values[:: len(values) // _DISTINCT + 1]


def _read(part: Callable[[], Any], index: int) -> Any:
    return part()


def _pooled(first: list[list[Any]], second: list[list[Any]]) -> list[list[Any]]:
    return [_thinned(list(dict.fromkeys(a + b))) for a, b in zip(first, second, strict=True)]


def _aligned(arguments: Sequence[Any]) -> list[Any]:
    """For each partition of the first argument, the same rows of all of them, as one delayed tuple."""
    from dask.delayed import delayed

    X, *others = arguments
    if all(_is_frame(data) and data.npartitions == X.npartitions for data in arguments):
        # One expression, so that a read or a shuffle upstream happens once and its rows stay paired.
        joined = X.map_partitions(_together, *others, meta=X._meta, enforce_metadata=False)
        return list(joined.to_delayed())
    first = _blocks(X)
    sizes = (np.nan,) if _is_frame(X) else X.chunks[0]
    columns = [first]
    for data in others:
        if _is_frame(data) or (is_lazy(data) and np.isnan(data.shape[0])):
            columns.append(_blocks(data))
            continue
        if np.isnan(sizes).any():
            sizes = delayed(_together)(*map(delayed(len), first)).compute()
        if sum(sizes) != len(data):
            raise BasisfitError(f"X has {sum(sizes):,} rows, but another argument has {len(data):,}")
        ends = pairwise(np.cumsum([0, *sizes]))
        columns.append(_blocks(data.rechunk({0: sizes})) if is_lazy(data) else [_opaque(_rows(data, *e)) for e in ends])
    if any(len(blocks) != len(first) for blocks in columns):
        raise BasisfitError("X and the other arguments have different partitions: take them from one frame")
    return [delayed(_together)(*pieces) for pieces in zip(*columns, strict=True)]


def _together(*pieces: Any) -> tuple[Any, ...]:
    return pieces


def _blocks(data: Any) -> list[Any]:
    """The delayed blocks of whole rows. Left unoptimised, they share their sources with other collections."""
    if _is_frame(data):
        return list(data.to_delayed(optimize_graph=False))
    return list(_whole_rows(data).to_delayed(optimize_graph=False).ravel())


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 else array


def predict_lazily(predict: Callable[..., Any], X: Any, names: list[str] | None, return_std: bool) -> Any:
    """An array for an array. For a frame, a series with its index, or a frame with the outputs' `names`."""

    def lazy(errors: bool) -> Any:
        answer = partial(_answer, predict, names, errors)
        meta = answer(likeness(X))  # wrong columns are an error now, rather than on a worker
        if _is_frame(X):
            return X.map_partitions(answer, meta=meta)
        rows = _whole_rows(X if X.ndim == 2 else X[:, None])
        if names is None:
            return rows.map_blocks(answer, drop_axis=1, meta=meta, dtype=float)
        return rows.map_blocks(answer, chunks=(rows.chunks[0], len(names)), meta=meta, dtype=float)

    return (lazy(False), lazy(True)) if return_std else lazy(False)


def _answer(predict: Callable[..., Any], names: list[str] | None, errors: bool, piece: Any) -> Any:
    values = predict(piece, True)[1] if errors else predict(piece)
    if isinstance(piece, np.ndarray):
        return values
    import pandas as pd

    if names is None:
        return pd.Series(values, piece.index, name="standard_error" if errors else "prediction")
    return pd.DataFrame(values, piece.index, names)
