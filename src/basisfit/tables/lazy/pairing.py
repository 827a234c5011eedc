"""Pairing the rows of X with those of the other arguments, where Dask may have changed their order.

Dask reorders rows unasked in two ways. `from_pandas` sorts them by their index. And a shuffle, as in a merge or
`set_index`, leaves them in the order in which its tasks happen to finish.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from basisfit.errors import BasisfitError
from basisfit.tables.lazy.collections import is_frame, is_lazy, opaque, rows_of, whole_rows
from basisfit.tables.memory import split_columns

# The names of Dask's tasks, which are all that an array keeps of the frame that it came from.
_REORDERS = re.compile(r"(disk|task|simple|p2p)shuffle|shuffle[-_](transfer|p2p)|hash-?join|broadcastjoin")
_BETWEEN_WORKERS = re.compile(r"p2p|transfer|hash")
_WRITES_A_SHUFFLE, _FROM_PANDAS = "shuffle-partition-", "frompandas"
# The steps of a frame that sort without a shuffle, in one partition, or that hide its past, as persist does.
_SORTS = ("SetIndex", "SortValues", "FromGraph")

_REMEDY = "take X and the other arguments from one Dask frame, as in rows[['x']] and rows['y']"


def paired(arguments: Sequence[Any]) -> list[Any]:
    """For each partition of the first argument, the same rows of all of them, as one delayed tuple."""
    from dask.delayed import delayed

    X, *others = arguments
    tasks = [_task_names(data) for data in arguments]
    _check_sorting(arguments, tasks)
    shuffled = _check_shuffles(arguments, tasks)
    if not shuffled and all(is_frame(data) and data.npartitions == X.npartitions for data in arguments):
        # As one expression, they are read once and only in the columns used. Dask asserts if it then regroups
        # the files for some of them alone.
        with suppress(AssertionError):
            return list(X.map_partitions(_together, *others, meta=X._meta, enforce_metadata=False).to_delayed())
    first = _blocks(X)
    sizes = (np.nan,) if is_frame(X) else X.chunks[0]
    columns = [first]
    for data in others:
        if is_frame(data) or (is_lazy(data) and np.isnan(data.shape[0])):
            columns.append(_blocks(data))
            continue
        if np.isnan(sizes).any():
            sizes = delayed(_together)(*map(delayed(len), first)).compute()
        count = len(data) if is_lazy(data) else len(next(iter(split_columns(data, "y").values())))
        if sum(sizes) != count:
            raise BasisfitError(f"X has {sum(sizes):,} rows, but another argument has {count:,}: {_REMEDY}")
        if is_lazy(data):
            columns.append(_blocks(whole_rows(data).rechunk({0: sizes})))
        else:
            columns.append([opaque(_by_position(data, *ends)) for ends in pairwise(np.cumsum([0, *sizes]).tolist())])
    if any(len(blocks) != len(first) for blocks in columns):
        raise BasisfitError(f"X and the other arguments have different partitions: {_REMEDY}")
    return [delayed(_together)(*pieces) for pieces in zip(*columns, strict=True)]


def _together(*pieces: Any) -> tuple[Any, ...]:
    indexes = [piece.index for piece in pieces if hasattr(piece, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise BasisfitError(f"the rows of X cannot be paired with those of an argument with another index: {_REMEDY}")
    return pieces


def _by_position(data: Any, start: int, stop: int) -> Any:
    """Some rows in memory. A pandas index that is out of order stays on them, to be checked against that of X."""
    rows = rows_of(data, start, stop)
    return split_columns(rows, "y") if hasattr(data, "iloc") and data.index.is_monotonic_increasing else rows


def _task_names(data: Any) -> set[str]:
    return {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()} if is_lazy(data) else set()


def _check_sorting(arguments: Sequence[Any], tasks: Sequence[set[str]]) -> None:
    """An array does not show whether `from_pandas` sorted it, so it goes only with others from pandas."""
    from_pandas = [any(_FROM_PANDAS in name for name in names) for names in tasks]
    unknown = [flag and not is_frame(data) for data, flag in zip(arguments, from_pandas, strict=True)]
    known = {_was_sorted(data) for data, flag in zip(arguments, unknown, strict=True) if not flag}
    if len(known) > 1 or (any(unknown) and not all(from_pandas)):
        raise BasisfitError(
            f"Dask may have sorted these rows, as from_pandas and set_index do, also before a persist. "
            f"So they cannot be paired with rows from elsewhere: {_REMEDY}"
        )


def _was_sorted(data: Any) -> bool:
    for node in data.expr.walk() if is_frame(data) else ():
        step = type(node).__name__
        if step in _SORTS or (
            step == "FromPandas" and node.sort and not node.operand("frame").index.is_monotonic_increasing
        ):
            return True
    return False


def _check_shuffles(arguments: Sequence[Any], tasks: Sequence[set[str]]) -> bool:
    """Whether the rows are shuffled. Frames must then share their shuffles. Each array holds a copy of them."""
    shuffles = [frozenset(filter(_REORDERS.search, names)) for names in tasks]
    methods = {frozenset(found[0] for found in map(_REORDERS.search, names) if found) for names in shuffles}
    of_frames = {
        own and own.union(name for name in names if "merge" in name)  # two merges may share their shuffles
        for data, own, names in zip(arguments, shuffles, tasks, strict=True)
        if is_frame(data)
    }
    copies_may_differ = len(set(shuffles)) > 1 and any(map(_BETWEEN_WORKERS.search, frozenset().union(*methods)))
    if len(methods) > 1 or len(of_frames) > 1 or copies_may_differ:
        raise BasisfitError(
            f"a merge, shuffle or set_index has reordered the rows, so they cannot be paired by position: {_REMEDY}"
        )
    return any(shuffles)


def _blocks(data: Any) -> list[Any]:
    """The delayed blocks of whole rows. Left unoptimised, they share their sources with other collections.

    The partitions enter each shuffle one after another, so every copy of it, in every pass, gives one order.
    """
    from dask.delayed import Delayed
    from dask.task_spec import Task, TaskRef

    blocks = (data if is_frame(data) else whole_rows(data)).to_delayed(optimize_graph=False)
    blocks = list(blocks if is_frame(data) else blocks.flat)
    graph = dict(blocks[0].dask)
    writes = sorted(key for key in graph if isinstance(key, tuple) and str(key[0]).startswith(_WRITES_A_SHUFFLE))
    for earlier, later in pairwise(writes):
        if earlier[0] == later[0]:
            task = graph[later]
            graph[later] = (
                Task(later, _after, TaskRef(earlier), task) if isinstance(task, Task) else (_after, earlier, task)
            )
    return [Delayed(block.key, graph) for block in blocks] if writes else blocks


def _after(earlier: Any, result: Any) -> Any:
    return result
