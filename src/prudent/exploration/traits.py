"""What sets some rows apart from others, in words."""

from collections.abc import Sequence

import numpy as np

from prudent.exploration.columns import Variable
from prudent.numerics.arrays import Bools, Floats
from prudent.phrases import percent

_MOST_TRAITS = 3
_LEAST_GAP = 0.5
"""In standard deviations. A smaller difference is no trait."""


def setting_apart(variables: Sequence[Variable], these: Bools) -> tuple[str, ...]:
    """The columns in which these rows differ most from the others, with their values there."""
    found = []
    for variable in variables:
        own, rest = variable[these].known(), variable[~these].known()
        if len(own) and len(rest):
            contrast = _in_size if variable.ordered else _in_level
            found.append(contrast(variable, own, rest))
    found.sort(key=lambda trait: -trait[0])
    return tuple(words for gap, words in found[:_MOST_TRAITS] if gap >= _LEAST_GAP)


def typical(variable: Variable) -> str:
    """The median, or the commonest value with its share."""
    if not len(values := variable.known()) or variable.column.kind == "text":
        return ""
    if variable.ordered:
        return variable.spelt(_middle(values))
    levels, counts = np.unique(values, return_counts=True)
    return f"{variable.spelt(levels[counts.argmax()])} {percent(counts.max() / len(values))}"


def _in_size(variable: Variable, own: Floats, rest: Floats) -> tuple[float, str]:
    middle = _middle(own)
    gap = (middle - _middle(rest)) / (rest.std() or np.r_[own, rest].std() or 1)
    low, high = ("early", "late") if variable.column.kind == "date" else ("low", "high")
    return abs(gap), f"{high if gap > 0 else low} {variable.name} ({variable.spelt(middle)})"


def _in_level(variable: Variable, own: Floats, rest: Floats) -> tuple[float, str]:
    levels, counts = np.unique(own, return_counts=True)
    level, share = levels[counts.argmax()], counts.max() / len(own)
    overall = (counts.max() + (rest == level).sum()) / (len(own) + len(rest))
    gap = (share - (rest == level).mean()) / (np.sqrt(overall * (1 - overall)) or 1)
    extent = f" ({percent(share)})" * bool(share < 1)
    return gap, f"{variable.name} is {variable.spelt(level)}{extent}"


def _middle(values: Floats) -> float:
    """A median that is one of the values, so that it reads as they were written."""
    return float(np.quantile(values, 0.5, method="lower"))
