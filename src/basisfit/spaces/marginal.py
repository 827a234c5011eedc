"""How the data lie along one direction, and the coordinates and knots that suit them."""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line, Spline
from basisfit.bases.cells import Cells
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Bend, Coordinate
from basisfit.tuning import TUNING

_TAIL_SCALES = 5.0  # the margin beyond the data, in mean spacings of the most extreme values
_FENCE = 6.0  # in interquartile ranges: what lies farther out is put on a logarithmic scale


class Marginal:
    """The values z of a linear coordinate, centred and scaled by their bulk so that no outlier can stretch it."""

    def __init__(self, direction: Coordinate, x: Floats, ends: tuple[float, float] | None = None) -> None:
        """`ends` are the extremes of the direction over all rows, where x is only a sample."""
        ordered = np.sort(direction.project(x))
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        if ends is not None:
            distinct = np.union1d(distinct, ends)
        self.ends = float(distinct[0]), float(distinct[-1])  # before centring and scaling
        middle, bulk = float(np.median(distinct)), _bulk(distinct, _FENCE)
        spread = float(bulk.std()) or 1.0
        centres, moved = list(direction.centres), int(np.flatnonzero(direction.weights)[0])
        centres[moved] = float(centres[moved] + middle / direction.weights[moved])
        self.linear = replace(
            direction,
            centres=tuple(centres),
            weights=tuple(weight / spread for weight in direction.weights),
        )
        self.ordered: Floats = (ordered - middle) / spread
        self.distinct: Floats = np.unique((distinct - middle) / spread)
        self.bulk = float((bulk[0] - middle) / spread), float((bulk[-1] - middle) / spread)
        self.heavy_tailed = len(bulk) < len(distinct)

    @cached_property
    def clamp(self) -> Bend:
        """Levels off where further rows would no longer fall, but before a wiggle's last slope can carry it far."""
        return self.margins(TUNING.widest_margin)

    def margins(self, widest: float) -> Bend:
        """Out to where further rows from the same design may fall, but no more than so many widths of the bulk."""
        width = self.bulk[1] - self.bulk[0] or 1.0
        count = max(1, min(8, len(self.ordered) // 3))
        low, high = float(self.distinct[0]), float(self.distinct[-1])

        def margin(outermost: Floats, overhang: float) -> float:
            tail = np.sum(np.abs(outermost[:-1] - outermost[-1])) / count
            return float(min(max(_TAIL_SCALES * tail, 0.01 * width), max(widest * width, overhang)))

        below = margin(self.ordered[: count + 1], self.bulk[0] - low)
        return Bend(low, high, below, margin(self.ordered[::-1][: count + 1], high - self.bulk[1]))

    @cached_property
    def clamped(self) -> Coordinate:
        return replace(self.linear, bends=(self.clamp,))

    @cached_property
    def squeezed(self) -> Coordinate:
        """The clamped coordinate, with heavy tails drawn in."""
        if not self.heavy_tailed:
            return self.clamped
        (low, high), clamp = self.bulk, self.clamp
        scale = 0.02 * (high - low)
        low, high = low - clamp.below * (low == clamp.low), high + clamp.above * (high == clamp.high)
        return replace(self.linear, bends=(clamp, Bend(low, high, scale, scale, bounded=False)))

    def fenced(self, fence: float) -> "Marginal":
        """The marginal whose bulk ends so many interquartile ranges beyond the quartiles."""
        narrower, bulk = copy(self), _bulk(self.distinct, fence)
        narrower.bulk, narrower.heavy_tailed = (float(bulk[0]), float(bulk[-1])), len(bulk) < len(self.distinct)
        for name in ("_scales", "squeezed"):
            vars(narrower).pop(name, None)
        vars(narrower)["clamp"] = self.clamp
        return narrower

    def counted(self, edges: Floats, masses: Floats) -> "Marginal":
        """The marginal with its quantiles from cells that hold all the rows, so that no sample's luck remains."""
        if len(self.distinct) < 2000:
            return self
        exact, count = copy(self), len(self.ordered)
        z = (edges - self.linear.centres[0]) * self.linear.weights[0]
        exact.ordered = np.interp((np.arange(count) + 0.5) / count, np.append(0, np.cumsum(masses)) / masses.sum(), z)
        exact.distinct = np.union1d(exact.ordered, self.distinct[[0, -1]])
        vars(exact).pop("_scales", None)
        vars(exact)["clamp"] = self.clamp
        return exact

    def line(self) -> Axis:
        return Axis(self.clamped, Line(), 1)

    @cached_property
    def _scales(self) -> tuple[Floats, Floats, Floats]:
        """Points z across the clamp's reach, with their shares of its length and of the distinct values.

        Length counts heavy tails and wide gaps on a logarithmic scale.
        """
        values = self.distinct
        ranks = np.linspace(0, 1, len(values))
        if len(values) > 1000:
            ends = np.arange(100)
            thinned = np.union1d(
                np.append(ends, -1 - ends) % len(values), np.arange(0, len(values), len(values) // 500)
            )
            widest = np.argmax(np.diff(values))
            thinned = np.union1d(thinned, [widest, widest + 1])
            values, ranks = values[thinned], ranks[thinned]
        z = np.concatenate([self.clamp.reach[:1], values, self.clamp.reach[1:]])
        length, (low, high) = z, self.bulk
        gaps = np.diff(values) * (values[:-1] >= low) * (values[1:] <= high)
        wide = np.flatnonzero(gaps > 0.4 * (high - low)) if len(values) >= 20 else np.empty(0, int)
        if self.heavy_tailed or len(wide):
            scale = 0.03 * (high - low - gaps[wide].sum())
            steps = scale * np.sinh(np.arange(0, 80, 0.25))
            anchors = [low, high, *values[wide], *values[wide + 1]]
            z = np.union1d(z, np.clip(np.add.outer(anchors, np.append(steps, -steps)), z[0], z[-1]))
            length = self.squeezed.bends[-1].jet(z)[0] if self.heavy_tailed else z
            for start, stop in zip(values[wide], values[wide + 1], strict=True):
                inside, middle = np.clip(z, start, stop), (start + stop) / 2
                near = np.arcsinh((np.minimum(inside, middle) - start) / scale)
                far = np.arcsinh((stop - np.maximum(inside, middle)) / scale)
                length = length - inside + scale * (near - far)
        length = np.maximum.accumulate(length)
        return z, (length - length[0]) / (length[-1] - length[0]), np.interp(z, values, ranks)

    @property
    def compressed(self) -> bool:
        """Whether heavy tails or wide gaps make length anything but linear in z."""
        z, length, _ = self._scales
        return not np.allclose(length, (z - z[0]) / (z[-1] - z[0]))

    @property
    def even(self) -> bool:
        """Whether the values fill their range about evenly, as far as their number can show."""
        shares = (self.distinct - self.distinct[0]) / (np.ptp(self.distinct) or 1.0)
        return bool(np.abs(shares - np.linspace(0, 1, len(shares))).max() < 0.03 + min(1.8 / len(shares) ** 0.5, 0.15))

    def position(self, z: Floats, ranked: float = 0.0) -> Floats:
        """From 0 to 1 across the reach: evenly in length, or partly (`ranked` up to 1) in the data's ranks."""
        points, length, rank = self._scales
        return np.interp(z, points, (1 - ranked) * length + ranked * rank)

    def at(self, position: Floats, ranked: float = 0.0) -> Floats:
        """The inverse of `position`."""
        points, length, rank = self._scales
        return np.interp(position, (1 - ranked) * length + ranked * rank, points)

    def spline(self, cells: int, ranked: float = 0.5) -> Spline:
        """Cubic splines across the reach, with more knots where there are more data."""
        return Spline(np.unique(self.at(np.linspace(0, 1, cells + 1), ranked)))

    def cells(self, knots: Floats) -> Cells:
        """Cells of the column in which a spline on these knots is a polynomial. They end where the clamp bends."""
        return Cells(np.unique(np.clip(self.unscaled(knots), *self.ends)))

    def unscaled(self, z: Floats) -> Floats:
        """The values of the column at z, for a direction along one column."""
        return z / self.linear.weights[0] + self.linear.centres[0]


def _bulk(distinct: Floats, fence: float) -> Floats:
    first, third = np.interp(np.array([0.25, 0.75]) * (len(distinct) - 1), np.arange(len(distinct)), distinct)
    reach = fence * float(third - first)
    return np.asarray(distinct[(distinct >= first - reach) & (distinct <= third + reach)])
