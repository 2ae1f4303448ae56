"""Reads an export into a panel, with a sentence on each thing that had to be assumed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.data.targets import as_censored, check_row_order
from prudent.errors import PrudentError, TableError
from prudent.forecasting.frequency import Frequency, find_calendar, for_finer_rows
from prudent.forecasting.panel import Panel, group_rows
from prudent.forecasting.reading.copies import find_copies
from prudent.forecasting.reading.entries import Entries
from prudent.forecasting.reading.marks import Cause, Marks
from prudent.forecasting.reading.part_periods import cut_short, interrupted_periods, whole_periods
from prudent.forecasting.reading.refusals import refuse_empty_grid, refuse_lone_parts, refuse_strays
from prudent.forecasting.reading.screening import screened, unscreened
from prudent.forecasting.reading.time_columns import learn_time, read_times
from prudent.numerics.arrays import Bools, Floats, Ints, Table
from prudent.outcomes import Number
from prudent.phrases import counted, listed
from prudent.tables import Schema
from prudent.tables.frames import as_frame, find_column, has_names
from prudent.tables.words import locate
from prudent.validation.scores import outcome_column
from prudent.validation.splits import per_row

_SELDOM = 0.2  # Of the rows: where fewer share their time with another, that is a blemish.


def read_history(
    X: Table, y: Any, censored: Any, *, time: Any, series: Any, known: Any, frequency: Frequency
) -> tuple[Panel, list[str]]:
    """The panel for a forecaster's `fit`, and sentences on how the rows were read."""
    frame, target, mask = _checked_rows(X, y, censored)
    name = getattr(y, "name", None)
    roles = as_names(time, "time"), as_names(series, "series"), as_names(known, "known")
    if not roles[0]:
        raise PrudentError("time must name a column, or several that together spell the time.")
    if any(name in names for names in roles):
        raise PrudentError(f"{name!r} is the target, so it can have no other role.")
    frame = frame.drop(columns=[name] if name in frame.columns else [])
    panel, unused = _empty_panel(frame, ~np.isnan(target), *roles, frequency)
    panel, notes = _add_history(panel, frame, target, mask)
    return panel, [*notes, *unused]


def extend_history(panel: Panel, X: Table, y: Any, censored: Any) -> tuple[Panel, list[str]]:
    """The panel after a forecaster's `update`, and sentences on how the rows were read."""
    return _add_history(panel, *_checked_rows(X, y, censored))


def as_names(given: Any, argument: str) -> Sequence[str]:
    names = [given] if isinstance(given, str) else [] if given is None else given
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise PrudentError(f"{argument} must be a column's name or a list of names, not {given!r}.")
    return names


def _checked_rows(X: Table, y: Any, censored: Any) -> tuple[pd.DataFrame, Floats, Bools]:
    """The arguments of `fit` or `update`. A missing target is NaN."""
    if not has_names(X):
        raise TableError("A forecast needs a table with named columns, of which one is the time.")
    frame = as_frame(X)
    check_row_order(frame, y=y, censored=censored)
    cells = per_row(outcome_column(y), len(frame), "y")
    if cells.dtype.kind == "M":
        raise TableError("The target holds dates. Name the column of numbers to forecast.")
    seen = cells.notna().to_numpy()
    if not seen.any():
        raise PrudentError("No row has a target: every value is missing (NaN).")
    target = np.full(len(frame), np.nan)
    target[seen] = Number().training_target(cells[seen].rename(cells.name or "y"))
    if censored is None:
        return frame, target, np.zeros(len(frame), dtype=bool)
    return frame, target, as_censored(per_row(censored, len(frame), "censored"), seen) & seen


