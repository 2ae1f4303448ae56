"""What a blend flags as new in a row: only what its own held-out rows seldom showed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prudent.blend.folds import FOLDS, Folds, Pairs
from prudent.blend.levels import new_level_rate
from prudent.data.dataset import take
from prudent.diagnostics.screening import YEARS
from prudent.features.coded import Coded
from prudent.features.expansion import Expansion
from prudent.models.unsupervised.novelty import NOVEL, Novelty
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.validation.splits import make_folds

OUTSIDE = 0.01
"""The share of ordinary rows that may be flagged as outside the range of any column."""

_TAIL_ROWS = 10  # The values at each end of a column that set the scale of its tail.
# Times an exponential tail's margin, so that one outlier cannot hide all others.
_HEAVIEST_TAIL = 4
# A category is open if this share of the held-out rows, and this many, have new levels.
_ROUTINE_SHARE, _MIN_NEW_ROWS = 0.05, 10
# A number trends if this share of the later rows pass the earlier rows' range, in most periods.
_TRENDING_SHARE, _BEYOND_CHANCE = 0.01, 3
_UNEVEN_PERIODS = 1.25  # The next month or year can be longer than any before it.
_EARLIER_SHARE, _MIN_LATER_ROWS = 0.7, 50
_MAX_PERIODS, _MIN_PERIOD_ROWS, _SEARCHED_ROWS = 20, 20, 5000
_MIN_P = 1e-4  # However fast a table drifts, a row this novel is flagged.


def with_margins(
    expansion: Expansion, coded: Coded, folds: Folds, clocks: list[Floats]
) -> Expansion:
    """Widens the training ranges, and marks the columns in which new values are routine.

    Each of the `clocks` has a time for each row, or a gap.
    """
    numbers = np.flatnonzero((expansion.levels == 0) & ~coded.derived)
    margins, routine = np.zeros((2, len(coded.names))), _open_categories(coded, folds.encoding)
    rows: Any = np.arange(len(coded))
    if folds.blocks is not None and not folds.forward and len(folds.held) == len(coded):
        rows = np.unique(folds.blocks, return_index=True)[1]
    if (excess := 2 * len(numbers) / (len(rows) + 1) / OUTSIDE) > 1:
        margins[:, numbers] = _chance_margins(coded.values[np.ix_(rows, numbers)], excess)
    for clock in clocks:
        order = np.argsort(clock, kind="stable")[: np.count_nonzero(~np.isnan(clock))]
        if not len(order) or clock[order[0]] == clock[order[-1]]:
            continue
        periods = make_folds(len(order), FOLDS, time=clock[order])
        periods = [(order[earlier], order[later]) for earlier, later in periods]
        routine |= _open_categories(coded, periods)
        for column in numbers:
            ahead = [_advance(way * coded.values[:, column], order, periods) for way in (-1, 1)]
            margins[:, column] = np.maximum(margins[:, column], ahead)
            routine[column] |= any(ahead)
    low, high = expansion.low - margins[0], expansion.high + margins[1]
    gappy = expansion.gappy | _gaps_are_routine(coded)
    return replace(expansion, low=low, high=high, gappy=gappy, routine=routine)


def period_columns(coded: Coded, groups: pd.Series | None) -> list[Floats]:
    """The columns that number a panel's periods, for a fit that has no time and no date.

    They have a few consecutive whole numbers, which are years or else occur once in each group.
    """
    found, first = [], coded.values[:_SEARCHED_ROWS]
    whole = (first == np.floor(first)).all(axis=0) & ~coded.derived
    whole &= np.array([not levels for levels in coded.levels], dtype=bool)
    if groups is None or groups.is_unique:
        whole &= (first.min(axis=0) >= YEARS[0]) & (first.max(axis=0) <= YEARS[1])
    for values in coded.values.T[whole]:
        periods = np.unique(values)
        few = 2 <= len(periods) <= min(_MAX_PERIODS, len(values) / _MIN_PERIOD_ROWS)
        if not (few and (np.diff(periods) == 1).all()):
            continue
        years = YEARS[0] <= periods[0] and periods[-1] <= YEARS[1]
        if years or (groups is not None and pd.MultiIndex.from_arrays([groups, values]).is_unique):
            found.append(values)
    return found


def comparable(expansion: Expansion, coded: Coded) -> Coded:
    """The columns in which a row can be novel, with gaps for those whose values are always new."""
    if expansion.routine is not None and expansion.routine.any():
        coded = replace(coded, values=np.where(expansion.routine, np.nan, coded.values))
    return coded.inputs()


def novelty_threshold(coded: Coded, labels: Ints | None, clock: Floats, seed: int) -> float:
    """The p-value that few of the latest rows fall below, when judged by the earlier ones.

    Tables drift, so each period is a little novel to the ones before it.
    """
    known = clock[~np.isnan(clock)]
    later = clock > (np.quantile(known, _EARLIER_SHARE, method="lower") if len(known) else np.inf)
    if np.count_nonzero(later) < _MIN_LATER_ROWS:
        return NOVEL
    earlier = Novelty(random_state=seed).fit(coded[~later], take(labels, ~later))
    # Half the usual share, as the next period will have drifted further than the latest.
    threshold = np.quantile(earlier.p_value(coded[later]), NOVEL / 2)
    return float(np.clip(threshold, _MIN_P, NOVEL))


def _chance_margins(values: Floats, excess: float) -> Floats:
    """How far below and above each column's range a row may fall by chance: (2, columns).

    A fresh row passes each end with probability 1 / (rows + 1), which over all the ends is `excess`
    times too often. The margin is a conformal quantile of how far the training rows lie outside
    the others' range, in units of the scale of an exponential tail (peaks over threshold).
    """
    ends = np.hstack([-values, values])
    order = np.argsort(-ends, axis=0)[: _TAIL_ROWS + 2]
    spacings = -np.diff(np.take_along_axis(ends, order, axis=0), axis=0)
    if len(spacings) < 2:
        return np.zeros((2, values.shape[1]))
    spacings = np.nan_to_num(spacings)
    scales = np.arange(2, len(spacings) + 1) @ spacings[1:] / (len(spacings) - 1)
    scores = np.zeros(len(values))
    np.maximum.at(scores, order[0], spacings[0] / np.where(scales > 0, scales, np.inf))
    allowed = OUTSIDE * (len(values) + 1)
    # With too few rows for the quantile, go on from the largest score as the exponential would.
    threshold = np.sort(scores)[-max(1, int(allowed))] - np.log(min(allowed, 1))
    return min(threshold, _HEAVIEST_TAIL * np.log(excess)) * scales.reshape(2, -1)


def _advance(values: Floats, order: Ints, periods: Pairs) -> float:
    """How far a rising column may rise in the time ahead; 0 if it does not rise with time."""
    beyond = [values[later] - np.fmax.reduce(values[earlier]) for earlier, later in periods]
    passing = [
        np.mean(each > 0) > max(_TRENDING_SHARE, _BEYOND_CHANCE / len(earlier))
        for each, (earlier, _) in zip(beyond, periods, strict=True)
    ]
    steps = np.diff(values[order][~np.isnan(values[order])])
    # A year beside a date never falls, though it rises too seldom for the periods to show a trend.
    step = steps.max(initial=0) if (steps >= 0).all() else 0
    if not step and np.mean(passing) <= 0.5:
        return 0.0
    rises = np.array([np.fmax.reduce(each, initial=0) for each in beyond])
    # Ordinary new rows may come as long after the training rows as those took.
    usual = (len(periods) + 1) * rises.mean()
    return float(max(_UNEVEN_PERIODS * max(step, rises.max()), usual))


def _gaps_are_routine(coded: Coded) -> bool:
    """Whether rows often have a gap where no other row has one, as among thousands of columns."""
    gaps = np.isnan(coded.values)
    alone = gaps[:, (gaps.sum(axis=0) == 1) & ~coded.derived].any(axis=1)
    return bool(alone.sum() >= max(_ROUTINE_SHARE * len(coded), _MIN_NEW_ROWS))


def _open_categories(coded: Coded, pairs: Pairs) -> Bools:
    """Which columns are categories whose held-out rows often had a level that training lacked."""
    found, held = np.zeros(len(coded.names), dtype=bool), sum(len(test) for _, test in pairs)
    for column in np.flatnonzero([len(levels) for levels in coded.levels]):
        rate = new_level_rate(coded.values[:, column], pairs)
        found[column] = rate >= max(_ROUTINE_SHARE, _MIN_NEW_ROWS / held)
    return found
