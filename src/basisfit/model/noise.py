"""What a model knows of its noise: the level, the distribution, and what rows share."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Shape
from basisfit.likelihoods.noise_function import kurtosis
from basisfit.likelihoods.scatter import Scatter
from basisfit.passes.serial import Serial

# The probabilities at which the quantiles of the standardised noise are kept.
_LOG_ODDS = np.linspace(-9, 9, 73)
PROBABILITIES = 1 / (1 + np.exp(-_LOG_ODDS))
_JARQUE_BERA = 7.0  # Gaussian residuals exceed it 3% of the time
_TAIL = 8  # values that give the rate of each tail


@dataclass(frozen=True)
class Weighting:
    """A row of weight w has w to the power `excess` times the variance that a precision would give it.

    That multiplies the variance of a weighted fit by Kish's `design_effect`.
    """

    excess: float = 0.0
    design_effect: float = 1.0


@dataclass(frozen=True, eq=False)
class Noise:
    """A working row of weight 1 has noise of standard deviation `level` · exp(`shape`(x))."""

    level: float
    freedom: float  # the degrees of freedom of that estimate
    shape: Shape | None = None
    quantiles: Floats | None = None  # of the normal scores, or of the scatter's q, unless those are standard normal
    group_level: float = 0.0  # the standard deviation of what a group's rows share
    serial: Serial | None = None
    scatter: Scatter | None = None
    known: bool = False  # whether the likelihood gave the level
    design_effect: float = 1.0  # of the weights

    def __post_init__(self) -> None:
        if (
            self.level < 0
            or min(self.freedom, self.design_effect) < 1
            or (self.quantiles is not None and self.quantiles.shape != PROBABILITIES.shape)
        ):
            raise ValueError("the noise needs a level and a quantile for each probability")

    def quantile(self, score: Floats) -> Floats:
        """That of the table at a normal score. Beyond its ends, each tail goes on exponentially."""
        from scipy.special import log_ndtr, ndtr

        if (table := self.quantiles) is None:
            return score
        beyond = np.maximum(np.abs(log_ndtr(score) - log_ndtr(-score)) - _LOG_ODDS[-1], 0) / np.diff(_LOG_ODDS)[0]
        steps = np.where(score < 0, table[0] - table[1], table[-1] - table[-2])
        return np.asarray(np.interp(ndtr(score), PROBABILITIES, table) + beyond * steps)


def passes_for_normal(standard: Floats) -> bool:
    """By the skewness and kurtosis of values of unit variance."""
    count, skewness = len(standard), np.mean(standard**2 * standard)
    return count < 20 or bool(count * (skewness**2 / 6 + (kurtosis(standard) - 3) ** 2 / 24) < _JARQUE_BERA)


def noise_quantiles(standard: Floats) -> Floats:
    """At PROBABILITIES."""
    count = len(standard)
    ordered = np.sort(standard)
    ranks = np.arange(1, count + 1) / (count + 1)
    quantiles = np.interp(PROBABILITIES, ranks, ordered)
    # Beyond the sample, each tail goes on exponentially at the rate of its last few values.
    below, above = ordered[_TAIL] - ordered[:_TAIL].mean(), ordered[-_TAIL:].mean() - ordered[-_TAIL - 1]
    excess = np.log(np.maximum(ranks[0] / PROBABILITIES, 1))
    return np.asarray(quantiles - below * excess + above * excess[::-1])
