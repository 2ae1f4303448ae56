"""Refuses times that would make a wrong panel: a mistyped date, a missing year, an empty grid."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import Calendar
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.tables.words import locate

_MIN_PERIODS = 6  # Among fewer, one long gap is no surprise.
_LONG_GAP, _GAP_TIMES = 7, 3  # Periods, and times the longest other gap.
_STRAY_SHARE = 0.01  # Of all rows: so few, beyond a gap longer than the history, are mistyped.
_FEW_SERIES = 0.25  # Of the series that a period usually has.
_LOOKED_BACK = 13
_EMPTY_PERIODS, _EMPTY_CELLS = 50, 500  # For each that has a row.
_MANY_PERIODS, _MANY_CELLS, _MANY_SERIES = 1000, 1_000_000, 20
_YEAR_NAME = re.compile(r"(?i)(?<![a-z])(year|yr|fy|jahr)")


def refuse_lone_parts(
    frame: pd.DataFrame, time: str, times: Floats, roles: Collection[str]
) -> None:
    """Refuse a number of a week or month that starts again in each year of another column."""
    if times.min() < 0 or times.max() > 366:
        return
    for name, cells in frame.items():
        if name in roles or cells.nunique() < 2:
            continue
        numbers = cells.dtype.kind in "iuf" and cells.between(1900, 2200).all()
        if not (_YEAR_NAME.search(name) or (numbers and np.diff(np.unique(cells)).max() == 1)):
            continue
        ends = pd.Series(times).groupby(cells.to_numpy()).agg(["min", "max"])
        ends = ends.sort_values("min")
        restarts = (ends["max"].to_numpy()[:-1] > ends["min"].to_numpy()[1:]).any()
        if restarts or not (ends.index.is_monotonic_increasing or name in roles):
            raise TableError(
                f"The numbers in {time!r} start again with each year in {name!r}. Name both as "
                f"the time: --time {name} --time {time} (in Python, time=[{name!r}, {time!r}]). "
                f"If {name!r} is no part of the time, leave it out or name it as a series."
            )


def refuse_strays(panel: Panel, cells: pd.Series, series: Ints, periods: Ints) -> None:
    """Refuse a row whose time lies apart from all the others, those of the panel among them."""
    held = pd.Series((~np.isnan(panel.values)).sum(axis=0), range(panel.start, panel.end))
    counts = pd.concat([pd.Series(periods).value_counts(), held[held > 0]]).groupby(level=0).max()
    places, rows = counts.index.to_numpy(), counts.to_numpy()
    if len(places) <= _MIN_PERIODS:
        return
    late = periods > places[-1 - _stray_periods(places, rows, 2)]
    early = periods < places[_stray_periods(-places[::-1], rows[::-1], _LONG_GAP)]
    stray = late | early | _is_ahead_alone(panel, series, periods, places, rows)
    # One row after a pause, in an update that holds nothing else, is no slip among sound rows.
    if stray.any() and not (stray.all() and periods.max() - panel.end < _LONG_GAP):
        row = int(stray.argmax())
        raise TableError(
            f"{locate(cells, row)}: {str(cells.iloc[row]).removesuffix(' 00:00:00')[:60]} is "
            "far from all the others. Mend it, or remove the row."
        )


def refuse_empty_grid(calendar: Calendar, name: str, series: Ints, periods: Ints) -> None:
    count, span = int(series.max()) + 1, int(np.ptp(periods)) + 1
    rows = np.bincount(series)
    if count >= _MANY_SERIES and np.mean(rows <= 1) > 0.9:
        raise TableError(
            f"The {len(series):,} rows make {count:,} series, and nearly all have one row. Check "
            "that no column named as a series is the ID of a row or of an order."
        )
    used = len(pd.unique(periods))
    if span > max(_MANY_PERIODS, _EMPTY_PERIODS * used):
        advice = "Give a longer frequency, such as --frequency month."
        if calendar.unit == "number":
            advice = "If they are Unix times, write them as dates; else number the periods in turn."
        raise TableError(
            f"The times in {name!r} span {span:,} {calendar.noun}s, and only {used:,} of those "
            f"have a row. {advice}"
        )
    if count * span > max(_MANY_CELLS, _EMPTY_CELLS * len(series)):
        raise TableError(
            f"{count:,} series over {span:,} {calendar.noun}s have only {len(series):,} rows. "
            "Name fewer columns as the series, or give a longer frequency."
        )


def _stray_periods(places: Ints, rows: Ints, least_gap: int) -> int:
    """How many of the last places with rows lie beyond a gap that marks them as mistyped."""
    gaps, usual = np.diff(places), np.median(rows[-4 * _LOOKED_BACK :])
    for count in range(min(3, len(gaps) - _MIN_PERIODS + 1), 0, -1):
        gap, before, beyond = gaps[-count], gaps[:-count], rows[-count:].sum()
        if beyond <= _FEW_SERIES * usual and gap >= least_gap and gap > np.quantile(before, 0.99):
            return count
        if beyond == 1 and gap > max(_LONG_GAP, _GAP_TIMES * before.max()):
            return count
    count = len(gaps) - int(gaps.argmax())
    far = 2 * gaps.max() > gaps.sum() and rows[-count:].sum() <= _STRAY_SHARE * rows.sum()
    return count if far else 0


def _is_ahead_alone(panel: Panel, series: Ints, periods: Ints, places: Ints, rows: Ints) -> Bools:
    """Whether a row is alone in the last period, while its series lacks one just before."""
    alone = periods == places[-1]
    before = places[-1 - _LOOKED_BACK : -1]
    if alone.sum() != 1 or rows[-1] > 1 or rows[-1 - len(before) : -1].min() < 2:
        return np.zeros(len(periods), dtype=bool)
    own = series[alone][0]
    held = panel.start + np.flatnonzero(panel.listed[own : own + 1].any(axis=0))
    lacking = np.isin(before, np.r_[periods[series == own], held], invert=True)
    return alone & (lacking.sum() == 1) & (np.ptp(rows[-1 - len(before) : -1]) <= 1)
