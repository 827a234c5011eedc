"""An estimate beside the rows that it was made from, which it can predict as if each had been left out."""

from dataclasses import dataclass, field, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.level_effects import level_blocks, level_leverages
from basisfit.model.noise import Weighting
from basisfit.model.solution import Estimate
from basisfit.passes.jobs import Job
from basisfit.passes.levels import shared_variance
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block, total


@dataclass(frozen=True)
class Fitted:
    """An estimate on the working rows of `at`. `observed` are the rows of its sample as they were."""

    estimate: Estimate
    at: Linearisation
    observed: Rows
    levels: list[Block]  # the effects of large categories
    dimension: float  # effective, with theirs
    weighting: Weighting = field(default_factory=Weighting)

    @classmethod
    def of(cls, estimate: Estimate, at: Linearisation, observed: Rows) -> Job["Fitted"]:
        solution, data, levels, used = estimate.solution, estimate.data, list[Block](), 0.0
        if data.factors:
            sums = yield from data.minus(solution.blocks).level_sums()
            levels, used = level_blocks(sums, data.factors, solution.noise_variance)
        return cls(estimate, at, observed, levels, solution.dimension + used)

    @property
    def blocks(self) -> list[Block]:
        return [*self.estimate.solution.blocks, *self.levels]

    def free(self, residuals: Rows) -> Floats:
        """One less each row's leverage."""
        solution, data = self.estimate.solution, self.estimate.data
        lighter = replace(residuals, weights=residuals.weights / self.weighting.design_effect)  # as the sums were
        free = 1 - (solution.leverages(lighter) if data.complete else solution.dimension / data.count)
        # A residual too large for its leverage shows that a blend's leader has overstated that leverage.
        least = np.minimum(residuals.y**2 * residuals.weights / (9 * solution.noise_variance + 1e-300), 0.5)
        return np.asarray(
            np.maximum(free, least) * (1 - level_leverages(self.levels, solution.noise_variance, residuals))
        )

    def left_out(self, observed: Rows) -> tuple[Floats, Floats]:
        """The mean and the variance of y at some of the rows that were fitted, as if each had been left out."""
        at, rows = self.at, self.at(observed)
        noise = relative_noise(self.estimate.shape, rows.x) ** 2
        residuals = replace(rows, y=rows.y - total(self.blocks, rows.x), weights=rows.weights / noise)
        free = self.free(residuals)
        mean = at.likelihood.link.mean(at.centre + at.scale * (rows.y - residuals.y / free))
        shared = shared_variance(self.estimate.data.factors, rows.x) * rows.weights
        dispersion = (
            self.estimate.solution.noise_variance
            * (noise / free + shared)
            * at.noise_unit
            * observed.weights ** (self.weighting.excess - 1)
        )
        return mean * rows.units, dispersion * rows.units * at.likelihood.variance(mean, rows.units)
