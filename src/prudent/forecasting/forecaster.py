"""The model of many series."""

from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from prudent.data import Dataset, Roles
from prudent.distributions import Distribution, concatenate
from prudent.errors import PrudentError, TableError
from prudent.estimators.predictor import FitRecord, Hindcast, Predictor
from prudent.forecasting import backtests, intake
from prudent.forecasting.assumptions import Assumptions
from prudent.forecasting.backtests import Learnt
from prudent.forecasting.components import components, uncertainty
from prudent.forecasting.factors.dates import check_holidays
from prudent.forecasting.frequency import Frequency
from prudent.forecasting.future import Future, localised
from prudent.forecasting.history import History, Rows
from prudent.forecasting.judging import backtest_table, judge
from prudent.forecasting.members import Settings
from prudent.forecasting.notes import describe
from prudent.forecasting.outlook import Outlook
from prudent.forecasting.panel import Panel
from prudent.forecasting.pretrained import Pretrained
from prudent.forecasting.replay import Replayed, replay
from prudent.forecasting.verdict import ForecastVerdict
from prudent.notebook import Displayed, Listing
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.settings import Count, Seed, check_settings, check_whole
from prudent.phrases import listed
from prudent.prediction import Prediction
from prudent.runtime.threads import within_n_jobs
from prudent.tables import Schema
from prudent.tables.frames import as_frame

MAX_STEPS, MAX_FORECASTS = 1000, 2_000_000
_HISTORY_ROWS = 100_000


