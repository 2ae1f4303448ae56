"""Notes that a model adds to `notes_`."""

from prudent.numerics.arrays import Floats
from prudent.phrases import number

CONSTANT_TARGET = (
    "The target has the same value in every row, so that value is all that is predicted."
)
COLLINEAR = (
    "Some terms are collinear, as the levels of a category are. They share their effect, so "
    "their coefficients cannot be read one by one."
)

INTERPOLATING = (
    "There are as many weights as rows, so the fit passes through every point. Nothing is left to "
    "measure the noise by, and its likelihood, AIC and BIC are undefined."
)
SEPARABLE = (
    "The classes are separable in some or all of the rows, chiefly by {!r}, so no finite weights "
    "have the most likelihood. Those given are where the search stopped, and are too sure. Leave "
    "precision out, or give one above 0."
)

_MIN_MEAN_WEIGHT = 1 / 3
"""Below this, weights were most likely meant as relative, as those that add up to 1 are."""


def small_weights(weights: Floats) -> str | None:
    """A warning for a model that counts a weight as repetition, if the rows then count little."""
    if weights.mean() >= _MIN_MEAN_WEIGHT:
        return None
    return (
        f"A weight means repetition, so these {len(weights):,} rows count as only "
        f"{number(weights.sum())}, and the model will be unsure. If the weights are only relative, "
        "divide sample_weight by its mean."
    )
