"""How observations depart from their family's distribution: a spread and a skew that vary with the inputs.

Under the family, the normal scores u of held-out rows would be standard normal. Here they are

    u = location + exp(spread(x)) · (q + tanh(skew(x)) · (√(1 + q²) − centre))

which is the sinh-arcsinh transformation of a variable q, whose quantiles are kept in a table. It rises with q, so
quantiles cannot cross, and the family's own quantile function keeps them within the range of y.
"""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Additive, Shape, varying_columns
from basisfit.passes.data import Variables
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal

_FEWEST_ROWS, _MOST_ROWS = 60, 8000
_ITERATIONS = 8
_LIMITS = np.array([2.0, 3.0, 1.2])  # of the location, the spread and the skew
_LONGEST_STEP = 0.7  # of any of them at a row, in one iteration
_TAILS = np.geomspace(0.3, 1.6, 12)  # the normal score of q is sinh(tail · asinh q) / tail
_LARGEST_SLOPE = 5.0  # of a row's log density, in standard deviations over the rows: no row may dominate
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


@dataclass(frozen=True)
class Scatter:
    """Its functions take the inputs with the predictor as one more column."""

    location: float
    spread: Shape
    skew: Shape
    centre: float

    @property
    def varying(self) -> list[str]:
        return [name for name in ("spread", "skew") if getattr(self, name).block.space.axes]

    def parameters(self, x: Floats, predictor: Floats) -> Floats:
        """(3, rows), for `skewed`."""
        x = np.vstack([x, predictor])
        return np.array([np.full(x.shape[1], self.location), self.spread(x), self.skew(x)])

    def unskewed(self, scores: Floats, parameters: Floats) -> Floats:
        return _unskewed(scores, parameters, self.centre)[0]

    def skewed(self, q: Floats, parameters: Floats) -> Floats:
        location, spread, skew = parameters
        return np.asarray(location + np.exp(spread) * (q + np.tanh(skew) * (np.hypot(1, q) - self.centre)))


def fit_scatter(scores: Floats, x: Floats, predictor: Floats, variables: Variables) -> Scatter | None:
    """None if the evidence is that the scores are alike everywhere."""
    if len(scores) < _FEWEST_ROWS:
        return None
    some = slice(None, None, -(-len(scores) // _MOST_ROWS))
    scores, x = scores[some], np.vstack([x, predictor])[:, some]
    variables, ranks = _with_predictor(variables, x), scores.argsort().argsort() / (len(scores) - 1) * 2 - 1
    # Legendre polynomials of the ranks, which change with the location, the spread and the skew in turn.
    columns = varying_columns(x, variables, ranks, ranks**2, ranks**3 - 0.6 * ranks)
    columns[2] = sorted({*columns[0], *columns[2]})  # about a fixed mean, a skew moves the median
    columns[0] = []  # the fit has already placed the mean
    additives = [Additive(x, variables, own) if own else None for own in columns]
    constants, effects, coefficients = np.zeros((3, 1)), np.zeros((3, len(scores))), dict[int, Floats]()
    constants[1] = np.log(np.mean(np.abs(scores)) + 1e-9)
    for iteration in range(_ITERATIONS if any(additives) else 0):
        values = _limited(constants + effects)
        tail = max(_TAILS, key=lambda tail: _log_density(scores, values, tail).sum())
        for k in (1, 2, 0):
            slopes, information = _slopes(scores, _limited(constants + effects), tail, k)
            constants[k] += np.clip(slopes.mean() / information, -_LONGEST_STEP, _LONGEST_STEP)
            if (additive := additives[k]) is not None:
                found, needed = additive.fitted(effects[k] + slopes / information, 1 / information)
                change = found @ additive.design - effects[k]
                share = min(1.0, _LONGEST_STEP / (np.quantile(np.abs(change), 0.99) + 1e-9))
                coefficients[k] = share * found + (1 - share) * coefficients.get(k, 0 * found)
                effects[k] += share * change
                if not needed and (iteration or k == 1):  # a skew shows only once the spread is allowed for
                    additives[k], effects[k] = None, 0
        if not any(additives):
            break
    if not any(additives):
        return None
    values = _limited(constants + effects)
    spread, skew = (
        Shape(
            Block.constant(constant) if additive is None else additive.block(coefficients[k], constant),
            float(values[k].min()),
            float(values[k].max()),
        )
        for k, additive, constant in zip((1, 2), additives[1:], constants[1:, 0].tolist(), strict=True)
    )
    return Scatter(float(values[0, 0]), spread, skew, _centre(tail))


def _with_predictor(variables: Variables, x: Floats) -> Variables:
    """With several inputs, the noise often follows the mean more closely than it does any of them."""
    if len(variables.used) < 2 or not np.ptp(x[-1]):
        return variables
    marginal = Marginal(Coordinate((len(x) - 1,)), x)
    return replace(
        variables, marginals=variables.marginals | {len(x) - 1: marginal}, smooth=(*variables.smooth, len(x) - 1)
    )


def _limited(values: Floats) -> Floats:
    return np.clip(values, -_LIMITS[:, None], _LIMITS[:, None])


def _centre(tail: float) -> float:
    """The mean of √(1 + q²), so that a skew leaves the mean where it is."""
    return float(np.average(np.cosh(np.arcsinh(tail * _NODES) / tail), weights=_WEIGHTS))


def _unskewed(scores: Floats, values: Floats, centre: float) -> tuple[Floats, Floats]:
    """q, and its slope in the score."""
    location, spread, skew = values
    inner = (scores - location) * np.exp(-spread) * np.cosh(skew) + centre * np.sinh(skew)
    q = np.sinh(np.arcsinh(inner) - skew)
    return q, np.sqrt((1 + q**2) / (1 + inner**2)) * np.cosh(skew) * np.exp(-spread)


def _log_density(scores: Floats, values: Floats, tail: float) -> Floats:
    q, slope = _unskewed(scores, values, _centre(tail))
    normal = np.sinh(tail * np.arcsinh(q)) / tail
    return np.asarray(np.log(slope * np.sqrt((1 + (tail * normal) ** 2) / (1 + q**2))) - normal**2 / 2)


def _slopes(scores: Floats, values: Floats, tail: float, parameter: int) -> tuple[Floats, float]:
    """Of each row's log density in one parameter, and their mean square, which is the information."""
    step = 1e-4 * np.eye(3)[parameter, :, None]
    slopes = (_log_density(scores, values + step, tail) - _log_density(scores, values - step, tail)) / 2e-4
    largest = _LARGEST_SLOPE * slopes.std()
    slopes = np.clip(slopes, -largest, largest)
    return slopes, float(np.mean(slopes**2)) + 1e-9