class Forecaster(Displayed, BaseEstimator, Predictor):
    """A calibrated distribution for each series and step ahead, from a long table.

    Parameters
    ----------
    time : str or list of str
        The column of dates or of period numbers, or the columns that together spell the time.
    series : str or list of str, optional
        The columns that together name a series. Others that never change within one are used too.
    horizon : int
        How many periods ahead to forecast.
    known : str or list of str, optional
        Columns whose future values are known, such as a price or a holiday.
    pretrained : str, optional
        A Chronos model to add as a member, such as "amazon/chronos-2", or its folder.
    holidays : str, optional
        A country or region as the `holidays` package names it, such as "DE" or "US-IL". The effects
        of its holidays and of the days round them are learnt.
    frequency : {"auto", "hour", "day", "week", "month", "quarter", "year"}
        Rows of one series and period are added together.
    season : int, optional
        The periods in a season, if not the calendar's.
    gaps : {"auto", "zero", "unknown"}
        What a period with no row means. `notes_` says which was assumed.
    outcome : {"auto", "real", "positive", "count"}
    effort : {"quick", "default", "thorough"}
        How many rows the pooled members train on.
    random_state : int
    n_jobs : int
        Threads, or -1 for all cores. It does not change the result.

    Attributes
    ----------
    outcome_ : the kind of number
    weights_ : each member's weight
    notes_ : sentences on how the table was read
    """

    reads_history: ClassVar[bool] = True

    panel_: Panel
    assumed_: Assumptions
    learnt_: Learnt
    horizon_: int
    roles_: Roles
    notes_: list[str]

    def __init__(
        self,
        time: str | list[str] | tuple[str, ...],
        series: str | list[str] | tuple[str, ...] | None = None,
        horizon: int = 1,
        known: str | list[str] | tuple[str, ...] | None = None,
        pretrained: str | None = None,
        *,
        holidays: str | None = None,
        frequency: Frequency = "auto",
        season: Count | None = None,
        gaps: Literal["auto", "zero", "unknown"] = "auto",
        outcome: Literal["auto", "real", "positive", "count"] = "auto",
        effort: Literal["quick", "default", "thorough"] = "default",
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.time = time
        self.series = series
        self.horizon = horizon
        self.known = known
        self.pretrained = pretrained
        self.holidays = holidays
        self.effort = effort
        self.frequency = frequency
        self.season = season
        self.gaps = gaps
        self.outcome = outcome
        self.random_state = random_state
        self.n_jobs = n_jobs

    @within_n_jobs
    def fit(self, X: Table, y: Any, *, censored: Any = None) -> Self:
        """Learn from rows in any order. `censored` is true where `y` is only a lower bound.

        `y` may be the name of a column of X, and `censored` a name or a formula.
        """
        check_settings(self)
        X, y, given = Roles(None).take_named(X, y, {"censored": censored})
        check_whole("horizon", self.horizon, 1, MAX_STEPS)
        if not isinstance(self.pretrained, str | None):
            raise PrudentError(f"pretrained must be one name, as text, not {self.pretrained!r}.")
        name, horizon = getattr(y, "name", None), int(self.horizon)
        panel, notes = intake.read_history(
            X,
            y,
            given["censored"],
            time=self.time,
            series=self.series,
            known=self.known,
            frequency=self.frequency,
        )
        if len(panel.values) * horizon > MAX_FORECASTS:
            raise PrudentError(
                f"{len(panel.values):,} series for {horizon:,} steps are more than "
                f"{MAX_FORECASTS:,} forecasts. Give a shorter horizon, or fewer series."
            )
        backtests.check_length(panel.values.shape[1])
        if self.holidays is not None:
            check_holidays(self.holidays, panel.calendar)
        assumed = Assumptions.learn(panel, self.outcome, self.gaps, self.season)
        history = History.of(panel, assumed, panel.end, horizon)
        pretrained = Pretrained.find(self.pretrained) if self.pretrained else None
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        settings = Settings(horizon, self.holidays, self.effort, seed, self.n_jobs)
        self.learnt_ = backtests.learn(history, settings, pretrained)
        self.panel_, self.assumed_, self.horizon_ = panel, assumed, horizon
        self.roles_ = Roles(None if name is None else str(name), time=panel.time.name)
        self.notes_ = self._notes(history, notes)
        return self

    def update(self, X: Table, y: Any, *, censored: Any = None) -> Self:
        """Take more history, with no refit. It replaces any of the same series and period."""
        X, y, given = Roles(None).take_named(X, y, {"censored": censored})
        panel, notes = intake.extend_history(self._fitted(), X, y, given["censored"])
        if self.assumed_.kind.whole and np.nanmax(panel.values % 1) > 0:
            raise PrudentError(
                "The model forecasts counts, and the new target has fractions. Mend them, or fit "
                "again on all the rows."
            )
        self.panel_ = panel
        self.notes_ = self._notes(self._history(), notes)
        return self

    def future(self) -> pd.DataFrame:
        """The series and times of the next `horizon` periods, for series that have not ended."""
        panel, horizon = self._fitted(), self.horizon_
        active = np.flatnonzero(self._history().active[:, -1])
        rows = Rows.of_windows(active, np.full(len(active), panel.end), horizon)
        return localised(panel.table(rows.series, rows.target), panel).reset_index(drop=True)

    def predict(self, future: Table = None) -> Floats:
        """The mean of each row's distribution."""
        return self.predict_dist(future).mean()

    def predict_dist(self, future: Table = None) -> Distribution:
        """A distribution for each row of series, time and known columns; by default `future()`."""
        return self.outlook(future).steps()

    def predict_total(self, future: Table = None) -> Distribution:
        """The distribution of each series' sum over its rows, in order of first appearance."""
        return self.outlook(future).totals()

    @within_n_jobs
    def components(self, future: Table = None) -> pd.DataFrame:
        """Each row's mean as a sum: `level`, `season`, any `holiday`, known columns, `other`."""
        return components(self.outlook(future), self.n_jobs)

    def uncertainty(self, X: Table = None) -> pd.DataFrame:
        """Each row's `total` standard deviation, and those of its `noise` and `limited_data`."""
        table = uncertainty(self.outlook(X))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def history(self) -> pd.DataFrame:
        """The latest rows: the series, the time, the other columns and, last, the target."""
        panel = self._fitted()
        first = max(panel.values.shape[1] - max(_HISTORY_ROWS // len(panel.values), 13), 0)
        series, places = np.nonzero(panel.listed[:, first:])
        table = panel.table(series, panel.start + first + places, panel.known)
        target = pd.Series(panel.values[series, first + places], name=self.target_name_ or "y")
        return pd.concat([table, target], axis=1)

    def verdict(self, costs: Any = None, *, total: bool = False) -> ForecastVerdict:
        """How the backtests at the fit did against the seasonal naive rule.

        With `costs`, also what their decisions cost: for each step or, with `total`, for each sum.
        """
        self._fitted()
        facts = self.target_name_, self.weights_, self.horizon_
        return judge(self.learnt_.backtest, self.panel_, self._history(), costs, total, *facts)

    def backtests(self) -> pd.DataFrame:
        """The verdict's forecasts, each with its `origin`, `step`, `actual` and `naive` value."""
        return backtest_table(self._fitted(), self.learnt_.backtest, self.assumed_.kind)

    def record(self) -> FitRecord:
        keys = [*intake.as_names(self.series, "series"), *self.schema_.names]
        facts = self.roles_, self.assumed_.kind, self.schema_, keys
        return FitRecord(*facts, notes=self.notes_, reads_history=True)

    def prediction(self, X: Table = None) -> Prediction:
        """The rows' distributions, with a copula that joins their steps and series."""
        return self.outlook(X).prediction()

    def as_observed(self, data: Dataset) -> Dataset:
        """The rows after the history, as an export often repeats it."""
        return data.take(self._fitted().periods_of(self.frame(data.inputs)) >= self.panel_.end)

    def hindcast(self, data: Dataset) -> Hindcast:
        """Forecasts of later rows, a horizon at a time, each from all the rows before it."""
        frame, later = self.frame(data.inputs), copy(self)
        periods = self._fitted().periods_of(frame)
        origins, left = np.zeros(len(frame), dtype=np.intp), np.ones(len(frame), dtype=bool)
        blocks, beliefs, rules = [], [], []
        while left.any():
            due = left & (periods < later.panel_.end + self.horizon_)
            # Rows beyond a gap are refused by the forecast, which says why.
            rows = np.flatnonzero(due if due.any() else left)
            outlook = later.outlook(frame.iloc[rows])
            if pd.MultiIndex.from_arrays([outlook.places, periods[rows]]).has_duplicates:
                noun = self.panel_.calendar.noun
                raise TableError(f"Several rows share a series and a {noun}. Add them up first.")
            origins[rows], left[rows] = later.panel_.end, False
            blocks.append(rows)
            beliefs.append(outlook.steps())
            rules.append(outlook.baselines(self.n_jobs))
            if left.any():
                censored = None if data.censored is None else data.censored[rows]
                later.update(frame.iloc[rows], data.target[rows], censored=censored)
        order = np.argsort(np.concatenate(blocks))
        baselines = {name: concatenate([each[name] for each in rules])[order] for name in rules[0]}
        return Hindcast(Prediction.of(concatenate(beliefs)[order]), baselines, origins)

    def replay(
        self, origins: int, *, every: int = 1, series: ArrayLike | None = None
    ) -> Iterator[Replayed]:
        """The forecasts from the latest origins, oldest first, each with what then happened.

        The origins are `every` periods apart, and the last is that many before the history ends.
        They come from the model that the backtests judge, which saw nothing past the first of
        them, so there may be fewer than asked. A pretrained member takes no part. `series` are
        places in `panel_`; by default all.
        """
        panel, earlier = self._fitted(), self.learnt_.earlier
        check_whole("origins", origins, 1)
        check_whole("every", every, 1)
        if earlier is None:
            raise PrudentError("This model's file holds nothing to replay. Fit it again.")
        starts = np.arange(panel.end - every, earlier.end - 1, -every)[:origins][::-1] - panel.start
        places = np.arange(len(panel.values)) if series is None else np.unique(series)
        return replay(earlier, panel, self._history(), starts, places, self.horizon_, self.n_jobs)

    @property
    def target_name_(self) -> str | None:
        return self.roles_.target

    @property
    def outcome_(self) -> str:
        return self.assumed_.outcome

    @property
    def schema_(self) -> Schema:
        """The time and the known columns, as `read_table` takes them."""
        return Schema((*self.panel_.time_columns, *self.panel_.known_columns))

    @property
    def weights_(self) -> dict[str, float]:
        return self.learnt_.weights

    def description(self) -> dict[str, Any]:
        """Its own parts of what `prudent show` prints."""
        return {
            "outcome": self.assumed_.kind.describe(),
            "notes": [
                f"The horizon is {self.horizon_}.",
                *self.notes_,
                "The file holds this history.",
                *self.verdict().sentences(),
            ],
            "members": self._members(),
        }

    def check_state(self) -> None:
        series = self.learnt_.backtest.series
        if (
            len(self.learnt_.members.bases) != len(self.panel_.known)
            or not 0 < self.horizon_ <= MAX_STEPS
        ):
            raise ValueError("the members do not match the history")
        if not (len(series) and series.min() >= 0 and series.max() < len(self.panel_.values)):
            raise ValueError("the backtests do not match the history")
        if not set(self.learnt_.dependence.groupings) <= set(self.panel_.attributes):
            raise ValueError("the groups of series do not match the history")

    def _fitted(self) -> Panel:
        if "panel_" not in vars(self):
            raise NotFittedError("This Forecaster is not fitted yet. Call fit first.")
        return self.panel_

    def _notes(self, history: History, reading: list[str]) -> list[str]:
        return [*describe(self.panel_, history, reading), *self.learnt_.members.factors.notes()]

    def _history(self) -> History:
        return History.of(self.panel_, self.assumed_, self.panel_.end, self.horizon_)

    @within_n_jobs
    def outlook(self, future: Table = None) -> Outlook:
        """What `predict_dist` and `predict_total` share, for a caller that wants both."""
        panel = self._fitted()
        if future is None and panel.known_columns:
            names = listed([repr(column.name) for column in panel.known_columns])
            raise TableError(f"The forecasts need {names}. Add them to the rows of future().")
        frame = self.future() if future is None else as_frame(future, rows=True)
        ahead = Future.of(panel, self.assumed_, frame, self.horizon_)
        return Outlook(self.learnt_, ahead, self.n_jobs)

    def _members(self) -> list[dict[str, Any]]:
        return [{"name": name, "weight": weight} for name, weight in self.weights_.items()]

    def _display(self) -> Iterator[str | Listing]:
        fitted = "panel_" in vars(self)
        yield f"{self!r}, {'fitted' if fitted else 'not fitted yet'}."
        if fitted:
            yield from self.notes_
            yield Listing.of("Members", self._members(), bars="weight")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
