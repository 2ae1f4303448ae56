"""Screens columns for identifiers and for target leakage."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Labels
from prudent.tables import Column, Schema
from prudent.tables.frames import match_column

_MIN_ROWS, _MIN_ROWS_FOR_LEAKS = 20, 50
_LEAK_VARIATION = 0.03  # Of what a random order gives.
_MIN_VARIATION = 10  # With less, some column sorts the few odd targets by luck.
_SAMPLE_ROWS = 5000
YEARS = (1500, 2100)
# Serial numbers start within this many steps of 0, even in a sample, or else have four digits.
_FIRST_STEPS, _MIN_CODE = 8, 1000
_TREND = 0.5  # The rank correlation from which a count of rows is taken for one of periods.


def identifiers(
    schema: Schema, arrays: dict[str, Labels], time: Any, target: Any = None, kept: Any = None
) -> list[str]:
    """The columns to set aside: never the time or a key of `kept`, and never all of them."""
    named = [str(key) for key in kept] if isinstance(kept, Mapping) else []
    found = [each.name for each in schema.columns if identifies(each, arrays[each.name], target)]
    found = [
        name
        for name in found
        if not (np.array_equal(arrays[name], time) or match_column(name, named))
    ]
    return found if len(found) < len(schema.columns) else []


def identifies(column: Column, values: Labels, target: Any = None) -> bool:
    """Whether the column looks like a code or a serial number for each row."""
    if len(values) < _MIN_ROWS:
        return False
    if column.kind == "category":
        return len(column.levels) > 0.95 * len(values)
    if column.kind != "number" or (values[:100] % 1 != 0).any() or (values % 1 != 0).any():
        return False
    if len(pd.unique(values)) < len(values):
        return False
    # Measurements packed this closely would repeat a value by chance.
    packed = np.ptp(values) < len(values) * max(1.5, len(values) / 20)
    return bool(packed) and not _is_scale(values, target)


def _is_scale(values: Floats, target: Any) -> bool:
    """Whether whole numbers that each occur once are steps of a scale, such as years or doses."""
    low, high = values.min(), values.max()
    if YEARS[0] <= low and high <= YEARS[1]:
        return True
    if high >= _MIN_CODE:
        return False
    counts_rows = 0 <= low <= _FIRST_STEPS * (high - low) / (len(values) - 1)
    if target is None:
        return not counts_rows
    if counts_rows and not _trends(values, target):
        return False
    # In a file sorted by its target, each value of the target is one run of rows.
    steps = np.diff(target[np.argsort(values)])
    if target.dtype.kind == "i":
        return bool(np.count_nonzero(steps) >= len(np.unique(target)))
    return bool(steps.min() < 0 < steps.max())


def _trends(values: Floats, target: Labels) -> bool:
    if target.dtype.kind == "i" or not np.ptp(target):
        return False
    return bool(abs(np.corrcoef(values, pd.Series(target).rank())[0, 1]) >= _TREND)


def leaking_columns(coded: Coded, target: Floats, *, classes: bool) -> list[str]:
    """The columns that each determine the target: sorted by one, its total variation is tiny."""
    if len(target) < _MIN_ROWS_FOR_LEAKS or (~coded.derived).sum() < 2:
        return []
    # Shuffled, or a file sorted by its target would make every tie look informative.
    rows = np.random.default_rng(0).permutation(len(target))[:_SAMPLE_ROWS]
    values, ranks = coded.values[rows], pd.Series(target[rows]).rank().to_numpy()

    def variation(ordered: Floats) -> float:
        steps = np.abs(np.diff(ordered))
        return float(np.count_nonzero(steps) if classes else steps.sum())

    # Even a perfect column steps once through the targets.
    least = variation(np.sort(ranks))
    if (chance := variation(ranks) - least) <= _MIN_VARIATION:
        return []
    excess = np.array([variation(ranks[np.argsort(x, kind="stable")]) - least for x in values.T])
    return list(compress(coded.names, ~coded.derived & (excess < _LEAK_VARIATION * chance)))
