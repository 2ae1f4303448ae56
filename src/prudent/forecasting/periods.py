"""Numbers the periods of a regular calendar, and says which seasons it has.

A time is a plain number, or the seconds since 1970 on the local clock.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, Ints

HOUR, DAY, WEEK = 3600, 86_400, 604_800
EVERY_DAY = "1111111"
_WEEKS_A_YEAR = 52
_THURSDAY = 3  # The weekday of 1 January 1970, where Monday is 0.
_NOUNS = {
    "second": {60: "minute", HOUR: "hour", WEEK: "week"},
    "month": {1: "month", 3: "quarter", 12: "year"},
}


@dataclass(frozen=True)
class Calendar:
    """Periods of `step` units, of which period 0 starts at `origin`.

    Attributes
    ----------
    label : how many units into a period its label lies
    weekdays : for days, which of Monday to Sunday count
    day : for months, the label's day; 31 is the last of any month
    opening, closing : the most seconds that a whole period lets pass before its first row, and
        after its last
    """

    unit: Literal["number", "second", "day", "month"]
    step: float = 1.0
    origin: float = 0.0
    label: float = 0.0
    weekdays: str = EVERY_DAY
    day: int = 1
    opening: float = np.inf
    closing: float = np.inf

    def __post_init__(self) -> None:
        if not (self.step > 0 and len(self.weekdays) == 7 and "1" in self.weekdays):
            raise ValueError("a calendar needs a step above 0, and a day of the week")

    def periods(self, times: Floats) -> Ints:
        if self.unit == "day":
            weeks, weekday = np.divmod((times - self.origin) // DAY + _THURSDAY, 7)
            return (weeks * len(self._open) + np.searchsorted(self._open, weekday)).astype(np.int64)
        steps = ((months_of(times) if self.unit == "month" else times) - self.origin) / self.step
        return (np.rint if self.unit == "number" else np.floor)(steps).astype(np.int64)

    def starts(self, periods: Ints) -> Floats:
        if self.unit == "day":
            weeks, place = np.divmod(periods, len(self._open))
            return (7 * weeks + self._open[place] - _THURSDAY) * DAY + self.origin
        starts = self.origin + self.step * periods
        return _month_starts(starts) if self.unit == "month" else starts

    def ends(self, periods: Ints) -> Floats:
        return self.starts(periods) + DAY if self.unit == "day" else self.starts(periods + 1)

    def labels(self, periods: Ints) -> Floats:
        if self.unit != "month":
            return self.starts(periods) + self.label
        months = self.origin + self.step * periods + self.label
        last = _month_starts(months + 1) - DAY
        return np.minimum(_month_starts(months) + (self.day - 1) * DAY, last)

    def holds(self, times: Floats) -> Bools:
        """Which times lie in some period, as a Sunday does not among business days."""
        if self.unit == "number":
            return np.abs(times - self.starts(self.periods(times))) < self.step / 4
        return times >= self.starts(self.periods(times))

    @property
    def noun(self) -> str:
        if self.unit == "day":
            return "day" if self.weekdays == EVERY_DAY else "business day"
        return _NOUNS.get(self.unit, {}).get(int(self.step), "period")

    @property
    def seconds(self) -> float:
        """A period's mean length; infinite where times are plain numbers."""
        lengths = {"second": 1, "day": WEEK / len(self._open), "month": 365.25 * DAY / 12}
        return self.step * lengths.get(self.unit, np.inf)

    @property
    def seasons(self) -> tuple[int, int]:
        """The periods in a season and in a longer one, such as a week and a year; 1 for none."""
        if self.unit == "day":
            return len(self._open), _WEEKS_A_YEAR * len(self._open)
        if self.unit == "second" and self.step < DAY:
            return round(DAY / self.step), round(WEEK / self.step)
        # Numbers a fraction apart are taken for decimal years.
        year = {"number": 1, "second": _WEEKS_A_YEAR * WEEK, "month": 12}[self.unit]
        count = year / self.step
        return round(count) if count > 1 and abs(count - round(count)) < 0.2 else 1, 1

    def positions(self, periods: Ints) -> Floats:
        """Where each period lies in the week, the month and the year: (periods, columns)."""
        if self.unit == "number" or self.seconds > WEEK:
            return np.empty((len(periods), 0))
        dates = as_dates(self.labels(periods))
        return np.column_stack([dates.day_of_week, dates.day, 31 * dates.month + dates.day]) * 1.0

    def trading_days(self, periods: Ints) -> Floats:
        """The weekdays, Saturdays and Sundays in each month or quarter: (columns, periods)."""
        if self.unit != "month" or self.step > 3:
            return np.empty((0, len(periods)))
        first, after = (as_dates(self.starts(periods + n)).to_numpy("M8[D]") for n in (0, 1))
        masks = "1111100", "0000010", "0000001"
        return np.array([np.busday_count(first, after, mask) for mask in masks]) / self.step

    def year_before(self, periods: Ints) -> Ints:
        """How many periods earlier the same date of the year before was."""
        earlier = as_dates(self.labels(periods)) - pd.DateOffset(years=1)
        return periods - self.periods(earlier.to_numpy("M8[s]").astype(float))

    @property
    def _open(self) -> Ints:
        return np.flatnonzero([flag == "1" for flag in self.weekdays])


def as_dates(times: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.rint(times).astype(np.int64).astype("M8[s]").astype("M8[us]"))


def weekdays_of(times: Floats) -> Ints:
    return ((times // DAY + _THURSDAY) % 7).astype(np.int64)


def months_of(times: Floats) -> Ints:
    return times.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)


def _month_starts(months: Floats) -> Floats:
    return months.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float)
