"""Where the training data lie, described without keeping any row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.data import Variables
from basisfit.spaces.clock import Clock
from basisfit.spaces.marginal import Marginal
from basisfit.tables.encoding import UNSEEN, Encoding

_CELLS = 32
_PAIRED = 16  # the most inputs whose pairs are examined
_STAND_INS = 32  # values over which an input is averaged where a row lacks it
_UNSEEN_PHASE = 0.5  # its distance from the data, in their widths
_ROWS_IN_A_SLOT = 5  # for an hour or a weekday to be empty beyond chance
_RANKS = np.linspace(0, 1, 129)


@dataclass(frozen=True, eq=False)
class Spread:
    """One encoded column. Numbers have `quantiles` at equal steps; codes and flags have `shares`."""

    quantiles: Floats | None = None
    shares: Floats | None = None
    gaps: tuple[tuple[float, float], ...] = ()  # stretches with no data, less the reach of the data beside them
    width: float = 1.0  # of the bulk: the unit of distance
    reach: tuple[float, float] = (0.0, 0.0)  # where further rows from the same design may fall

    def __post_init__(self) -> None:
        values = self.shares if self.quantiles is None else self.quantiles
        if values is None or values.ndim != 1 or not len(values) or not self.width > 0:
            raise ValueError("a column needs quantiles or shares, and a positive width")

    def ranks(self, values: Floats) -> Floats:
        """From 0 to 1; tied values get the middle of their ranks."""
        assert self.quantiles is not None
        steps = np.linspace(0, 1, len(self.quantiles))
        return (np.interp(values, self.quantiles, steps) + np.interp(-values, -self.quantiles[::-1], steps[::-1])) / 2

    def at(self, ranks: Floats) -> Floats:
        """The values at these ranks, which follow the column's distribution if the ranks are uniform."""
        if self.quantiles is not None:
            return np.interp(ranks, np.linspace(0, 1, len(self.quantiles)), self.quantiles)
        assert self.shares is not None
        return np.minimum(np.searchsorted(np.cumsum(self.shares), ranks), len(self.shares) - 1).astype(float)

    def distance(self, values: Floats) -> Floats:
        if self.quantiles is None:
            return np.asarray(values == UNSEEN, dtype=float)
        distance = np.maximum(np.maximum(self.quantiles[0] - values, values - self.quantiles[-1]), 0)
        for start, stop in self.gaps:
            distance = np.maximum(distance, np.minimum(values - start, stop - values))
        return np.asarray(distance / self.width)


@dataclass(frozen=True, eq=False)
class Pair:
    """How far each cell of a grid over two columns' ranks lies outside the region that the data cover."""

    first: int
    second: int
    distances: Floats

    def __post_init__(self) -> None:
        if self.distances.shape != (_CELLS, _CELLS):
            raise ValueError(f"a pair of inputs needs a grid of {_CELLS} by {_CELLS}")


@dataclass(frozen=True)
class Phases:
    """The stretches of each day or week that a date never falls in, such as nights or weekends, in local days."""

    column: int
    clock: Clock
    period: float
    unseen: tuple[tuple[float, float], ...]  # one may run on into the next period

    def distance(self, values: Floats) -> Floats:
        local = self.clock.local(values)
        inside = [(local - start) % self.period < stop - start for start, stop in self.unseen]
        return np.asarray(_UNSEEN_PHASE * np.any(inside, axis=0))


@dataclass(frozen=True, eq=False)
class Support:
    """`correlations` are between the normal scores of the columns' ranks, and of codes as they are."""

    spreads: tuple[Spread, ...]
    pairs: tuple[Pair, ...]
    correlations: Floats
    phases: tuple[Phases, ...] = ()

    def __post_init__(self) -> None:
        numbers = {j for j, spread in enumerate(self.spreads) if spread.quantiles is not None}
        paired = {column for pair in self.pairs for column in (pair.first, pair.second)}
        paired |= {phases.column for phases in self.phases}
        if self.correlations.shape != (len(self.spreads),) * 2 or not paired <= numbers:
            raise ValueError("the support does not match its columns")

    @cached_property
    def stand_ins(self) -> Floats:
        """(columns, count) values that follow each number's distribution. Labels get the overall effect."""
        generator = np.random.default_rng(0)
        return np.array(
            [
                np.full(_STAND_INS, UNSEEN)
                if spread.quantiles is None
                else spread.at((generator.permutation(_STAND_INS) + 0.5) / _STAND_INS)
                for spread in self.spreads
            ]
        )

    def distance(self, x: Floats, scales: Sequence[float] | None = None) -> Floats:
        """Zero where the data support a query; otherwise about how far it is from them, in widths of the data.

        With `scales`, a distance along each column is multiplied by its own.
        """
        distance, scales = np.zeros(x.shape[1]), scales or [1.0] * len(x)
        for spread, values, scale in zip(self.spreads, x, scales, strict=True):
            np.maximum(distance, scale * spread.distance(values), out=distance)
        paired = {column for pair in self.pairs for column in (pair.first, pair.second)}
        cells = {column: _cell(self.spreads[column].ranks(x[column])) for column in paired}
        for phases in self.phases:
            np.maximum(distance, max(1.0, *scales) * phases.distance(x[phases.column]), out=distance)
        for pair in self.pairs:
            scale = max(scales[pair.first], scales[pair.second])
            np.maximum(
                distance, scale * pair.distances[cells[pair.first], cells[pair.second]].astype(float), out=distance
            )
        return distance


