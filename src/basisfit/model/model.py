"""The fitted function of one output, and the facts about its fit."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods import LIKELIHOODS, Gaussian, Likelihood
from basisfit.model.member import Member
from basisfit.model.noise import Noise
from basisfit.model.solution import Limit
from basisfit.model.support import Support
from basisfit.passes.levels import Factor
from basisfit.spaces.block import Block, total, total_variance


@dataclass(frozen=True)
class Selection:
    """The projection that was selected, and the models of its chain by rank."""

    family: str
    shape: str
    dimensions: tuple[int, ...]
    noise_variance: float
    ranks: tuple[int, ...]
    criteria: tuple[float, ...]
    admitted: tuple[bool, ...]

    def __post_init__(self) -> None:
        if not len(self.ranks) == len(self.criteria) == len(self.admitted):
            raise ValueError("the selection path needs a criterion and a verdict for each rank")


@dataclass(frozen=True)
class Quality:
    """Out-of-sample figures, in the units of y, with the smoothing held fixed."""

    scheme: str
    rmse: float
    r_squared: float


@dataclass(frozen=True)
class Model:
    """The predictor is centre + scale · Σ blocks(x), for encoded x of shape (columns, rows).

    Blocks and noise are in units of `scale`. The likelihood's link turns the predictor into the mean of y.
    """

    name: str
    centre: float
    scale: float
    members: tuple[Member, ...]
    levels: tuple[Block, ...]  # the effects of each factor that is not a group
    offsets: tuple[Block, ...]  # the outliers' share of the mean
    tails: tuple[Block, ...]  # lines that begin beyond the data
    errors: tuple[Block, ...]  # zero functions, with further errors
    factors: tuple[Factor, ...]  # the categories whose effects are blocks of their own, and any group
    noise: Noise
    drift: float  # the error that each width of distance from the data adds, in spreads of the signal
    rows: int
    dimension: float  # effective
    limit: Limit
    quality: Quality
    selection: Selection | None = None
    determined_by: tuple[str, ...] = ()  # inputs that alone nearly give y away, as a second output would
    notes: tuple[str, ...] = ()
    support: Support | None = None  # of its own rows, if it lacks some that other outputs have
    missing_codes: tuple[float, ...] = ()  # values of y, such as -999, that were taken for gaps
    family: str = Gaussian.name

    def __post_init__(self) -> None:
        if self.family not in LIKELIHOODS:
            raise ValueError(f"the likelihood {self.family!r} is not known: upgrade basisfit")

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.family]

    @property
    def blocks(self) -> list[Block]:
        return [*(member.block for member in self.members), *self.levels, *self.offsets, *self.tails, *self.errors]

    def __call__(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The predictor, or its derivative in one column."""
        values = total(self.blocks, x, column, order)
        values *= self.scale
        return values if order else values + self.centre

    def standard_error(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        return self.scale * np.sqrt(total_variance(self.blocks, x, column, order))
