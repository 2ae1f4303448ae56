"""The extra variance of a row outside the training range, or with a new gap or level."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from prudent.features.coded import UNSEEN, Coded
from prudent.numerics.arrays import Floats, Ints, Shape, row_blocks
from prudent.numerics.levels import LOGITS, MEDIAN, student_quantiles

_SAMPLE_ROWS = 5000
# A column that explains nothing alone may still matter with others, or further out.
_MIN_SHARE = 0.01
_FILL_LEVELS = (np.arange(5) + 0.5) / 5
_MANY_COLUMNS, _USUAL_SHARE = 100, 0.95  # From here, so many rows count as inside every range.
_ERROR_FREEDOM = 20  # The added error is a Student-t with tails a little heavier than normal.


@dataclass(frozen=True)
class Extrapolation:
    """A row one range outside may differ by about as much as that column moved the target within.

    `effect` is that movement as a standard deviation, and 0 for a column with no range.
    `fills` are typical values of the columns that had no gap. `one_sided` is 1 or -1 for a column
    that must raise or lower every quantile, and so can widen only one half of them at each end.
    `slack` is the share of a range by which a row may fall outside before it is widened at all.
    `new_level` is the standard deviation that an unseen level of each category adds.
    """

    low: Annotated[Floats, Shape("coded")]
    high: Annotated[Floats, Shape("coded")]
    effect: Annotated[Floats, Shape("coded")]
    fills: Annotated[Floats, Shape("fills", "coded")] | None = None
    one_sided: Annotated[Ints, Shape("coded")] | None = None
    slack: float = 0.0
    new_level: Annotated[Floats, Shape("coded")] | None = None

    @classmethod
    def learn(cls, coded: Coded, y: Floats, one_sided: Ints | None = None) -> Self:
        low, high = _range(coded)
        is_number = np.array([not levels for levels in coded.levels])
        some = slice(None, None, 1 + len(y) // _SAMPLE_ROWS)
        effect = np.zeros(len(low))
        ranged = np.flatnonzero(is_number & ~coded.derived & (high > low))
        for block in row_blocks(len(ranged), len(y[some])):
            shares = _explained_shares(coded.values[some, ranged[block]], y[some])
            effect[ranged[block]] = y.std() * np.sqrt(np.maximum(shares, _MIN_SHARE))
        many = len(ranged) > max(_MANY_COLUMNS, len(y) / 2)
        slack = _usual_excess(coded.values[some, ranged]) if many else 0.0
        if one_sided is not None:
            # What a gap may hide varies with the other columns, in no one direction.
            return cls(low, high, effect, None, one_sided, slack)
        fills = np.quantile(coded.values[some], _FILL_LEVELS, axis=0, method="inverted_cdf")
        fills[:, np.isnan(coded.values.sum(axis=0))] = np.nan
        return cls(low, high, effect, np.random.default_rng(0).permuted(fills, axis=0), None, slack)

    def within(self, coded: Coded) -> Self:
        """As if only these rows had been seen."""
        low, high = _range(coded)
        return replace(self, low=low, high=high, effect=self.effect * (high > low))

    def for_gaps(self, coded: Coded, mean: Callable[[Coded], Floats]) -> Floats:
        """How far each row's `mean` would move if its new gaps held typical values instead."""
        extra = np.zeros(len(coded))
        if self.fills is None:
            return extra
        gappy = np.flatnonzero((np.isnan(coded.values) & ~np.isnan(self.fills[0])).any(axis=1))
        for block in row_blocks(len(gappy), len(coded.names)) if len(gappy) else ():
            values = coded.values[rows := gappy[block]]
            versions = np.vstack(
                [values, *(np.where(np.isnan(values), x, values) for x in self.fills)]
            )
            repeated = coded[np.tile(rows, 1 + len(self.fills))]
            means = mean(replace(repeated, values=versions)).reshape(-1, len(rows))
            extra[rows] = np.sqrt(np.mean((means[1:] - means[0]) ** 2, axis=0))
        return extra

    def for_new_levels(self, coded: Coded) -> Floats:
        if self.new_level is None:
            return np.zeros(len(coded))
        return np.sqrt((coded.values == UNSEEN) @ self.new_level**2)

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
        ranges = np.fmax(np.fmax(below, above) / (high - low) - self.slack, 0).clip(max=1e6)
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


def _usual_excess(values: Floats) -> float:
    """How far nearly every row stays from the others' ranges, as a share of them.

    Among many columns each row is outside some range, so held-out errors already allow for that.
    """
    worst = np.zeros(len(values))
    for way in (-1, 1):
        ends = np.where(np.isnan(values), -np.inf, way * values)
        second, first = np.partition(ends, -2, axis=0)[-2:]
        spans = second - np.fmin.reduce(way * values)
        varied = spans > 0
        np.maximum.at(worst, ends.argmax(axis=0)[varied], (first - second)[varied] / spans[varied])
    return float(np.quantile(worst, _USUAL_SHARE))


def _explained_shares(values: Floats, y: Floats) -> Floats:
    """The correlation ratio (η²) over quantile bins of each column, less what chance gives."""
    count, (rows, columns) = int(np.clip(len(y) // 5, 2, 10)), values.shape
    ranks = pd.DataFrame(values).rank(pct=True, na_option="top").to_numpy()
    bins = ((np.ceil(ranks * count).astype(int) - 1) * columns + np.arange(columns)).ravel()
    sizes, sums = (
        np.bincount(bins, each, count * columns).reshape(count, columns)
        for each in (None, np.repeat(y - y.mean(), columns))
    )
    between = (sums**2 / np.maximum(sizes, 1)).sum(axis=0) / (rows * y.var() or np.inf)
    return between - (np.count_nonzero(sizes, axis=0) - 1) / rows
