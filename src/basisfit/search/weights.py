"""Whether the weights that a user gave are precisions, or say how much each row matters, as a survey's do."""

import numpy as np

from basisfit.model.fitted import Fitted
from basisfit.model.noise import Weighting
from basisfit.model.solution import affordable_rows

_BEYOND_CHANCE = 3.0  # standard errors
_NOTABLE = 1.1  # a design effect


def weighting_of(fitted: Fitted, mean_weight: float) -> Weighting | None:
    """None for precisions, under which the weighted residuals of heavy and of light rows are of one size."""
    data, at = fitted.estimate.data, fitted.at
    trials = data.noise is not None and mean_weight != 1 and np.isclose(at.dispersion * mean_weight, 1)
    count = affordable_rows([block.space for block in fitted.blocks])
    residuals, weights = (
        data.residuals(fitted.estimate.solution.blocks).thinned(count),
        fitted.observed.thinned(count).weights,
    )
    sizes, logs = np.abs(residuals.y) * np.sqrt(residuals.weights / fitted.free(residuals)), np.log(weights)
    if trials or fitted.estimate.solution.held_out is not None or logs.std() < 1e-6 or np.median(sizes) < 1e-6:
        return None
    sizes, logs = np.log(np.maximum(sizes, 1e-3 * np.median(sizes))), logs - logs.mean()
    slope = logs @ sizes / (logs @ logs)
    error = np.linalg.norm(logs * (sizes - sizes.mean() - slope * logs)) / (logs @ logs)
    excess = float(min(2 * slope + 2 * error, 1))  # the noise of most such rows does not fall with their weight at all
    effect = float(np.mean(weights ** (1 + excess)) / (np.mean(weights**excess) * weights.mean()))
    return Weighting(excess, effect) if slope > _BEYOND_CHANCE * error and effect > _NOTABLE else None
