"""A distribution learnt from censored rows, which knows where their evidence ends."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.affine import Affine
from prudent.distributions.base import Distribution
from prudent.numerics.arrays import Floats

# The tail all but removed, and three times as long.
_STRETCHES = (1e-9, 3.0)


class Lifetime(Affine):
    """`start` plus a `remaining` amount. Past each row's `last_seen`, its tail is an assumption."""

    _per_row = ("base", "shift", "scale", "last_seen")  # type: ignore[assignment]

    def __init__(self, remaining: Distribution, start: ArrayLike, last_seen: ArrayLike) -> None:
        super().__init__(remaining, start)
        self.last_seen = np.broadcast_to(np.asarray(last_seen, dtype=float), len(remaining))

    def tail_probability(self) -> Floats:
        """Each row's probability of passing `last_seen`."""
        return self.sf(self.last_seen)

    def other_tails(self) -> list[Distribution]:
        """The same up to `last_seen`, with a much shorter tail and a much longer one."""
        knee = np.maximum(self.last_seen, self.shift)
        return [_Stretched(self, knee, factor) for factor in _STRETCHES]


class _Stretched(Distribution):
    """`base`, with its excess over `knee` multiplied by `factor`."""

    _per_row = ("base", "knee")
    _shared = ("factor",)

    def __init__(self, base: Distribution, knee: Floats, factor: float) -> None:
        self.base, self.knee, self.factor = base, knee, factor

    def mean(self) -> Floats:
        return self.base.mean() + (self.factor - 1) * self.base.partial_mean(self.knee)

    def _stretch(self, y: Floats, factor: float) -> Floats:
        return np.where(y > self.knee, self.knee + factor * (y - self.knee), y)

    def _cdf(self, y: Floats) -> Floats:
        return self.base._cdf(self._stretch(y, 1 / self.factor))

    def _ppf(self, level: Floats) -> Floats:
        return self._stretch(self.base._ppf(level), self.factor)

    def _log_mass(self, y: Floats) -> Floats:
        return self.base._log_mass(self._stretch(y, 1 / self.factor))

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return self.base._expect(lambda y: function(self._stretch(y, self.factor)))

    def _partial_mean(self, threshold: Floats) -> Floats:
        inner = self._stretch(threshold, 1 / self.factor)
        beyond = self.base._partial_mean(np.maximum(inner, self.knee))
        return self.base._partial_mean(inner) + (self.factor - 1) * beyond
