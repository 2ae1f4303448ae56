"""Tells the whole periods of rows that are finer than the calendar from those still unfinished."""

import numpy as np
import pandas as pd

from prudent.forecasting.periods import Calendar
from prudent.forecasting.reading.entries import Entries
from prudent.numerics.arrays import Bools, Floats, Ints

_MISSED = 0.15  # Of a period, beyond its usual idle time: a longer pause is a missed update.
_COMPARED, _STEADY = 8, 0.97  # Periods, and the share of their times at which a series has a row.


def whole_periods(calendar: Calendar, times: Floats) -> tuple[int, int]:
    """The first and last periods that rows at these times cover from start to end."""
    earliest, latest = times.min(keepdims=True), times.max(keepdims=True)
    first, last = calendar.periods(earliest), calendar.periods(latest)
    begun_late = earliest - calendar.starts(first) > calendar.opening
    unfinished = calendar.ends(last) - latest > calendar.closing
    return int((first + begun_late)[0]), int((last - unfinished)[0])


def interrupted_periods(calendar: Calendar, times: Floats, waiting: Entries | None) -> Ints:
    """The periods that lack an update's worth of rows, of those that earlier rows had begun."""
    if waiting is None:
        return np.empty(0, dtype=np.int64)
    longest = max(calendar.opening, calendar.closing) + _MISSED * calendar.seconds
    periods = calendar.periods(times)

    def is_interrupted(period: np.int64) -> bool:
        edges = calendar.starts(np.array([period])), calendar.ends(np.array([period]))
        return bool(np.diff(np.unique(np.r_[times[periods == period], *edges])).max() > longest)

    begun = np.unique(calendar.periods(waiting.times))
    return begun[[is_interrupted(period) for period in begun]]


def cut_short(rows: Entries, periods: Ints) -> Bools:
    """The rows of the last period of each steady series whose feed stops before the others'."""
    last = periods.max()
    recent = (periods > last - _COMPARED) & ~np.isnan(rows.values)
    moments, distinct = pd.factorize(rows.times[recent], sort=True)
    if len(distinct) <= _COMPARED:
        return np.zeros(len(periods), dtype=bool)
    had = pd.Series(moments).groupby(rows.series[recent]).agg(["nunique", "max"])
    steady = (had["nunique"] >= _STEADY * (had["max"] + 1)) & (had["max"] >= _COMPARED)
    stopped = had.index[steady & (had["max"] < len(distinct) - 1)]
    return (periods == last) & np.isin(rows.series, stopped)
