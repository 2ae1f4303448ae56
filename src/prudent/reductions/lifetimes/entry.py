"""What a column of times already survived says of rows whose outcomes are known."""

import numpy as np

from prudent.errors import TableError
from prudent.numerics.arrays import Bools, Floats, Ints

_MIN_OUTLASTING = 0.1  # or nearly every row would be spent on the oldest ages
_MAX_DRAWS = 10  # for each row, which adds little after so many


def is_delayed_entry(name: str, survived: Floats, y: Floats, censored: Bools | None) -> bool:
    """Whether the column says when each row was first watched, rather than last.

    It is a final age if no running row has lasted beyond it. An age at entry must leave most rows
    some time to be watched, and anything between is refused, as the two answers differ widely.
    """
    stated = survived > 0
    running = stated if censored is None or not censored[stated].any() else stated & censored
    if not stated.any():
        return True
    outlasting = np.mean(y[running] > survived[running])
    if 0 < outlasting < 0.5:
        raise TableError(
            f"Column {name!r} is below the target in {outlasting:.1%} of the running rows, and has "
            "reached it in the rest. If it is each row's age when the table was made, name the "
            "target as --survived. If it is the age when a row was first watched, leave out the "
            "rows that have not been watched since."
        )
    return bool(outlasting)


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
    chances = 1 / np.maximum(outlasting, _MIN_OUTLASTING)
    landmarks = as_entry(rng.choice(ages, (_MAX_DRAWS, len(y)), p=chances / chances.sum()))
    draws, rows = np.nonzero(y > landmarks)
    if not len(rows):
        return np.arange(len(y)), np.full(len(y), -np.inf)
    wanted = max(np.count_nonzero(draws == draws[0]), censored.sum())
    kept = np.lexsort([rng.random(len(rows)), draws])[:wanted]
    kept = kept[np.argsort(rows[kept], kind="stable")]
    return rows[kept], landmarks[draws[kept], rows[kept]]
