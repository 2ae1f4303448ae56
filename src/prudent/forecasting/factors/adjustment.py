"""All the factors together: learning them, and the history with them divided out."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from prudent.forecasting.covariates import Basis
from prudent.forecasting.factors.common import CommonLevel
from prudent.forecasting.factors.events import Events
from prudent.forecasting.factors.responses import Responses
from prudent.forecasting.factors.seasons import Season
from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past
from prudent.numerics.arrays import Bools, Floats
from prudent.phrases import counted, listed

_MIN_FACTOR = 0.2  # A period quieter than this says too little of the level to divide by.
_MAX_EVENT = 0.25  # Nor does a day more special than this, as its effect rests on few others.
_NAMED_EVENTS = 3
_REAL_OFFSET = 20.0  # In ranges of a series. So far above zero, a factor is all but a sum.


class RowFactors(NamedTuple):
    """A forecast is (its adjusted value + `offset`) × `total` − `offset`, or 0 if `shut`.

    `known` is the factor of the known columns, times the panel's common level at the origin.
    """

    total: Floats
    known: Floats
    season: Floats
    events: Floats
    offset: Floats
    shut: Bools


@dataclass(frozen=True)
class Factors:
    """Each is None where the history shows no such effect.

    Attributes
    ----------
    offsets : for values of either sign, what is added to each series to make it positive
    """

    responses: Responses | None = None
    events: Events | None = None
    season: Season | None = None
    offsets: Floats | None = None
    level: CommonLevel | None = None

    @classmethod
    def learn(
        cls, history: History, bases: tuple[Basis, ...], holidays: str | None, n_jobs: int | None
    ) -> Self:
        found = cls(Responses.learn(history, bases, n_jobs))
        values = Adjusted(found, history, bases).history.values
        if history.assumed.outcome == "real":
            low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            offsets = np.nan_to_num(_REAL_OFFSET * (high - low) - low)
            events = Events.learn(history, values + offsets[:, None], holidays)
            return (
                cls(events=events, offsets=np.append(offsets, offsets.max())) if events else found
            )
        found = replace(found, events=Events.learn(history, values, holidays))
        found = replace(found, season=Season.learn(Adjusted(found, history, bases).history))
        return replace(found, level=CommonLevel.learn(Adjusted(found, history, bases).history))

    def notes(self) -> list[str]:
        notes = []
        if self.events:
            names = listed([repr(name) for name in self.events.names[:_NAMED_EVENTS]])
            kinds = counted(len(self.events.names), "kind")
            notes.append(f"Effects were found for {kinds} of special day, led by {names}.")
        if self.season and (shut := int(self.season.shut.any(axis=1).sum())):
            notes.append(
                f"In {shut:,} series, some times of the season never have anything. They are taken "
                "to be shut then."
            )
        return notes


class Adjusted:
    """A history as the members take it, and the factors that bring their forecasts back.

    `closed` marks the past values that are zero because the series or the whole panel was shut.
    """

    def __init__(self, factors: Factors, history: History, bases: tuple[Basis, ...]) -> None:
        shape = len(history.ids), history.width
        self.original = self.history = history
        self._known = self._events = self._season = self._level = np.broadcast_to(1.0, shape)
        self.closed = self._shut = np.broadcast_to(False, shape)
        self._offsets: Floats = np.zeros(len(history.ids))
        if not (factors.responses or factors.events or factors.season or factors.level):
            return
        assumed = history.assumed
        if factors.responses:
            self._known = factors.responses.factors(history, bases)
        if factors.events:
            self._events = factors.events.factors(history)
        if factors.season:
            self._season, self._shut = factors.season.factors(history)
            if factors.season.complete:
                daily = assumed.season if assumed.season < factors.season.cycle else 1
                assumed = replace(assumed, season=daily, long_season=1)
                history = replace(history, positions=history.positions[:, :0], deseasonalised=True)
        if factors.offsets is not None:
            self._offsets = history.own(factors.offsets)
        past, offsets = np.s_[:, : history.periods], self._offsets[:, None]
        dated = self._events[past] * self._season[past]
        self.closed = self._shut[past] & (history.values == 0)
        silent = (dated < _MIN_FACTOR) | self.closed
        silent |= np.abs(self._events[past] - 1) > _MAX_EVENT
        total = np.where(silent, np.nan, dated * self._known[past])
        if factors.level:
            self._level, shut = factors.level.factors(
                replace(history, values=history.values / total)
            )
            self.closed |= shut
            total = total * np.where(shut, np.nan, self._level)
        values = (history.values + offsets) / total - offsets
        bounds = None if history.bounds is None else (history.bounds + offsets) / total - offsets
        self.history = history.adjusted(
            assumed, values, bounds, self._known * self._events * self._season
        )

    def at(self, rows: Rows) -> RowFactors:
        cells = rows.series, rows.target
        season, events, shut = self._season[cells], self._events[cells], self._shut[cells]
        if shut.any():
            # A shop that has begun to open on Sundays is no longer shut.
            shut &= ~(Past(self.original.values, rows).seasonal(self.original.cycle, 1)[0] > 0)
        known = self._known[cells] * self._level[rows.series, rows.origin - 1]
        offsets = self._offsets[rows.series]
        total = season * events * known
        return RowFactors(total, known, season, events, offsets, shut | (total == 0))
