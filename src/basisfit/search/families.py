"""Which families the values of y allow, and which of two fits predicts left-out rows better."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods import Binomial, Gamma, Identity, Likelihood, Log, NegativeBinomial, Poisson, Tweedie
from basisfit.likelihoods.base import is_whole
from basisfit.model.fitted import Fitted
from basisfit.model.solution import affordable_rows
from basisfit.passes.profile import Range
from basisfit.passes.serial import whole_series
from basisfit.passes.sums import Rows
from basisfit.search.budget import PILOT_ROWS
from basisfit.search.pilot import NOISE_FREE
from basisfit.terms.structure import Structure
from basisfit.tuning import TUNING

_LARGEST_COUNT = 1000  # as a median: larger whole numbers are amounts, such as prices
_FEWEST_ROWS = 20  # to tell two families apart
_WORTH_A_FIT = -3.0  # the log likelihood ratio to even Gaussian noise, at the Gaussian fit's means
_REJECTED = 20.5  # χ² on five degrees of freedom, at 0.1%
_LOG_ODDS_AGAINST_GAMMA = 6.0
_LEAST_DISPERSION = 0.1  # of counts, where Poisson's is 1
_TELLING_ROWS = 1000  # with fewer, a wrong family may pass that test
_LEAST_MEAN = 0.05  # of the overall one: where a Gaussian fit says less, it is taken to say that


@dataclass(frozen=True)
class Values:
    """What is known of one output: its range over all rows, and a sample."""

    found: Range
    rows: Rows
    mean_weight: float

    @property
    def shares(self) -> bool:
        """Whether they lie from 0 to 1, and reach far enough up for that to be no accident of units."""
        return self.rows.exposure is None and self.found.low >= 0 and 0.5 < self.found.high <= 1

    @property
    def counts(self) -> bool:
        totals = self.rows.y * self.rows.units
        return self.found.low >= 0 and self.found.whole and bool(np.median(totals) <= _LARGEST_COUNT)

    @property
    def settled(self) -> bool:
        """Whether the family is certain: yes or no, shares of trials, and counts with an exposure or mostly 0."""
        if self.found.low < 0 or self.found.low == self.found.high:
            return False
        if self.shares:
            trials = self.rows.weights * self.mean_weight
            return self.found.whole or bool(is_whole(trials).all() and is_whole(trials * self.rows.y).all())
        return self.counts and bool(self.rows.exposure is not None or np.mean(self.rows.y == 0) > 0.5)

    @property
    def family(self) -> Likelihood | None:
        """The one that suits them, other than the Gaussian."""
        if self.found.low < 0 or self.found.low == self.found.high:
            return None
        if self.shares:
            return Binomial()
        return NegativeBinomial() if self.counts else Gamma() if self.found.low > 0 else Tweedie()

    def rival(self, structure: Structure) -> Likelihood | None:
        """`family`, unless a link would change what the user's plain terms or curvatures mean without need."""
        curvatures = {constraint.curvature for constraint in structure.constraints}
        if -1 in curvatures or (1 in curvatures and self.shares):  # only the log link keeps a curvature, and only one
            return self.family if self.shares and self.settled else None
        amounts = not (self.shares or self.settled or (self.counts and self.found.low == 0))
        return None if structure.plain and amounts else self.family

    def capped(self, likelihood: Likelihood) -> Likelihood:
        """With a log link straightened above the largest value, which no mean within the data exceeds."""
        if not isinstance(likelihood.link, Log) or not self.found.high > 0:
            return likelihood
        highest = max(self.rows.y.max(), self.found.high / np.max(self.rows.units))
        typical = self.rows.y.mean() or highest
        # It is rounded up, so that a saved model gives no response away.
        return replace(likelihood, link=Log(float(np.log(typical) + np.ceil(2 * np.log(highest / typical) + 0.1) / 2)))

    def bounds(self, exact: bool) -> Identity:
        """The link of a Gaussian fit. An `exact` function may carry on, unless it has stopped at a bound."""
        y, low = self.rows.y, self.found.low
        if low < 0 or low == self.found.high:
            return Identity()
        if exact:
            stopped = [np.mean(y == end) > 0.1 and len(np.unique(y)) > 0.1 * len(y) for end in (0, 1)]
            return Identity(0.0 if stopped[0] else None, 1.0 if stopped[1] and self.shares else None)
        return Identity(0.0 if self.shares or self.counts or low == 0 else None, 1.0 if self.shares else None)


def is_exact(fitted: Fitted) -> bool:
    solution = fitted.estimate.solution
    return solution.noise_variance < NOISE_FREE or solution.held_out is not None


def is_too_regular(fitted: Fitted) -> bool:
    """Whether whole numbers scatter so little that they are no counts, but perhaps an exact function on a grid."""
    noise = fitted.estimate.data.noise
    return noise is None and fitted.estimate.solution.noise_variance * fitted.at.noise_unit < _LEAST_DISPERSION


def is_borne_out(fitted: Fitted) -> bool:
    """Whether left-out rows scatter as its family says."""
    rows = fitted.observed.thinned(PILOT_ROWS)
    return _describes(fitted.at.likelihood, rows, *fitted.left_out(rows))