def with_a_past(
    frame: pd.DataFrame, series: Ints, times: Floats, observed: Bools, names: Sequence[str]
) -> list[str]:
    """Without the columns that, like today's stock, are blank before each series' latest row."""
    gappy = [name for name in names if frame[name].hasnans]
    if not gappy:
        return list(names)
    latest = np.full(series.max() + 1, -np.inf)
    np.maximum.at(latest, series[observed], times[observed])
    earlier = times < latest[series]
    return [name for name in names if name not in gappy or frame[name][earlier].notna().any()]


def varying(frame: pd.DataFrame, series: Ints, names: Sequence[str]) -> list[str]:
    """The columns that change within some series. A flag that is blank when off does."""

    def changes(cells: pd.Series) -> bool:
        codes, values = pd.factorize(cells)
        given = (codes >= 0) | (len(values) == 1)
        some = np.zeros(series.max() + 1, dtype=codes.dtype)
        some[series[given]] = codes[given]
        return bool((some[series[given]] != codes[given]).any())

    return [name for name in names if changes(frame[name])]


def _empty_panel(
    frame: pd.DataFrame,
    observed: Bools,
    time: Sequence[str],
    series: Sequence[str],
    known: Sequence[str],
    frequency: Frequency,
) -> tuple[Panel, list[str]]:
    """A panel with this table's calendar and columns, and no rows yet."""
    clocks, keys, ahead = (
        tuple(find_column(name, frame.columns) for name in each) for each in (time, series, known)
    )
    if len(roles := {*clocks, *keys, *ahead}) < len(clocks) + len(keys) + len(ahead):
        raise PrudentError(
            "A column is named twice among time, series and known. Give it one role."
        )
    clock, spelling = learn_time(frame, clocks)
    times, groups = read_times(frame, clock, spelling), group_rows(frame, keys)[0]
    others = [name for name in frame.columns if name not in roles]
    others, times = with_a_past(frame, groups, times, observed, others), times[observed]
    if clock.kind == "number":
        refuse_lone_parts(frame[observed], clock.name, times, {*clocks, *keys})
    calendar = find_calendar(times, groups[observed], clock, frequency)
    unused = varying(frame, groups, others)
    steady = frame[[name for name in others if name not in unused]]
    fixed = Schema.learn(steady.groupby(groups).last()).columns if steady.shape[1] else ()
    fixed = tuple(column for column in fixed if column.kind != "date")
    known_columns = Schema.learn(frame[list(ahead)]).columns if ahead else ()
    for column in known_columns:
        if column.kind in ("date", "text"):
            raise TableError(
                f"The known column {column.name!r} holds {column.kind.replace('date', 'dates')}. "
                "Give numbers, flags or categories, or leave it out."
            )
    notes = [
        f"Not used, as nothing gives their future values: {listed([repr(n) for n in unused])}."
    ]
    attributes = {name: np.empty(0) for name in (*keys, *(column.name for column in fixed))}
    start, none = int(calendar.periods(calendar.local(times)).min()), np.empty((0, 0))
    matrices = none, none > 0, none > 0, np.empty((len(ahead), 0, 0))
    panel = Panel(calendar, clock, keys, fixed, known_columns, attributes, start, *matrices)
    panel = replace(panel, spelling=spelling)
    return panel, notes if unused else []


