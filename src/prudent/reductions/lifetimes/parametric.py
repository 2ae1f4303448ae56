"""Parametric regression for censored outcomes: accelerated failure times, Tobit and counts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats, Shape
from prudent.reductions.lifetimes.spans import Spans

_LARGEST_HAZARD = 690.0  # exp(-690) is near the least float.
_LOCATION_LIMIT = 40.0
_LOG_SPREAD_LIMITS = (-7.0, 2.5)
# Censored rows seldom tell tails apart, so the families with middling ones get a start, in nats.
_USUAL, _PREFERENCE = ("gamma", "negative binomial"), 3.0
_STEP = 1e-6  # of the finite differences


def _from_tails(below: Callable[..., Floats], above: Callable[..., Floats], *at: Floats) -> Floats:
    """The cumulative hazard, from whichever tail probability keeps its digits."""
    at = np.broadcast_arrays(*at)
    mass = below(*at)
    hazard, late = -np.log1p(-np.minimum(mass, 0.99)), mass > 0.99
    hazard[late] = -np.log(above(*(each[late] for each in at)) + np.exp(-_LARGEST_HAZARD))
    return hazard


def _gamma(x: Floats, location: Floats, spread: Floats, unit: float) -> Floats:
    shape = spread**-2
    return _from_tails(special.gammainc, special.gammaincc, shape, shape * x / np.exp(location))


def _negative_binomial(x: Floats, location: Floats, spread: Floats, unit: float) -> Floats:
    """At whole x * unit, that of the count passing x * unit - 1; smooth in between."""
    odds = unit * np.exp(location) * spread**2
    return _from_tails(
        lambda count, size, odds: special.betainc(size, count, 1 / (1 + odds)),
        lambda count, size, odds: special.betainc(count, size, odds / (1 + odds)),
        *(x * unit, spread**-2, odds),
    )


FAMILIES: dict[str, Callable[[Floats, Floats, Floats, float], Floats]] = {
    "Weibull": lambda x, at, spread, _: np.exp(np.minimum((np.log(x) - at) / spread, 50)),
    "log-normal": lambda x, at, spread, _: -special.log_ndtr((at - np.log(x)) / spread),
    "gamma": _gamma,
    "negative binomial": _negative_binomial,
    "normal": lambda x, at, spread, _: -special.log_ndtr((1 + at - x) / spread),
}
"""Each family's cumulative hazard. The location is a logarithm in all but the normal."""


def families(whole: bool, like: str | None = None) -> list[str]:
    """Those that suit the support, and whose location is on the same scale as that of `like`."""
    suited = [name for name in FAMILIES if name != ("gamma" if whole else "negative binomial")]
    return [name for name in suited if like is None or (name == "normal") == (like == "normal")]


@dataclass(frozen=True)
class Parametric:
    """A family whose location is linear in some features.

    Attributes
    ----------
    unit : a typical outcome, by which the others are divided
    parameters : the logarithm of the spread, the intercept, then each feature's slope
    """

    family: str
    unit: float
    parameters: Annotated[Floats, Shape("parameters")]

    def __post_init__(self) -> None:
        if self.family not in FAMILIES or len(self.parameters) < 2 or not self.unit > 0:
            raise ValueError("the family is unknown, or lacks its parameters")

    @classmethod
    def best(
        cls, names: Iterable[str], X: Floats, spans: Spans, weights: Floats, precision: float
    ) -> Self:
        """The fit of the family with the greatest posterior probability."""
        unit = float(np.average(spans.upper, weights=weights))
        starts = [cls(name, unit, np.zeros(2 + X.shape[1])) for name in names]
        fits = [start.refitted(X, spans, weights, precision) for start in starts]
        return max(fits, key=lambda fit: fit.evidence(X, spans, weights))

    def evidence(self, X: Floats, spans: Spans, weights: Floats) -> float:
        """The log likelihood, plus the family's log prior."""
        likelihood = weights @ self.log_likelihood(spans, self.location(X))
        return float(likelihood) + _PREFERENCE * (self.family in _USUAL)

    def refitted(self, X: Floats, spans: Spans, weights: Floats, precision: float) -> Self:
        """Penalised maximum likelihood. `precision` is the slopes', for an outcome of spread 1."""
        from scipy.optimize import minimize

        seen = spans.upper[spans.upper > 0] / self.unit
        size = float(np.std(seen if self.family == "normal" else np.log(seen))) or 1.0
        penalty, total = precision / size**2, weights.sum()

        def objective(parameters: Floats) -> tuple[float, Floats]:
            fit, slopes = replace(self, parameters=parameters), parameters[2:]
            wider = replace(self, parameters=parameters + _STEP * (np.arange(len(parameters)) == 0))
            location = fit.location(X)
            own = fit.log_likelihood(spans, location)
            by_location = weights * (fit.log_likelihood(spans, location + _STEP) - own) / _STEP
            by_spread = weights @ (wider.log_likelihood(spans, location) - own) / _STEP
            gradient = np.r_[by_spread, by_location.sum(), by_location @ X - penalty * slopes]
            return (penalty * slopes @ slopes / 2 - weights @ own) / total, -gradient / total

        bounds = [_LOG_SPREAD_LIMITS, *[(None, None)] * (len(self.parameters) - 1)]
        options = {"maxiter": 200, "ftol": 1e-8}
        found = minimize(objective, self.parameters, jac=True, bounds=bounds, options=options)
        return replace(self, parameters=found.x)

    def location(self, X: Floats) -> Floats:
        linear = self.parameters[1] + X @ self.parameters[2:]
        return np.clip(linear, -_LOCATION_LIMIT, _LOCATION_LIMIT)

    def cumulative_hazard(self, x: Floats, location: Floats) -> Floats:
        """At points (rows, points), for locations (rows,)."""
        spread, inside = np.exp(self.parameters[:1]), np.where(x > 0, x / self.unit, 1)
        return FAMILIES[self.family](inside, location[:, None], spread, self.unit) * (x > 0)

    def log_likelihood(self, spans: Spans, location: Floats) -> Floats:
        return spans.through(lambda x: self.cumulative_hazard(x, location)).log_likelihood()

    def score(self, spans: Spans, location: Floats) -> Floats:
        """The derivative of each row's log likelihood by its location."""
        moved = self.log_likelihood(spans, location + _STEP)
        return (moved - self.log_likelihood(spans, location)) / _STEP
