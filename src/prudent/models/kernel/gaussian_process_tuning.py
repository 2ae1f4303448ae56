"""Type II maximum likelihood for a Gaussian process's length scales and noise.

The parameters are the logs of the length scales and, last, of the ratio of noise variance to signal
variance. The best signal variance has a closed form, so it is not searched for.
"""

import numpy as np

from prudent.models.kernel.matern import matern, noisy_cholesky
from prudent.numerics.arrays import Floats
from prudent.numerics.triangles import invert_lower, strips

_LENGTH_BOUNDS = (np.log(1e-2), np.log(1e4))
_RATIO_BOUNDS = (np.log(1e-14), np.log(1e3))
# Prior standard deviations: of the typical log length scale, and of the log noise ratio.
_COMMON_SPREAD, _RATIO_SPREAD = 2.0, 3.0
_MAX_STEPS, _MAX_RADIUS = 40, 2.0
_MIN_GAIN = 0.01
"""The search stops when a step's predicted gain is below this many nats."""


class Evidence:
    """The log marginal likelihood of some rows, as `value`, with its derivatives.

    The signal `variance` is the best one unless it is given. The work goes by strips of a lower
    triangle, which halves it.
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
        self.strips = strips(rows)
        self.slopes = [np.empty((strip.stop - strip.start, strip.stop)) for strip in self.strips]
        matrix = np.empty((rows, rows))
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            upto = slice(strip.stop)
            matrix[strip, upto] = matern(self.scaled[strip], self.scaled[upto], slope)
            slope[:, strip] = np.tril(slope[:, strip], -1)
        self.whitening = invert_lower(noisy_cholesky(matrix, self.noise))
        self.whitened = self.whitening @ target
        quadratic = float(self.whitened @ self.whitened)
        self.dual, self.variance = self.whitened @ self.whitening, variance or quadratic / rows
        volume = rows * np.log(2 * np.pi * self.variance) / 2
        volume -= np.log(self.whitening.diagonal()).sum()
        self.value = float(-quadratic / self.variance / 2 - volume)

    def gradient(self) -> Floats:
        squares, gradient = self.scaled**2, np.zeros(self.scaled.shape[1] + 1)
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            upto, below = slice(strip.stop), self.whitening[strip.start :]
            # The derivative by any parameter is -tr(W ∂K) / 2, with W = K⁻¹ - ααᵀ / variance.
            W = below[:, strip].T @ below[:, upto]
            W -= np.outer(self.dual[strip] / self.variance, self.dual[upto])
            gradient[-1] -= W[:, strip].diagonal() @ self.noise[strip] / 2
            W *= slope
            # Σ Wᵢⱼ (aᵢ - aⱼ)² as products, so that no (rows, rows, columns) array is made.
            gradient[:-1] += 2 * np.einsum("ij,ij->j", self.scaled[strip], W @ self.scaled[upto])
            gradient[:-1] -= W.sum(axis=1) @ squares[strip] + W.sum(axis=0) @ squares[upto]
        return gradient

    def information(self) -> Floats:
        """The average of the observed and the expected negative Hessian, which needs no traces."""
        scaled = self.scaled
        terms = self.dual[:, None] * np.column_stack([scaled, scaled**2, np.ones(len(scaled))])
        sums = np.zeros_like(terms)
        for strip, slope in zip(self.strips, self.slopes, strict=True):
            sums[strip] += slope @ terms[: strip.stop]
            sums[: strip.stop] += slope.T @ terms[strip]
        first, second = np.hsplit(sums[:, :-1], 2)
        # Each parameter's ∂K α, less what a change of signal variance would absorb.
        by_length = scaled * (scaled * sums[:, -1:] - 2 * first) + second
        moved = self.whitening @ np.column_stack([by_length, self.noise * self.dual])
        moved -= np.outer(self.whitened, self.whitened @ moved / (self.whitened @ self.whitened))
        return moved.T @ moved / (2 * self.variance)


def initial_parameters(points: Floats) -> Floats:
    """Parameters under which typical points lie about one length scale apart."""
    length = np.sqrt(max(2 * points.var(axis=0).sum(), 1.0))
    return np.log(np.append(np.full(points.shape[1], length), 0.1))


def tune(points: Floats, target: Floats, weights: Floats, start: Floats | None = None) -> Floats:
    """The most probable parameters, given standardised rows in random order."""
    rows = len(points)
    parameters = initial_parameters(points) if start is None else start.copy()
    # Columns that never vary would only dilute the prior.
    varying = np.ptp(points, axis=0) > 0
    if not varying.any():
        return np.append(parameters[:-1], np.log(rows))
    prior, free = _prior_precision(rows, int(varying.sum())), np.append(varying, True)
    # A third of the rows, at a tenth of the cost, gives a starting point.
    for size in [rows // 3, rows] if rows >= 300 else [rows]:
        if target[:size].any():
            sample = points[:size, varying], target[:size], weights[:size]
            parameters[free] = _maximise(*sample, parameters[free], prior)
    return parameters


def _prior_precision(rows: int, columns: int) -> Floats:
    """A Gaussian prior that holds the log length scales closer together the fewer the rows."""
    spread = np.clip(0.35 * np.sqrt(rows / columns), 0.15, 2.5)
    precision = np.diag(np.append(np.full(columns, spread**-2), _RATIO_SPREAD**-2))
    precision[:-1, :-1] += (_COMMON_SPREAD**-2 - spread**-2) / columns
    return precision


def _maximise(points: Floats, target: Floats, weights: Floats, at: Floats, prior: Floats) -> Floats:
    """A trust-region Newton method on the average information."""
    centre = initial_parameters(points)
    low, high = np.array([_LENGTH_BOUNDS] * points.shape[1] + [_RATIO_BOUNDS]).T
    best = at = np.clip(at, low, high)
    best_value, radius, slope = -np.inf, _MAX_RADIUS, np.zeros(len(at))
    for _ in range(_MAX_STEPS):
        evidence = Evidence(points, target, weights, at)
        prior_gradient = prior @ (centre - at)
        if (value := evidence.value + float(prior_gradient @ (at - centre)) / 2) > best_value:
            before, slope = slope, evidence.gradient() + prior_gradient
            curvature = _bfgs_update(evidence.information() + prior, at - best, before - slope)
            best, best_value, radius = at, value, min(2 * radius, _MAX_RADIUS)
        else:
            radius = np.abs(at - best).max() / 3
        free, step = np.where(slope > 0, best < high, best > low), np.zeros(len(best))
        step[free] = _step(slope[free], curvature[np.ix_(free, free)], radius)
        if step @ slope - step @ curvature @ step / 2 < _MIN_GAIN:
            break
        at = np.clip(best + step, low, high)
    return best


def _bfgs_update(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    """Powell's damped BFGS update, from the gradient's fall over the last step."""
    if not step.any():
        return curvature
    expected = curvature @ step
    if (ratio := step @ fall / (step @ expected)) < 0.2:
        fall = expected + (fall - expected) * 0.8 / (1 - ratio)
    curvature = curvature + np.outer(fall, fall) / (step @ fall)
    return curvature - np.outer(expected, expected) / (step @ expected)


def _step(slope: Floats, curvature: Floats, radius: float) -> Floats:
    """The Newton step, damped until no parameter moves further than `radius`."""
    sizes, directions = np.linalg.eigh(curvature)
    damping = np.append(0, np.geomspace(1e-2, 1e9, 100))[:, None]
    steps = (slope @ directions / (sizes + damping)) @ directions.T
    return steps[np.argmax(np.abs(steps).max(axis=1, initial=0) <= radius)]
