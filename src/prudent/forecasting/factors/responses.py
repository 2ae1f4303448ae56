"""Log-linear responses to the known columns, such as a price's elasticity or a promotion's lift.

The regression is on departures from each series' local level, by reweighted least squares. The
panel's slopes are refined for groups of series and then for each, by ridge regressions whose
penalties are cross-validated over stretches of time.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.forecasting.covariates import Basis
from prudent.forecasting.factors.levels import (
    expected_values,
    moving_sum,
    precisions,
    ratio,
    series_means,
)
from prudent.forecasting.history import History, Rows
from prudent.numerics.arrays import Floats, Ints, Shape

_REWEIGHTINGS, _FOLDS = 3, 4
_LEVEL_PERIODS, _LEVEL_SEASONS = 21, 4
_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1)  # In typical periods.
_MIN_GAIN = 0.005
_MAX_CELLS, _MIN_PERIODS, _MAX_TERMS = 1_000_000, 120, 40
_COUNT_OFFSET, _OFFSET = 2.0, 0.05  # So that zeros have a logarithm; the second is of the mean.
_MAX_LOG_FACTOR = 4.0


@dataclass(frozen=True)
class Responses:
    """Each series' slopes, and its usual terms. The last row is for series that come later."""

    slopes: Annotated[Floats, Shape("series", "terms")]
    usual: Annotated[Floats, Shape("series", "terms")]

    @classmethod
    def learn(cls, history: History, bases: tuple[Basis, ...], n_jobs: int | None) -> Self | None:
        terms = len(_terms(bases, history.take(slice(1))))
        if history.assumed.outcome == "real" or not terms:
            return None
        count = len(history.ids)
        every = Rows.of_windows(history.ids, np.full(count, history.periods), 1)
        usual = pd.DataFrame(np.vstack(history.by_series(partial(_usual, bases), every, n_jobs)))
        usual = usual.reindex(range(count + 1)).fillna(usual.median()).fillna(0)
        found = cls(np.zeros((count + 1, terms)), usual.to_numpy())
        periods = max(_MAX_CELLS // count, _MIN_PERIODS)
        for _ in range(_REWEIGHTINGS):
            parts = history.by_series(partial(found._moments, bases, periods), every, n_jobs)
            found = cls(_slopes(np.concatenate(parts), history.groups), found.usual)
        return found if found.slopes.any() else None

    def factors(self, history: History, bases: tuple[Basis, ...]) -> Floats:
        """(series, periods and horizon)"""
        logs = np.zeros(history.known.shape[1:])
        slopes, usual = history.own(self.slopes), history.own(self.usual)
        for place, term in enumerate(_terms(bases, history)):
            logs += slopes[:, place, None] * np.nan_to_num(term - usual[:, place, None])
        return np.exp(np.clip(logs, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR))

    def _moments(self, bases: tuple[Basis, ...], periods: int, history: History, _: Rows) -> Floats:
        """Sums of products of the terms and the working response: (series, folds, terms + 1)²."""
        recent = slice(max(history.periods - periods, 0), history.periods)
        values, factors = history.values[:, recent], self.factors(history, bases)[:, recent]
        cycle, whole = history.short_cycle, history.assumed.kind.whole
        length = max(_LEVEL_PERIODS, _LEVEL_SEASONS * cycle) // cycle * cycle
        means = expected_values(values, factors, length)
        means *= ratio(_by_phase(np.nan_to_num(values), cycle), _by_phase(means, cycle))
        offset = _COUNT_OFFSET if whole else _OFFSET * series_means(values)
        errors = np.log(ratio(np.nan_to_num(values) + offset, means + offset, 1))
        working = np.log(factors) + errors * ratio(means + offset, means)
        terms = np.array([term[:, recent] for term in _terms(bases, history)])
        terms = np.where(np.isnan(terms), self.usual[history.ids].T[:, :, None], terms)
        columns, weights = np.concatenate([terms, [working]]), means * precisions(means, whole)
        columns -= ratio(moving_sum(columns * weights, length), moving_sum(weights, length))
        if cycle > 1:
            columns -= ratio(_by_phase(columns * weights, cycle), _by_phase(weights, cycle))
        columns = (columns * np.sqrt(weights)).transpose(1, 0, 2)
        folds = np.array_split(columns, _FOLDS, axis=2)
        moments = np.stack([fold @ fold.transpose(0, 2, 1) for fold in folds], axis=1)
        return moments / values.shape[1]


def _terms(bases: tuple[Basis, ...], history: History) -> list[Floats]:
    """Each column's basis, and its first term a period earlier, for a dip after a promotion."""
    terms: list[Floats] = []
    for basis, values in zip(bases, history.known, strict=True):
        own = basis.expand(values)
        terms += own
        terms += [np.hstack([first[:, :1], first[:, :-1]]) for first in own[:1]]
    return terms[:_MAX_TERMS]


def _usual(bases: tuple[Basis, ...], history: History, _: Rows) -> Floats:
    terms = _terms(bases, history)
    return np.column_stack([pd.DataFrame(t[:, : history.periods].T).median() for t in terms])


def _by_phase(matrix: Floats, cycle: int) -> Floats:
    """For each period, the sum over all periods of its phase."""
    sums = np.stack([matrix[..., phase::cycle].sum(axis=-1) for phase in range(cycle)], axis=-1)
    return sums[..., np.arange(matrix.shape[-1]) % cycle]


def _slopes(moments: Floats, groupings: list[Ints]) -> Floats:
    """From `_moments`, each series' slopes and then the panel's."""
    count, terms = len(moments), moments.shape[-1] - 1
    whole = moments.sum(axis=1, keepdims=True)
    # The last fit is on every fold, and the others each leave one out.
    training = np.concatenate([whole - moments, whole], axis=1)
    sizes = np.diag(whole.mean(axis=(0, 1)))[:-1]
    unit = np.diag(np.where(sizes > 1e-12, sizes, 1e12)) / _MIN_PERIODS
    slopes, panel = np.zeros((count, _FOLDS + 1, terms)), np.zeros(terms)

    def loss(trial: Floats) -> float:
        signed = np.concatenate([-trial[:, :-1], np.ones((count, _FOLDS, 1))], axis=2)
        return float(np.einsum("sfi,sfij,sfj->", signed, moments, signed))

    own = [np.arange(count)] if count > 1 else []
    for level, groups in enumerate([np.zeros(count, dtype=np.intp), *groupings, *own]):
        grams, rest = training[..., :-1, :-1], training[..., :-1, -1:]
        rest = rest - grams @ slopes[..., None]
        grams, rest = (_group_sums(each, groups) for each in (grams, rest))
        trials = (np.linalg.solve(grams + p * unit, rest)[groups, ..., 0] for p in _PENALTIES)
        best = min((slopes + trial for trial in trials), key=loss)
        if loss(best) < (1 - _MIN_GAIN) * loss(slopes):
            slopes = best
        if not level:
            panel = slopes[0, -1]
    return np.vstack([slopes[:, -1], panel])


def _group_sums(array: Floats, groups: Ints) -> Floats:
    sums = np.zeros((groups.max() + 1, *array.shape[1:]))
    np.add.at(sums, groups, array)
    return sums
