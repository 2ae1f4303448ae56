"""The simple rules, each with its own safety stock: a Gaussian of the size of its past errors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past, nan_mean
from prudent.numerics.arrays import Floats

NAIVE, AVERAGE = "the seasonal naive rule", "a seasonal moving average"

_ORIGINS = 48  # How many earlier forecasts measure a rule's error.
_AVERAGED_PERIODS, _AVERAGED_SEASONS = 13, 8
_MIN_PANEL = 10  # The mean of fewer series is too noisy a season.


def naive_forecasts(horizon: int, history: History, rows: Rows) -> Floats:
    """The seasonal naive rule for whole windows: forecast, deviation and the total's; (rows, 3)."""
    found = _deviations(lambda past: past.seasonal(history.cycle, 1)[0], horizon, history, rows)
    return np.nan_to_num(np.column_stack([Past(history.values, rows).naive(history.cycle), *found]))


def average_forecasts(horizon: int, history: History, rows: Rows, n_jobs: int | None) -> Floats:
    """Likewise a moving average of about 13 periods, with the season of the panel's mean."""
    task = partial(_average, _panel_means(history), horizon)
    return np.concatenate(history.by_series(task, rows, n_jobs))


def better_rule(history: History, rows: Rows) -> Floats:
    """The forecasts of the rule that suits a long season: naive for hours, else the average."""
    past = Past(history.values, rows)
    if history.short_cycle > 1:
        return past.naive(history.cycle)
    if len(history.ids) < _MIN_PANEL:
        return np.full(len(rows.step), np.nan)
    return _averager(_panel_means(history), history, rows)(past)


def _panel_means(history: History) -> Floats:
    if history.assumed.outcome == "real" or history.cycle == 1:
        return np.ones(history.periods)
    return nan_mean(history.values)


def _average(means: Floats, horizon: int, history: History, rows: Rows) -> Floats:
    forecast, past = _averager(means, history, rows), Past(history.values, rows)
    latest = forecast(past)
    latest = np.where(np.isnan(latest), past.last(), latest)
    return np.nan_to_num(np.column_stack([latest, *_deviations(forecast, horizon, history, rows)]))


def _averager(means: Floats, history: History, rows: Rows) -> Callable[[Past], Floats]:
    """The seasonal moving average, from the origins of these rows or from earlier ones."""
    cycle, periods = history.cycle, np.arange(history.periods)
    length = history.short_cycle * max(round(_AVERAGED_PERIODS / history.short_cycle), 1)

    def index(at: Rows) -> Floats:
        return nan_mean(Past(means[None], at).seasonal(cycle, _AVERAGED_SEASONS))

    # A past period counts towards its own index.
    indices = index(Rows(0 * periods, periods + 1, np.full_like(periods, cycle)))
    weights = Past(np.where(np.isnan(history.values), np.nan, indices), rows)
    values = Past(history.values, rows)

    def forecast(past: Past) -> Floats:
        level, usual = (each.mean(length, past.rows.origin) for each in (values, weights))
        seasonal = level * index(past.rows) / np.where(usual > 0, usual, np.nan)
        return np.where(np.isnan(seasonal), level, seasonal)

    return forecast


def _deviations(
    rule: Callable[[Past], Floats], horizon: int, history: History, rows: Rows
) -> tuple[Floats, Floats]:
    """Of the rule's errors from earlier origins, at each step and in total."""
    past, errors = Past(history.values, rows), []
    for back in 1 + np.arange(_ORIGINS) * max(1, 3 * horizon // _ORIGINS):
        earlier = Rows(rows.series, rows.origin - back, rows.step)
        errors.append(past.at(earlier.target) - rule(Past(history.values, earlier)))
    squares = nan_mean(np.square(errors)).reshape(-1, horizon)
    sums = nan_mean(np.reshape(errors, (_ORIGINS, -1, horizon)).sum(axis=2) ** 2)
    # Where the rule has made no forecast yet, the series' own variance stands in for its error.
    variance = Past(history.values**2, rows).mean(history.periods) - past.mean(history.periods) ** 2
    deviations = np.sqrt(np.where(np.isnan(squares.ravel()), 2 * variance.clip(0), squares.ravel()))
    independent = np.square(deviations).reshape(-1, horizon).sum(axis=1)
    return deviations, np.repeat(np.sqrt(np.where(np.isnan(sums), independent, sums)), horizon)
