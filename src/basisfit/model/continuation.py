"""What a model does beyond the data, where its clamped blocks have levelled off."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line
from basisfit.passes.data import Data
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block, total
from basisfit.spaces.coordinate import Bend, Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.tensor import TensorSpace

_FAR = 1e300
_STEPS = 24  # across the data, over which slopes are taken
_ESTABLISHED = 5.0  # standard errors of a rise from the end of the data
_NOTABLE = 0.03  # the spread of an effect, where y has 1


def without_cycles(block: Block, shorter_than: float = np.inf) -> Block:
    """The terms of a block that have no periodic factor, or none of a short period."""
    if not isinstance(block.space, TensorSpace):
        return block
    chosen = np.asarray(
        ~block.space.terms[:, [(axis.period or np.inf) < shorter_than for axis in block.space.axes]].any(axis=1)
    )
    return block if chosen.all() else Block(block.space.subspace(chosen), block.coefficients[chosen])


def continuation(blocks: Sequence[Block], data: Data, time: int | None, settled: Collection[int]) -> Block | None:
    """Lines that start where the clamps bite, at the overall slope times the share of the effect that it explains.

    A straight effect so goes on for ever, and a wiggle's slope goes nowhere, nor does an effect that has flattened
    out. Nearer the data, a slope that they establish carries on. Along `time`, a forecast does that instead.
    The `settled` columns have their own way on.
    """
    trends = [without_cycles(block) for whole in blocks for block in whole.parts]
    clamps = {
        axis.coordinate.columns[0]: axis.coordinate
        for block in trends[::-1]  # so that the leader has the last word
        for axis in block.space.axes
        if len(axis.coordinate.columns) == 1 and axis.coordinate.bends and axis.coordinate.bends[0].high < _FAR
    }
    used = np.any([block.space.involves(len(data.sample.x)).any(axis=0) for block in trends], axis=0)
    rotated = any(not block.space.separable for block in trends)
    columns = [c for c in data.variables.smooth if (c in clamps or (rotated and used[c])) and c not in settled]
    if not columns:
        return None
    background = data.sample.thinned(1 if len(data.sample.x) == 1 else 8).x
    count = 64 if len(columns) < 4 else 16
    x = np.tile(background[:, None, :, None], (1, len(columns), 1, count))
    marginals = [data.variables.marginals[column] for column in columns]
    for place, (column, marginal) in enumerate(zip(columns, marginals, strict=True)):
        x[column, place] = marginal.unscaled(
            marginal.ordered[np.linspace(0, len(marginal.ordered) - 1, count).astype(int)]
        )
    effects = total(trends, x.reshape(len(x), -1)).reshape(x.shape[1:]).mean(axis=1)
    pieces: list[tuple[Coordinate, float]] = []
    for place, (column, marginal, effect) in enumerate(zip(columns, marginals, effects, strict=True)):
        coordinate = clamps.get(column, marginal.clamped)
        z = coordinate.project(x[:, place, 0])
        offsets, changes = z - z.mean(), effect - effect.mean()
        if offsets.any() and changes.any():
            slope = float(offsets @ changes / (offsets @ offsets))
            share = slope**2 * float(offsets @ offsets / (changes @ changes))
            excess = replace(coordinate, bends=coordinate.bends[:1], excess=True)
            onward = _onward_slopes(z, effect, slope * share, (3,) if column == time else (3, 5))
            pieces += _onward(excess, *onward)
            if column != time and changes.std() > _NOTABLE:
                pieces += _established(excess, blocks, background, column, marginal, onward)
    axes = tuple(Axis(coordinate, Line(), 1) for coordinate, _ in pieces)
    return Block(TensorSpace(axes, np.eye(len(axes), dtype=int)), np.array([slope for _, slope in pieces]))


def _onward_slopes(z: Floats, effect: Floats, slope: float, parts: tuple[int, ...]) -> list[float]:
    """`slope` beyond each end, but at most twice that in the outermost of so many parts of the data."""
    slopes = np.full(2, slope)
    for count in parts:
        edges = np.linspace(z[0], z[-1], count + 1)
        outer = (np.diff(np.interp(edges, z, effect)) / np.diff(edges))[[0, -1]]
        slopes = np.clip(2 * outer, np.minimum(slopes, 0), np.maximum(slopes, 0))
    return list(slopes.tolist())


def _established(
    excess: Coordinate,
    blocks: Sequence[Block],
    background: Floats,
    column: int,
    marginal: Marginal,
    onward: list[float],
) -> Iterator[tuple[Coordinate, float]]:
    """Ramps that carry on any slope that the data establish at an end, for as far as it has held within them."""
    clamp, values = excess.bends[0], np.linspace(*marginal.ends, _STEPS + 1)
    x = np.repeat(background[:, :, None], len(values), axis=2)
    x[column] = values
    z, x = excess.project(x[:, 0]), x.reshape(len(x), -1)
    effect = total(blocks, x).reshape(-1, len(z)).mean(axis=0)
    roots = [block.space.combine(x, block.root.T.astype(float)) for block in blocks if block.root is not None]
    errors = np.vstack([0 * x[0], *roots]).reshape(-1, background.shape[1], len(z)).mean(axis=1)
    for side, order in enumerate((slice(None), slice(None, None, -1))):  # from each end inward
        run, rise, error = z[order] - z[order][0], effect[order] - effect[order][0], errors[:, order]
        sure = np.abs(rise) > _ESTABLISHED * np.linalg.norm(error - error[:, :1], axis=0)
        first = 1 + int(sure[1:].argmax())
        if not sure[1 : _STEPS // 3].any():
            continue
        slope = float(rise[first] / run[first])
        slopes, margin = np.diff(rise) / np.diff(run) / slope, (clamp.below, clamp.above)[side]
        length = float(abs(run[first + int(np.append(np.abs(slopes[first:] - 1) < 0.5, False).argmin())]))
        doubt = np.linalg.norm(error[:, 1] - error[:, 0]) / abs(run[1] * slope)
        if slopes[first + 1] > slopes[0] + 2 * doubt:  # it falls toward the end, and will reach zero
            length = min(length, float(abs(run[first + 1]) * max(slopes[0], 0) / (slopes[first + 1] - slopes[0]) / 2))
        ends = ((clamp.low, _FAR), (-_FAR, clamp.high))[side]
        for reach, sign in ((margin, 1), (length, -1)) if length > margin else ():
            yield replace(excess, bends=(Bend(*ends, reach, reach),)), sign * (slope - onward[side])


def _onward(excess: Coordinate, below: float, above: float) -> list[tuple[Coordinate, float]]:
    return [(excess, below)] if below == above else list(zip(beyond(excess), (below, above), strict=True))


def beyond(clamped: Coordinate) -> tuple[Coordinate, Coordinate]:
    """What its clamp cuts off below the data, and what above."""
    clamp = clamped.bends[0]
    lower, upper = replace(clamp, high=_FAR), replace(clamp, low=-_FAR)
    return replace(clamped, bends=(lower,), excess=True), replace(clamped, bends=(upper,), excess=True)
