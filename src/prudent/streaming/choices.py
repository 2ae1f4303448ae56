"""What must be settled over a whole table before any batch of it can be decided."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Roles, Spill
from prudent.data.sampling import sample_table
from prudent.data.scan import Scan, Typing
from prudent.decisions import Allocation, allocate, decide
from prudent.decisions.base_rates import Rates
from prudent.decisions.budget_quantities import BudgetRows, share_budget
from prudent.decisions.exploring import check_exploration, explored
from prudent.decisions.groups import group_labels
from prudent.decisions.potential import with_penalties, without_penalties
from prudent.decisions.problems import NamedActions, problem_of
from prudent.decisions.problems.price import PriceProblem
from prudent.decisions.problems.price_response import Response
from prudent.distributions import Categorical, Distribution, as_distribution, concatenate
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.numerics.arrays import Bools, Table
from prudent.outcomes import Outcome
from prudent.policy.policy import Policy
from prudent.prediction import Prediction, as_prediction
from prudent.tables import Schema
from prudent.tables.frames import find_column
from prudent.tables.notes import gathering

# Well before a sample is this large, the model's errors outweigh the sample's.
_ESTIMATE_CELLS = 3_000_000


@dataclass(frozen=True)
class StatedBeliefs(Predictor):
    """Stands for a model where the table itself states the beliefs."""

    believe: Callable[[pd.DataFrame], Distribution]
    outcome: Outcome

    def record(self) -> FitRecord:
        return FitRecord(Roles(None), self.outcome, Schema(()))

    def predict_dist(self, X: Table) -> Distribution:
        return as_distribution(self.believe(X))

    def prediction(self, X: Table) -> Prediction:
        return Prediction.of(self.predict_dist(X))


@dataclass(frozen=True)
class BatchDecider:
    """Decides one batch of cells. It is sent to the workers whole."""

    typing: Typing
    policy: Policy
    base_rate: Rates | None = None

    def __call__(
        self,
        cells: pd.DataFrame,
        allocation: Allocation | None = None,
        belief: Distribution | None = None,
    ) -> pd.DataFrame:
        frame = self.typing(cells)
        if belief is None or len(belief) < len(frame):
            return self.policy.decide(frame, self.base_rate, allocation=allocation)
        return decide(belief, self.policy.costs, frame, allocation=allocation)

    def price(self, cells: pd.DataFrame, _: Any) -> tuple[Any, Bools | None, Distribution | None]:
        """What an allocation needs of a batch, its unsupported actions, and any belief to keep.

        A kept belief spares the model a run.
        """
        frame = self._running(cells)
        belief = self.policy.beliefs(frame, self.base_rate)
        costs = self.policy.costs
        if isinstance(belief, Distribution) and costs.quantity:
            return BudgetRows.of(belief, costs, frame), None, None if costs.tests else belief
        problem = problem_of(belief, costs, frame)
        assert isinstance(problem, NamedActions)
        # A distribution of numbers is much larger than the costs that it gives.
        kept = belief if isinstance(belief, Categorical) and not costs.tests else None
        return problem.table, problem.unsupported, kept

    def believe(self, cells: pd.DataFrame, _: Any) -> tuple[Prediction, pd.DataFrame]:
        """A batch's prediction, and its groups with the columns that the costs read."""
        frame, costs = self._running(cells), self.policy.costs
        names = dict.fromkeys(find_column(name, frame.columns) for name in costs.columns)
        groups = {} if costs.per in (None, *names) else {str(costs.per): group_labels(costs, frame)}
        beliefs = self.policy.beliefs(frame, self.base_rate)
        return as_prediction(beliefs), frame[list(names)].assign(**groups)

    def at_estimated_rate(self, scan: Scan) -> tuple["BatchDecider", list[str]]:
        sample = sample_table(scan, max(10_000, _ESTIMATE_CELLS // len(scan.names)), seed=0)
        with gathering():  # the whole pass will give these notes
            estimate = self.policy.estimate_base_rate(self.typing(sample))
        return replace(self, base_rate=estimate.rates), estimate.sentences()

    def _running(self, cells: pd.DataFrame) -> pd.DataFrame:
        frame = self.typing(cells)
        running = self.policy.running(frame)
        return frame if running is None else frame[running]


class PricedBatches:
    """Every batch's expected costs, kept in a spill, and their allocation."""

    def __init__(self, scan: Scan, decider: BatchDecider, spill: Spill[Any]) -> None:
        self._spill, rows, masks = spill, 0, []
        for expected, unsupported, belief in scan.map(decider.price, "Pricing"):
            spill.append((expected, unsupported, belief))
            rows += len(expected)
            masks += [] if unsupported is None else [unsupported]
        self._costs = costs = decider.policy.costs
        self.allocation = (
            share_budget(self._tables, rows, costs.budget)
            if costs.budget and costs.quantity
            else allocate(self._tables, rows, costs)
        )
        if masks:
            self.allocation = without_penalties(self.allocation, np.concatenate(masks))

    def explore(self, share: float, seed: int | None) -> None:
        """Draw the actions afresh, which holds every row's costs in memory."""
        check_exploration(self._costs, share, seed)
        table = np.concatenate([table for table, _, _ in self._spill])
        self.allocation = explored(table, self.allocation, self._costs, share, seed)

    def _tables(self) -> Iterator[Any]:
        return (with_penalties(table, unsupported) for table, unsupported, _ in self._spill)

    def batches(self) -> Iterator[tuple[Allocation, Distribution | None]]:
        """Each batch's part of the allocation, and its belief if that was kept."""
        start = 0
        for expected, _, belief in self._spill:
            yield self.allocation[start : (start := start + len(expected))], belief


class GroupedBatches:
    """As `PricedBatches`, with all the predictions held in memory.

    That is needed under `per`, as a group may lie in any batch, and for a response to a price.
    """

    def __init__(self, scan: Scan, decider: BatchDecider) -> None:
        parts = list(scan.map(decider.believe, "Pricing"))
        self._lengths = [len(frame) for _, frame in parts]
        whole = _joined([prediction for prediction, _ in parts])
        frame = pd.concat(frame for _, frame in parts)
        self._problem = problem_of(whole, decider.policy.costs, frame)
        self.allocation = self._problem.allocate()

    def explore(self, share: float, seed: int | None) -> None:
        assert isinstance(self._problem, NamedActions | PriceProblem)
        self.allocation = self._problem.explored(self.allocation, share, seed)

    def batches(self) -> Iterator[tuple[Allocation, Distribution | None]]:
        for end, length in zip(accumulate(self._lengths), self._lengths, strict=True):
            yield self.allocation[end - length : end], None


def _joined(parts: list[Prediction]) -> Prediction:
    responses = [each for each in parts if isinstance(each, Response)]
    if responses:
        return responses[0].followed_by(responses[1:])
    actions = parts[0].marginals
    return Prediction({key: concatenate(each.marginals[key] for each in parts) for key in actions})
