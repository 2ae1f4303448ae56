"""Finds the calendar of a table's times, and the season of series whose calendar has none."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.forecasting.periods import DAY, HOUR, WEEK, Calendar, as_dates, months_of, weekdays_of
from prudent.forecasting.reading.uneven import of_fiscal_weeks, of_month_parts
from prudent.numerics.arrays import Floats, Ints
from prudent.tables import Column
from prudent.tables.zones import UTC, find_zone

Frequency: TypeAlias = Literal["auto", "hour", "day", "week", "month", "quarter", "year"]

_MONDAY = 4 * DAY
_ASKED = {
    "hour": Calendar("second", HOUR),
    "day": Calendar("day"),
    "week": Calendar("second", WEEK, _MONDAY),
    **{name: Calendar("month", n) for name, n in [("month", 1), ("quarter", 3), ("year", 12)]},
}
_ALSO_CALLED = {"day": "business day", "month": "fiscal period"}
_ONE_ROW = 0.95  # Of a period: with so much idle time, it has one row.
_BUSINESS_DAYS = "1111100"
_MONTH, _MONTH_SLACK = 30.44 * DAY, 5 * DAY  # Month ends that avoid weekends vary by so much.
_REGULAR = 0.8  # Of the intervals between a series' rows: holidays move the rest.
# Readings fill their grid, and sales stamped to the minute do not.
_FILLED, _FILLED_IF_FINE, _FINE = 0.2, 0.9, 900
_DAYS_TO_SEE_CLOSURE = 15
_FURTHEST_ZONE = 13  # Hours ahead of UTC.
_WHOLE_QUANTILE, _WHOLE_MARGIN = 0.95, 0.02  # Of earlier periods' idle time, and of a period.
_LONGEST_SEASON, _SEASON_SERIES, _SEASON_CORRELATION = 400, 200, 0.2


def find_calendar(times: Floats, series: Ints, column: Column, asked: Frequency) -> Calendar:
    """The calendar of the rows that have a target."""
    name, early = column.name, float(_hours_early(pd.unique(times), column) * HOUR)
    times = Calendar("day", early=early).local(times)
    distinct = np.sort(pd.unique(times))
    if len(distinct) < 3:
        raise TableError(f"Column {name!r} has too few different times to forecast from.")
    if column.kind != "date":
        if asked != "auto":
            raise TableError(f"A frequency needs dates, and column {name!r} holds plain numbers.")
        return _of_numbers(distinct)
    order = np.lexsort((times, series))
    intervals = np.diff(times[order])[np.diff(series[order]) == 0]
    found = _of_dates(distinct, intervals[intervals > 0] if intervals.any() else np.diff(distinct))
    if asked != "auto" and found.noun not in (asked, _ALSO_CALLED.get(asked)):
        found, apart = _ASKED[asked], np.median(np.diff(distinct))
        if apart > 2 * found.seconds and np.diff(distinct).min() > found.seconds:
            raise TableError(
                f"The times in {name!r} are about {apart / DAY:.3g} days apart, so they cannot be "
                f"forecast by the {asked}. Leave the frequency out, or give a longer one."
            )
    if found.cycle:
        return replace(found, early=early)
    return _with_idle_times(replace(found, early=early), distinct)


def for_finer_rows(calendar: Calendar, times: Floats) -> Calendar:
    """A calendar that was learnt from a row for each period, once rows come more often."""
    if not _ONE_ROW * calendar.seconds < calendar.opening + calendar.closing < np.inf:
        return calendar
    distinct = np.sort(pd.unique(times))
    gaps = np.diff(distinct)[np.diff(calendar.periods(distinct)) == 0]
    if not len(gaps) or gaps.max() > calendar.seconds / 3:
        return calendar
    margin = _WHOLE_MARGIN * calendar.seconds
    idle = float(gaps.max() + margin)
    return replace(calendar, opening=max(idle - DAY, margin), closing=idle)


def find_season(values: Floats) -> int:
    """The first clear peak in the mean autocorrelation of the series' changes, or 1."""
    changes = np.diff(values[:_SEASON_SERIES, -10 * _LONGEST_SEASON :])
    seen = ~np.isnan(changes)
    changes = np.nan_to_num(changes)
    changes -= seen * changes.sum(1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1)
    changes /= np.maximum(np.linalg.norm(changes, axis=1, keepdims=True), 1e-300)
    lags = np.arange(2, min(changes.shape[1] // 2, _LONGEST_SEASON) + 1)
    varying = changes.any(axis=1).sum()
    if not len(lags) or not varying:
        return 1
    found = np.array([np.vdot(changes[:, lag:], changes[:, :-lag]) for lag in lags]) / varying
    if found.max() < max(_SEASON_CORRELATION, 3.5 / np.sqrt(seen.sum())):
        return 1
    # A smooth series is correlated at short lags too, but has no trough before them.
    peaks = (found >= np.append(found[1:], -1)) & (found > 0.8 * found.max())
    peaks &= (lags == 2) & (np.vdot(changes[:, 1:], changes[:, :-1]) < 0) | (
        np.minimum.accumulate(found) < found.max() / 2
    )
    return int(lags[peaks.argmax()]) if peaks.any() else 1


def _hours_early(distinct: Floats, column: Column) -> int:
    """How long before their local midnights rows may be stamped; 0 unless they stand for days.

    Midnights in London, written in UTC, are at 23:00 in summer, and Berlin's are always earlier.
    """
    clock = np.unique(distinct % DAY)
    if column.kind != "date" or len(clock) > 2:
        return 0
    if not clock.any():
        return 1
    ahead = -distinct % DAY
    if len(clock) == 1:
        return 2 if column.zone == UTC and ahead[0] in (HOUR, 2 * HOUR) else 0
    if np.ptp(ahead) != HOUR or ahead.max() > _FURTHEST_ZONE * HOUR:
        return 0
    zone = find_zone(as_dates(distinct).to_numpy(), ahead.astype("m8[s]").astype("m8[us]"))
    return int(np.ceil(ahead.max() / HOUR)) if zone else 0


def _of_numbers(distinct: Floats) -> Calendar:
    if (distinct % 1).any():
        span = distinct[-1] - distinct[0]
        step = span / np.rint(np.diff(distinct) / np.median(np.diff(distinct))).sum()
    else:
        step = np.gcd.reduce(np.diff(distinct).astype(np.int64))
    return Calendar("number", float(step), float(distinct[0]))


def _of_dates(distinct: Floats, intervals: Floats) -> Calendar:
    """The last time is left out wherever it could be that of an unfinished period."""
    earlier = distinct[:-1]
    step = float(np.gcd.reduce(np.diff(distinct).astype(np.int64)))
    if step < DAY and not DAY % step:
        filled = np.mean(intervals == step)
        if filled > (_FILLED if step >= _FINE else _FILLED_IF_FINE):
            return Calendar("second", step, float(distinct[0] % step))
    days, apart = np.unique(earlier // DAY), np.rint(intervals / DAY)
    every_day = np.unique(distinct // DAY) * DAY
    if uneven := of_fiscal_weeks(every_day) or of_month_parts(every_day):
        return uneven
    if np.mean((apart > 0) & (apart % 7 == 0)) > _REGULAR:
        return _of_weeks(days, int(np.gcd.reduce(apart[apart % 7 == 0].astype(np.int64))))
    months = np.rint(intervals / _MONTH)
    if np.mean((months > 0) & (np.abs(intervals - months * _MONTH) < _MONTH_SLACK)) >= _REGULAR:
        return _of_months(earlier)
    if len(days) > 2 and (every := int(np.gcd.reduce(np.diff(days).astype(np.int64)))) > 1:
        return Calendar("second", every * DAY, float((days[0] + 1) * DAY), (every - 1) * DAY)
    used = np.bincount(weekdays_of(distinct), minlength=7) > 0
    dense = len(days) > used.mean() * (days[-1] - days[0]) / 2
    closed = dense and len(days) >= _DAYS_TO_SEE_CLOSURE
    weekdays = "".join("1" if is_used or not closed else "0" for is_used in used)
    return Calendar("day", weekdays=weekdays)


def _of_weeks(days: Floats, length: int) -> Calendar:
    """A period ends on the usual weekday, or as much later as a holiday has ever moved it."""
    usual = int(np.bincount((days % length).astype(np.int64)).argmax())
    late = (days - usual) % length
    before = length - 1 - late[late <= length // 2].max()
    return Calendar("second", length * DAY, float((usual - before) * DAY), float(before * DAY))


def _of_months(times: Floats) -> Calendar:
    months, dates = np.unique(months_of(times)), as_dates(times)
    step = int(np.gcd.reduce(np.diff(months))) or 1
    day = int(np.bincount(dates.day).argmax())
    at_end = day >= 28 and dates.day.max() > 28
    label = step - 1 if at_end else 0
    calendar = Calendar("month", step, float(months[0] - label), label, day=31 if at_end else day)
    # The first or last business day, if that explains more of the dates.
    working = replace(calendar, weekdays=_BUSINESS_DAYS)
    days = np.unique(times // DAY * DAY)
    return max(calendar, working, key=lambda c: np.sum(c.labels(c.periods(days)) == days))


def _with_idle_times(calendar: Calendar, distinct: Floats) -> Calendar:
    """Learn how near to its ends a whole period has rows, from all but the outer two."""
    periods, first, counts = np.unique(
        calendar.periods(distinct), return_index=True, return_counts=True
    )
    if len(periods) < 3:
        return calendar
    before = distinct[first] - calendar.starts(periods)
    after = calendar.ends(periods) - distinct[first + counts - 1]
    margin = _WHOLE_MARGIN * calendar.seconds
    # Where each period is one row, a label's place varies only with the length of the month.
    margin = max(margin, 3 * DAY * (calendar.unit == "month" and counts.max() == 1))
    opening, closing = (
        float(np.quantile(idle[1:-1], _WHOLE_QUANTILE, method="higher") + margin)
        for idle in (before, after)
    )
    return replace(calendar, opening=opening, closing=closing)
