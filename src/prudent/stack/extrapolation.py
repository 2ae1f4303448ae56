"""Extrapolation: the extra variance of a row that lies outside the training range."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.levels import LOGITS, MEDIAN, student_quantiles

_SAMPLE_ROWS = 5000
# A column that explains nothing alone may still matter with others, or further out.
_MIN_SHARE = 0.01
_ERROR_FREEDOM = 20  # The added error is a Student-t with tails a little heavier than normal.


@dataclass(frozen=True)
class Extrapolation:
    """A row one range outside may differ by about as much as that column moved the target within.

    `effect` is that movement as a standard deviation, and 0 for a column with no range.
    """

    low: Annotated[Floats, Shape("coded")]
    high: Annotated[Floats, Shape("coded")]
    effect: Annotated[Floats, Shape("coded")]

    @classmethod
    def learn(cls, coded: Coded, y: Floats) -> Self:
        low, high = (np.nan_to_num(end.reduce(coded.values)) for end in (np.fmin, np.fmax))
        is_number = np.array([not levels for levels in coded.levels])
        some = slice(None, None, 1 + len(y) // _SAMPLE_ROWS)
        effect = np.zeros(len(low))
        for column in np.flatnonzero(is_number & ~coded.derived & (high > low)):
            share = _explained_share(coded.values[some, column], y[some])
            effect[column] = y.std() * np.sqrt(max(share, _MIN_SHARE))
        return cls(low, high, effect)

    def __call__(self, coded: Coded) -> Floats:
        """The standard deviation to add to each row, from its worst column."""
        used = self.effect > 0
        values, low, high = coded.values[:, used], self.low[used], self.high[used]
        ranges = np.fmax(np.fmax(low - values, values - high) / (high - low), 0).clip(max=1e6)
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


def _explained_share(values: Floats, y: Floats) -> float:
    """The correlation ratio (η²) over quantile bins of the column, less what chance gives."""
    count = int(np.clip(len(y) // 5, 2, 10))
    bins = np.ceil(pd.Series(values).rank(pct=True, na_option="top") * count).to_numpy(int)
    sizes, sums = np.bincount(bins), np.bincount(bins, y - y.mean())
    between = (sums**2 / np.maximum(sizes, 1)).sum() / (len(y) * y.var() or np.inf)
    return float(between - (np.count_nonzero(sizes) - 1) / len(y))
