"""The trend after the last row in time: it starts from the present level, and grows less sure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Spline
from basisfit.model.continuation import without_cycles
from basisfit.passes.data import Data
from basisfit.passes.sums import Rows
from basisfit.posterior.structural import Forecast, Series
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block, total
from basisfit.spaces.coordinate import Bend, Coordinate
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.tensor import TensorSpace

_FEWEST_TIMES = 12
_RUNS, _SINGLE = 160, 60  # that stand for the series, of which the latest are single times
_REACH = 3.0  # in lengths of the series; beyond it, the overall slope goes on
_ONSET = 3.0  # for each step: how fast the forecast takes over from the fit
_BACKGROUND = 8  # rows, over which the other inputs are averaged


@dataclass(frozen=True)
class Outlook:
    """What to add to the fit and to its errors, and how far ahead forecasts from rolling origins had what error."""

    change: Block
    errors: Block
    scores: tuple[tuple[float, float], ...]


def outlook(blocks: Sequence[Block], residuals: Rows, data: Data, time: int, drift: float) -> Outlook | None:
    """`blocks` are the whole fit. Its errors already grow by `drift` for each length of the series."""
    times, (start, end) = np.unique(residuals.x[time]), data.variables.marginals[time].ends
    if len(times) < _FEWEST_TIMES:
        return None
    step = float(np.median(np.diff(times)))
    span, trends = (end - start) / step, [without_cycles(part) for block in blocks for part in block.parts]
    background = data.sample.thinned(1 if len(residuals.x) == 1 else _BACKGROUND).x

    def trend(steps: Floats) -> Floats:
        x = np.repeat(background[:, :, None], len(steps), axis=2)
        x[time] = end + step * steps
        return np.asarray(total(trends, x.reshape(len(x), -1)).reshape(-1, len(steps)).mean(axis=0))

    past, grid = (residuals.x[time] - end) / step, (times[:: len(times) // 4000 + 1] - end) / step
    series = _in_runs(past, residuals.y + np.interp(past, grid, trend(grid)), residuals.weights)
    spline = Spline(
        np.append([0, 0.1, 0.2, 0.35, 0.5, 0.7], np.geomspace(1, _REACH * span, int(2.5 * np.log(_REACH * span)) + 1))
    )
    horizons, interpolate = collocation(spline)
    forecast, onset = Forecast(series, horizons), -np.expm1(-((_ONSET * horizons) ** 2))
    spectrum, directions = np.linalg.eigh(forecast.covariance)
    root = directions * np.sqrt(np.maximum(spectrum, 0))
    beyond_drift = np.sqrt(np.maximum(1 - (drift * horizons / span) ** 2 / (np.sum(root**2, axis=1) + 1e-300), 0))
    coordinate = Coordinate((time,), (end,), (1 / step,), (Bend(0.0, _REACH * span, 1e-9, span / 100),))
    space = TensorSpace.of(Axis(coordinate, spline, spline.size))
    origins = min(len(series.values) // 2, _SINGLE // 2)
    return Outlook(
        Block(space, interpolate @ (onset * (forecast.mean - trend(horizons)))),
        Block.with_errors(space, np.zeros(spline.size), interpolate @ (root * (onset * beyond_drift)[:, None])),
        tuple((steps * step, forecast.rolling_error(steps, origins)) for steps in (1, min(origins // 2, 12))),
    )


def _in_runs(times: Floats, values: Floats, weights: Floats) -> Series:
    """The further back, the longer the runs."""
    distinct, places = np.unique(times, return_inverse=True)
    ends = np.arange(min(len(distinct), _RUNS))
    if len(distinct) > _RUNS:
        ends = np.unique(
            np.append(ends[:_SINGLE], np.geomspace(_SINGLE, len(distinct), _RUNS - _SINGLE, False).astype(int))
        )
    runs = len(ends) - np.searchsorted(ends, len(distinct) - 1 - places, side="right")
    mass = np.bincount(runs, weights).astype(float)
    middles, means = (np.bincount(runs, weights * own) / mass for own in (times, values))
    return Series(middles, np.sqrt(12 * np.bincount(runs, weights * (times - middles[runs]) ** 2) / mass), mass, means)
