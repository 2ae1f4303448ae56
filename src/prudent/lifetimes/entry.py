"""What a column of times already survived says of rows whose outcomes are known."""

import numpy as np

from prudent.numerics.arrays import Bools, Floats

_LEAST_OUTLASTING = 0.1  # or nearly every row would be spent on the oldest ages


def is_delayed_entry(survived: Floats, y: Floats, censored: Bools | None) -> bool:
    """Whether the column says when each row was first watched, rather than last.

    If last, it has reached the outcome in most rows that have a value, or most censored ones.
    """
    stated = survived > 0
    kinds = stated, stated & (True if censored is None else censored)
    return not any(2 * (survived >= y)[rows].sum() > rows.sum() for rows in kinds)


def as_entry(survived: Floats) -> Floats:
    """Each row is known to pass this. A 0 or a gap says nothing, and gives -inf."""
    return np.where(survived > 0, survived, -np.inf)


def draw_landmarks(y: Floats, censored: Bools, seed: int) -> Floats:
    """An age for each row, drawn whatever its own outcome.

    A row's own final age cannot test a forecast made at that age. The rows that outlast a
    landmark can, as if they had been asked about then. Late ones are drawn more often, so that
    those rows have about the ages of the running ones.
    """
    ages = y[censored] if censored.any() else y
    outlasting = 1 - np.searchsorted(np.sort(y), ages, "right") / len(y)
    chances = 1 / np.maximum(outlasting, _LEAST_OUTLASTING)
    landmarks = np.random.default_rng(seed).choice(ages, len(y), p=chances / chances.sum())
    return as_entry(landmarks if (y > landmarks).any() else np.zeros(len(y)))
