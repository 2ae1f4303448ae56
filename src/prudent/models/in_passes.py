"""Models that see their rows only through sums, and so fit alike in memory and in batches."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from prudent.models.base import Model
from prudent.models.passes import Batches, Passes, encoded, encoded_batch
from prudent.numerics.arrays import Floats, Table


class FitsInPasses(Model):
    """A subclass writes `_fit_passes`, and lists this before its other bases."""

    def fit_passes(self, passes: Passes) -> Self:
        """Fit to rows that are read in batches. The result is that of `fit` on all of them."""
        self._fit_passes(encoded(self, passes))
        return self

    def _fit(self, X: Floats, y: Any, weights: Floats) -> None:
        self._fit_passes(Batches([(X, y, weights)]))

    def _more_rows(self, X: Table, y: Table, sample_weight: Table) -> Passes:
        """A later batch of `partial_fit`, which widens the training range that `status` uses."""
        coded, known = self._coded(X), self.expansion_
        batch = encoded_batch(self, coded, y, sample_weight)
        low = np.fmin(known.low, np.fmin.reduce(coded.values, initial=np.nan))
        high = np.fmax(known.high, np.fmax.reduce(coded.values, initial=np.nan))
        self.expansion_ = replace(known, low=low, high=high)
        return Batches([batch])

    def _fit_passes(self, passes: Passes) -> None:
        raise NotImplementedError
