"""Flags the decisions that rest on a tail which censored rows could not show."""

from collections.abc import Callable
from typing import Any

import numpy as np

from prudent.distributions import Distribution
from prudent.distributions.lifetime import Lifetime
from prudent.distributions.rows import add_status
from prudent.numerics.arrays import Floats, Labels

ON_TAIL = "rests on the tail past the last outcome seen"
_NEGLIGIBLE = 1e-4  # a chance of reaching the tail
_TOLERANCE = 0.02  # a relative change in a quantity that is too small to mention


def tail_status(belief: Distribution, frame: Any, choose: Callable[[Any, Any], Floats]) -> Labels:
    """The belief's status, flagged where a much shorter or longer tail changes the choice.

    `choose(belief, frame)` gives each row's quantity, or the position of its action.
    """
    status = belief.status.copy()
    if not isinstance(belief, Lifetime):
        return status
    rows = np.flatnonzero(belief.tail_probability() > _NEGLIGIBLE)
    if not len(rows):
        return status
    some, cells = belief[rows], None if frame is None else frame.iloc[rows]
    own, *others = (choose(each, cells) for each in (some, *some.other_tails()))
    tolerance = _TOLERANCE * np.abs(own) * (own.dtype.kind == "f")
    rows = rows[(np.abs(others - own) > tolerance).any(axis=0)]
    add_status(status, rows, ON_TAIL)
    return status
