"""Small counts, whose shape follows their mean: a negative binomial fitted to backtests."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.levels import LEVELS
from prudent.numerics.negative_binomial import fit_negative_binomial

# The logs of the weights of the mean's three parts; then the intercept and slopes of the log of
# the excess variance over the squared mean.
_PRIOR = np.array([0.0, -4.0, 0.0, -1.0, -1.0, 1.0])
_PRIOR_SD = np.array([0.1, 1.5, 0.5, 2.0, 1.0, 1.0])
_LOG_EXCESSES = (-9.0, 5.0)
_SLOW_MEAN = 0.5


@dataclass(frozen=True)
class SmallCounts:
    """The log dispersion is linear in the logs of the mean and of the error's expected size.

    The forecasts of slow series are noisy, so they are pulled together: they have a floor, which
    follows the season's and other `factors`, and a slope of their own, without which the floor
    would raise them all. Files of format 2 lack that slope, and so have five parameters.
    """

    parameters: Annotated[Floats, Shape("parameters")]

    def __post_init__(self) -> None:
        if len(self.parameters) not in (len(_PRIOR) - 1, len(_PRIOR)):
            raise ValueError("a negative binomial needs its parameters")

    @classmethod
    def learn(cls, mean: Floats, scale: Floats, y: Floats, weight: float, factors: Floats) -> Self:
        """By penalised maximum likelihood. Each row counts as `weight` independent ones."""
        bounds = list(zip(_PRIOR - 6 * _PRIOR_SD, _PRIOR + 6 * _PRIOR_SD, strict=True))
        weights, parts, design = (
            np.full(len(y), weight),
            _parts(mean, factors),
            _design(mean, scale),
        )
        return cls(fit_negative_binomial(y, weights, parts, -design, _PRIOR, bounds, _PRIOR_SD))

    def quantiles(self, mean: Floats, scale: Floats, factors: Floats) -> Floats:
        """At `LEVELS`, before rounding."""
        from prudent.forecasting.kernels import count_quantiles

        logs, slopes = np.split(self.parameters, [-3])
        current = len(self.parameters) == len(_PRIOR)
        parts = _parts(mean, factors) if current else np.column_stack([mean.clip(0), factors])
        excess = np.clip(_design(mean, scale) @ slopes, *_LOG_EXCESSES)
        return count_quantiles(parts @ np.exp(logs), np.exp(-excess), LEVELS, current)


def _parts(mean: Floats, factors: Floats) -> Floats:
    mean, factors = np.maximum(mean, 0), factors + 1e-9
    # It is the level that is noisy, so a seasonal peak is pulled no more than a usual period is.
    slow = np.exp(-mean / factors / _SLOW_MEAN)
    return np.column_stack([(1 - slow) * mean, slow * factors, slow * mean])


def _design(mean: Floats, scale: Floats) -> Floats:
    return np.column_stack([np.ones(len(mean)), np.log(np.maximum(mean, 0) + 0.1), np.log(scale)])
