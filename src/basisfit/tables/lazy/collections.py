"""Telling Dask's collections apart, and looking at them without computing them."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def is_lazy(data: Any) -> bool:
    """An xarray has the method too, but gives no graph while it is in memory."""
    return is_frame(data) or (hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None)


def is_frame(data: Any) -> bool:
    """Whether this is a Dask frame or series."""
    return hasattr(data, "__dask_graph__") and hasattr(type(data), "divisions")


def likeness(data: Any) -> Any:
    """The same names and types in memory, with no rows."""
    if data is None or is_frame(data):
        return getattr(data, "_meta", None)
    return np.empty((0, *data.shape[1:]), data.dtype) if is_lazy(data) else rows_of(data, 0, 0)


def rows_of(data: Any, start: int, stop: int) -> Any:
    """Some rows of anything in memory."""
    if isinstance(data, Mapping):
        return {name: rows_of(column, start, stop) for name, column in data.items()}
    return getattr(data, "iloc", data)[start:stop]


def whole_rows(array: Any) -> Any:
    """A Dask array, or the one inside an xarray, in blocks that span its columns."""
    array = array if hasattr(array, "rechunk") else array.data
    return array.rechunk({1: -1}) if array.ndim == 2 else array


def opaque(value: Any) -> Any:
    """A node of the graph that Dask does not search, or take apart, for other nodes."""
    from dask.delayed import delayed

    return delayed(value, traverse=False, pure=False)
