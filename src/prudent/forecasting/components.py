"""Splits a forecast's mean into its causes, and its spread into noise and limited data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prudent.forecasting.factors.adjustment import Adjusted
from prudent.forecasting.future import Future
from prudent.forecasting.history import History, Rows
from prudent.forecasting.members import NAMES, Members
from prudent.forecasting.outlook import Outlook
from prudent.numerics.arrays import Floats

_USUAL_PERIODS = 52


def components(outlook: Outlook, n_jobs: int | None) -> pd.DataFrame:
    """Columns that add up to the mean.

    The level, season and holidays are those of the smoother and the factors. What the other
    members add to them changes from step to step, and is kept apart as `other`.
    """
    ahead, members, mean = outlook.ahead, outlook.learnt.members, outlook.steps().mean()
    asked = outlook.old[outlook.places]
    places = np.flatnonzero(asked)[np.argsort(ahead.series[asked], kind="stable")]
    origins = np.full(len(places), ahead.history.periods)
    rows = Rows(ahead.series[places], origins, ahead.steps[places])
    names = ["level", "season", "holiday", *(column.name for column in ahead.panel.known_columns)]
    parts = np.zeros((len(mean), len(names)))
    parts[:, 0] = mean  # A new series has only a level.
    if len(places):
        usual, effects = _known_effects(members, ahead, rows, n_jobs)
        parts[places] = np.column_stack([*_calendar(members, usual, rows), *effects])
    table = pd.DataFrame(np.column_stack([parts, mean - parts.sum(axis=1)]))
    table.columns = pd.Index([*names, "other"])
    return table if members.factors.events else table.iloc[:, np.arange(table.shape[1]) != 2]


def uncertainty(outlook: Outlook) -> pd.DataFrame:
    """Standard deviations. Limited data is what the members disagree about."""
    total, doubt = outlook.steps().std(), np.full(outlook.hidden.shape, np.inf)
    if outlook.old.any():
        doubt[outlook.old] = outlook.learnt.blend.disagreement(outlook.found).reshape(
            -1, outlook.ahead.horizon
        )
    limited = np.minimum(doubt[outlook.places, outlook.ahead.steps - 1], total)
    noise = np.sqrt(total**2 - limited**2)
    return pd.DataFrame({"noise": noise, "limited_data": limited, "total": total})


def _known_effects(
    members: Members, ahead: Future, rows: Rows, n_jobs: int | None
) -> tuple[History, list[Floats]]:
    """The history with the known columns' usual values ahead, and what each loses by that in turn.

    The effects are those of the factors and the linear member, which are smooth in each column.
    """
    history = replace(ahead.history, known=ahead.history.known.copy())
    periods = history.periods

    def forecast() -> Floats:
        found = members.predict(history, rows, n_jobs)
        return found.base + found.unit * found.means[:, NAMES.index("linear")]

    means = [forecast()]
    for values, column in zip(history.known, ahead.panel.known_columns, strict=True):
        recent = pd.DataFrame(values[:, max(periods - _USUAL_PERIODS, 0) : periods].T)
        usual = recent.mode().reindex([0]).iloc[0] if column.kind == "category" else recent.median()
        values[:, periods:] = usual.to_numpy()[:, None]
        means.append(forecast())
    return history, list(-np.diff(means, axis=0))


def _calendar(members: Members, history: History, rows: Rows) -> tuple[Floats, Floats, Floats]:
    """The level, and the season's and the holidays' parts."""
    adjusted = Adjusted(members.factors, history, members.bases)
    seen = np.maximum((~np.isnan(adjusted.history.values)).sum(axis=1), 1.0)
    smoothed = members.smoothing.predict(adjusted.history, rows, seen[rows.series])
    factors = adjusted.at(rows)
    plain = smoothed.plain * factors.known
    level = plain - np.nan_to_num(smoothed.seasonal) * factors.known
    if season := members.factors.season:
        level *= history.own(season.indices).mean(axis=1)[rows.series]
    ordinary = np.where(factors.shut & (factors.events > 0), 0, plain * factors.season)
    return level, ordinary - level, (ordinary + factors.offset) * (factors.events - 1)
