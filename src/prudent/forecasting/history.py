"""A panel as the members see it. Each period's entries depend on no later value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prudent.forecasting.assumptions import Assumptions
from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import DAY, WEEK, Calendar
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.runtime.parallel import run_tasks
from prudent.tables import Column

T = TypeVar("T")
V = TypeVar("V", bound=np.generic)

LONG_SEASON = 25
"""In periods. A series cannot learn so many seasonal terms as it goes."""

_MAX_GROUPINGS = 6
# A series has ended after a silence this many times its longest, and of at least two weeks.
_SILENCES, _MIN_SILENCE = 3, 2 * WEEK
_TASK_CELLS, _TASK_ROWS = 400_000, 30_000


class Rows(NamedTuple):
    """Forecasts to make, sorted by series and origin: after `origin` periods, `step` ahead."""

    series: Ints
    origin: Ints
    step: Ints

    @classmethod
    def of_windows(cls, series: Ints, origin: Ints, horizon: int) -> "Rows":
        steps = np.tile(np.arange(1, horizon + 1), len(series))
        return cls(np.repeat(series, horizon), np.repeat(origin, horizon), steps)

    @property
    def target(self) -> Ints:
        return self.origin + self.step - 1


@dataclass(frozen=True)
class History:
    """Matrices of series by periods. Those known ahead run one horizon further.

    Attributes
    ----------
    ids : each series' place in the panel
    values : with gaps filled as assumed, and censored values replaced by their expectation
    bounds : the lower bound of each censored value, else NaN; None if there are none
    active : whether the series has started and not ended
    common : the panel's mean ratio of a value to the mean of the season up to it; (periods,)
    positions, trading_days, year_before : from the `Calendar`
    start : the calendar's number for the first period
    groupings : for each column that splits the series into groups, coarsest first, their groups
    factors : what the values have been divided by, if they have
    deseasonalised : whether those hold the whole season
    """

    assumed: Assumptions
    ids: Ints
    values: Floats
    bounds: Floats | None
    active: Bools
    common: Floats
    fixed: Floats
    known: Floats
    categorical: tuple[bool, ...]
    positions: Floats
    trading_days: Floats
    year_before: Ints | None
    calendar: Calendar
    start: int
    groupings: dict[str, Ints]
    factors: Floats | None = None
    deseasonalised: bool = False

    @classmethod
    def of(cls, panel: Panel, assumed: Assumptions, end: int, horizon: int) -> Self:
        """The history before the calendar's period `end`."""
        panel, count = panel.spanning(panel.start, end + horizon), end - panel.start
        values, censored = panel.values[:, :count].copy(), panel.censored[:, :count]
        calendar, periods = panel.calendar, np.arange(panel.start, panel.end)
        active = _active(~np.isnan(values), _MIN_SILENCE / calendar.seconds)
        if assumed.gaps == "zero":
            values[np.maximum.accumulate(active, axis=1) & ~panel.listed[:, :count]] = 0
        values, bounds = np.maximum(values, assumed.kind.bounds[0]), None
        if censored.any():
            from prudent.forecasting.kernels import fill_censored

            # With nothing in stock, sales say nothing of demand.
            values[censored & (values == assumed.kind.bounds[0])] = np.nan
            bounds = np.where(censored, values - 0.5 * assumed.kind.whole, np.nan)
            values = np.maximum(values, fill_censored(values, bounds, assumed.season))
        known = [_filled(*pair) for pair in zip(panel.known_columns, panel.known, strict=True)]
        return cls(
            assumed,
            np.arange(len(values)),
            values,
            bounds,
            active,
            _common_ratios(values, assumed),
            _fixed(panel),
            np.array(known).reshape(panel.known.shape),
            tuple(column.kind == "category" for column in panel.known_columns),
            calendar.positions(periods),
            calendar.trading_days(periods),
            calendar.year_before(periods) if calendar.unit == "day" else None,
            calendar,
            panel.start,
            _groupings(panel),
        )

    @property
    def periods(self) -> int:
        return self.values.shape[1]

    @property
    def width(self) -> int:
        """The periods for which the known columns are held."""
        return self.known.shape[2]

    @property
    def cycle(self) -> int:
        """The periods after which the values most resemble themselves: for hours, a week."""
        week = self.assumed.long_season
        hourly = self.calendar.seconds < DAY and 1 < week <= self.periods
        return week if hourly else self.assumed.season

    @property
    def short_cycle(self) -> int:
        """The cycle, or 1 where it is so long that neighbouring periods say more of each other."""
        return self.cycle if self.cycle < LONG_SEASON or self.calendar.seconds < DAY else 1

    @property
    def groups(self) -> list[Ints]:
        return list(self.groupings.values())

    @property
    def running(self) -> Bools:
        """Where a series is active and has had a value. One that begins out of stock has none."""
        return self.active & np.logical_or.accumulate(~np.isnan(self.values), axis=1)

    def adjusted(
        self, assumed: Assumptions, values: Floats, bounds: Floats | None, factors: Floats
    ) -> Self:
        common = _common_ratios(values, assumed)
        return replace(
            self, assumed=assumed, values=values, bounds=bounds, common=common, factors=factors
        )

    def before(self, cut: int) -> Self:
        return replace(self._select(slice(None), slice(cut)), common=self.common[:cut])

    def take(self, series: Ints | slice) -> Self:
        return self._select(series, slice(None))

    def own(self, learnt: NDArray[V]) -> NDArray[V]:
        """Each series' row of what a fit learnt. The last row is for series that came later."""
        return learnt[np.minimum(self.ids, len(learnt) - 1)]

    def at(self, matrix: Floats | Bools | None, rows: Rows) -> Floats:
        """A matrix's entries for the rows' targets: NaN for those still to come."""
        if matrix is None:
            return np.full(len(rows.step), np.nan)
        found = matrix[rows.series, np.minimum(rows.target, self.periods - 1)]
        return np.where(rows.target < self.periods, found, np.nan)

    def constants(self, rows: Rows) -> Floats:
        """The value of each row's series if it had never changed by the origin, else NaN."""
        seen = ~np.isnan(self.values)
        first = self.values[np.arange(len(seen)), seen.argmax(axis=1)]
        changed = seen & (self.values != first[:, None])
        until = np.where(changed.any(axis=1), changed.argmax(axis=1), self.periods)
        return np.where(rows.origin <= until[rows.series], first[rows.series], np.nan)

    def by_series(
        self, function: Callable[["History", Rows], T], rows: Rows, n_jobs: int | None
    ) -> list[T]:
        """The function's results for blocks of whole series, on threads or a cluster."""
        used, first, places = np.unique(rows.series, return_index=True, return_inverse=True)
        size = max(1, min(_TASK_CELLS // self.periods, _TASK_ROWS * len(used) // len(places)))
        tasks, edges = [], [*first[::size], len(places)]
        for block, (start, stop) in enumerate(pairwise(edges)):
            part = Rows(places[start:stop] % size, rows.origin[start:stop], rows.step[start:stop])
            tasks.append(partial(function, self.take(used[block * size :][:size]), part))
        return run_tasks(tasks, n_jobs, portable=True)

    def _select(self, series: Ints | slice, periods: slice) -> Self:
        return replace(
            self,
            ids=self.ids[series],
            values=self.values[series, periods],
            bounds=None if self.bounds is None else self.bounds[series, periods],
            active=self.active[series, periods],
            fixed=self.fixed[series],
            known=self.known[:, series, periods],
            groupings={name: groups[series] for name, groups in self.groupings.items()},
            factors=None if self.factors is None else self.factors[series, periods],
        )


def sampled(cells: Bools, count: float, seed: int) -> tuple[Ints, Ints, Floats]:
    """The series and periods of about so many of these cells, and a uniform number for each.

    Each cell has its own lot, so a change to one series leaves the others' sample as it was.
    """
    share = min(count / max(cells.sum(), 1), 1)
    lots = np.random.default_rng(seed).random(cells.shape)
    series, periods = np.nonzero(cells & (lots < share))
    return series, periods, lots[series, periods] / share


def _active(observed: Bools, least: float) -> Bools:
    now = np.arange(observed.shape[1], dtype=np.int32)
    last = np.maximum.accumulate(np.where(observed, now, -1), axis=1)
    intervals = np.ones_like(last)
    intervals[:, 1:] = np.where(last[:, :-1] >= 0, np.diff(last), 1)
    longest = np.maximum.accumulate(intervals, axis=1)
    return (last >= 0) & (now - last <= np.maximum(_SILENCES * longest, int(least)))


def _common_ratios(values: Floats, assumed: Assumptions) -> Floats:
    """Each series counts in units of its own mean so far."""
    season, ratios = assumed.season, np.full(values.shape[1], np.nan)
    if assumed.outcome == "real" or not 1 < season < values.shape[1]:
        return ratios
    sums, counts = np.nan_to_num(values).cumsum(axis=1), (~np.isnan(values)).cumsum(axis=1)
    usable = (counts[:, season:] - counts[:, :-season] == season) & (sums[:, season:] > 0)
    weights = np.divide(counts[:, season:], sums[:, season:], np.zeros(usable.shape), where=usable)
    means = (weights * (sums[:, season:] - sums[:, :-season])).sum(axis=0) / season
    latest = (weights * np.nan_to_num(values[:, season:])).sum(axis=0)
    np.divide(latest, means, out=ratios[season:], where=means > 0)
    return ratios


def _groupings(panel: Panel) -> dict[str, Ints]:
    """Each way of splitting the series once, the keys' first."""
    found: dict[bytes, tuple[str, Ints]] = {}
    for name, labels in panel.attributes.items():
        codes, levels = pd.factorize(labels, use_na_sentinel=False)
        if 1 < len(levels) <= len(labels) / 2:
            found.setdefault(codes.tobytes(), (name, codes))
    return dict(sorted(list(found.values())[:_MAX_GROUPINGS], key=lambda pair: pair[1].max()))


def _fixed(panel: Panel) -> Floats:
    """The fixed columns as numbers, and the keys too where series share them."""
    columns = [column for column in panel.fixed_columns if column.kind != "text"]
    coded = [
        column.array(pd.Series(values)) if values.dtype == object else values
        for column in columns
        for values in [panel.attributes[column.name]]
    ]
    coded += [pd.factorize(panel.attributes[key])[0] for key in panel.keys if panel.keys[1:]]
    return np.array(coded, dtype=float).reshape(len(coded), len(panel.values)).T


def _filled(column: Column, values: Floats) -> Floats:
    """A known column without gaps, since a gap on just the days without sales would be a leak."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) == 1 and column.kind != "category":  # a flag that is blank when off
        return np.nan_to_num(values)
    if not (low < high).any():  # the same for every series, as a holiday is
        values = np.broadcast_to(low, values.shape)
    if len(distinct) and (column.kind == "category" or set(distinct) <= {0, 1}):
        return np.where(np.isnan(values), distinct[counts.argmax()], values)
    return pd.DataFrame(values.T).ffill().to_numpy().T
