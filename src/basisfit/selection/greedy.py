"""A chain that grows where the data point, for inputs of which only some matter or interact."""

import math
from dataclasses import replace

import numpy as np

from basisfit.accumulate.passes import Job
from basisfit.accumulate.reader import Reader
from basisfit.accumulate.statistics import Statistics
from basisfit.arrays import Integers
from basisfit.selection.collection import Chain, Collection
from basisfit.selection.families import Family
from basisfit.spaces.index_sets import along_axes, neighbours, without
from basisfit.spaces.smooth_axes import category_axis
from basisfit.spaces.space import Axis

GREEDY = "greedy"
_TRIED = 500
_HIGHEST = 40


def greedy_collection(
    family: Family, lines: tuple[Axis, ...], reader: Reader, start: Integers | None
) -> Job[tuple[Collection, Statistics]]:
    """Forward selection among the neighbours of the terms so far, while a term beats the best of pure noise."""
    categories = reader.variables.categories
    contrasts = [category_axis(c, reader.sample.x[c], levels, independent=True) for c, levels in categories.items()]
    sizes = np.minimum(family.sizes, _HIGHEST)
    axes, smooth = (*family.axes(sizes.tolist()), *contrasts), len(sizes)
    highest = np.array([*(sizes - 1), *map(len, contrasts)])
    unit = np.eye(len(axes), dtype=np.int16)
    chosen = unit[:0] if start is None else start
    mains = along_axes(np.where(np.arange(len(axes)) < smooth, np.clip(60 // smooth, 3, 12), 0))
    for _ in range(12 if reader.complete else 2):
        roots = np.concatenate([chosen, unit[:smooth]])
        fresh = [mains, neighbours(roots, highest, (1, 2) if reader.complete else (1,))]
        fresh += [
            roots[roots[:, a] == 0] + level * unit[a]
            for a in range(smooth, len(axes))
            for level in range(2, highest[a] + 1)
        ]
        tried = without(np.concatenate(fresh).astype(np.int16), chosen)
        tried = tried[(tried <= highest).all(axis=1)]
        unused = ~chosen.any(axis=0)
        simplest = np.argsort(np.count_nonzero(tried, axis=1) + 0.6 * (tried > 0) @ unused, kind="stable")
        levels = np.concatenate([chosen, tried[simplest[: max(_TRIED if reader.complete else 80, len(mains))]]])
        collection = Collection(family, axes, levels, False, [], lines, constant=True)
        statistics = (yield from reader.statistics([collection.space]))[0]
        members = _forward(statistics, collection.trend_size)
        settled = not len(without(levels[members], chosen))
        chosen = levels[members]
        if settled:
            break
    chain = Chain(GREEDY, np.arange(len(chosen)), np.arange(len(chosen) + 1))
    return replace(collection, levels=chosen, chains=[chain]), statistics.of_terms(
        collection.terms(replace(chain, members=members))
    )


def _forward(statistics: Statistics, trend: int) -> Integers:
    """The terms after the trend, in the order in which a pivoted Cholesky factor takes them."""
    gram, cross, residual = statistics.gram, statistics.cross.copy(), statistics.squares
    left, size = gram.diagonal().copy(), len(gram)
    most = min(size, _TRIED, int(statistics.count // 2))
    factor, order = np.zeros((most + trend, size)), []
    for step in range(max(most, trend)):
        gains = np.where(left > 1e-9 * gram.diagonal(), cross**2 / np.maximum(left, 1e-300), -1.0)
        term = step if step < trend else int(gains.argmax())
        noise = max(residual / max(statistics.count - step, 1), 1e-14 * statistics.squares / statistics.count)
        if step >= trend and gains[term] <= 1.6 * math.log(size + 4) * noise:
            break
        if gains[term] >= 0:
            factor[step] = (gram[term] - factor[:step, term] @ factor[:step]) / left[term] ** 0.5
            cross -= factor[step] * (cross[term] / left[term] ** 0.5)
            left -= factor[step] ** 2
            residual -= gains[term]
        order.append(term)
    return np.asarray(np.array(order[trend:], dtype=int) - trend)
