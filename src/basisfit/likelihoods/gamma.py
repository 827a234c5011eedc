"""Positive amounts whose spread is in proportion to their mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.likelihoods.base import Likelihood, register_likelihood
from basisfit.likelihoods.links import Link, Log
from basisfit.passes.sums import Rows


@register_likelihood
@dataclass(frozen=True)
class Gamma(Likelihood):
    name, takes = "gamma", "values above 0"
    link: Link = Log()

    def allows(self, totals: Floats, exposure: Floats | float) -> Flags:
        return totals > 0

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return mean**2

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        ratio = np.maximum(rows.y / mean, 1e-300)  # standardising may have rounded a tiny y to 0
        return np.asarray(2 * (ratio - 1 - np.log(ratio)))

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        from scipy import stats

        return stats.gamma(mean**2 / variance, scale=variance / mean)
