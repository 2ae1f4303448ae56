"""After a recent level shift, a forecast is a mixture: the step lasts, or it wears off.

The members forecast the series with its step taken out, which gives the old level. The step is put
back in for the new level. A path keeps the new level until the step ends, and then the old one.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prudent.forecasting.backtests import Learnt
from prudent.forecasting.dependence import FactorCopula
from prudent.forecasting.future import Future
from prudent.forecasting.hidden import hidden_share, widened
from prudent.forecasting.history import History, Rows
from prudent.forecasting.members import MemberForecasts, Members, taken
from prudent.forecasting.reading.marks import Cause, recent_periods
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.levels import LEVELS, SHARES

# The shares of steps that lasted on five real panels, by their age in periods.
_AGES, _LASTED = (1, 2.5, 8), (5 / 47, 7 / 33, 16 / 19)
_OLDEST = 28  # None older was measured. Beyond it, the chance of wearing off falls as 1 / age.
_LINGERING = 3  # In periods. Those shares count a step that goes on for longer as lasting.
_MIN_COUNT = 2  # A period. A slower item's old level is too noisy to divide by.
_PARTS = 20  # A total holds so many parts of the step, or fewer if the step ends on the way.


@dataclass(frozen=True)
class RecentSteps:
    """The series that have one, in order. Pairs hold the old level, then the new.

    Attributes
    ----------
    quantiles : (2, series, steps, levels)
    chances : (series, steps), that the new level still holds
    """

    learnt: Learnt
    history: History
    series: Ints
    found: tuple[MemberForecasts, MemberForecasts]
    quantiles: Floats
    chances: Floats

    @classmethod
    def find(cls, learnt: Learnt, ahead: Future, n_jobs: int | None) -> Self | None:
        history, horizon, marks = ahead.history, ahead.horizon, ahead.panel.marks
        ages = history.start + history.periods - marks.periods
        recent = (marks.causes == Cause.LEVEL_SHIFT) & (ages <= recent_periods(history.calendar))
        recent &= np.isin(marks.series, ahead.series)
        # Files of format 2 know no level shifts, and forecast as they did.
        if not (recent.any() and learnt.members.smoothing.shifts):
            return None
        series, first = np.unique(marks.series[recent], return_index=True)
        ages, kind = ages[recent][first], history.assumed.kind
        ratios, gaps = _heights(learnt.members, history, series, ages, n_jobs)
        if not (measured := np.isfinite(ratios + gaps)).any():
            return None
        series, ages = series[measured], ages[measured]
        ratios, gaps = ratios[measured], gaps[measured]
        rows = Rows.of_windows(series, np.full(len(series), history.periods), horizon)
        old = learnt.members.predict(_without(history, series, ages, ratios, gaps), rows, n_jobs)
        new = _with_step(
            old, ages.repeat(horizon), ratios.repeat(horizon), gaps.repeat(horizon), kind.whole
        )
        quantiles = np.array([learnt.blend.quantiles(each, kind) for each in (old, new)])
        hidden = hidden_share(history, rows)
        for each in quantiles:
            each[hidden > 0] = widened(each[hidden > 0], hidden[hidden > 0])
        quantiles = np.maximum.accumulate(quantiles, axis=-1).reshape(2, len(series), horizon, -1)
        return cls(learnt, history, series, (old, new), quantiles, _chances(ages, horizon))

    def steps(self) -> Floats:
        """The mixtures' quantiles: (series, steps, levels)."""
        mixed = np.empty(self.quantiles.shape[1:])
        for (place, step), chance in np.ndenumerate(self.chances):
            mixed[place, step] = _mixed(self.quantiles[:, place, step], _pair(float(chance)))
        return mixed

    def total(self, place: int, asked: Bools) -> Floats:
        """The quantiles of one series' sum over the steps `asked`, whenever its step ends."""
        rows, kind = place * len(asked) + np.flatnonzero(asked), self.history.assumed.kind
        quantiles = self.quantiles[:, place, asked]
        old, new = (
            self.learnt.blend.total(taken(found, rows), own, len(rows), kind)[0]
            for found, own in zip(self.found, quantiles, strict=True)
        )
        gains = np.r_[0, np.abs((quantiles[1] - quantiles[0]) @ SHARES).cumsum()]
        parts = np.rint(_PARTS * gains / max(gains[-1], 1e-300)).astype(np.intp)
        ends = -np.diff(np.r_[1, self.chances[place, asked], 0])
        sums = np.maximum.accumulate(np.linspace(old, new, _PARTS + 1), axis=1)
        return _mixed(sums, np.bincount(parts, ends, _PARTS + 1).astype(float))


