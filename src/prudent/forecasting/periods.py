"""Numbers the periods of a regular calendar, and says which seasons it has.

A time is a plain number, or the seconds since 1970 on the local clock.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Bools, Floats, Ints

HOUR, DAY, WEEK = 3600, 86_400, 604_800
YEAR = 365.2425 * DAY
EVERY_DAY = "1111111"
_WEEKS_A_YEAR = 52
_THURSDAY = 3  # The weekday of 1 January 1970, where Monday is 0.
_MOVED = 0.27  # Of a period: how far a weekend or a 53rd week moves a row from its label.
_NOUNS = {
    "second": {60: "minute", HOUR: "hour", WEEK: "week"},
    "month": {1: "month", 3: "quarter", 12: "year"},
}


@dataclass(frozen=True)
class Calendar:
    """Periods of `step` units, of which period 0 starts at `origin`.

    Two units have periods of uneven length, and a time lies in the one whose label is nearest. For
    "month part", `cycle` holds the labels' days of the month. For "weeks", as in a 4-4-5 year,
    `cycle` holds the weeks from each label to the next, `origin` is period 0's label, and year n
    starts on that weekday nearest to `label + n * step` seconds later.

    Attributes
    ----------
    label : how many units into a period its label lies
    weekdays : which of Monday to Sunday count as days, or can label a month
    day : for months, the label's day; 31 is the last of any month
    opening, closing : the most seconds that a whole period lets pass before its first row, and
        after its last
    early : where rows stand for whole days, the most seconds before local midnight that one may
        be stamped, as it is when written in another zone
    """

    unit: Literal["number", "second", "day", "month", "month part", "weeks"]
    step: float = 1.0
    origin: float = 0.0
    label: float = 0.0
    weekdays: str = EVERY_DAY
    day: int = 1
    opening: float = np.inf
    closing: float = np.inf
    early: float = 0.0
    cycle: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not (self.step > 0 and len(self.weekdays) == 7 and "1" in self.weekdays):
            raise ValueError("a calendar needs a step above 0, and a day of the week")
        if bool(self.cycle) != (self.unit in ("month part", "weeks")):
            raise ValueError("only periods of uneven length have a cycle")

    def local(self, times: Floats) -> Floats:
        """The times, with any that stand for a whole day put at its midnight."""
        if not self.early or len(pd.unique(times % DAY)) > 2:
            return times
        return (times + self.early) // DAY * DAY

    def periods(self, times: Floats) -> Ints:
        if self.cycle:
            about = np.rint((times - self.origin) / self.seconds).astype(np.int64)
            return about - 3 + sum(times >= self.starts(about + n) for n in range(-2, 4))
        if self.unit == "day":
            weeks, weekday = np.divmod((times - self.origin) // DAY + _THURSDAY, 7)
            return (weeks * len(self._open) + np.searchsorted(self._open, weekday)).astype(np.int64)
        steps = ((months_of(times) if self.unit == "month" else times) - self.origin) / self.step
        return (np.rint if self.unit == "number" else np.floor)(steps).astype(np.int64)

    def starts(self, periods: Ints) -> Floats:
        if self.cycle:
            return (self.labels(periods - 1) + self.labels(periods)) / 2
        if self.unit == "day":
            weeks, place = np.divmod(periods, len(self._open))
            return (7 * weeks + self._open[place] - _THURSDAY) * DAY + self.origin
        starts = self.origin + self.step * periods
        return month_starts(starts) if self.unit == "month" else starts

    def ends(self, periods: Ints) -> Floats:
        return self.starts(periods) + DAY if self.unit == "day" else self.starts(periods + 1)

    def labels(self, periods: Ints) -> Floats:
        if self.unit == "month part":
            months, part = np.divmod(periods, len(self.cycle))
            return _on_day(months, np.array(self.cycle)[part])
        if self.unit == "weeks":
            years, part = np.divmod(periods, len(self.cycle))
            weeks = np.rint((self.label + years * self.step) / WEEK)
            return self.origin + WEEK * (weeks + np.cumsum([0, *self.cycle])[part])
        if self.unit != "month":
            return self.starts(periods) + self.label
        labels = _on_day(self.origin + self.step * periods + self.label, self.day)
        days = (labels // DAY).astype(np.int64).astype("M8[D]")
        roll: Literal["backward", "forward"] = "backward" if self.day == 31 else "forward"
        return np.busday_offset(days, 0, roll, self.weekdays).astype(float) * DAY

    def holds(self, times: Floats) -> Bools:
        """Which times lie in some period, as a Sunday does not among business days."""
        if self.unit == "number":
            return np.abs(times - self.starts(self.periods(times))) < self.step / 4
        if self.cycle:
            return np.abs(times - self.labels(self.periods(times))) < _MOVED * self.seconds
        return times >= self.starts(self.periods(times))

    @property
    def noun(self) -> str:
        if self.unit == "month part":
            return "half month" if len(self.cycle) == 2 else "ten-day period"
        if self.unit == "weeks":
            return "fiscal period"
        if self.unit == "day":
            return "day" if self.weekdays == EVERY_DAY else "business day"
        return _NOUNS.get(self.unit, {}).get(int(self.step), "period")

    @property
    def seconds(self) -> float:
        """A period's mean length; infinite where times are plain numbers."""
        if self.cycle:
            return YEAR / self.seasons[0]
        lengths = {"second": 1, "day": WEEK / len(self._open), "month": 365.25 * DAY / 12}
        return self.step * lengths.get(self.unit, np.inf)

    @property
    def seasons(self) -> tuple[int, int]:
        """The periods in a season and in a longer one, such as a week and a year; 1 for none."""
        if self.cycle:
            return len(self.cycle) * (12 if self.unit == "month part" else 1), 1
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


def _on_day(months: Floats | Ints, day: Ints | int) -> Floats:
    """This day of each month, or its last if it has fewer."""
    return np.minimum(month_starts(months) + (day - 1) * DAY, month_starts(months + 1) - DAY)


def month_starts(months: Floats | Ints) -> Floats:
    return months.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float)
