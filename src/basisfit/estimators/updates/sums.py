"""The sums that a frozen model gathers from rows, in a form that adds and saves."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.noise import relative_noise
from basisfit.model.support import Spread
from basisfit.passes import statistics
from basisfit.passes.jobs import Response
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.statistics import Rows, accumulate
from basisfit.spaces.block import Block, total
from basisfit.spaces.space import Space
from basisfit.tables.encoding import refuse
from basisfit.tables.table import Batch

_REMEDY = "so the frozen model cannot represent it; fit again on all the rows"


@dataclass(frozen=True)
class SpaceSums:
    """The statistics of one space and, with level effects, ZᵀW[Φ y 1] and the entries of ZᵀWZ."""

    plain: statistics.Statistics
    totals: Floats | None = None
    places: Integers | None = None
    overlap: Floats | None = None

    @classmethod
    def of(cls, sums: LevelSums) -> "SpaceSums":
        entries = sums.overlap.tocoo()
        return cls(sums.plain, sums.totals, np.array([entries.row, entries.col], np.int64), entries.data)

    @property
    def levels(self) -> LevelSums:
        from scipy import sparse

        assert self.totals is not None and self.places is not None  # noqa: PT018
        overlap = sparse.csr_array((self.overlap, tuple(self.places)), shape=(len(self.totals),) * 2)
        return LevelSums(self.plain, overlap, self.totals)

    def __add__(self, other: "SpaceSums") -> "SpaceSums":
        return SpaceSums(self.plain + other.plain) if self.totals is None else SpaceSums.of(self.levels + other.levels)

    def absorbed(self, factors: tuple[Factor, ...]) -> statistics.Statistics:
        return self.levels.absorbed(factors) if factors else self.plain

    def over(self, unit: float) -> "SpaceSums":
        """With all weights divided by `unit`."""
        plain = replace(self.plain.discounted(unit), count=self.plain.count)
        if self.totals is None or self.overlap is None:
            return SpaceSums(plain)
        return SpaceSums(plain, self.totals / unit, self.places, self.overlap / unit)


@dataclass(frozen=True)
class Sums:
    """`outputs[output][power][space]`, for each power in `noise_powers` and space in `frozen_spaces`."""

    outputs: tuple[tuple[tuple[SpaceSums, ...], ...], ...]
    histograms: tuple[Floats, ...]  # of each column, on `bin_edges`
    ends: Floats  # (2, columns)
    products: Floats  # of 1 and the columns, each measured from its frozen median

    @property
    def rows(self) -> int:
        return int(self.outputs[0][0][-1].plain.count)

    @property
    def mean_weight(self) -> float:
        return float(self.outputs[0][0][-1].plain.gram[0, 0]) / self.rows

    def __add__(self, other: "Sums") -> "Sums":
        outputs = tuple(
            tuple(tuple(map(add, *spaces)) for spaces in zip(*powers, strict=True))
            for powers in zip(self.outputs, other.outputs, strict=True)
        )
        ends = np.array([np.minimum(self.ends[0], other.ends[0]), np.maximum(self.ends[1], other.ends[1])])
        return Sums(outputs, tuple(map(add, self.histograms, other.histograms)), ends, self.products + other.products)


def noise_powers(fit: Fit, model: Model) -> tuple[int, ...]:
    """The powers of the noise function that weigh the rows: none, precision, and variance for a sandwich."""
    return (0,) if model.noise.shape is None else (0, -2, 2) if fit.method == "projection" else (0, -2)


def frozen_spaces(model: Model) -> list[Space]:
    """The space of each fit in the model, then the constant."""
    return [*(block.space for block in model.blocks[: len(model.shares)]), Block.constant(0).space]


def held_blocks(model: Model) -> list[Block]:
    """The continuation beyond the data, which is not refitted."""
    return [block for block in model.blocks if block.root is None]


def bin_edges(spread: Spread) -> Floats:
    assert spread.quantiles is not None
    return np.unique([*spread.quantiles, *np.linspace(*spread.reach, 257), *np.ravel(spread.gaps)])


def gather(fit: Fit, batch: Batch, outputs: tuple[str, ...], weight: str | None) -> Sums | None:
    x, weights = replace(fit.layout, weight=weight, mean_weight=1.0).read(batch)
    if not (used := weights > 0).any():
        return None
    histograms = []
    for column, (spread, values) in enumerate(zip(fit.support.spreads, x, strict=True)):
        check = partial(refuse, batch, fit.encoding.inputs[fit.encoding.sources[column]].name)
        check(np.isnan(values) & used, f"the value is missing (NaN), as none was in training, {_REMEDY}")
        if spread.shares is not None:
            check((values < 0) & used, f"the label was not seen in training, {_REMEDY}")
            histograms.append(np.bincount(values[used].astype(int), minlength=len(spread.shares)).astype(float))
            continue
        low, high = _domain(fit, column)
        check(((values < low) | (values > high)) & used, f"the value is outside the model's range, {_REMEDY}")
        edges = bin_edges(spread)
        histograms.append(np.bincount(np.searchsorted(edges, values[used]), minlength=len(edges) + 1).astype(float))
    sums = []
    for name, model in zip(outputs, fit.models, strict=True):
        rows = Response(name, model.centre, model.scale).rows(batch, x, weights)
        rows = replace(rows, y=rows.y - total(held_blocks(model), rows.x))
        noise = relative_noise(model.noise.shape, rows.x)
        weighed = [replace(rows, weights=rows.weights * noise**power) for power in noise_powers(fit, model)]
        sums.append(tuple(tuple(_space_sums(space, some, model) for space in frozen_spaces(model)) for some in weighed))
    x, medians = x[:, used], np.array([spread.at(np.full(1, 0.5)) for spread in fit.support.spreads])
    centred = np.vstack([np.ones(x.shape[1]), x - medians])
    return Sums(tuple(sums), tuple(histograms), np.array([x.min(axis=1), x.max(axis=1)]), centred @ centred.T)


def _space_sums(space: Space, rows: Rows, model: Model) -> SpaceSums:
    if model.factors:
        return SpaceSums.of(LevelSums.of(space, rows, model.factors))
    return SpaceSums(accumulate(space, rows))


def _domain(fit: Fit, column: int) -> tuple[float, float]:
    """Where the spaces still vary: the domain of a given basis, or else the reach of the first design."""
    low, high = -np.inf, np.inf
    axes = [axis for model in fit.models for space in frozen_spaces(model) for axis in space.axes]
    for axis in (axis for axis in axes if column in axis.coordinate.columns and not axis.basis.periodic):
        (loc, scale), (start, stop) = axis.basis.placement, axis.basis.window
        clamped = any(bend.high < 1e300 for bend in axis.coordinate.bends)
        ends = (
            fit.support.spreads[column].reach
            if clamped
            else (loc + (start - 1e-9) * scale, loc + (stop + 1e-9) * scale)
        )
        low, high = max(low, ends[0]), min(high, ends[1])
    return low, high
