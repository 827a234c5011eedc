"""Yes or no, and shares."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.likelihoods.base import Likelihood, is_whole, register_likelihood, x_log_ratio
from basisfit.likelihoods.links import Link, Logit
from basisfit.passes.sums import Rows

_CORRELATIONS = (1e-7, 0.99)  # between the trials of a row, within which SciPy's functions are accurate


@register_likelihood
@dataclass(frozen=True)
class Binomial(Likelihood):
    """Where y is `counted`, it is the successes in as many trials as its exposure. A share has a beta distribution."""

    name, takes, unit_dispersion = "binomial", "values from 0 to 1, or up to the exposure", True
    link: Link = Logit()
    counted: float = 1.0

    def allows(self, totals: Floats, exposure: Floats | float) -> Flags:
        return (totals >= 0) & (totals <= exposure)

    def is_yes_or_no(self, rows: Rows) -> bool:
        return bool(((rows.y == 0) | (rows.y == 1)).all() and np.all(rows.units == 1))

    def settled_by_mean(self, exposure: Floats) -> Flags:
        return (np.round(exposure) <= 1) & bool(self.counted)

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        return mean * (1 - mean)

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        return 2 * (x_log_ratio(rows.y, mean) + x_log_ratio(1 - rows.y, 1 - mean))

    def fitted(self, rows: Rows, mean: Floats) -> Self:
        return replace(self, counted=float(is_whole(rows.y * rows.units).all()))

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        from scipy import stats

        share, trials = mean / exposure, np.maximum(np.round(exposure), 1)
        excess = variance / (mean * (1 - share))
        if not self.counted:
            size = 1 / np.clip(excess / exposure, *_CORRELATIONS) - 1
            return stats.beta(share * size, (1 - share) * size, scale=exposure)
        if np.all(trials == 1):
            return stats.bernoulli(share)
        size = 1 / np.clip((excess - 1) / np.maximum(trials - 1, 1), *_CORRELATIONS) - 1
        return stats.betabinom(trials, share * size, (1 - share) * size)
