"""Rows of which the user gives only some inputs. The others are held at typical values."""

from typing import Any

import numpy as np

from basisfit.answers.population import typical_rows
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.tables.encoding import UNSEEN
from basisfit.tables.lazy import is_lazy
from basisfit.tables.memory import has_names, inputs_of, split_columns


def held_inputs(fit: Fit, at: Any) -> dict[int, Floats]:
    """The encoded values of each input that a frame or a mapping names."""
    if at is None:
        return {}
    if not has_names(at):
        raise BasisfitError(f"at takes inputs by name, as in {{{fit.encoding.inputs[-1].name!r}: ...}}")
    series = {fit.encoding.index(name): values for name, values in split_columns(at).items()}
    given = {j: fit.encoding.inputs[j] for j in series}
    named = {given[j].name: values for j, values in series.items()}
    columns = inputs_of(named, {one.name: one.kind for one in given.values()}, True, fit.spelling).columns
    values = {j: one.numbers(columns[one.name]) for j, one in given.items()}
    for j, own in values.items():
        if given[j].kind == "label" and (own == UNSEEN).any():
            raise BasisfitError(f"{given[j].name!r} never had that label: choose among {list(given[j].levels[:15])}")
        if not np.isfinite(own).all():
            raise BasisfitError(f"a row lacks a value of {given[j].name!r}: give one, or leave that input out")
    return values


def partial_pair(fit: Fit, A: Any, B: Any) -> tuple[Floats, Floats] | None:
    """The encoded rows of two frames or mappings that name the same inputs, if those are not all of them."""
    if not (has_names(A) and has_names(B)) or is_lazy(A) or is_lazy(B):
        return None
    names = set(split_columns(A))
    if not (names == set(split_columns(B)) and names and names < set(fit.encoding.kinds)):
        return None
    return typical_rows(fit, held_inputs(fit, A)), typical_rows(fit, held_inputs(fit, B))


def rows_to_invert(fit: Fit, column: int, at: Any, values: Floats) -> tuple[Floats, Floats]:
    """As many values as encoded rows, which hold NaN in the column unless `at` has a guess for it."""
    rows = typical_rows(fit, {column: np.full(1, np.nan)} | held_inputs(fit, at))
    if len({len(values), rows.shape[1]} - {1}) > 1:
        raise BasisfitError(f"there are {len(values):,} values, and at has {rows.shape[1]:,} rows: give one for each")
    values, rows = np.broadcast_arrays(values, rows)
    return values[0], rows
