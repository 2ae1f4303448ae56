"""The members as fitted at one time, and their forecasts from that time or any later one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from prudent.forecasting.covariates import Basis, learn_bases
from prudent.forecasting.factors.adjustment import Adjusted, Factors, RowFactors
from prudent.forecasting.features import LIMIT, Features, features
from prudent.forecasting.history import History, Rows, sampled
from prudent.forecasting.lumps import find_lumps
from prudent.forecasting.naive import better_rule
from prudent.forecasting.pooled import Pooled
from prudent.forecasting.smoothing import Smoothing
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.runtime.parallel import run_tasks

T = TypeVar("T")

NAMES = ("linear", "boosting", "smoothing", "robust smoothing", "seasonal naive", "panel smoothing")

# Training rows: so many for each value, up to a limit that grows slowly with the panel.
_REPEATS, _ROWS, _VALUES_PER_MORE_ROW, _MAX_ROWS = 8, 30_000, 20, 250_000
_EFFORTS = {"quick": 0.3, "default": 1.0, "thorough": 4.0}  # Times that limit.
_EVENT_ERROR = 0.15  # Of an event's effect, which rests on few days.
_OLDEST_WEIGHT = 0.2  # Against 1 for the latest row.


@dataclass(frozen=True)
class Settings:
    """What a fit was asked for."""

    horizon: int
    holidays: str | None
    effort: str
    seed: int
    n_jobs: int | None


@dataclass(frozen=True)
class MemberForecasts:
    """As `Features`, with `means` (rows, members) in the order of `NAMES`, in units.

    `constant` is the value where that is certain, else NaN. `lumps` are as `find_lumps` gives.
    `factors` are those that have been multiplied back in.
    """

    base: Floats
    unit: Floats
    means: Floats
    sizes: Floats
    level: Floats
    zeros: Floats
    alpha: Floats
    seen: Floats
    constant: Floats
    lumps: Floats
    factors: Floats


@dataclass(frozen=True)
class Members:
    smoothing: Smoothing
    bases: tuple[Basis, ...]
    pooled: Pooled
    factors: Factors = field(default_factory=Factors)

    @property
    def names(self) -> tuple[str, ...]:
        """Where the factors hold the whole season, the last two members are other rules."""
        season = self.factors.season
        return (
            (*NAMES[:-2], "moving average", "seasonal rule")
            if season and season.complete
            else NAMES
        )

    def predict(self, history: History, rows: Rows, n_jobs: int | None) -> MemberForecasts:
        adjusted = Adjusted(self.factors, history, self.bases)
        found = joined(adjusted.history.by_series(self._predict, rows, n_jobs))
        found = replace(found, constant=history.constants(rows))
        found = _restored(found, adjusted.at(rows), history.assumed.kind.whole)
        if adjusted.history.deseasonalised:
            gaps = (self._rule(history, rows) - found.base) / found.unit
            found.means[:, -1] = np.nan_to_num(gaps.clip(-LIMIT, LIMIT))
        return found

    def _rule(self, history: History, rows: Rows) -> Floats:
        """A simple rule with a season of its own, as the others share the factors' errors."""
        adjusted = Adjusted(replace(self.factors, season=None, level=None), history, self.bases)
        return better_rule(adjusted.history, rows) * adjusted.at(rows).total

    def _predict(self, history: History, rows: Rows) -> MemberForecasts:
        found = features(self.smoothing, self.bases, history, rows)
        pooled = self.pooled.predict(found)
        return MemberForecasts(
            found.base,
            found.unit,
            np.column_stack([pooled[:, :2], found.rules]),
            np.hstack([pooled[:, 2:], found.sizes]),
            *(found.level, found.zeros, found.alpha, found.seen),
            np.full(len(found.base), np.nan),
            find_lumps(history, rows),
            np.ones(len(found.base)),
        )


def learn_members(histories: Sequence[History], settings: Settings) -> list[Members]:
    """The members fitted on each history."""
    parts, tasks, n_jobs = [], [], settings.n_jobs
    for history in histories:
        bases = learn_bases(history)
        factors = Factors.learn(history, bases, settings.holidays, n_jobs)
        adjusted = Adjusted(factors, history, bases).history
        smoothing = Smoothing.learn(adjusted, settings.horizon, n_jobs)
        parts.append(partial(Members, smoothing, bases, factors=factors))
        tasks.append(_pooled_fit(adjusted, smoothing, bases, settings))
    fitted = run_tasks(tasks, n_jobs, label="Fitting", portable=True)
    return [part(pooled) for part, pooled in zip(parts, fitted, strict=True)]


def joined(parts: Sequence[T]) -> T:
    """Dataclasses of arrays, end to end."""
    first: Any = parts[0]
    arrays = (np.concatenate([getattr(p, each.name) for p in parts]) for each in fields(first))
    return type(first)(*arrays)


def taken(arrays: T, rows: Bools | Ints) -> T:
    """Some rows of a dataclass of arrays."""
    whole: Any = arrays
    return type(whole)(*(getattr(whole, each.name)[rows] for each in fields(whole)))


def _restored(found: MemberForecasts, factors: RowFactors, whole: bool) -> MemberForecasts:
    """Forecasts of the adjusted history, with the factors multiplied back in."""
    total, offset = factors.total, factors.offset
    # The Poisson part of a count's variance grows with the factor, and the rest with its square.
    poisson = whole * np.clip(found.base / (np.pi / 2 * found.unit**2), 0, 1)
    unit = found.unit * np.sqrt(poisson * total + (1 - poisson) * total**2)
    unit = np.hypot(unit, _EVENT_ERROR * (factors.events - 1) * (found.base + offset))
    unit = np.maximum(unit, 0.01 * found.unit)
    return replace(
        found,
        base=(found.base + offset) * total - offset,
        unit=unit,
        means=found.means * (total * found.unit / unit)[:, None],
        factors=total,
        level=found.level * total,
        seen=np.where(factors.shut, np.inf, found.seen),
        constant=np.where(factors.shut, 0, found.constant),
        lumps=found.lumps * np.column_stack([np.ones(len(total)), total, total]),
    )


def _pooled_fit(
    history: History, smoothing: Smoothing, bases: tuple[Basis, ...], settings: Settings
) -> Callable[[], Pooled]:
    """Draws the training rows, whose targets all lie within the history."""
    horizon, seed, n_jobs = settings.horizon, settings.seed, settings.n_jobs
    values = int(history.running.sum())
    most = _EFFORTS[settings.effort] * min(_ROWS + values // _VALUES_PER_MORE_ROW, _MAX_ROWS)
    repeats = int(np.clip(np.ceil(most / values), 1, min(horizon, _REPEATS)))
    series, last, chance = sampled(history.running, most / repeats, seed)
    # Each origin's steps are spread evenly over the horizon.
    steps = ((chance[:, None] + np.arange(repeats)) * horizon / repeats).astype(np.intp)
    rows = Rows(series.repeat(repeats), last.repeat(repeats) + 1, steps.ravel() + 1)
    usable = ~np.isnan(history.at(history.values, rows))
    if not usable.any():
        return Pooled
    rows = Rows(*(each[usable] for each in rows))
    found: Features = joined(history.by_series(partial(features, smoothing, bases), rows, n_jobs))
    y, bounds = (history.at(matrix, rows) for matrix in (history.values, history.bounds))
    weights = _OLDEST_WEIGHT ** (1 - rows.target / history.periods)
    targets = len(np.unique(rows.series * history.periods + rows.target))
    return partial(Pooled.learn, found, y, bounds, weights, targets, seed)
