"""Reads dates and times as people write them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prudent.errors import TableError
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.tables.numbered_times import JULIAN, UNIX, from_numbers
from prudent.tables.words import distinct, matches, per_row

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
TIMESTAMP = "datetime64[us]"

_PARTS = (
    r"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>[^:]{6,24}?)"
    r"(?:(?:T|,? +| at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))?\p{Z}?(?:(?P<half>[ap])m)? ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<ahead>[+-]\d\d):?(?P<past>\d\d)?)?)?\s*$"
)
_TIME_OF_DAY = (
    r"(?i)^\s*(?P<hour>[01]?\d|2[0-4])(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r"\p{Z}?(?:(?P<half>[ap])\.?m\.?)?\s*$"
)
_FAR_YEAR = re.compile(r"(?<!\d)(0\d|1[0-6]|2[2-9]|[3-9]\d)\d\d")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_EITHER_ORDER = r"\d\d?[/-]\d\d?[/-]\d\d|\d\d\.\d\d\.\d\d|\d\d?[/.-] ?\d\d?[/.-] ?\d{4}"
# What a day looks like, and how to read it once its punctuation has become spaces.
_ONE_ORDER = (
    (r"\d{4}[/.-]\d\d?[/.-]\d\d?", "%Y %m %d"),
    (r"(19|20)\d\d[/-]\d\d", "%Y %m"),
    (rf"\d\d?\w*\W+{_MONTH}\W+\d{{4}}", "%d %b %Y"),
    (rf"\d\d?\W{_MONTH}\W\d\d", "%d %b %y"),
    (rf"{_MONTH}\W+\d\d?\w*\W+\d{{4}}", "%b %d %Y"),
    (rf"\d{{4}}\W{_MONTH}\W\d\d?", "%Y %b %d"),
    (rf"{_MONTH}\W+\d{{4}}", "%b %Y"),
)


def by_format(cells: Labels, date_format: str) -> Labels:
    """The timestamps, in UTC, of the cells that follow a strptime format exactly; else NaT."""
    if date_format in (UNIX, JULIAN):
        numbers = pd.to_numeric(pd.Series(cells), errors="coerce")
        return from_numbers(numbers.to_numpy(float, na_value=np.nan), date_format)
    try:
        found = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    except Exception as error:  # a bad format may also fail inside the `re` module
        raise TableError(
            f"The date format {date_format!r} cannot be used ({error}). Write one like %d/%m/%Y."
        ) from error
    timestamps = found.tz_localize(None).to_numpy(dtype=TIMESTAMP, copy=True)
    if found.unit == "ns":  # pandas 2 parses only the years 1678 to 2261
        for row in np.flatnonzero(np.isnat(timestamps)):
            with suppress(ValueError, TypeError):
                if _FAR_YEAR.search(cells[row]):
                    far = datetime.strptime(cells[row], date_format)
                    timestamps[row] = far.replace(tzinfo=None)
    return timestamps


def hours(cells: pa.Array) -> Floats:
    """The hours since midnight of cells such as 08:15, 8:15:30 and 8 pm; else NaN."""
    parts = pc.extract_regex(cells, _TIME_OF_DAY)
    values = _seconds(parts) / 3600
    timed = _is_given(parts, "minute") | _is_given(parts, "half")
    return np.where(timed & (values <= 24), values, np.nan)


def from_days(days: Floats) -> Labels:
    """Days since 1970 as timestamps. A float holds a day of this era to under a millisecond."""
    return np.rint(days * 86_400_000).astype("datetime64[ms]")


def clock_time(hours: float) -> str:
    """Hours since midnight as 08:15, or as 08:15:30 where there are seconds."""
    minutes, seconds = divmod(round(hours * 3600), 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}"
    return f"{clock}:{seconds:02}" if seconds else clock


def order_of(date_format: str | None) -> str | None:
    """Whether a format puts the day or the month first, if it starts with either."""
    return {"%d": DAY_FIRST, "%m": MONTH_FIRST}.get((date_format or "")[:2])


class DateStrings:
    """The distinct cells of a column, to be read with the day or the month first."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells, self._parts = cells, pc.extract_regex(cells, _PARTS)
        self._day = pc.struct_field(self._parts, "day")

    @cached_property
    def _days(self) -> dict[str, Labels]:
        codes, days = distinct(self._day.to_numpy(zero_copy_only=False))
        written = pd.Series(days, dtype=object).str.lower()
        bare = (
            written.str.replace(_MONTH, r"\1", regex=True)
            .str.replace(r"(?<=\d)(st|nd|rd|th)\b", "", regex=True)
            .str.replace(r"\W+", " ", regex=True)
            .to_numpy(dtype=object)
        )

        def read(timestamps: Labels, shape: str, *formats: str) -> Labels:
            timestamps, fits = timestamps.copy(), written.str.fullmatch(shape).to_numpy(dtype=bool)
            for date_format in formats:
                if (rows := fits & np.isnat(timestamps)).any():
                    timestamps[rows] = by_format(bare[rows], date_format)
            return timestamps

        unambiguous = np.full(len(days), "NaT", dtype=TIMESTAMP)
        for shape, date_format in _ONE_ORDER:
            unambiguous = read(unambiguous, shape, date_format)
        return {
            order: per_row(
                read(unambiguous, _EITHER_ORDER, f"{start} %Y", f"{start} %y"), codes, "NaT"
            )
            for order, start in ((DAY_FIRST, "%d %m"), (MONTH_FIRST, "%m %d"))
        }

    @cached_property
    def valid(self) -> dict[str, Bools]:
        """For each order of day and month, which cells are dates in it."""
        return {order: ~np.isnat(days) for order, days in self._days.items()}

    @property
    def readable(self) -> Bools:
        return self.valid[DAY_FIRST] | self.valid[MONTH_FIRST]

    @property
    def ambiguous(self) -> Bools:
        """Which cells, like 01/02/2024, are a different day in each order."""
        first, second = self._days[DAY_FIRST], self._days[MONTH_FIRST]
        return ~np.isnat(first) & ~np.isnat(second) & (first != second)

    @cached_property
    def year_may_lead(self) -> Bools:
        """Which cells are like 24-01-31, if all could have the year first as well as last."""
        short = matches(self._day, r"^\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$") & self.readable
        return short & np.array_equal(short, self.readable)

    @property
    def ambiguous_century(self) -> Bools:
        """Which cells have a year from 30 to 68: past to a spreadsheet, future to strptime."""
        return matches(self._day, r"^\d\d?\W\w+\W([345]\d|6[0-8])$") & self.readable

    def dotted(self) -> bool:
        """Whether the dates are written like 01.02.2024, which everywhere has the day first."""
        return bool(matches(self._day, r"\.")[self.ambiguous].all())

    @cached_property
    def offsets(self) -> Labels:
        """How far each cell's zone is ahead of UTC; NaT if it gives none."""
        ahead, past = _number(self._parts, "ahead"), _number(self._parts, "past")
        minutes = (60 * ahead + np.copysign(past, ahead)).astype("timedelta64[m]")
        given = _is_given(self._parts, "ahead") | _is_given(self._parts, "utc")
        return np.where(given, minutes, np.timedelta64("NaT", "m"))

    def values(self, order: str) -> Labels:
        """The timestamps in this order, moved to UTC where a zone is given; else NaT."""
        clock = self._days[order] + np.rint(_seconds(self._parts) * 1e6).astype("timedelta64[us]")
        return np.where(np.isnat(self.offsets), clock, clock - self.offsets)

    def from_serials(self) -> Labels:
        """The timestamps written as 20240131 or as a spreadsheet's 45322, in a column of dates."""
        text = pc.utf8_trim_whitespace(self.cells)
        serial = pc.if_else(matches(text, r"^[1-6]\d{4}(\.\d+)?$"), text, None)
        days = serial.cast(pa.float64()).to_numpy(zero_copy_only=False)
        timestamps = np.datetime64("1899-12-30", "us") + np.rint(days * 86400).astype(
            "timedelta64[s]"
        )
        packed = pc.if_else(matches(text, r"^\d{8}$"), text, None)
        written = by_format(packed.to_numpy(zero_copy_only=False), "%Y%m%d")
        return np.where(np.isnat(timestamps), written, timestamps)


def _seconds(parts: pa.StructArray) -> Floats:
    hour, minute, second = (_number(parts, part) for part in ("hour", "minute", "second"))
    afternoon = matches(pc.struct_field(parts, "half"), "[pP]")
    hour = np.where(_is_given(parts, "half"), hour % 12 + 12 * afternoon, hour)
    return 3600 * hour + 60 * minute + second


def _is_given(parts: pa.StructArray, part: str) -> Bools:
    text = pc.struct_field(parts, part).fill_null("")
    return pc.not_equal(text, "").to_numpy(zero_copy_only=False)


def _number(parts: pa.StructArray, part: str) -> Floats:
    text = pc.if_else(_is_given(parts, part), pc.struct_field(parts, part), "0")
    return pc.cast(text, pa.float64()).to_numpy()
