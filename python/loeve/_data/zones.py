"""Time zones, by their names."""

import datetime as dt
import zoneinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray


def zone_name(zone: Any) -> str:
    """Return the zone's name in the time zone database, or "" for a bare offset, whose times are shown in UTC."""
    name = str(zone)
    return name if name.isalpha() or ("/" in name and "(" not in name) else ""


def zone_of(name: Any) -> dt.tzinfo:
    """A machine that does not know the zone shows the same instants in UTC."""
    try:
        return zoneinfo.ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        return dt.UTC


def in_zone(moments: NDArray[Any], name: Any) -> NDArray[Any]:
    """Return datetime64 in UTC as aware datetimes."""
    zone = zone_of(name)
    naive = moments.astype("M8[us]").tolist()
    return np.array([moment and moment.replace(tzinfo=dt.UTC).astimezone(zone) for moment in naive], object)
