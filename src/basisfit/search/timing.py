"""Letting the evidence choose cycles and serial correlation."""

import math
from dataclasses import replace

import numpy as np

from basisfit.passes.reader import Reader
from basisfit.passes.serial import Serial
from basisfit.passes.statistics import Rows
from basisfit.search.correlation import is_series, likely_serial, time_column
from basisfit.search.cycles import CALENDAR, YEAR, few_years, find_periods
from basisfit.search.draft import Draft, draft_of
from basisfit.spaces.block import Block, total


def best_in_time(plain: Draft, reader: Reader) -> Draft:
    """The draft of highest evidence among those with and without cycles and serial correlation."""
    variables, given = reader.variables, plain.structure
    time = time_column(variables, reader.count)
    column = variables.smooth[0] if time is None and len(variables.smooth) == 1 else time
    if column is None or column in given.bases:
        return plain
    rows, dated = _along(plain, column), column in variables.dates
    known = [period for along, period in given.cycles if along == column]
    found = [] if known else find_periods(rows.x[column], rows.y, dated, time is not None)
    # Over a few years the spectrum is too coarse to show a season, so the evidence is asked directly.
    hunch = dated and not (known or found) and few_years(rows.x[column])
    found = [YEAR] if hunch else found
    # What is left of an exact fit is smooth, and would pass for cycles and correlation.
    series = time is not None and reader.complete and not reader.factors and is_series(rows, column) and plain.noisy
    if not (series or (found and (dated or plain.noisy))):
        return plain
    scored = [(plain.evidence, plain)]
    for periods in [[], found] if found else [[]]:
        structure = replace(given, cycles=(*given.cycles, *((column, period) for period in periods)))
        # A period pays for the search that found it. Calendar ones win ties instead, since they can forecast.
        fee = sum(3 if hunch else -3 if dated and period in CALENDAR else math.log(len(rows)) for period in periods)
        serials: list[Serial | None] = [None] if periods else []
        if series and (serial := likely_serial(rows, column, known + periods)):
            # Beside a cycle the trend can be rougher than the pilot's spline, which shortens the noise's memory.
            powers = (1, 2, 4) if structure.cycles and serial.correlation > 0.7 else (1,)
            serials += [replace(serial, correlation=serial.correlation**power) for power in powers]
        drafts = (draft_of(replace(reader, serial=serial), structure) for serial in serials)
        scored += [(draft.evidence - fee, draft) for draft in drafts]
    return max(scored, key=lambda pair: pair[0])[1]


def _along(draft: Draft, column: int) -> Rows:
    """The draft's rows, with what the other inputs explain taken out of y."""
    rows, others = draft.reader.sample, []
    for block in draft.solution.blocks if len(rows.x) > 1 else ():
        chosen = np.delete(block.space.involves(len(rows.x)), column, axis=1).sum(axis=1) > 0
        others.append(Block(block.space.subspace(chosen), block.coefficients[chosen]))
    return replace(rows, y=rows.y - total(others, rows.x))