def _describes(likelihood: Likelihood, rows: Rows, mean: Floats, variance: Floats) -> bool:
    """By Neyman's smooth test of the normal scores: their first four moments, and their spread along the mean."""
    from scipy.special import ndtr

    scores = likelihood.randomised_scores(rows.y * rows.units, mean, variance, rows.units)
    features = np.polynomial.legendre.legvander(2 * ndtr(scores) - 1, 4).T[1:] * np.sqrt([[3], [5], [7], [9]])
    ranks = (mean.argsort().argsort() / len(mean) - 0.5) * 12**0.5
    statistic = (np.sum(features.sum(axis=1) ** 2) + (features[1] @ ranks) ** 2) / len(mean)
    return bool(statistic < _REJECTED)


def _handicap(likelihood: Likelihood) -> float:
    """Positive values are often so by the choice of their zero, which should not change a fit."""
    return _LOG_ODDS_AGAINST_GAMMA * isinstance(likelihood, Gamma)


def simplest(likelihood: Likelihood) -> Likelihood:
    """A negative binomial with no frailty is a Poisson."""
    return (
        Poisson(likelihood.link) if isinstance(likelihood, NegativeBinomial) and not likelihood.frailty else likelihood
    )


class Comparison:
    """A Gaussian fit's predictions of left-out rows, as the mark that another family must beat."""

    def __init__(self, gaussian: Fitted) -> None:
        self._gaussian = gaussian
        self._rows = gaussian.observed.thinned(
            affordable_rows([block.space for block in gaussian.estimate.solution.blocks])
        )
        self._totals = self._rows.y * self._rows.units
        self._mean, self._variance = gaussian.left_out(self._rows)
        self._worth = min(gaussian.estimate.data.effective_count / len(self._rows), 1)  # of each row, as evidence

    def worth_fitting(self, likelihood: Likelihood) -> bool:
        """Whether the family describes the scatter about the Gaussian means better than even Gaussian noise does."""
        rows = self._rows
        if len(rows) < _FEWEST_ROWS or is_exact(self._gaussian):
            return False
        mean, overall = self._mean / rows.units, np.average(rows.y, weights=rows.weights * rows.units)
        high = 1 - _LEAST_MEAN * (1 - overall) if isinstance(likelihood, Binomial) else None
        mean = np.clip(mean, min(_LEAST_MEAN * overall, rows.y[rows.y > 0].min(initial=np.inf)), high)
        likelihood, logs = likelihood.fitted(rows, mean), []
        for family in (likelihood, self._gaussian.at.likelihood):
            variance = rows.units * family.variance(mean, rows.units) / rows.weights
            if not family.unit_dispersion or isinstance(family, Binomial):
                variance = variance * np.mean(rows.weights * rows.units * family.deviance(rows, mean))
            logs.append(self._log_densities(family, mean * rows.units, variance).sum())
        return bool(self._worth * (logs[0] - logs[1]) > _WORTH_A_FIT + _handicap(likelihood))

    def prefers(self, other: Fitted) -> bool:
        """Whether it gives left-out rows a higher density, and no higher squared error.

        If those rows bear the family out, the error may be somewhat higher: a Gaussian fit chases the noisiest rows
        further than its leverages show.
        """
        mean, variance = other.left_out(self._rows)
        gain = self._log_densities(other.at.likelihood, mean, variance).sum()
        gain -= self._log_densities(self._gaussian.at.likelihood, self._mean, self._variance).sum()
        ratio = self._squares(other, mean) / self._squares(self._gaussian, self._mean)
        tolerated = ratio < 1 + TUNING.tolerated_error * min(len(mean) / _TELLING_ROWS, 1) and _describes(
            other.at.likelihood, self._rows, mean, variance
        )
        return bool(self._worth * gain > _handicap(other.at.likelihood) and (ratio <= 1 or tolerated))

    def errs_less(self, first: Fitted, second: Fitted) -> bool:
        one, other = (self._squares(fitted, fitted.left_out(self._rows)[0]) for fitted in (first, second))
        return one < other

    def _squares(self, fitted: Fitted, mean: Floats) -> float:
        estimate, errors = fitted.estimate, self._totals - mean
        # Two fits of a series can share the same misses out differently between trend and noise.
        if serial := whole_series(estimate.data.serial):
            return float(np.sum(serial.whiten(errors[None], self._rows) ** 2) * (1 - serial.correlation**2))
        if (held_out := estimate.solution.held_out) is not None:
            at = fitted.at
            errors = self._totals - at.likelihood.link.mean(at.centre + at.scale * (estimate.data.sample.y - held_out))
        return float(estimate.solution.optimism(estimate.data) * self._rows.weights @ errors**2)

    def _log_densities(self, likelihood: Likelihood, mean: Floats, variance: Floats) -> Floats:
        """Of an interval as wide as the rounding of y, so that counts, exact zeros and densities can be compared."""
        from scipy.special import ndtr

        totals = self._totals
        steps = np.diff(np.unique(totals))
        half = max(steps.min(), 1e-4 * totals.std()) / 2 if not is_whole(totals).all() else 0.5
        below, above = (likelihood.score(totals + side, mean, variance, self._rows.units) for side in (-half, half))
        flipped = below > 0  # the lower tail keeps its digits
        return np.asarray(
            np.log(np.abs(ndtr(np.where(flipped, -above, above)) - ndtr(np.where(flipped, -below, below))) + 1e-12)
        )
