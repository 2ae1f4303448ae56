"""What kind of number a target is, and so which values it can take."""

import numpy as np

from prudent.errors import PrudentError, suggest
from prudent.numerics.arrays import Floats

BOUNDS = {
    "real": (-np.inf, np.inf),
    "positive": (0.0, np.inf),
    "count": (0.0, np.inf),
    "proportion": (0.0, 1.0),
    "zero-inflated": (0.0, np.inf),
}
# Enough rows fill the gaps between any prices, but do not narrow their spread.
_WIDEST_COUNTS = 1000


def settle_outcome(outcome: str, y: Floats) -> str:
    """The kind that was asked for, checked against the target, or else the one detected."""
    if outcome == "auto":
        return _detect(y)
    if outcome not in BOUNDS:
        raise PrudentError(
            f"There is no outcome {outcome!r}. {suggest(outcome, ['auto', *BOUNDS])}"
        )
    lower, upper = BOUNDS[outcome]
    impossible = (y < lower) | (y > upper) | ((outcome == "count") & (y % 1 != 0))
    if impossible.any():
        raise PrudentError(
            f"The target holds {y[impossible][0]:g}, which the outcome {outcome!r} rules out. "
            "Mend the value, or choose the outcome 'real'."
        )
    return outcome


def atoms_of(outcome: str, y: Floats) -> Floats:
    """The bounds that the target sits on so often that each needs a probability of its own."""
    if outcome == "zero-inflated":
        found = [0.0] if (y == 0).any() else []
    else:
        found = [end for end in (0.0, 1.0) if outcome == "proportion" and _piles_on(end, y)]
    # What is left must still vary, to be modelled as an amount.
    return np.array(found if len(np.unique(y[~np.isin(y, found)])) > 1 else [])


def _detect(y: Floats) -> str:
    if y.min() < 0:
        return "real"
    if _are_counts(y):
        return "count"
    if y.max() <= 1:
        return "proportion"
    return "zero-inflated" if _piles_on(0.0, y) else "positive"


def _are_counts(y: Floats) -> bool:
    """Whole numbers that lie close together, as prices in whole dollars do not."""
    if (y % 1).any() or y.max() > 2**31:
        return False
    values = np.unique(y)
    gaps, spread = np.diff(values), np.ptp(np.quantile(values, [0.25, 0.75]))
    return bool(len(gaps) and gaps.min() == 1 and np.median(gaps) <= 2 and spread <= _WIDEST_COUNTS)


def _piles_on(value: float, y: Floats) -> bool:
    return bool((y == value).sum() >= 2 + 0.025 * len(y))
