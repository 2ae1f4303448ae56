"""Finds additive outliers: values far beyond their neighbours, which nothing explains.

A value is compared with the second highest, or second lowest, of the nearest periods and the same
periods of the nearest seasons. It is no outlier if the series has other spikes of its size, if it
comes back each year, if other series share it, or if a known column is unusual then.
"""

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.marks import Cause, periods_a_year
from prudent.forecasting.reading.sizes import Sizes, is_planned, may_be_yearly
from prudent.numerics.arrays import Bools, Floats

_NEIGHBOURS = (1, 2, 3)
_WILD, _WILD_IF_SPARSE = 5, 8  # Times its neighbours. A slow item's sales come in lumps.
_DOUBLED = 1.3  # For the sum of several rows, where one is usual: one may have the wrong date.
_BEYOND_SPIKES, _SPIKES = 2.5, 3  # Times the series' third highest spike.
ABSURD, _ABSURD_SHARE = 100, 0.02  # No promotion sells so many times more, unless it often does.
_DEEPEST = 20  # The ratio given to a zero.
_MIN_VALUES = 8
_ECHO, _MIN_ECHO = 0.25, 1.5  # Of a spike's ratio: what counts as the same event elsewhere.
_SHARED = 0.25  # Of the other series.
_MOVABLE = 0.1  # Of a year: how far Easter moves.


def find_outliers(panel: Panel, sizes: Sizes) -> Bools:
    lags = {*_NEIGHBOURS, *(panel.calendar.seasons[0] * n for n in _NEIGHBOURS)}
    values = sizes.values
    marks = panel.marks.take(panel.marks.causes == Cause.ADDED_ROWS)
    added = np.zeros(values.shape, dtype=bool)
    added[marks.series, marks.periods - panel.start] = True
    above = _second_highest(np.where(added, np.nan, values), lags)
    # Between the sales of a slow item, its usual sale is the measure.
    above = np.maximum(above, np.where((above <= 0) | sizes.sparse, 1, 0.02).astype(np.float32))
    highs = values / (above + (np.sqrt(above * sizes.unit) + sizes.unit) / 2)
    below = -_second_highest(-values, lags)
    below[np.isinf(below) | sizes.signed] = 0
    sure = np.maximum(below - 2 * np.sqrt(below * sizes.unit), 0)
    lows = sure / np.maximum(values + sizes.unit, np.maximum(sure / _DEEPEST, 1e-9))
    doubled = added & (highs > _DOUBLED)
    return doubled | _unexplained(panel, highs, sizes) | _unexplained(panel, lows, sizes)


def _unexplained(panel: Panel, ratios: Floats, sizes: Sizes) -> Bools:
    wild = np.zeros(ratios.shape, dtype=bool)
    for series in np.flatnonzero((ratios > _WILD).any(axis=1)).tolist():
        own = np.nan_to_num(ratios[series])
        count = np.count_nonzero(sizes.values[series] > 0)
        absurd = own > ABSURD
        if count > _SPIKES and absurd.sum() <= max(1, _ABSURD_SHARE * count):
            for period in np.flatnonzero(absurd).tolist():
                yearly = _anniversaries(panel, own, period).max(initial=0) > _ECHO * own[period]
                wild[series, period] = not yearly
            own[wild[series]] = 0
        if count < _MIN_VALUES:
            continue
        least = _WILD_IF_SPARSE if sizes.sparse[series, 0] else _WILD
        usual = np.sort(own)[-_SPIKES]
        for period in np.flatnonzero(own > max(least, _BEYOND_SPIKES * usual)).tolist():
            echo = max(_MIN_ECHO, _ECHO * own[period])
            others = np.delete(ratios[:, period], series)
            shared = (others > echo).sum() >= max(1, _SHARED * np.isfinite(others).sum())
            unproven = own[period] <= _DEEPEST and may_be_yearly(panel, series, period)
            wild[series, period] = not (
                shared
                or unproven
                or _anniversaries(panel, own, period).max(initial=0) > max(echo, 2)
                or is_planned(panel, series, slice(period, period + 1))
            )
    return wild


def _anniversaries(panel: Panel, ratios: Floats, period: int) -> Floats:
    """The ratios at about the same time of the year before and of the year after."""
    year = periods_a_year(panel.calendar)
    if year <= 1:
        return np.empty(0)
    apart = np.abs(np.abs(np.arange(len(ratios)) - period) - year)
    return ratios[apart <= round(_MOVABLE * year)]


def _second_highest(values: Floats, lags: set[int]) -> Floats:
    """Of each cell's neighbours; minus infinity where it has fewer than two."""
    filled = np.where(np.isnan(values), -np.inf, values)
    first, second = np.full_like(filled, -np.inf), np.full_like(filled, -np.inf)
    for lag in lags:
        for here, there in (slice(lag, None), slice(-lag)), (slice(-lag), slice(lag, None)):
            beaten = np.minimum(first[:, here], filled[:, there])
            np.maximum(second[:, here], beaten, out=second[:, here])
            np.maximum(first[:, here], filled[:, there], out=first[:, here])
    return second
