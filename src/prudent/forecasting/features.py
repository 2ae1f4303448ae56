"""One row for each series, origin and step, from the past of that origin alone.

Every quantity is measured from a base forecast, in units of its typical error, so that series of
any size can share one model.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from prudent.forecasting.covariates import SPANS, Basis, known_features, trading_day_features
from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past, nan_mean
from prudent.forecasting.smoothing import Smoothing
from prudent.numerics.arrays import Floats, Ints

LIMIT = 20.0
"""In units. Anything further from the base is clipped, as it would dominate a fit."""

_SEASONS, _MANY_SEASONS = 4, 8
_MIN_WINDOW, _MIN_MEMORY = 4, 28
_MAX_GROWTH, _MIN_USUAL = 3.0, 0.2
_HALF_LIFE = 10  # In periods or, for hours, in days.
_RATIO_FLOOR = 0.1  # It keeps the logarithm of a tiny error from being an outlier.


@dataclass(frozen=True)
class Features:
    """Arrays with one row for each forecast.

    Attributes
    ----------
    rules : the forecasts of both smoothers; of a moving average if the history is deseasonalised,
        and otherwise of the seasonal naive rule; and of the smoothers with the panel's parameters
    changes : other guesses at the target, and recent movements; NaN where unknown
    effects : changes in the known columns
    traits : what else trees may split on
    sizes : logarithms that bear on the size of the error
    level, zeros, alpha, seen : the recent mean size and share of zeros, the level's gain, and how
        many values the series has had
    """

    base: Floats
    unit: Floats
    step: Floats
    rules: Floats
    changes: Floats
    effects: Floats
    traits: Floats
    sizes: Floats
    level: Floats
    zeros: Floats
    alpha: Floats
    seen: Floats


def features(
    smoothing: Smoothing, bases: tuple[Basis, ...], history: History, rows: Rows
) -> Features:
    m, values, origin = history.assumed.season, history.values, rows.origin
    window, past = m if m > 1 else _MIN_WINDOW, Past(values, rows)
    seen = past.count(history.periods)
    smoothed = smoothing.predict(history, rows, np.maximum(seen, 1))
    unit = smoothed.error * np.sqrt(1 + (rows.step - 1) * smoothed.alpha**2)
    # Recent errors alone are a noisy unit, so they are averaged with a long-run one.
    memory = max(history.assumed.long_season, _SEASONS * m, _MIN_MEMORY)
    usual = np.nan_to_num(_usual_change(history, rows, m, memory))
    unit = np.sqrt(unit * (usual + _MIN_USUAL * unit))
    zeros = _zero_share(history, rows)
    level, common = past.mean(window), Past(history.common[None], rows)
    profile = nan_mean(common.seasonal(m, _MANY_SEASONS), trimmed=True)
    alike = Past(np.where(np.isnan(values), np.nan, history.common), rows).mean(window)
    borrowed = level * profile / np.where(alike > 0, alike, np.nan)
    # Logarithms give a median, which is far below the mean of a series that is often zero.
    apart = np.clip(smoothed.robust - smoothed.plain, -LIMIT * unit, LIMIT * unit)
    apart = apart * (1 - zeros) ** 2
    young = (seen < 2 * m) & ~np.isnan(borrowed)
    plain = smoothed.plain + np.where(young, borrowed - smoothed.plain, 0) * np.minimum(
        2 - seen / m, 1
    )
    base = np.nan_to_num(plain + apart / 2)

    lags, repeats = past.lags(m, _MANY_SEASONS), past.seasonal(m, _MANY_SEASONS)
    levels = [past.mean(window, origin - lag) for lag in lags]
    shifted = [value + level - then for value, then in zip(repeats, levels, strict=True)]
    scaled = [
        value * np.clip(level / np.where(then > 0, then, np.nan), 1 / _MAX_GROWTH, _MAX_GROWTH)
        for value, then in zip(repeats[:_SEASONS], levels, strict=False)
    ]
    latest = [past.at(origin - back) - past.at(origin - back - m) for back in (1, 2, 3)]
    guesses = [
        *(plain, borrowed, past.last(), past.mean(3), level),
        *(past.mean(count * window) for count in SPANS),
        nan_mean(past.seasonal(m, SPANS[1])),
        *(
            *repeats[:3],
            nan_mean(repeats[:_SEASONS], trimmed=True),
            nan_mean(repeats, trimmed=True),
        ),
        *(*shifted[:2], nan_mean(shifted[:_SEASONS], trimmed=True), nan_mean(shifted)),
        *(scaled[0], nan_mean(scaled, trimmed=True), repeats[0] + nan_mean(latest)),
    ]
    size = np.nan_to_num(Past(np.abs(values), rows).mean(_SEASONS * window))
    yearly, yearly_guesses = _longer_season(history, past, common, size, window)
    movements = [
        *latest[:2],
        smoothed.last_error,
        level - levels[0],
        levels[0] - levels[1],
        *yearly,
    ]
    changes = [guess - base for guess in (*guesses, *yearly_guesses)] + movements

    # A known column's effect is taken to be in proportion to the series' level, where it has one.
    reach = np.ones(len(unit)) if history.assumed.outcome == "real" else (size + base) / 2 / unit
    effects, known = known_features(
        bases, history, rows, window, partial(smoothing.follow, history, rows)
    )
    effects = [each * reach for each in (*effects, *trading_day_features(history, rows))]
    spread = np.sqrt(nan_mean([(each - base) ** 2 for each in shifted[:_SEASONS]]))
    ratios = smoothed.recent_error, smoothed.phase_error, spread * smoothed.error / unit, usual
    sizes = [np.log(np.nan_to_num(each / smoothed.error, nan=1) + _RATIO_FLOOR) for each in ratios]
    # Once a series is mature its age is only the date, whose effect a backtest cannot extrapolate.
    youth = 1 / np.sqrt(np.clip(seen, 1, max(3 * m, _MIN_MEMORY)))
    sizes += [np.log(rows.step), np.log(unit / smoothed.error), youth]
    traits = [
        *(rows.target % m, *history.positions[rows.target].T, *history.fixed[rows.series].T),
        *(size / unit, (base + unit) / (size + unit), zeros, smoothed.alpha, *sizes, *known),
    ]
    if history.factors is not None:
        traits.append(history.factors[rows.series, rows.target])
    if history.deseasonalised and m > 1:
        # Hours that follow a timetable repeat last week's, as far as those did the week before's.
        last_week, miss = (
            past.naive(7 * m) - base,
            _usual_change(history, rows, 7 * m, 2 * m) / unit,
        )
        changes += [last_week, last_week / (1 + 4 * miss**2)]
        traits.append(miss)
        # It says more of the error's size than the spread of the latest days does.
        sizes[2] = np.log(np.nan_to_num(miss, nan=1) + _RATIO_FLOOR)

    def in_units(columns: list[Floats]) -> Floats:
        return np.clip(np.column_stack(columns) / unit[:, None], -LIMIT, LIMIT)

    simple, shared = past.naive(m), smoothing.of_panel().predict(history, rows, np.maximum(seen, 1))
    pooled = shared.plain + (shared.robust - shared.plain) * (1 - zeros) ** 2 / 2
    if history.deseasonalised:
        simple = _moving_average(history, rows, smoothing.parameters[-1, 0, 0])
    return Features(
        base,
        unit,
        rows.step * 1.0,
        np.nan_to_num(in_units([-apart / 2, apart / 2, simple - base, pooled - base])),
        in_units(changes),
        np.array(effects).reshape(len(effects), len(unit)).T,
        np.column_stack(traits),
        np.column_stack(sizes),
        size,
        zeros,
        smoothed.alpha,
        seen,
    )


def _moving_average(history: History, rows: Rows, alpha: float) -> Floats:
    """Exponentially weighted, and by the factors too, since a busy period says more.

    Its memory is longer where the panel is so steady that its smoothing has a small `alpha`.
    """
    from scipy.signal import lfilter

    assert history.factors is not None
    weights = np.where(np.isnan(history.values), 0, history.factors[:, : history.periods])
    decay = max(0.5 ** (1 / (_HALF_LIFE * history.assumed.season)), 1 - alpha)
    total, count = (
        lfilter([1], [1, -decay], each)[rows.series, rows.origin - 1]
        for each in (weights * np.nan_to_num(history.values), weights)
    )
    return total / np.where(count > 0, count, np.nan)


def _usual_change(history: History, rows: Rows, lag: int, memory: int) -> Floats:
    """The mean size of the change over `lag` periods, in the latest `memory` periods."""
    changes = np.full(history.values.shape, np.nan)
    changes[:, lag:] = np.abs(history.values[:, lag:] - history.values[:, :-lag])
    return Past(changes, rows).mean(memory)


def _zero_share(history: History, rows: Rows) -> Floats:
    """The mean of the recent share and of that at the target's point of the season."""
    if history.assumed.outcome == "real":
        return np.zeros(len(rows.step))
    m, values = history.assumed.season, history.values
    past = Past(np.where(np.isnan(values), np.nan, values == 0), rows)
    shares = past.mean(max(2 * m, _MIN_MEMORY)), nan_mean(past.seasonal(m, _SEASONS))
    return np.nan_to_num(nan_mean(shares))


