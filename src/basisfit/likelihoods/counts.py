"""Counts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.likelihoods.base import Likelihood, is_whole, register_likelihood, x_log_ratio
from basisfit.likelihoods.links import Link, Log
from basisfit.passes.sums import Rows

_LEAST_EXCESS = 1e-6  # of the variance over the mean: SciPy has no negative binomial at the Poisson limit
_FRAILTIES = (1e-7, 1e3)
_LOG_ODDS_OF_POISSON = 2.5


@register_likelihood
@dataclass(frozen=True)
class Poisson(Likelihood):
    """A new count has a negative binomial distribution, if counts vary more than their mean."""

    name, takes, unit_dispersion = "poisson", "whole numbers from 0 up", True
    link: Link = Log()

    def allows(self, totals: Floats, exposure: Floats | float) -> Flags:
        return (totals >= 0) & is_whole(totals)

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return mean

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        return 2 * (x_log_ratio(rows.y, mean) - (rows.y - mean))

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        from scipy import stats

        excess = np.maximum(variance / mean - 1, _LEAST_EXCESS)
        return stats.nbinom(mean / excess, 1 / (1 + excess))


@register_likelihood
@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Each row's mean is multiplied by a gamma variable of variance `frailty`, which is 1/θ in R."""

    name = "negative_binomial"
    frailty: float = 0.0

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return mean + self.frailty * exposure * mean**2

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        if not self.frailty:
            return super().deviance(rows, mean)
        size = 1 / (self.frailty * rows.units)
        return np.asarray(2 * (x_log_ratio(rows.y, mean) - (rows.y + size) * np.log1p((rows.y - mean) / (mean + size))))

    def fitted(self, rows: Rows, mean: Floats) -> Self:
        """By maximum likelihood. The frailty is zero unless the rows call for one."""
        from scipy.optimize import minimize_scalar
        from scipy.special import gammaln

        totals, means = rows.y * rows.units, mean * rows.units

        def loss(log_frailty: float) -> float:
            """Less that of a Poisson distribution."""
            size = np.exp(-log_frailty)
            logs = gammaln(totals + size) - gammaln(size) - totals * np.log(size + means)
            return -float(rows.weights @ (logs + means - size * np.log1p(means / size)))

        best = minimize_scalar(loss, bounds=np.log(_FRAILTIES), options={"xatol": 0.01})
        return replace(self, frailty=float(np.exp(best.x)) if best.fun < -_LOG_ODDS_OF_POISSON else 0.0)
