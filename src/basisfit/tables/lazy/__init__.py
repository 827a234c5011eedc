"""Dask collections as tables. Dask itself loads only when one is used."""

from basisfit.tables.lazy.collections import is_frame, is_lazy, likeness, opaque, whole_rows
from basisfit.tables.lazy.table import Partition, by_partition, lazy_spelling, lazy_table_of

__all__ = [
    "Partition",
    "by_partition",
    "is_frame",
    "is_lazy",
    "lazy_spelling",
    "lazy_table_of",
    "likeness",
    "opaque",
    "whole_rows",
]
