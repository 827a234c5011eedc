"""The sums that a frozen model gathers from rows, in a form that adds and saves."""

from dataclasses import dataclass, replace
from operator import add, or_

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.support import Spread
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.sums import Sums
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import CONSTANT


@dataclass(frozen=True)
class SpaceSums:
    """The statistics of one space and, with level effects, ZᵀW[Φ y 1] and the entries of ZᵀWZ."""

    plain: Sums
    totals: Floats | None = None
    places: Integers | None = None
    overlap: Floats | None = None

    @classmethod
    def of(cls, sums: LevelSums) -> "SpaceSums":
        from scipy import sparse

        entries = sparse.coo_array(sums.overlap)
        return cls(sums.plain, sums.totals, np.array([entries.row, entries.col], np.int64), entries.data)

    @property
    def levels(self) -> LevelSums:
        from scipy import sparse

        assert self.totals is not None and self.places is not None  # noqa: PT018
        overlap = sparse.csr_array((self.overlap, tuple(self.places)), shape=(len(self.totals),) * 2)
        return LevelSums(self.plain, overlap, self.totals)

    def __add__(self, other: "SpaceSums") -> "SpaceSums":
        return SpaceSums(self.plain + other.plain) if self.totals is None else SpaceSums.of(self.levels + other.levels)

    def absorbed(self, factors: tuple[Factor, ...]) -> Sums:
        return self.levels.absorbed(factors) if factors else self.plain

    def over(self, unit: float) -> "SpaceSums":
        """With all weights divided by `unit`."""
        plain = replace(self.plain.discounted(unit), count=self.plain.count)
        if self.totals is None or self.overlap is None:
            return SpaceSums(plain)
        return SpaceSums(plain, self.totals / unit, self.places, self.overlap / unit)


@dataclass(frozen=True)
class Totals:
    """`outputs[output][power][space]`, for each power in `noise_powers` and space in `frozen_spaces`."""

    outputs: tuple[tuple[tuple[SpaceSums, ...], ...], ...]
    histograms: tuple[Floats, ...]  # of each column, on `bin_edges`
    ends: Floats  # (2, columns)
    products: Floats  # of 1 and the columns, each measured from its frozen median
    weight: float  # of all the rows, as it was given
    unbounded: tuple[bool, ...]  # whether each output has left the bounds that its mean was held within

    @property
    def rows(self) -> int:
        return int(self.outputs[0][0][-1].plain.count)

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows

    def __add__(self, other: "Totals") -> "Totals":
        outputs = tuple(
            tuple(tuple(map(add, *spaces)) for spaces in zip(*powers, strict=True))
            for powers in zip(self.outputs, other.outputs, strict=True)
        )
        return Totals(
            outputs,
            tuple(map(add, self.histograms, other.histograms)),
            np.array([np.minimum(self.ends[0], other.ends[0]), np.maximum(self.ends[1], other.ends[1])]),
            self.products + other.products,
            self.weight + other.weight,
            tuple(map(or_, self.unbounded, other.unbounded)),
        )


def noise_powers(fit: Fit, model: Model) -> tuple[int, ...]:
    """The powers of the noise function that weigh the rows: none, precision, and variance for a sandwich."""
    return (0,) if model.noise.shape is None else (0, -2, 2) if fit.method == "projection" else (0, -2)


def frozen_spaces(model: Model) -> list[Space]:
    """The space of each fit in the model, then the constant."""
    return [*(member.block.space for member in model.members), CONSTANT]


def bin_edges(spread: Spread) -> Floats:
    assert spread.quantiles is not None
    return np.unique([*spread.quantiles, *np.linspace(*spread.reach, 257), *np.ravel(spread.gaps)])


@dataclass(frozen=True)
class Pool:
    """A frozen model, and the totals of the rows added to it."""

    frozen: Fit
    totals: Totals | None = None

    def __post_init__(self) -> None:
        if self.totals is None:
            return
        fit, levels = (
            self.frozen,
            [sum(factor.levels for factor in model.factors) for model in self.frozen.models],
        )
        wanted = [
            [[(len(space), (count, len(space) + 2) if count else None) for space in frozen_spaces(model)]]
            * len(noise_powers(fit, model))
            for model, count in zip(fit.models, levels, strict=True)
        ]
        found = [
            [[(len(part.plain.cross), getattr(part.totals, "shape", None)) for part in parts] for parts in powers]
            for powers in self.totals.outputs
        ]
        bins = [len(bin_edges(s)) + 1 if s.shares is None else len(s.shares) for s in fit.support.spreads]
        if (
            found != wanted
            or len(self.totals.unbounded) != len(fit.models)
            or not self.totals.weight > 0
            or [len(counts) for counts in self.totals.histograms] != bins
            or (self.totals.ends.shape, self.totals.products.shape) != ((2, len(bins)), (len(bins) + 1,) * 2)
        ):
            raise ValueError("the sums do not match the frozen model")
