"""Choosing an amount that changes the outcome: a price, a discount or a dose."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.decisions.groups import allocate_by_group
from prudent.decisions.problems.base import Choice, Rule
from prudent.decisions.problems.price_menu import TRIALS, Menu
from prudent.decisions.problems.price_response import Response
from prudent.decisions.problems.quantity import QuantityProblem
from prudent.distributions import Distribution
from prudent.distributions.flags import Flag
from prudent.distributions.rows import add_status
from prudent.errors import CostsError
from prudent.formulas.columns import require_finite
from prudent.formulas.formula import LINEAR, OUTCOME
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import number
from prudent.refusals import refuse

_POINTS, _ZOOM_POINTS, _ZOOMS = 33, 9, 4
_RULE_POINTS = 17, 9, 9, 9
_TRIAL_REACH = 0.25  # of a row's range, on each side of it


def check_price_costs(costs: Costs, action: str) -> None:
    refuse(tests=bool(costs.tests), amount=True)
    stated = costs.statement.get("quantity")
    if not (isinstance(stated, dict) and "cost" in stated):
        raise CostsError(
            f"The outcome depends on {action!r}, a number, so the costs need [quantity] with a "
            'formula in which quantity is that number, such as cost = "-(quantity - 2) * outcome".'
        )


class PriceProblem(QuantityProblem):
    """A choice is each row's amount, within the range that rows like it were given."""

    prediction: Response
    responds = True

    def allocate_under(self, rows: Ints | None, costs: Costs) -> Allocation:
        places = slice(None) if rows is None else rows
        if costs.budget:
            return self.menu[places].allocate(costs.budget)
        return Allocation(self._best[places], {}, [])

    def explored(self, best: Allocation, share: float, seed: int | None) -> Allocation:
        """With a random amount for this share of the rows, a little past their ranges too."""
        rng = np.random.default_rng(seed)

        def drawn(rows: Ints, costs: Costs) -> Allocation:
            return self.menu[rows].explored(costs.budget, share, rng)

        if self.costs.per:
            return allocate_by_group(self.costs, self.groups, drawn)
        return drawn(np.arange(len(self)), self.costs)

    def at_prices_of(self, allocation: Allocation) -> Choice:
        price = allocation.budget_price
        return self.menu.plan(price).chosen if price else self._best

    def as_if(self, outcome: Labels) -> Choice:
        """The nearest amounts that may be chosen."""
        return self._allowed.nearest(np.clip(outcome, *self.range))

    def output(self, allocation: Allocation) -> dict[str, Labels]:
        columns = super().output(allocation)
        names = "elasticity", "elasticity_lower", "elasticity_upper"
        columns |= zip(names, self.prediction.elasticities(allocation.chosen), strict=True)
        if allocation.propensities is not None:
            columns["propensity"] = allocation.propensities
        return columns

    def belief_at(self, chosen: Choice) -> Distribution:
        """With a status that says where the choice is at the edge of the evidence, or past it."""
        name, belief = self.prediction.form.action, self.prediction.at(chosen)
        words = f"rows like this almost never got such a {name}"
        belief = belief.with_flag(Flag.UNSUPPORTED_ACTION, self.unsupported(chosen), words)
        status = belief.status.copy()
        for side, end in (-1, "lowest"), (1, "highest"):
            words = f"at the edge: the {end} {name} that rows like this were given"
            add_status(status, self.edges(chosen) == side, words)
        return belief.with_status(status)

    def adjusted(self, level: Floats | float = 0.0, slope: float = 0.0) -> "PriceProblem":
        """With these added to every curve."""
        return PriceProblem(self.prediction.adjusted(level, slope), self.costs, self.data)

    def across(self, points: int) -> Floats:
        """Even steps over each row's range, shaped (points, rows)."""
        return np.linspace(self.range[0], self.range[1], points)

    def unsupported(self, chosen: Choice) -> Labels:
        low, high = self._given_range
        slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        return (chosen < low - slack) | (chosen > high + slack)

    def edges(self, chosen: Choice) -> Floats:
        """-1 or 1 where the evidence, and no stated bound, stops a lower or a higher choice."""
        (low, high), allowed = self.range, self._allowed
        below = (chosen == low) & (low > allowed.low)
        above = (chosen == high) & (high + allowed.step <= allowed.high) & (high < allowed.high)
        return np.where(self.unsupported(chosen), 0, np.where(above, 1, -1.0 * below))

    def expected(self, chosen: Choice) -> Floats:
        return self.expected_under(chosen, chosen)

    def expected_under(self, chosen: Choice, given: Floats) -> Floats:
        """The mean cost of a choice, if outcomes were those of the amounts `given`."""
        if self.is_linear:
            mean = self.prediction.mean(given)
            return (1 - mean) * self._cost(chosen, 0.0) + mean * self._cost(chosen, 1.0)
        return self._cost(chosen, self.prediction.scenarios(given)).mean(axis=0)

    def tails(self, chosen: Choice) -> Floats:
        assert self.costs.risk
        worst_first = -np.sort(-self._cost(chosen, self.prediction.scenarios(chosen)), axis=0)
        tail = self.costs.risk.tail
        shares = np.diff(np.minimum(np.linspace(0, 1, len(worst_first) + 1), tail))
        return shares @ worst_first / tail

    def best_constant(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> Rule:
        """One markup where the costs show a unit cost that varies, and otherwise one amount.

        It is the best by the forecast. Doubly robust costs are noisiest at the ends of the rows'
        ranges, so the best of them would often be a fluke there.
        """
        unit = self._unit_costs()
        scale = np.ones(len(self)) if unit is None else unit

        def rank(factor: float) -> tuple[float, float]:
            chosen = self.as_if(factor * scale)
            return self._excess_use(chosen), self.expected(chosen).sum()

        low, high = ends = np.quantile(self.range / scale, [0.02, 0.98])
        for points in _RULE_POINTS:
            best, reach = min(np.linspace(low, high, points), key=rank), (high - low) / (points - 1)
            low, high = np.clip([best - reach, best + reach], *ends)
        words = f"the best single {self.prediction.form.action}, {number(best)}"
        if unit is not None:
            words = f"the best single markup, {number(best)} times the unit cost"
        chosen, words = self.as_if(best * scale), f"{words} (kept within each row's range)"
        return Rule(words, chosen, not self._excess_use(chosen))

    def simple_rules(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> list[Rule]:
        given = self.prediction.given
        done = Rule("what was actually done", given, not self._excess_use(given))
        return [self.best_constant(mean_cost, outcomes), done]

    @cached_property
    def is_linear(self) -> bool:
        """Whether the cost depends on the outcome only through its mean."""
        loss = self.quantity.loss
        straight = loss.linearity(OUTCOME) <= LINEAR
        straight &= not any(switch.uses(OUTCOME) for switch in loss.switches)
        return straight or self.prediction.form.binary

    @cached_property
    def range(self) -> Floats:
        """The least and the most that each row may get, shaped (2, rows). Stated bounds win."""
        (low, high), allowed = self._given_range, self._allowed
        ends = np.array([allowed.nearest(low, np.ceil), allowed.nearest(high, np.floor)])
        return np.where(ends[0] <= ends[1], ends, allowed.nearest((low + high) / 2))

    @cached_property
    def menu(self) -> Menu:
        curves = self.prediction.curves
        reach = _TRIAL_REACH * (curves.high - curves.low)
        trials = self.prediction.amounts(
            np.linspace(curves.low - reach, curves.high + reach, TRIALS)
        )
        # A discount that was never negative is not tried below 0.
        trials = np.where(self.range[0] < 0, trials, np.maximum(trials, 0))
        wanted = np.vstack([self._best, self.across(_POINTS), trials])
        amounts = self._allowed.nearest(wanted)
        return Menu(amounts, self._objectives(amounts), self._uses(amounts))

    @cached_property
    def _given_range(self) -> Floats:
        curves = self.prediction.curves
        return self.prediction.amounts(np.array([curves.low, curves.high]))

    @cached_property
    def _best(self) -> Floats:
        """By a grid search that is refined around each row's minimum."""
        (low, high), rows = self.range, np.arange(len(self))
        for points in _POINTS, *[_ZOOM_POINTS] * _ZOOMS:
            grid = self._allowed.nearest(np.linspace(low, high, points))
            best = grid[self._objectives(grid).argmin(axis=0), rows]
            reach = (high - low) / (points - 1) + self._allowed.step
            low, high = np.clip([best - reach, best + reach], *self.range)
        return best

    def _objectives(self, options: Floats) -> Floats:
        risk, found = self.costs.risk, np.empty(options.shape)
        for values, chosen in zip(found, options, strict=True):
            mean = self.expected(chosen)
            values[:] = risk.mix(mean, self.tails(chosen)) if risk else mean
            require_finite(values, f"The expected value of {self.quantity.loss.text!r}", self.data)
        return found

    def _cost(self, chosen: Floats | float, outcome: Floats | float) -> Floats:
        shape = np.broadcast_shapes(np.shape(outcome), (len(self),))
        amounts, outcomes = np.broadcast_to(chosen, shape), np.broadcast_to(outcome, shape)
        costs = self.quantity.loss(self.columns, quantity=amounts, outcome=outcomes)
        return np.broadcast_to(costs, shape)

    def _uses(self, amounts: Floats) -> Floats:
        if not self.costs.budget:
            return np.zeros(amounts.shape)
        uses = self.costs.budget.formulas[0](self.columns, quantity=amounts)
        return np.broadcast_to(uses, amounts.shape)

    def _excess_use(self, chosen: Choice) -> float:
        budget = self.overall.budget
        return max(float(self._uses(chosen).sum()) - budget.most, 0) if budget else 0.0

    def _unit_costs(self) -> Floats | None:
        """The amounts at which one more sale makes nothing, if those are above 0 and differ."""
        at_0, at_1, at_2 = (self._cost(each, 1.0) - self._cost(each, 0.0) for each in (0, 1, 2))
        with np.errstate(divide="ignore", invalid="ignore"):
            unit = at_0 / (at_0 - at_1)
            usable = np.isfinite(unit) & (unit > 0) & np.isclose(at_2 - at_1, at_1 - at_0)
        return unit if usable.all() and np.ptp(unit) > 1e-9 * unit.max() else None
