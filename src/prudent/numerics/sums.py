"""Sums over the rows of a large matrix, shared among threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from prudent.numerics.arrays import Floats, row_blocks
from prudent.runtime.parallel import run_tasks

_MIN_CELLS, _MAX_BLOCKS = 2**22, 16


def sum_over_rows(function: Callable[[slice], Floats], rows: int, width: int) -> Floats:
    """The blocks depend on the matrix alone, so the sum rounds alike on any number of cores."""
    # Each block's result may be a square of the width, which must stay small beside its rows.
    cells = max(_MIN_CELLS, rows * width // _MAX_BLOCKS, 32 * width**2)
    blocks = row_blocks(rows, width, cells)
    if len(blocks) == 1:
        return function(blocks[0])
    return np.sum(run_tasks([partial(function, block) for block in blocks]), axis=0)
