"""Marks a panel's blemishes and sets their values aside, in a way that the next update can undo."""

from dataclasses import replace

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import Cause, Marks
from prudent.forecasting.reading.outliers import find_outliers
from prudent.forecasting.reading.shifts import find_shifts
from prudent.forecasting.reading.silences import (
    before_launches,
    closures,
    final_silences,
    longest_delay,
)
from prudent.forecasting.reading.sizes import Sizes, is_planned, may_be_yearly
from prudent.forecasting.reading.units import find_factors
from prudent.numerics.arrays import Bools


def screened(panel: Panel) -> Panel:
    """The panel in one unit, with wild values, late feeds and closures as unknown."""
    panel, sizes = _in_present_units(panel)
    count, missing = panel.values.shape[1], np.isnan(panel.values)
    quiet = ~(sizes.values > 0) & ~panel.censored
    ago = np.arange(count, 0, -1)
    delays, stops = (final_silences(panel, each)[:, None] for each in (missing, quiet))
    late = (ago <= delays) & (delays <= longest_delay(panel))
    stopped = (ago <= stops) & (delays == 0) & _unplanned(panel, ago <= stops)
    closed = closures(panel, quiet)
    closed &= _unplanned(panel, closed)
    for series in np.flatnonzero(closed.any(axis=1)).tolist():
        closed[series] &= not may_be_yearly(panel, series, int(closed[series].argmax()))
    closed |= stopped & (stops <= longest_delay(panel))
    wild = find_outliers(panel, sizes) & ~closed & ~stopped
    unborn = before_launches(panel, quiet)
    aside = late | closed | wild | unborn
    marks = panel.marks
    for cause, cells in {
        Cause.WILD_VALUE: wild,
        Cause.LATE_FEED: late,
        Cause.CLOSURE: closed | (stopped & (ago == stops)),
        Cause.BEFORE_LAUNCH: unborn,
        Cause.LEVEL_SHIFT: find_shifts(panel, sizes, aside | stopped),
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


def _in_present_units(panel: Panel) -> tuple[Panel, Sizes]:
    sizes = Sizes.of(panel)
    factors = find_factors(panel, sizes)
    if not (old := (factors != 1) & (panel.values > 0)).any():
        return panel, sizes
    values = np.where(old, panel.values * factors, panel.values)
    values = np.where(old & (sizes.unit > 0), np.rint(values), values)
    panel = replace(panel, values=values, marks=panel.marks + _marks(panel, Cause.OLD_UNIT, old))
    return panel, Sizes.of(panel)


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
