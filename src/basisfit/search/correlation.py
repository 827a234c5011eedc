"""Estimating the serial correlation of the noise along a time input."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.data import Data, Variables
from basisfit.passes.jobs import Job, plus
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.spaces.smooth_axes import cycle_axis

_BATCHES, _FEWEST_BATCHES, _NOTABLE_RUN = (8, 32, 128, 512), 30, 1.5
_SLOW = 0.4  # twice one less the correlation between neighbours
_FIRST_TRIED = (0.0, 0.35, 0.8)
_THEN_TRIED = (0.1, 0.2, 0.5, 0.6, 0.7, 0.86, 0.91, 0.95, 0.98, 0.995)


def time_column(variables: Variables, count: int) -> int | None:
    """The declared time, the first date input, or a lone input that is evenly spaced but for missing steps."""
    if variables.order is not None:
        return variables.order
    if variables.dates:
        return variables.dates[0]
    if len(variables.smooth) != 1:
        return None
    marginal = variables.marginals[variables.smooth[0]]
    steps = np.diff(marginal.distinct)
    if len(steps) < 19:
        return None
    multiples = steps / (steps.min() if count > len(marginal.ordered) else np.median(steps))
    on_grid = np.abs(multiples - np.maximum(multiples.round(), 1)) < 0.12  # allows for months, and for rounding
    spanned = multiples.sum() < 3 * count
    return variables.smooth[0] if on_grid.mean() > 0.9 and spanned else None


def is_series(rows: Rows, column: int) -> bool:
    """Whether the rows follow one another in time, rather than many sharing each instant."""
    return len(rows) >= 20 and len(np.unique(rows.x[column])) > 0.9 * len(rows)


def has_slow_input(data: Data, time: int) -> bool:
    """Whether another number changes little from one row to the next."""
    rows = data.sample
    x = rows.x[[column for column in data.variables.smooth if column != time]][
        :, np.argsort(rows.x[time], kind="stable")
    ]
    return is_series(rows, time) and bool((np.diff(x).var(axis=1) < _SLOW * x.var(axis=1)).any())


def between_neighbours(residuals: Rows, column: int) -> Serial | None:
    """The correlation of all the residuals with those before them, where time is no input and so has no trend."""
    order = np.argsort(residuals.x[column], kind="stable")
    y, step = (residuals.y * np.sqrt(residuals.weights))[order], np.median(np.diff(np.unique(residuals.x[column])))
    correlation = float(y[1:] @ y[:-1] / (y @ y + 1e-300))
    return Serial(column, float(step), min(correlation, 0.995)) if correlation > 2 / len(y) ** 0.5 else None


def by_batch_means(residuals: Rows, column: int) -> Serial | None:
    """The AR(1) noise whose long runs vary as much as these. Real noise often has several memories at once."""
    order = np.argsort(residuals.x[column], kind="stable")
    y, step = (residuals.y * np.sqrt(residuals.weights))[order], np.median(np.diff(residuals.x[column, order]))
    sums = np.append(0, np.cumsum(y))
    run = max(np.mean((sums[k:] - sums[:-k]) ** 2) / k for k in _BATCHES if _FEWEST_BATCHES * k < len(y)) / (
        y.var() + 1e-300
    )
    return Serial(column, float(step), float((run - 1) / (run + 1))) if run > _NOTABLE_RUN else None


def likely_serial(rows: Rows, column: int, periods: list[float]) -> Serial | None:
    """The correlation of highest evidence under a smoothing spline in time, if it beats independence."""
    time = rows.x[column]
    step = float(np.median(np.diff(np.unique(time))))
    t, k = (time - time.min()) / np.ptp(time), np.arange(1, min(len(rows) // 3, 48) + 1)
    seasons = [
        cycle_axis(column, time.min(), period, int(np.clip(period / step / 2 - 0.5, 1, 4)))(rows.x)
        for period in periods
    ]
    fixed = np.concatenate([np.ones((1, len(t))), t[None], *seasons])
    waves = np.cumprod(np.broadcast_to(np.exp(1j * np.pi * t), (len(k), len(t))), axis=0).real / k[:, None] ** 2
    design = np.concatenate([fixed, waves, rows.y[None]])

    def evidence(correlation: float) -> float:
        serial = Serial(column, step, correlation)
        white = serial.whiten(design, rows)
        gram, size = white @ white.T, len(fixed)
        inner = gram[:size, :size] + 1e-9 * len(t) * np.eye(size)
        gram = gram[size:, size:] - gram[size:, :size] @ np.linalg.solve(inner, gram[:size, size:])
        spectrum, directions = np.linalg.eigh(gram[:-1, :-1])
        scales = np.exp(np.arange(-10.0, 25.0))[:, None]
        ratios = scales * np.maximum(spectrum, 0)
        residual = np.maximum(
            gram[-1, -1] - (scales / (1 + ratios)) @ (gram[-1, :-1] @ directions) ** 2, 1e-12 * len(t)
        )
        logs = -np.log1p(ratios).sum(axis=1) - (len(t) - size) * np.log(residual) - np.linalg.slogdet(inner)[1]
        return float(logs.max()) / 2 + serial.log_jacobian(rows)

    found = {correlation: evidence(correlation) for correlation in _FIRST_TRIED}
    if max(found.values()) == found[0] and evidence(0.15) < found[0] + 1:
        return None
    most = max(0.86, 1 - 20 / len(rows))  # a longer memory cannot be told from the trend, which then takes it
    found.update({correlation: evidence(correlation) for correlation in _THEN_TRIED if correlation <= most})
    best = max(found, key=lambda correlation: found[correlation])
    return Serial(column, step, best) if found[best] > found[0] + 2 else None


@dataclass(frozen=True)
class Variogram:
    """Counts and sums of squared differences between residuals one and two steps apart."""

    sums: Floats

    def __add__(self, other: "Variogram") -> "Variogram":
        return Variogram(self.sums + other.sums)


def _add_lags(column: int, step: float, rows: Rows, total: Variogram | None) -> Variogram:
    order = np.argsort(rows.x[column], kind="stable")
    time, y = rows.x[column, order], (rows.y * np.sqrt(rows.weights))[order]
    sums = np.zeros((2, 2))
    for lag in (1, 2):
        for ahead in range(1, lag + 1):
            apart = np.abs((time[ahead:] - time[:-ahead]) / step - lag) < 0.5
            sums[lag - 1] += np.count_nonzero(apart), np.sum((y[ahead:] - y[:-ahead]) ** 2, where=apart)
    result: Variogram = plus(total, Variogram(sums))
    return result


def long_series(residuals: Data, column: int) -> Job[Serial | None]:
    """The correlation where only a sample is held, from one pass: γ(2)/γ(1) = 1 + ρ for AR(1) noise."""
    times = np.unique(residuals.sample.x[column])
    step = max(float(np.diff(times).min()), float(np.ptp(times)) / residuals.count / 1.2)
    (near, first), (far, second) = (yield from residuals.tally([partial(_add_lags, column, step)]))[0].sums
    if min(near, far) < 200 or not first:
        return None
    # The variance itself gives a second, steadier estimate. Signal that the pilot missed inflates only that one.
    by_lags, margin = second / far / (first / near) - 1, 6 / min(near, far) ** 0.5
    by_variance = 1 - first / near / (2 * float(np.mean(residuals.sample.weights * residuals.sample.y**2)))
    # A ratio well above 2 is no AR(1) noise, but a smooth misfit.
    correlation = min(by_variance, by_lags + margin / 2, 0.995)
    return Serial(column, step, float(correlation)) if min(by_lags, correlation) > margin and by_lags < 1.5 else None


def discounted(data: Data, serial: Serial) -> Data:
    """For functions that are smooth over many steps, correlated rows act as fewer independent ones."""
    return replace(data, copies=data.copies * serial.run_length)
