"""The fitted function of one output, and the facts about its fit."""

from dataclasses import dataclass, field, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods import Gaussian, Likelihood, Logit
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.member import Member
from basisfit.model.noise import Noise
from basisfit.model.solution import Limit
from basisfit.model.support import Support
from basisfit.passes.levels import Factor, shared_variance
from basisfit.spaces.block import Block, total, total_variance
from basisfit.terms.constraints import Constraint
from basisfit.terms.formula import Kind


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
    deviance: float | None = None  # for each row; this and the rest are for families other than the Gaussian
    deviance_explained: float | None = None
    calibration: tuple[tuple[float, float], ...] = ()  # the predicted and the observed mean, in groups of rows
    forecasts: tuple[tuple[float, float], ...] = ()  # how far ahead, and the predictor's RMSE from rolling origins


@dataclass(frozen=True)
class Stated:
    """A term of the formula. A plain one has `coefficients`: names for the unpenalised functions from `first` on."""

    label: str
    kind: Kind
    sets: tuple[tuple[int, ...], ...]  # of inputs: its main effects and interactions
    p_value: float | None = None  # of any other kind, for having no effect
    coefficients: tuple[str, ...] = ()
    first: int = 0
    unit: float = 1.0  # of those functions, in the inputs' own
    freedom: float = 1.0  # of their errors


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
    drift: tuple[float, ...]  # for each column, the error that each width of distance from the data adds
    rows: int
    dimension: float  # effective
    limit: Limit
    quality: Quality
    selection: Selection | None = None
    determined_by: tuple[str, ...] = ()  # inputs that alone nearly give y away, as a second output would
    notes: tuple[str, ...] = ()
    support: Support | None = None  # of its own rows, if it lacks some that other outputs have
    missing_codes: tuple[float, ...] = ()  # values of y, such as -999, that were taken for gaps
    likelihood: Likelihood = field(default_factory=Gaussian)
    bias: float = 0.0  # the typical size of what the terms cannot express
    checks: tuple[str, ...] = ()  # those that the residuals failed, in words
    information: float = 1.0  # the unit of the working rows' weights
    stated: tuple[Stated, ...] = ()
    fixed: bool = False  # whether it has no terms but those
    constraints: tuple[Constraint, ...] = ()
    corrections: tuple[Block, ...] = ()  # that give it their shapes

    @property
    def linearisation(self) -> Linearisation:
        """At the model's own predictor, and before any calibration, as it was fitted."""
        likelihood = (
            replace(self.likelihood, link=Logit()) if isinstance(self.likelihood.link, Logit) else self.likelihood
        )
        at = Linearisation(likelihood, self.centre, self.scale, self.information)
        return replace(at, predictor=at.unscaled(self.blocks), dispersion=self.noise.level**2 * at.noise_unit)

    @property
    def blocks(self) -> list[Block]:
        return [*(member.block for member in self.members), *self.levels, *self.offsets, *self.tails, *self.corrections]

    @property
    def error_blocks(self) -> list[Block]:
        return [*self.blocks, *self.errors]

    def __call__(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The predictor, or its derivative in one column."""
        values = total(self.blocks, x, column, order)
        values *= self.scale
        return values if order else values + self.centre

    def mean(self, x: Floats) -> Floats:
        """That of y, for one unit of exposure."""
        return self.likelihood.link.mean(self(x))

    def noise_variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        """That of y about `mean` times the exposure, at the typical noise level, less what a group shares."""
        dispersion = (self.scale * self.noise.level) ** 2 * self.information
        return dispersion * exposure * self.likelihood.variance(mean, exposure)

    @property
    def typical_noise_variance(self) -> float:
        """At the predictor's centre, for one unit of exposure."""
        return float(self.noise_variance(self.likelihood.link.mean(np.array([self.centre])))[0])

    def group_std(self, x: Floats) -> Floats:
        """How far the predictor of a new group lies from the population's."""
        curves = self.noise.level**2 * shared_variance([factor for factor in self.factors if factor.along], x)
        return self.scale * np.sqrt(self.noise.group_level**2 + curves)

    def standard_error(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        return self.scale * np.sqrt(total_variance(self.error_blocks, x, column, order))
