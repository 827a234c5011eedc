"""What a likelihood is to the engine, and to the answers about a new observation.

A *rate* is y for each unit of exposure, and a *total* is y itself. `Rows.y` and a `mean` beside it are rates. A
distribution is of totals, and is given by their mean and variance. A *score* is a probability on the normal scale.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.likelihoods.links import Link
from basisfit.passes.sums import Rows

LARGEST_SCORE = 7.5  # beyond it, a probability cannot be told from 1


@dataclass(frozen=True)
class Likelihood(ABC):
    """A link, a variance function, a deviance and a distribution. Any further fields are numbers of its own."""

    name: ClassVar[str]
    takes: ClassVar[str] = "any number"  # what `allows` does, in words
    linear: ClassVar[bool] = False  # whether the working rows are the same at any predictor
    unit_dispersion: ClassVar[bool] = False  # whether the variance function is the whole variance
    link: Link

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: float(getattr(self, field.name)) for field in fields(self) if field.name != "link"}

    def allows(self, totals: Floats, exposure: Floats | float) -> Flags:
        return np.ones(len(totals), bool)

    def is_yes_or_no(self, rows: Rows) -> bool:
        """Whether the rows have only two outcomes."""
        return False

    def settled_by_mean(self, exposure: Floats) -> Flags:
        """Where the mean of a new observation is its whole distribution, as it is for yes or no."""
        return np.zeros(len(exposure), bool)

    @abstractmethod
    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        """That of a rate, times its exposure, over the dispersion."""

    @abstractmethod
    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        """Each row's, for one unit of weight and of exposure."""

    @abstractmethod
    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        """With `cdf` and `ppf`, and `logpmf` or `logpdf`, as SciPy's have."""

    def fitted(self, rows: Rows, mean: Floats) -> Self:
        """With its own parameters estimated, given means that were fitted without each row."""
        return self

    def scoring(self, rows: Rows, predictor: Floats) -> tuple[Floats, Floats]:
        """The slope of each row's log likelihood in the predictor, and its Fisher information, per unit as above."""
        mean, slope = self.link.mean(predictor), self.link.slope(predictor)
        gain = slope / self.variance(mean, rows.units)
        return (rows.y - mean) * gain, slope * gain

    def quantile(self, score: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        from scipy.special import ndtr

        probability = ndtr(np.clip(score, -LARGEST_SCORE, LARGEST_SCORE))
        return np.asarray(self.distribution(mean, variance, exposure).ppf(probability), float)

    def score(self, totals: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        """That of the probability of at most these totals."""
        from scipy.special import ndtri

        return np.asarray(ndtri(self.distribution(mean, variance, exposure).cdf(totals)))

    def randomised_scores(self, totals: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        """Dunn and Smyth's residuals: a value that has a probability of its own takes a random place within it."""
        from scipy.special import ndtr, ndtri

        step, shares = 1e-9 * (np.abs(totals) + 1e-200), np.random.default_rng(0).random(len(totals))
        below, above = (ndtr(self.score(totals + side, mean, variance, exposure)) for side in (-step, step))
        return np.asarray(np.clip(ndtri(below + shares * (above - below)), -LARGEST_SCORE, LARGEST_SCORE))

    def log_density(self, totals: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        distribution = self.distribution(mean, variance, exposure)
        if hasattr(getattr(distribution, "dist", distribution), "logpmf"):
            return np.asarray(distribution.logpmf(np.round(totals)))
        return np.asarray(distribution.logpdf(totals))


LIKELIHOODS: dict[str, type[Likelihood]] = {}
Family = TypeVar("Family", bound=type[Likelihood])


def register_likelihood(family: Family) -> Family:
    """Class decorator that lets `family=` and model files refer to a likelihood by its `name`."""
    LIKELIHOODS[family.name] = family
    return family


def is_whole(values: Floats) -> Flags:
    """To within the rounding of a rate times its exposure."""
    return np.asarray(np.abs(values - np.round(values)) <= 1e-9 * np.abs(values))


def x_log_ratio(y: Floats, mean: Floats) -> Floats:
    """y log(y / mean), which is 0 where y is."""
    return np.asarray(y * np.log(np.where(y > 0, y, mean) / mean))
