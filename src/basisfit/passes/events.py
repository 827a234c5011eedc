"""A sample by outcome, for a response that is nearly always zero. A uniform one would hold too few events."""

from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.sums import Rows

_RARE = 0.05  # of the rows
_EVENTS = 10_000  # about so many are gathered


def are_rare(data: Data, rows: int) -> bool:
    """Whether a sample by outcome would tell more than so many uniform rows."""
    share = _share(data)
    return not data.complete and share < _RARE and share * min(rows, data.count) < _EVENTS


def by_outcome(data: Data) -> Job[Data]:
    """Complete data of the events in many rows, and of the sample's other rows, weighted to stand for theirs."""
    common = float(np.median(data.sample.y))
    many = data.thinned(int(_EVENTS / _share(data)))
    [events] = yield from many.tally([partial(_add_events, common)])
    others = data.sample[data.sample.y == common]
    others = replace(others, weights=others.weights * ((many.count - len(events)) / len(others)))
    both: Rows = others + events[np.lexsort((*events.x, events.y))]
    return replace(data.only(both), copies=data.copies)


def _add_events(common: float, rows: Rows, so_far: Rows | None) -> Rows:
    events = rows[rows.y != common]
    return events if so_far is None else so_far + events


def _share(data: Data) -> float:
    y = data.sample.y
    return (np.count_nonzero(y != np.median(y)) + 1) / len(y)
