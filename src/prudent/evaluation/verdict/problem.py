"""An evaluation set under costs: what named actions and quantities have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from prudent.decisions import Costs
from prudent.decisions.breakpoints import breakpoints
from prudent.distributions import Distribution
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import CostChecks
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME, Formula
from prudent.numerics.arrays import Floats, Labels

_GRID_LEVELS = np.linspace(0.02, 0.98, 13)


class Problem(ABC):
    """A choice has an action or a quantity for each row. Any limits are those of these rows."""

    def __init__(self, cases: EvalSet, costs: Costs) -> None:
        self.cases, self.costs = cases, costs

    @abstractmethod
    def choose(self, belief: Distribution) -> Labels:
        """The best choice for someone who holds this belief."""

    @abstractmethod
    def cost(self, chosen: Labels, outcome: Labels) -> Floats:
        """What the choice would cost each row, given these outcomes."""

    @abstractmethod
    def tails(self, chosen: Labels) -> Floats:
        """Each row's forecast CVaR, under `[risk]`."""

    @abstractmethod
    def kinks(self, chosen: Labels) -> Floats:
        """The numeric outcomes at which that cost jumps or bends, shape (points, rows)."""

    @abstractmethod
    def check(self, batches: Iterable[EvalSet], costs: Costs) -> tuple[CostChecks, list[Labels]]:
        """The costs over the batches that these rows sample, and the baselines' choices here."""

    @cached_property
    def current(self) -> Labels:
        """The model's choice."""
        return self.choose(self.cases.belief)

    @cached_property
    def columns(self) -> dict[Any, Floats]:
        return read_columns(self.costs.inputs, self.cases.data, len(self.cases))

    def realised(self, chosen: Labels) -> Floats:
        return self.cases.realised(partial(self.cost, chosen))

    def possible(self, chosen: Labels) -> Floats:
        """What the choice would cost in each of the rows' scenarios: (points, rows)."""
        return np.array([self.cost(chosen, each) for each in self.cases.scenarios.outcomes])

    def _kinks_of(self, formula: Formula, **variables: Floats) -> Floats:
        grid = self.cases.belief.quantiles(_GRID_LEVELS).T
        scale = np.where(grid[-1] > grid[0], grid[-1] - grid[0], 1.0)
        centre = grid[len(grid) // 2]
        return breakpoints(formula, OUTCOME, self.columns, variables, centre, scale, lambda: grid)
