"""From the bounds that a user gives to a region, and from suggested rows back to the user's terms."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from basisfit.answers.suggestions import Region, suggest
from basisfit.errors import BasisfitError
from basisfit.estimators.held import held_inputs
from basisfit.limits import MAX_SUGGESTED
from basisfit.model.fit import Fit
from basisfit.passes.runner import one_blas_thread


def suggested_columns(fit: Fit, count: int, bounds: Any, seed: Any) -> dict[str, np.ndarray]:
    if not isinstance(count, int | np.integer) or not 0 < count <= MAX_SUGGESTED:
        raise BasisfitError(f"n must be a whole number from 1 to {MAX_SUGGESTED:,}, not {count!r}")
    with one_blas_thread():
        x = suggest(fit, int(count), _region(fit, bounds), np.random.default_rng(seed))
    return {column.name: column.shown(values) for column, values in zip(fit.encoding.inputs, x, strict=False)}


def in_form(columns: dict[str, np.ndarray], fit: Fit, library: str) -> Any:
    """As a frame of the `library` that X came from, a mapping if it had names, and otherwise an array."""
    if not fit.named:
        numeric = all(values.dtype == float for values in columns.values())
        return np.column_stack([values.astype(float if numeric else object) for values in columns.values()])
    if library not in ("pandas", "polars", "pyarrow"):
        return columns
    plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return getattr(import_module(library), "table" if library == "pyarrow" else "DataFrame")(plain)


def _region(fit: Fit, bounds: Any) -> Region:
    inputs = fit.encoding.inputs
    if bounds is not None and not isinstance(bounds, Mapping):
        pairs = [bounds] * len(inputs) if np.ndim(bounds[0]) == 0 and bounds[0] is not None else list(bounds)
        if len(pairs) != len(inputs):
            raise BasisfitError(f"bounds needs one (low, high) for each of the {len(inputs)} inputs, or a mapping")
        bounds = {column: pair for column, pair in enumerate(pairs) if pair is not None}
    ends = {j: (one.low, one.high) for j, one in enumerate(inputs) if one.kind != "label"}
    labels = {j: np.arange(max(len(one.levels), 1), dtype=float) for j, one in enumerate(inputs) if j not in ends}
    for feature, given in (bounds or {}).items():
        column = fit.encoding.index(feature)
        name, listed = inputs[column].name, [given] if np.ndim(given) == 0 else list(given)
        values = held_inputs(replace(fit, spelling=replace(fit.spelling, missing=())), {name: listed})[column]
        if column in labels and len(values):
            labels[column] = values
        elif len(values) in (1, 2) and values[0] <= values[-1]:
            ends[column] = float(values[0]), float(values[-1])
        else:
            raise BasisfitError(f"the bounds of {name!r} must be (low, high), one value or some labels, not {given!r}")
    return Region(ends, labels)
