"""Chooses the series that a report draws, with their history and backtests."""

from dataclasses import dataclass

import numpy as np

from prudent.forecasting.backtests import Backtest
from prudent.forecasting.history import History
from prudent.forecasting.panel import Panel
from prudent.numerics.arrays import Floats, Labels
from prudent.numerics.levels import LEVELS

FAN_LEVELS = (0.025, 0.1, 0.5, 0.9, 0.975)
_FANS = 4
_HORIZONS, _SEASONS = 3, 3  # How much history is drawn before a backtest.


@dataclass(frozen=True)
class Band:
    """A forecast's quantiles at `FAN_LEVELS`: (times, levels)."""

    times: Labels
    quantiles: Floats


@dataclass(frozen=True)
class Fan:
    """One series' latest history, with one of its backtests and its forecast, where it has them."""

    series: int
    name: str
    times: Labels
    values: Floats
    backtest: Band | None
    forecast: Band | None = None


def draw_fans(
    backtest: Backtest, panel: Panel, history: History, losses: Floats
) -> tuple[tuple[Fan, ...], tuple[Fan, ...]]:
    """The largest series with their last backtest, and the worst with their worst.

    `losses` are each window's score less the naive rule's.
    """
    steps, kind = backtest.actual.shape[1], history.assumed.kind
    shown = max(_HORIZONS * steps, _SEASONS * history.assumed.season, 12)

    def fan(series: int, worst: bool) -> Fan:
        band, start = None, panel.end
        if len(own := np.flatnonzero(backtest.series == series)):
            window = own[losses[own].argmax() if worst else -1]
            start = int(backtest.origins[window])
            quantiles = kind.distribution(LEVELS, backtest.quantiles[window]).quantiles(FAN_LEVELS)
            band = Band(panel.stamps(start + np.arange(steps)).to_numpy(), quantiles)
        periods = np.arange(max(start - shown, panel.start), panel.end)
        recorded = np.where(panel.censored[series], panel.values[series], history.values[series])
        times, values = panel.stamps(periods).to_numpy(), recorded[periods - panel.start]
        return Fan(series, panel.name(series), times, values, band)

    sizes = np.nansum(np.abs(history.values[:, -shown:]), axis=1) * history.active[:, -1]
    judged, places = np.unique(backtest.series, return_inverse=True)
    means = np.bincount(places, losses) / np.bincount(places)
    worst = judged[np.argsort(-means, kind="stable")[:_FANS]]
    largest = np.argsort(-sizes, kind="stable")[:_FANS]
    return (
        tuple(fan(int(series), False) for series in largest),
        tuple(fan(int(series), True) for series in worst),
    )
