"""The Matérn 5/2 kernel, and the choice of inducing points."""

import contextlib

import numpy as np
from scipy.linalg.lapack import dpstrf

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.numerics.triangles import cholesky_lower

JITTER = 1e-11
"""The least noise variance, as a share of the signal's, that rounding allows."""

_CACHE_CELLS = 2**15
"""Kernel values are worked out this many at a time, which keeps the temporaries in cache."""


def matern(left: Floats, right: Floats, slope: Floats | None = None) -> Floats:
    """Correlations between two sets of points, each already divided by the length scales.

    Parameters
    ----------
    left, right : arrays of shape (rows, columns) and (others, columns)
    slope : array of shape (rows, others), optional
        Filled with -2 times each correlation's derivative by the squared distance.
    """
    # Two more columns make one product give 5 (|a|² + |b|² - 2 a·b).
    result = (
        np.column_stack([-10 * left, 5 * np.vecdot(left, left), np.ones(len(left))])
        @ np.column_stack([right, np.ones(len(right)), 5 * np.vecdot(right, right)]).T
    )
    for rows in row_blocks(len(left), len(right), _CACHE_CELLS):
        block = result[rows]
        # The cap keeps exp from the slow path of numbers too small to matter.
        np.clip(block, 0, 1e4, out=block)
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
