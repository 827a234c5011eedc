"""A timestamp as local clocks and calendars show it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from basisfit.arrays import Floats

YEAR = 365.2425  # days
MONTH = YEAR / 12
Part = Literal["time", "weekday", "monthday"]


@dataclass(frozen=True)
class Clock:
    """From days since 1970 in UTC, to local days, to the weekday from Monday as 0, or to the day of the month from 0.

    A month's last day is always 30. The zone is ahead by `offsets[k]` days before `changes[k]`, and by the last after.
    """

    part: Part = "time"
    changes: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        if len(self.offsets) != len(self.changes) + 1:
            raise ValueError("a clock needs an offset before and after each change")

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        return np.array(self.changes), np.array(self.offsets)

    @property
    def period(self) -> float | None:
        return {"weekday": 7.0, "monthday": MONTH}.get(self.part)

    def local(self, days: Floats) -> Floats:
        changes, offsets = self._table
        return np.asarray(days + offsets[np.searchsorted(changes, days, side="right")])

    def __call__(self, days: Floats) -> Floats:
        if self.part == "time":
            return self.local(days)
        whole = np.floor(np.clip(np.nan_to_num(self.local(days)), -1e9, 1e9) + 1e-8)  # midnight may be rounded down
        if self.part == "weekday":
            return np.asarray((whole + 3) % 7)
        dates = whole.astype(np.int64).astype("M8[D]")
        months = dates.astype("M8[M]")
        return np.where((dates + 1).astype("M8[M]") > months, 30.0, (dates - months).astype(float))
