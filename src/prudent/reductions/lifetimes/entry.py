"""What a column of times already survived says of rows whose outcomes are known."""

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

_LEAST_OUTLASTING = 0.1  # or nearly every row would be spent on the oldest ages
_MOST_DRAWS = 10  # for each row, which adds little after so many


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


def draw_landmarks(y: Floats, censored: Bools, seed: int) -> tuple[Ints, Floats]:
    """Rows in order, each with an age that it outlasted though it was drawn whatever its outcome.

    A row's own final age cannot test a forecast made at that age. The rows that outlast a
    landmark can, as if they had been asked about then. Late ones are drawn more often, so that
    those rows have about the ages of the running ones. Rows draw again until they are as many as
    the running ones, over which a limit on actions is meant to hold.
    """
    rng, ages = np.random.default_rng(seed), y[censored] if censored.any() else y
    outlasting = 1 - np.searchsorted(np.sort(y), ages, "right") / len(y)
    chances = 1 / np.maximum(outlasting, _LEAST_OUTLASTING)
    landmarks = as_entry(rng.choice(ages, (_MOST_DRAWS, len(y)), p=chances / chances.sum()))
    draws, rows = np.nonzero(y > landmarks)
    if not len(rows):
        return np.arange(len(y)), np.full(len(y), -np.inf)
    wanted = max(np.count_nonzero(draws == draws[0]), censored.sum())
    kept = np.lexsort([rng.random(len(rows)), draws])[:wanted]
    kept = kept[np.argsort(rows[kept], kind="stable")]
    return rows[kept], landmarks[draws[kept], rows[kept]]
