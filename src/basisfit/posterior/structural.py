"""Structural models of a series' trend, as Gaussian processes that are averaged by their evidence.

Time is in steps, and ends at 0. Each model is a flat level, a process at one of many scales, and white noise.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats

Kernel = Callable[[Floats, Floats], Floats]

_SCALES = np.exp(np.arange(-5.0, 15.0, 1.0))  # the process's mean variance over the rows, in noise variances
_TEMPERATURE = 1.5  # flattens the weights of the models, since none is exactly right
_LONG = 500  # steps
_FLAT = 1e3  # the level's prior variance, beside the process's


@dataclass(frozen=True)
class Series:
    """Means of runs of rows: when they were, how many steps they span, their weight and their value."""

    times: Floats
    lengths: Floats
    weights: Floats
    values: Floats


@dataclass(frozen=True)
class _Process:
    kernel: Kernel
    smoothed: Callable[[Floats], Floats] = np.zeros_like  # the variance that the mean of a run lacks, by its length


def _processes(span: float) -> Iterator[_Process]:
    """A line; with or without it, a level that wanders or returns; and a slope that wanders or fades."""

    def line(s: Floats, t: Floats) -> Floats:
        return np.asarray(12 * (s / span + 0.5) * (t / span + 0.5))

    def walk(s: Floats, t: Floats) -> Floats:
        return np.asarray(6 * (np.minimum(s, t) / span + 1))

    def returning(memory: float, sloped: float, walking: float = 0.0) -> _Process:
        def lacking(length: Floats) -> Floats:
            ratio = np.maximum(length, 1e-3) / memory
            return np.asarray(1 - 2 * (ratio + np.expm1(-ratio)) / ratio**2 + walking * length / span)

        return _Process(
            lambda s, t: np.exp(-np.abs(s - t) / memory) + sloped * line(s, t) + walking * walk(s, t), lacking
        )

    def wiggling(length: float, smoothness: float) -> _Process:
        def matern(ratio: Floats) -> Floats:
            return np.asarray((1 + ratio + smoothness * ratio**2 / 3) * np.exp(-ratio))

        return _Process(lambda s, t: matern(np.abs(s - t) / length) + line(s, t))

    def fading(memory: float, walking: float) -> _Process:
        def drift(t: Floats) -> Floats:
            return np.asarray(np.abs(t) / memory + np.expm1(-np.abs(t) / memory))

        size = float(drift(np.array(span / 2)))
        return _Process(
            lambda s, t: (drift(s) + drift(t) - drift(s - t)) / size + walking * walk(s, t),
            lambda length: walking * length / span,
        )

    yield _Process(line)
    for sloped in (0.0, 5.0):
        yield _Process(lambda s, t, a=sloped: walk(s, t) + a * line(s, t), lambda length: length / span)  # type: ignore[misc]
        yield from (returning(memory, 4 * sloped) for memory in np.geomspace(2, max(span / 12, 3), 3).tolist())
    if span > _LONG:  # it may show a short memory and a slow drift together
        yield from (returning(memory, 0.1, walking) for memory in (4, 16, 64) for walking in (0.1, 1))
    yield from (wiggling(span / parts, smoothness) for parts, smoothness in ((15, 0), (50, 0), (30, 1), (80, 1)))
    yield from (fading(span / parts, walking) for parts in (1, 5, 20) for walking in (0.002, 0.05))


class Forecast:
    """The `mean` and `covariance` of the trend at some `horizons`."""

    def __init__(self, series: Series, horizons: Floats) -> None:
        self._series, roots, count = series, np.sqrt(series.weights), len(series.values)
        both, fits = np.append(series.times, horizons), []
        # Contrasts leave the level out. The weighted mean then carries it.
        contrasts = np.linalg.qr(roots[:, None], mode="complete")[0][:, 1:].T * roots
        averaging = series.weights / series.weights.sum()
        for process in _processes(max(-float(series.times[0]), 1.0)):
            prior = process.kernel(both[:, None], both)
            prior[np.arange(count), np.arange(count)] -= process.smoothed(series.lengths)
            spectrum, directions = np.linalg.eigh(contrasts @ prior[:count, :count] @ contrasts.T)
            variances = 1 + _SCALES[:, None] * np.maximum(spectrum, 0)
            turned = directions.T @ contrasts
            noises = np.mean((turned @ series.values) ** 2 / variances, axis=1) + 1e-300
            evidence = -(np.log(variances).sum(axis=1) + (count - 1) * np.log(noises)) / 2
            fits.append((evidence, prior, turned, variances, noises))
        logs = np.array([fit[0] for fit in fits]) / _TEMPERATURE
        shares = np.exp(logs - logs.max())
        shares /= shares.sum()
        leader, scale = np.unravel_index(shares.argmax(), shares.shape)
        self._best = _SCALES[scale] * fits[leader][1][:count, :count]
        ahead = np.hstack([np.tile(-averaging, (len(horizons), 1)), np.eye(len(horizons))])  # less the weighted mean
        self.mean, second = np.zeros(len(horizons)), np.zeros((len(horizons),) * 2)
        for own, (_, prior, turned, variances, noises) in zip(shares, fits, strict=True):
            shared = ahead @ prior[:, :count] @ turned.T
            means = _SCALES[:, None] * (turned @ series.values / variances) @ shared.T
            second += (own * noises) @ _SCALES * (ahead @ prior @ ahead.T) + (own @ noises) / series.weights.sum()
            second += means.T * own @ means - shared * ((own * noises * _SCALES**2) @ (1 / variances)) @ shared.T
            self.mean += own @ means
        self.covariance = second - np.outer(self.mean, self.mean)
        self.mean += averaging @ series.values

    def rolling_error(self, steps: int, origins: int) -> float:
        """The root mean square error of the likeliest model so many runs ahead, from each of the last few origins."""
        series = self._series
        level = _FLAT * (1 + float(np.abs(self._best).max()))
        spectrum, directions = np.linalg.eigh(self._best + level)
        rows = np.vstack([(directions * np.sqrt(np.maximum(spectrum, 0))).T, np.diag(series.weights**-0.5)])
        root = np.asarray(np.linalg.qr(rows, mode="r")).T
        innovations = np.linalg.solve(root, series.values)
        last = range(len(root) - origins, len(root))
        return float(
            np.sqrt(np.mean([(root[j, j - steps + 1 : j + 1] @ innovations[j - steps + 1 : j + 1]) ** 2 for j in last]))
        )
