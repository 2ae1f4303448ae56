"""Any distribution, moved and scaled row by row."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.base import Distribution
from prudent.distributions.checks import finite, positive
from prudent.numerics.arrays import Floats


class Affine(Distribution):
    """The distribution of `shift + scale * Y`, which keeps the closed forms of Y's, `base`."""

    _per_row = ("base", "shift", "scale")

    def __init__(self, base: Distribution, shift: ArrayLike = 0, scale: ArrayLike = 1) -> None:
        self.base = base
        self.shift = np.broadcast_to(finite(shift, "shift"), len(base))
        self.scale = np.broadcast_to(positive(scale, "scale"), len(base))

    def mean(self) -> Floats:
        return self._outer(self.base.mean())

    def var(self) -> Floats:
        return self.scale**2 * self.base.var()

    def _inner(self, y: Floats) -> Floats:
        return (y - self.shift) / self.scale

    def _outer(self, y: Floats) -> Floats:
        return self.shift + self.scale * y

    def _cdf(self, y: Floats) -> Floats:
        return self.base._cdf(self._inner(y))

    def _sf(self, y: Floats) -> Floats:
        return self.base._sf(self._inner(y))

    def _log_cdf(self, y: Floats) -> Floats:
        return self.base._log_cdf(self._inner(y))

    def _log_sf(self, y: Floats) -> Floats:
        return self.base._log_sf(self._inner(y))

    def _ppf(self, level: Floats) -> Floats:
        return self._outer(self.base._ppf(level))

    def _log_mass(self, y: Floats) -> Floats:
        return self.base._log_mass(self._inner(y))

    def _log_density(self, y: Floats) -> Floats:
        return self.base._log_density(self._inner(y)) - np.log(self.scale)

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return self.base._expect(lambda y: function(self._outer(y)))

    def _partial_mean(self, threshold: Floats) -> Floats:
        return self.scale * self.base._partial_mean(self._inner(threshold))

    def _half_mean_difference(self) -> Floats:
        return self.scale * self.base._half_mean_difference()

    def _mode_candidates(self) -> Floats:
        return self._outer(self.base._mode_candidates())

    def _search_mode(self) -> Floats:
        return self._outer(self.base._search_mode())
