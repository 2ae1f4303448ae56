"""Small counts, whose shape follows their mean: a negative binomial fitted to backtests."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import special

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.levels import LEVELS

# The log of the mean's factor and of its floor, then the log dispersion's intercept and slopes.
_PRIOR = np.array([0.0, -4.0, -1.0, -1.0, 1.0])
_PRIOR_SD = np.array([0.1, 1.5, 2.0, 1.0, 1.0])
_LOG_DISPERSIONS = (-9.0, 5.0)


@dataclass(frozen=True)
class SmallCounts:
    """The log dispersion is linear in the logs of the mean and of the error's expected size.

    The mean's floor pulls noisy forecasts together, and follows the season's and other `factors`.
    """

    parameters: Annotated[Floats, Shape(5)]

    @classmethod
    def learn(
        cls, mean: Floats, scale: Floats, y: Floats, weight: float, factors: Floats | float = 1
    ) -> Self:
        """By penalised maximum likelihood. Each row counts as `weight` independent ones."""
        from scipy.optimize import minimize

        design = _design(mean, scale)

        def objective(p: Floats) -> tuple[float, Floats]:
            mu, r = cls(p)._mean_and_shape(mean, design, factors)
            log_share = np.log(r / (r + mu))
            logs = special.gammaln(y + r) - special.gammaln(r) + r * log_share
            logs += y * np.log(mu / (r + mu))
            by_mean = y / mu - (y + r) / (r + mu)
            by_shape = special.digamma(y + r) - special.digamma(r) + log_share + (mu - y) / (r + mu)
            by_shape *= -r * (np.clip(design @ p[2:], *_LOG_DISPERSIONS) == design @ p[2:])
            floor, offsets = np.exp(p[1]) * factors, (p - _PRIOR) / _PRIOR_SD
            gradient = np.r_[by_mean @ (mu - floor), np.sum(by_mean * floor), by_shape @ design]
            loss = offsets @ offsets / 2 - weight * logs.sum()
            return loss / len(y), (offsets / _PRIOR_SD - weight * gradient) / len(y)

        bounds = list(zip(_PRIOR - 6 * _PRIOR_SD, _PRIOR + 6 * _PRIOR_SD, strict=True))
        return cls(minimize(objective, _PRIOR, jac=True, bounds=bounds, options={"ftol": 1e-7}).x)

    def quantiles(self, mean: Floats, scale: Floats, factors: Floats | float = 1) -> Floats:
        """At `LEVELS`, before rounding."""
        from prudent.forecasting.kernels import count_quantiles

        return count_quantiles(*self._mean_and_shape(mean, _design(mean, scale), factors), LEVELS)

    def _mean_and_shape(
        self, mean: Floats, design: Floats, factors: Floats | float
    ) -> tuple[Floats, Floats]:
        factor, floor = np.exp(self.parameters[:2])
        logs = np.clip(design @ self.parameters[2:], *_LOG_DISPERSIONS)
        return factor * np.maximum(mean, 0) + floor * factors, np.exp(-logs)


def _design(mean: Floats, scale: Floats) -> Floats:
    return np.column_stack([np.ones(len(mean)), np.log(np.maximum(mean, 0) + 0.1), np.log(scale)])
