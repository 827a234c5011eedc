"""The one form in which arrays, frames, files and clusters hand over their rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from basisfit.arrays import Dates, Floats, Integers

Kind = Literal["number", "date", "label"]

BATCH_ROWS = 1 << 17
SHARED_CELLS = 250_000  # a larger table is worth sharing between threads


@dataclass(frozen=True)
class Labels:
    """A column of categories: row i holds `names[codes[i]]`, or nothing where the code is -1.

    Each batch may have its own `names`. Booleans are the labels "False" and "True".
    """

    codes: Integers
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)


# Missing numbers are NaN. Dates are datetime64[us], in UTC if they had a zone, with NaT for missing.
Column = Floats | Dates | Labels


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of some columns, from the file `origin` ("" in memory), starting at `first_row`."""

    columns: Mapping[str, Column]
    origin: str = ""
    first_row: int = 0

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def place(self, row: int) -> str:
        """Where a row of this batch is: counted from 0 in memory, and from 1 below a file's header."""
        row += self.first_row
        return f"row {row + 1} of {self.origin}" if self.origin else f"row {row}"


# One worker's share of a table. It can be called once per pass, and pickled to reach a cluster.
Part = Callable[[], Iterable[Batch]]


class Table(Protocol):
    """Rows that can be read any number of times, part by part."""

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """The kind of each column, in the table's order."""

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        """The named columns, in row order."""
