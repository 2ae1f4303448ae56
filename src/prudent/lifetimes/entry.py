"""What a column of times already survived says of rows whose outcomes are known."""

import numpy as np

from prudent.numerics.arrays import Bools, Floats

# With more rows than this at or past their outcome, the column was recorded at the end.
_MOST_LATE = 0.1
_LEAST_OUTLASTING = 0.1  # or nearly every row would be spent on the oldest ages


def is_delayed_entry(survived: Floats, y: Floats) -> bool:
    """Whether the column says when each row was first watched, rather than last."""
    return bool(np.mean((survived >= y) & (survived > 0)) <= _MOST_LATE)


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
