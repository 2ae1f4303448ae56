"""Piecewise-linear encoding of numbers (Gorishniy, Rubachev and Babenko, 2022)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Ints, Shape

_ROWS_FOR_KNOTS = 20_000
_HEIGHT = 0.7  # Below a standardised column's, so that a network learns the plain trend first.


@dataclass(frozen=True)
class PiecewiseLinear:
    """An input for each bin of a column, which rises from the bin's `low` end to its `high` one.

    They let a network follow a step or a kink in one column, as trees do.
    """

    columns: Annotated[Ints, Shape("bins")]
    low: Annotated[Floats, Shape("bins")]
    high: Annotated[Floats, Shape("bins")]
    centre: Annotated[Floats, Shape("bins")]

    def __post_init__(self) -> None:
        if not ((self.low < self.high).all() and (self.columns >= 0).all()):
            raise ValueError("each bin needs a column and a width")

    @classmethod
    def learn(cls, X: Floats, bins: int, rng: np.random.Generator) -> Self:
        """The knots are quantiles, shifted at random so that an average of fits is smoother."""
        X = X[:: 1 + len(X) // _ROWS_FOR_KNOTS]
        levels = (np.arange(bins + 1)[:, None] + rng.uniform(-0.5, 0.5, X.shape[1])) / bins
        levels[0], levels[-1] = 0, 1
        places = np.round(levels * (len(X) - 1)).astype(int)
        knots = np.take_along_axis(np.sort(X, axis=0), places, axis=0).T
        wide = np.diff(knots) > 0
        columns, starts = np.nonzero(wide & (wide.sum(axis=1, keepdims=True) > 1))
        parts = columns, knots[columns, starts], knots[columns, starts + 1]
        return cls(*parts, cls(*parts, np.zeros(len(columns)))(X).mean(axis=0))

    def __call__(self, X: Floats) -> Floats:
        inside = np.clip(X[:, self.columns], self.low, self.high)
        return _HEIGHT * (inside - self.low) / (self.high - self.low) - self.centre
