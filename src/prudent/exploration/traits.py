"""Profiles of some rows against the rest, by standardised differences."""

from collections.abc import Sequence

import numpy as np

from prudent.exploration.columns import Variable
from prudent.numerics.arrays import Bools, Floats
from prudent.phrases import percent

_MAX_TRAITS = 3
_MIN_EFFECT = 0.5  # standard deviations: Cohen's medium effect size


def distinguishing(variables: Sequence[Variable], these: Bools) -> tuple[str, ...]:
    """The columns in which these rows differ most from the others, with their values there."""
    found = []
    for variable in variables:
        own, rest = variable[these].known(), variable[~these].known()
        if len(own) and len(rest):
            difference = _median_difference if variable.ordered else _share_difference
            found.append(difference(variable, own, rest))
    found.sort(key=lambda trait: -trait[0])
    return tuple(words for effect, words in found[:_MAX_TRAITS] if effect >= _MIN_EFFECT)


def typical(variable: Variable) -> str:
    """The median, or the commonest value with its share."""
    if not len(values := variable.known()) or variable.column.kind == "text":
        return ""
    if variable.ordered:
        return variable.formatted(_median(values))
    levels, counts = np.unique(values, return_counts=True)
    return f"{variable.formatted(levels[counts.argmax()])} {percent(counts.max() / len(values))}"


def _median_difference(variable: Variable, own: Floats, rest: Floats) -> tuple[float, str]:
    median = _median(own)
    effect = (median - _median(rest)) / (rest.std() or np.r_[own, rest].std() or 1)
    low, high = ("early", "late") if variable.column.kind == "date" else ("low", "high")
    way = high if effect > 0 else low
    return abs(effect), f"{way} {variable.name} ({variable.formatted(median)})"


def _share_difference(variable: Variable, own: Floats, rest: Floats) -> tuple[float, str]:
    levels, counts = np.unique(own, return_counts=True)
    level, share = levels[counts.argmax()], counts.max() / len(own)
    overall = (counts.max() + (rest == level).sum()) / (len(own) + len(rest))
    effect = (share - (rest == level).mean()) / (np.sqrt(overall * (1 - overall)) or 1)
    extent = f" ({percent(share)})" if share < 1 else ""
    return effect, f"{variable.name} is {variable.formatted(level)}{extent}"


def _median(values: Floats) -> float:
    """A median that is one of the values, so that it reads as they were written."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])
