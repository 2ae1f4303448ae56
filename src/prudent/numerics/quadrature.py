"""Adaptive quadrature (Boole's rule) over the levels (0, 1), for many rows at once."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from prudent.numerics.arrays import Floats, row_blocks

# Log-odds out to the last level that a double tells from 1, closer together where the mass is.
PANEL_EDGES = 2.0 * np.sinh(np.linspace(-1, 1, 49) * np.arcsinh(18.0))

_ROUNDS = 12
_SPLITS = 6
_QUARTERS = np.arange(5) / 4
_BOOLE = np.array([7, 32, 12, 32, 7]) / 90
_FOURTH_DIFFERENCE = np.array([1.0, -4, 6, -4, 1])


def average_over_levels(
    function: Callable[[Floats], Floats], edges: Floats = PANEL_EDGES
) -> Floats:
    """The integral of ``function(level)`` over (0, 1), shape (rows,).

    It is taken in log-odds, so that a rare tail is resolved as finely as the centre. Each row then
    halves its worst panels a fixed number of times, which closes in on steps and kinks and leaves
    a row's result independent of the others. The rule uses the panels' ends, so that no step is
    missed between two panels.

    Parameters
    ----------
    function
        Maps levels of shape (nodes, 1) or (nodes, rows) to values of shape (nodes, rows).
    edges
        The first panels' edges, in log-odds.
    """
    # Measured from the middle value, a constant is exact and a large offset costs no digits.
    middle = np.nan_to_num(function(np.full((1, 1), 0.5))[0], posinf=0, neginf=0)
    rows = np.arange(len(middle))

    def integrand(log_odds: Floats) -> Floats:
        level = expit(log_odds)
        return (function(level) - middle) * (level * expit(-log_odds))

    def integrate(start: Floats, width: Floats) -> Floats:
        """Each panel's start, width, area and error, shape (4, panels, rows)."""
        nodes = start + width * _QUARTERS[:, None, None]
        heights = integrand(nodes.reshape(5 * len(start), start.shape[1]))
        heights = heights.reshape(5, len(start), len(rows))
        area = width * np.tensordot(_BOOLE, heights, 1)
        error = width * np.abs(np.tensordot(_FOURTH_DIFFERENCE, heights, 1))
        # An infinite height determines the integral; halving could only turn it into NaN.
        error[~np.isfinite(error)] = 0
        return np.stack(np.broadcast_arrays(start, width, area, error))

    # Only the worst panels can be split in the rounds, so the rest are summed and dropped.
    total, panels = middle.copy(), np.empty((4, 0, len(rows)))
    starts, widths = edges[:-1, None], np.diff(edges)[:, None]
    for block in row_blocks(len(starts), 5 * len(rows), cells=2**22):
        panels = np.concatenate([panels, integrate(starts[block], widths[block])], axis=1)
        if (spare := panels.shape[1] - _ROUNDS * _SPLITS) > 0:
            panels = panels[:, np.argpartition(panels[3], spare, axis=0), rows]
            total += panels[2, :spare].sum(axis=0)
            panels = panels[:, spare:]

    count = panels.shape[1]
    panels = np.concatenate([panels, np.zeros((4, _ROUNDS * _SPLITS, len(rows)))], axis=1)
    for end in range(count, panels.shape[1], _SPLITS):
        worst = np.argpartition(panels[3, :end], -_SPLITS, axis=0)[-_SPLITS:]
        start, half = panels[0, worst, rows], panels[1, worst, rows] / 2
        halves = integrate(np.concatenate([start, start + half]), np.concatenate([half, half]))
        panels[:, worst, rows] = halves[:, :_SPLITS]
        panels[:, end : end + _SPLITS] = halves[:, _SPLITS:]
    return total + panels[2].sum(axis=0)
