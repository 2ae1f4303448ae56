"""A distribution on a few given numbers."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.base import Distribution, weighted
from prudent.distributions.checks import finite, shares
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints


class Discrete(Distribution):
    """A finite discrete distribution: mass on these values alone, such as the steps of a rating.

    Parameters
    ----------
    values : array of shape (levels,)
        Increasing, and shared by the rows.
    probabilities : array of shape (rows, levels) or (levels,)
        Each row adds up to 1.
    """

    _per_row = ("probabilities",)
    _shared = ("values",)

    def __init__(self, values: ArrayLike, probabilities: ArrayLike) -> None:
        self.values = finite(values, "values")
        self.probabilities = np.atleast_2d(shares(probabilities, "probabilities"))
        if self.probabilities.shape[1:] != self.values.shape or (np.diff(self.values) <= 0).any():
            raise PrudentError("values must increase, with one for each column of probabilities.")

    def _at_position(self, table: Floats, position: Ints) -> Floats:
        return table[np.arange(len(self)), position]

    def _up_to(self) -> Floats:
        """The mass on the first k values, for k = 0 to all of them; (rows, levels + 1)."""
        sums = np.pad(self.probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
        return sums / sums[:, -1:]

    def _sums_above(self, terms: Floats, y: Floats) -> Floats:
        sums = np.pad(terms[:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
        return self._at_position(sums, np.searchsorted(self.values, y, "right"))

    def _cdf(self, y: Floats) -> Floats:
        return self._at_position(self._up_to(), np.searchsorted(self.values, y, "right"))

    def _sf(self, y: Floats) -> Floats:
        return np.minimum(self._sums_above(self.probabilities, y), 1)

    def _ppf(self, level: Floats) -> Floats:
        passed = sum(((sums < level) | (sums == 0)).astype(int) for sums in self._up_to().T[1:])
        return self.values[passed]

    def _log_mass(self, y: Floats) -> Floats:
        position = np.minimum(np.searchsorted(self.values, y), len(self.values) - 1)
        return np.log(
            self._at_position(self.probabilities, position) * (self.values[position] == y)
        )

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        nodes = np.repeat(self.values[:, None], len(self), axis=1)
        return weighted(self.probabilities.T, function(nodes)).sum(axis=0)

    def _partial_mean(self, threshold: Floats) -> Floats:
        above = self._sums_above(self.probabilities * self.values, threshold)
        return above - threshold * self._sf(threshold)

    def _half_mean_difference(self) -> Floats:
        below = self._up_to()[:, 1:-1]
        return (below * (1 - below)) @ np.diff(self.values)

    def _search_mode(self) -> Floats:
        return self.values[self.probabilities.argmax(axis=1)]
