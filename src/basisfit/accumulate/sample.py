"""A bounded, seeded sample of a table: each row has a uniform key, and the lowest keys make the sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.accumulate.runner import Runner
from basisfit.arrays import Floats, Integers
from basisfit.data.columns import take
from basisfit.data.table import Batch, Column, Labels, Part, Table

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


class Sampler:
    """Draws from the batches of part number `index`, in their order."""

    def __init__(self, index: int) -> None:
        self._generator, self._seen = np.random.default_rng(index), 0

    def draw(self, batch: Batch, rows: Integers | None = None) -> Picked:
        """Those of the `rows`, by default all, whose keys can still make the sample. No other key is drawn."""
        count = len(batch) if rows is None else len(rows)
        threshold = min(1.0, 1.1 * SAMPLE_ROWS / max(self._seen, count, 1))
        self._seen += count
        if threshold < 1:
            chosen = np.cumsum(self._generator.geometric(threshold, int(1.1 * threshold * count) + 50)) - 1
            chosen = chosen[chosen < count]
        else:
            chosen = np.arange(count)
        keys = threshold * self._generator.random(len(chosen))
        return Picked.of(batch, chosen if rows is None else rows[chosen], keys)


def joined(pieces: Sequence[Picked]) -> Picked:
    return Picked.lowest(pieces, SAMPLE_ROWS)


def pooled(first: list[Picked], second: list[Picked]) -> list[Picked]:
    """The pieces of both, joined only now and then, which is the costly part."""
    pieces = first + second
    return [joined(pieces)] if sum(len(piece.keys) for piece in pieces) > 4 * SAMPLE_ROWS else pieces


def sample_table(table: Table, names: Sequence[str], runner: Runner) -> Picked:
    """The sample of some columns, in the order of the rows."""
    return joined(runner(table.parts(names), _sample_part, pooled))


def _sample_part(part: Part, index: int) -> list[Picked]:
    sampler, pieces = Sampler(index), list[Picked]()
    for batch in part():
        pieces = pooled(pieces, [sampler.draw(batch)])
    return pieces
