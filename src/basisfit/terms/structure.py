"""What the user, or an earlier step, has settled about the columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from basisfit.bases import Basis
from basisfit.terms.constraints import Constraint
from basisfit.terms.named import InputSet, Named


@dataclass(frozen=True)
class Structure:
    bases: Mapping[int, Basis] = field(default_factory=dict)
    cycles: tuple[tuple[int, float], ...] = ()  # (column, period)
    coordinates: tuple[int, ...] = ()
    max_interaction: int | None = None
    max_terms: int | None = None
    named: tuple[Named, ...] = ()  # the terms of a formula
    fixed: bool = False  # whether the search may add no others
    constraints: tuple[Constraint, ...] = ()

    @property
    def interacts(self) -> bool:
        """Whether the search is free to add interactions of any size."""
        return self.max_interaction != 1 and not self.max_terms and not self.fixed

    @property
    def shaped(self) -> InputSet:
        return frozenset(constraint.column for constraint in self.constraints)

    @property
    def named_columns(self) -> InputSet:
        """The inputs of all the terms of the formula."""
        return frozenset(column for term in self.named for column in term.columns)

    @property
    def plain(self) -> InputSet:
        """The inputs that have a coefficient of their own in the formula."""
        return frozenset(column for term in self.named if term.kind == "plain" for column in term.inputs)

    @property
    def straight(self) -> InputSet:
        """The inputs along which some term is a line that never levels off."""
        return (self.plain - self.shaped) | {term.slope_of for term in self.named if term.slope_of is not None}

    @property
    def smooth_sets(self) -> tuple[InputSet, ...]:
        return tuple(own for term in self.named if term.smooth for own in term.sets)

    @property
    def parametric(self) -> bool:
        """Whether there is nothing to smooth."""
        return self.fixed and not self.smooth_sets

    def may_curve(self, column: int) -> bool:
        return not self.fixed or any(term.smooth and column in term.inputs for term in self.named)

    def free(self, columns: tuple[int, ...]) -> list[int]:
        """Those of the columns whose functions are left to the search."""
        return [c for c in columns if c not in (*self.bases, *self.coordinates) and self.may_curve(c)]

    def mixable(self, columns: tuple[int, ...]) -> list[int]:
        """The free columns that may be mixed with others in one coordinate, where their own effect would be lost."""
        return [column for column in self.free(columns) if column not in self.plain | self.shaped and not self.fixed]
