"""Letting the evidence choose cycles and serial correlation."""

import math
from dataclasses import replace

import numpy as np

from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.search.correlation import between_neighbours, is_series, likely_serial, time_column
from basisfit.search.cycles import CALENDAR, few_years, find_periods, follows_the_month
from basisfit.search.pilot import Pilot
from basisfit.spaces.block import Block
from basisfit.spaces.clock import MONTH, YEAR

_CALENDAR_LOG_ODDS = 3.0  # calendar periods win ties, since they can forecast; one that is only guessed loses them


def best_in_time(plain: Pilot) -> Pilot:
    """The pilot of highest evidence among those with and without cycles and serial correlation."""
    data, variables, given = plain.whole, plain.whole.variables, plain.structure
    time = time_column(variables, data.count)
    if variables.order is not None:
        return _in_declared_order(plain, variables.order)
    column = variables.smooth[0] if time is None and len(variables.smooth) == 1 else time
    if column is None or column in given.bases:
        return plain
    rows, dated = _along(plain, column), column in variables.dates
    known = [period for along, period in given.cycles if along == column]
    monthly = [MONTH] if dated and follows_the_month(rows.x[column], rows.y, variables.clocks[column]) else []
    found = [] if known else find_periods(rows.x[column], rows.y, dated, time is not None, monthly)
    # Over a few years the spectrum is too coarse to show a season, so the evidence is asked directly.
    guessed = dated and not (known or found) and few_years(rows.x[column])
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
        calendar = -_CALENDAR_LOG_ODDS if guessed else _CALENDAR_LOG_ODDS
        # Any other period pays for the search that found it.
        log_odds = sum(calendar if dated and period in CALENDAR else -math.log(len(rows)) for period in periods)
        serials: list[Serial | None] = [None] if periods else []
        if series and (serial := likely_serial(rows, column, known + periods)):
            # Beside a cycle the trend can be rougher than the pilot's spline, which shortens the noise's memory.
            powers = (1, 2, 4) if structure.cycles and serial.correlation > 0.7 else (1,)
            serials += [replace(serial, correlation=serial.correlation**power) for power in powers]
        pilots = (Pilot(replace(data, serial=serial), structure) for serial in serials)
        scored += [(pilot.evidence + log_odds, pilot) for pilot in pilots]
    return max(scored, key=lambda pair: pair[0])[1]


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
