"""Screens columns for identifiers and for target leakage."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.models.wide.pairs import MIN_LEVELS
from prudent.numerics.arrays import Floats, Labels
from prudent.tables import Column, Schema
from prudent.tables.frames import match_column

_MIN_ROWS, _MIN_ROWS_FOR_LEAKS = 20, 50
_LEAK_VARIATION = 0.03  # Of what a random order gives.
_MIN_VARIATION = 10  # With less, some column sorts the few odd targets by luck.
_SAMPLE_ROWS = 5000
_NAMED_AS_KEY = re.compile(
    r"(?i:(^|[^a-z])(id|key|index|row|rownames?|unnamed)([^a-z]|$))|[a-z]I[dD]$"
)
_NAMED_AS_SCALE = re.compile(
    r"(^|[^a-z])(t|(year|yr|quarter|month|week|day|hour|minute|second|period|time|age)s?)([^a-z]|$)",
    re.IGNORECASE,
)
_YEARS = (1500, 2100)
# Serial numbers start within this many steps of 0, even in a sample, or else have four digits.
_FIRST_STEPS, _LEAST_CODE = 8, 1000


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


def pair_hints(schema: Schema, arrays: dict[str, Labels]) -> list[str]:
    """A note if two columns of whole numbers are named like identities, and their values recur."""
    named = [
        column.name
        for column in schema.columns
        if column.kind == "number" and _NAMED_AS_KEY.search(column.name)
        if not (np.nan_to_num(values := arrays[column.name]) % 1).any()
        if MIN_LEVELS <= len(pd.unique(values)) <= len(values) / 2
    ]
    if len(named) < 2:
        return []
    return [
        f"Columns {named[0]!r} and {named[1]!r} are read as numbers. If they are identities, give "
        "each as --category (the category dtype in Python), so that their pairs are modelled."
    ]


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
    if _NAMED_AS_KEY.search(column.name):
        return True
    # Measurements packed this closely would repeat a value by chance.
    packed = np.ptp(values) < len(values) * max(1.5, len(values) / 20)
    return bool(packed) and not _is_scale(column.name, values, target)


def _is_scale(name: str, values: Floats, target: Any) -> bool:
    """Whether whole numbers that each occur once are steps of a scale, such as years or doses."""
    low, high = values.min(), values.max()
    if _NAMED_AS_SCALE.search(name) or (_YEARS[0] <= low and high <= _YEARS[1]):
        return True
    if 0 <= low <= _FIRST_STEPS * (high - low) / (len(values) - 1) or high >= _LEAST_CODE:
        return False
    if target is None:
        return True
    # In a file sorted by its target, each value of the target is one run of rows.
    steps = np.diff(target[np.argsort(values)])
    if target.dtype.kind == "i":
        return bool(np.count_nonzero(steps) >= len(np.unique(target)))
    return bool(steps.min() < 0 < steps.max())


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
