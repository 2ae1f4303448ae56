"""Reads a matrix of series by periods as it stood at each row's origin."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from prudent.forecasting.history import Rows
from prudent.numerics.arrays import Floats, Ints


class Past:
    """Anything from the origin onwards reads as NaN. A matrix of one series serves every row."""

    def __init__(self, values: Floats, rows: Rows) -> None:
        self.values, self.rows = values, rows
        self._series = rows.series if len(values) > 1 else 0

    def at(self, periods: Ints) -> Floats:
        found = self.values[self._series, np.clip(periods, 0, self.values.shape[1] - 1)]
        return np.where((periods >= 0) & (periods < self.rows.origin), found, np.nan)

    def mean(self, length: int, end: Ints | None = None) -> Floats:
        """The mean of the values in the `length` periods before `end`, by default the origin."""
        total, count = (self._window(sums, length, end) for sums in self._sums)
        return total / np.where(count > 0, count, np.nan)

    def count(self, length: int) -> Floats:
        return self._window(self._sums[1], length, None)

    def last(self) -> Floats:
        """The latest value that is not a gap."""
        places = np.where(np.isnan(self.values), -1, np.arange(self.values.shape[1]))
        return self.at(np.maximum.accumulate(places, axis=1)[self._series, self.rows.origin - 1])

    def lags(self, season: int, count: int) -> list[Ints]:
        """The latest `count` whole numbers of seasons that lead from the target into the past."""
        first = -(-self.rows.step // season)
        return [(first + more) * season for more in range(count)]

    def seasonal(self, season: int, count: int) -> list[Floats]:
        """The latest values at the target's point of the season."""
        return [self.at(self.rows.target - lag) for lag in self.lags(season, count)]

    def naive(self, season: int) -> Floats:
        """The seasonal naive forecast; for a gap, an earlier season's or the last value."""
        found = self.last()
        for values in self.seasonal(season, 3)[::-1]:
            found = np.where(np.isnan(values), found, values)
        return found

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        padded = np.pad(self.values, ((0, 0), (1, 0)), constant_values=np.nan)
        return np.nan_to_num(padded).cumsum(axis=1), (~np.isnan(padded)).cumsum(axis=1) * 1.0

    def _window(self, sums: Floats, length: int, end: Ints | None) -> Floats:
        end = self.rows.origin if end is None else end
        start, stop = (np.clip(each, 0, self.rows.origin) for each in (end - length, end))
        return sums[self._series, stop] - sums[self._series, start]


def nan_mean(columns: Sequence[Floats] | Floats, *, trimmed: bool = False) -> Floats:
    """Each row's mean over the columns that are not NaN; `trimmed` of its least and greatest."""
    stacked = np.array(columns)
    total, count = np.nansum(stacked, axis=0), (~np.isnan(stacked)).sum(axis=0)
    if trimmed:
        total = np.where(
            count > 2, total - np.fmin.reduce(stacked) - np.fmax.reduce(stacked), total
        )
        count = np.where(count > 2, count - 2, count)
    return total / np.where(count > 0, count, np.nan)
