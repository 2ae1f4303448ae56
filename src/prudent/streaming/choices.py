"""What must be settled over a whole table before any batch of it can be decided."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from prudent.data import Roles, Spill
from prudent.data.sampling import sample_table
from prudent.data.scan import Scan, Typing
from prudent.decisions import Allocation, allocate, decide
from prudent.decisions.base_rates import Rates
from prudent.decisions.budget_quantities import BudgetRows, share_budget
from prudent.decisions.groups import group_labels
from prudent.decisions.potential import with_penalties, without_penalties
from prudent.decisions.problems import NamedActions, QuantityProblem, problem_of
from prudent.distributions import Categorical, Distribution, as_distribution
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.numerics.arrays import Bools, Ints, Table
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
        prediction: Prediction | None = None,
    ) -> pd.DataFrame:
        frame = self.typing(cells)
        if prediction is None or len(prediction) < len(frame) or self.policy.costs.tests:
            return self.policy.decide(frame, self.base_rate, allocation=allocation)
        return decide(prediction, self.policy.costs, frame, allocation=allocation)

    def claim(self, together: bool, cells: pd.DataFrame, _: Ints) -> "Claim":
        frame, costs = self.typing(cells), self.policy.costs
        if (running := self.policy.running(frame)) is not None:
            frame = frame[running]
        prediction = as_prediction(self.policy.beliefs(frame, self.base_rate))
        names = dict.fromkeys(find_column(name, frame.columns) for name in costs.columns)
        groups = {} if costs.per in (None, *names) else {str(costs.per): group_labels(costs, frame)}
        claim = Claim(frame[list(names)].assign(**groups), prediction)
        if together:
            return claim
        if costs.quantity:
            belief = QuantityProblem(prediction, costs, frame).belief
            return claim._replace(table=BudgetRows.of(belief, costs, frame))
        problem = cast(NamedActions, problem_of(prediction, costs, frame))
        # A distribution of numbers is much larger than the costs that it gives.
        kept = prediction if isinstance(prediction.reference, Categorical) else None
        table = with_penalties(problem.table, problem.unsupported)
        return Claim(frame[[]], kept, table, problem.unsupported)

    def at_estimated_rate(self, scan: Scan) -> tuple["BatchDecider", list[str]]:
        sample = sample_table(scan, max(10_000, _ESTIMATE_CELLS // len(scan.names)), seed=0)
        with gathering():  # the whole pass will give these notes
            estimate = self.policy.estimate_base_rate(self.typing(sample))
        return replace(self, base_rate=estimate.rates), estimate.sentences()


class Claim(NamedTuple):
    """What one batch's running rows bring to the sharing out of limits.

    Attributes
    ----------
    frame : their groups, and the columns that the costs read
    prediction : if it is kept, it spares the model a second run
    table, unsupported : for `allocate` or `share_budget`, unless the rows are decided together
    """

    frame: pd.DataFrame
    prediction: Prediction | None
    table: Any = None
    unsupported: Bools | None = None


def settle(
    scan: Scan,
    decider: BatchDecider,
    claims: Spill[Claim],
    explore: float | None = None,
    seed: int | None = None,
) -> Allocation:
    """Every row's choice. Each batch's claim is left in the spill.

    All the predictions are held in memory to explore, for a response to a price, and under `per`,
    as a group may lie in any batch.
    """
    costs = decider.policy.costs
    together = bool(explore or costs.per or decider.policy.record().responds)
    rows, masks = 0, []
    for claim in scan.map(partial(decider.claim, together), "Pricing"):
        claims.append(claim)
        rows += len(claim.frame)
        masks += [] if claim.unsupported is None else [claim.unsupported]
    if together:
        frames, (first, *others), *_ = zip(*claims, strict=True)
        problem = problem_of(first.followed_by(others), costs, pd.concat(frames))
        return (
            problem.explored(problem.allocate(), explore, seed) if explore else problem.allocate()
        )

    def tables() -> Iterator[Any]:
        return (claim.table for claim in claims)

    if costs.budget and costs.quantity:
        return share_budget(tables, rows, costs.budget)
    return without_penalties(
        allocate(tables, rows, costs), np.concatenate(masks) if masks else None
    )


def shares_of(
    allocation: Allocation, claims: Spill[Claim]
) -> Iterator[tuple[Allocation, Prediction | None]]:
    """Each batch's part of the allocation, and its prediction if that was kept."""
    start = 0
    for claim in claims:
        yield allocation[start : start + len(claim.frame)], claim.prediction
        start += len(claim.frame)
