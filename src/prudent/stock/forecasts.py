"""A forecaster's demand for the items of a stock table: the steps ahead, and past periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from prudent.distributions.flags import Flag, Reason
from prudent.errors import TableError
from prudent.forecasting.forecaster import Forecaster
from prudent.forecasting.outlook import Outlook
from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import DAY, weekdays_of
from prudent.formulas.columns import require
from prudent.numerics.arrays import Bools, Floats, Ints, Table
from prudent.phrases import counted, listed
from prudent.prediction import Prediction
from prudent.stock.reading import MAX_PERIODS
from prudent.tables import Column
from prudent.tables.frames import match_column


@dataclass(frozen=True)
class Ahead:
    """The forecasts for the rows of a stock table.

    Attributes
    ----------
    series : each item's place in `panel`; past its end if the sales never name the item
    rows : (items, steps), places among the outlook's rows; -1 where there is no forecast
    """

    outlook: Outlook
    series: Ints
    rows: Ints

    @classmethod
    def of(cls, model: Forecaster, stock: pd.DataFrame, future: Table) -> Self:
        outlook = model.outlook(future)
        panel, ahead = outlook.ahead.panel, outlook.ahead
        series = _places(panel, stock)
        rows = np.full((max(len(panel.values), series.max() + 1), ahead.steps.max()), -1)
        rows[ahead.series, ahead.steps - 1] = np.arange(len(ahead.series))
        if (rows[series] < 0).all():
            raise TableError(
                f"No row of the stock table names a series that is forecast, such as "
                f"{panel.name(ahead.series[0])}. Spell {listed(panel.keys)} as the sales do."
            )
        return cls(outlook, series, rows[series])

    @property
    def panel(self) -> Panel:
        return self.outlook.ahead.panel

    @property
    def forecast(self) -> Bools:
        """Which items have a forecast."""
        return self.rows.max(axis=1) >= 0

    def steps_of(self, dates: pd.Series) -> Ints:
        """The step, from 0, in which each date falls. One that is past, or blank, is the first."""
        panel = self.panel
        today = panel.start + self.outlook.ahead.history.periods
        if panel.time.kind != "date":
            raise TableError(
                "stock.due_on needs sales whose time is dates. List stock.due by step."
            )
        seconds = np.rint(Column(str(dates.name), "date").array(dates) * DAY)
        known = ~np.isnan(seconds)
        steps = np.zeros(len(dates), dtype=np.intp)
        calendar, times = panel.calendar, panel.calendar.local(seconds[known])
        # A calendar takes a week's date for its last day, but a Monday is its first.
        if calendar.noun == "week" and weekdays_of(calendar.labels(np.array([today])))[0] == 0:
            times -= calendar.label
        steps[known] = calendar.periods(times) - today
        require(steps < MAX_PERIODS, f"{dates.name} is too far ahead.", dates.to_frame())
        return np.maximum(steps, 0)

    def check_steps(self, needed: Ints) -> None:
        given = np.logical_and.accumulate(self.rows >= 0, axis=1).sum(axis=1)
        lacking = np.flatnonzero(self.forecast & (given < needed))
        if len(lacking):
            item = lacking[0]
            raise TableError(
                f"The order for {self.panel.name(self.series[item])} needs a forecast of "
                f"{counted(int(needed[item]), 'step')}, and the future has no row for step "
                f"{given[item] + 1}. Give every step, as future() does."
            )

    def prediction(self, items: Ints) -> Prediction:
        """Of each item's steps in turn. A step with no row is taken as the item's first."""
        rows = self.rows[items]
        return self.outlook.prediction(np.where(rows < 0, rows[:, :1], rows).ravel())

    def reasons(self, needed: Ints) -> Iterator[Reason]:
        """Each item's first doubt in the steps that it needs, or why it has no forecast."""
        belief, steps = self.outlook.steps(), np.arange(self.rows.shape[1])
        marked = (self.rows >= 0) & (belief.flags[self.rows] > 0) & (steps < needed[:, None])
        first = np.where(marked.any(axis=1), self.rows[range(len(marked)), marked.argmax(1)], -1)
        doubts = np.where(first >= 0, belief.status[first], "")
        for words in np.unique(doubts[first >= 0]):
            yield Reason(Flag(int(belief.flags[first[doubts == words][0]])), doubts == words, words)
        known = self.series < len(self.panel.values)
        ended = "not forecast: its sales have ended, or it has no future"
        yield Reason(Flag.STALE_SERIES, ~self.forecast & known, ended)
        yield Reason(Flag.SHORT_HISTORY, ~known, "not forecast: the sales never name this item")


class PastPeriod(NamedTuple):
    """One period of a replay, for some items.

    Attributes
    ----------
    draws : (items, steps, draws), from the forecast made before the period
    sales : (items, periods), the history before it; NaN where unknown or out of stock
    demand : in the period. Where it is not `seen`, or is `censored`, it is drawn from the forecast.
    """

    draws: Floats
    sales: Floats
    demand: Floats
    seen: Bools
    censored: Bools


class Past:
    """The latest periods, as they looked beforehand, of the `series` that ran in the first."""

    def __init__(self, model: Forecaster, series: Ints, periods: int) -> None:
        self._origins = list(model.replay(periods, series=series))
        self.kept = np.isin(series, self._origins[0].series if self._origins else [])
        self._series = series[self.kept]

    def __len__(self) -> int:
        return len(self._origins)

    def periods(self, draws: int, rng: np.random.Generator) -> Iterator[PastPeriod]:
        for origin in self._origins:
            places = pd.Index(origin.series).get_indexer(self._series)
            running = places >= 0  # A series that has ended since is forecast to sell nothing.
            paths = demand_paths(origin.prediction, len(origin.series), draws, rng)[places]
            paths[~running] = 0
            actual = np.where(running, origin.actual[places, 0], 0)
            seen = ~np.isnan(actual)
            yield PastPeriod(
                paths,
                origin.past[self._series],
                np.where(seen, np.maximum(actual, 0), paths[:, 0, 0]),
                seen,
                origin.censored[places, 0] & running & seen,
            )


def demand_paths(
    prediction: Prediction, items: int, draws: int, rng: np.random.Generator
) -> Floats:
    """Joint draws of shape (items, steps, draws). Returns are not demand, so none is negative.

    Each step's draws are its evenly spaced quantiles, in the order that the copula gives (a Latin
    hypercube). So little of an order is left to chance.
    """
    assert prediction.copula
    order = np.argsort(np.ascontiguousarray(prediction.copula.levels(draws, rng).T), axis=1)
    paths = np.empty(order.shape)
    quantiles = prediction.belief().quantiles((np.arange(draws) + 0.5) / draws)
    np.put_along_axis(paths, order, np.maximum(quantiles, 0), axis=1)
    return paths.reshape(items, -1, draws)


def _places(panel: Panel, stock: pd.DataFrame) -> Ints:
    for key in panel.keys:
        if match_column(key, stock.columns) is None:
            raise TableError(
                f"The stock table lacks the column {key!r}. It needs a row for each item, named by "
                f"{listed(panel.keys)} as in the sales."
            )
    keys = stock[[match_column(key, stock.columns) for key in panel.keys]]
    wider, series = panel.with_series(keys, np.zeros(len(stock), dtype=np.intp))
    repeated = pd.Series(series).duplicated().to_numpy()
    require(
        ~repeated,
        f"the stock table has {wider.name(series[repeated.argmax()])} for a second time. Add its "
        "rows together, or tell them apart with another series column.",
        stock,
    )
    return series
