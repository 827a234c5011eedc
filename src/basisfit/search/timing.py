"""Letting the evidence choose cycles and serial correlation."""

import math
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.search.correlation import between_neighbours, is_series, likely_serial, time_column
from basisfit.search.cycles import CALENDAR, few_years, find_periods, follows_the_month
from basisfit.search.pilot import Pilot
from basisfit.spaces.block import Block
from basisfit.spaces.clock import MONTH, YEAR

_HOURS = 24
_SEASONS_SEEN = 1.7
_CALENDAR_LOG_ODDS, _MANY_TURNS = 3.0, 6


def best_in_time(plain: Pilot) -> Pilot:
    """The pilot of highest evidence among those with and without cycles and serial correlation."""
    data, variables, given = plain.whole, plain.whole.variables, plain.structure
    time = time_column(variables, data.count)
    if variables.order is not None:
        return _in_declared_order(plain, variables.order)
    column = variables.smooth[0] if time is None and len(variables.smooth) == 1 else time
    if column is None or column in given.bases:
        return plain
    dated = column in variables.dates
    cyclic = given.may_curve(column) and column not in given.shaped
    if not (dated or given.may_curve(column)):  # what a line misses along a grid would pass for correlation
        return plain
    if cyclic and dated and plain.thinned and not given.cycles:
        return _with_calendar(plain, column)
    rows = _along(plain, column)
    known = [period for along, period in given.cycles if along == column]
    monthly = [MONTH] if dated and follows_the_month(rows.x[column], rows.y, variables.clocks[column]) else []
    found = [] if known or not cyclic else find_periods(rows.x[column], rows.y, dated, time is not None, monthly)
    # Over a few years the spectrum is too coarse to show a season, so the evidence is asked directly.
    guessed = cyclic and dated and not (known or found) and few_years(rows.x[column])
    found = [YEAR] if guessed else found
    # What is left of an exact fit is smooth, and would pass for cycles and correlation.
    series = (
        time is not None
        and data.complete
        and not data.factors
        and not plain.thinned
        and is_series(rows, column)
        and plain.noisy
    )
    if not (series or (found and (dated or plain.noisy))):
        return plain
    scored = [(plain.evidence, plain)]
    for periods in [[], found] if found else [[]]:
        structure = replace(given, cycles=(*given.cycles, *((column, period) for period in periods)))
        log_odds = sum(_log_odds(period, rows.x[column], dated, guessed) for period in periods)
        serials: list[Serial | None] = [data.serial] if periods else []
        if series and (serial := likely_serial(rows, column, known + periods)):
            # Beside a cycle the trend can be rougher than the pilot's spline, which shortens the noise's memory.
            powers = (1, 2, 4) if structure.cycles and serial.correlation > 0.7 else (1,)
            serials += [replace(serial, correlation=serial.correlation**power) for power in powers]
        pilots = (Pilot(replace(data, serial=serial), structure) for serial in serials)
        scored += [(pilot.evidence + log_odds, pilot) for pilot in pilots]
    return max(scored, key=lambda pair: pair[0])[1]


def _log_odds(period: float, times: Floats, dated: bool, guessed: bool) -> float:
    """Calendar periods win ties, since they can forecast, unless so few turns are seen that drift could mimic them.

    Any other period pays for the search that found it.
    """
    if not (dated and period in CALENDAR):
        return -math.log(len(times))
    return _CALENDAR_LOG_ODDS * (-2 if guessed else 1 if np.ptp(times) > _MANY_TURNS * period else -1)


def _with_calendar(plain: Pilot, column: int) -> Pilot:
    """A thinned pilot cannot tell a cycle from runs of noise, so the search gets each likely one to keep or drop."""
    rows, clock = plain.whole.sample, plain.whole.variables.clocks[column]
    days = rows.x[column]
    periods = {period for period in find_periods(days, rows.y, True, True) if period in CALENDAR}
    periods |= {YEAR} if np.ptp(days) > _SEASONS_SEEN * YEAR else set()  # it may only change what other inputs do
    periods |= {MONTH} if follows_the_month(days, rows.y, clock) else set()
    cycles = tuple((column, period) for period in CALENDAR if period in periods)
    # An input that only repeats the hour or the weekday would split their effect with them.
    readings = {1.0: np.floor(clock.local(days) * _HOURS + 1e-6) % _HOURS, 7.0: replace(clock, part="weekday")(days)}
    variables, codes = plain.whole.variables, [readings[period].astype(int) for period in readings if period in periods]
    repeated = {c for c in variables.used for own in codes if _follows(rows.x[c], own)} - set(plain.structure.bases)
    repeated -= plain.structure.named_columns | plain.structure.shaped
    variables = replace(
        variables,
        smooth=tuple(c for c in variables.smooth if c not in repeated),
        categories={c: levels for c, levels in variables.categories.items() if c not in repeated},
    )
    return Pilot(replace(plain.whole, variables=variables), replace(plain.structure, cycles=cycles))


def _follows(values: Floats, codes: Integers) -> bool:
    """Whether the codes settle the values."""
    table = np.zeros(codes.max() + 1)
    table[codes] = values
    return bool((table[codes] == values).all())


def _in_declared_order(plain: Pilot, order: int) -> Pilot:
    """Residuals understate a correlation that the fit has followed, so a whitened fit has a second look."""
    data, best = plain.whole, plain
    if data.complete and not (data.factors or plain.thinned) and is_series(data.sample, order) and plain.noisy:
        for _ in range(2):
            if (serial := between_neighbours(data.residuals([best.best.mean]), order)) is None:
                break
            best = Pilot(replace(data, serial=serial), plain.structure)
    return best


def _along(pilot: Pilot, column: int) -> Rows:
    """The pilot's rows, with what the other inputs explain taken out of y."""
    rows = pilot.whole.sample if pilot.thinned else pilot.data.sample
    if len(rows.x) == 1:
        return rows
    mean = pilot.best.mean
    others = np.delete(mean.space.involves(len(rows.x)), column, axis=1).any(axis=1)
    return replace(rows, y=rows.y - Block(mean.space, mean.coefficients * others)(rows.x))
