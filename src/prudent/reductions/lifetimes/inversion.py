"""From cumulative hazards to quantiles."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LOGITS

CumulativeHazard: TypeAlias = Callable[[Floats], Floats]
"""Takes and gives arrays (rows, points)."""

# Twice as many as usual, as a survival curve may be level for a long time between two of them.
FINE_LEVELS: Floats = expit(np.sort(np.r_[LOGITS, (LOGITS[1:] + LOGITS[:-1]) / 2]))

_HAZARDS = -np.log1p(-FINE_LEVELS)
_FIRST_GRID = np.log(np.geomspace(1e-9, 1e7, 33))
_LOG_LIMITS = (-13.0, 3.0)  # just outside the logarithms of the hazards at the outer levels


def remaining_quantiles(hazard: CumulativeHazard, start: Floats, unit: float) -> Floats:
    """Quantiles at `FINE_LEVELS` of what is left after `start`, given that it was reached.

    Interpolation on log-log axes, with each round adding the points that the last one found.
    """
    start = start[:, None]
    used = hazard(start)

    def heights_at(logs: Floats) -> Floats:
        gained = np.maximum(hazard(start + unit * np.exp(logs)) - used, 1e-300)
        return np.clip(np.log(gained), *_LOG_LIMITS)

    logs = np.tile(_FIRST_GRID, (len(start), 1))
    heights = heights_at(logs)
    for some in _HAZARDS[::4], _HAZARDS[2::4], _HAZARDS[1::2]:
        found = _interpolated(np.log(some), heights, logs)
        # Both increase, so sorting them apart keeps the pairs.
        logs = np.sort(np.hstack([logs, found]), axis=1)
        heights = np.sort(np.hstack([heights, heights_at(found)]), axis=1)
    return unit * np.exp(_interpolated(np.log(_HAZARDS), heights, logs))


def spliced(
    first: CumulativeHazard, second: CumulativeHazard, share: float, knee: Floats
) -> CumulativeHazard:
    """A mixture that gives `second` this share, and past each row's `knee` has its hazard alone."""
    at_knee = second(knee[:, None])

    def hazard(x: Floats) -> Floats:
        one, other = first(np.minimum(x, knee[:, None])), second(x)
        before = np.minimum(other, at_knee)
        return other - before - np.logaddexp(np.log1p(-share) - one, np.log(share) - before)

    return hazard


def _interpolated(wanted: Floats, heights: Floats, logs: Floats) -> Floats:
    """`np.interp` in each row. A height that a row never reaches gives the end of its grid."""
    above = np.array([np.searchsorted(row, wanted) for row in heights], dtype=np.intp)
    above = np.clip(above.reshape(-1, len(wanted)), 1, heights.shape[1] - 1)
    low, high, left, right = (
        np.take_along_axis(each, above - back, axis=1)
        for each in (heights, logs)
        for back in (1, 0)
    )
    share = np.clip((wanted - low) / np.maximum(high - low, 1e-300), 0, 1)
    return np.maximum.accumulate(left + share * (right - left), axis=1)
