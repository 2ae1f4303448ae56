"""Demand that stock-outs have nearly always hidden, as on promotions that always sell out.

The history then gives a lower bound and nothing else, so the forecast is given a Pareto tail.
"""

import numpy as np

from prudent.forecasting.history import History, Rows
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS

_MIN_SHARE, _MIN_PERIODS, _RECENT = 0.7, 3, 28
_TAIL = 0.35  # Demand exceeds k times what was sold with the chance k ** (-1 / _TAIL).


def hidden_share(history: History, rows: Rows) -> Floats:
    """From 0 to 1: how wholly censored the periods like each row's target have been."""
    shares = np.zeros(len(rows.step))
    if history.bounds is None:
        return shares
    periods, places = history.periods, np.arange(history.width)
    likenesses = [places >= periods - _RECENT, places % history.short_cycle]
    for known in history.known:
        middle = np.median(np.nan_to_num(known[:, :periods]), axis=1, keepdims=True)
        likenesses.append(1 + np.sign(np.nan_to_num(known - middle)))
    seen, censored = ~np.isnan(history.values), ~np.isnan(history.bounds)
    for likeness in likenesses:
        kinds = np.broadcast_to(likeness, history.known.shape[1:]).astype(np.intp)
        cells = kinds + (kinds.max() + 1) * np.arange(len(kinds))[:, None]
        count, hidden = (
            np.bincount(cells[:, :periods][each], minlength=cells.max() + 1)
            for each in (seen, censored)
        )
        own = cells[rows.series, rows.target]
        share = hidden[own] / np.maximum(count[own], _MIN_PERIODS)
        shares = np.maximum(shares, (share - _MIN_SHARE) / (1 - _MIN_SHARE))
    return shares


def widened(quantiles: Floats, shares: Floats) -> Floats:
    return quantiles + np.abs(quantiles) * ((1 - LEVELS) ** (-_TAIL * shares[:, None]) - 1)
