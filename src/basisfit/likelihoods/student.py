"""Heavy-tailed noise about a centre, which is the mean only if the noise is symmetric."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.base import Likelihood, register_likelihood
from basisfit.likelihoods.links import Identity, Link
from basisfit.passes.sums import Rows

_FREEDOMS = (2.1, 100.0)  # the variance must be finite
_NARROWEST = 1e-2  # of the median residual: rows that tie must not take the scale to zero


@register_likelihood
@dataclass(frozen=True)
class Student(Likelihood):
    """`scale` is that of a row with one unit of weight and of exposure."""

    name = "student"
    link: Link = Identity()
    freedom: float = 4.0
    scale: float = 1.0

    def variance(self, mean: Floats, exposure: Floats | float = 1.0) -> Floats:
        """Over that of the working rows, in which large residuals are drawn in."""
        return np.full_like(mean, self.freedom / (self.freedom - 2) * (self.freedom + 1) / (self.freedom + 3))

    def _squares(self, rows: Rows, mean: Floats) -> Floats:
        return rows.weights * rows.units * ((rows.y - mean) / self.scale) ** 2

    def deviance(self, rows: Rows, mean: Floats) -> Floats:
        logs = np.log1p(self._squares(rows, mean) / self.freedom)
        return np.asarray((self.freedom + 3) * self.scale**2 * logs / (rows.weights * rows.units))

    def scoring(self, rows: Rows, predictor: Floats) -> tuple[Floats, Floats]:
        pull = (self.freedom + 3) / (self.freedom + self._squares(rows, predictor))
        return pull * (rows.y - predictor), np.ones(len(rows))

    def distribution(self, mean: Floats, variance: Floats, exposure: Floats | float) -> Any:
        from scipy import stats

        return stats.t(self.freedom, mean, np.sqrt(variance * (self.freedom - 2) / self.freedom))

    def fitted(self, rows: Rows, mean: Floats) -> Self:
        """By maximum likelihood."""
        from scipy.optimize import minimize
        from scipy.special import betaln

        sizes = np.abs(rows.y - mean) * np.sqrt(rows.weights * rows.units)
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

        def loss(logs: Floats) -> float:
            freedom, scale = np.exp(logs)
            misfit = (freedom + 1) / 2 * np.log1p((sizes / typical / scale) ** 2 / freedom).mean()
            return float(misfit + logs[1] + logs[0] / 2 + betaln(freedom / 2, 0.5))

        bounds = [np.log(_FREEDOMS), (np.log(_NARROWEST), None)]
        freedom, scale = np.exp(minimize(loss, [np.log(self.freedom), 0.0], bounds=bounds).x).tolist()
        return replace(self, freedom=freedom, scale=scale * typical)
