"""One-dimensional searches, for functions that are evaluated at many points at once."""

from collections.abc import Callable

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

_MAGNITUDE = np.int64(2**63 - 1)
# Logarithmic offsets from a guess: some to refine it, and a few to notice a better valley.
_NEAR, _FAR = np.linspace(-0.4, 0.4, 9), (-8, -2, 2)


def first_integer(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """The least integer in [low, high] from which a condition holds, or else `high`."""
    while (unsettled := low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum could overflow
        reached = holds(middle)
        high = np.where(reached, middle, high)
        low = np.where(unsettled & ~reached, middle + 1, low)
    return high


def first_float(holds: Callable[[Floats], Bools], low: Floats, high: Floats) -> Floats:
    """The least double in [low, high] from which a condition holds, or else `high`.

    It bisects the doubles by rank, so it needs no tolerance, lands exactly on a jump, and takes at
    most 64 steps whatever the scale.
    """

    def value(rank: Ints) -> Floats:
        return _flip_negatives(rank).view(np.float64)

    low_rank, high_rank = (_flip_negatives(end.view(np.int64)) for end in (low, high))
    return value(first_integer(lambda rank: holds(value(rank)), low_rank, high_rank)) + 0.0


def climb(function: Callable[[Floats], Floats], candidates: Floats) -> Floats:
    """Each row's maximiser, by grid refinement around the best of its candidates (points, rows)."""
    points = np.sort(candidates, axis=0)
    rows = np.arange(points.shape[1])
    steps = np.linspace(0, 1, 4, endpoint=False)[:, None]
    for _ in range(16):
        best = points[np.argmax(function(points), axis=0), rows]
        below = np.where(points < best, points, points[0]).max(axis=0)
        above = np.where(points > best, points, points[-1]).min(axis=0)
        points = np.vstack([below + (best - below) * steps, best + (above - best) * steps, above])
    return best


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
    return float(np.exp(grid[best])) if best in (0, len(grid) - 1) else _vertex(grid, values, best)


def least_near(loss: Callable[[Floats], Floats], guess: float) -> float | None:
    """Where the loss is least, from one call; None unless that is close to the guess."""
    grid = np.log(guess) + np.array([*_FAR[:-1], *_NEAR, _FAR[-1]])
    values = np.nan_to_num(loss(np.exp(grid)), nan=np.inf, posinf=np.inf)
    best = int(np.argmin(values))
    return _vertex(grid, values, best) if len(_FAR) <= best < len(grid) - 2 else None


def _vertex(grid: Floats, values: Floats, best: int) -> float:
    """Of the parabola through the best point and its neighbours, which are evenly spaced."""
    before, after = values[[best - 1, best + 1]] - values[best]
    step = (before - after) / (before + after) / 2 if 0 < before + after < np.inf else 0.0
    return float(np.exp(grid[best] + step * (grid[best + 1] - grid[best])))


def _flip_negatives(bits: Ints) -> Ints:
    """Turns a double's bits into an integer that sorts as the double does, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)
