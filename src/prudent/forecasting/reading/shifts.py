"""Finds level shifts: a recent step in a series' mean, larger than any that it has taken before."""

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import WEEK
from prudent.forecasting.reading.marks import recent_periods, shift_periods
from prudent.forecasting.reading.sizes import Sizes, is_planned
from prudent.numerics.arrays import Bools, Floats

_WINDOW_PERIODS, _WINDOW_SECONDS = 6, 2 * WEEK
_LEAST_STEP, _SURE_STEP = np.log(1.2), np.log(3)  # A step that the panel shares must be the larger.
_LEAST_OLD_STEP = np.log(1.7)  # A smaller step is named only while it is recent.
_BEYOND_LARGEST, _BEYOND_USUAL = 1.3, 4  # Times the largest earlier step, and their deviation.
_ABRUPT = 0.3  # Of an old step: the most that may lie outside its one period.
_LEAST_SEASONS, _LEAST_PANEL = 4, 5
_FLOOR = 0.02  # Of a series' usual value, so that a zero has a logarithm.


def find_shifts(panel: Panel, sizes: Sizes, unknown: Bools) -> Bools:
    """The first cell after each series' recent step. `unknown` cells are left out."""
    window = max(_WINDOW_PERIODS, round(_WINDOW_SECONDS / panel.calendar.seconds))
    logs = np.log(sizes.values + np.maximum(sizes.unit, np.where(sizes.sparse, 0.5, _FLOOR)))
    logs[unknown] = np.nan
    logs = _without_season(logs, panel.calendar.seasons[0])
    means, noise = _Means(logs), np.sqrt(np.pi) / 2 * _mean(np.abs(np.diff(logs)), 1)[:, 0]
    count, shifts = logs.shape[1], np.zeros(logs.shape, dtype=bool)
    # A step in the last few periods is judged against earlier steps over as few.
    lengths = np.unique(np.geomspace(1, window, 6).round().astype(int))[::-1].tolist()
    recent = recent_periods(panel.calendar)
    searches = [(after, recent if after == window else after, _LEAST_STEP) for after in lengths]
    if (older := min(shift_periods(panel.calendar), count - 4 * window)) > recent:
        searches.append((window, older, _LEAST_OLD_STEP))
    for after, reach, least in searches:
        latest = reach - after + 1
        starts = np.arange(window, count - after + 1)
        if len(starts) < latest + after + 2 * window:
            continue
        before = means.over(window)[:, : len(starts)]
        steps = means.over(after)[:, window:] - before
        place = len(starts) - latest + np.nan_to_num(np.abs(steps[:, -latest:])).argmax(axis=1)
        rows = np.arange(len(steps))
        step, now = steps[rows, place], means.over(after)[:, -1] - before[rows, place]
        lasting = now * step > step**2 / 2
        if reach > recent:
            # Over years a series may rise or fall this far by its trend, but not in one period.
            jump = logs[rows, starts[place]] - logs[rows, starts[place] - 1]
            lasting &= np.abs(jump - step) < _ABRUPT * np.abs(step)
        large = np.abs(step) > _bar(steps[:, : -latest - after] * np.sign(step)[:, None], window)
        chance = _BEYOND_USUAL * noise * np.sqrt(1 / after + 1 / window)
        large &= np.abs(step) > np.maximum(chance, least)
        for series in np.flatnonzero(lasting & large & ~shifts.any(axis=1)).tolist():
            start = starts[place[series]]
            if not _is_shared(step[series], steps[:, place[series]]):
                shifts[series, start] = not is_planned(panel, series, slice(start, start + after))
    return shifts


class _Means:
    """Moving means that skip what is unknown."""

    def __init__(self, values: Floats) -> None:
        room = (0, 0), (1, 0)
        self.sums = np.pad(np.nan_to_num(values), room).cumsum(axis=1, dtype=np.float32)
        self.counts = np.pad(~np.isnan(values), room).cumsum(axis=1, dtype=np.float32)
        self.found: dict[int, Floats] = {}

    def over(self, length: int) -> Floats:
        """The mean of the periods from each one on; NaN if most of them are unknown."""
        if length not in self.found:
            counts = self.counts[:, length:] - self.counts[:, :-length]
            counts[2 * counts <= length] = np.nan
            longest = max(self.found, default=length)
            self.found = {n: means for n, means in self.found.items() if n == longest}
            self.found[length] = (self.sums[:, length:] - self.sums[:, :-length]) / counts
        return self.found[length]


def _without_season(logs: Floats, season: int) -> Floats:
    """Less each phase's mean departure from its season's mean, in all seasons but the last."""
    seasons = logs.shape[1] // season
    if season == 1 or seasons < _LEAST_SEASONS:
        return logs
    table = logs[:, -seasons * season : -season].reshape(len(logs), -1, season)
    profile = _mean(table - _mean(table, 2), 1)[:, 0]
    return logs - profile[:, (np.arange(logs.shape[1]) - logs.shape[1]) % season]


def _bar(earlier: Floats, window: int) -> Floats:
    """The size beyond which a rise is new to each series; infinite if too few came before."""
    sizes = np.abs(earlier)
    largest, usual = np.fmax.reduce(earlier, axis=1), np.sqrt(np.pi / 2) * _mean(sizes, 1)[:, 0]
    bar = np.maximum(_BEYOND_LARGEST * largest, _BEYOND_USUAL * usual)
    return np.where((~np.isnan(sizes)).sum(axis=1) >= 2 * window, bar, np.inf)


def _is_shared(step: float, everyone: Floats) -> bool:
    """Whether the panel as a whole took the step, as it does at a holiday."""
    everyone = everyone[~np.isnan(everyone)]
    if len(everyone) < _LEAST_PANEL or abs(step) > _SURE_STEP:
        return False
    return bool(np.median(everyone) / step > 0.5)


def _mean(values: Floats, axis: int) -> Floats:
    """As `nanmean`, but 0 where all are unknown."""
    counts = (~np.isnan(values)).sum(axis=axis, keepdims=True, dtype=np.float32)
    return np.nansum(values, axis=axis, keepdims=True) / np.maximum(counts, 1)
