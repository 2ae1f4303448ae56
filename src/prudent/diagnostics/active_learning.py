"""Orders rows for labelling, so that any first few of them are a varied batch."""

import numpy as np

from prudent.blend.neighbourhood import embedded, nearest
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, random_rows

_CANDIDATES, _PICKS = 20_000, 2000  # Beyond these the order follows the gains as they then stand.
_SAMPLE_ROWS, _ROWS_IN_NEIGHBOURHOOD = 2000, 100
_NEIGHBOURS, _DENSITY_POWER = 15, 2


def varied_order(coded: Coded, gains: Floats) -> tuple[Ints, Floats]:
    """The rows' order, and each one's gain once the rows above it are labelled.

    A greedy choice: each pick leaves a similar row only the share of its gain that a kernel
    says they do not have in common. The kernel has light tails, or hundreds of distant picks would
    add up to discount everything but outliers.
    """
    candidates = np.argsort(-gains, kind="stable")[:_CANDIDATES]
    if len(candidates) < 3:  # Two rows give no scale by which to call them near.
        return candidates, gains[candidates]
    points = embedded(coded[candidates])
    sample = points[random_rows(len(points), _SAMPLE_ROWS, 0)]
    reach = nearest(sample, 1 + len(sample) // _ROWS_IN_NEIGHBOURHOOD)[1].max(axis=1).mean()
    halves = np.einsum("rd,rd->r", points, points) / 2
    left, waiting = gains[candidates].astype(float), np.ones(len(candidates), dtype=bool)
    if coded.texts or coded.vectors:
        left *= _density(points)
    for _ in range(min(_PICKS, len(candidates))):
        pick = np.where(waiting, left, -np.inf).argmax()
        waiting[pick] = False
        squares = 2 * (halves + halves[pick] - points @ points[pick]).clip(0)
        left[waiting] *= -np.expm1(-((squares[waiting] / max(reach / 2, 1e-3)) ** 2))
    # Rows that were no candidates were never discounted, so they may not pass one that was.
    values = np.minimum(gains, left.min())
    values[candidates] = left
    order = np.lexsort((-gains, -values))
    return order, values[order]


def _density(points: Floats) -> Floats:
    """From 0 to 1. A model is least sure of odd texts, whose labels say little of any other."""
    squares = nearest(points, _NEIGHBOURS)[1].mean(axis=1)
    return np.exp(-_DENSITY_POWER * (squares - squares.min()) / (squares.mean() or 1))
