"""The rows to be forecast: their place after the history, and their status."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from prudent.data.targets import require
from prudent.distributions.flags import Flag, Reason
from prudent.errors import TableError, warn
from prudent.forecasting.assumptions import Assumptions
from prudent.forecasting.blend import STEADY_VALUES
from prudent.forecasting.history import History
from prudent.forecasting.panel import Panel
from prudent.forecasting.periods import HOUR
from prudent.forecasting.reading.entries import Entries
from prudent.forecasting.reading.marks import Cause, recent_periods
from prudent.numerics.arrays import Ints
from prudent.tables.frames import find_column
from prudent.tables.labels import UNKNOWN

_AMPLE_SEASONS = 3


@dataclass(frozen=True)
class Future:
    """`panel` and `history` include these rows' known columns, and any new series among them."""

    panel: Panel
    history: History
    series: Ints
    steps: Ints
    horizon: int

    @classmethod
    def of(cls, panel: Panel, assumed: Assumptions, frame: pd.DataFrame, horizon: int) -> Self:
        if not len(frame):
            raise TableError("There are no rows to forecast. future() makes them.")
        periods = panel.calendar.periods(times := panel.times_of(frame))
        require(
            frame[find_column(panel.time.name, frame.columns)],
            (periods >= panel.end) & (periods < panel.end + horizon),
            f"the forecasts run from {panel.words(panel.end)} to "
            f"{panel.words(panel.end + horizon - 1)}. For later times, first give the periods in "
            "between (update in Python, forecast --load --save in the shell), or fit a longer "
            "horizon.",
        )
        ahead, series = panel.with_series(frame, periods)
        none = np.full(len(frame), np.nan)
        rows = Entries(series, times, none, none > 0, panel.known_in(frame))
        ahead = ahead.with_rows(rows)[0]
        # The days of one week may differ, and are averaged as those of the history were.
        finer = len(np.unique(times)) > len(np.unique(periods))
        for column, given, values in zip(panel.known_columns, rows.known, ahead.known, strict=True):
            mean = values[series, periods - panel.start]
            if not finer and (np.abs(given - mean) > 1e-9 * np.abs(given)).any():
                warn(
                    f"Rows of one series and {panel.calendar.noun} differ in {column.name!r}, and "
                    "share one forecast. To compare plans, forecast each in its own call."
                )
        history = History.of(ahead, assumed, panel.end, horizon)
        return cls(ahead, history, series, periods - panel.end + 1, horizon)

    def reasons(self, backtested_steps: int) -> list[Reason]:
        """Why each row's forecast may deserve a look."""
        panel, values = self.panel, self.history.values
        seen = (~np.isnan(values)).sum(axis=1)
        steady = (np.fmin.reduce(values, 1) == np.fmax.reduce(values, 1)) & (seen >= STEADY_VALUES)
        ended = (seen > 0) & ~self.history.active[:, -1]
        of_series = [
            (Flag.SHORT_HISTORY, seen == 0, "new series, forecast from similar ones"),
            (Flag.SHORT_HISTORY, (seen > 0) & (seen < self._enough(seen)), "short history"),
            (Flag.STALE_SERIES, ended, "the series seems to have ended"),
            (Flag.STALE_SERIES, steady, "the series has never varied"),
        ]
        for cause in Cause:
            marked = panel.marks.recent(cause, panel.start + self.history.periods, panel.calendar)
            of_series.append((cause.flag, np.isin(np.arange(len(values)), marked), cause.words))
        far = self.steps > backtested_steps
        return [
            *(Reason(flag, found[self.series], words) for flag, found, words in of_series),
            Reason(Flag.BEYOND_BACKTESTS, far, "further ahead than the backtests"),
            *self._unusual_plans(),
        ]

    def _enough(self, seen: Ints) -> float:
        """A season of values or, where most series have far more, enough to learn it from."""
        season = self.history.assumed.season
        ample = max(_AMPLE_SEASONS * season, recent_periods(self.panel.calendar))
        return max(season, STEADY_VALUES, min(ample, float(np.median(seen)) / 2))

    def _unusual_plans(self) -> Iterator[Reason]:
        periods = self.history.periods
        for column, known in zip(self.panel.known_columns, self.panel.known, strict=True):
            past, given = known[:, :periods], known[self.series, periods + self.steps - 1]
            low, high = (pick.reduce(past, axis=None) for pick in (np.fmin, np.fmax))
            if column.kind == "category":
                yield Reason(
                    Flag.UNSEEN_LEVEL, given == UNKNOWN, f"unseen category in {column.name}"
                )
                continue
            flag = low == high and np.isnan(past[self.panel.listed[:, :periods]]).any()
            yield Reason(Flag.NEW_GAP, np.isnan(given) & ~flag, f"{column.name} is missing")
            outside = ((given < low) | (given > high)) & ~flag
            yield Reason(Flag.OUTSIDE_RANGE, outside, f"{column.name} outside the training range")


def localised(table: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """The table with its times in their zone: no row for an hour skipped, two for one repeated."""
    name, zone = panel.time.name, panel.time.zone
    if not zone:
        return table

    def in_zone(summer: bool, skipped: str) -> pd.DataFrame:
        times = table[name].dt.tz_localize(zone, np.full(len(table), summer), skipped)
        return table.assign(**{name: times})

    if panel.calendar.seconds > HOUR:
        return in_zone(True, "shift_forward")
    first, second = in_zone(True, "NaT"), in_zone(False, "NaT")
    both = pd.concat([first, second[second[name] != first[name]]]).dropna(subset=name)
    return both.sort_index(kind="stable")
