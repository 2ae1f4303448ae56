"""The record of a panel's blemishes: where each is, its cause, and any value that was set aside."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Annotated, Self

import numpy as np

from prudent.distributions.flags import Flag
from prudent.forecasting.periods import WEEK, YEAR, Calendar
from prudent.numerics.arrays import Bools, Floats, Ints, Shape

_RECENT_PERIODS, _RECENT_SECONDS = 12, 8 * WEEK
_LONG_PERIODS = 365  # These stand for a year where times are numbers.


class Cause(IntEnum):
    """Model files hold these numbers."""

    WILD_VALUE = 1
    LATE_FEED = 2
    CLOSURE = 3
    LEVEL_SHIFT = 4
    REPEATED_ROWS = 5
    ADDED_ROWS = 6
    OLD_UNIT = 7
    BEFORE_LAUNCH = 8
    TEMPORARY_CHANGE = 9

    @property
    def flag(self) -> Flag:
        if self in (Cause.OLD_UNIT, Cause.TEMPORARY_CHANGE):
            return Flag.LEVEL_SHIFT
        return Flag.SHORT_HISTORY if self is Cause.BEFORE_LAUNCH else Flag[self.name]

    @property
    def words(self) -> str:
        """What a forecast's status and the notes say."""
        return {
            Cause.WILD_VALUE: "a wild value is taken as unknown",
            Cause.LATE_FEED: "the latest rows are missing, and taken as unknown",
            Cause.CLOSURE: "an unusual stretch has nothing recorded",
            Cause.LEVEL_SHIFT: "the level has changed, at least for now",
            Cause.OLD_UNIT: "the unit or the level has changed, so earlier values are rescaled",
            Cause.TEMPORARY_CHANGE: "a rise or fall that has ended is left out",
            Cause.BEFORE_LAUNCH: "the zeros before the launch are left out",
            Cause.REPEATED_ROWS: "rows that were exported twice count once",
            Cause.ADDED_ROWS: "several rows for one time were added together",
        }[self]


@dataclass(frozen=True)
class Marks:
    """One entry for each marked cell.

    Attributes
    ----------
    periods : the calendar's numbers
    screened : whether the mark was made from the values, and so is made anew after each update
    values, listed : what the panel held there before it was screened
    """

    causes: Annotated[Ints, Shape("marks")]
    series: Annotated[Ints, Shape("marks")]
    periods: Annotated[Ints, Shape("marks")]
    screened: Annotated[Bools, Shape("marks")]
    values: Annotated[Floats, Shape("marks")]
    listed: Annotated[Bools, Shape("marks")]

    @classmethod
    def none(cls) -> Self:
        return cls.of_rows(Cause.ADDED_ROWS, np.empty(0, np.intp), np.empty(0, np.intp))

    @classmethod
    def of_rows(cls, cause: Cause, series: Ints, periods: Ints) -> Self:
        """A mark on each of these cells."""
        series, periods = np.unique([series, periods], axis=1)
        no = np.zeros(len(series), dtype=bool)
        causes, values = np.full(len(series), cause.value), np.full(len(series), np.nan)
        return cls(causes, series, periods, no, values, ~no)

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.concatenate([vars(self)[n], vars(other)[n]]) for n in names))

    def take(self, marks: Bools | Ints) -> Self:
        return type(self)(*(vars(self)[field.name][marks] for field in fields(self)))

    def recent(self, cause: Cause, end: int, calendar: Calendar) -> Ints:
        """The series with a mark of this cause near enough to `end` to bear on a forecast."""
        # What was put right by a guess is named for as long as the forecasts read it.
        guessed = cause in (Cause.WILD_VALUE, Cause.ADDED_ROWS, Cause.OLD_UNIT)
        reach = long_periods(calendar) if guessed else recent_periods(calendar)
        return self.series[(self.causes == cause) & (self.periods >= end - reach)]


def recent_periods(calendar: Calendar) -> int:
    return max(_RECENT_PERIODS, round(_RECENT_SECONDS / calendar.seconds))


def long_periods(calendar: Calendar) -> int:
    """A year, if that is longer than what is recent."""
    return max(recent_periods(calendar), periods_a_year(calendar) or _LONG_PERIODS)


def periods_a_year(calendar: Calendar) -> int:
    """0 where the times are numbers that do not say."""
    if calendar.unit == "number":
        return calendar.seasons[0] if calendar.seasons[0] > 1 else 0
    return round(YEAR / calendar.seconds)
