"""Answers for a Dask collection, as a Dask collection."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.tables.lazy import is_frame, is_lazy, lazy_spelling, likeness, whole_rows
from basisfit.tables.spelling import Spelling

Answer = Callable[[Fit, Any], Any]  # for some rows in memory


def answer_lazily(answer: Answer, fit: Fit, X: Any, names: str | Sequence[Any]) -> Any:
    """An array for an array. For a frame, a series with its index and this name, or a frame with these columns."""
    answer(fit, likeness(X))  # wrong columns are an error now, rather than on a worker
    return (_for_frame if is_frame(X) else _for_array)(answer, fit, X, names)


def times_lazily(values: Any, exposure: Any) -> Any:
    if exposure is None:
        return values
    if not (is_lazy(exposure) or isinstance(exposure, int | float)):
        raise BasisfitError("X is in Dask, but the exposure is in memory: take both from one frame")
    return values.mul(exposure, axis=0) if is_frame(values) else (values.T * exposure).T


def _for_array(answer: Answer, fit: Fit, X: Any, names: str | Sequence[Any]) -> Any:
    rows = whole_rows(X if X.ndim == 2 else X[:, None])
    meta, shape = (
        answer(fit, likeness(rows)),
        {"drop_axis": 1} if isinstance(names, str) else {"chunks": (rows.chunks[0], len(names))},
    )
    return rows.map_blocks(partial(answer, fit), meta=meta, dtype=meta.dtype, **shape)


def _for_frame(answer: Answer, fit: Fit, X: Any, names: str | Sequence[Any]) -> Any:
    frame, kinds = X if X.ndim == 2 else X.to_frame(), fit.encoding.kinds
    keys = {str(key): key for key in frame.columns}
    chosen = [keys[name] for name in kinds] if fit.named and X.ndim == 2 else list(frame.columns)
    # Asked for single columns, Dask reads or shuffles the frame once for them and for whatever they later meet,
    # such as y. Asked for the frame, it does so twice, and the rows come in two orders.
    first, *others = (frame[key] for key in chosen)
    indexed = partial(_indexed, answer, fit, names)
    meta = indexed(first._meta, fit.spelling, *(column._meta for column in others))
    return first.map_partitions(indexed, lazy_spelling(frame[chosen], kinds, fit.spelling), *others, meta=meta)


def _indexed(answer: Answer, fit: Fit, names: str | Sequence[Any], first: Any, spelling: Spelling, *others: Any) -> Any:
    import pandas as pd

    fit = fit if spelling == fit.spelling else replace(fit, spelling=spelling)
    values = answer(fit, dict(zip(fit.encoding.kinds, (first, *others), strict=True)))
    if isinstance(names, str):
        return pd.Series(values, first.index, values.dtype, names)
    return pd.DataFrame(values, first.index, list(names))
