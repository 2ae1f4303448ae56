"""Reads an export into a panel, with a sentence on each thing that had to be assumed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.data.targets import as_censored, check_row_order
from prudent.errors import PrudentError, TableError
from prudent.forecasting.frequency import Frequency, find_calendar
from prudent.forecasting.panel import Panel, group_rows, read_times
from prudent.numerics.arrays import Bools, Floats, Ints, Table
from prudent.outcomes import Number
from prudent.phrases import counted, listed
from prudent.tables import Column, Schema
from prudent.tables.frames import as_frame, find_column, has_names
from prudent.tables.words import locate
from prudent.validation.scores import outcome_column
from prudent.validation.splits import per_row

_STRAY_SHARE = 0.01  # Of the rows: so few, beyond a gap longer than the history, are mistyped.
_LEAST_GAPS = 6  # Among fewer, one long gap is no surprise.


def read_history(
    X: Table, y: Any, censored: Any, *, time: Any, series: Any, known: Any, frequency: Frequency
) -> tuple[Panel, list[str]]:
    """The panel for a forecaster's `fit`, and sentences on how the rows were read."""
    if not isinstance(time, str):
        raise PrudentError(f"time must be one name, as text, not {time!r}.")
    frame, target, mask = checked_rows(X, y, censored)
    name, keys, ahead = (
        getattr(y, "name", None),
        as_names(series, "series"),
        as_names(known, "known"),
    )
    if name in (time, *keys, *ahead):
        raise PrudentError(f"{name!r} is the target, so it can have no other role.")
    frame = frame.drop(columns=[name] if name in frame.columns else [])
    panel, unused = empty_panel(frame, ~np.isnan(target), time, keys, ahead, frequency)
    panel, notes = add_history(panel, frame, target, mask)
    return panel, [*notes, *unused]


def extend_history(panel: Panel, X: Table, y: Any, censored: Any) -> tuple[Panel, list[str]]:
    """The panel after a forecaster's `update`, and sentences on how the rows were read."""
    return add_history(panel, *checked_rows(X, y, censored))


def as_names(given: Any, argument: str) -> Sequence[str]:
    names = [given] if isinstance(given, str) else [] if given is None else given
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise PrudentError(f"{argument} must be a column's name or a list of names, not {given!r}.")
    return names


def checked_rows(X: Table, y: Any, censored: Any) -> tuple[pd.DataFrame, Floats, Bools]:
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


def time_column(frame: pd.DataFrame, name: str) -> Column:
    cells = frame[[find_column(name, frame.columns)]]
    column = Schema.learn(cells).columns[0]
    if column.kind not in ("date", "number") or column.time_of_day:
        raise TableError(
            f"{locate(cells[column.name], 0)}: a time must be a date, such as 2024-03-31, or the "
            "number of a period. If these are dates, give their format with --date-format."
        )
    return column


def varying(frame: pd.DataFrame, series: Ints, names: Sequence[str]) -> list[str]:
    """The columns that change within some series. A flag that is blank when off does."""

    def changes(cells: pd.Series) -> bool:
        codes, values = pd.factorize(cells)
        given = (codes >= 0) | (len(values) == 1)
        some = np.zeros(series.max() + 1, dtype=codes.dtype)
        some[series[given]] = codes[given]
        return bool((some[series[given]] != codes[given]).any())

    return [name for name in names if changes(frame[name])]


def empty_panel(
    frame: pd.DataFrame,
    observed: Bools,
    time: str,
    series: Sequence[str],
    known: Sequence[str],
    frequency: Frequency,
) -> tuple[Panel, list[str]]:
    """A panel with this table's calendar and columns, and no rows yet."""
    clock = time_column(frame, time)
    keys, ahead = (tuple(find_column(n, frame.columns) for n in each) for each in (series, known))
    if len(roles := {clock.name, *keys, *ahead}) <= len(keys) + len(ahead):
        raise PrudentError(
            "A column is named twice among time, series and known. Give it one role."
        )
    times, (groups, _) = read_times(clock, frame[clock.name]), group_rows(frame, keys)
    _refuse_stray_times(frame[clock.name][observed], times[observed])
    dated = clock.kind == "date"
    calendar = find_calendar(times[observed], groups[observed], dated, frequency, clock.name)
    others = [name for name in frame.columns if name not in roles]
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
    start, none = int(calendar.periods(times[observed].min(keepdims=True))[0]), np.empty((0, 0))
    matrices = none, none > 0, none > 0, np.empty((len(ahead), 0, 0))
    panel = Panel(calendar, clock, keys, fixed, known_columns, attributes, start, *matrices)
    return panel, notes if unused else []


def add_history(
    panel: Panel, frame: pd.DataFrame, y: Floats, censored: Bools
) -> tuple[Panel, list[str]]:
    """The panel with the rows up to the last whole period that has a target."""
    calendar, noun, notes = panel.calendar, panel.calendar.noun, []
    times, observed = panel.times_of(frame), ~np.isnan(y)
    periods, outer = calendar.periods(times), np.quantile(times[observed], [0, 1])
    first, last = (int(period) for period in calendar.periods(outer))
    if outer[0] - calendar.starts(np.array(first)) > calendar.opening:
        notes.append(f"The rows cover only part of the {noun} of {panel.words(first)}: left out.")
        first += 1
    if calendar.ends(np.array(last)) - outer[1] > calendar.closing:
        notes.append(
            f"The {noun} of {panel.words(last)} is only partly over, so it is left out of the "
            "history and forecast as a whole."
        )
        last -= 1
    if not (kept := (periods >= first) & (periods <= last)).any():
        return panel, notes
    if not kept.all():
        frame, periods, y, censored = frame[kept], periods[kept], y[kept], censored[kept]
    old, panel = panel, panel if len(panel.values) else replace(panel, start=first)
    panel, series = panel.with_series(frame, periods)
    panel, added = panel.with_rows(frame, series, periods, y, censored)
    if added:
        notes.append(
            f"Rows of one series and {noun} were added together ({added:,} of them). If they "
            "are different series, name the column that tells them apart as a series."
        )
    if empty := int(np.isnan(y).sum()):
        notes.append(f"The target is empty in {counted(empty, 'past row')}, and taken as unknown.")
    if len(old.values) and first > old.end:
        panel.listed[:, old.end - panel.start : first - panel.start] = True
        notes.append(
            f"No row lies between {panel.words(old.end - 1)} and {panel.words(first)}, so that "
            "stretch is taken as unknown."
        )
    elif len(old.values) and first < old.end:
        notes.append(f"The rows up to {panel.words(old.end - 1)} replace those of the same {noun}.")
    return panel, notes


def _refuse_stray_times(cells: pd.Series, times: Floats) -> None:
    distinct = np.unique(times)
    gaps = np.diff(distinct)
    if len(gaps) < _LEAST_GAPS or 2 * gaps.max() <= gaps.sum():
        return
    later = times > distinct[gaps.argmax()]
    stray = later if later.mean() < 0.5 else ~later
    if stray.sum() <= max(1, _STRAY_SHARE * len(times)):
        raise TableError(
            f"{locate(cells, int(stray.argmax()))}: this time is far from all the others. Mend "
            "it, or remove the row."
        )
