"""The cubic spline that carries every one-input candidate, with knots wherever the data ask for them."""

import numpy as np

from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.bases import Spline
from basisfit.bases.cells import Cells
from basisfit.passes.jobs import Job
from basisfit.passes.moments import Grid
from basisfit.passes.reader import Reader
from basisfit.passes.statistics import Statistics, spline_sums
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.space import Axis, Space

MOST_CELLS = 700


def carrier(reader: Reader, column: int, budget: int) -> Job[tuple[Space, Statistics]]:
    """Start from about a hundred cells, and halve those in which a least-squares spline leaves a pattern."""
    marginal, count = reader.variables.marginals[column], reader.effective_count
    cells = min(budget, 3 * len(marginal.distinct), 64 if count < 150 else 84 if count < 1e6 else 128)
    splits = 2 ** int(np.clip(np.log2(count / cells / 1.2), 0, 3 if count < 3e5 else 5)) if budget > cells else 1
    edges = marginal.spline(cells * splits).knots
    chosen = np.union1d(np.arange(0, len(edges), splits), len(edges) - 1)
    for remaining in (2, 1, 0):
        if not reader.complete:
            reader = yield from reader.gridded(Grid((column,), (Cells(np.unique(marginal.unscaled(edges))),)))
        chosen, mass = _refined(chosen, edges, reader, marginal, budget)
        # A jump uses up the finest cells around it, so those are cut again for a further pass.
        finest = chosen[:-1][np.diff(chosen) == 1]
        finest = finest[mass[finest] > 30 * reader.copies]
        if not remaining or splits < 4 or not len(finest) or len(chosen) > budget / 2:
            break
        knots, edges = (
            edges[chosen],
            np.union1d(edges, np.linspace(edges[finest], edges[finest + 1], 17)[1:-1]),
        )
        chosen = np.searchsorted(edges, knots)
    space = _space(marginal, edges[chosen])
    return space, (yield from reader.statistics([space]))[0]


def _refined(
    chosen: Integers, edges: Floats, reader: Reader, marginal: Marginal, budget: int
) -> tuple[Integers, Floats]:
    """The edges that become knots, and the weight of rows in each fine cell."""
    x, weights, weighted, squares = reader.quadrature()
    fine = Cells(edges).locate(marginal.clamped(x))[0]
    mass = packed(np.bincount(fine, weights, len(edges) - 1))
    while len(chosen) < len(edges):
        space = _space(marginal, edges[chosen])
        gram, cross = spline_sums(space, x, weights, weighted) or (np.eye(0), np.empty(0))
        fitted = np.linalg.solve(gram + np.diag(1e-10 * gram.diagonal() + 1e-12), cross)
        values = space.axes[0].combined(fitted[None])(x)[0]
        sums = np.bincount(fine, weighted - weights * values, len(mass))
        scatter = packed(np.bincount(fine, squares - (2 * weighted - weights * values) * values, len(mass)))
        scatter -= sums**2 / np.maximum(mass, 1e-9)
        noise = max(float(scatter.sum()) / max(reader.count - int(np.count_nonzero(mass)), 1), 1e-9)
        halved = _patterned(chosen, mass, sums / (noise * reader.copies) ** 0.5, scatter / noise)
        finer = np.union1d(chosen, (chosen[:-1] + chosen[1:])[halved] // 2)
        if len(finer) == len(chosen) or len(finer) > budget + 1:
            break
        chosen = finer
    return chosen, mass


def _space(marginal: Marginal, knots: Floats) -> Space:
    spline = Spline(knots)
    return Space.of(Axis(marginal.clamped, spline, spline.size))


def _patterned(chosen: Integers, mass: Floats, sums: Floats, scatter: Floats) -> Flags:
    """The cells near which the residual sums of the fine cells, in units of the noise, fail a χ² test.

    Where the `scatter` inside fine cells shows more noise than usual, or an outlier, that is the measure.
    """
    count = len(chosen) - 1
    cell = np.repeat(np.arange(count), np.diff(chosen))
    within = (np.arange(len(mass)) - chosen[cell]) / np.diff(chosen)[cell]
    failed = np.zeros(count, bool)
    for pieces in (4, 32):
        piece = cell * pieces + (within * pieces).astype(int)
        weight, total, spread, spare = (
            np.bincount(piece, values, count * pieces).reshape(count, -1)
            for values in (mass, sums, scatter, np.maximum(mass - 1, 0))
        )
        squares = np.sum(total**2 / np.maximum(weight, 1e-9) / np.maximum(spread / np.maximum(spare, 1), 1), axis=1)
        freedom = np.count_nonzero(weight > 1e-9, axis=1)
        for span in (3, 15):
            window = np.ones(min(span, count))
            excess, size = (np.convolve(values, window, "same") for values in (squares - freedom, freedom))
            failed |= excess > 3 * np.sqrt(2 * size) + 4
    return np.convolve(failed, np.ones(min(3, count)), "same") > 0
