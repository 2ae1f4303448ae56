"""The seasonal naive rule with its own safety stock: a Gaussian of the size of its past errors."""

import numpy as np

from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past, nan_mean
from prudent.numerics.arrays import Floats

_ORIGINS = 48  # How many earlier forecasts measure its error.


def naive_forecasts(horizon: int, history: History, rows: Rows) -> Floats:
    """For whole windows: the forecast, its deviation, and that of the total; (rows, 3)."""
    season, past = history.assumed.season, Past(history.values, rows)
    errors = []
    for back in 1 + np.arange(_ORIGINS) * max(1, 3 * horizon // _ORIGINS):
        earlier = Rows(rows.series, rows.origin - back, rows.step)
        forecast = Past(history.values, earlier).seasonal(season, 1)[0]
        errors.append(past.at(earlier.target) - forecast)
    squares = nan_mean(np.square(errors)).reshape(-1, horizon)
    sums = nan_mean(np.reshape(errors, (_ORIGINS, -1, horizon)).sum(axis=2) ** 2)
    # Where the rule has made no forecast yet, the series' own variance stands in for its error.
    variance = Past(history.values**2, rows).mean(history.periods) - past.mean(history.periods) ** 2
    deviations = np.sqrt(np.where(np.isnan(squares.ravel()), 2 * variance.clip(0), squares.ravel()))
    independent = np.square(deviations).reshape(-1, horizon).sum(axis=1)
    totals = np.repeat(np.sqrt(np.where(np.isnan(sums), independent, sums)), horizon)
    return np.nan_to_num(np.column_stack([past.naive(season), deviations, totals]))
