"""Sums over the rows of a large matrix, shared among threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from prudent.numerics.arrays import Floats, row_blocks
from prudent.runtime.parallel import run_tasks

_LEAST_CELLS, _MOST_SHARES = 2**22, 16


def sum_over_rows(function: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The shares depend on the matrix alone, so the sum rounds alike on any number of cores."""
    # Each share's result may be a square of the width, which must stay small beside its rows.
    cells = max(_LEAST_CELLS, rows * width // _MOST_SHARES, 32 * width**2)
    shares = row_blocks(rows, width, cells)
    if len(shares) == 1:
        return function(shares[0])
    return np.sum(run_tasks([partial(function, share) for share in shares]), axis=0)
