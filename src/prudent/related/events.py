"""Makes cases and labels from a log of events alone: each entity, at several cut-off times."""

import math
import re
from dataclasses import dataclass
from typing import Literal, Self, cast

import numpy as np
import pandas as pd

from prudent.errors import PrudentError, TableError
from prudent.numerics.arrays import Floats, Labels
from prudent.related.durations import DAY, duration, spoken, unit_of
from prudent.related.history import History
from prudent.related.reading import OpenTable, as_dates, instants
from prudent.tables import Column

EVENTS = "events"
"""The log's name among the related tables."""

Aggregate = Literal["count", "any", "sum"]

MAX_CASES = 150_000
_MAX_CUTOFFS, _OVERLAPPING_CUTOFFS = 12, 6
# One cut-off to learn from, and two later ones to be judged on.
_FORWARD_CUTOFFS = 3
_LATE_SHARE = 1 / 3
_STRAY_SHARE = 0.001


@dataclass(frozen=True)
class Label:
    """What is predicted of an entity: an aggregate of its events in the next `within`."""

    aggregate: Aggregate
    column: str | None
    within: float

    def __post_init__(self) -> None:
        if not 0 < self.within < np.inf or (self.aggregate == "sum") != bool(self.column):
            raise ValueError("a label needs a length of time, and a sum needs a column")

    @classmethod
    def parse(cls, target: str, within: str) -> Self:
        found = re.fullmatch(r"(count|any)\(\s*\)|sum\((.+)\)", target.strip())
        if not found:
            raise PrudentError(
                f'With --entity the target is "count()", "any()" or "sum(COLUMN)", not {target!r}.'
            )
        if not (length := duration(within, "--within")):
            raise PrudentError("--within must be longer than nothing, such as 90d.")
        return cls(cast(Aggregate, found[1] or "sum"), found[2] and found[2].strip(), length)

    @property
    def name(self) -> str:
        return f"{self.aggregate}({self.column or ''})"


