"""Platt's scaling, with a floor and a ceiling, for the probability of a yes or no.

Shrinkage blurs a sharp boundary between classes, and the logistic curve allows for no wrong labels. Rows that were
held out show both.
"""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.likelihoods.links import Logit
from basisfit.passes.sums import Rows

_LOG_ODDS_OF_NO_CHANGE = 4.0  # a fit that is calibrated already passes it about 2% of the time
_SPREAD_OF_LOG_SLOPE = 0.3  # beforehand: where classes are separate, the rows would ask for any slope
_BOUNDS = [(-3.0, 3.0), (-1.0, 1.5), (0.0, 0.2), (0.0, 0.2)]  # the shift, the log slope, the floor and 1 - the ceiling


def calibrated(at: Linearisation, observed: Rows, held_out: Floats) -> Linearisation:
    """With the centre, scale and link under which these predictors, in its standard units, have least deviance."""
    from scipy.optimize import minimize

    def changed(values: Floats) -> Linearisation:
        shift, log_slope, low, short = values.tolist()
        slope, likelihood = float(np.exp(log_slope)), replace(at.likelihood, link=Logit(low, 1 - short))
        return Linearisation(likelihood, shift + slope * at.centre, slope * at.scale, at.information / slope**2)

    def loss(values: Floats) -> float:
        new = changed(values)
        deviances = new.likelihood.deviance(observed, new.likelihood.link.mean(new.centre + new.scale * held_out))
        return float(observed.weights @ deviances / at.dispersion + (values[1] / _SPREAD_OF_LOG_SLOPE) ** 2) / 2

    best = minimize(loss, np.zeros(4), bounds=_BOUNDS)
    return changed(best.x) if loss(np.zeros(4)) - best.fun > _LOG_ODDS_OF_NO_CHANGE else at
