"""A global search along one positive number, for functions that score many values at once."""

from collections.abc import Callable

import numpy as np

from prudent.numerics.arrays import Floats


def least_on_log_grid(
    loss: Callable[[Floats], Floats], low: float, high: float, rounds: int = 2, points: int = 49
) -> float:
    """Where the loss is least: the best point of ever finer grids, then a parabola's vertex.

    It calls `loss` only `rounds` times, which matters when each call is a pass over the rows.
    """
    grid = np.linspace(np.log(low), np.log(high), points)
    for remaining in reversed(range(rounds)):
        values = np.nan_to_num(loss(np.exp(grid)), nan=np.inf, posinf=np.inf)
        best = len(grid) - 1 - int(np.argmin(values[::-1]))
        if remaining:
            grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 17)
    if best in (0, len(grid) - 1):
        return float(np.exp(grid[best]))
    before, after = values[[best - 1, best + 1]] - values[best]
    step = (before - after) / (before + after) / 2 if 0 < before + after < np.inf else 0.0
    return float(np.exp(grid[best] + step * (grid[1] - grid[0])))
