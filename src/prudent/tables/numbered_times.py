"""Times that a database holds as numbers: Unix times, Julian days, and digits such as 20240131."""

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats, Labels

UNIX, JULIAN = "%s", "%J"
"""The codes that SQLite's strftime has for them. Both are in UTC."""

_PACKED = {"%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}
# Packed digits come first, as 2024013108 would also pass for a Unix time in 2034.
_FORMATS = (*_PACKED, UNIX, JULIAN)

_EARLIEST, _LATEST = np.datetime64("1900", "us"), np.datetime64("2200", "us")
# March 1973. A smaller number is more likely a count, or a 0 that stands for "never".
_MIN_UNIX_SECONDS = 1e8
_JULIAN_1970 = 2_440_587.5
_READABLE_SHARE = 0.98


def from_numbers(numbers: Floats, date_format: str) -> Labels:
    """The timestamps that these numbers stand for in this format; else NaT."""
    if date_format == UNIX:
        # Their size tells seconds from milliseconds, microseconds and nanoseconds.
        late = np.where(numbers >= _MIN_UNIX_SECONDS, numbers, np.nan)
        thousands = np.floor(np.log10(late / _MIN_UNIX_SECONDS) / 3).clip(max=3)
        times = _from_microseconds(late * 1e6 / 1000**thousands)
    elif date_format == JULIAN:
        times = _from_microseconds(np.rint((numbers - _JULIAN_1970) * 86_400_000) * 1000)
    else:
        times = _unpacked(numbers, date_format)
    return np.where((times >= _EARLIEST) & (times < _LATEST), times, np.datetime64("NaT", "us"))


def numbered_format(numbers: Floats) -> str | None:
    """The format in which nearly all of these numbers are times, if there is one."""
    stated = numbers[numbers > 0]
    for date_format in _FORMATS if len(stated) else ():
        if np.mean(~np.isnat(from_numbers(stated, date_format))) >= _READABLE_SHARE:
            return date_format
    return None


def _from_microseconds(counts: Floats) -> Labels:
    return np.where(np.abs(counts) < 2**62, np.rint(counts), np.nan).astype("datetime64[us]")


def _unpacked(numbers: Floats, date_format: str) -> Labels:
    width = _PACKED[date_format]
    fits = (numbers >= 10 ** (width - 1)) & (numbers < 10**width) & (numbers == np.rint(numbers))
    codes, distinct = pd.factorize(np.where(fits, numbers, 0).astype(np.int64))
    times = pd.to_datetime(distinct.astype(str), format=date_format, errors="coerce")
    return np.asarray(times, "datetime64[us]")[codes]
