"""Noise that adds to the mean. Its level may vary with the inputs: see `noise_function`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.base import Likelihood, register_likelihood
from basisfit.likelihoods.links import Identity, Link
from basisfit.passes.sums import Rows


@register_likelihood
@dataclass(frozen=True)
class Gaussian(Likelihood):
    """What falls beyond the bounds of its link is taken to lie on them."""

    name, linear = "gaussian", True
    link: Link = Identity()

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return np.ones_like(mean)

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        return (rows.y - mean) ** 2

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        from scipy import stats

        return stats.norm(mean, np.sqrt(variance))

    # Scores need no distribution here, and so have no largest value.

    def quantile(self, score: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        return self.link.mean((mean + score * np.sqrt(variance)) / exposure) * exposure

    def score(self, totals: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        rates = totals / exposure
        below, above = self.link.mean(np.array([-np.inf, np.inf]))
        return np.select([rates < below, rates >= above], [-np.inf, np.inf], (totals - mean) / np.sqrt(variance))

    def log_density(self, totals: Floats, mean: Floats, variance: Floats, exposure: Floats | float) -> Floats:
        return np.asarray(-((totals - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2)
