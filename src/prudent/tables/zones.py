"""Time zones: which one a column is in, and its offset from UTC at each instant."""

import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from prudent.numerics.arrays import Labels
from prudent.tables.dates import TIMESTAMP

UTC = "UTC"

ZONES = "prudent.zones"
"""The key in a frame's `attrs` that gives the local zone of each column that is held in UTC."""

# Text gives offsets but no name. One zone stands for each widely used daylight saving rule.
_DAYLIGHT_SAVING = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *(f"America/{city}" for city in ("Halifax", "St_Johns", "Mexico_City", "Santiago")),
    *("America/Sao_Paulo", "Africa/Cairo", "Asia/Jerusalem", "Asia/Tehran"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
# The years in which pandas can look an offset up. Beyond them, that of the nearest applies.
_LIMITS = np.array(["1700-01-01", "2250-01-01"], dtype=TIMESTAMP)
_SAMPLE_ROWS = 5000


def is_fixed_offset(zone: str) -> bool:
    return bool(re.fullmatch(r"[+-]([01]\d|2[0-3]):[0-5]\d", zone))


def is_zone(name: str) -> bool:
    try:
        return is_fixed_offset(name) or bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def dtype_zone(cells: pd.Series) -> Any:
    """The zone in a column's pandas or Arrow type, or None."""
    return getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)


def in_zone(instants: Labels, zone: Any) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants).tz_localize(UTC).tz_convert(zone)


def offsets_at(instants: Labels, zone: Any) -> Labels:
    """How far the zone's clocks are ahead of UTC at these instants."""
    instants = np.clip(instants, *_LIMITS)
    return in_zone(instants, zone).tz_localize(None).to_numpy(dtype=TIMESTAMP) - instants


def stored_times(cells: pd.Series) -> tuple[Labels, Labels | None]:
    """A datetime column's values, in UTC if it has a zone, and then their offsets."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = pa.array(cells).to_pandas(date_as_object=False)
    times = cells.to_numpy(dtype=TIMESTAMP, na_value=np.datetime64("NaT", "us"))
    return times, None if (zone := dtype_zone(cells)) is None else offsets_at(times, zone)


def to_instants(clock: Labels, zone: str) -> Labels:
    """When, in UTC, the zone's clocks show these times."""
    return clock - offsets_at(clock - offsets_at(clock, zone), zone)


def find_zone(instants: Labels, offsets: Labels) -> str | None:
    """A zone that has these offsets at these instants; None if no known one does."""
    if (offsets == offsets[0]).all():
        ahead = int(offsets[0] / np.timedelta64(1, "m"))
        hours, minutes = divmod(abs(ahead), 60)
        zone = f"{'-' if ahead < 0 else '+'}{hours:02}:{minutes:02}" if ahead else UTC
        return zone if is_zone(zone) else None
    # Writers disagree on the offsets of far dates, which are mostly placeholders.
    near = np.flatnonzero(instants < np.datetime64("2038"))
    rows = near[:: max(1, len(near) // _SAMPLE_ROWS)] if len(near) else slice(None)
    fitting = (
        zone
        for zone in _DAYLIGHT_SAVING
        if np.array_equal(offsets_at(instants[rows], zone), offsets[rows])
    )
    return next(fitting, None)


def without_zones(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with times in UTC and each column's zone in `attrs`."""
    if zones := {name: str(t.tz) for name, t in frame.dtypes.items() if getattr(t, "tz", None)}:
        frame = frame.copy(deep=False)
        for name in zones:
            frame[name] = frame[name].dt.tz_convert(None)
        named = {name: zone if is_zone(zone) else zone[len(UTC) :] for name, zone in zones.items()}
        frame.attrs[ZONES] = frame.attrs.get(ZONES, {}) | named
    return frame


def with_zones(frame: pd.DataFrame) -> pd.DataFrame:
    """Undo `without_zones`."""
    frame = frame.copy(deep=False)
    for name, zone in frame.attrs.pop(ZONES).items():
        if name in frame and frame[name].dtype.kind == "M" and dtype_zone(frame[name]) is None:
            frame[name] = in_zone(frame[name], zone).array
    return frame
