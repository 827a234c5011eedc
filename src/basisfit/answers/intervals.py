"""Standard errors and intervals."""

from typing import Literal

import numpy as np

from basisfit.answers.draws import Draws
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.model import Model
from basisfit.model.support import Support

Kind = Literal["confidence", "simultaneous", "prediction"]

_BAND_ROWS = 1500
_BAND_DRAWS = 1500


def standard_error(model: Model, support: Support, x: Floats, column: int = 0, order: int = 0) -> Floats:
    """That of the predictor: the fit's own error, plus a drift away from the data."""
    return np.asarray(np.hypot(model.standard_error(x, column, order), drift(model, support, x, column, order)))


def drift(model: Model, support: Support, x: Floats, column: int = 0, order: int = 0) -> Floats:
    """The error that the model's functions do not carry: from distance to the data, and from any bias."""
    error = support.distance(x, model.drift)
    if order:
        return model.scale * np.minimum(10 * error, max(model.drift)) / support.spreads[column].width ** order
    return np.asarray(model.scale * np.hypot(error, model.bias))


def multiplier(model: Model, x: Floats, level: float, kind: Kind, column: int = 0, order: int = 0) -> float:
    """Standard errors to each side. A simultaneous band holds over all the rows of x at once."""
    from scipy.special import ndtri, stdtrit

    if not 0 < level < 1:
        raise BasisfitError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    if kind not in ("confidence", "simultaneous", *(() if order else ("prediction",))):
        raise BasisfitError(f"kind must be 'confidence', 'simultaneous' or, for values, 'prediction', not {kind!r}")
    pointwise = float(stdtrit(model.noise.freedom, (1 + level) / 2))
    if kind != "simultaneous" or not x.shape[1]:
        return pointwise
    x = x[
        :,
        np.argsort(x[column], kind="stable")[np.linspace(0, x.shape[1] - 1, min(x.shape[1], _BAND_ROWS)).astype(int)],
    ]
    errors = np.abs(Draws(model, len(x), _BAND_DRAWS).errors(x, column, order)) / (
        model.standard_error(x, column, order) + 1e-300
    )
    widening = pointwise / float(ndtri((1 + level) / 2))
    # The worst point of a band is where bias peaks or noise is least Gaussian. These allowances are set by simulation.
    widening *= (1.05 if len(x) == 1 else 1.12) * (1.0 if model.noise.quantiles is None else 1.05)
    return max(pointwise, widening * float(np.quantile(errors.max(axis=1), level)))
