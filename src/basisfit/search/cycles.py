"""Finding periods along one input."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.spaces.clock import MONTH, YEAR, Clock

CALENDAR = (YEAR, 7.0, 1.0, MONTH)  # in days
_PADDING = 4
_FEWEST_CYCLES = 5
_MOST_CYCLES = 1000  # along an input that is not a time
_MOST_PERIODS = 3
_PROMINENT = 7.0
_WIDE_STEPS = 6
_MONTHLY = 90.0  # χ² on 30 degrees of freedom, at about one in ten million


def few_years(days: Floats) -> bool:
    """Whether these are at most weekly readings, several a year, over two to six years."""
    years = float(np.ptp(days)) / YEAR
    return 1.7 < years < 6 and 3.5 * years < len(np.unique(days)) < 55 * years


def find_periods(time: Floats, y: Floats, calendar: bool, timed: bool, known: Sequence[float] = ()) -> list[float]:
    """Periods whose peak in the spectrum stands far above its surroundings. Calendar ones need less proof."""
    start, span = time.min(), float(np.ptp(time))
    steps = np.diff(np.sort(time))
    steps = steps[steps > 0]
    if len(steps) < 23:
        return []
    step = float(np.median(steps))
    t = (time - start) / span
    trend = np.vander(2 * t - 1, 4, increasing=True).T
    left = _unexplained(trend, y)
    periods = list(known)
    for period in CALENDAR[:3] if calendar else ():
        if 2.5 * step < period < span / 1.8 and _prominence(t, left, span / period) > _PROMINENT:
            periods.append(period)
            left = _unexplained(np.concatenate([trend, _harmonics(t, span / period, span / step)]), left)
    highest = min(span / step / 2, len(steps) / 2, np.inf if timed else _MOST_CYCLES)
    while len(periods) < _MOST_PERIODS and (cycles := _peak(t, left, highest)) is not None:
        cycles = _sharpened(t, left, cycles, span / step, trend)
        if steps.std() < 0.1 * step and _prominence(t, left, cycles) < _PROMINENT:
            break  # binning evenly spaced times echoes a strong trend at high frequencies
        period = span / cycles
        whole = max(round(period / step), 1) * step
        period = (
            whole
            if abs(span / whole - cycles) < 0.05 and np.ptp(steps / step - np.round(steps / step)) < 1e-6
            else period
        )
        # A peak at a harmonic of a known period is that cycle changing shape, which the fit allows for.
        if any(abs(cycles - max(round(old / period), 1) * span / old) < 2.5 for old in periods):
            break
        periods.append(period)
        left = _unexplained(np.concatenate([trend, _harmonics(t, span / period, span / step)]), left)
    return periods


def follows_the_month(days: Floats, y: Floats, clock: Clock) -> bool:
    """Whether daily means, less those of the days either side, depend on the day of the month."""
    whole, first, places = np.unique(np.floor(clock.local(days) + 1e-8), return_index=True, return_inverse=True)
    if len(whole) < 4 * MONTH or np.median(np.diff(whole)) > 1:
        return False
    means = np.bincount(places, y) / np.bincount(places)
    sharp = means[1:-1] - (means[:-2] + means[2:]) / 2
    weekdays, codes = (replace(clock, part=part)(days[first[1:-1]]).astype(int) for part in ("weekday", "monthday"))
    sharp -= (np.bincount(weekdays, sharp) / np.maximum(np.bincount(weekdays), 1))[weekdays]
    statistic = np.sum(np.bincount(codes, sharp) ** 2 / np.maximum(np.bincount(codes), 1))
    return bool(statistic > _MONTHLY * 1.3 * sharp.var())  # the differences are correlated, which widens its spread


def _unexplained(design: Floats, y: Floats) -> Floats:
    gram = design @ design.T
    return y - np.linalg.solve(gram + 1e-10 * len(y) * np.eye(len(gram)), design @ y) @ design


def _harmonics(t: Floats, cycles: float, steps: float, most: int = 6) -> Floats:
    count = int(np.clip(min(steps / cycles / 2, len(t) / 12), 1, most))
    waves = np.cumprod(np.broadcast_to(np.exp(2j * np.pi * cycles * t), (count, len(t))), axis=0)
    return np.concatenate([waves.real, waves.imag])


def _prominence(t: Floats, y: Floats, cycles: float) -> float:
    """The power at a frequency over the typical power nearby."""
    near = cycles + np.arange(1, 13) * max(1.0, cycles / 50) * np.array([[1], [-1]])
    frequencies = np.append(cycles, near[near > cycles / 2])
    angles = 2 * np.pi * np.outer(frequencies, t)
    power = (np.cos(angles) @ y) ** 2 + (np.sin(angles) @ y) ** 2
    # A wandering series has most power at low frequencies, which must not pass for a peak.
    power *= frequencies ** np.clip(-np.polyfit(np.log(frequencies[1:]), np.log(power[1:] + 1e-300), 1)[0], 0, 2)
    return float(power[0] / (np.median(power[1:]) / np.log(2) + 1e-300))


def _peak(t: Floats, y: Floats, highest: float) -> float | None:
    """The cycles per span of the strongest peak that chance, or a red spectrum, cannot account for."""
    cells = 1 << int(np.ceil(np.log2(max(4 * highest, 256))))
    taper = np.sin(np.pi * np.clip(np.minimum(t, 1 - t) * 5, 0.05, 0.5))  # stops a trend leaking into the peaks
    binned = np.bincount(np.minimum((t * cells).astype(int), cells - 1), y * taper, cells)
    power = np.abs(np.fft.rfft(binned, _PADDING * cells)[: int(_PADDING * highest) + 1]) ** 2
    first = _PADDING * _FEWEST_CYCLES
    if len(power) <= first + 4 * _PADDING:
        return None
    bands = np.unique(np.geomspace(first, len(power) - 1, 12).astype(int))
    floors = [_median(power[max(int(0.6 * band) - first // 2, 4) : int(1.5 * band) + first]) for band in bands]
    floor = np.exp(np.interp(np.log(np.arange(first, len(power))), np.log(bands), np.log(np.array(floors) + 1e-300)))
    strong = np.flatnonzero(power[first:] > floor / np.log(2) * (1.3 * np.log(highest) + 7))
    if not len(strong) or (place := int(strong[power[first + strong].argmax()])) == 0:
        return None
    return (first + place) / _PADDING


def _median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _sharpened(t: Floats, y: Floats, cycles: float, steps: float, trend: Floats) -> float:
    """The least-squares frequency, by parabolic steps. Rows that crowd together blur a peak over several cycles."""
    blur = 0.29 / float(t.std())
    for width in (*[0.3 * blur] * (_WIDE_STEPS if blur > 1.3 else 0), 0.15, 0.03, 0.003, 1e-4):
        trials = [np.concatenate([trend, _harmonics(t, cycles + shift, steps, 3)]) for shift in (-width, 0, width)]
        below, here, above = (np.sum(_unexplained(design, y) ** 2) for design in trials)
        if below + above > 2 * here:
            cycles += width * float(np.clip((below - above) / (2 * (below + above - 2 * here)), -2, 2))
        elif width > 0.15:
            cycles += width * float(np.sign(below - above))
    return cycles