def _longer_season(
    history: History, past: Past, common: Past, size: Floats, window: int
) -> tuple[list[Floats], list[Floats]]:
    """What was unusual a year ago (for hours, a week ago), and the values themselves."""
    m, longer, rows = history.assumed.season, history.assumed.long_season, past.rows
    if longer == 1:
        return [], []

    def anomaly(source: Past, lag: Ints) -> Floats:
        around = [source.at(rows.target - lag + k * m) for k in (-2, -1, 1, 2)]
        return source.at(rows.target - lag) - nan_mean(around, trimmed=True)

    def movement(lag: Ints, length: int) -> Floats:
        then = past.mean(length, rows.target - lag + (length + 1) // 2)
        return then - past.mean(length, rows.origin - lag)

    groups = [past.lags(longer, 3)]
    if history.year_before is not None:
        # Christmas keeps its date, and Thanksgiving its weekday.
        lag = history.year_before[rows.target]
        groups.append([lag, lag + history.year_before[np.maximum(rows.target - lag, 0)]])
    movements = [nan_mean([movement(lag, k * window) for lag in groups[0]]) for k in (1, 3)]
    for lags in groups:
        own = [anomaly(past, lag) for lag in lags]
        movements += [
            own[0],
            nan_mean(own[1:]),
            size * nan_mean([anomaly(common, k) for k in lags]),
        ]
    return movements, [nan_mean([past.at(rows.target - lag) for lag in lags]) for lags in groups]
