"""What a model knows of its noise: the level, the distribution, and what rows share."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.noise_function import Shape, kurtosis, relative_noise
from basisfit.passes.serial import Serial

# The probabilities at which the quantiles of the standardised noise are kept.
PROBABILITIES = 1 / (1 + np.exp(-np.linspace(-9, 9, 73)))
_JARQUE_BERA = 7.0  # Gaussian residuals exceed it 3% of the time
_TAIL = 8  # values that give the rate of each tail


@dataclass(frozen=True, eq=False)
class Noise:
    """A row of mean weight has noise of standard deviation `level` · exp(`shape`(x))."""

    level: float
    freedom: float  # the degrees of freedom of that estimate
    shape: Shape | None = None
    quantiles: Floats | None = None  # at PROBABILITIES, where the noise is plainly not Gaussian
    group_level: float = 0.0  # the standard deviation of what a group's rows share
    serial: Serial | None = None

    def __post_init__(self) -> None:
        if (
            self.level < 0
            or self.freedom < 1
            or (self.quantiles is not None and self.quantiles.shape != PROBABILITIES.shape)
        ):
            raise ValueError("the noise needs a level and a quantile for each probability")

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(np.hypot(self.level * relative_noise(self.shape, x), self.group_level))


def noise_quantiles(standard: Floats) -> Floats | None:
    """Quantiles of residuals of unit variance, or None where their skewness and kurtosis pass for Gaussian."""
    count, squares = len(standard), standard**2
    if count < 20 or count * (np.mean(squares * standard) ** 2 / 6 + (kurtosis(standard) - 3) ** 2 / 24) < _JARQUE_BERA:
        return None
    ordered = np.sort(standard)
    ranks = np.arange(1, count + 1) / (count + 1)
    quantiles = np.interp(PROBABILITIES, ranks, ordered)
    # Beyond the sample, each tail goes on exponentially at the rate of its last few values.
    below, above = ordered[_TAIL] - ordered[:_TAIL].mean(), ordered[-_TAIL:].mean() - ordered[-_TAIL - 1]
    excess = np.log(np.maximum(ranks[0] / PROBABILITIES, 1))
    return np.asarray(quantiles - below * excess + above * excess[::-1])
