"""From the options that users give, by name or position, to the settings of a fit."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from basisfit.bases import Basis
from basisfit.errors import BasisfitError
from basisfit.likelihoods import LIKELIHOODS, Likelihood
from basisfit.projection.options import Projection
from basisfit.tables.encoding import position
from basisfit.tables.names import match
from basisfit.tables.table import Kind
from basisfit.terms.constraints import MOST_WITH_A_SHAPE, SHAPES, Constraint
from basisfit.terms.formula import NO_FORMULA, Formula
from basisfit.terms.named import column_of, named_terms
from basisfit.terms.structure import Structure

BasisOption = str | Basis | Sequence[str | Basis | None] | Mapping[str | int, Basis]
PeriodOption = float | Sequence[float] | Mapping[str | int, float | Sequence[float]] | None
ShapeOption = str | Sequence[str] | Mapping[str | int, str | Sequence[str]] | None
Inputs = Mapping[str, Kind]
Options = dict[str, Any]  # the parameters of an estimator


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
    formula: str | None = None,
    shape: ShapeOption = None,
) -> Structure:
    for name, value, least in (("max_interaction", max_interaction, 1), ("max_terms", max_terms, 2)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise BasisfitError(f"{name} must be a whole number from {least} up, or None, not {value!r}")
    pair = tuple(position(feature, inputs) for feature in coordinates or ())
    if coordinates is not None and (len(pair) != 2 or pair[0] == pair[1]):
        raise BasisfitError(f"coordinates must name two different inputs, not {coordinates!r}")
    parsed = formula_of(formula)
    structure = Structure(
        _bases(basis, inputs),
        _cycles(period, inputs),
        pair,
        max_interaction,
        max_terms,
        named_terms(parsed, inputs),
        not parsed.auto,
        _constraints(shape, inputs),
    )
    _check_agreement(structure, inputs)
    return structure


def formula_of(text: str | None) -> Formula:
    return NO_FORMULA if text is None else Formula.parse(text)


def inputs_in(formula: Formula, columns: list[str]) -> list[str]:
    """Those of a table's columns that a formula uses. A constant alone still needs one, to count rows by."""
    named = {column_of(formula, name, columns) for name in formula.names}
    responses = {match(name, columns) for name in formula.responses}
    others = [name for name in columns if name not in responses][: None if formula.auto else not named]
    return [name for name in columns if name in named or name in others]


def by_name(options: Options, columns: list[str], kept: list[str]) -> Options:
    """With a name for each input that they give by its position among the columns."""
    found = dict(options)
    if isinstance(bases := found["basis"], Sequence) and not isinstance(bases, str):
        each = _bases(bases, dict.fromkeys(columns, "number"))
        found["basis"] = {j: basis for j, basis in each.items() if columns[j] in kept}
    for option in (option for option in ("basis", "period", "shape") if isinstance(found[option], Mapping)):
        found[option] = {columns[position(feature, columns)]: value for feature, value in found[option].items()}
    found["coordinates"] = found["coordinates"] and [columns[position(one, columns)] for one in found["coordinates"]]
    return found


def _constraints(shape: ShapeOption, inputs: Inputs) -> tuple[Constraint, ...]:
    if shape is None:
        return ()
    if not isinstance(shape, Mapping):
        if len(numeric := [name for name, kind in inputs.items() if kind != "label"]) != 1:
            raise BasisfitError(f"say which input has the shape, as in shape={{{next(iter(inputs))!r}: {shape!r}}}")
        shape = {numeric[0]: shape}
    signs: dict[int, dict[int, int]] = {}
    for feature, given in shape.items():
        own = signs.setdefault(position(feature, inputs), {})
        for word in re.findall(r"[^\s,+&]+", given) or [given] if isinstance(given, str) else np.ravel(given).tolist():
            if word not in SHAPES:
                raise BasisfitError(f"a shape is one or two of {', '.join(SHAPES)}, not {word!r}")
            if own.setdefault(SHAPES[word][0], SHAPES[word][1]) != SHAPES[word][1]:
                raise BasisfitError(f"the shapes of {feature!r} contradict each other: keep one of them")
    return tuple(Constraint(column, own.get(1, 0), own.get(2, 0)) for column, own in sorted(signs.items()) if own)


def _check_agreement(structure: Structure, inputs: Inputs) -> None:
    """Between the formula, the shapes and the other options."""
    names, kinds = list(inputs), list(inputs.values())
    settled = {*structure.bases, *structure.coordinates, *(column for column, _ in structure.cycles)}
    for column in settled:
        if column in structure.shaped or not structure.may_curve(column):
            reason = "has a shape" if column in structure.shaped else "is in no s() or te() of the formula"
            raise BasisfitError(f"{names[column]!r} {reason}, so it takes no basis, period or place on a map")
    for column in structure.shaped:
        if kinds[column] == "label":
            raise BasisfitError(f"column {names[column]!r} holds labels, which have no order and so no shape")
    for term in (term for term in structure.named if term.columns & structure.shaped):
        numbers = [column for column in term.columns if kinds[column] != "label"]
        lines = term.slope_of is not None or (term.kind == "plain" and len(term.inputs) > 1 and bool(numbers))
        if lines or term.kind == "re" or len(term.columns) > MOST_WITH_A_SHAPE:
            raise BasisfitError(
                f"{term.label} cannot keep a shape everywhere: use s(), by= with labels, or te() of up to "
                f"{MOST_WITH_A_SHAPE} inputs, and give subjects as groups"
            )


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
