"""Blocked Cholesky factorisation and triangular inversion, by strips of rows.

Nearly all the work is NumPy's matrix products. These match SciPy's LAPACK for speed, and unlike it
release the GIL to the other folds.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from prudent.numerics.arrays import Floats

_STRIP = 64


def strips(rows: int) -> list[slice]:
    return [slice(start, min(start + _STRIP, rows)) for start in range(0, rows, _STRIP)]


def cholesky_lower(matrix: Floats) -> Floats:
    """The lower factor, from the matrix's lower triangle alone."""
    lower, trsm = np.zeros_like(matrix), get_blas_funcs("trsm", dtype=matrix.dtype)
    for strip in strips(len(matrix)):
        done, rest, size = slice(strip.start), slice(strip.start, None), strip.stop - strip.start
        panel = matrix[rest, strip] - lower[rest, done] @ lower[strip, done].T
        lower[strip, strip] = corner = np.linalg.cholesky(panel[:size])
        lower[strip.stop :, strip] = trsm(1, corner, panel[size:].T, lower=True, overwrite_b=1).T
    return lower


def invert_lower(lower: Floats) -> Floats:
    """The inverse of a lower triangle, in its place."""
    trtri = get_lapack_funcs("trtri", dtype=lower.dtype)
    for strip in strips(len(lower)):
        done = slice(strip.stop)
        lower[strip, strip] = corner = trtri(lower[strip, strip], lower=True)[0]
        lower[strip, : strip.start] = corner @ lower[strip, : strip.start]
        # Eliminate this strip's unknowns from all the rows below it at once.
        below = lower[strip.stop :]
        multiples = below[:, strip].copy()
        below[:, strip] = 0
        below[:, done] -= multiples @ lower[strip, done]
    return lower
