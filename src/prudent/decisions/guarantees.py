"""Guarantees of recall and precision, calibrated on held-out rows by fixed-sequence testing.

A guarantee is kept by a Lagrange multiplier: a reward for giving the action to a row of the class,
or a charge for giving it to any other. Multipliers are tried from the safest towards 0, and the
last one whose binomial test passes is kept. That needs no correction for the number of tries.
Precision may dip where the rows are few, so its sequence has several starts, which share the risk.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from prudent.decisions.costs import Costs
from prudent.decisions.problems import NamedActions, Problem
from prudent.decisions.sections import Guarantee
from prudent.decisions.statement import action_entries, to_builtins
from prudent.distributions import Categorical
from prudent.errors import CostsError
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.tables.labels import match_labels
from prudent.validation.estimates import Shares, compare_shares

_PRECISION_TRIES = 60
# The share of the risk that each of these tries is given. A try that passes hands its share on.
_STARTS = {0: 0.5, 2: 0.15, 5: 0.15, 12: 0.1, 25: 0.1}
_PAST_A_TIE = 1 + 1e-9


@dataclass(frozen=True)
class Outcomes:
    """Rows whose classes are known. Rows of one block may depend on each other."""

    labels: Labels
    weights: Floats
    blocks: Ints | None

    def are(self, label: str) -> Bools:
        return match_labels(self.labels, [label]) == 0

    def share(self, guarantee: Guarantee, given: Bools) -> Shares | None:
        """The recall or precision of the rows `given` the action; None if it is of no rows."""
        among, hits = self.are(guarantee.label), given
        if guarantee.measure == "precision":
            among, hits = hits, among
        if not (count := int(among.sum())):
            return None
        blocks = None if self.blocks is None else self.blocks[among]
        promised, cell = np.full(count, guarantee.least), np.zeros(count, dtype=np.intp)
        return compare_shares(1.0 * hits[among], promised, cell, self.weights[among], blocks)


def calibrated(problem: Problem, seen: Outcomes) -> Costs:
    """The costs, with the least multipliers at which these rows show each guarantee to hold."""
    if problem.prediction.actions or not isinstance(problem, NamedActions):
        raise CostsError("Recall and precision are of classes that no action changes.")
    search = _Search(problem, seen)
    guarantees = problem.costs.guarantees
    # One guarantee's multiplier moves the others' shares, so each is found again in turn.
    for _ in range(1 if len(guarantees) == 1 else 3):
        for guarantee in guarantees:
            search.settle(guarantee)
    if not all(search.passes(each, search.multipliers[each]) for each in guarantees):
        raise CostsError("These rows do not show that all the guarantees can hold. Lower one.")
    return search.costs()


def uncalibrated(costs: Costs) -> Costs:
    """The guarantees as stated. A calibration suits only one model, under one set of costs."""
    return _without(costs, "class_surcharge")


def unpromised(costs: Costs) -> Costs:
    """Costs that steer each choice as these do, and guarantee nothing."""
    return _without(costs, "min_recall", "min_precision")


def _without(costs: Costs, *keys: str) -> Costs:
    if not costs.guarantees:
        return costs
    statement = to_builtins(costs.statement)
    statement.pop("calibrated_for", None)
    for action in {each.action for each in costs.guarantees}:
        for key in keys:
            action_entries(statement)[action].pop(key, None)
    return Costs(statement)


class _Search:
    def __init__(self, problem: NamedActions, seen: Outcomes) -> None:
        self.problem, self.seen = problem, seen
        self.multipliers = dict.fromkeys(problem.costs.guarantees, 0.0)
        self.risk = (1 - problem.costs.confidence) / len(self.multipliers)
        belief = problem.prediction.reference
        assert isinstance(belief, Categorical)
        self.belief, self.labels = belief, [str(label) for label in belief.labels]

    def costs(self, changed: dict[Guarantee, float] | None = None) -> Costs:
        charges: dict[str, Floats] = {}
        for guarantee, multiplier in (self.multipliers | (changed or {})).items():
            charged = charges.get(guarantee.action, 0.0)
            charges[guarantee.action] = charged + multiplier * self._direction(guarantee)
        by_class = {
            name: dict(zip(self.labels, each, strict=True)) for name, each in charges.items()
        }
        return self.problem.costs.with_class_surcharges(by_class)

    def passes(self, guarantee: Guarantee, multiplier: float) -> bool:
        return self._shows(guarantee, self._given(guarantee, multiplier))

    def settle(self, guarantee: Guarantee) -> None:
        find = self._for_recall if guarantee.measure == "recall" else self._for_precision
        self.multipliers[guarantee] = find(guarantee)

    def _for_recall(self, guarantee: Guarantee) -> float:
        """Recall only rises with the multiplier, so bisection finds where the sequence stops."""
        of_class = self.seen.are(guarantee.label)
        self._require_rows(guarantee, self.seen.weights[of_class].sum(), f"are {guarantee.label!r}")
        points = self._break_evens(guarantee)[of_class]
        points = np.unique(np.r_[0, points[np.isfinite(points) & (points > 0)]]) * _PAST_A_TIE
        if self.problem.costs.coupled:  # A row must then also outbid the others for a slot.
            points = np.r_[points, max(points[-1], 1) * np.geomspace(1.2, 1e4, 50)]
        first = bisect_left(points.tolist(), True, key=lambda each: self.passes(guarantee, each))
        if first == len(points):
            raise CostsError(
                f"{guarantee.words} cannot be guaranteed: the limits leave too little room. "
                f"{self._shortfall(guarantee, points[-1])[1]} Lower it or the confidence, or "
                "raise a limit."
            )
        return float(points[first])

    def _for_precision(self, guarantee: Guarantee) -> float:
        """By the fallback procedure (Wiens, 2003). Its starts may not depend on the outcomes.

        The first is half the rows at which the forecasts, which may be too bold, make the test
        surest.
        """
        points = self._break_evens(guarantee)
        order = np.argsort(-points, kind="stable")[: np.count_nonzero(points > 0)]
        weights = self.seen.weights[order]
        self._require_rows(guarantee, weights.sum(), f"would get {guarantee.action!r}")
        chances = 1 - self.belief.probabilities[order] @ self._direction(guarantee)
        scores = np.cumsum(weights * (chances - guarantee.least)) / np.sqrt(np.cumsum(weights))
        enough = np.cumsum(weights) >= self._least_rows(guarantee)
        start = int(max(scores.argmax() // 2, enough.argmax()))
        sizes = np.unique(np.linspace(start + 1, len(order), _PRECISION_TRIES).astype(int))
        found, multipliers = None, np.r_[points[order], 0][sizes] * _PAST_A_TIE
        share = 0.0
        for place, multiplier in enumerate(multipliers.tolist()):
            share += _STARTS.get(place, 0)
            if share and self._shows(guarantee, self._given(guarantee, multiplier), share):
                found = multiplier
            else:
                share = 0.0
        if found is None:
            starts = zip(
                multipliers.take(list(_STARTS), mode="clip"), _STARTS.values(), strict=True
            )
            raise CostsError(
                f"{guarantee.words} cannot be guaranteed: no set of the surest rows shows it. "
                f"{max(self._shortfall(guarantee, *each) for each in starts)[1]} Lower it or the "
                "confidence, or fit more rows."
            )
        return found

    def _given(self, guarantee: Guarantee, multiplier: float) -> Bools:
        chosen = self.problem.with_costs(self.costs({guarantee: multiplier})).choice
        return np.asarray(chosen == self._place(guarantee))

    def _shows(self, guarantee: Guarantee, given: Bools, share: float = 1.0) -> bool:
        found = self.seen.share(guarantee, given)
        return found is not None and bool(found.p_above[0] <= share * self.risk)

    def _shortfall(self, guarantee: Guarantee, at: float, share: float = 1.0) -> tuple[int, str]:
        """The percentage that the rows do support at this multiplier, and a sentence on it."""
        given = self._given(guarantee, float(at))
        if (found := self.seen.share(guarantee, given)) is None:
            return -1, "No held-out row gets that action."
        lesser = [replace(guarantee, least=percent / 100) for percent in range(1, 100)]
        most = bisect_left(lesser, True, key=lambda each: not self._shows(each, given, share))
        return most, (
            f"With {given.sum():,} held-out rows given that action, the {guarantee.measure} is "
            f"{found.observed[0]:.0%}, which supports a guarantee of {most}%."
        )

    def _break_evens(self, guarantee: Guarantee) -> Floats:
        """The multiplier at which each row takes the action up, or gives it up."""
        others = self.problem.with_costs(self.costs({guarantee: 0.0}))
        table, place = others.objective + others.costs.surcharges, self._place(guarantee)
        gain = np.delete(table, place, axis=1).min(axis=1) - table[:, place]
        slope = self.belief.probabilities @ self._direction(guarantee)
        return gain / np.where(slope == 0, 1e-12 * np.sign(self._direction(guarantee).sum()), slope)

    def _direction(self, guarantee: Guarantee) -> Floats:
        """What one unit of the multiplier adds to the action's cost, by class."""
        of_class = match_labels(self.belief.labels, [guarantee.label]) == 0
        return -1.0 * of_class if guarantee.measure == "recall" else 1.0 * ~of_class

    def _place(self, guarantee: Guarantee) -> int:
        return self.problem.costs.actions.index(guarantee.action)

    def _least_rows(self, guarantee: Guarantee) -> int:
        """With fewer, even a perfect record could be luck."""
        risk = self.risk * (_STARTS[0] if guarantee.measure == "precision" else 1)
        return math.ceil(math.log(risk) / math.log(guarantee.least))

    def _require_rows(self, guarantee: Guarantee, rows: float, which: str) -> None:
        if rows < (needed := self._least_rows(guarantee)):
            raise CostsError(
                f"{guarantee.words} cannot be guaranteed: {rows:,.0f} held-out rows {which}, and "
                f"it needs at least {needed:,}. Fit more rows, or lower it or the confidence."
            )
