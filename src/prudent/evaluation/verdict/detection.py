"""Recall and precision of a rare class, for which accuracy says little."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prudent.decisions import Costs
from prudent.decisions.problems import NamedActions
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Detection
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Floats, Ints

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


@dataclass(frozen=True)
class RareClass:
    """A row is flagged if it gets any action but the one that is best for the commonest class."""

    costs: Costs
    label: str
    rare: int
    common: int

    @classmethod
    def of(cls, pricing: Pricing) -> Self | None:
        cases = pricing.cases
        if not cases.of_classes or cases.prediction.actions:
            return None
        found = rare_and_common(np.bincount(cases.codes, cases.weights).astype(float))
        if found is None:
            return None
        return cls(pricing.problem.costs, str(cases.classes.labels[found[0]]), *found)

    def marks(self, cases: EvalSet) -> Ints:
        """Whether each row is of the rare class, and its usual action: (rows, 2)."""
        common = np.full(len(cases), cases.classes.labels[self.common])
        usual = NamedActions(cases.prediction, self.costs, cases.data).as_if(common)
        return np.column_stack([cases.codes == self.rare, usual])

    def detection(self, marked: Floats, names: list[str]) -> Detection:
        """From the totals of `CostSums`."""
        flagged = marked[:, 1].sum(axis=0)
        shares = {names[at]: float(flagged[at] / marked.sum()) for at in np.flatnonzero(flagged)}
        return Detection.of(self.label, shares, marked[1, 1].sum(), marked[1].sum(), flagged.sum())
