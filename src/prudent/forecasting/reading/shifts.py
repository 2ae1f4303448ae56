"""Finds level shifts by intervention analysis: a likelihood-ratio test in a local level model.

The logarithms of a series, less its season and what the whole panel did, are taken as a random walk
plus noise. A step is then estimated by exponential smoothing from either side of it, and its
standard error allows for the series' noise, its drift, and how few periods have followed.
A step that a second one undoes is a temporary change, such as a promotion that no column records.
"""

import numpy as np
from scipy.signal import lfilter

from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import DAY, WEEK
from prudent.forecasting.reading.marks import long_periods
from prudent.forecasting.reading.sizes import (
    NEXT_TO_NOTHING,
    Sizes,
    is_planned,
    may_be_yearly,
    medians,
)
from prudent.numerics.arrays import Bools, Floats, Ints

_RATES = (0.05, 0.15, 0.35, 0.7)  # Of smoothing. Each series takes the one that forecasts it best.
_MIN_STEP, _STANDARD_ERRORS = 0.3, 2  # A step must surely exceed the first, in logarithms.
_BEYOND_OTHERS = 1.2  # Times the likelihood ratio's root, of any other step of the series.
_WINDOW_PERIODS, _WINDOW_SECONDS, _YEARS = 12, 4 * WEEK, 4
_MIN_SEASONS, _MIN_PANEL, _FEW = 3, 5, 3
_MAX_SHARED = np.log(3)  # A larger step is named even if the whole panel took it.
_BRIEF, _SEEN_TO_END, _LEFT_OVER = 1 / 3, 0.1, 1 / 3  # Of a year, of its length, of its height.


def find_shifts(panel: Panel, sizes: Sizes, unknown: Bools) -> tuple[Floats, Bools]:
    """The logarithm of each step, in the first cell after it, and the temporary changes' cells."""
    window = max(_WINDOW_PERIODS, round(_WINDOW_SECONDS / panel.calendar.seconds))
    year = long_periods(panel.calendar)
    floor = np.maximum(sizes.unit, np.where(sizes.sparse, 0.5, NEXT_TO_NOTHING))
    logs = np.log(sizes.values + floor)
    logs[unknown] = np.nan
    # A steady series' earlier periods with next to nothing were closures, not a new level.
    logs[:, :-_FEW][(sizes.values[:, :-_FEW] < NEXT_TO_NOTHING) & ~sizes.sparse] = np.nan
    season = panel.calendar.seasons[panel.calendar.seconds < DAY]
    logs = _without_season(_without_panel(_without_season(logs, season)), season)
    # A slow item's usual error is 0, and yet its sales vary by chance.
    chance = np.sqrt(sizes.unit / (_mean(sizes.values) + sizes.unit + 1e-9))[:, 0] / 2
    steps, errors = _steps(logs, chance + 1e-9)
    temporary = np.zeros(logs.shape, dtype=bool)
    sure = np.abs(steps) - _MIN_STEP > _STANDARD_ERRORS * errors
    for series in np.flatnonzero(sure.sum(axis=1) > 1).tolist():
        part = _temporary(logs[series], steps[series] / errors[series], sure[series], window, year)
        if part and not (
            is_planned(panel, series, part) or may_be_yearly(panel, series, part.start)
        ):
            temporary[series, part] = True
    logs[temporary], again = np.nan, temporary.any(axis=1)
    steps[again], errors[again] = _steps(logs[again], chance[again] + 1e-9)
    lasting = _lasting(steps, logs, window, year)
    scores = (np.abs(lasting) - _MIN_STEP) / errors
    # Last year's values are predictors, and seasons are learnt from several years.
    scores[:, : max(logs.shape[1] - _YEARS * year, 0)] = 0
    scores[(~np.isnan(logs)).cumsum(axis=1) <= window] = 0
    shifts = np.zeros(logs.shape)
    for series in np.flatnonzero(scores.max(axis=1) > _STANDARD_ERRORS).tolist():
        start, ratios = int(scores[series].argmax()), np.abs(steps[series]) / errors[series]
        # Real noise has heavy tails, so a step must also stand out among the series' others. Until
        # it has had time to last, those that wore off count too.
        if start + window <= len(ratios):
            ratios[lasting[series] == 0] = 0
        others = np.delete(ratios, slice(max(start - window, 0), start + window))
        unusual = ratios[start] > _BEYOND_OTHERS * others.max(initial=0)
        if unusual and not is_planned(panel, series, slice(start, start + window)):
            shifts[series, start] = lasting[series, start]
    return shifts, temporary


