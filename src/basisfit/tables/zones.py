"""Time zones, by a name such as Europe/Oslo or an offset such as +01:00."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from basisfit.arrays import Dates
from basisfit.errors import BasisfitError

SEVERAL_ZONES = "several"


def zone_name(moment: datetime) -> str:
    """The name of a moment's zone, in zoneinfo or pytz, or else its offset."""
    offset = moment.strftime("%z")
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None) or f"{offset[:3]}:{offset[3:5]}"


def zone_of(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise BasisfitError(f"the time zone {name!r} is not known here: install the package tzdata") from None


def offset_changes(name: str, first: float, last: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """When a zone's offset changes between two times, and the offsets before, between and after. All are in days."""
    zone, epoch = zone_of(name), datetime(1970, 1, 1, tzinfo=UTC)

    def offset(quarter: int) -> float:
        ahead = (epoch + timedelta(quarter / 96)).astimezone(zone).utcoffset()
        return (ahead or timedelta()) / timedelta(1)

    weeks = range(96 * int(max(first, -60_000)), 96 * int(min(last, 100_000)) + 1, 7 * 96)  # no zone differs beyond
    changes, offsets = [], [offset(weeks.start)]
    for start in weeks:
        if (later := offset(start + 7 * 96)) != offsets[-1]:
            changes.append(
                (start + bisect_left(range(start, start + 7 * 96), True, key=lambda q: offset(q) == later)) / 96
            )
            offsets.append(later)
    return tuple(changes), tuple(offsets)


def local_to_utc(times: Dates, name: str) -> Dates:
    """Of an hour that the clocks repeat, the first is meant."""
    zone = zone_of(name)
    quarters, places = np.unique(times.astype("M8[15m]"), return_inverse=True)  # clocks change on a quarter hour
    offsets = [time.replace(tzinfo=zone).utcoffset() if isinstance(time, datetime) else 0 for time in quarters.tolist()]
    return np.asarray(times - np.array(offsets, "m8[us]")[places])
