"""A change of variables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from prudent.distributions.base import Distribution
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats


@dataclass(frozen=True)
class Transform:
    """A strictly increasing function on the real line, applied elementwise.

    Parameters
    ----------
    forward, inverse : callable
        The function and its inverse.
    log_slope : callable
        The log of the derivative of `forward`, at its argument.
    """

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]


def _log_logistic_slope(x: Floats) -> Floats:
    return special.log_expit(x) + special.log_expit(-x)


def _log_cosh(x: Floats) -> Floats:
    return np.logaddexp(x, -x) - np.log(2)


_NAMED = {
    "exp": Transform(np.exp, np.log, np.positive),
    "expm1": Transform(np.expm1, np.log1p, np.positive),
    "logistic": Transform(special.expit, special.logit, _log_logistic_slope),
    "sinh": Transform(np.sinh, np.arcsinh, _log_cosh),
}


class Transformed(Distribution):
    """The distribution of ``transform(Y)``, where Y follows `base`.

    Quantiles carry over, the density gains the Jacobian, and moments come from quadrature. Take
    care that they exist: the exponential of a Student's t has no mean.

    Parameters
    ----------
    base : Distribution
    transform : {"exp", "expm1", "logistic", "sinh"} or Transform
    """

    _per_row = ("base",)
    _shared = ("transform",)

    def __init__(self, base: Distribution, transform: Transform | str) -> None:
        if not isinstance(transform, Transform):
            if transform not in _NAMED:
                raise PrudentError(
                    f"{transform!r} is neither a Transform nor the name of one. "
                    + suggest(transform, _NAMED)
                )
            transform = _NAMED[transform]
        self.base, self.transform = base, transform
        self._status = base._status

    def _inverse(self, y: Floats) -> Floats:
        """The point that maps to `y`, or an infinity if `y` is out of the transform's range."""
        low, high = self.transform.forward(np.array([-np.inf, np.inf]))
        x = np.where(y <= low, -np.inf, np.where(y >= high, np.inf, self.transform.inverse(y)))
        # The round trip can miss an atom by a rounding error, so a jump that close is taken.
        margin = 1e-12 * (1 + np.abs(np.nan_to_num(x)))
        before, after = self.base._cdf(x - margin), self.base._cdf(x + margin)
        if not (jumps := after - before > 1e-11).any():
            return x
        atom = self.base._ppf((before + after) / 2)
        return np.where(jumps & (self.transform.forward(atom) == y), atom, x)

    def _cdf(self, y: Floats) -> Floats:
        return self.base._cdf(self._inverse(y))

    def _sf(self, y: Floats) -> Floats:
        return self.base._sf(self._inverse(y))

    def _log_cdf(self, y: Floats) -> Floats:
        return self.base._log_cdf(self._inverse(y))

    def _log_sf(self, y: Floats) -> Floats:
        return self.base._log_sf(self._inverse(y))

    def _ppf(self, level: Floats) -> Floats:
        return self.transform.forward(self.base._ppf(level))

    def _log_mass(self, y: Floats) -> Floats:
        return self.base._log_mass(self._inverse(y))

    def _log_density(self, y: Floats) -> Floats:
        x = self._inverse(y)
        return np.where(
            np.isinf(x), -np.inf, self.base._log_density(x) - self.transform.log_slope(x)
        )

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return self.base._expect(lambda x: function(self.transform.forward(x)))

    def _mode_candidates(self) -> Floats:
        # The Jacobian can tilt a flat tail, and so move the peak to the end of the support.
        ends = self.base._ppf(np.array([[1e-12], [1 - 1e-12]]))
        return self.transform.forward(np.vstack([self.base._mode_candidates(), ends]))

    def _kind(self) -> str:
        return f"Transformed({self.base._kind()})"
