"""Exponential smoothing of every series: of its values, and robustly of their logarithms."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from prudent.forecasting.history import History, Rows
from prudent.numerics.arrays import Floats, Shape, random_rows

_N = np.nan
_START = (0.2, 0.0, 0.0, 0.1, 1.0)
_ALPHAS = (0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_TRENDS = ((0, 0), (0, 1), (0.02, 0.995), (0.05, 0.97), (0.15, 0.9))  # beta and phi
_SEASONS = ((0, 0), (0, 0.5), (0, 1), (0.1, 0.6), (0.1, 1), (0.2, 1), (0.35, 1), (0.6, 1), (0.9, 1))
_SWEEP = [
    *((alpha, _N, _N, _N, _N) for alpha in _ALPHAS),
    *((_N, beta, phi, _N, _N) for beta, phi in _TRENDS),
    *((_N, _N, _N, gamma, share) for gamma, share in _SEASONS),
]
_FITTED_PERIODS, _FITTED_SEASONS = 1500, 20  # Older values say little about today's parameters.
_MIN_ERRORS = 10  # Beyond its first season: a series with fewer takes the others' parameters.
_POOLED_SERIES = 200
_PULL = 4.0  # In Akaike's units: what noisy counts pay for a parameter that is not the panel's.
_LOG_OFFSET = 0.05  # Of a series' first positive value, so that zeros have a logarithm.
_PRIOR_ERRORS = 3  # The weight of the panel's typical error in a series' own.
_MIN_COUNT_ERROR = 0.25  # That of rounding.


class Smoothed(NamedTuple):
    """For each row: both forecasts, the sizes of past errors as `smooth` gives them, and alpha."""

    plain: Floats
    robust: Floats
    error: Floats
    recent_error: Floats
    phase_error: Floats
    last_error: Floats
    seasonal: Floats
    alpha: Floats


@dataclass(frozen=True)
class Smoothing:
    """Each series' parameters for both smoothers. The last row is for series that come later.

    A short series' error starts from `relative_error` times its level or, at 0, `typical_error`.
    `shifts` is as `smooth` takes it, and false in files of format 2.
    """

    parameters: Annotated[Floats, Shape("series", 2, 5)]
    relative_error: float
    typical_error: float
    shifts: bool = False

    def __post_init__(self) -> None:
        if not len(self.parameters):
            raise ValueError("smoothing needs parameters")

    @classmethod
    def learn(cls, history: History, horizon: int, n_jobs: int | None) -> Self:
        every = Rows.of_windows(history.ids, np.full(len(history.ids), history.periods), 1)
        seen = (~np.isnan(history.values)).sum(axis=1)
        fitted = np.flatnonzero(seen >= history.assumed.season + _MIN_ERRORS)
        sample = history.take(fitted[random_rows(len(fitted), _POOLED_SERIES, 0)])
        shared = _search(horizon, np.array([_START] * 2), sample, together=True)[0]
        parts = history.by_series(partial(_search, horizon, shared), every, n_jobs)
        found = np.tile(shared, (len(seen) + 1, 1, 1))
        found[fitted] = np.concatenate(parts)[fitted]
        level, error = _filter(history.values, history, found[:, 0], False, True, every)[:, :2].T
        sizes = np.fmax.reduce(np.abs(history.values), axis=None, initial=0)
        if not (varied := (error > 0) & (level != 0)).any():
            return cls(found, 0.5, float(sizes) or 1.0, True)
        relative = np.median(error[varied] / np.abs(level[varied]))
        return cls(found, float(min(relative, 1)), float(np.median(error[varied])), True)

    def predict(self, history: History, rows: Rows, seen: Floats) -> Smoothed:
        """`seen` is how many values each row's series had by its origin."""
        parameters = history.own(self.parameters)
        values, offsets = _logarithms(history)
        plain, error, recent, phase, last, seasonal = _filter(
            history.values, history, parameters[:, 0], False, self.shifts, rows
        ).T
        # A series may so far have had values only where its factors hide them.
        plain = np.nan_to_num(plain)
        robust = np.nan_to_num(
            _filter(values, history, parameters[:, 1], True, self.shifts, rows)[:, 0]
        )
        if offsets is not None:
            robust = offsets[rows.series] * np.expm1(np.clip(robust, 0, 100))
        # The prior matters to a short series, and keeps the error of a constant one above 0.
        prior = np.where(plain != 0, self.relative_error * np.abs(plain), self.typical_error / seen)
        share = (_PRIOR_ERRORS / (seen - 1 + _PRIOR_ERRORS)) ** 2
        error = (1 - share) * error + share * prior
        kind = history.assumed.kind
        if kind.whole:
            error = np.hypot(np.where(plain != 0, error, 0), _MIN_COUNT_ERROR)
        plain = np.maximum(plain, kind.bounds[0])
        return Smoothed(
            plain, robust, error, recent, phase, last, seasonal, parameters[rows.series, 0, 0]
        )

    def of_panel(self) -> Self:
        """With the panel's parameters for every series."""
        return replace(self, parameters=self.parameters[-1:])

    def follow(self, history: History, rows: Rows, matrix: Floats) -> Floats:
        """The plain smoother's forecasts of another matrix, seen only where the target was."""
        parameters = history.own(self.parameters)[:, 0]
        seen = np.where(np.isnan(history.values), np.nan, matrix[:, : history.periods])
        return _filter(seen, history, parameters, False, False, rows)[:, 0]


def _logarithms(history: History) -> tuple[Floats, Floats | None]:
    """The values for the robust smoother and, if those are logarithms, each series' offset."""
    values = history.values
    if history.assumed.outcome == "real":
        return values, None
    first = values[np.arange(len(values)), (values > 0).argmax(axis=1)]
    offsets = np.where(first > 0, _LOG_OFFSET * first, 1)
    offsets = np.maximum(offsets, history.assumed.kind.whole)
    return np.log1p(values / offsets[:, None]), offsets


def _search(
    horizon: int, start: Floats, history: History, _: Rows | None = None, *, together: bool = False
) -> Floats:
    """Both smoothers' parameters: for the series `together`, or in one sweep for each."""
    from prudent.forecasting.kernels import search

    season, lead = history.assumed.season, horizon // 2 + 1
    recent = slice(-max(_FITTED_PERIODS, _FITTED_SEASONS * season), None)
    moves = np.array([(_N,) * 5, *_SWEEP * (2 if together else 1)])
    pull = _PULL if history.assumed.kind.whole and not together else 0.0
    found = np.tile(start, (1 if together else len(history.ids), 1, 1))
    for robust, values in enumerate([history.values, _logarithms(history)[0]]):
        blocks = np.split(np.ascontiguousarray(values[:, recent]), len(found))
        for ys, best in zip(blocks, found[:, robust], strict=True):
            search(ys, season, bool(robust), lead, moves, best, pull)
    return found


def _filter(
    values: Floats, history: History, parameters: Floats, robust: bool, shifts: bool, rows: Rows
) -> Floats:
    from prudent.forecasting.kernels import smooth

    out, season = np.full((len(rows.step), 6), np.nan), history.assumed.season
    origins, steps = (np.ascontiguousarray(each, np.int64) for each in rows[1:])
    edges = np.searchsorted(rows.series, np.arange(len(values) + 1))
    for series, own in enumerate(map(slice, edges[:-1], edges[1:])):
        y, p = np.ascontiguousarray(values[series]), np.ascontiguousarray(parameters[series])
        smooth(y, season, p, robust, shifts, 1, origins[own], steps[own], out[own])
    return out
