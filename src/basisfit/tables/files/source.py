"""What the readers of all formats have in common."""

import csv
import sys
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from basisfit.errors import BasisfitError
from basisfit.tables.arrow_cells import from_arrow
from basisfit.tables.columns import Survey
from basisfit.tables.names import match
from basisfit.tables.options import ReadOptions
from basisfit.tables.reading import Reading
from basisfit.tables.table import Batch, Kind

# Reads one share of a file. Given positions of columns, it yields a first row and those columns' cells.
Share = Callable[[Sequence[int]], Iterator[tuple[int, list[pa.Array]]]]


@dataclass
class FileColumn:
    """A column of one file."""

    position: int  # negative for one that comes from the file's path
    heading: str  # as written
    stored: pa.DataType
    survey: Survey


def surveys_for(
    names: Collection[str], options: ReadOptions, kinds: Mapping[str, Kind], separator: str = ""
) -> dict[str, Survey]:
    """A new survey for each column of a file. `kinds` may name them in any letter case."""
    given = {match(name, names): kind for name, kind in kinds.items()}
    return {name: Survey(options, given.get(name), separator) for name in names}


@dataclass
class Source:
    """One opened file."""

    origin: str
    columns: dict[str, FileColumn]
    rows: int
    shares: Sequence[Share]
    notes: list[str] = field(default_factory=list)
    typed: bool = False  # whether its columns have types of their own, which are also quick to decode

    @property
    def has_header(self) -> bool:
        return any(column.heading for column in self.columns.values() if column.position >= 0)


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
            columns = {name: way.column(from_arrow(array)) for (name, way), array in pairs}
            return Batch(columns, self.origin, first_row)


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
