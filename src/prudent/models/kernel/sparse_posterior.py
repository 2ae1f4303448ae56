"""A Gaussian process's posterior from inducing points, for more rows than an exact one can take."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs
from scipy.linalg.lapack import dtrtri
from scipy.sparse.linalg import LinearOperator, cg

from prudent.models.kernel.matern import JITTER, least_precision, matern, pivoted_cholesky
from prudent.numerics.arrays import Floats, row_blocks
from prudent.numerics.triangles import strips

# Both are variances that the inducing points leave unexplained, as shares of the noise's. A point
# with less than the first adds nothing. Where rows average more than the second, the mean suffers.
_TOLERANCE, _TOO_COARSE = 0.02, 0.25
# Residuals of the exact equations, as shares of FITC's deviation. Conjugate gradients stop at the
# first; an answer that they have not brought within the second is no better than FITC's.
_AIMED_RESIDUAL, _USABLE_RESIDUAL = 0.02, 0.2
_MAX_ITERATIONS = 100
# Where noise is not faint they converge, and need no more inducing points than this.
_FAINT_NOISE, _ENOUGH_TO_PRECONDITION = 1e-4, 600


def sparse_posterior(
    points: Floats, y: Floats, noise: Floats, candidates: Floats, count: int, *, refine: bool
) -> tuple[Floats, Floats, Floats]:
    """Points and their dual weights; and the noise of the inducing points, which come first.

    The mean is that of the FITC approximation or, if `refine` and that is too coarse, the exact
    one. For the variance, each row is counted as a measurement at its nearest inducing point,
    which spares the model a square matrix. To `refine`, the `candidates` for inducing points must
    be the first of the points.
    """
    if refine and noise.mean() > _FAINT_NOISE:
        count = min(count, _ENOUGH_TO_PRECONDITION)
    tolerance = max(noise.mean() * _TOLERANCE, JITTER)
    chosen, factor = pivoted_cholesky(candidates[: count * 3 // 2], count, tolerance)
    dtype, whiten = least_precision(points, noise), dtrtri(factor, lower=True)[0]
    trmm, rounded = get_blas_funcs("trmm", dtype=dtype), points.astype(dtype)
    gram, projection, precision = np.eye(len(chosen)), np.zeros(len(chosen)), np.zeros(len(chosen))
    variance, kept = JITTER + noise, []
    for rows in row_blocks(len(points), len(chosen), 2**21):
        correlations = matern(rounded[rows], candidates[chosen].astype(dtype))
        nearest = correlations.argmax(axis=1)
        features = trmm(1, whiten, correlations.T, lower=True, overwrite_b=True).T
        variance[rows] += np.maximum(1 - np.vecdot(features, features), 0)
        precision += np.bincount(nearest, 1 / variance[rows], len(chosen))
        features /= np.sqrt(variance[rows], dtype=dtype)[:, None]
        projection += (y[rows] / np.sqrt(variance[rows])) @ features
        gram += features.T @ features
        if refine:
            kept.append(features)
    inducing_noise, root = 1 / np.maximum(precision, 1 / noise.max()), cho_factor(gram)
    if refine and variance.mean() > (1 + _TOO_COARSE) * (JITTER + noise.mean()):
        inverse = _fitc_inverse(np.vstack(kept), variance, root)
        dual = _exact_dual(rounded, y, noise, inverse, variance)
        if dual is not None:
            order = np.append(chosen, np.setdiff1d(np.arange(len(y)), chosen))
            return points[order], dual[order], inducing_noise
    return candidates[chosen], whiten.T @ cho_solve(root, projection), inducing_noise


def _fitc_inverse(features: Floats, variance: Floats, root: tuple[Floats, bool]) -> LinearOperator:
    """The inverse of FITC's covariance, by Woodbury's identity."""
    deviations = np.sqrt(variance)

    def solve(vector: Floats) -> Floats:
        vector = (vector / deviations).astype(features.dtype)
        weights = cho_solve(root, vector @ features, check_finite=False).astype(features.dtype)
        return (vector - features @ weights) / deviations

    return LinearOperator((len(variance),) * 2, solve, dtype=float)


def _exact_dual(
    points: Floats, y: Floats, noise: Floats, inverse: LinearOperator, variance: Floats
) -> Floats | None:
    """By conjugate gradients, preconditioned by FITC's `inverse`. None if they stall."""
    lower = [(strip, matern(points[strip], points[: strip.stop])) for strip in strips(len(y))]

    def times(vector: Floats) -> Floats:
        product, rounded = (JITTER + noise) * vector, vector.astype(points.dtype)
        for strip, block in lower:
            product[strip] += block @ rounded[: strip.stop]
            product[: strip.start] += rounded[strip] @ block[:, : strip.start]
        return product

    # The target's size makes the system's numbers safe in single precision.
    size = np.abs(y).max() or 1.0
    covariance = LinearOperator(inverse.shape, times, dtype=float)
    signal = (y / size) @ (inverse @ (y / size)) / len(y)
    deviation = np.sqrt(max(signal, 0) * variance.sum())
    enough = _AIMED_RESIDUAL * deviation
    dual, stalled = cg(covariance, y / size, atol=enough, maxiter=_MAX_ITERATIONS, M=inverse)
    if stalled and not np.linalg.norm(times(dual) - y / size) < _USABLE_RESIDUAL * deviation:
        return None
    return dual * size
