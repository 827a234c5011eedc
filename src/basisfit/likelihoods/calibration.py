"""Platt's scaling, with a floor and a ceiling, for the probability of a yes or no.

Shrinkage blurs a sharp boundary between classes, and the logistic curve allows for no wrong labels. Rows that were
held out show both.
"""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.likelihoods.links import Logit
from basisfit.passes.sums import Rows

_LOG_ODDS_OF_NO_CHANGE = 4.0  # a fit that is calibrated already passes it about 2% of the time
_SPREAD_OF_LOG_GAIN = 0.3  # beforehand: where classes are separate, the rows would ask for any gain
_BOUNDS = [(-3.0, 3.0), (-1.0, 1.5), (0.0, 0.2), (0.0, 0.2)]  # the shift, the log gain, the floor and 1 - the ceiling


def calibrated(at: Linearisation, observed: Rows, held_out: Floats) -> Logit:
    """The link under which these predictors, in the linearisation's standard units, have least deviance."""
    from scipy.optimize import minimize

    def link(values: Floats) -> Logit:
        shift, log_gain, low, short = values.tolist()
        return Logit(low, 1 - short, shift, math.exp(log_gain))

    def loss(values: Floats) -> float:
        deviances = at.likelihood.deviance(observed, link(values).mean(at.centre + at.scale * held_out))
        return float(observed.weights @ deviances / at.dispersion + (values[1] / _SPREAD_OF_LOG_GAIN) ** 2) / 2

    best = minimize(loss, np.zeros(4), bounds=_BOUNDS)
    return link(best.x) if loss(np.zeros(4)) - best.fun > _LOG_ODDS_OF_NO_CHANGE else Logit()
