"""Isotonic calibration, which makes quantiles rise with the blended mean whatever their scale."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.levels import LEVELS, MEDIAN

_ROWS_PER_KNOT, _MAX_KNOTS = 50, 10


@dataclass(frozen=True)
class IsotonicQuantiles:
    """A single-index model: each quantile is piecewise linear in the location, and never falls.

    Skewed errors put the median off the location by a multiple of the scale, which obeys no
    constraint. So each row's quantiles are shifted to this model's median or, with `every_level`,
    replaced by its quantiles.
    """

    knots: Annotated[Floats, Shape("knots")]
    table: Annotated[Floats, Shape("knots", len(LEVELS))]
    every_level: bool

    def __post_init__(self) -> None:
        if not len(self.knots):
            raise ValueError("an isotonic calibration needs a knot")

    @classmethod
    def learn(cls, location: Floats, quantiles: Floats, weights: Floats, every_level: bool) -> Self:
        """Isotonic regression, level by level, of the mean quantiles in bins of the location."""
        from scipy.optimize import isotonic_regression

        count = int(np.clip(len(location) // _ROWS_PER_KNOT, 1, _MAX_KNOTS))
        bins = np.searchsorted(np.quantile(location, np.arange(1, count) / count), location)
        inside = (bins == np.unique(bins)[:, None]) * weights
        sizes = inside.sum(axis=1)
        means = inside @ quantiles / sizes[:, None]
        table = np.column_stack([isotonic_regression(each, weights=sizes).x for each in means.T])
        return cls(np.sort(inside @ location / sizes), table, every_level)

    def __call__(self, location: Floats, quantiles: Floats) -> Floats:
        table = self.table if self.every_level else self.table[:, MEDIAN, None]
        rising = np.column_stack([np.interp(location, self.knots, each) for each in table.T])
        rising += (location - np.clip(location, self.knots[0], self.knots[-1]))[:, None]
        return rising if self.every_level else quantiles - quantiles[:, MEDIAN, None] + rising
