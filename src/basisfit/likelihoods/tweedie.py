"""Amounts with exact zeros: the sum of a Poisson number of gamma variables."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.likelihoods.base import Likelihood, register_likelihood
from basisfit.likelihoods.links import Link, Log
from basisfit.passes.sums import Rows

_POWERS = (1.05, 1.95)
_FITTED_ROWS = 1000  # with a positive amount, whose density is costly
_REACH, _TERMS = 9.0, 64  # standard deviations of the number of claims that are summed over, in so many steps
_MANY_CLAIMS = 1e6  # beyond which the density is its saddlepoint approximation, to rounding
_MOST_CLAIMS = 1e12  # an exact fit implies more, whose Poisson probabilities would be lost to rounding


@register_likelihood
@dataclass(frozen=True)
class Tweedie(Likelihood):
    name, takes = "tweedie", "values from 0 up"
    link: Link = Log()
    power: float = 1.5

    def allows(self, totals: Floats, exposure: Floats | float) -> Flags:
        return totals >= 0

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return mean**self.power

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        rise, fall, y = 2 - self.power, 1 - self.power, rows.y
        return 2 * (y**rise / (rise * fall) - y * mean**fall / fall + mean**rise / rise)

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        claims = mean**2 / np.maximum(variance * (2 - self.power), mean**2 / _MOST_CLAIMS)
        shape = (2 - self.power) / (self.power - 1)
        return CompoundPoisson(claims, shape, mean / claims / shape)

    def fitted(self, rows: Rows, mean: Floats) -> Self:
        """By maximum likelihood, together with the dispersion."""
        from scipy.optimize import minimize

        if not rows.y.any() or np.allclose(rows.y, mean, 1e-6, 0):
            return self
        step = np.count_nonzero(rows.y) // _FITTED_ROWS + 1
        rows, mean = rows[::step], mean[::step]
        totals, means, typical = rows.y * rows.units, mean * rows.units, np.mean(mean)
        unit = rows.units / rows.weights * np.mean(rows.weights * rows.units * (rows.y - mean) ** 2)

        def loss(values: Floats) -> float:
            variance = unit * np.exp(values[1]) * (mean / typical) ** values[0]
            return -float(replace(self, power=values[0]).log_density(totals, means, variance, rows.units).mean())

        best = minimize(loss, [self.power, -0.5], bounds=[_POWERS, (-15, 5)], options={"ftol": 1e-6})
        return replace(self, power=float(best.x[0]))


@dataclass(frozen=True)
class CompoundPoisson:
    """On average so many `claims`, each from the gamma distribution of this `shape` and `scale`."""

    claims: Floats
    shape: float
    scale: Floats

    def logpdf(self, y: Floats) -> Floats:
        """At zero, the log of its probability."""
        from scipy.special import gammaln, log_wright_bessel

        claims, scale, y = np.broadcast_arrays(self.claims, self.scale, y)
        logs, some = -claims.astype(float), y > 0
        sizes = y[some] / scale[some]
        log_argument = np.log(claims[some]) + self.shape * np.log(sizes)
        # The series Σ xⁿ / (n! Γ(n · shape)) peaks at about this n.
        peak = np.exp((log_argument - self.shape * np.log(self.shape)) / (1 + self.shape))
        series = (1 + self.shape) * peak + np.log(self.shape * peak / (2 * np.pi * (1 + self.shape))) / 2
        exact = (peak < _MANY_CLAIMS) & (log_argument < np.log(np.finfo(float).max))
        summed = log_wright_bessel(self.shape, 0, np.exp(log_argument[exact]))
        series[exact] = np.where(
            np.isfinite(summed), summed, np.maximum(series, log_argument - gammaln(self.shape))[exact]
        )
        logs[some] += series - sizes - np.log(y[some])
        return np.asarray(logs)

    def cdf(self, y: Floats) -> Floats:
        return np.where(y < 0, 0, _mixture(np.maximum(y, 0) / self.scale, self.claims, self.shape))

    def ppf(self, probability: Floats) -> Floats:
        from scipy.optimize.elementwise import bracket_root, find_root

        claims, scale, probability = np.broadcast_arrays(self.claims, self.scale, probability)
        some, y = probability > np.exp(-claims), np.zeros(claims.shape)

        def excess(logs: Floats, claims: Floats, probability: Floats) -> Floats:
            return _mixture(np.exp(logs), claims, self.shape) - probability

        given, start = (claims[some], probability[some]), np.log(np.maximum(claims[some], 1) * self.shape)
        ends = bracket_root(excess, start - 1, start + 1, args=given).bracket
        y[some] = np.exp(find_root(excess, ends, args=given, tolerances={"xatol": 1e-10}).x) * scale[some]
        return y


def _mixture(sizes: Floats, claims: Floats, shape: float) -> Floats:
    """The probability of at most these sizes. Where claims are many, every few counts stand for those between."""
    from scipy.special import gammainc, gammaln

    first = np.floor(np.maximum(claims - _REACH * np.sqrt(claims), 0))
    span = claims + _REACH * (np.sqrt(claims) + 1) - first
    step, total, mass = np.ceil(span / _TERMS), 0.0, 0.0
    for term in range(int(np.max(span / step, initial=0)) + 1):
        count = first + term * step
        weight = np.exp(count * np.log(claims) - claims - gammaln(count + 1))
        total, mass = total + weight * np.where(count > 0, gammainc(count * shape, sizes), 1), mass + weight
    return np.asarray(total / mass)
