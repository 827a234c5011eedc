"""A bounded, seeded sample of a table: each row has a uniform key, and the lowest keys make the sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.runner import Runner
from basisfit.tables.columns import take
from basisfit.tables.table import Batch, Column, Labels, Part, Table

SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Picked:
    """Some rows with a key each, and where they came from. Labels are held as text, None if missing."""

    keys: Floats
    columns: dict[str, np.ndarray]
    origins: list[str]
    places: Integers  # in `origins`
    numbers: Integers

    @classmethod
    def of(cls, batch: Batch, rows: Integers, keys: Floats) -> "Picked":
        columns = {name: take(column, rows) for name, column in batch.columns.items()}
        plain = {
            name: np.array([*c.names, None], dtype=object)[c.codes] if isinstance(c, Labels) else c
            for name, c in columns.items()
        }
        return cls(keys, plain, [batch.origin], np.zeros(len(rows), np.intp), batch.first_row + rows)

    @classmethod
    def lowest(cls, pieces: Sequence["Picked"], count: int) -> "Picked":
        """The `count` rows of lowest key among the pieces."""
        keys = np.concatenate([piece.keys for piece in pieces])
        if len(pieces) == 1 and len(keys) <= count:
            return pieces[0]
        rows = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])[:count] if len(keys) > count else ...
        origins = sorted({origin for piece in pieces for origin in piece.origins})
        return cls(
            keys[rows],
            {name: np.concatenate([piece.columns[name] for piece in pieces])[rows] for name in pieces[0].columns},
            origins,
            np.concatenate([np.searchsorted(origins, piece.origins)[piece.places] for piece in pieces])[rows],
            np.concatenate([piece.numbers for piece in pieces])[rows],
        )

    def batch(self) -> Batch:
        return Batch({name: _labels(c) if c.dtype == object else c for name, c in self.columns.items()})

    def place(self, row: int) -> str:
        return Batch({}, self.origins[self.places[row]]).place(int(self.numbers[row]))


def _labels(text: np.ndarray) -> Column:
    codes: dict[str | None, int] = {None: -1}
    found = np.array([codes.setdefault(label, len(codes) - 1) for label in text.tolist()], dtype=np.intp)
    return Labels(found, [label for label in codes if label is not None])


@dataclass(frozen=True)
class Sample:
    """Pieces that hold every row whose key is below `ceiling`. They are joined only now and then, which is costly."""

    pieces: tuple[Picked, ...] = ()
    ceiling: float = 1.0

    def __add__(self, other: "Sample") -> "Sample":
        both = Sample(self.pieces + other.pieces, min(self.ceiling, other.ceiling))
        return both.joined() if sum(len(piece.keys) for piece in both.pieces) > 4 * SAMPLE_ROWS else both

    def joined(self) -> "Sample":
        if not self.pieces:
            return self
        return Sample((Picked.lowest(self.pieces, min(self._held, SAMPLE_ROWS)),), self.ceiling)

    @property
    def _held(self) -> int:
        return sum(int(np.count_nonzero(piece.keys < self.ceiling)) for piece in self.pieces)

    @property
    def full(self) -> bool:
        return self.ceiling == 1 or self._held >= SAMPLE_ROWS

    def picked(self) -> Picked:
        return self.joined().pieces[0]


def quotas(parts: int) -> list[int]:
    """How many rows each part should draw, for one try and for the next if the sample is not yet full.

    The first is enough unless some part has over four times the mean number of rows.
    """
    return sorted({min(max(4 * SAMPLE_ROWS // parts, 50), SAMPLE_ROWS), SAMPLE_ROWS})


class Sampler:
    """Draws `quota` rows or more from the batches of part number `index`, in their order."""

    def __init__(self, index: int, quota: int) -> None:
        self._generator, self._quota, self._seen = np.random.default_rng(index), quota, 0

    def draw(self, batch: Batch, rows: Integers | None = None) -> Sample:
        """Those of the `rows`, by default all, whose keys can still make the sample. No other key is drawn."""
        count = len(batch) if rows is None else len(rows)
        self._seen += count
        ceiling = min(1.0, 1.1 * self._quota / max(self._seen, 1))
        if ceiling < 1:
            chosen = np.cumsum(self._generator.geometric(ceiling, int(1.1 * ceiling * count) + 50)) - 1
            chosen = chosen[chosen < count]
        else:
            chosen = np.arange(count)
        keys = ceiling * self._generator.random(len(chosen))
        return Sample((Picked.of(batch, chosen if rows is None else rows[chosen], keys),), ceiling)


def sample_table(table: Table, names: Sequence[str], runner: Runner) -> Picked:
    """The sample of some columns, in the order of the rows."""
    parts = table.parts(names)
    sample = Sample()
    for quota in quotas(len(parts)):
        if (sample := runner(parts, partial(_sample_part, quota), add)).full:
            break
    return sample.picked()


def _sample_part(quota: int, part: Part, index: int) -> Sample:
    return sum(map(Sampler(index, quota).draw, part()), Sample())
