"""Ridge and Bayesian fits from a ridge path, with given or tuned precisions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.numerics.posterior import Posterior
from prudent.numerics.ridge import RidgePath
from prudent.numerics.search import least_near, least_on_log_grid

Loss: TypeAlias = Callable[[Floats], Floats]

# With this many rows for each weight, generalised cross-validation is a good first guess.
_ROWS_FOR_GUESS = 100


@dataclass(frozen=True)
class Statistics:
    """How well one target was fitted. `parameters` counts effective weights, not the noise."""

    count: float
    parameters: float
    squared_error: float
    penalty: float
    log_evidence: float | None = None

    @property
    def saturated(self) -> bool:
        """Whether there are as many weights as rows, leaving nothing to measure the noise by."""
        return self.count - self.parameters < 1e-6

    @property
    def log_likelihood(self) -> float:
        """NaN for a fit through every point, whose unbounded likelihood must not win."""
        if self.saturated:
            return np.nan
        if not self.squared_error:
            return np.inf
        return -self.count / 2 * float(np.log(2 * np.pi * self.squared_error / self.count) + 1)

    @property
    def aic(self) -> float:
        return 2 * (self.parameters + 1) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.count)) * (self.parameters + 1) - 2 * self.log_likelihood


def statistics_at(path: RidgePath, penalty: float, log_evidence: float | None = None) -> Statistics:
    at = np.array([penalty])
    parameters, error = float(path.parameters(at)[0]), float(path.squared_error(at)[0])
    return Statistics(path.count, parameters, error, float(penalty), log_evidence)


def penalised_fit(
    path: RidgePath, penalty: float, noise_precision: float | None = None
) -> tuple[Posterior, Statistics]:
    """Ridge at a given penalty; least squares at 0."""
    statistics = statistics_at(path, penalty)
    if noise_precision is not None:
        return path.posterior(penalty, noise_precision**-0.5, None), statistics
    df = path.count - statistics.parameters
    # A curve through every point measures no noise, so all the target's spread might be noise.
    variance = path.target_variance if statistics.saturated else statistics.squared_error / df
    return path.posterior(penalty, np.sqrt(variance), max(df, 1.0)), statistics


def bayesian_fit(
    path: RidgePath,
    prior_precision: float | None,
    noise_precision: float | None,
    loss: Loss | None = None,
) -> tuple[Posterior, Statistics]:
    """Precisions that are None are tuned: for the least `loss`, or else the most evidence."""

    def variance(penalties: Floats) -> Floats:
        if noise_precision is not None:
            return np.full(len(penalties), 1 / noise_precision)
        if prior_precision is not None:
            return penalties / prior_precision
        return path.noise_variance(penalties)

    def negative_evidence(penalties: Floats) -> Floats:
        return -path.log_evidence(penalties, variance(penalties))

    low, high = path.penalty_range()
    if prior_precision is not None and noise_precision is not None:
        penalty = prior_precision / noise_precision
    elif prior_precision is not None:
        low, high = path.least_variance, 100 * max(path.target_variance, path.least_variance)
        bounds = prior_precision * low, prior_precision * high
        penalty = least_on_log_grid(negative_evidence, *bounds, 3)
    elif loss is not None:
        penalty = _least_left_out(path, loss, max(low, 1e-16 * high), high)
    else:
        penalty = least_on_log_grid(negative_evidence, low, high, 3)
    at = np.array([penalty])
    statistics = statistics_at(path, penalty, -float(negative_evidence(at)[0]))
    df: float | None = None
    if noise_precision is None:
        # A prior that scales with the noise is conjugate, and costs no degrees of freedom.
        conjugate = prior_precision is None
        df = max(path.observations if conjugate else path.count - statistics.parameters, 1.0)
    return path.posterior(penalty, float(np.sqrt(variance(at)[0])), df), statistics


def _least_left_out(path: RidgePath, loss: Loss, low: float, high: float) -> float:
    """Each call of `loss` is a pass over the rows. A search takes two, and a good guess one."""
    if path.count >= _ROWS_FOR_GUESS * len(path.singular):
        guess = least_on_log_grid(path.generalised_error, low, high, 3)
        if (penalty := least_near(loss, guess)) is not None:
            return penalty
    return least_on_log_grid(loss, low, high)
