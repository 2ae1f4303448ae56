"""The categories of a sample's rows, and each row's earlier outcomes in the same categories."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import listed
from prudent.validation.splits import ordered_times

_MAX_NUMBERS = 60  # whole numbers with no more values, such as hours or weeks, are a category
_ROWS_PER_LEVEL = 2  # with fewer, a column is more like an identifier
_KEY_COLUMNS = 5
_MIN_FOUND = 0.2  # the share of rows that must have an earlier value for it to make a rule
_CYCLES = 4, 7, 12, 24, 52  # of quarters, days, months, hours and weeks
_REGULAR = 0.8  # periods are a step apart at least this often
_YEARS = 1000, 3000


class Earlier(NamedTuple):
    """A value or a class's code for each row of the sample, and NaN where there is none."""

    words: str
    values: Floats


class _Lag(NamedTuple):
    """Lags of one `family` compete to make one rule. A `length` of 0 is the period before."""

    family: str
    words: str
    length: float


class LaggedOutcomes:
    """Reads every batch, as the period before a sampled row is seldom in the sample.

    `codes` holds, for each of the `columns` that is a category, the sample's codes from 0.
    """

    def __init__(self, sample: EvalSet, columns: list[str]) -> None:
        self._levels = {n: v for n in columns if (v := _levels(sample.data[n])) is not None}
        self.codes = {name: self._coded(sample, name) for name in self._levels}
        self._latest: dict[tuple[tuple[str, ...], _Lag], Floats] = {}
        if sample.time is None or not sample.learns_rules:
            return
        times = ordered_times(sample.time)
        self._periods = pd.Index(times.drop_duplicates().sort_values())
        self._dated = pd.api.types.infer_dtype(times) in ("datetime64", "datetime", "date")
        self._times = self._numbers(sample.time)
        periods = pd.factorize(self._times)[0]
        self.codes = {n: c for n, c in self.codes.items() if (pd.factorize(c)[0] != periods).any()}
        if len(distinct := np.unique(self._times)) > 1:
            self._step = float(np.median(np.diff(distinct)))
            self._stamped = self._dated and _are_stamps(distinct, self._step)
            self._latest = {
                (key, lag): np.array([[-np.inf], [np.nan]]) * np.ones(len(sample))
                for key in self._keys(sample, periods)
                for lag in self._lags()
                if lag.length < np.ptp(distinct)
            }

    def add(self, cases: EvalSet) -> None:
        """Note a batch's outcomes."""
        if not self._latest:
            return
        distinct, ranks = np.unique(self._numbers(cases.time), return_inverse=True)
        outcome, span = cases.codes if cases.of_classes else cases.outcome, len(distinct)
        for key in dict.fromkeys(key for key, _ in self._latest):
            cells = self._series(key, [self._coded(cases, name) for name in key]) * span + ranks
            order = np.argsort(cells, kind="stable")
            start = self._series(key, [self.codes[name] for name in key]) * span
            for lag in (lag for each, lag in self._latest if each == key):
                before = self._times - max(lag.length - self._step / 2, 0)
                at = np.searchsorted(cells[order], start + np.searchsorted(distinct, before)) - 1
                rows, latest = order[at], self._latest[key, lag]
                found = np.array([distinct[ranks[rows]], outcome[rows]])
                better = (at >= 0) & (cells[rows] >= start) & (found[0] >= latest[0])
                latest[:, better] = found[:, better]

    def earlier(self) -> list[list[Earlier]]:
        """The candidates of each family, once every batch has been added."""
        families: dict[str, list[Earlier]] = {}
        for (key, lag), (_, values) in self._latest.items():
            if np.mean(~np.isnan(values)) >= _MIN_FOUND:
                words = f"{lag.words} for the same {listed(key)}" if key else lag.words
                families.setdefault(lag.family, []).append(Earlier(words, values))
        return list(families.values())

    def _coded(self, cases: EvalSet, name: str) -> Ints:
        """Gaps and levels that the sample lacks share the code 0."""
        return self._levels[name].get_indexer(pd.Index(cases.data[name], dtype=object)) + 1

    def _series(self, key: tuple[str, ...], codes: list[Ints]) -> Ints:
        shape = [len(self._levels[name]) + 1 for name in key]
        return np.ravel_multi_index(codes, shape) if key else np.zeros(1, dtype=np.intp)

    def _keys(self, sample: EvalSet, periods: Ints) -> Iterator[tuple[str, ...]]:
        """Sets of columns that may name a series, from those that vary within a period."""
        cells = {n: len(np.unique(c * len(periods) + periods)) for n, c in self.codes.items()}
        varying = [name for name in cells if cells[name] > periods.max() + 1]
        varying.sort(key=lambda name: (sample.data[name].dtype.kind in "iuf", -cells[name]))
        for size in range(3):
            yield from combinations(varying[:_KEY_COLUMNS], size)
        if varying[2:]:
            yield tuple(varying[:3])

    def _lags(self) -> Iterator[_Lag]:
        if not self._stamped:
            yield _Lag("period", "last period's outcome", 0)
        step, year = self._step, "last year's outcome"
        if self._dated:
            # Where days are told apart, 52 weeks keep the day of the week.
            lags = [_Lag("year", year, 365.25 if step >= 28 else 364)]
            lags += [
                _Lag("cycle", "last week's outcome", 7),
                _Lag("cycle", "yesterday's outcome", 1),
            ]
        elif step < 1 and _YEARS[0] < self._times.min() < _YEARS[1]:
            lags = [_Lag("year", year, 1)]
        else:
            lags = [_Lag("cycle", f"the outcome {n} periods earlier", n * step) for n in _CYCLES]
        yield from (lag for lag in lags if lag.length > 1.5 * step)

    def _numbers(self, time: pd.Series | None) -> Floats:
        """Dates as days, numbers as they are, and other times by their order."""
        times = ordered_times(pd.Series(time))
        if self._dated:
            since = pd.to_datetime(times, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
            return since.dt.total_seconds().to_numpy() / 86_400
        numeric = times.dtype.kind in "iuf"
        return np.asarray(times if numeric else self._periods.searchsorted(times), dtype=float)


def _are_stamps(days: Floats, step: float) -> bool:
    """Whether these are moments of events, not periods. The last one's outcome is then not in."""
    quarter_hours = days * 96
    if np.allclose(quarter_hours, quarter_hours.round(), rtol=0, atol=1e-4):
        return False
    return bool(np.isclose(np.diff(days), step, rtol=0.1, atol=0).mean() < _REGULAR)


def _levels(cells: pd.Series) -> pd.Index | None:
    levels = pd.Index(cells.dropna().unique(), dtype=object)
    most = len(cells) // _ROWS_PER_LEVEL
    if cells.dtype.kind in "iuf" and (len(levels) > _MAX_NUMBERS or any(v % 1 for v in levels)):
        return None
    return levels if cells.dtype.kind != "M" and 1 < len(levels) <= most else None
