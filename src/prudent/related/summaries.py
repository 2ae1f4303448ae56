"""The summaries of a related table: how each is worked out, and what it is called."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Floats
from prudent.related.durations import DAY, spoken, unit_of
from prudent.related.history import AsOf
from prudent.related.reading import Values
from prudent.tables.labels import match_labels

Statistic = Literal[
    "value",
    "latest",
    "age",
    "recency",
    "count",
    "rate",
    "pace",
    "trend",
    "total",
    "mean",
    "share",
    "change",
]


@dataclass(frozen=True)
class Summary:
    """One column that a related table adds to the cases.

    Attributes
    ----------
    window : how far back it looks. For a rate it is the unit of time, and for a pace that and the
        half-life too.
    level : the category of which a share is taken
    """

    statistic: Statistic
    column: str = ""
    window: float = np.inf
    level: str = ""

    def name(self, table: str) -> str:
        column = f"{table}.{self.column}"
        span = "" if self.window == np.inf else spoken(self.window)
        lately = f" in the last {span}" if span else ""
        match self.statistic:
            case "value":
                return column
            case "latest":
                return f"latest {column}"
            case "age":
                return f"days since {column}"
            case "recency":
                unit, length = self._unit
                limit = f", up to {self.window / length:g}" if span else ""
                return f"{unit}s since the last of the {table}{limit}"
            case "count":
                return f"{table}{lately}"
            case "rate":
                return f"{table} per {span}"
            case "pace":
                return f"recent {table} per {span}"
            case "trend":
                return f"trend in {table} over the last {span}"
            case "total" | "mean":
                return f"{self.statistic} {column}{lately}"
            case "share":
                return f"share of {table} with {self.column} {self.level}{lately}"
            case "change":
                return f"trend in {column} over the last {span}"

    def of(self, seen: AsOf, start: float, delay: float) -> Values:
        """Its value for each case. `start` is when the table's first row became known."""
        values = seen.history.values
        match self.statistic:
            case "value" | "latest":
                return seen.latest(values[self.column])
            case "age":
                return _age(seen.latest(values[self.column]), seen.times)
            case "recency":
                # Without a limit it would grow with the table, past all that was seen at fit.
                elapsed = seen.times - seen.latest(seen.history.known) + delay
                return np.round(np.minimum(elapsed, self.window) / self._unit[1], 6)
            case "count":
                return self._whole_window(seen.count(self.window), seen, start)
            case "rate":
                return self._usual_count(seen)
            case "pace":
                # Over the weight of all the time that the table has watched, in half-lives.
                watched = -np.expm1(-np.log(2) * np.maximum(seen.times - start, 0) / self.window)
                return _ratio(seen.decayed_count(self.window), watched / np.log(2))
            case "trend":
                recent = self._whole_window(seen.count(self.window), seen, start)
                return np.log((recent + 1) / (self._usual_count(seen) + 1))
            case "total":
                return self._whole_window(seen.total(self.column, self.window)[0], seen, start)
            case "mean":
                return _ratio(*seen.total(self.column, self.window))
            case "share":
                return self._share(seen, values[self.column])
            case "change":
                usual = _ratio(*seen.total(self.column, self.window))
                return seen.latest(values[self.column]) - usual

    @property
    def _unit(self) -> tuple[str, float]:
        return unit_of(min(self.window, DAY))

    def _whole_window(self, amount: Floats, seen: AsOf, start: float) -> Floats:
        """Scales up a window that the table's start cuts short, so that early cases compare."""
        watched = seen.times - start
        return np.where(watched > 0, amount / np.clip(watched / self.window, 1e-3, 1), np.nan)

    def _usual_count(self, seen: AsOf) -> Floats:
        """Rows for each window since the key's first. A lifetime's count would only grow."""
        return np.nan_to_num(seen.count(np.inf) / np.maximum(seen.since_first() / self.window, 1))

    def _share(self, seen: AsOf, values: pd.Categorical) -> Floats:
        is_level = np.append(match_labels(values.categories, [self.level]) == 0, False)
        having = seen.count(self.window, is_level[values.codes])
        return _ratio(having, seen.count(self.window))


def _ratio(total: Floats, count: Floats) -> Floats:
    return total / np.where(count > 0, count, np.nan)


def _age(dates: Floats, times: Floats) -> Floats:
    """A date that had not come yet, such as a cancellation's, may not have been known either."""
    past = np.where(dates % DAY == 0, dates + DAY <= times, dates < times)
    return np.where(past, (times - dates) / DAY, np.nan)
