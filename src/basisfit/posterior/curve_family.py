"""The members of a curve's prior, each given by its values at the spline's collocation points.

The numbers here are the prior itself: lengths as shares of the data's range, and log odds between its members.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Hermite
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import sines

# A pilot fit tries few priors. A cautious one tries none that could single out a row.
Effort = Literal["pilot", "cautious", "full"]


@dataclass(frozen=True)
class SmoothPrior:
    """A Gaussian prior with covariance ∝ root·rootᵀ, beside an optional line."""

    root: Floats  # (points, functions)
    log_odds: float
    features: bool = False  # whether local features are tried on top of it


class Positions:
    """The collocation points in the units that priors use: the data span 0 to 1 in `position`."""

    def __init__(self, marginal: Marginal, points: Floats) -> None:
        self.points = points
        self.reach = marginal.position(points)  # the whole spline spans 0 to 1
        self.ranked = marginal.position(points, 0.5)
        data = marginal.position(marginal.ordered[np.linspace(0, len(marginal.ordered) - 1, 201).astype(int)])
        low, high = marginal.position(marginal.distinct[[0, -1]])
        self.share = float(high - low)
        self.position = (self.reach - low) / self.share
        self.quantiles = (data - low) / self.share
        self.spread = max(float(self.quantiles.std()), 0.05)
        self.centred = (self.position - self.quantiles.mean()) / self.spread
        # Where length is not linear in x, a line in x is a different function from a line in position.
        self.lines = np.column_stack([self.centred, points] if marginal.compressed else [self.centred])


def _spline_prior(position: Floats, count: int, decay: float) -> Floats:
    waves, frequencies = sines(position, count, 0.25)
    return waves * (frequencies**2 + 5) ** (-decay / 4)


def _analytic_prior(position: Floats, length: float) -> Floats:
    """A squared-exponential kernel on [0, 1]."""
    overhang = max(0.1, 2 * length)
    count = int(5.5 * (1 + 2 * overhang) / (np.pi * length)) + 2
    waves, frequencies = sines(position, min(count, 2 * len(position)), overhang)
    return waves * np.exp(-((frequencies * length) ** 2) / 4)


def smooth_priors(positions: Positions, effort: Effort) -> Iterator[SmoothPrior]:
    """The roughest comes first."""
    size, reach, full = len(positions.points), positions.reach, effort == "full"
    # Finer where the data are dense, or asked for more knots.
    size, by_knots = (min(size, 48), positions.ranked) if effort == "cautious" else (size, np.linspace(0, 1, size))
    yield SmoothPrior(_spline_prior(by_knots, size * 3 // 4, 3.5), -0.7)
    for line in positions.lines.T:
        yield SmoothPrior(line[:, None], 1.5, features=full)
        yield SmoothPrior(np.column_stack([line, line**2 / 1.4]), 1.0)
    if effort == "pilot":
        return
    yield SmoothPrior(_spline_prior(reach, min(size, 36 + size // 6), 4), 0.0, features=full)
    longest = 2.8 * positions.spread * positions.share
    for halvings in range(int(np.log2(longest * size / 3)) + 1):
        yield SmoothPrior(_analytic_prior(reach, longest / 2**halvings), -0.5)
    for scale in (0.7, 0.35):
        yield SmoothPrior(Hermite().evaluate(positions.centred / scale, 32, 0).T * 0.85 ** np.arange(32), -1.0)
    for distance in (positions.position, 1 - positions.position):  # a logarithmic scale from either end
        stretched = np.arcsinh(distance / 0.06)
        stretched = np.where(distance < 0, np.tanh(stretched), stretched)
        for length in (0.4, 0.1):
            yield SmoothPrior(_analytic_prior((stretched - stretched.min()) / np.ptp(stretched), length), -2.0)


def fine_priors(positions: Positions) -> Iterator[SmoothPrior]:
    """Down to the spacing of the knots, for data that the usual priors are too coarse to follow."""
    size = len(positions.points)
    by_knots = np.linspace(0, 1, size)
    yield SmoothPrior(_spline_prior(by_knots, size * 3 // 2, 3.5), -0.7)
    for position in (by_knots, positions.reach):
        yield SmoothPrior(_analytic_prior(position, 1.6 / size), -0.5)


def features(positions: Positions) -> tuple[Floats, Floats]:
    """Single shapes that a smooth prior would blur, as (points, features), and their log prior odds."""
    groups = [(_local_shapes(positions), 1.0), (_edge_shapes(positions), 0.2), (_waves(positions), 0.15)]
    odds = np.concatenate([share * odds / odds.sum() for (_, odds), share in groups])
    return np.concatenate([values for (values, _), _ in groups], axis=1), np.log(odds / odds.sum())


def _local_shapes(positions: Positions) -> tuple[Floats, Floats]:
    """Bumps, steps and kinks at every place and width that the spline resolves."""
    position, spacing = positions.position, np.gradient(positions.position)
    centres: list[Floats] = []
    widths, odds = [], []
    shares = np.linspace(0, 1, len(positions.quantiles))
    width = 0.25
    while width > max(0.4 * spacing.min(), 1e-12) or not centres:
        # Every other width is offset by half a step, so that together they cover the line more finely.
        steps = np.arange(-2, 3)[:, None] + np.floor(position / width)
        places = (np.unique(steps) + len(centres) % 2 / 2) * width
        resolved = (0.4 * np.interp(places, position, spacing) < width) | (not centres)
        places = places[(places >= 0) & (places <= 1) & resolved]
        mass = np.diff(np.interp([places - width, places + width], positions.quantiles, shares), axis=0)[0] + width
        centres.append(places)
        widths.append(np.full(len(places), width))
        odds.append(mass / max(mass.sum(), 1e-300))
        width /= 1.7
    centre, scale = np.concatenate(centres), np.concatenate(widths)
    distance = (position[:, None] - centre) / scale
    kinks = np.sqrt(distance**2 + 0.25) * (scale / positions.spread)
    shapes = [np.exp(-np.minimum(distance**2, 80) / 2), np.tanh(distance / 1.5), kinks]
    return np.concatenate(shapes, axis=1), np.tile(np.concatenate(odds), len(shapes))


def _edge_shapes(positions: Positions) -> tuple[Floats, Floats]:
    """Decay, saturation and logarithmic growth from either end."""
    distance = np.column_stack(
        [np.outer(side, 2.0 ** np.arange(8)) for side in (positions.position, 1 - positions.position)]
    )
    distance = np.where(distance < 0, np.tanh(2 * distance) / 2, distance)
    shapes = np.column_stack([np.exp(-np.minimum(distance, 40)), 1 / (1 + distance), np.log1p(distance)])
    return shapes, np.ones(shapes.shape[1])


def _waves(positions: Positions) -> tuple[Floats, Floats]:
    """Sinusoids from one cycle up, in four phases."""
    frequencies = np.arange(5.0, max(0.7 * min(len(positions.points), 150), 6), 0.5)
    angles = np.outer(positions.position - 0.5, frequencies).astype(np.float32)  # many times faster than double
    cosine, sine = np.cos(angles), np.sin(angles)
    phases = [cosine, sine, (cosine + sine) / 2**0.5, (cosine - sine) / 2**0.5]
    return np.column_stack(phases), np.tile(1 / frequencies, len(phases))
