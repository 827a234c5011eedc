"""From the options that users give, by name or position, to the settings of a fit."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from basisfit.bases import Basis
from basisfit.errors import BasisfitError
from basisfit.likelihoods import LIKELIHOODS, Likelihood
from basisfit.projection.options import Projection
from basisfit.tables.encoding import position
from basisfit.tables.table import Kind
from basisfit.terms.structure import Structure

BasisOption = str | Basis | Sequence[str | Basis | None] | Mapping[str | int, Basis]
PeriodOption = float | Sequence[float] | Mapping[str | int, float | Sequence[float]] | None
Inputs = Mapping[str, Kind]


def _bases(basis: BasisOption, inputs: Inputs) -> dict[int, Basis]:
    """One basis alone goes to every input that is not a category."""
    given: dict[int, Any]
    if isinstance(basis, Mapping):
        given = {position(feature, inputs): one for feature, one in basis.items()}
    elif isinstance(basis, Sequence) and not isinstance(basis, str):
        if len(basis) != len(inputs):
            raise BasisfitError(
                f"basis has {len(basis)} entries for {len(inputs)} inputs: give one each, or one for all"
            )
        given = dict(enumerate(basis))
    else:
        given = {j: basis for j, kind in enumerate(inputs.values()) if kind != "label"}
    for one in given.values():
        if not isinstance(one, Basis) and one not in ("auto", None):
            raise BasisfitError(f"basis must be 'auto' or a basis such as basisfit.Hermite(), not {one!r}")
    return {j: one for j, one in sorted(given.items()) if isinstance(one, Basis)}


def _box(sizes: Any, inputs: Inputs) -> tuple[int, ...] | None:
    if sizes is None:
        return None
    return tuple(sizes) if np.ndim(sizes) else tuple(1 if kind == "label" else sizes for kind in inputs.values())


def projection_options(
    inputs: Inputs,
    basis: BasisOption = "auto",
    dimensions: Any = None,
    max_dimensions: Any = None,
    **others: Any,
) -> Projection:
    """`others` are the remaining parameters of `ProjectionRegressor`."""
    fixed, most = _box(dimensions, inputs), _box(max_dimensions, inputs)
    return Projection(_bases(basis, inputs), dimensions=fixed, max_dimensions=most, **others)


def shrinkage_options(
    inputs: Inputs,
    basis: BasisOption = "auto",
    period: PeriodOption = None,
    coordinates: Sequence[str | int] | None = None,
    max_interaction: int | None = None,
    max_terms: int | None = None,
) -> Structure:
    for name, value, least in (("max_interaction", max_interaction, 1), ("max_terms", max_terms, 2)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise BasisfitError(f"{name} must be a whole number from {least} up, or None, not {value!r}")
    pair = tuple(position(feature, inputs) for feature in coordinates or ())
    if coordinates is not None and (len(pair) != 2 or pair[0] == pair[1]):
        raise BasisfitError(f"coordinates must name two different inputs, not {coordinates!r}")
    return Structure(_bases(basis, inputs), _cycles(period, inputs), pair, max_interaction, max_terms)


def likelihood_of(family: str) -> Likelihood | None:
    """None for "auto"."""
    if family not in ("auto", *LIKELIHOODS):
        raise BasisfitError(f"family must be 'auto' or one of {', '.join(sorted(LIKELIHOODS))}, not {family!r}")
    return None if family == "auto" else LIKELIHOODS[family]()  # type: ignore[call-arg]


def timed_input(inputs: Inputs, example: str) -> str:
    """The input that a period belongs to if none is named: the only date, or else the only number."""
    dates, numbers = ([name for name in inputs if inputs[name] == kind] for kind in ("date", "number"))
    if len(timed := dates or numbers) != 1:
        raise BasisfitError(f"say which input has the period, as in {example}")
    return timed[0]


def _cycles(period: PeriodOption, inputs: Inputs) -> tuple[tuple[int, float], ...]:
    if period is None:
        return ()
    if not isinstance(period, Mapping):
        period = {timed_input(inputs, f"period={{{next(iter(inputs))!r}: {period!r}}}"): period}
    cycles = [
        (position(feature, inputs), one) for feature, some in period.items() for one in np.atleast_1d(some).tolist()
    ]
    if not all(isinstance(one, Real) and 0 < float(one) < np.inf for _, one in cycles):
        raise BasisfitError(f"a period must be a positive number, in days for dates, not {period!r}")
    return tuple((column, float(one)) for column, one in cycles)
