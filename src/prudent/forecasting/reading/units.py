"""Finds a change of unit, as from cases to bottles: one step so large that no value crosses it."""

import numpy as np

from prudent.forecasting.panel import Panel
from prudent.forecasting.reading.sizes import Sizes, is_planned
from prudent.numerics.arrays import Floats

_MIN_STEP = np.log(8)
_MIN_BEFORE, _MIN_AFTER = 8, 3  # Sales.
_COMPARED = 14  # Sales on each side, or a season's if that has from 8 to 24.
_TAIL = 0.1  # Of the sales on each side, which may cross the step.


def find_factors(panel: Panel, sizes: Sizes) -> Floats:
    """For each cell, the factor that puts it in its series' present unit."""
    sold = (sizes.values > 0) & ~sizes.signed
    logs = np.log(sizes.values, out=np.zeros_like(sizes.values), where=sold)
    before, sums = sold.cumsum(axis=1, dtype=np.float32), logs.cumsum(axis=1)
    after = before[:, -1:] - before
    steps = (sums[:, -1:] - sums) / np.maximum(after, 1) - sums / np.maximum(before, 1)
    # The least-squares change point of each series.
    places = (steps**2 * before * after).argmax(axis=1)
    factors, season = np.ones(logs.shape), panel.calendar.seasons[0]
    compared = season if _MIN_BEFORE <= season <= 24 else _COMPARED
    for series in np.flatnonzero(np.abs(steps[np.arange(len(steps)), places]) > _MIN_STEP).tolist():
        start = places[series] + 1
        old, new = (logs[series, part][sold[series, part]] for part in np.s_[:start, start:])
        if len(old) < _MIN_BEFORE or len(new) < _MIN_AFTER:
            continue
        step = new[:compared].mean() - old[-compared:].mean()
        low, high = (old, new) if step > 0 else (new, old)
        apart = np.quantile(high, _TAIL) > np.quantile(low, 1 - _TAIL)
        abrupt = abs(new[:_MIN_AFTER].mean() - old[-_MIN_AFTER:].mean()) > 0.75 * abs(step)
        planned = is_planned(panel, series, slice(start, start + _MIN_AFTER))
        if abs(step) > _MIN_STEP and apart and abrupt and not planned:
            factors[series, :start] = np.exp(step)
    return factors
