"""Axes whose functions grow steadily rougher, so that a prior or a truncation can act on their index."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Indicators, Legendre, Spline, Trigonometric
from basisfit.spaces.axis import Axis
from basisfit.spaces.clock import Clock
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal


def collocation(spline: Spline) -> tuple[Floats, Floats]:
    """The Greville points of a cubic spline, and the matrix from values there to its coefficients."""
    knots = np.concatenate([spline.knots[[0, 0]], spline.knots, spline.knots[[-1, -1]]])
    points = (knots[:-2] + knots[1:-1] + knots[2:]) / 3
    return points, np.linalg.inv(spline.evaluate(points, spline.size, 0).T)


def sines(position: Floats, count: int, overhang: float) -> tuple[Floats, Floats]:
    """Sines on [0, 1] widened by `overhang` at each end, as (points, count), and their angular frequencies.

    Weighted by the root of a spectral density, they expand the stationary process that has it.
    """
    frequencies = np.pi * np.arange(1, count + 1) / (1 + 2 * overhang)
    waves = np.cumprod(
        np.broadcast_to(np.exp(1j * frequencies[0] * (position + overhang)), (count, len(position))), axis=0
    )
    return np.ascontiguousarray(waves.imag.T), frequencies


def wave_axis(marginal: Marginal, count: int, ranked: float) -> Axis:
    """A line, then the principal components of a smoothing spline's prior in `marginal.position`.

    They are orthonormal across the whole reach, so none is large where there are no data to hold it down.
    """
    spline = marginal.spline(max(3 * count // 2, 12) + 3)
    points, interpolate = collocation(spline)
    gram, means = _spline_moments(marginal, spline)
    flat = interpolate @ np.column_stack([np.ones(len(points)), marginal.position(points)])
    flat = flat @ np.linalg.inv(np.linalg.cholesky(flat.T @ gram @ flat)).T
    waves, frequencies = sines(marginal.position(points, ranked), len(points) - 1, 0.15)
    root = interpolate @ (waves / (frequencies**2 + 6))
    root -= flat @ (flat.T @ gram @ root)
    variances, directions = np.linalg.eigh(root.T @ gram @ root)
    kept = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1][: count - 1]
    mixing = np.column_stack([flat[:, 1], root @ directions[:, kept] / np.sqrt(variances[kept])]).T
    return Axis(marginal.clamped, spline, spline.size, mixing - (mixing @ means)[:, None])


def _spline_moments(marginal: Marginal, spline: Spline) -> tuple[Floats, Floats]:
    """The Gram matrix under a measure that is mostly even, and the means over the data."""
    count = max(200, 3 * spline.size)
    middles = (np.arange(count) + 0.5) / count
    even = spline.evaluate(marginal.at(middles), spline.size, 0)
    data = spline.evaluate(marginal.ordered[(middles * len(marginal.ordered)).astype(int)], spline.size, 0)
    return (0.9 * even @ even.T + 0.1 * data @ data.T) / count, data.mean(axis=1)


def polynomial_axis(marginal: Marginal, count: int) -> Axis:
    """Legendre polynomials of degree 1 to `count`, with unit mean square across the reach."""
    low, high = marginal.squeezed.jet(np.array([-1e300, 1e300]))[0]
    return Axis(marginal.squeezed, Legendre(float(low), float(high)), count + 1, 2**0.5 * np.eye(count + 1)[1:])


def as_spline(axis: Axis, marginal: Marginal) -> Axis:
    """The cubic splines that interpolate an axis along the marginal, whose bounds are easier to find."""
    spline = marginal.spline(2 * len(axis))
    points, interpolate = collocation(spline)
    unclamped = replace(axis, coordinate=replace(axis.coordinate, bends=axis.coordinate.bends[1:]))
    return Axis(marginal.clamped, spline, spline.size, unclamped.along(points) @ interpolate.T)


def cycle_axis(column: int, start: float, period: float, harmonics: int, clock: Clock | None = None) -> Axis:
    """Cosine and sine of each harmonic of a period, with unit mean square."""
    mixing = (2 * np.pi) ** 0.5 * np.eye(2 * harmonics + 1)[1:]
    return Axis(Coordinate((column,), (start,), clock=clock), Trigonometric(0.0, period), 2 * harmonics + 1, mixing)


def calendar_axis(column: int, days: Floats, clock: Clock) -> Axis:
    """The centred indicators of the weekdays, or of the days of the month."""
    axis = category_axis(column, clock(days), 7 if clock.part == "weekday" else 31)
    return replace(axis, coordinate=Coordinate((column,), clock=clock))


def category_axis(column: int, codes: Floats, levels: int, independent: bool = False) -> Axis:
    """The indicator of each level less its share of the rows or, if `independent`, one contrast fewer."""
    shares = np.bincount(codes.astype(int), minlength=levels) / len(codes)
    mixing = np.linalg.svd(shares[None])[2][1:] if independent else np.eye(levels) - shares[:, None]
    return Axis(Coordinate((column,)), Indicators(), levels, 2**0.5 * mixing)
