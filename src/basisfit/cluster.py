"""Dask: fitting from its collections, running passes on a cluster, and predicting lazily."""

from typing import Any


def is_lazy(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")
