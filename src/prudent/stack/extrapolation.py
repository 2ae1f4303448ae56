"""The extra variance of a row that lies outside the training range, or has a gap that is new."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.levels import LOGITS, MEDIAN, student_quantiles

_SAMPLE_ROWS = 5000
# A column that explains nothing alone may still matter with others, or further out.
_MIN_SHARE = 0.01
_FILL_LEVELS = (np.arange(5) + 0.5) / 5
_ERROR_FREEDOM = 20  # The added error is a Student-t with tails a little heavier than normal.


@dataclass(frozen=True)
class Extrapolation:
    """A row one range outside may differ by about as much as that column moved the target within.

    `effect` is that movement as a standard deviation, and 0 for a column with no range.
    `fills` are typical values of the columns that had no gap. `one_sided` is 1 or -1 for a column
    that must raise or lower every quantile, and so can widen only one half of them at each end.
    """

    low: Annotated[Floats, Shape("coded")]
    high: Annotated[Floats, Shape("coded")]
    effect: Annotated[Floats, Shape("coded")]
    fills: Annotated[Floats, Shape("fills", "coded")] | None = None
    one_sided: Annotated[Ints, Shape("coded")] | None = None

    @classmethod
    def learn(cls, coded: Coded, y: Floats, one_sided: Ints | None = None) -> Self:
        low, high = _range(coded)
        is_number = np.array([not levels for levels in coded.levels])
        some = slice(None, None, 1 + len(y) // _SAMPLE_ROWS)
        effect = np.zeros(len(low))
        for column in np.flatnonzero(is_number & ~coded.derived & (high > low)):
            share = _explained_share(coded.values[some, column], y[some])
            effect[column] = y.std() * np.sqrt(max(share, _MIN_SHARE))
        if one_sided is not None:
            # What a gap may hide varies with the other columns, in no one direction.
            return cls(low, high, effect, None, one_sided)
        fills = np.quantile(coded.values[some], _FILL_LEVELS, axis=0, method="inverted_cdf")
        fills[:, np.isnan(coded.values.sum(axis=0))] = np.nan
        return cls(low, high, effect, np.random.default_rng(0).permuted(fills, axis=0))

    def within(self, coded: Coded) -> Self:
        """As if only these rows had been seen."""
        low, high = _range(coded)
        return replace(self, low=low, high=high, effect=self.effect * (high > low))

    def for_gaps(self, coded: Coded, mean: Callable[[Coded], Floats]) -> Floats:
        """How far each row's `mean` would move if its new gaps held typical values instead."""
        extra = np.zeros(len(coded))
        if self.fills is None:
            return extra
        rows = np.flatnonzero((np.isnan(coded.values) & ~np.isnan(self.fills[0])).any(axis=1))
        if len(rows):
            values = coded.values[rows]
            versions = np.vstack(
                [values, *(np.where(np.isnan(values), x, values) for x in self.fills)]
            )
            repeated = coded[np.tile(rows, 1 + len(self.fills))]
            means = mean(replace(repeated, values=versions)).reshape(-1, len(rows))
            extra[rows] = np.sqrt(np.mean((means[1:] - means[0]) ** 2, axis=0))
        return extra

    def widen(self, quantiles: Floats, coded: Coded) -> Floats:
        if self.one_sided is None:
            return widened(quantiles, self(coded))
        lower, upper = (
            widened(quantiles.copy(), self(coded, side * self.one_sided)) for side in (-1, 1)
        )
        return np.where(LOGITS < 0, lower, upper)

    def __call__(self, coded: Coded, ends: Ints | None = None) -> Floats:
        """The standard deviation to add to each row, from its worst column.

        Where `ends` is 1 or -1, only the upper or the lower end of that column counts.
        """
        used = self.effect > 0
        values, low, high = coded.values[:, used], self.low[used], self.high[used]
        below, above = low - values, values - high
        if ends is not None:
            below, above = below * (ends[used] <= 0), above * (ends[used] >= 0)
        ranges = np.fmax(np.fmax(below, above) / (high - low), 0).clip(max=1e6)
        # Quadratic at the edge, so that a small step outside adds little, and linear far out.
        return np.max(2 * self.effect[used] * ranges**2 / (ranges + 0.5), axis=1, initial=0)


def widened(quantiles: Floats, extra: Floats) -> Floats:
    """The quantiles (rows, levels), as if an error with this standard deviation were added."""
    if len(rows := np.flatnonzero(extra)):
        median = quantiles[rows, MEDIAN, None]
        distance = np.hypot(
            quantiles[rows] - median, extra[rows, None] * student_quantiles(_ERROR_FREEDOM)
        )
        quantiles[rows] = median + np.sign(LOGITS) * distance
    return quantiles


def _range(coded: Coded) -> tuple[Floats, Floats]:
    low, high = (
        np.nan_to_num(end.reduce(coded.values, initial=np.nan)) for end in (np.fmin, np.fmax)
    )
    return low, high


def _explained_share(values: Floats, y: Floats) -> float:
    """The correlation ratio (η²) over quantile bins of the column, less what chance gives."""
    count = int(np.clip(len(y) // 5, 2, 10))
    bins = np.ceil(pd.Series(values).rank(pct=True, na_option="top") * count).to_numpy(int)
    sizes, sums = np.bincount(bins), np.bincount(bins, y - y.mean())
    between = (sums**2 / np.maximum(sizes, 1)).sum() / (len(y) * y.var() or np.inf)
    return float(between - (np.count_nonzero(sizes) - 1) / len(y))
