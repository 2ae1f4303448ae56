"""Tunes a Gaussian process's length scales and noise by the evidence.

The parameters are the logs of the length scales and, last, of the ratio of noise variance to signal
variance. The best signal variance has a closed form, so it is not searched for.
"""

from typing import Any

import numpy as np

from prudent.models.kernels import matern
from prudent.numerics.arrays import Floats

_LENGTH_BOUNDS = (np.log(1e-2), np.log(1e4))
_RATIO_BOUNDS = (np.log(1e-10), np.log(1e3))
# Prior standard deviations: of the typical log length scale, and of the log noise ratio.
_COMMON_SPREAD, _RATIO_SPREAD = 2.0, 3.0
_STRIP = 96


class Evidence:
    """The log marginal likelihood of some rows, as `value`, and its `gradient()`.

    The signal `variance` is the best one unless it is given.
    """

    def __init__(
        self,
        points: Floats,
        target: Floats,
        weights: Floats,
        parameters: Floats,
        variance: float | None = None,
    ) -> None:
        from scipy.linalg import lapack

        rows = len(points)
        self.scaled, self.noise = points / np.exp(parameters[:-1]), np.exp(parameters[-1]) / weights
        # Only lower triangles are filled. LAPACK sees them as upper ones, which needs no copy.
        matrix, self.slope = np.zeros((rows, rows)), np.zeros((rows, rows))
        for start in range(0, rows, _STRIP):
            strip, upto = slice(start, start + _STRIP), slice(start + _STRIP)
            matrix[strip, upto] = matern(
                self.scaled[strip], self.scaled[upto], self.slope[strip, upto]
            )
        np.fill_diagonal(matrix, 1 + self.noise)
        self.factor, self.failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if self.failed:
            self.value, self.variance = -1e12, 1.0
            return
        self.dual = lapack.dpotrs(self.factor, target)[0]
        misfit = float(target @ self.dual)
        self.variance = variance or misfit / rows
        volume = rows * np.log(2 * np.pi * self.variance) + 2 * np.log(self.factor.diagonal()).sum()
        self.value = float(-(misfit / self.variance + volume) / 2)

    def gradient(self) -> Floats:
        from scipy.linalg import blas, lapack

        if self.failed:
            return np.zeros(self.scaled.shape[1] + 1)
        # The derivative by any parameter is -tr(pull · ∂matrix) / 2.
        inverse = lapack.dpotri(self.factor)[0]
        pull = blas.dsyr(-1 / self.variance, self.dual, a=inverse, overwrite_a=True).T
        by_noise = -pull.diagonal() @ self.noise / 2
        np.fill_diagonal(pull, 0)
        pull *= self.slope
        # Σ pullᵢⱼ (aᵢ - aⱼ)², expanded into products, so no (rows, rows, columns) array is made.
        crossed = np.einsum("ij,ij->j", self.scaled, pull @ self.scaled)
        by_length = 2 * crossed - (pull.sum(axis=0) + pull.sum(axis=1)) @ self.scaled**2
        return np.append(by_length, by_noise)


def first_guess(points: Floats) -> Floats:
    """Parameters under which typical points lie about one length scale apart."""
    length = np.sqrt(max(2 * points.var(axis=0).sum(), 1.0))
    return np.log(np.append(np.full(points.shape[1], length), 0.1))


def tune(points: Floats, target: Floats, weights: Floats, start: Floats | None = None) -> Floats:
    """The most probable parameters, given standardised rows in random order."""
    rows = len(points)
    parameters = first_guess(points) if start is None else start.copy()
    # Columns that never vary would only dilute the prior.
    varying = np.ptp(points, axis=0) > 0
    if not varying.any():
        return np.append(parameters[:-1], np.log(rows))
    # The prior holds the length scales close together where rows are scarce.
    spread = float(np.clip(0.35 * np.sqrt(rows / varying.sum()), 0.15, 2.5))
    free = np.append(varying, True)
    # Most of the way is found on a third of the rows, at a tenth of the cost.
    for size in [rows // 3, rows] if start is None and rows >= 300 else [rows]:
        if target[:size].any():
            some = points[:size, varying], target[:size], weights[:size]
            parameters[free] = _ascend(*some, parameters[free], spread)
    return parameters


def _ascend(
    points: Floats, target: Floats, weights: Floats, start: Floats, spread: float
) -> Floats:
    from scipy.optimize import minimize

    rows, columns = points.shape
    centre = first_guess(points)
    # Within bounds L-BFGS-B first steps by the whole gradient, so the objective is scaled down.
    size = max(rows / 10, 1.0)
    history: list[float] = []

    def objective(parameters: Floats) -> tuple[float, Floats]:
        evidence, offset = Evidence(points, target, weights, parameters), parameters - centre
        common = offset[:-1].mean()
        by_length = (offset[:-1] - common) / spread**2 + common / (_COMMON_SPREAD**2 * columns)
        penalty = np.append(by_length, offset[-1] / _RATIO_SPREAD**2)
        value = offset @ penalty / 2 - evidence.value
        return value / size, (penalty - evidence.gradient()) / size

    def stop_when_level(intermediate_result: Any) -> None:
        history.append(intermediate_result.fun * size)
        if len(history) > 3 and history[-4] - history[-1] < 0.1:
            raise StopIteration

    bounds = np.array([_LENGTH_BOUNDS] * columns + [_RATIO_BOUNDS])
    return minimize(
        objective,
        np.clip(start, *bounds.T),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=stop_when_level,
        options={"maxiter": 40, "maxfun": 60, "maxcor": 30},
    ).x