@dataclass(frozen=True)
class StepCopula:
    """Draws once for each path when its step ends. `within` joins the errors at either level."""

    within: FactorCopula
    recent: RecentSteps
    series: Ints

    def levels(self, draws: int, rng: np.random.Generator) -> Floats:
        levels, recent = self.within.levels(draws, rng), self.recent
        # A stream of its own leaves the other series' later draws as they would be.
        lots = np.random.default_rng(deepcopy(rng).integers(2**63))
        for place in np.flatnonzero(np.isin(recent.series, self.series)):
            lot = lots.random(draws)
            for row in np.flatnonzero(self.series == recent.series[place]):
                step = self.within.steps[row]
                pair, chance = recent.quantiles[:, place, step], recent.chances[place, step]
                old, new = (np.interp(levels[:, row], LEVELS, each) for each in pair)
                levels[:, row] = _cdf(np.where(lot < chance, new, old), pair, _pair(chance))
        return levels


def _chances(ages: Ints, horizon: int) -> Floats:
    """A step that will not last may still go on for a few periods."""
    age = ages[:, None]
    wears_off = (1 - np.interp(age, _AGES, _LASTED)) * np.minimum(_OLDEST / age, 1)
    scale = np.minimum(age, _LINGERING)
    return 1 - wears_off * (1 - (scale / (scale + np.arange(1, horizon + 1))) ** 2)


def _heights(
    members: Members, history: History, series: Ints, ages: Ints, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """Each step as a ratio or, for values of either sign, a gap, from what was expected before it.

    NaN where there is too little to measure it by.
    """
    steps = np.concatenate([np.arange(1, age + 1) for age in ages])
    rows = Rows(series.repeat(ages), (history.periods - ages).repeat(ages), steps)
    values, places = history.at(history.values, rows), np.arange(len(series)).repeat(ages)
    seen, base = ~np.isnan(values), members.predict(history, rows, n_jobs).base
    actual, expected, count = (
        np.bincount(places, np.where(seen, each, 0)) for each in (values, base, 1)
    )
    if history.assumed.outcome == "real":
        return np.ones(len(series)), (actual - expected) / np.where(count > 0, count, np.nan)
    enough = (actual > 0) & (expected > _MIN_COUNT * count * history.assumed.kind.whole)
    return actual / np.where(enough, expected, np.nan), np.zeros(len(series))


def _without(history: History, series: Ints, ages: Ints, ratios: Floats, gaps: Floats) -> History:
    since = np.arange(history.periods, 0, -1) <= ages[:, None]

    def undone(matrix: Floats) -> Floats:
        matrix, own = matrix.copy(), matrix[series]
        matrix[series] = np.where(since, (own - gaps[:, None]) / ratios[:, None], own)
        return matrix

    bounds = None if history.bounds is None else undone(history.bounds)
    return replace(history, values=undone(history.values), bounds=bounds)


def _with_step(
    old: MemberForecasts, ages: Ints, ratios: Floats, gaps: Floats, whole: bool
) -> MemberForecasts:
    # A count's noise falls only with the root of its level, and few periods measure a step.
    wider = (np.maximum(ratios, np.sqrt(ratios)) if whole else ratios) * np.sqrt(1 + 1 / ages)
    return replace(
        old,
        base=old.base * ratios + gaps,
        unit=old.unit * wider,
        means=old.means * (ratios / wider)[:, None],
        level=old.level * ratios,
        constant=old.constant * ratios + gaps,
        lumps=old.lumps * np.column_stack([np.ones(len(ratios)), ratios, ratios]),
    )


def _pair(chance: float) -> Floats:
    return np.array([1 - chance, chance])


def _cdf(values: Floats, quantiles: Floats, weights: Floats) -> Floats:
    return weights @ np.array([np.interp(values, each, LEVELS) for each in quantiles])


def _mixed(quantiles: Floats, weights: Floats) -> Floats:
    """The quantiles of a mixture whose components have these: (components, levels)."""
    knots = np.unique(quantiles)
    # A knot just under each other one keeps a mass at one value, such as zero, in its place.
    knots = np.sort(np.r_[knots, np.nextafter(knots[1:], -np.inf)])
    return np.interp(LEVELS, _cdf(knots, quantiles, weights), knots)
