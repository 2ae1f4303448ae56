"""A change of variables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from prudent.distributions.base import Distribution, ignore_float_errors
from prudent.distributions.checks import check_kind, numbers
from prudent.distributions.frozen import as_distribution
from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats


@dataclass(frozen=True)
class Transform:
    """A function, applied elementwise, that strictly rises or strictly falls where it is used.

    Parameters
    ----------
    forward, inverse : callable
        The function and its inverse.
    log_slope : callable
        The log of the absolute derivative of `forward`, at its argument.
    """

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            check_kind(name, function, Callable, "a function")


def _log_logistic_slope(x: Floats) -> Floats:
    return special.log_expit(x) + special.log_expit(-x)


def _log_cosh(x: Floats) -> Floats:
    return np.logaddexp(x, -x) - np.log(2)


# Where a transform is checked. It may do as it likes with a chance below the outermost of these.
_LEVELS = special.expit(np.linspace(-21, 21, 85))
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
    _shared = ("transform", "_domain", "_rising")

    def __init__(self, base: Distribution, transform: Transform | str) -> None:
        self.base = as_distribution(base)
        self._status, self._flags = self.base._status, self.base._flags
        if isinstance(transform, Transform):
            self.transform = transform
            self._domain, self._rising = _monotone_domain(transform, self.base)
        elif isinstance(transform, str) and transform in _NAMED:
            self.transform = _NAMED[transform]
            self._domain, self._rising = np.array([-np.inf, np.inf]), True
        else:
            raise PrudentError(
                f"{transform!r} is neither a Transform nor the name of one. "
                + suggest(transform, _NAMED)
            )

    def _inverse(self, y: Floats) -> Floats:
        """The point that maps to `y`, or an infinity if `y` is out of the transform's range."""
        low, high = np.sort(self.transform.forward(self._domain))
        beyond = np.inf if self._rising else -np.inf
        x = np.where(y < low, -beyond, np.where(y > high, beyond, self.transform.inverse(y)))
        # The round trip can miss an atom by a rounding error, so a jump that close is taken.
        margin = 1e-12 * (1 + np.abs(np.nan_to_num(x)))
        before, after = self.base._cdf(x - margin), self.base._cdf(x + margin)
        if not (jumps := after - before > 1e-11).any():
            return x
        atom = self.base._ppf((before + after) / 2)
        return np.where(jumps & (self.transform.forward(atom) == y), atom, x)

    def _cdf(self, y: Floats) -> Floats:
        x = self._inverse(y)
        return (
            self.base._cdf(x) if self._rising else np.minimum(self.base._sf(x) + self._atom(x), 1)
        )

    def _sf(self, y: Floats) -> Floats:
        x = self._inverse(y)
        return (
            self.base._sf(x) if self._rising else np.maximum(self.base._cdf(x) - self._atom(x), 0)
        )

    def _atom(self, x: Floats) -> Floats:
        return np.exp(self.base._log_mass(x))

    def _log_cdf(self, y: Floats) -> Floats:
        return self.base._log_cdf(self._inverse(y)) if self._rising else super()._log_cdf(y)

    def _log_sf(self, y: Floats) -> Floats:
        return self.base._log_sf(self._inverse(y)) if self._rising else super()._log_sf(y)

    def _ppf(self, level: Floats) -> Floats:
        if not self._rising:
            # Where an atom ends exactly on the level, the least result comes from the next atom.
            inside = np.minimum((1 - level) * (1 + 1e-15), 1 - 2.0**-53)
            level = np.where(level > 0, inside, 1)
        return self.transform.forward(np.clip(self.base._ppf(level), *self._domain))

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


@ignore_float_errors
def _monotone_domain(transform: Transform, base: Distribution) -> tuple[Floats, bool]:
    """The ends of an interval that holds the base, and whether the transform rises over it."""
    if not len(base):
        return np.array([-np.inf, np.inf]), True
    ends = base.quantiles([0, 1])
    x = np.unique(base.quantiles(_LEVELS))
    y = numbers(transform.forward(x), "The transform's values")
    rising = bool(y[-1] >= y[0])
    way = 1 if rising else -1
    steps = way * np.diff(y)
    if np.isnan(y).any() or (steps < -1e-12 * np.abs(y[1:])).any():
        raise PrudentError(
            f"The transform must be defined, and only rise or only fall, from {x[0]:.3g} to "
            f"{x[-1]:.3g}, where the base lies. For another function's mean, use base.expect."
        )
    middle = base.median()
    if not np.allclose(
        transform.inverse(transform.forward(middle)), middle, 1e-4, 1e-4 * np.ptp(x)
    ):
        raise PrudentError("The transform's inverse does not undo it. Check the two functions.")
    # The support's own ends serve if the transform carries on the same way out to them.
    support = np.array([ends.min(), ends.max()])
    onwards = way * (transform.forward(support) - y[[0, -1]]) * [-1, 1] >= 0
    return np.where(onwards, support, x[[0, -1]]), rising
