"""Time zones, by a name such as Europe/Oslo or an offset such as +01:00."""

from datetime import datetime, tzinfo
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


def local_to_utc(times: Dates, name: str) -> Dates:
    """Of an hour that the clocks repeat, the first is meant."""
    zone = zone_of(name)
    quarters, places = np.unique(times.astype("M8[15m]"), return_inverse=True)  # clocks change on a quarter hour
    offsets = [time.replace(tzinfo=zone).utcoffset() if isinstance(time, datetime) else 0 for time in quarters.tolist()]
    return np.asarray(times - np.array(offsets, "m8[us]")[places])
