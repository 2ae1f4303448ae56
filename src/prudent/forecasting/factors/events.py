"""The effects of holidays and of recurring dates, found by forward selection.

A day is compared with the ordinary days of its weekday in the weeks around it. Each series' effect
is shrunk towards the panel's by empirical Bayes.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse

from prudent.forecasting.factors.dates import slots, special_days
from prudent.forecasting.factors.levels import ratio, series_means
from prudent.forecasting.history import History
from prudent.forecasting.past import nan_mean
from prudent.forecasting.periods import DAY, WEEK, weekdays_of
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, random_rows, row_blocks

_NEIGHBOURS = (-3, -2, -1, 1, 2, 3)
_SEARCHED_SERIES, _MAX_EVENTS, _FITTED_YEARS = 100, 50, 8
# In standard errors. One day counts for no more than the first, so a date must stand out twice.
_MAX_SURPRISE, _HOLIDAY, _DATE, _MORE_FOR_ONE_SERIES = 4.0, 3.0, 5.0, 2.0
_OWN_EFFECT = 5.0  # So far from the panel's, a series' effect is not shrunk.


@dataclass(frozen=True)
class Events:
    """Each series' factor for each kind of day. The last row is for series that come later.

    Attributes
    ----------
    holidays : the code of a country or region
    quiet : each weekday's level beside the median weekday's, up to 1. A dip takes less from a day
        that is quiet anyway, as a holiday does from a commuter line's Sunday.
    """

    holidays: str | None
    names: tuple[str, ...]
    effects: Annotated[Floats, Shape("series", "events")]
    quiet: Annotated[Floats, Shape("series", 7)]

    def __post_init__(self) -> None:
        if len(self.names) != self.effects.shape[1] or not len(self.effects):
            raise ValueError("each event needs its effects")

    @classmethod
    def learn(cls, history: History, values: Floats, holidays: str | None) -> Self | None:
        """`values` are the history's, less other effects, and not below 0."""
        calendar = history.calendar
        if calendar.unit == "number" or not (holidays or calendar.seconds < WEEK):
            return None
        count = min(history.periods, int(_FITTED_YEARS * 366 * DAY / calendar.seconds))
        periods = history.start + np.arange(history.periods - count, history.periods)
        firsts, slot = slots(calendar, periods)
        table = special_days(calendar, periods, holidays)
        codes, names = pd.factorize(table["name"])
        if not len(names):
            return None
        marks = sparse.csc_array(
            (np.ones(len(table)), (table["slot"], codes)), (len(firsts), len(names))
        )
        own = np.split(marks.indices, marks.indptr[1:-1])
        needed = np.where(table.groupby(codes)["holiday"].first(), _HOLIDAY, _DATE)
        weekdays = weekdays_of(firsts * float(DAY)) * (calendar.seconds < WEEK)
        values, lag = values[:, -count:], history.short_cycle
        sample = values[random_rows(len(values), _SEARCHED_SERIES, 0)]
        chosen: list[int] = []

        def fitted(series: Floats) -> tuple[_Days, list[Floats]]:
            special = marks[:, chosen].sum(axis=1) > 0
            days = _Days(series, special[slot], lag, slot, weekdays)
            return days, [days.take_out(own[event]) for event in chosen]

        while len(chosen) < _MAX_EVENTS:
            days = fitted(sample)[0]
            passing = days.evidence(marks, _MAX_SURPRISE) > needed
            passing[chosen] = False
            if not passing.any():
                break
            # Of rules that share days, the one that explains most is taken.
            chosen.append(int(np.where(passing, days.evidence(marks, np.inf), -np.inf).argmax()))
        if not chosen:
            return None
        every, effects = fitted(values)
        quiet = np.vstack([every.quiet, np.median(every.quiet, axis=0)])
        return cls(holidays, tuple(names[chosen]), np.column_stack(effects), quiet)

    def factors(self, history: History) -> Floats:
        """(series, periods and horizon)"""
        periods = history.start + np.arange(history.width)
        firsts, slot = slots(history.calendar, periods)
        table = special_days(history.calendar, periods, self.holidays)
        quiet, weekdays = history.own(self.quiet), weekdays_of(firsts * float(DAY))
        factors = np.ones((len(quiet), len(firsts)))
        for name, effects in zip(self.names, history.own(self.effects).T, strict=True):
            days = table.loc[table["name"] == name, "slot"].to_numpy()
            factors[:, days] *= _on_days(effects, quiet[:, weekdays[days]])
        return factors[:, slot]


