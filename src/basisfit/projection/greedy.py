"""A chain that grows where the data point, for inputs of which only some matter or interact."""

import math
from dataclasses import replace

import numpy as np

from basisfit.arrays import Integers
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job, finish
from basisfit.passes.sums import Sums, orthonormalised
from basisfit.projection.collection import Chain, Collection
from basisfit.projection.families import Family
from basisfit.projection.nested import NestedFits
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.index_sets import along_axes, neighbours, without
from basisfit.spaces.smooth_axes import category_axis

GREEDY = "greedy"
_TRIED = 500
_HIGHEST = 40
_ROUNDS = 12
_PLAINLY_REAL = 2.0  # times the gain that chance gives
_HOPEFUL = 0.6  # of the gain that a term needs, for a sketch to pass it on


def greedy_collection(family: Family, lines: tuple[Axis, ...], data: Data) -> tuple[Collection, Sums]:
    """Forward selection among the neighbours of the terms so far, while a term beats the best of pure noise.

    The data must be complete.
    """
    categories = data.variables.categories
    contrasts = [category_axis(c, data.sample.x[c], levels, independent=True) for c, levels in categories.items()]
    axes = (*family.axes(np.minimum(family.sizes, _HIGHEST).tolist()), *contrasts)
    collection = Collection(family, axes, np.zeros((0, len(axes)), np.int16), False, [], lines, constant=True)
    for _ in range(_ROUNDS):
        before, wide = collection.levels, _widened(collection, _TRIED)
        collection, statistics = finish(_selected(wide, data, _chance(wide)))
        if not len(without(collection.levels, before)):
            break
    return collection, statistics


def regrown(pilot: NestedFits, data: Data) -> Job[tuple[Collection, Sums]]:
    """The greedy chain of a pilot, carried on over more rows. Sketches pick the terms that are worth a full pass."""
    collection, coefficients = pilot.collection, pilot.coefficients(len(pilot.terms))
    for _ in range(_ROUNDS):
        before, wide = collection.levels, _widened(collection, _TRIED // 2)
        sketch = yield from data.minus([Block(collection.space, coefficients)]).sketch(wide.space)
        hopeful = _forward(sketch, len(collection.space), _HOPEFUL * _chance(wide)) - wide.trend_size
        screened = replace(wide, levels=wide.levels[hopeful[hopeful >= 0]])
        collection, statistics = yield from _selected(screened, data, _chance(wide))
        if len(without(collection.levels, before)) <= 2 + 0.2 * len(before):
            break
        inverse = orthonormalised(statistics.gram)
        coefficients = inverse @ statistics.cross @ inverse
    return collection, statistics


def chosen_parameters(fits: NestedFits, length: int, noise: float) -> float:
    """The degrees of freedom that went into picking these terms. One that gains little more than chance costs most."""
    if fits.chain.shape != GREEDY:
        return 0.0
    gains, chance = fits.scores[fits.collection.trend_size : length] ** 2 / max(noise, 1e-300), 1.6 * math.log(_TRIED)
    return float(np.sum(np.minimum(gains, chance) * np.minimum(_PLAINLY_REAL * chance / (gains + 1e-9), 1) ** 2)) / 2


def _chance(tried: Collection) -> float:
    """What the best of so many terms gains from pure noise, in noise variances."""
    return 1.6 * math.log(len(tried.space) + 4)


def _selected(collection: Collection, data: Data, least: float) -> Job[tuple[Collection, Sums]]:
    """The collection cut to the terms that forward selection takes, as one chain in that order."""
    statistics, trend = (yield from data.sums([collection.space]))[0], collection.trend_size
    terms = _forward(statistics, trend, least)
    chain = Chain(GREEDY, np.arange(len(terms) - trend), np.arange(len(terms) - trend + 1))
    levels = collection.levels[terms[trend:] - trend]
    return replace(collection, levels=levels, chains=[chain]), statistics.of_functions(terms)


def _widened(collection: Collection, count: int) -> Collection:
    """With the simplest `count` terms near its own after them, or enough for the main effects."""
    chosen, axes, smooth = collection.levels, collection.axes, len(collection.family.columns)
    highest = np.array([*(np.minimum(collection.family.sizes, _HIGHEST) - 1), *map(len, axes[smooth:])])
    unit, numeric = np.eye(len(axes), dtype=np.int16), np.arange(len(axes)) < smooth
    tops = chosen[np.count_nonzero(chosen, axis=1) == 1].max(axis=0, initial=0)
    mains = along_axes(numeric * np.maximum(np.clip(60 // smooth, 3, 12), 3 * tops // 2))
    roots = np.concatenate([chosen, unit[:smooth]])
    lower = neighbours(chosen, highest, (-1, -2))  # a term may have got in by standing for a simpler one
    fresh = [
        mains,
        lower[(lower >= 0).all(axis=1) & (np.count_nonzero(lower, axis=1) > 1)],
        neighbours(roots, highest, (1, 2)),
    ]
    fresh += [
        roots[roots[:, a] == 0] + level * unit[a]
        for a in range(smooth, len(axes))
        for level in range(2, highest[a] + 1)
    ]
    tried = without(np.concatenate(fresh).astype(np.int16), chosen)
    tried = tried[(tried <= highest).all(axis=1)]
    unused = ~chosen.any(axis=0)
    simplest = np.argsort(np.count_nonzero(tried, axis=1) + 0.6 * (tried > 0) @ unused, kind="stable")
    return replace(collection, levels=np.concatenate([chosen, tried[simplest[: max(count, len(mains))]]]))


def _forward(statistics: Sums, given: int, least: float) -> Integers:
    """The first `given` terms, then those that gain `least` noise variances, in pivoted Cholesky order."""
    gram, cross, residual = statistics.gram, statistics.cross.copy(), statistics.squares
    left, size = gram.diagonal().copy(), len(gram)
    most = max(min(size, _TRIED, int(statistics.count // 2)), given)
    factor, order = np.zeros((most, size)), []
    for step in range(most):
        gains = np.divide(cross**2, left, out=np.full(size, -1.0), where=left > 1e-9 * gram.diagonal() + 1e-200)
        term = step if step < given else int(gains.argmax())
        noise = max(residual / max(statistics.count - step, 1), 1e-14 * statistics.squares / statistics.count)
        if step >= given and gains[term] <= least * noise:
            break
        if gains[term] >= 0:
            factor[step] = (gram[term] - factor[:step, term] @ factor[:step]) / left[term] ** 0.5
            cross -= factor[step] * (cross[term] / left[term] ** 0.5)
            left -= factor[step] ** 2
            residual -= gains[term]
        order.append(term)
    return np.array(order, dtype=int)
