"""Finds calendars whose periods differ in length: parts of months, and fiscal periods of weeks."""

from dataclasses import replace

import numpy as np

from prudent.forecasting.periods import DAY, WEEK, YEAR, Calendar, as_dates, months_of, weekdays_of
from prudent.numerics.arrays import Floats

_MIN_DATES = 6
_ON_THE_DAY = 0.6  # Of the dates: weekends and holidays move the rest.
_CYCLES = ((4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13)
_PHASES = np.arange(-13.5, 14) / 4 * DAY


def of_month_parts(dates: Floats) -> Calendar | None:
    """The calendar of sorted dates that fall two or three times a month, as the 1st and 15th do."""
    gaps = np.diff(dates) / DAY
    if len(dates) < _MIN_DATES or not 9 <= np.median(gaps) <= 17:
        return None
    stamps = as_dates(dates)
    counts = np.bincount(np.where(stamps.is_month_end, 31, stamps.day), minlength=32)
    days = np.sort(np.argsort(-counts, kind="stable")[: 2 if np.median(gaps) > 12 else 3])
    calendar = Calendar("month part", cycle=tuple(days.tolist()))
    on_the_day = counts[days].sum() >= _ON_THE_DAY * len(dates) and counts[days].min() > 1
    # Every ten days, or every fourteen, can keep to the same days for a month or two.
    if not on_the_day or np.ptp(gaps) == 0 or not calendar.holds(dates).all():
        return None
    return calendar if np.diff(calendar.periods(dates)).all() else None


def of_fiscal_weeks(dates: Floats) -> Calendar | None:
    """The calendar of sorted dates that are four or five weeks apart.

    They are a fiscal year's periods, or else a certain weekday of each month, such as its last
    Friday. A year with a 53rd week fixes when the next such year is; until one is seen, none is
    expected.
    """
    weeks = np.diff(dates) / WEEK
    if len(dates) < _MIN_DATES or (weeks % 1).any() or weeks.min() not in (4, 5):
        return None
    if np.ptp(weeks) == 0 or not (weeks % 4).any() or np.mean(weeks <= 6) < _ON_THE_DAY:
        return None

    def matches(calendar: Calendar) -> int:
        periods = np.rint((dates - dates[0]) / calendar.seconds).astype(np.int64)
        return int(np.sum(calendar.labels(periods + calendar.periods(dates[:1])) == dates))

    years = [
        Calendar("weeks", 52 * WEEK, float(dates[0] - WEEK * sum(cycle[:first])), cycle=cycle)
        for cycle in _CYCLES
        for first in range(len(cycle))
    ]
    weekday = "".join("1" if day == weekdays_of(dates)[0] else "0" for day in range(7))
    first_month = float(months_of(dates)[0])
    months = [Calendar("month", 1, first_month, 0, weekday, day) for day in (31, 1, 8, 15, 22)]
    best = max([*years, *months], key=matches)
    if matches(best) < len(dates):
        best = max([best, _with_leap_weeks(years, dates)], key=matches)
    return best if best.holds(dates).all() and np.diff(best.periods(dates)).all() else None


def _with_leap_weeks(years: list[Calendar], dates: Floats) -> Calendar:
    """The year, and the timing of its 53rd weeks, that give the most of the dates."""
    found = {}
    for year in years:
        periods = np.rint((dates - year.origin) / year.seconds).astype(np.int64)
        for phase in _PHASES:
            calendar = replace(year, step=YEAR, label=float(phase))
            found[calendar] = np.sum(calendar.labels(periods) == dates)
    return max(found, key=lambda calendar: (found[calendar], -abs(calendar.label)))
