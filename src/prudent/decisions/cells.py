"""Partitions distributions into intervals of known probability and mean."""

from collections.abc import Callable
from functools import cache

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.numerics.compiled import BreakEven, compiled

EDGE, BELOW, ABOVE, EXCESS = range(4)

_CELL_SECONDS = 2.5e-6  # The interpreter's time for one cell.
_break_even = BreakEven()


def cut(first: Floats, second: Floats, mean: Floats, scale: Floats) -> Floats:
    """Merge two sorted sets of edges, and describe the cells between and beyond them.

    Parameters
    ----------
    first, second : ndarray of shape (rows, edges, 4)
        Each edge, its cdf and survival function, and the mean excess over it (NaN if unknown).
    mean, scale : ndarray of shape (rows,)

    Returns
    -------
    ndarray of shape (3, rows, cells)
        Each cell's probability, and the two-point Gauss–Legendre nodes about its mean.
    """
    cells = len(first) * (first.shape[1] + second.shape[1] + 1)
    if not _break_even.reached(cells * _CELL_SECONDS):
        with np.errstate(all="ignore"):
            return _cut(first, second, mean, scale)
    # One memory layout means one compilation.
    return _compiled_cut()(*map(np.ascontiguousarray, (first, second, mean, scale)))


@cache
def _compiled_cut() -> Callable[..., Floats]:
    # Importing numba.extending first fails if another thread is midway through importing Numba.
    import numba  # noqa: F401
    from numba.extending import register_jitable

    for helper in _edge, _centre:
        register_jitable(inline="always")(helper)
    return compiled(error_model="numpy")(_cut)


def _cut(first: Floats, second: Floats, mean: Floats, scale: Floats) -> Floats:
    rows, count = len(first), first.shape[1] + second.shape[1]
    cells = np.empty((3, rows, count + 1))
    for row in range(rows):
        taken = 0
        left = below = above = excess = 0.0
        for cell in range(count + 1):
            other = cell - taken
            if cell == count:
                mass, radius = above, excess / above
                radius = radius if 0 <= radius < np.inf else scale[row]
                centre = left + radius
            else:
                if other == second.shape[1] or (
                    taken < first.shape[1] and first[row, taken, EDGE] <= second[row, other, EDGE]
                ):
                    right, up_to, past, over = _edge(first, row, taken)
                    taken += 1
                else:
                    right, up_to, past, over = _edge(second, row, other)
                if cell == 0:
                    mass, radius = up_to, (over + right - mean[row]) / up_to
                    radius = radius if -1e-9 * scale[row] <= radius < np.inf else scale[row]
                    radius = radius if radius > 1e-9 * scale[row] else 0.0
                    centre = right - radius
                else:
                    # The smaller tail is the one that is known to full precision.
                    mass = above - past if above < 0.5 else up_to - below
                    centre = _centre(left, right, (excess - over - (right - left) * past) / mass)
                    radius = min(centre - left, right - centre)
                left, below, above, excess = right, up_to, past, over
            cells[0, row, cell] = mass
            cells[1, row, cell] = centre - radius * 3**-0.5
            cells[2, row, cell] = centre + radius * 3**-0.5
    return cells


def _edge(cuts: Floats, row: int, i: int) -> tuple[float, float, float, float]:
    return cuts[row, i, EDGE], cuts[row, i, BELOW], cuts[row, i, ABOVE], cuts[row, i, EXCESS]


def _centre(left: float, right: float, offset: float) -> float:
    width = right - left
    if not 0 < offset <= 1.001 * width:  # unknown, or lost in rounding
        offset = width / 2
    # A mean that is within rounding of the right edge is an atom on it.
    return right if offset > width * (1 - 1e-9) or left + offset <= left else left + offset
