"""What the readers of all formats have in common."""

import csv
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from basisfit.errors import BasisfitError
from basisfit.tables.files.cells import Reading
from basisfit.tables.files.survey import Survey
from basisfit.tables.table import Batch, Kind

# Reads one share of a file. Given positions of columns, it yields a first row and those columns' cells.
Share = Callable[[Sequence[int]], Iterator[tuple[int, list[pa.Array]]]]


@dataclass
class Field:
    """A column of one file."""

    position: int
    heading: str  # as written
    stored: pa.DataType
    kind: Kind | None = None  # if the stored type settles it
    survey: Survey | None = None  # if the cells do


@dataclass
class Source:
    """One opened file."""

    origin: str
    fields: dict[str, Field]
    rows: int
    shares: Sequence[Share]
    notes: list[str] = field(default_factory=list)
    quick: bool = False  # whether decoding rows costs far less than fitting them


@dataclass(frozen=True)
class FilePart:
    """Some columns of a share. It holds only a path and offsets, so a worker reads the rows itself."""

    origin: str
    share: Share
    positions: Sequence[int]
    readings: Mapping[str, Reading]
    rows: range = range(sys.maxsize)  # it keeps the batches that start here

    def __call__(self) -> Iterator[Batch]:
        for first_row, cells in self.share(self.positions):
            if first_row >= self.rows.stop:
                break
            if first_row >= self.rows.start:
                yield self.batch(first_row, cells)

    def batch(self, first_row: int, cells: Sequence[pa.Array]) -> Batch:
        with reporting_damage(self.origin):
            pairs = zip(self.readings.items(), cells, strict=True)
            return Batch({name: way.column(array) for (name, way), array in pairs}, self.origin, first_row)


@contextmanager
def reporting_damage(origin: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one line that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise BasisfitError(f"{origin} is damaged, or in another encoding: name it with --encoding.") from error
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno:
            raise BasisfitError(f"Cannot read {origin}: {error.strerror}.") from error
        detail = " ".join("".join(c if c.isprintable() else " " for c in str(error)[:160]).split())
        raise BasisfitError(f"{origin} is damaged or cut short: {detail}") from error