class EventLog:
    """A log's events by entity, at the times at which they happened."""

    def __init__(self, table: OpenTable, entity: str, time: Column, label: Label) -> None:
        self.entity, self.time, self.label = entity, time, label
        summed = [Column(label.column, "number")] if label.column else []
        keys, values = table.keys([entity]), table.values([time, *summed])
        self._history = History.of(keys, values.pop(time.name), values)
        times = self._history.known
        if not len(times):
            raise TableError(f"No row of the log has both {entity!r} and {time.name!r}.")
        first_rows = pd.Series(keys.codes).drop_duplicates().loc[lambda codes: codes >= 0]
        self._names = table.cells([entity])[0].iloc[first_rows.sort_values().index]
        self._check_ends(times)
        self._first, self._last = self._clock(np.array([times.min(), times.max()]))
        self._whole_days = is_whole_days(time, times)
        self._unit = DAY if self._whole_days else unit_of(label.within)[1]
        if label.within % self._unit:
            raise PrudentError(
                f"{time.name!r} holds dates with no time of day, so --within must be whole days."
            )

    def cutoffs(self) -> tuple[Floats, bool]:
        """Times whose labels the log holds whole, and whether folds can go forward over them.

        Forward cut-offs are a label's length apart, so each label is known by the next cut-off.
        """
        within, unit = self.label.within, self._unit
        # With times of day, the last day may have been exported before it was over.
        end = self._last // unit * unit + (unit if self._whole_days else 0)
        room = end - within - self._first
        if room < max(unit, within / 4):
            raise TableError(
                f"The log covers {spoken((end - self._first) // unit * unit)}, which is too short "
                f"to show both a past and the {spoken(within)} after it. Give a shorter --within, "
                "or a longer log."
            )
        apart = int(room // within)
        if apart >= _FORWARD_CUTOFFS:
            # Of very many, an even spread over the log.
            steps = np.arange(0, apart, math.ceil(apart / _MAX_CUTOFFS)) * within
        else:
            # Late ones, whose past is most like that of the cases to come.
            steps = np.unique(
                np.linspace(0, room * _LATE_SHARE, _OVERLAPPING_CUTOFFS) // unit * unit
            )
        return (end - within - steps)[::-1], apart >= _FORWARD_CUTOFFS

    def now(self, as_of: object) -> Floats:
        """The one cut-off for new predictions: as stated, or the day after the log's last."""
        if as_of is None:
            return np.array([(self._last // self._unit + 1) * self._unit])
        stated = instants(self.time, pd.Series([as_of], name="--as-of"))
        if np.isnan(stated[0]):
            raise PrudentError(f"--as-of takes a date such as 2024-01-31, not {as_of!r}.")
        return self._clock(stated)

    def judged_at(self, as_of: object) -> Floats:
        """The one cut-off at which to judge a model: as stated, or the last with whole labels."""
        last = self.cutoffs()[0][-1:]
        if as_of is not None and self.now(as_of) > last:
            latest = as_dates(self.time, self._instants(last))[0]
            raise TableError(
                f"The log ends within {spoken(self.label.within)} of {as_of}, so the outcomes are "
                f"not known yet. Give an --as-of up to {latest:%Y-%m-%d}."
            )
        return last if as_of is None else self.now(as_of)

    def cases(self, cutoffs: Floats, *, labelled: bool, seed: int | None = None) -> pd.DataFrame:
        """A row for each entity at each cut-off after its first event; with a seed, a sample."""
        history = self._history
        active = np.flatnonzero(np.diff(history.starts))
        starts, ends = self._instants(cutoffs), self._instants(cutoffs + self.label.within)
        place, cutoff = np.nonzero(history.known[history.starts[active]][:, None] < starts)
        if not len(place):
            raise TableError("The log has no event before that time. Give a later --as-of.")
        if seed is not None and len(place) > MAX_CASES:
            kept = np.sort(np.random.default_rng(seed).permutation(len(place))[:MAX_CASES])
            place, cutoff = place[kept], cutoff[kept]
        keys = active[place]
        cases = {
            self.entity: self._names.array[keys],
            self.time.name: as_dates(self.time, starts[cutoff]),
        }
        if labelled:
            cases[self.label.name] = self._labels(keys, starts[cutoff], ends[cutoff])
        return pd.DataFrame(cases)

    def _labels(self, keys: Labels, starts: Floats, ends: Floats) -> Labels:
        labels = np.zeros(len(keys))
        # Across a change of the clocks, one window is an hour longer than another.
        for length in np.unique(ends - starts):
            alike = np.flatnonzero(ends - starts == length)
            for cases, seen in self._history.blocks(keys[alike], ends[alike]):
                column = self.label.column
                found = seen.total(column, length)[0] if column else seen.count(length)
                labels[alike[cases]] = found
        if self.label.aggregate == "sum":
            return labels.round(9)  # a refund that cancels a sale leaves exactly 0
        return labels > 0 if self.label.aggregate == "any" else labels.astype(np.int64)

    def _check_ends(self, times: Floats) -> None:
        """One mistyped year would give every entity a long stretch with no events."""
        strays = max(1, int(_STRAY_SHARE * len(times)))
        if len(times) < 20:
            return
        low, high = np.partition(times, [strays, -strays - 1])[[strays, -strays - 1]]
        for time, distance in (times.max(), times.max() - high), (times.min(), low - times.min()):
            if distance > max(self.label.within, (high - low) / 2):
                stray, first, last = as_dates(self.time, np.array([time, low, high]))
                raise TableError(
                    f"The log has an event on {stray:%Y-%m-%d}, but nearly all of them are from "
                    f"{first:%Y-%m-%d} to {last:%Y-%m-%d}. Correct or remove the stray rows."
                )

    def _clock(self, times: Floats) -> Floats:
        return local_clock(self.time, times)

    def _instants(self, clock: Floats) -> Floats:
        return instants(self.time, pd.Series(clock.astype(np.int64).astype("datetime64[us]")))


def local_clock(column: Column, times: Floats) -> Floats:
    """What the clocks of the column's zone show at these times."""
    return as_dates(column, times).tz_localize(None).asi8.astype(float)


def is_whole_days(column: Column, times: Floats) -> bool:
    return not (local_clock(column, times[~np.isnan(times)]) % DAY).any()
