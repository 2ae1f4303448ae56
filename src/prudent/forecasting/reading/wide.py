"""Turns a table with a column for each period into one with a row for each series and period."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from prudent.errors import TableError
from prudent.forecasting.reading.month_names import month_of
from prudent.forecasting.reading.total_rows import TOTAL
from prudent.phrases import listed
from prudent.tables.column import as_numbers
from prudent.tables.frames import find_column

_SUMMARY = re.compile(rf"{TOTAL.pattern}|\b(average|mean|avg|ytd)\b")


def period_columns(names: Collection[str], others: Collection[str]) -> list[str]:
    """The columns whose names have the commonest shape among those that could be times."""
    shapes = {name: _shape(name) for name in names if name not in others}
    counts = Counter(shape for shape in shapes.values() if "0" in shape or "%b" in shape)
    if not counts:
        raise TableError(
            "A wide table has a column for each period, named as in Jan-24, 2024Q1 or 2024-03-31. "
            f"This one's columns are {listed([repr(name) for name in list(names)[:8]])}."
        )
    return [name for name, shape in shapes.items() if shape == counts.most_common(1)[0][0]]


def lengthened(
    frame: pd.DataFrame,
    times: Sequence[str],
    target: str,
    series: Collection[str],
    ignore: Collection[str],
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The long table, with these names for its new columns; the columns that name a series; notes.

    Without `series`, those are the columns of text before the periods, or else all before them.
    """
    if len(times) != 1:
        raise TableError("The periods of a wide table make one time column. Give it one name.")
    time, keys = times[0], [find_column(name, frame.columns) for name in series]
    ignored = [find_column(name, frame.columns) for name in ignore]
    periods = period_columns(frame.columns, [*keys, *ignored])
    if taken := {time, target}.intersection(frame.columns):
        raise TableError(
            f"The wide table already has a column {taken.pop()!r}. With --wide, --time and "
            "--target name the columns to be made, so give another name or none."
        )
    first = frame.columns.get_loc(periods[0])
    before = [name for name in frame.columns[:first] if name not in ignored]
    # Numbers among or after the periods are their totals, which would give the future away.
    sums = [name for name in before if _SUMMARY.search(name)]
    sums += [name for name in frame.columns[first:] if frame[name].dtype.kind in "iuf"]
    sums = [name for name in sums if name not in (*periods, *keys, *ignored)]
    if not keys:
        keys = [name for name in before if frame[name].dtype.kind not in "iuf"]
        if not keys or frame.duplicated(keys).any():
            keys = [name for name in before if name not in sums and frame[name].dtype.kind != "f"]
    if not keys and len(frame) > 1:
        raise TableError("No column names the rows of the wide table. Add one, and give --series.")
    values = np.column_stack([as_numbers(frame[name]) for name in periods])
    rows = np.repeat(np.arange(len(frame)), len(periods))
    long = frame.drop(columns=[*periods, *sums]).iloc[rows]
    long = long.assign(**{time: np.tile(np.array(periods, dtype=object), len(frame))})
    long[target] = values.ravel()
    note = f"Not used, as they are not among the periods: {listed([repr(n) for n in sums])}."
    # A pivot table leaves a cell blank where the long one had no row.
    return long[long[target].notna()], keys, [note] if sums else []


def _shape(name: str) -> str:
    words = re.sub(r"[^\W\d_]+\.?", lambda word: "%b" if month_of(word[0]) else word[0], name)
    return re.sub(r"\d+", "0", words).casefold()
