"""Finds a column that names the unit, such as a customer, of which the target is a property."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from prudent.blend.copies import Copies, combined_hashes
from prudent.numerics.arrays import Ints, Labels

_MIN_UNITS = 30  # Fewer are the levels of a predictor, which new rows will have too.
_MIN_REPEATS = 0.2  # The share of rows that must follow another of their unit.
# Rows of one unit differ in target this seldom against those of neighbouring units, of which
# enough must differ to rule out chance.
_DISAGREEMENT_RATIO, _MIN_DISAGREEING_UNITS = 0.05, 10

_NOTE = (
    "Column {name!r} fixes the target: the {rows:,} rows are of {units:,} units, each with one "
    "target. Units are held out whole, so the scores are for new ones. To hold out by another "
    "column, give it as --group (groups= in Python)."
)


def find_units(columns: Mapping[str, Labels], target: Labels) -> Copies | None:
    """The rows of each unit, by the coarsest column whose repeated values fix the target."""
    if len(target) < 2 * _MIN_UNITS:
        return None
    # Rows that are copies in full would make every column seem to fix the target.
    distinct = np.flatnonzero(~pd.Index(combined_hashes([*columns.values(), target])).duplicated())
    # In a file sorted by its target, a value's rows would mostly agree with the next.
    distinct = np.random.default_rng(0).permutation(distinct)
    outcomes = pd.factorize(target[distinct], sort=True)[0]
    counts = {name: _count_units(each[distinct], outcomes) for name, each in columns.items()}
    found = {name: count for name, count in counts.items() if count}
    if not found:
        return None
    name = min(found, key=found.__getitem__)
    units = pd.factorize(_keys(columns[name]))[0]
    # A row that lacks the value is a unit of its own.
    units = np.where(units < 0, len(units) + np.arange(len(units)), units)
    units = pd.factorize(units)[0]
    note = _NOTE.format(name=name, rows=len(target), units=units.max() + 1)
    return Copies(units, f"the rows of each {name}", note)


def _keys(values: Labels) -> Labels:
    """With NaN for a category's gap, as for a number's."""
    return np.where(values < 0, np.nan, values) if values.dtype.kind == "i" else values


def _count_units(values: Labels, outcomes: Ints) -> int:
    """How many values the column has, if they fix the target; else 0."""
    if not _MIN_UNITS <= len(pd.unique(values)) <= (1 - _MIN_REPEATS) * len(values):
        return 0
    codes = pd.factorize(_keys(values), sort=True)[0]
    codes, outcomes = codes[codes >= 0], outcomes[codes >= 0]
    sizes = np.bincount(codes)
    repeats = sizes - 1
    # One common value, such as a loss of 0, is no set of units.
    if repeats.sum() < _MIN_REPEATS * len(values) or (
        repeats.sum() ** 2 < _MIN_UNITS / 2 * (repeats @ repeats)
    ):
        return 0
    steps = np.diff(outcomes[np.argsort(codes, kind="stable")])
    # The target in other units is a leak, which has a warning of its own.
    if not steps.min() < 0 < steps.max():
        return 0
    changes = steps != 0
    # A measurement that decides the target differs from a name: its neighbouring values agree.
    between = changes[np.cumsum(sizes)[:-1] - 1]
    within = (changes.sum() - between.sum()) / repeats.sum()
    telling = between.sum() >= _MIN_DISAGREEING_UNITS
    return len(sizes) if telling and within <= _DISAGREEMENT_RATIO * between.mean() else 0