def _temporary(logs: Floats, ratios: Floats, sure: Bools, window: int, year: int) -> slice | None:
    """The stretch between a series' two clearest steps, if the second undoes the first."""
    start, end = sorted([int(ratios.argmax()), int(ratios.argmin())])
    before, within, after = (part[~np.isnan(part)] for part in np.split(logs, [start, end]))
    if not (sure[start] and sure[end] and len(before) > window and end - start <= year * _BRIEF):
        return None
    # One period may be a slip, and so can neither make such a change nor end it.
    if len(within) < 2 or len(after) < max(2, _SEEN_TO_END * len(within)):
        return None
    # What the series does now and again, even less clearly, is part of its season or its spread.
    others = np.delete(np.arange(len(logs)), slice(start - window, end + window))
    clearest = np.abs(ratios[others]).max(initial=0)
    unusual = np.abs(ratios[[start, end]]).min() > _BEYOND_OTHERS * clearest
    level = before[-window:].mean()
    undone = abs(after[:window].mean() - level) < _LEFT_OVER * abs(within.mean() - level)
    return slice(start, end) if unusual and undone and not sure[others].any() else None


def _steps(logs: Floats, least_spread: Floats) -> tuple[Floats, Floats]:
    """The estimate of a step just before each cell, and its standard error."""
    steps, errors = np.zeros(logs.shape), np.full(logs.shape, np.inf)
    least = np.full(len(logs), np.inf)
    for rate in _RATES:
        before, weights = _smoothed(logs[:, :-1], rate)
        misses = np.where(weights > 0.5, np.abs(logs[:, 1:] - before), np.nan)
        spread = np.sqrt(np.pi / 2) * _mean(misses)[:, 0]
        better = spread < least
        least[better] = spread[better]
        after, later = (each[:, ::-1] for each in _smoothed(logs[better, :0:-1], rate))
        variance = (1 - rate) * (1 / weights[better] + 1 / later) + rate**2
        steps[better, 1:] = np.where(np.isnan(misses[better]), 0, after - before[better])
        errors[better, 1:] = np.maximum(spread, least_spread)[better, None] * np.sqrt(variance)
    return steps, errors


def _smoothed(logs: Floats, rate: float) -> tuple[Floats, Floats]:
    """The exponentially weighted mean up to each cell, and the sum of its weights."""
    sums, weights = lfilter([1], [1, rate - 1], [np.nan_to_num(logs), ~np.isnan(logs)]) + 1e-12
    return sums / weights, weights


def _lasting(steps: Floats, logs: Floats, window: int, year: int) -> Floats:
    """The steps, but 0 where a trend explains one better, or a change that wore off."""
    count, room = logs.shape[1], ((0, 0), (1, 0))
    sums, counts = (np.pad(v, room).cumsum(1) for v in (np.nan_to_num(logs), ~np.isnan(logs)))

    def mean(starts: Ints, length: int) -> Floats:
        first, end = np.clip([starts, starts + length], 0, count)
        return (sums[:, end] - sums[:, first]) / np.maximum(counts[:, end] - counts[:, first], 1)

    now = np.arange(count)
    before, after = mean(now - window, window), mean(now, window)
    latest = mean(np.maximum(now, count - window), window)
    lasts = np.abs(after - before) < 2 * np.abs(steps)
    for change in after - before, latest - before, after - mean(now - year, year):
        lasts &= change * steps > steps**2 / 2
    return np.where(lasts, (steps + after - before) / 2, 0)


def _without_season(logs: Floats, season: int) -> Floats:
    """Less each phase's median departure from its season's mean."""
    count = logs.shape[1]
    if season == 1 or count < _MIN_SEASONS * season:
        return logs
    table = np.pad(logs, ((0, 0), (-count % season, 0)), constant_values=np.nan)
    table = table.reshape(len(logs), -1, season)
    profile = np.nan_to_num(medians((table - _mean(table)).swapaxes(1, 2)))[..., 0]
    return logs - profile[:, (np.arange(count) - count) % season]


def _without_panel(logs: Floats) -> Floats:
    """Less the median series, as far as each one's changes follow it, as they do at a holiday."""
    if len(logs) < _MIN_PANEL:
        return logs
    common = np.nan_to_num(medians((logs - medians(logs)).T).T).clip(-_MAX_SHARED, _MAX_SHARED)
    own = np.diff(logs)
    shared = np.where(np.isnan(own), 0, np.diff(common))
    loadings = _mean(np.nan_to_num(own) * shared) / (_mean(shared**2) + 1e-12)
    return logs - loadings.clip(0, 2) * common


def _mean(values: Floats) -> Floats:
    """As `nanmean` over the last axis, which is kept; 0 where all are unknown."""
    counts = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    return np.nansum(values, axis=-1, keepdims=True) / np.maximum(counts, 1)
