"""What an estimator sees of the data: a sample, and the statistics of any space over all rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.jobs import Job, Request, Response, Step, finish, plus
from basisfit.passes.keys import Keys
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.moments import Grid, Moments
from basisfit.passes.serial import Serial
from basisfit.passes.statistics import Rows, Statistics, accumulate
from basisfit.spaces.block import Block, total
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.space import Space

NO_TERMS = Space((), np.zeros((0, 0), int))


@dataclass(frozen=True)
class Variables:
    """The columns of the encoded matrix, by the way they enter a fit. Constants and copies are in none."""

    names: Sequence[str]
    sources: Sequence[int]  # the input behind each column
    marginals: dict[int, Marginal]  # every number and date, used or not
    smooth: tuple[int, ...]
    dates: tuple[int, ...]  # those of `smooth` that hold dates
    flags: tuple[int, ...]  # 1 where an input is missing
    categories: dict[int, int]  # column: levels, where they are few enough to interact

    @property
    def used(self) -> tuple[int, ...]:
        return (*self.smooth, *self.flags, *self.categories)

    def none(self) -> "Variables":
        return replace(self, smooth=(), dates=(), flags=(), categories={})


@dataclass(frozen=True)
class Reader:
    """The rows of one output. If they are `complete`, the sample holds them all and no job asks for a pass."""

    sample: Rows
    count: int
    variables: Variables
    response: Response
    complete: bool
    factors: tuple[Factor, ...] = ()
    serial: Serial | None = None  # needs a complete sample, and no factors
    copies: float = 1.0  # how many rows carry the information of one
    slack: float = 0.0  # noise variance that the weights allow for, and that the rows do not show
    keys: Keys | None = None
    moments: Moments | None = field(default=None, repr=False)

    @property
    def effective_count(self) -> float:
        return self.count / self.copies

    def sampled(self, limit: int) -> "Reader":
        """A complete reader of at most `limit` rows."""
        if self.complete and self.count <= limit:
            return self
        return self.only(self.sample.thinned(limit))

    def only(self, rows: Rows) -> "Reader":
        return replace(self, sample=rows, count=len(rows), complete=True, copies=1.0, moments=None)

    def then(self, step: Step) -> "Reader":
        """The reader whose rows have all gone through one more step."""
        sample = step(self.sample)
        count = len(sample) if self.complete else self.count
        return replace(self, sample=sample, count=count, response=self.response.then(step), moments=None)

    def thinned(self) -> "Reader":
        """The reader whose passes keep about a tenth of the rows, drawn by their keys or else at random."""
        count = int(np.clip(self.count / 10, 40_000, 500_000))
        if count > 0.6 * self.count:
            return self
        response = self.response.then(partial(_some, count / self.count, self.keys))
        return replace(self, count=count, response=response, moments=None)

    def minus(self, blocks: Sequence[Block]) -> "Reader":
        """The reader of the residuals."""
        return self.then(partial(_subtract, tuple(blocks)))

    def tally(self, tallies: Sequence[Any]) -> Job[list[Any]]:
        if self.complete:
            return [tally(self.sample, None) for tally in tallies]
        return (yield Request(self.response, tallies))

    def gridded(self, grid: Grid) -> Job["Reader"]:
        """The reader that answers from one pass of local moments wherever they suffice."""
        if self.complete or self.factors:
            return self
        return replace(self, moments=(yield from self.tally([grid.add]))[0])

    def quadrature(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Points along one input, with their weights for 1, for y and for y²."""
        if self.moments is not None:
            return self.moments.quadrature()
        rows, share = self.sample, self.count / len(self.sample)
        weighted = share * rows.weights * rows.y
        return rows.x, share * rows.weights, weighted, weighted * rows.y

    def statistics(self, spaces: Sequence[Space], tolerance: float = 1e-6) -> Job[list[Statistics]]:
        """With the level effects and serial correlation allowed for. `tolerance` is the grid's to meet."""
        found = [self.moments.statistics(space, tolerance) if self.moments else None for space in spaces]
        if self.serial is not None:
            found = [self.serial.statistics(space, self.sample) for space in spaces]
        if wanted := [i for i, sums in enumerate(found) if sums is None]:
            totals = yield from self.tally([partial(_add_rows, spaces[i], self.factors) for i in wanted])
            for i, sums in zip(wanted, totals, strict=True):
                found[i] = sums
        return [self._adjusted(sums) for sums in found if sums is not None]

    def extended(self, space: Space, known: Floats, tolerance: float) -> Job[Statistics]:
        """The statistics of a space whose first terms have the Gram matrix `known`, which is not summed again."""
        if self.moments is not None or self.serial is not None:
            return (yield from self.statistics([space], tolerance))[0]
        sums = self._adjusted((yield from self.tally([partial(_add_rows, space, self.factors, known=len(known))]))[0])
        sums.gram[: len(known), : len(known)] = known
        return sums

    def sketch(self, space: Space) -> Job[Statistics]:
        """Statistics whose Gram matrix is only the sample's, so that their cost is linear in the terms.

        Where y holds the residuals of a fit, they are good enough to pick further terms by.
        """
        few = finish(self.only(self.sample).statistics([space]))[0]
        unseen = np.diag(few.gram.diagonal()) * (0.1 / few.count)  # other rows may fall where the sample has none
        return (yield from self.extended(space, (few.gram + unseen) * (self.effective_count / few.count), 1e-3))

    def _adjusted(self, sums: Statistics | LevelSums) -> Statistics:
        plain = sums.absorbed(self.factors) if isinstance(sums, LevelSums) else sums
        return plain.padded(self.slack).discounted(self.copies)

    def level_sums(self) -> Job[LevelSums]:
        sums: LevelSums = (yield from self.tally([partial(_add_rows, NO_TERMS, self.factors)]))[0]
        return sums

    def residuals(self, blocks: Sequence[Block]) -> Rows:
        """The sample's residuals, less the level effects that the sample shows."""
        rows = _subtract(blocks, self.sample)
        if not self.factors:
            return rows
        effects = finish(self.only(rows).level_sums()).effects(self.factors)
        found = sum(values[rows.x[f.column].astype(int)] for f, (values, _) in zip(self.factors, effects, strict=True))
        return replace(rows, y=rows.y - found)

    def scores(self, residuals: Rows) -> Floats:
        """The rows' precision matrix times their residuals."""
        return self.serial.scores(residuals) if self.serial else residuals.weights * residuals.y


def _subtract(blocks: Sequence[Block], rows: Rows) -> Rows:
    return replace(rows, y=rows.y - total(blocks, rows.x))


def _some(share: float, keys: Keys | None, rows: Rows) -> Rows:
    if keys is not None:
        return rows[np.flatnonzero(keys.of_rows(rows) < share)]
    generator = np.random.default_rng(len(rows))
    return rows[generator.choice(len(rows), math.ceil(share * len(rows)), replace=False, shuffle=False)]


def _add_rows(space: Space, factors: tuple[Factor, ...], rows: Rows, so_far: Any, known: int = 0) -> Any:
    return plus(so_far, LevelSums.of(space, rows, factors, known) if factors else accumulate(space, rows, known))
