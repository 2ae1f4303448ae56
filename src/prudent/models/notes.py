"""Notes that a regression adds to `notes_`."""

CONSTANT_TARGET = (
    "The target has the same value in every row, so that value is all that is predicted."
)
COLLINEAR = (
    "Some terms are collinear, as the levels of a category are. They share their effect, so "
    "their coefficients cannot be read one by one."
)
