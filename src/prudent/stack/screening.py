"""Finds columns that name rows rather than describe them, and columns that give the target away."""

import re
from typing import Any

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Labels
from prudent.tables import Column, Schema

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 5000
_NAMED_AS_KEY = re.compile(
    r"(?i:(^|[^a-z])(id|key|index|row|rownames?|unnamed)([^a-z]|$))|[a-z]I[dD]$"
)


def identifiers(schema: Schema, arrays: dict[str, Labels], time: Any) -> list[str]:
    """The columns to set aside. The time is never one of them, and some column always stays."""
    found = [
        column.name
        for column in schema.columns
        if identifies(column, arrays[column.name])
        and not (time is not None and np.array_equal(arrays[column.name], time))
    ]
    return found if len(found) < len(schema.columns) else []


def identifies(column: Column, values: Labels) -> bool:
    """Whether the column looks like a code or a serial number for each row."""
    if len(values) < _FEWEST_ROWS:
        return False
    if column.kind == "category":
        return len(column.levels) > 0.95 * len(values)
    if column.kind != "number" or (values[:100] % 1 != 0).any() or (values % 1 != 0).any():
        return False
    if len(pd.unique(values)) < len(values):
        return False
    # Measurements packed this closely would repeat a value by chance.
    packed = np.ptp(values) < len(values) * max(1.5, len(values) / 20)
    return bool(packed or _NAMED_AS_KEY.search(column.name))


def giveaways(coded: Coded, target: Floats, *, classes: bool) -> list[str]:
    """The columns that, each alone, settle the target almost exactly.

    Sorted by such a column, neighbouring rows have all but the same target.
    """
    if len(target) < 50 or (~coded.derived).sum() < 2:
        return []
    # Shuffled, or a file sorted by its target would make every tie look telling.
    rows = np.random.default_rng(0).permutation(len(target))[:_SAMPLE_ROWS]
    values, ranks = coded.values[rows], pd.Series(target[rows]).rank().to_numpy()

    def roughness(ordered: Floats) -> float:
        steps = np.abs(np.diff(ordered))
        return float(np.count_nonzero(steps) if classes else steps.sum())

    # Even a perfect column steps once through the targets.
    least = roughness(np.sort(ranks))
    chance = roughness(ranks) - least
    return [
        coded.names[column]
        for column in np.flatnonzero(~coded.derived)
        if chance > 10
        and roughness(ranks[np.argsort(values[:, column], kind="stable")]) - least < 0.03 * chance
    ]
