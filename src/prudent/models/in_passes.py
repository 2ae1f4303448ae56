"""Models that see their rows only through sums, and so fit alike in memory and in batches."""

from typing import Any, Self

from prudent.models.base import Model
from prudent.models.passes import Batches, Passes, encoded
from prudent.numerics.arrays import Floats


class FitsInPasses(Model):
    """A subclass writes `_fit_passes`, and lists this before its other bases."""

    def fit_passes(self, passes: Passes) -> Self:
        """Fit to rows that are read in batches. The result is that of `fit` on all of them."""
        self._fit_passes(encoded(self, passes))
        return self

    def _fit(self, X: Floats, y: Any, weights: Floats) -> None:
        self._fit_passes(Batches([(X, y, weights)]))

    def _fit_passes(self, passes: Passes) -> None:
        raise NotImplementedError
