"""Splits forecasts into a level, a season, holidays and each known column's effect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.forecasting.backtests import Learnt
from prudent.forecasting.factors.adjustment import Adjusted
from prudent.forecasting.future import Future
from prudent.forecasting.history import Rows
from prudent.forecasting.members import Members
from prudent.forecasting.outlook import Outlook
from prudent.numerics.arrays import Floats

_USUAL_PERIODS = 52


def components(learnt: Learnt, ahead: Future, n_jobs: int | None) -> pd.DataFrame:
    """Columns that add up to the mean.

    A known column's effect is what the mean loses when that column, and those before it, keep
    their usual values. The level is what is left without the season and the holidays.
    """
    history, effects = ahead.history, {}
    mean = Outlook(learnt, ahead, n_jobs).steps().mean()
    known, periods = history.known.copy(), history.periods
    for values, column in zip(known, ahead.panel.known_columns, strict=True):
        recent = pd.DataFrame(values[:, max(periods - _USUAL_PERIODS, 0) : periods].T)
        usual = recent.mode().reindex([0]).iloc[0] if column.kind == "category" else recent.median()
        values[:, periods:] = usual.to_numpy()[:, None]
        plain = replace(ahead, history=replace(history, known=known))
        without = Outlook(learnt, plain, n_jobs).steps().mean()
        effects[column.name], mean = mean - without, without
    season, holiday = _calendar(learnt.members, ahead)
    parts = {"level": mean - season - holiday, "season": season}
    if learnt.members.factors.events:
        parts["holiday"] = holiday
    return pd.concat([pd.DataFrame(parts), pd.DataFrame(effects)], axis=1)


def _calendar(members: Members, ahead: Future) -> tuple[Floats, Floats]:
    """The season's and the holidays' parts, by the factors and the smoother's seasonal terms."""
    adjusted = Adjusted(members.factors, ahead.history, members.bases)
    order, history = np.argsort(ahead.series, kind="stable"), adjusted.history
    rows = Rows(ahead.series[order], np.full(len(order), history.periods), ahead.steps[order])
    seen = np.maximum((~np.isnan(history.values)).sum(axis=1), 1.0)
    smoothed, factors = (
        members.smoothing.predict(history, rows, seen[rows.series]),
        adjusted.at(rows),
    )
    level = smoothed.plain - np.nan_to_num(smoothed.seasonal)
    if season := members.factors.season:
        level *= season.indices.mean(axis=1)[np.minimum(rows.series, len(season.indices) - 1)]
    ordinary = np.where(factors.shut & (factors.events > 0), 0, smoothed.plain * factors.season)
    parts = np.empty((2, len(order)))
    parts[:, order] = ordinary - level, (ordinary + factors.offset) * (factors.events - 1)
    return parts[0], parts[1]
