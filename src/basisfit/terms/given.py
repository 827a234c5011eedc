"""The unpenalised functions of a formula: its plain terms, and the straight part of each smooth one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from basisfit.bases import Indicators, Line
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_TERMS
from basisfit.passes.data import Data
from basisfit.passes.levels import Factor
from basisfit.passes.preparation import INTERACTING_LEVELS
from basisfit.posterior.prior import Unpenalised
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.index_sets import box
from basisfit.spaces.joined import side_by_side
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.named import InputSet, Named
from basisfit.terms.structure import Structure
from basisfit.terms.term import Term


@dataclass(frozen=True)
class Plain:
    """The functions of one plain term. Each is `unit` times a product of inputs and indicators, less a constant."""

    space: TensorSpace
    unit: float
    levels: list[tuple[int | None, ...]]  # of each function: the code of each label, and None for each number


def arranged(data: Data, structure: Structure) -> Data:
    """With the groups of `re` as factors, no plain category among those, and no input that a formula lacks."""
    variables, named = data.variables, structure.named
    groups = {term.inputs[0] for term in named if term.kind == "re"}
    wanted = structure.named_columns if structure.fixed else frozenset(variables.sources)
    large = {factor.column for factor in data.factors if not factor.group}
    if crowded := [term.label for term in named if term.smooth and term.columns & large]:
        raise BasisfitError(
            f"{crowded[0]} has a category of over {INTERACTING_LEVELS} labels: give it random slopes with re() instead"
        )
    factors = [Factor(column, levels) for column, levels in variables.categories.items() if column in groups]
    factors += [one for one in data.factors if one.group or one.column in wanted - structure.plain]
    kept = replace(
        variables,
        smooth=tuple(column for column in variables.smooth if column in wanted),
        dates=tuple(column for column in variables.dates if column in wanted),
        flags=tuple(column for column in variables.flags if variables.sources[column] in wanted),
        categories={c: levels for c, levels in variables.categories.items() if c in wanted - groups},
    )
    return replace(data, variables=kept, factors=tuple(factors))


def given_terms(data: Data, structure: Structure) -> list[Term]:
    """One term, or none. The functions of the plain terms come first, in their order."""
    spaces = [plain_term(term, data, structure).space for term in structure.named if term.kind == "plain"]
    spaces += [product_of([straight_axis(c, data, term) for c in sorted(own)]) for term, own in _lines(data, structure)]
    named = structure.named_columns
    flags = [column for column in data.variables.flags if data.variables.sources[column] in named]
    space = side_by_side([*spaces, *(TensorSpace.of(Axis(Coordinate((column,)), Line(), 1)) for column in flags)])
    _check_size(len(space))
    return [Term(space, Unpenalised(len(space)))] if len(space) else []


def straight_sets(data: Data, structure: Structure) -> tuple[InputSet, ...]:
    """Those whose product of lines and labels is unpenalised."""
    plain = (term.columns for term in structure.named if term.kind == "plain")
    return (*plain, *(own for _, own in _lines(data, structure)))


def _lines(data: Data, structure: Structure) -> Iterator[tuple[Named, InputSet]]:
    """As in mgcv, a smooth is shrunk toward a line and not toward zero. Large products are left to the prior."""
    plain = {term.columns for term in structure.named if term.kind == "plain"}
    for term in (term for term in structure.named if term.smooth):
        for own in (own for own in term.sets if own not in plain):
            if term.kind == "s" or len(own) == 1 or (len(own) == 2 and own <= data.variables.marginals.keys()):
                yield term, own


def plain_term(term: Named, data: Data, structure: Structure) -> Plain:
    """R's coding: a factor is measured against its first label, unless the term without it is absent."""
    others = {frozenset(), *(own for other in structure.named if other.kind != "re" for own in other.sets)}
    axes, unit, codes = [], 1.0, list[Sequence[int | None]]()
    for column in term.inputs:
        if column in data.variables.marginals:
            marginal = data.variables.marginals[column]
            line = marginal.line() if column in structure.shaped else Axis(marginal.linear, Line(), 1)
            axes.append(uncentred(column, data) if term.inputs[1:] and column not in structure.shaped else line)
            unit *= axes[-1].coordinate.weights[0]
            codes.append([None])
        else:
            first = int(term.columns - {column} in others)
            axes.append(_labels(column, data, first, centred=not term.inputs[1:]))
            codes.append(range(first, axes[-1].size))
    return Plain(product_of(axes), unit, list(product(*codes)))


def straight_axis(column: int, data: Data, term: Named) -> Axis:
    if column == term.slope_of:
        return uncentred(column, data)
    return data.variables.marginals[column].line() if column in data.variables.marginals else _labels(column, data)


def uncentred(column: int, data: Data) -> Axis:
    """The input itself, scaled to a mean square of 1."""
    size = float(np.abs(data.sample.x[column]).max()) or 1.0
    size *= float(np.sqrt(np.mean((data.sample.x[column] / size) ** 2))) or 1.0
    return Axis(Coordinate((column,), weights=(1 / size,)), Line(), 1)


def _labels(column: int, data: Data, first: int = 1, centred: bool = True) -> Axis:
    """The indicators from the `first` label on. If they are `centred`, a new label gets the mean effect."""
    levels = data.variables.levels[column]
    _check_size(levels)
    shares = np.bincount(data.sample.x[column].astype(int), minlength=levels) / len(data.sample)
    return Axis(Coordinate((column,)), Indicators(), levels, (np.eye(levels) - centred * shares[:, None])[first:])


def product_of(axes: Sequence[Axis]) -> TensorSpace:
    sizes = [len(axis) for axis in axes]
    _check_size(float(np.prod(sizes, dtype=float)))
    return TensorSpace(tuple(axes), box(sizes) + 1) if all(sizes) else side_by_side([])


def _check_size(functions: float) -> None:
    if functions >= MAX_TERMS:
        raise BasisfitError(
            f"the formula needs {functions:,.0f} coefficients or more, and the limit is {MAX_TERMS:,}: "
            "put a large category in re()"
        )
