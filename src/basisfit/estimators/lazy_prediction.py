"""Predictions for a Dask collection, as a Dask collection."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from basisfit.model.fit import Fit
from basisfit.tables.lazy import is_frame, lazy_spelling, likeness, whole_rows
from basisfit.tables.spelling import Spelling


def predict_lazily(model_of: Callable[[Fit], Any], fit: Fit, X: Any, return_std: bool) -> Any:
    """An array for an array. For a frame, a series with its index, or a frame with a column for each output."""
    model_of(fit).predict(likeness(X))  # wrong columns are an error now, rather than on a worker
    names = None if fit.flat and len(fit.models) == 1 else list(fit.outputs)
    lazy = partial(_for_frame if is_frame(X) else _for_array, model_of, fit, X, names)
    return (lazy(False), lazy(True)) if return_std else lazy(False)


def _for_array(model_of: Callable[[Fit], Any], fit: Fit, X: Any, names: list[str] | None, errors: bool) -> Any:
    rows, answer = whole_rows(X if X.ndim == 2 else X[:, None]), partial(_answer, model_of(fit), errors)
    shape = {"drop_axis": 1} if names is None else {"chunks": (rows.chunks[0], len(names))}
    return rows.map_blocks(answer, meta=answer(likeness(rows)), dtype=float, **shape)


def _for_frame(model_of: Callable[[Fit], Any], fit: Fit, X: Any, names: list[str] | None, errors: bool) -> Any:
    frame, kinds = X if X.ndim == 2 else X.to_frame(), fit.encoding.kinds
    keys = {str(key): key for key in frame.columns}
    chosen = [keys[name] for name in kinds] if fit.named and X.ndim == 2 else list(frame.columns)
    # Asked for single columns, Dask reads or shuffles the frame once for them and for whatever they later meet,
    # such as y. Asked for the frame, it does so twice, and the rows come in two orders.
    first, *others = (frame[key] for key in chosen)
    answer = partial(_indexed_answer, model_of, fit, names, errors)
    meta = answer(first._meta, fit.spelling, *(column._meta for column in others))
    return first.map_partitions(answer, lazy_spelling(frame[chosen], kinds, fit.spelling), *others, meta=meta)


def _answer(model: Any, errors: bool, rows: Any) -> Any:
    return model.predict(rows, True)[1] if errors else model.predict(rows)


def _indexed_answer(
    model_of: Callable[[Fit], Any],
    fit: Fit,
    names: list[str] | None,
    errors: bool,
    first: Any,
    spelling: Spelling,
    *others: Any,
) -> Any:
    import pandas as pd

    model = model_of(fit if spelling == fit.spelling else replace(fit, spelling=spelling))
    values = _answer(model, errors, dict(zip(fit.encoding.kinds, (first, *others), strict=True)))
    if names is None:
        return pd.Series(values, first.index, name="standard_error" if errors else "prediction")
    return pd.DataFrame(values, first.index, names)
