"""The costs of the decisions, summed over every row a batch at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import cast

import numpy as np

from prudent.data import Spill
from prudent.decisions import Costs, allocate, allocation_table
from prudent.decisions.problems import Choice, NamedActions, QuantityProblem
from prudent.evaluation.verdict.detection import RareClass
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.lags import LaggedOutcomes
from prudent.evaluation.verdict.parts import ActionUse
from prudent.evaluation.verdict.pricing import Pricing, pricing_of
from prudent.evaluation.verdict.totals import Sums
from prudent.numerics.arrays import Floats
from prudent.outcomes import outcome_of

# A scarce action goes to the earliest of tied rows, and a table is often sorted by its outcome. So
# each row's costs are scaled at random by up to this share, which is larger under a budget, as its
# price is found to only six digits.
_JITTER, _BUDGET_JITTER = 1e-9, 1e-3


def needs_one_batch(costs: Costs) -> bool:
    """A day's limits need its rows together, and a budget for quantities takes thirty passes."""
    return bool(costs.per or (costs.quantity and costs.budget))


class CostTotals(Sums):
    """The sums for a table of `rows` cases under `costs`. Simpler rules may read the `columns`.

    Attributes
    ----------
    pricing, rules : the sample's, with its share of any limits
    rare : the rare class, if there is one, with the count of what was caught
    lagged : the sample's earlier outcomes
    """

    def __init__(self, sample: EvalSet, costs: Costs, rows: int, columns: list[str]) -> None:
        super().__init__(sample)
        self.costs, self.rows = costs, rows
        self.pricing = pricing_of(sample, costs.scaled(len(sample), rows))
        self.rules, self.rare = self.pricing.simple_rules(), RareClass.of(self.pricing)
        self.lagged = LaggedOutcomes(sample, columns if sample.learns_rules else [])
        self._uses = np.zeros((3, len(costs.actions)))
        if not sample.learns_rules:
            # A log's or a forecast's figures rest on folds or origins, so they are the sample's.
            self._enter(self.pricing)

    def add(self, cases: EvalSet) -> Pricing:
        """Decides a batch with its share of any limits, and gives its pricing."""
        pricing = self.pricing
        if cases is not self.sample:
            pricing = pricing_of(cases, self.costs.scaled(len(cases), self.rows))
        if cases.learns_rules:
            self._enter(pricing)
            self.lagged.add(cases)
        return pricing

    def add_all(self, batches: Iterator[EvalSet]) -> None:
        """Limits hold over all the batches. Those that cannot are priced on the sample alone."""
        if not self.sample.learns_rules:
            deque(batches, maxlen=0)
            return
        first = next(batches)
        batches, divided = chain([first], batches), first.size() < self.rows
        if len(self.sample) == self.rows or (divided and needs_one_batch(self.costs)):
            deque(map(self.lagged.add, batches), maxlen=0)
            self._enter(self.pricing)
        elif divided and self.costs.coupled:
            self._add_under_limits(batches)
        else:
            deque(map(self.add, batches), maxlen=0)

    def action_uses(self) -> tuple[ActionUse, ...]:
        weights, *costs = self._uses
        with np.errstate(invalid="ignore"):
            figures = np.array([weights / weights.sum(), *costs / weights]).T.tolist()
        names = self.costs.actions
        return tuple(ActionUse(name, *row) for name, row in zip(names, figures, strict=True))

    def _add_under_limits(self, batches: Iterable[EvalSet]) -> None:
        """The batches wait on disk, if they are many, until every row's action is settled."""
        rng, count = np.random.default_rng(0), 0
        jitter = _BUDGET_JITTER if self.costs.budget else _JITTER
        with Spill[Pricing]() as waiting, Spill[Floats]() as tables:
            for cases in batches:
                self.lagged.add(cases)
                pricing = pricing_of(cases, self.costs)
                problem = cast(NamedActions, pricing.problem)
                sure = problem.cost_table(
                    outcome_of(cases.belief).point(cases.belief), as_seen=False
                )
                both = np.array([problem.table, allocation_table(sure, self.costs, cases.data)])
                both[..., : len(self.costs.actions)] *= 1 + jitter * rng.random((len(cases), 1))
                tables.append(both)
                waiting.append(pricing)
                count += len(cases)
            costs, start = self.costs.scaled(count, self.rows), 0
            chosen = allocate(lambda: (own for own, _ in tables), count, costs).chosen
            point = allocate(lambda: (sure for _, sure in tables), count, costs).chosen
            for pricing in waiting:
                part = slice(start, start + len(pricing.cases))
                pricing.problem.choice, start = chosen[part], part.stop
                self._enter(pricing, point[part])

    def _enter(self, pricing: Pricing, point: Choice | None = None) -> None:
        """`point` is the choice from the point forecast, if that is already settled."""
        cases, problem, chosen = pricing.cases, pricing.problem, pricing.problem.choice
        forecast, realised = problem.expected(chosen), pricing.realised(chosen)
        columns = {"forecast": forecast, "realised": realised, "surprise": realised - forecast}
        if self.costs.quantity:
            columns["quantity"] = chosen
        else:
            for use, values in zip(self._uses, (np.ones(1), forecast, realised), strict=True):
                use += np.bincount(chosen, cases.weights * values, len(use))
        if len(self.sample) < self.rows and cases is not self.sample:
            best, sure = self.rules[:2]
            same = best.chosen
            if best.constant is not None:
                same = cast(QuantityProblem, problem).nearest(np.array(best.constant))
            point = problem.point_rule().chosen if point is None else point
            columns[best.words] = pricing.realised(same) - realised
            columns[sure.words] = pricing.realised(point) - realised
        if self.rare:
            self.rare.add(pricing)
        self.enter(cases, columns)
