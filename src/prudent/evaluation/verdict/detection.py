"""Recall and precision of a rare class, for which accuracy says little."""

from typing import Self

import numpy as np

from prudent.evaluation.verdict.parts import Detection
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Floats

_DOMINANT_SHARE = 0.8  # a class so common that always naming it looks accurate


def rare_and_common(counts: Floats) -> tuple[int, int] | None:
    """If one class dominates: the rarest that occurred, and that one."""
    present = np.flatnonzero(counts)
    if len(present) < 2 or counts.max() <= _DOMINANT_SHARE * counts.sum():
        return None
    return int(present[counts[present].argmin()]), int(counts.argmax())


def by_likeliest_class(confusion: Floats, labels: tuple[str, ...]) -> Detection | None:
    found = rare_and_common(confusion.sum(axis=1))
    if found is None:
        return None
    rare = found[0]
    figures = confusion[rare, rare], confusion[rare].sum(), confusion[:, rare].sum()
    return Detection.of(labels[rare], {}, *figures)


class RareClass:
    """A row is flagged if it gets any action but the one that is best for the commonest class."""

    def __init__(self, pricing: Pricing, rare: int, common: int) -> None:
        self._labels, self._rare, self._common = pricing.cases.classes.labels, rare, common
        self._actions = pricing.problem.costs.actions
        # The rows' weight, by whether they are rare, whether they are flagged, and their action.
        self._sums = np.zeros((2, 2, len(self._actions)))

    @classmethod
    def of(cls, pricing: Pricing) -> Self | None:
        cases = pricing.cases
        if not cases.of_classes or not cases.learns_rules or pricing.problem.costs.quantity:
            return None
        found = rare_and_common(np.bincount(cases.codes, cases.weights).astype(float))
        return None if found is None else cls(pricing, *found)

    def add(self, pricing: Pricing) -> None:
        cases, chosen = pricing.cases, pricing.problem.choice
        flagged = chosen != pricing.problem.as_if(np.full(len(cases), self._labels[self._common]))
        np.add.at(self._sums, (1 * (cases.codes == self._rare), 1 * flagged, chosen), cases.weights)

    def detection(self) -> Detection:
        sums, label = self._sums, str(self._labels[self._rare])
        flagged = sums[:, 1].sum(axis=0)
        shares = {self._actions[at]: float(flagged[at] / sums.sum()) for at in flagged.nonzero()[0]}
        return Detection.of(label, shares, sums[1, 1].sum(), sums[1].sum(), flagged.sum())
