"""What an estimator sees of the data: a sample, and the statistics of any space over all rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.cells import Cells
from basisfit.bases.quadrature import graded
from basisfit.passes.jobs import Job, Request, Response, Step, finish, plus
from basisfit.passes.keys import Keys
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.moments import Grid, Moments
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows, Sums, accumulate
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block, total
from basisfit.spaces.clock import Clock
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace

GRID_TOLERANCE = 1e-3  # the relative error of sums from local moments that shrinkage does not notice
_WORTH_THINNING = 0.6  # the most of the rows that a thinned pass keeps
_PLANE_WORK = 4e6  # rows times functions, from which local moments in a plane cost less than a pass of those functions
_PLANE_INTERVALS = 56  # along a column whose functions have no knots

NO_TERMS = TensorSpace((), np.zeros((0, 0), int))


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
    clocks: dict[int, Clock] = field(default_factory=dict)  # of the dates
    levels: dict[int, int] = field(default_factory=dict)  # of every category, used or not
    weighted: bool = False  # whether the user gave weights
    order: int | None = None  # a further column, which is no input, that gives the rows' times

    @property
    def used(self) -> tuple[int, ...]:
        return (*self.smooth, *self.flags, *self.categories)

    def none(self) -> "Variables":
        return replace(self, smooth=(), dates=(), flags=(), categories={})


@dataclass(frozen=True)
class Data:
    """The rows of one output. If they are `complete`, the sample holds them all and no job asks for a pass."""

    sample: Rows
    count: int
    variables: Variables
    response: Response
    complete: bool
    factors: tuple[Factor, ...] = ()
    serial: Serial | None = None  # needs a complete sample, and no factors but those of its groups
    copies: float = 1.0  # how many rows carry the information of one
    slack: float = 0.0  # noise variance that the weights allow for, and that the rows do not show
    noise: float | None = None  # the variance of a row of weight 1, where the likelihood gives it
    keys: Keys | None = None
    moments: Moments | None = field(default=None, repr=False)

    @property
    def effective_count(self) -> float:
        return self.count / self.copies

    def sampled(self, limit: int) -> "Data":
        """A complete data of at most `limit` rows."""
        if self.complete and self.count <= limit:
            return self
        return self.only(self.sample.thinned(limit))

    def only(self, rows: Rows) -> "Data":
        return replace(self, sample=rows, count=len(rows), complete=True, copies=1.0, moments=None)

    def then(self, step: Step) -> "Data":
        """The data whose rows have all gone through one more step."""
        sample = step(self.sample)
        count = len(sample) if self.complete else self.count
        return replace(self, sample=sample, count=count, response=self.response.then(step), moments=None)

    @property
    def in_hand(self) -> bool:
        """Whether sums need no pass, as the sample or local moments hold all that they take."""
        return self.complete or self.moments is not None

    def thinned(self, count: int) -> "Data":
        """The data whose passes keep about so many rows, drawn by their keys or else at random."""
        if self.complete or count > _WORTH_THINNING * self.count:
            return self
        first: Step = partial(_some, count / self.count, self.keys)  # which spares the other steps
        response = replace(self.response, steps=(first, *self.response.steps))
        return replace(self, count=count, response=response, moments=None)

    def minus(self, blocks: Sequence[Block]) -> "Data":
        """The data of the residuals."""
        return self.then(partial(_subtract, tuple(blocks)))

    def tally(self, tallies: Sequence[Any]) -> Job[list[Any]]:
        if self.complete:
            return [tally(self.sample, None) for tally in tallies]
        return (yield Request(self.response, tallies))

    def gridded(self, grid: Grid) -> Job["Data"]:
        """The data that answers from one pass of local moments wherever they suffice."""
        if self.complete or self.factors:
            return self
        return replace(self, moments=(yield from self.tally([grid.add]))[0])

    def worth_gridding(self, spaces: Sequence[Space]) -> bool:
        """Whether the spaces lie along one or two inputs, and local moments would cost less than their own pass."""
        columns, work = len(self.variables.used), self.count * sum(map(len, spaces))
        flat = columns <= 2 and not (self.complete or self.factors or any(not space.separable for space in spaces))
        return flat and (columns == 1 or work > _PLANE_WORK)

    def gridded_for(self, spaces: Sequence[Space]) -> Job["Data"]:
        """With local moments that resolve these spaces, where that is worth while."""
        if not self.worth_gridding(spaces):
            return self
        columns = self.variables.used
        axes = [axis for space in spaces for axis in space.axes]
        return (yield from self.gridded(Grid(columns, tuple(self._cells(axes, column) for column in columns))))

    def _cells(self, axes: list[Axis], column: int) -> Cells:
        """Cells along a column on which splines, or the indicators of codes, are polynomials."""
        if column not in self.variables.smooth:
            return Cells(np.arange(self.variables.categories.get(column, 1) + 1.0))
        marginal = self.variables.marginals[column]
        own = (a.basis.breaks(a.size) for a in axes if a.coordinate == marginal.clamped)
        knots = np.concatenate([np.empty(0), *own])
        return marginal.cells(knots) if len(knots) else Cells(graded(*marginal.ends, _PLANE_INTERVALS))

    def quadrature(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Points along one input, with their weights for 1, for y and for y²."""
        if self.moments is not None:
            return self.moments.quadrature()
        rows, share = self.sample, self.count / len(self.sample)
        weighted = share * rows.weights * rows.y
        return rows.x, share * rows.weights, weighted, weighted * rows.y

    def sums(self, spaces: Sequence[Space], tolerance: float = 1e-6) -> Job[list[Sums]]:
        """With the level effects and serial correlation allowed for. `tolerance` is the grid's to meet."""
        if self.serial is not None:
            return [self._adjusted(self.serial.sums(space, self.sample, self.factors)) for space in spaces]
        found = [self.moments.sums(space, tolerance) if self.moments else None for space in spaces]
        if wanted := [i for i, sums in enumerate(found) if sums is None]:
            totals = yield from self.tally([partial(_add_rows, spaces[i], self.factors) for i in wanted])
            for i, sums in zip(wanted, totals, strict=True):
                found[i] = sums
        return [self._adjusted(sums) for sums in found if sums is not None]

    def extended(self, space: Space, known: tuple[Space, Floats] | None, tolerance: float) -> Job[Sums]:
        """The sums of a space. `known` is another with its Gram matrix, whose entries are not summed again."""
        if known is None or self.moments is not None or self.serial is not None:
            return (yield from self.sums([space], tolerance))[0]
        places = known[0].places_of(space)
        order, shared = np.argsort(places < 0, kind="stable"), places[places >= 0]
        sums = yield from self.partial_sums(space.subspace(order), len(shared))
        sums.gram[: len(shared), : len(shared)] = known[1][shared][:, shared]
        return sums.of_functions(np.argsort(order))

    def partial_sums(self, space: Space, known: int) -> Job[Sums]:
        """Sums whose Gram matrix may be wrong among the first `known` functions, which saves summing it."""
        if self.serial is not None:
            return (yield from self.sums([space]))[0]
        return self._adjusted((yield from self.tally([partial(_add_rows, space, self.factors, known=known)]))[0])

    def sketch(self, space: Space) -> Job[Sums]:
        """Sums whose Gram matrix is only the sample's, so that their cost is linear in the terms.

        Where y holds the residuals of a fit, they are good enough to pick further terms by.
        """
        few = finish(self.only(self.sample).sums([space]))[0]
        unseen = np.diag(few.gram.diagonal()) * (0.1 / few.count)  # other rows may fall where the sample has none
        return (
            yield from self.extended(
                space, (space, (few.gram + unseen) * (self.effective_count / few.count)), GRID_TOLERANCE
            )
        )

    def _adjusted(self, sums: Sums | LevelSums) -> Sums:
        plain = sums.absorbed(self.factors) if isinstance(sums, LevelSums) else sums
        return replace(plain.padded(self.slack).discounted(self.copies), noise=self.noise)

    def level_sums(self) -> Job[LevelSums]:
        if self.serial is None:
            sums = (yield from self.tally([partial(_add_rows, NO_TERMS, self.factors)]))[0]
        else:
            sums = self.serial.sums(NO_TERMS, self.sample, self.factors)
        assert isinstance(sums, LevelSums)
        return replace(sums, plain=replace(sums.plain, noise=self.noise))

    def residuals(self, blocks: Sequence[Block]) -> Rows:
        """The sample's residuals, less the level effects that the sample shows."""
        rows = _subtract(blocks, self.sample)
        if not self.factors:
            return rows
        effects = finish(self.only(rows).level_sums()).effects(self.factors)
        pairs = zip(self.factors, effects, strict=True)
        found = sum(values[rows.x[one.column].astype(int)] * one.multipliers(rows.x) for one, (values, _) in pairs)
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
