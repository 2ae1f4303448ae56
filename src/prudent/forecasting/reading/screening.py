"""Marks a panel's blemishes and sets their values aside, in a way that the next update can undo."""

from dataclasses import replace

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import Cause, Marks, recent_periods
from prudent.forecasting.reading.outliers import ABSURD, find_outliers
from prudent.forecasting.reading.shifts import find_shifts
from prudent.forecasting.reading.silences import (
    before_launches,
    closures,
    final_silences,
    longest_delay,
)
from prudent.forecasting.reading.sizes import NEXT_TO_NOTHING, Sizes, is_planned, may_be_yearly
from prudent.forecasting.reading.units import find_factors
from prudent.numerics.arrays import Bools, Floats

_MIN_BRIDGED = np.log(1.5)


def screened(panel: Panel) -> Panel:
    """The panel in one unit, with wild values, late feeds and closures as unknown."""
    sizes = Sizes.of(panel)
    if (rescaled := _rescaled(panel, sizes, find_factors(panel, sizes))) is not panel:
        panel, sizes = rescaled, Sizes.of(rescaled)
    count, missing = panel.values.shape[1], np.isnan(panel.values)
    quiet = ~(sizes.values > 0) & ~panel.censored
    ago = np.arange(count, 0, -1)
    delays, stops = (final_silences(panel, each)[:, None] for each in (missing, quiet))
    # A series that has had a row in every period is given twice as long to send its latest.
    unbroken = (np.diff(missing, axis=1).sum(axis=1) <= 1 + missing[:, 0])[:, None]
    late = (ago <= delays) & (delays <= (1 + unbroken) * longest_delay(panel))
    stopped = (ago <= stops) & (delays == 0) & _unplanned(panel, ago <= stops)
    closed = closures(panel, quiet)
    closed &= _unplanned(panel, closed)
    for series in np.flatnonzero(closed.any(axis=1)).tolist():
        closed[series] &= not may_be_yearly(panel, series, int(closed[series].argmax()))
    closed |= stopped & (stops <= longest_delay(panel))
    wild = find_outliers(panel, sizes) & ~closed & ~stopped
    shut = wild & (panel.values >= 0) & (sizes.values < NEXT_TO_NOTHING)
    closed, wild = closed | shut, wild & ~shut
    unborn = before_launches(panel, quiet)
    # A slip is seldom made twice running, so the last two values may be a new level.
    twice = (ago <= 2) & (wild & (sizes.values < ABSURD))[:, -2:].all(axis=1, keepdims=True)
    unknown = late | closed | unborn | stopped | (wild & ~twice)
    shifts, temporary = find_shifts(panel, sizes, unknown)
    wild &= ~(twice & (shifts[:, -2:] != 0).any(axis=1, keepdims=True))
    aside = late | closed | wild | unborn | temporary
    # A step that has lasted would bend the seasons that are learnt across it.
    settled = (ago > recent_periods(panel.calendar)) & ~(sizes.sparse | sizes.signed)
    bridged = np.where(settled & (np.abs(shifts) > _MIN_BRIDGED), shifts, 0)
    panel = _rescaled(panel, sizes, np.exp(bridged.sum(axis=1)[:, None] - bridged.cumsum(axis=1)))
    marks = panel.marks
    for cause, cells in {
        Cause.WILD_VALUE: wild,
        Cause.LATE_FEED: late,
        Cause.CLOSURE: closed | (stopped & (ago == stops)),
        Cause.BEFORE_LAUNCH: unborn,
        Cause.TEMPORARY_CHANGE: temporary,
        Cause.LEVEL_SHIFT: shifts != bridged,
    }.items():
        marks += _marks(panel, cause, cells)
    values = np.where(aside, np.nan, panel.values)
    return replace(panel, values=values, listed=panel.listed | aside, marks=marks)


def unscreened(panel: Panel) -> Panel:
    """The panel as its rows gave it. What looked wild may be the start of a new level."""
    # A cell may be marked twice, and its first mark has the value that the rows gave.
    marks = panel.marks.take(np.flatnonzero(panel.marks.screened)[::-1])
    values, listed = panel.values.copy(), panel.listed.copy()
    cells = marks.series, marks.periods - panel.start
    values[cells], listed[cells] = marks.values, marks.listed
    return replace(
        panel, values=values, listed=listed, marks=panel.marks.take(~panel.marks.screened)
    )


def _rescaled(panel: Panel, sizes: Sizes, factors: Floats) -> Panel:
    if not (old := (factors != 1) & (panel.values > 0)).any():
        return panel
    values = np.where(old, panel.values * factors, panel.values)
    values = np.where(old & (sizes.unit > 0), np.rint(values), values)
    return replace(panel, values=values, marks=panel.marks + _marks(panel, Cause.OLD_UNIT, old))


def _marks(panel: Panel, cause: Cause, cells: Bools) -> Marks:
    series, places = np.nonzero(cells)
    held = np.ones(len(series), dtype=bool), panel.values[cells], panel.listed[cells]
    return Marks(np.full(len(series), cause.value), series, panel.start + places, *held)


def _unplanned(panel: Panel, runs: Bools) -> Bools:
    """For each series, as a column, whether no known column explains its one run of cells."""
    unplanned = np.ones((len(runs), 1), dtype=bool)
    for series in np.flatnonzero(runs.any(axis=1)).tolist() if len(panel.known) else ():
        first, last = np.flatnonzero(runs[series])[[0, -1]]
        unplanned[series] = not is_planned(panel, series, slice(first, last + 1))
    return unplanned
