"""The distribution of a new observation: its family's, about a predictor that is itself in doubt."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from basisfit.answers import gaps, intervals
from basisfit.arrays import Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.fit import Fit
from basisfit.model.model import Model

_FARTHEST_SCORE = 8.0  # beyond it, a probability is 0 or 1 to rounding


@dataclass(frozen=True, eq=False)
class Predictive:
    """For rows of mean weight. A *score* is a probability on the normal scale, and may have further leading axes."""

    model: Model
    predictor: Floats
    error: Floats  # of the predictor
    group_std: Floats
    level: Floats  # of the noise, relative to its typical value
    exposure: Floats
    parameters: Floats  # (3, rows), of any scatter

    def __getitem__(self, rows: Integers) -> "Predictive":
        each = (self.predictor, self.error, self.group_std, self.level, self.exposure, self.parameters)
        return Predictive(self.model, *(values[..., rows] for values in each))

    def mean(self, errors: Floats | float) -> Floats:
        """For one unit of exposure, with the predictor moved by so many standard errors."""
        return self.model.likelihood.link.mean(self.predictor + errors * self.error)

    def noise_std(self) -> Floats:
        return np.asarray(np.hypot(self._own_std, self._slope * self.group_std))

    def quantile(self, score: Floats) -> Floats:
        return self.model.likelihood.quantile(*self._point(score), self.exposure)

    def cdf(self, y: Floats) -> Floats:
        """The probability whose quantile is the last that does not exceed y."""
        from scipy.optimize.elementwise import find_root
        from scipy.special import ndtr

        def excess(score: Floats, rows: Integers) -> Floats:
            some = self[rows]
            own, mean, variance = some._point(score)
            found = self.model.likelihood.score(y[rows], mean, variance, some.exposure)
            return np.asarray(np.arcsinh(own - found).clip(-50, 50))

        rows, farthest = np.arange(len(y)), np.full(len(y), _FARTHEST_SCORE)
        found = find_root(excess, (-farthest, farthest), args=(rows,), tolerances={"xatol": 1e-11, "xrtol": 0})
        below, above = excess(-farthest, rows) >= 0, excess(farthest, rows) <= 0
        return np.select([np.isnan(y), above, below], [np.nan, 1.0, 0.0], ndtr(found.x))

    def observed(self, predictor: Floats, score: Floats) -> Floats:
        """The observation that has this score, where the predictor is known."""
        return self.model.likelihood.quantile(self._scattered(score), *self._moments(predictor), self.exposure)

    def _moments(self, predictor: Floats) -> tuple[Floats, Floats]:
        mean = self.model.likelihood.link.mean(predictor)
        variance = self.level**2 * self.model.noise_variance(mean, self.exposure)
        return self.exposure * (predictor if self.model.likelihood.linear else mean), np.maximum(variance, 1e-300)

    @cached_property
    def _own_std(self) -> Floats:
        return np.sqrt(self._moments(self.predictor)[1])

    @cached_property
    def _slope(self) -> Floats:
        link = self.model.likelihood.link
        return self.exposure * (link.slope(self.predictor) if link.ratio else 1.0)

    def _scattered(self, score: Floats) -> Floats:
        """The family's own score that stands at this one, as the fitted rows showed."""
        noise = self.model.noise
        return (
            noise.quantile(score)
            if noise.scatter is None
            else noise.scatter.skewed(noise.quantile(score), self.parameters)
        )

    def _point(self, score: Floats) -> tuple[Floats, Floats, Floats]:
        """The score, mean and variance at which the family has the quantile of this score.

        Noise and doubt about the predictor each go their share of the way. That is exact where both are normal,
        rises with the score, and keeps to the range of y.
        """
        from scipy.special import ndtr, stdtrit

        model, size = self.model, np.maximum(np.abs(score), 1e-6)
        doubt = np.hypot(self.error, self.group_std)
        doubt = doubt * ~model.likelihood.settled_by_mean(self.exposure)
        whole = np.hypot(self._own_std, self._slope * doubt)
        own, shared = self._own_std / whole, self._slope * doubt / whole
        widening = -stdtrit(model.noise.freedom, ndtr(-size)) / size  # as the size of both is estimated
        median = self._scattered(np.zeros(1))
        away = self._scattered(score) - median
        if model.likelihood.link.ratio:
            return median + widening * own * away, *self._moments(self.predictor + widening * shared * score * doubt)
        reach = np.sign(score) * widening * np.hypot(own * away, shared * score)
        return own * median + reach, self._moments(self.predictor)[0], whole**2


def predictives(fit: Fit, x: Floats, exposure: Floats | float = 1.0) -> list[Predictive]:
    """One for each output."""
    return [_predictive(fit, model, x, np.broadcast_to(exposure, x.shape[1])) for model in fit.models]


def scores_of(levels: Any) -> Floats:
    """(levels, 1), from probabilities as a user gives them."""
    from scipy.special import ndtri

    levels = np.atleast_1d(levels)
    if levels.ndim != 1 or levels.dtype.kind not in "fiu" or not ((levels > 0) & (levels < 1)).all():
        raise BasisfitError(f"levels must lie between 0 and 1, such as [0.05, 0.5, 0.95], not {levels.tolist()!r:.60}")
    return np.asarray(ndtri(levels.astype(float))[:, None])


def _predictive(fit: Fit, model: Model, x: Floats, exposure: Floats) -> Predictive:
    errors, scatter = partial(intervals.standard_error, model, model.support or fit.support), model.noise.scatter
    found = Predictive(
        model,
        gaps.over_gaps(model, fit.support, x, gaps.mean),
        gaps.errors_over_gaps(model, errors, fit.support, x),
        gaps.over_gaps(model.group_std, fit.support, x, gaps.root_mean_square),
        gaps.over_gaps(partial(relative_noise, model.noise.shape), fit.support, x, gaps.root_mean_square),
        np.maximum(exposure, 1e-100),
        np.empty((0, x.shape[1])),
    )
    if scatter is None:
        return found
    return replace(
        found, parameters=gaps.over_gaps(lambda x: scatter.parameters(x, model(x)), fit.support, x, gaps.mean)
    )
