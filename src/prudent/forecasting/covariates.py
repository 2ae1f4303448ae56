"""Features of the columns that are known ahead: how the target's differ from the recent ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.forecasting.history import History, Rows
from prudent.forecasting.past import Past, nan_mean
from prudent.numerics.arrays import Floats, Shape

_KNOTS = (0.25, 0.5, 0.75, 0.92)  # Quantiles at which a number's effect may bend.
_VALUES_TO_BEND, _MAX_BENT, _MAX_LEVELS = 12, 4, 10

SPANS = (4, 13, 52)
"""The seasons over which the target is averaged, and so the known columns too."""


@dataclass(frozen=True)
class Basis:
    """A known column as a linear spline, or as indicators of its commonest levels.

    A positive column is taken in logarithms, so that prices of any size are alike. Values are
    clipped to `low` and `high`.
    """

    knots: Annotated[Floats, Shape("knots")]
    indicators: bool = False
    logarithm: bool = False
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def learn(cls, values: Floats, categorical: bool, bends: bool) -> Self:
        values = values[~np.isnan(values)]
        distinct, counts = np.unique(values, return_counts=True)
        if categorical or len(distinct) < 2:
            return cls(distinct[np.argsort(-counts, kind="stable")][1 : _MAX_LEVELS + 1], True)
        bends &= len(distinct) >= _VALUES_TO_BEND
        knots = np.quantile(values, _KNOTS) if bends else np.empty(0)
        low, high, logarithm = float(distinct[0]), float(distinct[-1]), bool(distinct[0] > 0)
        # An effect is extrapolated only so far.
        low, high = (low / 2, high * 2) if logarithm else (2 * low - high, 2 * high - low)
        return cls(np.unique(knots), False, logarithm, low, high)

    def expand(self, values: Floats) -> list[Floats]:
        if self.indicators:
            return [1.0 * (values == level) for level in self.knots]
        transform = np.log if self.logarithm else np.positive
        line = transform(np.clip(values, self.low, self.high))
        return [line, *(np.maximum(line - transform(knot), 0) for knot in self.knots)]


def learn_bases(history: History) -> tuple[Basis, ...]:
    pairs = enumerate(zip(history.known, history.categorical, strict=True))
    return tuple(Basis.learn(values, kind, place < _MAX_BENT) for place, (values, kind) in pairs)


def known_features(
    bases: tuple[Basis, ...],
    history: History,
    rows: Rows,
    window: int,
    smoothed: Callable[[Floats], Floats],
) -> tuple[list[Floats], list[Floats]]:
    """Columns for the linear model, and columns for trees.

    Each average of the target's past has its counterpart here, so that a linear model can take the
    known columns' effect out of it. `smoothed` gives that of exponential smoothing.
    """
    linear: list[Floats] = []
    trees: list[Floats] = []
    for basis, values in zip(bases, history.known, strict=True):
        trees += [values[rows.series, rows.target - back] for back in (0, 1)]
        for place, matrix in enumerate(basis.expand(values)):
            past, now = Past(matrix, rows), matrix[rows.series, rows.target]
            usual = past.mean(SPANS[0] * window)
            others = [
                matrix[rows.series, rows.target - 1],
                past.at(rows.origin - 1),
                past.mean(window),
                smoothed(matrix),
                *(past.mean(span * window) for span in SPANS[1:]),
                *(nan_mean(past.seasonal(history.assumed.season, span)) for span in SPANS[:2]),
            ]
            linear += [now - usual, *(other - usual for other in others)]
            if not place:
                trees += [now - usual, now - others[1], now - others[2]]
    return linear, trees


def trading_day_features(history: History, rows: Rows) -> list[Floats]:
    """How the weekdays, Saturdays and Sundays of a month differ from the same month's before."""
    m, found = history.assumed.season, []
    for days in history.trading_days:
        past = Past(days[None], rows)
        earlier = past.seasonal(m, SPANS[0])
        last = past.at(rows.origin - 1) - past.at(rows.origin - 1 - m)
        found += [days[rows.target] - earlier[0], days[rows.target] - nan_mean(earlier), last]
    return found