def _add_history(
    panel: Panel, frame: pd.DataFrame, y: Floats, censored: Bools
) -> tuple[Panel, list[str]]:
    """The panel with the rows up to the last that has a target. Part of a period has to wait."""
    observed, is_new = ~np.isnan(y), not len(panel.values)
    times = panel.times_of(frame, observed)
    if not (past := times <= times[observed].max()).all():
        frame, times, y, censored = frame[past], times[past], y[past], censored[past]
    observed, periods = ~np.isnan(y), panel.calendar.periods(times)
    panel, series = unscreened(panel).with_series(frame, periods)
    cells = frame[find_column(panel.time.name, frame.columns)]
    refuse_strays(panel, cells[observed], series[observed], periods[observed])
    if is_new:
        refuse_empty_grid(panel.calendar, panel.time.name, series[observed], periods[observed])
    rows, notes = Entries(series, times, y, censored, panel.known_in(frame)), []
    if empty := int((~observed).sum()):
        notes.append(f"The target is empty in {counted(empty, 'past row')}, and taken as unknown.")
    if (copies := find_copies(frame, rows, panel.calendar)).any():
        notes.append(
            f"Rows that repeat another exactly, as those of overlapping exports do, count once "
            f"({copies.sum():,} of them, the first at {locate(cells, int(copies.argmax()))}). If "
            "they are different sales, add a column that tells them apart."
        )
    panel, added = _add_whole_periods(panel, rows.take(~copies), is_new)
    copies &= (periods >= panel.start) & (periods < panel.end)
    latest = pd.Series(periods[copies]).groupby(series[copies]).max()
    marks = panel.marks + Marks.of_rows(Cause.REPEATED_ROWS, *latest.reset_index().to_numpy().T)
    panel = replace(panel, marks=marks)
    return screened(panel) if panel.values.size else panel, [*added, *notes]


def _add_whole_periods(panel: Panel, rows: Entries, is_new: bool) -> tuple[Panel, list[str]]:
    rows, notes = rows.after(panel.waiting), []
    valued = ~np.isnan(rows.values)
    calendar, noun = for_finer_rows(panel.calendar, rows.times[valued]), panel.calendar.noun
    periods = calendar.periods(rows.times)
    first, last = whole_periods(calendar, rows.times[valued])
    if (earliest := int(periods[valued].min())) < first and earliest <= last:
        notes.append(
            f"The rows cover only part of the {noun} of {panel.words(earliest)}: left out."
        )
    if last < periods.max():
        notes.append(
            f"The {noun} of {panel.words(last + 1)} is only partly over, so it is left out of the "
            "history and forecast as a whole. Its rows are kept, and later ones will add to them."
        )
    broken = interrupted_periods(calendar, rows.times[valued], panel.waiting)
    for period in broken[(broken >= first) & (broken <= last)]:
        notes.append(f"Some of the {noun} of {panel.words(period)} never came, so it is unknown.")
    waits = valued & (periods > last) & (is_new | (periods >= panel.end))
    panel = replace(panel, waiting=rows.take(waits) if waits.any() else None)
    if not (whole := (periods >= first) & (periods <= last)).any():
        return panel, notes
    rows, periods = rows.take(whole), periods[whole]
    late = cut_short(rows, periods)
    rows = replace(rows, values=np.where(late | np.isin(periods, broken), np.nan, rows.values))
    end = panel.end
    panel, counts = (replace(panel, start=first) if is_new else panel).with_rows(rows)
    if not is_new and first > end:
        panel.listed[:, end - panel.start : first - panel.start] = True
        notes.append(
            f"No whole {noun} lies between {panel.words(end - 1)} and {panel.words(first)}, so "
            "that stretch is taken as unknown."
        )
    elif not is_new and first < end:
        notes.append(f"The rows up to {panel.words(end - 1)} replace those of the same {noun}.")
    if (added := counts > 1).any():
        notes.append(
            f"Rows of one series and {noun} were added together ({added.sum():,} of them). If "
            "they are different series, name the column that tells them apart as a series."
        )
    marks = _not_replaced(panel.marks, rows.series, periods)
    marks += Marks.of_rows(Cause.LATE_FEED, rows.series[late], periods[late])
    if added.mean() < _SELDOM and len(pd.unique(rows.times)) <= 2 * len(pd.unique(periods)):
        marks += Marks.of_rows(Cause.ADDED_ROWS, rows.series[added], periods[added])
    return replace(panel, marks=marks), notes


def _not_replaced(marks: Marks, series: Ints, periods: Ints) -> Marks:
    if not len(marks.series):
        return marks
    marked = pd.MultiIndex.from_arrays([marks.series, marks.periods])
    return marks.take(~marked.isin(pd.MultiIndex.from_arrays([series, periods])))
