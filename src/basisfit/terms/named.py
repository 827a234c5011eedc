"""The terms of a formula, once its names are columns of a table."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from basisfit.tables.names import match, suggestion
from basisfit.tables.table import Kind as ColumnKind
from basisfit.terms.formula import Formula, Kind, Name, Written, quoted

InputSet = frozenset[int]  # a main effect or an interaction

MOST_IN_A_SURFACE = 6  # inputs: a surface holds an interaction for every subset of them


@dataclass(frozen=True)
class Named:
    """`sets` are the main effects and interactions that are its own: the highest, and those below that no other has."""

    label: str
    kind: Kind
    inputs: tuple[int, ...]
    by: int | None = None
    slope_of: int | None = None  # a number in `by`: the smooth is then its coefficient
    sets: tuple[InputSet, ...] = ()

    @property
    def smooth(self) -> bool:
        return self.kind in ("s", "te")

    @property
    def columns(self) -> InputSet:
        return frozenset(self.inputs if self.by is None else (*self.inputs, self.by))

    def _lower(self) -> Iterator[InputSet]:
        if self.slope_of is not None:
            yield frozenset([self.slope_of])
        elif self.smooth:
            sizes = range(1, len(self.columns))
            yield from (frozenset(some) for size in sizes for some in combinations(sorted(self.columns), size))


def named_terms(formula: Formula, inputs: Mapping[str, ColumnKind]) -> tuple[Named, ...]:
    """A term that is written twice counts once."""
    distinct: dict[object, Named] = {}
    for term in (_placed(formula, written, inputs) for written in formula.terms):
        distinct.setdefault((term.kind, term.inputs if term.kind == "re" else term.columns, term.by), term)
    taken, found = {term.columns for term in distinct.values() if term.kind != "re"}, []
    taken |= {frozenset(term.inputs[:1]) for term in distinct.values() if term.kind == "re"}
    for term in distinct.values():
        lower = [one for one in term._lower() if one not in taken]
        taken.update(lower)
        found.append(replace(term, sets=(*lower, term.columns)))
    groups = {term.inputs[0] for term in found if term.kind == "re"}
    for name in (name for written in formula.terms if written.kind != "re" for name in (*written.names, written.by)):
        if name is not None and list(inputs).index(column_of(formula, name, inputs)) in groups:
            formula.refuse(name.start, name.stop, "the groups of re() can be in no other term: leave one of them out")
    return tuple(found)


def column_of(formula: Formula, name: Name, columns: Collection[str]) -> str:
    """The one that a name means, in any letter case."""
    if (found := match(name.text, columns)) is None:
        formula.refuse(name.start, name.stop, f"the table has no such input. {suggestion(name.text, columns)}")
    return found


def _placed(formula: Formula, term: Written, inputs: Mapping[str, ColumnKind]) -> Named:
    own = {column_of(formula, name, inputs): name for name in term.names}
    numeric = [*own][1:] if term.kind == "re" else [*own] if term.kind == "s" else []
    for name in (own[column] for column in numeric if inputs[column] == "label"):
        problem = "this column holds labels, which have no slope or curve: name it alone, in by=, or first in re()"
        formula.refuse(name.start, name.stop, problem)
    if term.kind != "plain" and len(own) > MOST_IN_A_SURFACE:
        problem = f"a term takes up to {MOST_IN_A_SURFACE} inputs: leave larger ones to auto()"
        formula.refuse(term.names[0].start, term.names[-1].stop, problem)
    places = tuple(list(inputs).index(column) for column in own)

    def spelled(column: str, name: Name) -> str:
        return f"factor({quoted(column)})" if name.factor and term.kind != "re" else quoted(column)

    listed = (":" if term.kind == "plain" else ", ").join(spelled(*pair) for pair in own.items())
    if term.kind == "plain":
        return Named(listed, "plain", places)
    if term.by is None:
        return Named(f"{term.kind}({listed})", term.kind, places)
    by = column_of(formula, term.by, inputs)
    place = list(inputs).index(by)
    return Named(
        f"s({listed}, by={spelled(by, term.by)})", "s", places, place, None if inputs[by] == "label" else place
    )
