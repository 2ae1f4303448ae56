"""Marks a panel's blemishes and sets their values aside, in a way that the next update can undo."""

from dataclasses import replace

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import Cause, Marks
from prudent.forecasting.reading.outliers import find_outliers
from prudent.forecasting.reading.shifts import find_shifts
from prudent.forecasting.reading.silences import closures, final_silences, longest_delay
from prudent.forecasting.reading.sizes import Sizes, is_planned, may_be_yearly
from prudent.numerics.arrays import Bools


def screened(panel: Panel) -> Panel:
    """The panel with wild values, late feeds and closures as unknown, and level shifts marked."""
    count = panel.values.shape[1]
    sizes, missing = Sizes.of(panel), np.isnan(panel.values)
    quiet = ~(sizes.values > 0) & ~panel.censored
    ago = np.arange(count, 0, -1)
    delays, stops = (final_silences(panel, each)[:, None] for each in (missing, quiet))
    late = (ago <= delays) & (delays <= longest_delay(panel))
    stopped = (ago <= stops) & (delays == 0) & _unplanned(panel, ago <= stops)
    closed = closures(panel, quiet)
    closed &= _unplanned(panel, closed)
    for series in np.flatnonzero(closed.any(axis=1)):
        closed[series] &= not may_be_yearly(panel, series, int(closed[series].argmax()))
    closed |= stopped & (stops <= longest_delay(panel))
    wild = find_outliers(panel, sizes) & ~closed & ~stopped
    aside = late | closed | wild
    marks = panel.marks
    for cause, cells in {
        Cause.WILD_VALUE: wild,
        Cause.LATE_FEED: late,
        Cause.CLOSURE: closed | (stopped & (ago == stops)),
        Cause.LEVEL_SHIFT: find_shifts(panel, sizes, aside | stopped),
    }.items():
        series, places = np.nonzero(cells)
        held = np.ones(len(series), dtype=bool), panel.values[cells], panel.listed[cells]
        marks += Marks(np.full(len(series), cause.value), series, panel.start + places, *held)
    values = np.where(aside, np.nan, panel.values)
    return replace(panel, values=values, listed=panel.listed | aside, marks=marks)


def unscreened(panel: Panel) -> Panel:
    """The panel as its rows gave it. What looked wild may be the start of a new level."""
    marks = panel.marks.take(panel.marks.screened)
    values, listed = panel.values.copy(), panel.listed.copy()
    cells = marks.series, marks.periods - panel.start
    values[cells], listed[cells] = marks.values, marks.listed
    return replace(
        panel, values=values, listed=listed, marks=panel.marks.take(~panel.marks.screened)
    )


def _unplanned(panel: Panel, runs: Bools) -> Bools:
    """For each series, as a column, whether no known column explains its one run of cells."""
    unplanned = np.ones((len(runs), 1), dtype=bool)
    for series in np.flatnonzero(runs.any(axis=1)) if len(panel.known) else ():
        first, last = np.flatnonzero(runs[series])[[0, -1]]
        unplanned[series] = not is_planned(panel, series, slice(first, last + 1))
    return unplanned
