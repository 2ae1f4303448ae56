"""The members as fitted at one time, and their forecasts from that time or any later one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

import numpy as np

from prudent.forecasting.covariates import Basis, learn_bases
from prudent.forecasting.features import Features, features
from prudent.forecasting.history import History, Rows
from prudent.forecasting.pooled import Pooled
from prudent.forecasting.smoothing import Smoothing
from prudent.numerics.arrays import Bools, Floats
from prudent.runtime.parallel import run_tasks

T = TypeVar("T")

NAMES = ("linear", "boosting", "smoothing", "robust smoothing", "seasonal naive")

# Training rows: so many for each value, up to a limit that grows slowly with the panel.
_REPEATS, _ROWS, _VALUES_PER_MORE_ROW, _MOST_ROWS = 8, 30_000, 20, 250_000
_OLDEST_WEIGHT = 0.2  # Against 1 for the latest row.


@dataclass(frozen=True)
class MemberForecasts:
    """As `Features`, with `means` (rows, members) in the order of `NAMES`, in units."""

    base: Floats
    unit: Floats
    means: Floats
    sizes: Floats
    level: Floats
    zeros: Floats
    alpha: Floats
    seen: Floats
    constant: Floats


@dataclass(frozen=True)
class Members:
    smoothing: Smoothing
    bases: tuple[Basis, ...]
    pooled: Pooled

    def predict(self, history: History, rows: Rows, n_jobs: int | None) -> MemberForecasts:
        return joined(history.by_series(self._predict, rows, n_jobs))

    def _predict(self, history: History, rows: Rows) -> MemberForecasts:
        found = features(self.smoothing, self.bases, history, rows)
        pooled = self.pooled.predict(found)
        return MemberForecasts(
            found.base,
            found.unit,
            np.hstack([pooled[:, :2], found.rules]),
            np.hstack([pooled[:, 2:], found.sizes]),
            *(found.level, found.zeros, found.alpha, found.seen, found.constant),
        )


def learn_members(
    histories: Sequence[History], horizon: int, seed: int, n_jobs: int | None
) -> list[Members]:
    """The members fitted on each history."""
    parts, tasks = [], []
    for history in histories:
        smoothing, bases = Smoothing.learn(history, horizon, n_jobs), learn_bases(history)
        parts.append((smoothing, bases))
        tasks.append(_pooled_fit(history, smoothing, bases, horizon, seed, n_jobs))
    fitted = run_tasks(tasks, n_jobs, label="Fitting", portable=True)
    return [Members(*part, pooled) for part, pooled in zip(parts, fitted, strict=True)]


def joined(parts: Sequence[T]) -> T:
    """Dataclasses of arrays, end to end."""
    first: Any = parts[0]
    arrays = (np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(first))
    return type(first)(*arrays)


def taken(arrays: T, rows: Bools) -> T:
    """Some rows of a dataclass of arrays."""
    whole: Any = arrays
    return type(whole)(*(getattr(whole, field.name)[rows] for field in fields(whole)))


def _pooled_fit(
    history: History,
    smoothing: Smoothing,
    bases: tuple[Basis, ...],
    horizon: int,
    seed: int,
    n_jobs: int | None,
) -> Callable[[], Pooled]:
    """Draws the training rows, whose targets all lie within the history."""
    rng, cells = np.random.default_rng(seed), np.flatnonzero(history.running)
    most = min(_ROWS + len(cells) // _VALUES_PER_MORE_ROW, _MOST_ROWS)
    count = min(len(cells) * min(horizon, _REPEATS), most)
    drawn = np.sort(rng.choice(len(cells) * horizon, count, replace=False))
    series, last = np.divmod(cells[drawn // horizon], history.periods)
    rows = Rows(series, last + 1, drawn % horizon + 1)
    usable = ~np.isnan(history.at(history.values, rows))
    if not usable.any():
        return Pooled
    rows = Rows(*(each[usable] for each in rows))
    found: Features = joined(history.by_series(partial(features, smoothing, bases), rows, n_jobs))
    y, bounds = (history.at(matrix, rows) for matrix in (history.values, history.bounds))
    weights = _OLDEST_WEIGHT ** (1 - rows.target / history.periods)
    targets = len(np.unique(rows.series * history.periods + rows.target))
    return partial(Pooled.learn, found, y, bounds, weights, targets, seed)
