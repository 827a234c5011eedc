"""Shapley effects: each input's share of the fitted variance, also where inputs depend on each other.

An input's effect is the variance that it explains beyond the inputs before it, on average over all their orders.
"""

import numpy as np

from basisfit.answers.population import POINTS, Population, affordable_points
from basisfit.arrays import Floats
from basisfit.model.model import Model

_POINTS = 100_000  # for all the inputs together
_FACTORED = 4e6  # numbers in the Cholesky factors of all the orders
_IDLE = 1e-4  # of all inputs' influence
_RIDGE = 1e-4  # keeps the correlations of copies positive definite


def shapley_effects(model: Model, population: Population) -> Floats:
    """One for each input. They add up to 1, or are NaN where the fit is constant."""
    from scipy.special import ndtr

    fit, generator, sizes = population.fit, np.random.default_rng(0), population.influence(model)
    sources = np.array(fit.encoding.sources)
    used = np.flatnonzero(sizes[sources] > max(_IDLE * sizes.sum(), 1e-18))
    if len(np.unique(sources[used])) < 2:
        return np.isin(np.arange(len(sizes)), sources[used]) / (1.0 if len(used) else np.nan)
    points = min(max(_POINTS // len(used), POINTS), affordable_points(model, len(used)))
    pairs = int(np.clip(_FACTORED // len(used) ** 2, 2, points)) // 2
    orders = generator.random((pairs, len(used))).argsort(axis=1)
    orders = np.concatenate([orders, orders[:, ::-1]])  # an order's reverse balances it
    correlations = (1 - _RIDGE) * fit.support.correlations[np.ix_(used, used)] + _RIDGE * np.eye(len(used))
    roots = np.linalg.cholesky(correlations[orders[:, :, None], orders[:, None]])
    roots = np.take_along_axis(roots, orders.argsort(axis=1)[:, :, None], axis=1)  # rows in the columns' own order

    each = points // len(orders)
    innovations, fresh = generator.standard_normal((2, len(orders), len(used), each))
    scores, ranks = roots @ innovations, generator.random((len(sources), len(orders) * each))

    def mean() -> Floats:
        ranks[used] = ndtr(scores.swapaxes(0, 1).reshape(len(used), -1))
        return model.mean(population.at(ranks, [[column] for column in used.tolist()])).reshape(len(orders), each)

    # Redrawing the last innovations redraws the last inputs, given those before them.
    start, effects = mean(), np.zeros(len(sizes))
    before, unit = start, float(np.ptp(start)) or 1.0
    for place in reversed(range(len(used))):
        scores += roots[:, :, place, None] * (fresh - innovations)[:, None, place]
        after = mean()
        gains = ((start - after) / unit) ** 2 - ((start - before) / unit) ** 2
        effects += np.bincount(sources[used][orders[:, place]], gains.sum(axis=1), len(sizes))
        before = after
    effects = np.maximum(effects, 0)
    return effects / (effects.sum() or np.nan)


def importances(model: Model, population: Population) -> list[tuple[str, float]]:
    """The inputs' names and shares, from the largest."""
    shares, inputs = shapley_effects(model, population), population.fit.encoding.inputs
    return [(inputs[j].name, float(shares[j])) for j in np.argsort(-shares, kind="stable")]
