"""The Matérn 5/2 kernel, and the choice of inducing points."""

import contextlib
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpstrf

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.numerics.triangles import cholesky_lower, strips

JITTER = 1e-11
"""The least noise variance, as a share of the signal's, that rounding allows."""

_CACHE_CELLS = 2**15
"""Kernel values are worked out this many at a time, which keeps the temporaries in cache."""

# Single precision disturbs a matrix of correlations by about 1e-4, and by more for points whose
# squared distance from the origin passes `_NEAR_SQUARED`. On few rows it saves no time.
_SINGLE_NOISE, _NEAR_SQUARED, _SINGLE_ROWS = 1e-3, 30, 128


def matern(left: Floats, right: Floats, slope: Floats | None = None) -> Floats:
    """Correlations between two sets of points, each already divided by the length scales.

    Parameters
    ----------
    left, right : arrays of shape (rows, columns) and (others, columns)
    slope : array of shape (rows, others), optional
        Filled with -2 times each correlation's derivative by the squared distance.
    """
    left, right = _extended(left, right)
    return _correlations(left @ right.T, slope)


def lower_matern(points: Floats, slopes: Sequence[Floats] | None = None) -> Floats:
    """Correlations among points, set only in and near the lower triangle; `slopes` by strips."""
    matrix = np.empty((len(points), len(points)), points.dtype)
    left, right = _extended(points, points)
    for index, strip in enumerate(strips(len(points))):
        slope = slopes[index] if slopes else None
        matrix[strip, : strip.stop] = _correlations(left[strip] @ right[: strip.stop].T, slope)
    return matrix


def least_precision(points: Floats, noise: Floats) -> type[np.floating]:
    """Single precision, which is twice as quick, where its rounding is far below the noise."""
    rounding = max(1, np.vecdot(points, points).max() / _NEAR_SQUARED)
    enough = len(points) >= _SINGLE_ROWS and noise.min() > _SINGLE_NOISE * rounding
    return np.float32 if enough else np.float64


def _extended(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """With two more columns each, so that one product gives 5 (|a|² + |b|² - 2 a·b)."""
    return (
        np.column_stack([-10 * left, 5 * np.vecdot(left, left), np.ones(len(left), left.dtype)]),
        np.column_stack([right, np.ones(len(right), right.dtype), 5 * np.vecdot(right, right)]),
    )


def _correlations(result: Floats, slope: Floats | None) -> Floats:
    """Turns five times the squared distances into correlations, in their place."""
    # The cap keeps products of correlations from the slow path of numbers too small to matter.
    cap = 1e4 if result.dtype == np.float64 else 600
    for rows in row_blocks(len(result), result.shape[1], _CACHE_CELLS):
        block = result[rows]
        block.clip(0, cap, out=block)
        distance = np.sqrt(block)
        decay = np.exp(-distance)
        distance += 1
        distance *= decay
        block *= decay
        block *= 1 / 3
        block += distance
        if slope is not None:
            np.multiply(distance, 5 / 3, out=slope[rows])
    return result


def noisy_cholesky(correlations: Floats, noise: Floats) -> Floats:
    """The lower Cholesky factor of a lower triangle of correlations, plus noise."""
    # Where noise is faint, rounding in the correlations can leave a negative pivot.
    for jitter in (JITTER, 1e-8, 1e-6):
        np.fill_diagonal(correlations, 1 + noise + jitter)
        with contextlib.suppress(np.linalg.LinAlgError):
            return cholesky_lower(correlations)
    raise PrudentError("The kernel's length scales are too short to compute with.")


def pivoted_cholesky(candidates: Floats, count: int, tolerance: float) -> tuple[Ints, Floats]:
    """Pivoted Cholesky: up to `count` candidates, each with the most conditional variance.

    Returns their positions and the lower Cholesky factor of their correlations. Candidates with
    less than `tolerance` of their variance unexplained are left out, so the factor is safe to use.
    """
    correlations = matern(candidates, candidates)
    # Equal diagonals leave the first pivot to position, not to rounding.
    np.fill_diagonal(correlations, 1)
    factor, order, rank, _ = dpstrf(correlations.T, tol=tolerance, lower=True, overwrite_a=True)
    count = min(count, rank)
    return order[:count] - 1, np.tril(factor[:count, :count])
