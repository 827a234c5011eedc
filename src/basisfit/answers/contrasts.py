"""The difference or the ratio between the means at two rows, by the delta method."""

from dataclasses import dataclass

import numpy as np

from basisfit.answers import intervals
from basisfit.answers.shapes import known_sign
from basisfit.answers.targets import Target
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.support import Support

_UNRELATED = 0.1  # in widths of the data: the distance from which two rows share none of an input's drift


@dataclass(frozen=True, eq=False)
class Inference:
    """Estimates with their standard errors and intervals. Several outputs add a last axis."""

    estimate: np.ndarray
    std_error: Floats
    lower: np.ndarray
    upper: np.ndarray


def contrast(fit: Fit, first: Floats, second: Floats, level: float, ratio: bool) -> Floats:
    """(outputs, 4, rows): the fields of `Inference`, for encoded rows. A single row goes with each of the others."""
    if len({first.shape[1], second.shape[1]} - {1}) > 1:
        raise BasisfitError(
            f"A has {first.shape[1]:,} rows and B has {second.shape[1]:,}: give as many in each, or one row in either"
        )
    pair = np.broadcast_arrays(first, second)
    for column, *rows in zip(fit.encoding.inputs, *pair, strict=False):
        if np.isnan(rows).any():
            raise BasisfitError(f"a row lacks {column.name!r}, which training never did: give it a value in A and B")
    means = np.array([Target(fit).values(x) for x in pair])
    if ratio and not (means > 0).all():
        raise BasisfitError(f"a ratio needs positive means, and one is {means.min():.4g}: ask for the difference")
    totals = [sum(model.mean(x) for model in fit.models) if fit.normalised else 1.0 for x in pair]
    found = []
    for model, own in zip(fit.models, means.swapaxes(0, 1), strict=True):
        link, multiplier = model.likelihood.link, intervals.multiplier(model, first, level, "confidence")
        slopes = [
            (link.slope(model(x)) if link.ratio else np.ones(x.shape[1])) / total / (mean if ratio else 1)
            for x, total, mean in zip(pair, totals, own, strict=True)
        ]
        error = _difference_error(model, model.support or fit.support, pair[0], pair[1], slopes[0], slopes[1])
        reach = multiplier * error * np.array([[-1.0], [1.0]])
        if ratio:
            estimate = own[0] / own[1]
            with np.errstate(over="ignore"):
                found.append([estimate, estimate * error, *(estimate * np.exp(reach))])
        else:
            low, high = link.bounds
            widest = np.inf if low is None or high is None else high - low
            found.append([own[0] - own[1], error, *np.clip(own[0] - own[1] + reach, -widest, widest)])
        sign, even = known_sign(model.constraints, *pair), float(ratio)
        found[-1][2:] = np.where(sign * (np.array(found[-1][2:]) - even) < 0, even, found[-1][2:])
    return np.array(found)


def _difference_error(
    model: Model, support: Support, first: Floats, second: Floats, first_slope: Floats, second_slope: Floats
) -> Floats:
    """The drift is shared out among the inputs by their effects, and cancels for those that stay the same."""
    own = sum(block.difference_variance(first, second, first_slope, second_slope) for block in model.error_blocks)
    widths = np.array([[spread.width] for spread in support.spreads])
    moved = np.minimum(np.abs(first - second) / widths / _UNRELATED, 1)
    apart = np.average(moved**2, axis=0, weights=np.square(model.drift) + 1e-300)
    one = first_slope * intervals.drift(model, support, first)
    other = second_slope * intervals.drift(model, support, second)
    return np.asarray(np.sqrt(model.scale**2 * own + (one - other) ** 2 + 2 * apart * one * other))
