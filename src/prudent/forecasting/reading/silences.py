"""Finds runs of periods with no rows, or no sales, that a series' own past makes implausible."""

import numpy as np
import pandas as pd

from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import WEEK
from prudent.forecasting.reading.marks import periods_a_year
from prudent.numerics.arrays import Bools, Floats, Ints

_PLAUSIBLE = 0.003  # The chance of a silence, by the series' rate and by its earlier silences.
_PLAUSIBLE_ANYWHERE = 0.01
_LATE_PERIODS, _LATE_SECONDS = 3, 2 * WEEK  # After longer, a series is taken to have stopped.
_MIN_PAST, _MIN_SEASONS = 8, 4
_SLOW = 0.2  # Of a series' periods, quiet.
_STEADY = 0.25  # The most that a launched series is quiet, by Laplace's rule of succession.
_LONGER = 3  # Times the series' next longest silence.
_CLOSED_SHARE = 1 / 6  # Of a year. In under two years, a longer silence may be an off season.


def longest_delay(panel: Panel) -> int:
    return max(_LATE_PERIODS, int(_LATE_SECONDS / panel.calendar.seconds))


def final_silences(panel: Panel, quiet: Bools) -> Ints:
    """For each series, how many of the last periods are implausibly quiet.

    A slow item is often quiet. So its shop, or any other group that an attribute names, is judged
    too, and is quiet when all its series are.
    """
    season = panel.calendar.seasons[0]
    lengths = _implausible_ends(quiet, season)
    for labels in panel.attributes.values():
        groups = pd.factorize(labels, use_na_sentinel=False)[0]
        if 1 < groups.max() + 1 < len(groups):
            together = pd.DataFrame(quiet).groupby(groups).all().to_numpy()
            found = _implausible_ends(together, season)[groups]
            lengths = np.where(lengths > 0, lengths, found)
    return np.where(quiet.all(axis=1), 0, lengths)


def closures(panel: Panel, quiet: Bools) -> Bools:
    """The cells of each series' longest silence between two sales, if no other comes near it.

    A series that was silent for most of its life was not closed, but slow.
    """
    closed = np.zeros(quiet.shape, dtype=bool)
    heard = ~quiet
    within = np.logical_or.accumulate(heard, axis=1)
    within &= np.logical_or.accumulate(heard[:, ::-1], axis=1)[:, ::-1]
    runs = _run_lengths(quiet & within)
    outer = ((panel.values == 0) & ~within).sum(axis=1)
    year = periods_a_year(panel.calendar)
    longest = max(longest_delay(panel), int(_CLOSED_SHARE * year))
    for series in np.flatnonzero(runs.max(axis=1) >= 2):
        end = int(runs[series].argmax()) + 1
        length = int(runs[series, end - 1])
        others = np.delete(runs[series], slice(end - length, end))
        count = within[series].sum() - length
        so_far = np.arange(length)
        rates = ((others > 0).sum() + 0.5 + so_far) / (count + 1 + so_far)
        chance = count * rates.prod()
        alone = _LONGER * max(others.max(), outer[series]) <= length
        no_off_season = length <= longest or 0 < 2 * year <= count
        if chance < _PLAUSIBLE_ANYWHERE and alone and no_off_season:
            closed[series, end - length : end] = count >= max(_MIN_PAST, length)
    return closed


def before_launches(panel: Panel, quiet: Bools) -> Bools:
    """The zeros before the first sale of each series that has sold steadily ever since."""
    leading = np.logical_and.accumulate(quiet, axis=1)
    zeros, since = leading & (panel.values == 0), (~leading).sum(axis=1)
    rate = ((quiet & ~leading).sum(axis=1) + 1) / (since + 2)
    chance = rate ** zeros.sum(axis=1)
    launched = (since >= 2) & (rate <= _STEADY) & (chance < _PLAUSIBLE**2)
    launched &= _LONGER * _run_lengths(quiet & ~leading).max(axis=1) <= zeros.sum(axis=1)
    return zeros & launched[:, None]


def _implausible_ends(quiet: Bools, season: int) -> Ints:
    periods = quiet.shape[1]
    lengths = np.argmin(quiet[:, ::-1], axis=1)
    before = np.logical_or.accumulate(~quiet, axis=1)
    before &= np.arange(periods) < periods - lengths[:, None]
    usual = (quiet & before).sum() / max(before.sum(), 1)
    found = np.zeros(len(quiet), dtype=np.intp)
    for series in np.flatnonzero((lengths > 0) & (before.sum(axis=1) >= _MIN_PAST)):
        past, length = quiet[series, before[series]], int(lengths[series])
        rates = _rates(past, length, season, usual)
        # A slow item's silences come in bunches, so one half as long is precedent enough.
        precedent = length / 2 if past.mean() > _SLOW else length
        as_long = np.mean(_run_lengths(past[None]) >= precedent)
        if max(rates.prod(), as_long) < _PLAUSIBLE:
            found[series] = length
    return found


def _rates(past: Bools, count: int, season: int, usual: float) -> Floats:
    """The chance that each of the next periods is quiet. A shop may be shut only on Sundays."""
    overall = (past.sum() + usual) / (len(past) + 1)
    if len(past) < _MIN_SEASONS * season or overall > 0.5:
        so_far = np.arange(count)  # Each quiet period makes the next likelier.
        return (past.sum() + usual + so_far) / (len(past) + 1 + so_far)
    phases = np.arange(len(past)) % season
    by_phase = (np.bincount(phases, past) + overall) / (np.bincount(phases) + 1)
    return by_phase[(len(past) + np.arange(count)) % season]


def _run_lengths(quiet: Bools) -> Ints:
    """How many quiet periods in a row end at each cell."""
    now = np.arange(1, quiet.shape[1] + 1, dtype=np.int32)
    return now - np.maximum.accumulate(np.where(quiet, 0, now), axis=1)
