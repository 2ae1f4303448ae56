"""Checks on censored and exposed rows, and their translation to "more than y" and entry times."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.data.targets import in_days, require
from prudent.errors import PrudentError, TableError
from prudent.features.coded import Coded
from prudent.formulas.conditions import Condition
from prudent.numerics.arrays import Bools, Floats, Table
from prudent.reductions.lifetimes.entry import as_entry, draw_landmarks, is_delayed_entry
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column, match_column

_RULES = {
    "survived": "a time already survived must be a number, 0 or more.",
    "exposure": "an exposure must be a number, 0 or more.",
}
_MIN_EVENTS = 2


def given_values(X: Table, role: str, name: str) -> Floats:
    """The checked column of times survived, which may have gaps, or of exposures."""
    if not isinstance(name, str):
        raise PrudentError(f"{role} is the name of a column of X, not a {type(name).__name__}.")
    if isinstance(X, np.ndarray | Coded):
        raise TableError(f"{role}={name!r} names a column, so X must be a frame that has it.")
    frame = as_frame(X)
    cells = frame[find_column(name, frame.columns)]
    values = as_numbers(in_days(cells))
    gaps = np.isnan(values) & (role == "survived")
    require(cells, gaps | (np.isfinite(values) & (values >= 0)), _RULES[role])
    return values


def with_given(data: Dataset, role: str, name: str) -> Dataset:
    """With that column checked and spelt as named. A time survived may be the target's own."""
    frame = data.inputs
    if isinstance(frame, pd.DataFrame) and isinstance(name, str):
        if found := match_column(name, frame.columns):
            frame = frame.rename(columns={found: name})
        elif role == "survived" and match_column(name, [data.name or ""]):
            frame = frame.assign(**{name: data.target})
    values = given_values(frame, role, name)
    return replace(data, inputs=frame.assign(**{name: values}))


def require_no_negatives(data: Dataset, what: str) -> None:
    index = getattr(data.inputs, "index", data.rows)
    cells = pd.Series(data.target, index, name=data.name or "y")
    require(cells, data.target >= 0, f"{what} cannot be negative. Mend the value.")


def exposed(data: Dataset, name: str) -> Dataset:
    """Without the rows of no exposure, which say nothing."""
    require_no_negatives(data, "an outcome with an exposure")
    cells = data.inputs[name]
    rule = "the exposure is 0, yet the outcome is not. Mend one of them, or leave the row out."
    require(cells, (cells.to_numpy() > 0) | (data.target == 0), rule)
    if not data.target.any():
        raise PrudentError("The target is 0 in every row, so there is no rate to learn.")
    exposure = cells.to_numpy()
    return replace(data, exposure=exposure).take(np.flatnonzero(exposure > 0))


def more_than(data: Dataset, at_least: bool) -> Dataset:
    """A censored count of at least y, restated as more than y - 1."""
    if data.censored is None:
        return data
    require_no_negatives(data, "a censored time or count")
    return replace(data, target=data.target - (data.censored & at_least))


def with_delayed_entry(data: Dataset, name: str) -> Dataset:
    """If the column says when rows were first watched, the rows that outlast it, with `entry`."""
    survived = data.inputs[name].to_numpy()
    if not len(data) or not is_delayed_entry(name, survived, data.target, data.censored):
        return data
    entry = as_entry(survived)
    return replace(data, entry=entry).take(np.flatnonzero(data.target > entry))


def with_landmarks(data: Dataset, name: str, seed: int) -> Dataset:
    """The rows that outlast landmark ages, with each as their `entry` and their time survived.

    A row that recurs is a group, unless the rows have groups or periods already.
    """
    censored = np.zeros(len(data), dtype=bool) if data.censored is None else data.censored
    rows, entry = draw_landmarks(data.target, censored, seed)
    if data.groups is None and data.time is None:
        data = replace(data, groups=pd.Series(data.rows))
    return entered_at(data.take(rows), name, entry)


def entered_at(data: Dataset, name: str, entry: Floats) -> Dataset:
    return replace(data, inputs=data.inputs.assign(**{name: np.maximum(entry, 0)}), entry=entry)


def as_running(frame: pd.DataFrame, formula: str, censored: Bools, *kept: str) -> pd.DataFrame:
    """With the columns that tell of a row's end as they were at its entry, when it had not ended.

    Otherwise a cost that reads them would know the future.
    """
    names = {match_column(name, frame.columns) for name in Condition(formula, "censored").columns}
    names -= {None, *(match_column(name, frame.columns) for name in kept)}
    first = np.full(len(frame), censored.argmax())
    running = {str(name): frame[name].iloc[first].set_axis(frame.index) for name in names}
    return frame.assign(**running) if censored.any() else frame


def live_rows(frame: pd.DataFrame, exposure: str | None, formula: str | None) -> pd.DataFrame:
    """Without the rows that have no exposure, or that the formula shows to have ended."""
    if exposure:
        return frame[given_values(frame, "exposure", exposure) > 0]
    test = Condition(formula, "censored") if formula else None
    names = [match_column(name, frame.columns) for name in test.columns] if test else [None]
    if test is None or None in names:
        return frame
    kept = frame[names].isna().any(axis=1).to_numpy(copy=True)
    kept[~kept] = test.mask(frame[~kept])
    return frame[kept]


def require_events(data: Dataset) -> None:
    events = np.ones(len(data)) if data.counts is None else data.counts
    events = events.sum() if data.censored is None else events @ ~data.censored
    if events < _MIN_EVENTS or not (data.target > 0).any():
        found = "Only one row has ended" if events else "Every row is censored"
        raise PrudentError(
            f"{found if events < _MIN_EVENTS else 'No row has lasted past 0'}, so there is no "
            "telling when the outcome comes. Check that censored is true for the rows that are "
            "still running, and not the reverse."
        )