def _cell(ranks: Floats) -> np.ndarray:
    return np.asarray(np.minimum((ranks * _CELLS).astype(int), _CELLS - 1))


def describe_support(x: Floats, encoding: Encoding, variables: Variables, matter: set[int]) -> Support:
    """From the sample. Only the columns that `matter` to the fit are examined in pairs."""
    x, spreads = x[: len(encoding.sources)], []
    for column, values in enumerate(x):
        if column in variables.marginals:
            spreads.append(_numeric_spread(variables.marginals[column]))
        else:
            levels = encoding.inputs[column].level_count if column < len(encoding.inputs) else 2
            spreads.append(Spread(shares=np.bincount(values.astype(int), minlength=levels) / len(values)))
    phases = tuple(one for j, clock in variables.clocks.items() for one in _unseen_phases(j, clock, x[j]))
    if len(x) == 1:
        return Support(tuple(spreads), (), np.ones((1, 1)), phases)
    from scipy.special import ndtri

    ranks = {column: spreads[column].ranks(x[column]) for column in variables.marginals}
    scores = np.array([ndtri(np.clip(ranks[j], 0.002, 0.998)) if j in ranks else x[j] for j in range(len(x))])
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)
    correlations = scores @ scores.T
    np.fill_diagonal(correlations, 1)
    copies = {column for column in ranks if (np.abs(correlations[column, sorted(matter)]) > 0.999).any()}
    columns = sorted((matter | copies) & ranks.keys(), key=lambda j: -np.sum(correlations[j] ** 2))[:_PAIRED]
    cells = {column: _cell(ranks[column]) for column in columns}
    surprise = 5 + np.log(max(len(columns) * (len(columns) - 1) / 2, 1))  # chance then marks under 1% of new rows
    pairs = (_pair(first, second, cells, surprise) for first, second in combinations(sorted(columns), 2))
    return Support(tuple(spreads), tuple(pair for pair in pairs if pair.distances.any()), correlations, phases)


def _unseen_phases(column: int, clock: Clock, days: Floats) -> Iterator[Phases]:
    """Gaps between the hours of the day, or the days of the week, that occur, if they are long beside the others."""
    for period, slots in ((1.0, 24), (7.0, 7)):
        seen = np.unique(np.floor(clock.local(days) * (slots / period) + 1e-6) % slots)
        steps, width = np.diff(seen, append=seen[0] + slots), period / slots
        long = (steps > 2.5 * np.median(steps)) & (len(np.unique(days)) > _ROWS_IN_A_SLOT * slots)
        if len(seen) > 2 and long.any():
            ends = zip((seen[long] + 1).tolist(), (seen + steps)[long].tolist(), strict=True)
            yield Phases(column, clock, period, tuple((a * width - 1e-7, b * width - 1e-7) for a, b in ends))


def _numeric_spread(marginal: Marginal) -> Spread:
    ordered, values = marginal.ordered, marginal.distinct
    quantiles = marginal.unscaled(np.interp(_RANKS * (len(ordered) - 1), np.arange(len(ordered)), ordered))
    quantiles[[0, -1]] = marginal.ends
    width = marginal.bulk[1] - marginal.bulk[0] or 1.0
    steps, gaps = np.diff(values), []
    for place in np.flatnonzero(steps > 0.04 * width) if len(steps) > 2 else ():
        # A gap is a step far longer than those on its sparser side. Chance gives about log n times their mean.
        sides = [side for side in (steps[max(place - 6, 0) : place], steps[place + 1 : place + 7]) if len(side)]
        reach = (2 + np.log(len(steps)) / 2) * max(
            float(np.sort(side)[: max(len(side) - 1, 1)].mean()) for side in sides
        )
        if steps[place] > 2 * reach:
            start, stop = marginal.unscaled(np.array([values[place] + reach, values[place + 1] - reach]))
            gaps.append((float(start), float(stop)))
    low, high = marginal.unscaled(np.array(marginal.margins(1.0).reach)).tolist()
    return Spread(
        np.clip(quantiles, *marginal.ends), None, tuple(gaps), width / marginal.linear.weights[0], (low, high)
    )


def _pair(first: int, second: int, cells: dict[int, np.ndarray], surprise: float) -> Pair:
    """A cell is outside if it is farther from the data than it could be by chance with independent inputs."""
    counts = np.bincount(cells[first] * _CELLS + cells[second], minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    distances = np.zeros((_CELLS, _CELLS))
    if counts.all():
        return Pair(first, second, distances.astype(np.float32))
    index = np.arange(_CELLS)
    steps = np.abs(index[:, None] - index)
    along = np.where(counts[:, None, :] > 0, steps, _CELLS).min(axis=2)
    nearest = np.maximum(along[None], steps[:, :, None]).min(axis=1)
    # The rows that independence would put in the largest empty square around each cell.
    half = np.maximum(nearest - 1, 0)
    expected = np.full(counts.shape, 1 / counts.sum())
    for margin, place in ((counts.sum(axis=1), index[:, None]), (counts.sum(axis=0), index[None])):
        sums = np.append(0, np.cumsum(margin))
        expected *= sums[np.minimum(place + half + 1, _CELLS)] - sums[np.maximum(place - half, 0)]
    distances = np.where((expected > surprise) & (nearest > 1), half / _CELLS, 0)
    return Pair(first, second, distances.astype(np.float32))
