"""Choosing a quantity."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from prudent.data.dataset import take
from prudent.decisions.allowed import Allowed
from prudent.decisions.budget_quantities import BudgetRows, priced_quantities, share_budget
from prudent.decisions.capacity import Allocation
from prudent.decisions.choices import expected_value
from prudent.decisions.costs import Costs
from prudent.decisions.joint.prediction import joint_of
from prudent.decisions.problems.base import Choice, Pricer, Problem, Rule
from prudent.decisions.quantities import best_quantities, tail_costs
from prudent.decisions.sections import Quantity
from prudent.distributions import Distribution
from prudent.distributions.rows import add_status
from prudent.formulas.formula import LINEAR, OUTCOME, QUANTITY
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import number

_A_BET = "at its bound, as a bet would be: if quantity changes the outcome, fit with --action"


class QuantityProblem(Problem):
    """A choice is each row's quantity."""

    quantile_rule = "Choose each row's quantile at this level."

    # The search for the best quantities also finds their expected costs, which are slow to redo.
    _searched: tuple[Floats, Floats] | None = None

    @property
    def quantity(self) -> Quantity:
        assert self.costs.quantity
        return self.costs.quantity

    @cached_property
    def belief(self) -> Distribution:
        """That of `outcome` in the loss, which may stand for a formula in several targets."""
        if self.costs.subject is None:
            return self.prediction.reference
        return joint_of(self.prediction).distribution(self.costs.subject, self.columns)

    def allocate_under(self, rows: Ints | None, costs: Costs) -> Allocation:
        if rows is not None:
            return type(self)(self.prediction.take(rows), costs, take(self.data, rows)).allocate()
        if self.costs.budget:
            batch = BudgetRows.of(self.belief, self.costs, self.data)
            return share_budget(lambda: [batch], len(self), self.costs.budget)
        self._searched = best_quantities(self.belief, self.quantity, self.columns, self.data)
        return Allocation(self._searched[0], {}, [])

    def belief_at(self, chosen: Choice) -> Distribution:
        """Marks the rows that a product of quantity and outcome drove to a bound.

        That is right for a bet. For a price it means that demand was taken not to respond.
        """
        belief, loss, allowed = self.prediction.reference, self.quantity.loss, self._allowed
        compared = any(switch.uses(OUTCOME) and switch.uses(QUANTITY) for switch in loss.switches)
        if compared or loss.linearity(OUTCOME) != LINEAR or not self.quantity.bounds:
            return belief
        none, one = (partial(loss, self.columns, outcome=np.full(1, each)) for each in (0.0, 1.0))
        here, above = (one(quantity=each) - none(quantity=each) for each in (chosen, chosen + 1))
        at_bound = (chosen <= allowed.low) | (chosen >= allowed.high)
        at_bound |= chosen + allowed.step > allowed.high
        status = belief.status.copy()
        add_status(status, at_bound & ~np.isclose(above, here), _A_BET)
        return belief.with_status(status)

    def at_prices_of(self, allocation: Allocation) -> Choice:
        price = allocation.budget_price or 0.0
        return priced_quantities(self.belief, self.costs, self.data, price)

    def as_if(self, outcome: Labels) -> Choice:
        return self.nearest(self._subject_at(outcome, as_seen=False))

    def nearest(self, quantity: Floats) -> Choice:
        """The nearest quantities that are allowed."""
        with np.errstate(invalid="ignore"):
            return self._allowed.nearest(np.broadcast_to(quantity, len(self)), np.rint)

    def _subject_at(self, outcome: Labels, as_seen: bool = True) -> Floats:
        subject = self.costs.subject
        return outcome if subject is None else self._given(subject, outcome, as_seen)

    def output(self, allocation: Allocation) -> dict[str, Labels]:
        columns = {"quantity": allocation.chosen, "expected_cost": self.expected(allocation.chosen)}
        if self.costs.risk:
            columns["tail_cost"] = self.tails(allocation.chosen)
        return columns

    def spelt(self, chosen: Choice) -> Labels:
        return chosen

    def pricer(self, outcome: Labels) -> Pricer:
        outcome = self._subject_at(outcome)

        def price(chosen: Choice) -> Floats:
            costs = self.quantity.loss(self.columns, quantity=chosen, outcome=outcome)
            return np.broadcast_to(costs, len(self))

        return price

    def expected(self, chosen: Choice) -> Floats:
        if self._searched and chosen is self._searched[0]:
            return self._searched[1]
        return expected_value(self.quantity.loss, self.belief, self.columns, chosen[None])[0]

    def tails(self, chosen: Choice) -> Floats:
        return tail_costs(self.belief, self.quantity, self.columns, chosen)

    def kinks(self, chosen: Choice) -> Floats:
        return np.concatenate([[chosen], self._kinks_of(self.quantity.loss, quantity=chosen)])

    def best_constant(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> Rule:
        """By a grid search that is refined around its minimum."""
        budget = self.overall.budget

        def cost(value: Floats) -> float:
            chosen = self.nearest(value)
            if budget and np.sum(budget.formulas[0](self.columns, quantity=chosen)) > budget.most:
                return np.inf
            return mean_cost(chosen)

        outcomes = self._subject_at(outcomes)
        grid = np.unique(np.quantile([outcomes, self.choice], np.linspace(0, 1, 25), axis=1))
        for _ in range(5):
            tried = np.array([cost(value) for value in grid])
            at = int(np.where(np.isfinite(tried), tried, np.inf).argmin())
            best, ends = grid[at], grid[[max(at - 1, 0), min(at + 1, len(grid) - 1)]]
            grid = np.unique(np.linspace(best, ends, 6))
        allowed = self.nearest(best)
        constant = float(allowed[0] if np.ptp(allowed) == 0 else best)
        return Rule(f"always choosing {number(constant)}", allowed, constant=constant)

    @cached_property
    def _allowed(self) -> Allowed:
        return Allowed.from_bounds(self.quantity.bounds, self.columns, len(self), self.data)
