"""Rows as a weighted least-squares problem, which agrees with a likelihood near some predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.base import Likelihood
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block, total
from basisfit.tuning import TUNING


@dataclass(frozen=True)
class Linearisation:
    """The working rows of Fisher scoring: their y is measured from `centre` in units of `scale`, and their weights
    in units of `information`.
    """

    likelihood: Likelihood
    centre: float = 0.0
    scale: float = 1.0
    information: float = 1.0
    predictor: tuple[Block, ...] = ()
    dispersion: float = np.inf  # about that of a row of weight 1, to judge outlying rows by

    def __call__(self, rows: Rows) -> Rows:
        y, information = (rows.y, 1.0) if self.likelihood.linear else self._working(rows)
        weights = rows.weights * (rows.units * information / self.information)
        return replace(rows, y=(y - self.centre) / self.scale, weights=weights)

    def _working(self, rows: Rows) -> tuple[Floats, Floats]:
        """A parabola through a very unlikely row would promise far more than its whole deviance for fitting it, and
        raise a spike. Such a row gets a narrower parabola with the same slope, which moves no solution.
        """
        at = total(self.predictor, rows.x)
        score, information = self.likelihood.scoring(rows, at)
        allowance = TUNING.excess_deviance * self.dispersion / (rows.weights * rows.units)
        far = np.flatnonzero(score**2 > allowance * information)
        deviance = self.likelihood.deviance(rows[far], self.likelihood.link.mean(at[far]))
        information[far] = np.maximum(information[far], score[far] ** 2 / (deviance + allowance[far]))
        return at + score / information, information

    def standardised(self, rows: Rows) -> "Linearisation":
        """In the units where these working rows have mean 0, variance 1 and a mean weight of 1."""
        plain = replace(self, centre=0.0, scale=1.0, information=1.0)(rows)
        centre = float(np.average(plain.y, weights=plain.weights))
        scale = float(np.average((plain.y - centre) ** 2, weights=plain.weights)) ** 0.5
        return replace(self, centre=centre, scale=scale or 1.0, information=float(plain.weights.mean()))

    def unscaled(self, blocks: Sequence[Block]) -> tuple[Block, ...]:
        """The predictor that a fit to the working rows stands for."""
        return Block.constant(self.centre), *(block.times(self.scale) for block in blocks)

    @property
    def noise_unit(self) -> float:
        """The dispersion at which a working row of weight 1 has variance 1."""
        return self.information * self.scale**2
