"""What the user, or an earlier step, has settled about the columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from basisfit.bases import Basis


@dataclass(frozen=True)
class Structure:
    bases: Mapping[int, Basis] = field(default_factory=dict)
    cycles: tuple[tuple[int, float], ...] = ()  # (column, period)
    coordinates: tuple[int, ...] = ()
    max_interaction: int | None = None
    max_terms: int | None = None

    @property
    def interacts(self) -> bool:
        """Whether the search is free to add interactions of any size."""
        return self.max_interaction != 1 and not self.max_terms

    def free(self, columns: tuple[int, ...]) -> list[int]:
        """Those of the columns whose functions are left to the search."""
        return [column for column in columns if column not in (*self.bases, *self.coordinates)]
