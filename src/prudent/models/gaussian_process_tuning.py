"""Tunes a Gaussian process's length scales and noise by the evidence.

The parameters are the logs of the length scales and, last, of the ratio of noise variance to signal
variance. The best signal variance has a closed form, so it is not searched for.
"""

from typing import Any

import numpy as np

from prudent.models.kernels import matern, noisy_cholesky
from prudent.numerics.arrays import Floats

_LENGTH_BOUNDS = (np.log(1e-2), np.log(1e4))
_RATIO_BOUNDS = (np.log(1e-14), np.log(1e3))
# Prior standard deviations: of the typical log length scale, and of the log noise ratio.
_COMMON_SPREAD, _RATIO_SPREAD = 2.0, 3.0
_STRIP = 64


class Evidence:
    """The log marginal likelihood of some rows, as `value`, and its `gradient()`.

    The signal `variance` is the best one unless it is given. The work goes by strips of a lower
    triangle, in NumPy: SciPy's LAPACK is no quicker, and would hold the GIL against other folds.
    """

    def __init__(
        self,
        points: Floats,
        target: Floats,
        weights: Floats,
        parameters: Floats,
        variance: float | None = None,
    ) -> None:
        rows = len(points)
        self.scaled, self.noise = points / np.exp(parameters[:-1]), np.exp(parameters[-1]) / weights
        self.strips = [slice(start, min(start + _STRIP, rows)) for start in range(0, rows, _STRIP)]
        self.slopes = [np.empty((strip.stop - strip.start, strip.stop)) for strip in self.strips]
        matrix = np.zeros((rows, rows))
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            upto = slice(strip.stop)
            matrix[strip, upto] = matern(self.scaled[strip], self.scaled[upto], slope)
        self.whitening = self._invert(noisy_cholesky(matrix, self.noise))
        whitened = self.whitening @ target
        misfit = float(whitened @ whitened)
        self.dual, self.variance = whitened @ self.whitening, variance or misfit / rows
        volume = rows * np.log(2 * np.pi * self.variance) / 2
        volume -= np.log(self.whitening.diagonal()).sum()
        self.value = float(-misfit / self.variance / 2 - volume)

    def _invert(self, lower: Floats) -> Floats:
        """The inverse of a lower triangle, in its place."""
        from scipy.linalg.lapack import dtrtri

        for strip in self.strips:
            done = slice(strip.start)
            lower[strip, strip] = corner = dtrtri(lower[strip, strip], lower=True)[0]
            lower[strip, done] = -corner @ (lower[strip, done] @ lower[done, done])
        return lower

    def gradient(self) -> Floats:
        squares, gradient = self.scaled**2, np.zeros(self.scaled.shape[1] + 1)
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            upto, below = slice(strip.stop), self.whitening[strip.start :]
            # The derivative by any parameter is -tr(pull · ∂matrix) / 2.
            pull = below[:, strip].T @ below[:, upto]
            pull -= np.outer(self.dual[strip] / self.variance, self.dual[upto])
            gradient[-1] -= pull[:, strip].diagonal() @ self.noise[strip] / 2
            pull[:, strip] = np.tril(pull[:, strip], -1)
            pull *= slope
            # Σ pullᵢⱼ (aᵢ - aⱼ)² as products, so that no (rows, rows, columns) array is made.
            gradient[:-1] += 2 * np.einsum("ij,ij->j", self.scaled[strip], pull @ self.scaled[upto])
            gradient[:-1] -= pull.sum(axis=1) @ squares[strip] + pull.sum(axis=0) @ squares[upto]
        return gradient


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
    # A third of the rows, at a tenth of the cost, finds the neighbourhood and its curvature.
    axes = np.eye(free.sum()) / 2
    for size in [rows // 3, rows] if rows >= 300 else [rows]:
        if target[:size].any():
            some = points[:size, varying], target[:size], weights[:size]
            parameters[free], axes = _ascend(*some, parameters[free], axes, spread)
    return parameters


def _ascend(
    points: Floats, target: Floats, weights: Floats, start: Floats, axes: Floats, spread: float
) -> tuple[Floats, Floats]:
    """The best parameters, found by steps along `axes`, and axes that suit them better."""
    from scipy.optimize import minimize

    columns, centre = points.shape[1], first_guess(points)
    lower, upper = np.array([_LENGTH_BOUNDS] * columns + [_RATIO_BOUNDS]).T
    history: list[float] = []

    def objective(steps: Floats) -> tuple[float, Floats]:
        parameters = start + axes @ steps
        bounded, offset = np.clip(parameters, lower, upper), parameters - centre
        evidence, common = Evidence(points, target, weights, bounded), offset[:-1].mean()
        by_length = (offset[:-1] - common) / spread**2 + common / (_COMMON_SPREAD**2 * columns)
        penalty = np.append(by_length, offset[-1] / _RATIO_SPREAD**2)
        slope = penalty - evidence.gradient() * (bounded == parameters)
        return offset @ penalty / 2 - evidence.value, slope @ axes

    def stop_when_level(intermediate_result: Any) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 2 and history[-3] - history[-1] < 0.05:
            raise StopIteration

    options = {"maxiter": 40, "maxfun": 50, "maxcor": 40}
    found = minimize(
        objective, 0 * start, jac=True, method="L-BFGS-B", callback=stop_when_level, options=options
    )
    sizes, directions = np.linalg.eigh(found.hess_inv.todense())
    better = axes @ directions * np.sqrt(np.clip(sizes, 1e-3, 1e2))
    return np.clip(start + axes @ found.x, lower, upper), better
