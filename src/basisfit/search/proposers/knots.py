"""The cubic spline of a curve, with knots wherever the data ask for them."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.bases import Spline
from basisfit.bases.cells import Cells
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.moments import Grid
from basisfit.passes.sums import spline_sums
from basisfit.spaces.axis import Axis
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.tensor import TensorSpace

_PASSES = 3
_CUTS = 16  # into which a pass cuts each of the finest cells, where a jump has used them up
_CROWDED = 30  # rows in a cell, for it to be worth cutting
_PIECES, _WINDOWS = (4, 32), (3, 15)  # of an interval, and in intervals: the scales at which patterns are sought


def adaptive_spline(data: Data, column: int, most: int, coarse: bool = False) -> Job[tuple[TensorSpace, Data]]:
    """Start from about a hundred intervals, and halve those in which a least-squares spline leaves a pattern.

    Knots are picked among the edges of finer cells, whose moments come back with the data. A `coarse` start
    has a quarter of the intervals, for where each function is costly.
    """
    factors, data = data.factors, replace(data, factors=())  # to the test for patterns, level effects are noise
    marginal, count = data.variables.marginals[column], data.effective_count
    intervals = min(most, 3 * len(marginal.distinct), 64 if count < 150 else 84 if count < 1e6 else 128)
    halvings = int(np.clip(np.log2(count / intervals / 1.2), 0, 3 if count < 3e5 else 5)) if most > intervals else 0
    edges = marginal.spline(intervals * 2**halvings).knots
    chosen = np.union1d(np.arange(0, len(edges), 2 ** (halvings + 2 * coarse)), len(edges) - 1)
    for done in range(1, _PASSES + 1):
        data = yield from data.gridded(Grid((column,), (marginal.cells(edges),)))
        chosen, mass = _refined(chosen, edges, data, marginal, most)
        finest = chosen[:-1][np.diff(chosen) == 1]
        finest = finest[mass[finest] > _CROWDED * data.copies]
        if done == _PASSES or halvings < 2 or not len(finest) or len(chosen) > most / 2:
            break
        knots, cuts = edges[chosen], np.linspace(edges[finest], edges[finest + 1], _CUTS + 1)[1:-1]
        edges = np.union1d(edges, cuts)
        chosen = np.searchsorted(edges, knots)
    return _space(marginal, edges[chosen]), replace(data, factors=factors, moments=None) if factors else data


def _refined(chosen: Integers, edges: Floats, data: Data, marginal: Marginal, most: int) -> tuple[Integers, Floats]:
    """The edges that become knots, and the weight of rows in each fine cell."""
    x, weights, weighted, squares = data.quadrature()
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
        noise = max(float(scatter.sum()) / max(data.count - int(np.count_nonzero(mass)), 1), 1e-9)
        halved = _patterned(chosen, mass, sums / (noise * data.copies) ** 0.5, scatter / noise)
        finer = np.union1d(chosen, (chosen[:-1] + chosen[1:])[halved] // 2)
        if len(finer) == len(chosen) or len(finer) > most + 1:
            break
        chosen = finer
    return chosen, mass


def _space(marginal: Marginal, knots: Floats) -> TensorSpace:
    spline = Spline(knots)
    return TensorSpace.of(Axis(marginal.clamped, spline, spline.size))


def _patterned(chosen: Integers, mass: Floats, sums: Floats, scatter: Floats) -> Flags:
    """The intervals near which the residual sums of the fine cells, in units of the noise, fail a χ² test.

    Where the `scatter` inside fine cells shows more noise than usual, or an outlier, that is the measure.
    """
    count = len(chosen) - 1
    cell = np.repeat(np.arange(count), np.diff(chosen))
    within = (np.arange(len(mass)) - chosen[cell]) / np.diff(chosen)[cell]
    failed = np.zeros(count, bool)
    for pieces in _PIECES:
        piece = cell * pieces + (within * pieces).astype(int)
        weight, total, spread, spare = (
            np.bincount(piece, values, count * pieces).reshape(count, -1)
            for values in (mass, sums, scatter, np.maximum(mass - 1, 0))
        )
        squares = np.sum(total**2 / np.maximum(weight, 1e-9) / np.maximum(spread / np.maximum(spare, 1), 1), axis=1)
        freedom = np.count_nonzero(weight > 1e-9, axis=1)
        for span in _WINDOWS:
            window = np.ones(min(span, count))
            excess, size = (np.convolve(values, window, "same") for values in (squares - freedom, freedom))
            failed |= excess > 3 * np.sqrt(2 * size) + 4  # three standard deviations, and more where few pieces skew χ²
    return np.convolve(failed, np.ones(min(3, count)), "same") > 0
