"""Lengths of time. In this package, times and durations are microseconds held as floats."""

import datetime
import re

from prudent.errors import PrudentError

SECOND = 1e6
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND

_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), SECOND),
    **dict.fromkeys(("min", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_NAMED = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}


def duration(given: str | datetime.timedelta, option: str) -> float:
    """The length of "2h" or "90d". Months and years are left out, as their lengths vary."""
    if isinstance(given, datetime.timedelta) and given >= datetime.timedelta():
        return given / datetime.timedelta(microseconds=1)
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", str(given).strip().lower())
    if not found or found[2] not in _UNITS:
        raise PrudentError(
            f"{option} takes a length of time such as 30min, 2h, 90d or 4w, not {given!r}."
        )
    return float(round(float(found[1]) * _UNITS[found[2]]))


def unit_of(length: float) -> tuple[str, float]:
    """The name and length of the largest unit of which this is a whole number."""
    whole = ((name, unit) for name, unit in _NAMED.items() if length % unit == 0)
    return next(whole, ("second", SECOND))


def spoken(length: float) -> str:
    """Such as "30 days", or "hour" for a single one."""
    name, unit = unit_of(length)
    return name if length == unit else f"{length / unit:g} {name}s"
