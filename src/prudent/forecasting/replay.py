"""The forecasts that would have been made at past origins, with what then happened."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prudent.forecasting.backtests import Stack, outcomes
from prudent.forecasting.history import History, Rows
from prudent.forecasting.members import taken
from prudent.forecasting.panel import Panel
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.levels import LEVELS
from prudent.prediction import Prediction


@dataclass(frozen=True)
class Replayed:
    """One origin. Its rows run through the steps of one series, then of the next.

    Attributes
    ----------
    origin : the calendar's number for the first period forecast
    series : the places in the panel of the series that had begun and not ended
    rows : each row's keys, time, fixed columns and known columns
    actual : (series, steps), NaN where unknown or still to come; where `censored`, a draw from the
        forecast above the bound
    past : (every series of the panel, periods before the origin); NaN where unknown or censored
    """

    origin: int
    series: Ints
    rows: pd.DataFrame
    prediction: Prediction
    actual: Floats
    censored: Bools
    past: Floats


def replay(
    earlier: Stack,
    panel: Panel,
    history: History,
    origins: Ints,
    series: Ints,
    horizon: int,
    n_jobs: int | None,
) -> Iterator[Replayed]:
    """`origins` count the history's periods. An origin at which no series runs is left out."""
    which, when = np.nonzero(history.running[series][:, origins - 1])
    if not len(which):
        return
    every = Rows.of_windows(series[which], origins[when], horizon)
    found, kind = earlier.members.predict(history, every, n_jobs), history.assumed.kind
    past = np.where(panel.censored, np.nan, history.values)
    for origin in np.unique(every.origin):
        own = every.origin == origin
        rows = Rows(*(each[own] for each in every))
        quantiles = earlier.blend.quantiles(taken(found, own), kind)
        actual, censored = outcomes(history, rows, quantiles, int(origin))
        copula = earlier.dependence.copula(rows.series, rows.step, panel.attributes)
        yield Replayed(
            panel.start + int(origin),
            rows.series[::horizon],
            panel.table(rows.series, panel.start + rows.target, history.known),
            Prediction.of(kind.distribution(LEVELS, quantiles), copula),
            actual.reshape(-1, horizon),
            censored.reshape(-1, horizon),
            past[:, :origin],
        )
