"""Finds the outcome of a distribution, or of a table's column."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from prudent.distributions import Categorical, Distribution
from prudent.errors import TableError
from prudent.outcomes.base import Outcome
from prudent.outcomes.classes import Classes
from prudent.outcomes.numbers import Number
from prudent.tables.labels import match_labels


def outcome_of(belief: Distribution) -> Outcome:
    """What a distribution is over."""
    return Classes(belief.labels) if isinstance(belief, Categorical) else Number()


def detect_outcome(
    cells: pd.Series, asked: str = "auto", priced: Sequence[Any] = (), quantity: bool = False
) -> tuple[Outcome, str]:
    """Classes or numbers, with the reason as the end of a sentence. A fit finds which numbers.

    `priced` are the labels that the costs name, and `quantity` is whether they choose a quantity.
    """
    if cells.dtype.kind == "M":
        raise TableError(
            f"The target {cells.name!r} holds dates. Predict a number instead, such as the days "
            "from a starting date."
        )
    classes = Classes(cells.unique())
    if asked != "auto":
        return classes if asked == "class" else Number(), ", as asked"
    if cells.dtype.kind not in "iufm":
        return classes, ", as it is not numeric"
    if len(priced) and (match_labels(priced, classes.labels) >= 0).any():
        return classes, ", as the costs name its values"
    if len(classes) == 2 and not quantity:
        return classes, ", as it has two values"
    return Number(), ", by its values. If that is wrong, give --outcome"
