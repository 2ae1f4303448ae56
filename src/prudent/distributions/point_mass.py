"""The degenerate (Dirac) distribution."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.base import Distribution
from prudent.distributions.checks import finite
from prudent.numerics.arrays import Floats


class PointMass(Distribution):
    """All the probability on one value.

    Parameters
    ----------
    value : scalar or array of shape (rows,)
    """

    _per_row = ("value",)
    value: Floats

    def __init__(self, value: ArrayLike) -> None:
        self._set_rows(value=finite(value, "value"))

    def _cdf(self, y: Floats) -> Floats:
        return (y >= self.value).astype(np.float64)

    def _ppf(self, level: Floats) -> Floats:
        return self.value + np.zeros_like(level)

    def _log_mass(self, y: Floats) -> Floats:
        return np.where(y == self.value, 0.0, -np.inf)

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return function(self.value[None])[0].copy()

    def _partial_mean(self, threshold: Floats) -> Floats:
        return np.maximum(self.value - threshold, 0)