class _Days:
    """Each series' sum in each slot, and what was expected of it. Both are 0 where unknown."""

    def __init__(
        self, values: Floats, special: Bools, lag: int, slot: Ints, weekdays: Ints
    ) -> None:
        reach, periods = max(_NEIGHBOURS) * lag, values.shape[1]
        padded = np.pad(
            np.where(special, np.nan, values), ((0, 0), (reach, reach)), constant_values=np.nan
        )
        around = [padded[:, reach + k * lag :][:, :periods] for k in _NEIGHBOURS]
        blocks = row_blocks(len(values), len(around) * periods)
        expected = np.vstack([nan_mean([a[rows] for a in around], trimmed=True) for rows in blocks])
        expected = expected.clip(0)  # Trimming can leave a rounding error below it.
        known, starts = ~np.isnan(values + expected), np.flatnonzero(np.diff(slot, prepend=-1))
        self.seen, self.expected = (
            np.add.reduceat(np.where(known, each, 0), starts, axis=1) for each in (values, expected)
        )
        self.known = np.logical_or.reduceat(known, starts, axis=1)
        # Trimming lowers the mean of small counts.
        self.expected *= ratio(self.seen.sum(axis=1), self.expected.sum(axis=1))[:, None]
        self.weights = ratio(1.0, series_means(np.where(self.known, self.seen, np.nan)))[:, 0]
        self.noise = _noise(self.seen - self.expected, self.known)
        by_weekday = weekdays[:, None] == np.arange(7)
        levels = ratio(self.seen @ by_weekday, 1.0 * self.known @ by_weekday)
        quiet = ratio(levels, np.median(levels, axis=1, keepdims=True), 1)
        self.quiet, self.weekdays = np.where(quiet > 0, np.minimum(quiet, 1), 1), weekdays

    def evidence(self, marks: sparse.csc_array, most: float) -> Floats:
        """How far each kind of day stands out, in the panel or in one series."""
        seen, expected = (np.vstack([a, self.weights @ a]) for a in (self.seen, self.expected))
        known = np.vstack([self.known, self.known.any(axis=0)]) & (seen + expected > 0)
        errors = np.sqrt(seen) - np.sqrt(expected)
        errors -= known * ratio(errors.sum(axis=1), known.sum(axis=1))[:, None]
        surprises = ratio(errors, _noise(errors, known)[:, None])
        surprises = surprises.clip(-most, most)
        # A quiet weekday cannot show a dip, so it counts for less.
        telling = np.vstack([self.quiet, np.median(self.quiet, axis=0)])[:, self.weekdays]
        telling = np.where(np.abs(surprises) < _HOLIDAY, telling**2, 1)
        scores = np.abs(ratio((surprises * telling) @ marks, np.sqrt((known * telling**2) @ marks)))
        return np.maximum(scores[-1], scores[:-1].max(axis=0) - _MORE_FOR_ONE_SERIES)

    def take_out(self, days: Ints) -> Floats:
        """Expect an effect on these days. Gives each series' factor, and then the panel's."""
        seen, expected = self.seen[:, days], self.expected[:, days]
        quiet = self.quiet[:, self.weekdays[days]]
        dip = self.weights @ seen.sum(axis=1) < self.weights @ expected.sum(axis=1)
        # Quiet days say little of a dip's depth.
        shares = (quiet**4 if dip else 1) * self.known[:, days]
        top = (shares * seen).sum(axis=1)
        bottom = (shares * expected / (quiet if dip else 1)).sum(axis=1)
        panel = float(ratio(self.weights @ top, self.weights @ bottom, 1))
        apart = ratio(top, bottom, panel) - panel
        variances = ratio(self.noise**2 * (shares**2).sum(axis=1) * panel, bottom**2, np.inf)
        trust = 1 / (variances + np.median(variances) + 1e-12)
        excess = np.where(trust > 0, apart**2 - variances, 0)
        between = max(float(ratio(trust @ excess, trust.sum())), 0)
        kept = np.where(
            apart**2 > _OWN_EFFECT**2 * variances, 1, ratio(between, between + variances)
        )
        effects = panel + kept * apart
        self.expected[:, days] *= _on_days(effects, quiet)
        return np.append(effects, panel)


def _on_days(effects: Floats, quiet: Floats) -> Floats:
    return np.where(effects[:, None] < 1, np.minimum(effects[:, None] / quiet, 1), effects[:, None])


def _noise(errors: Floats, known: Bools) -> Floats:
    """Each row's standard deviation, from its mean absolute error, which events move little."""
    return np.sqrt(np.pi / 2) * ratio(np.abs(errors).sum(axis=1), known.sum(axis=1))
