"""Choosing among named actions."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from prudent.decisions.capacity import Allocation, allocate, cheapest
from prudent.decisions.choices import action_tables, allocation_table, priced_objective
from prudent.decisions.costs import Costs, class_order
from prudent.decisions.exploring import explored
from prudent.decisions.groups import allocate_by_group
from prudent.decisions.potential import (
    beliefs_by_action,
    under_actions,
    with_penalties,
    without_penalties,
)
from prudent.decisions.problems.base import Choice, Pricer, Problem, Rule
from prudent.decisions.problems.constant_mix import constant_mix, mix_in_words
from prudent.distributions import Distribution
from prudent.distributions.base import weighted
from prudent.distributions.flags import Flag
from prudent.formulas.formula import Formula
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.outcomes import outcome_of


def chosen_entries(table: Floats, chosen: Choice) -> Floats:
    """Each row's entry for its action, or its mean entry under a random mix."""
    if chosen.ndim > 1:
        return weighted(chosen, table).sum(axis=1)
    return table[np.arange(len(table)), chosen]


class NamedActions(Problem):
    """A choice is each row's action by position, or one random mix of them, shaped (1, actions).

    Tables are shaped (rows, actions).
    """

    quantile_rule = "Act as if the outcome were sure to be its quantile at this level."

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        return action_tables(self.prediction, self.costs, self.data)

    @property
    def expected_costs(self) -> Floats:
        return self._tables[0]

    @property
    def objective(self) -> Floats:
        """What the choice minimises, without surcharges. It differs from the mean under risk."""
        return self._tables[1]

    @cached_property
    def table(self) -> Floats:
        """A batch for `allocate`: the objective, then what each action uses of any budget."""
        return allocation_table(self.objective, self.costs, self.data)

    @cached_property
    def uses(self) -> Floats:
        """What each action would use of the budget; 0 if there is none."""
        count = len(self.costs.actions)
        return allocation_table(np.zeros((len(self), count)), self.costs, self.data)[:, -count:]

    @cached_property
    def unsupported(self) -> Bools | None:
        """Where a belief is an extrapolation; None if no action changes the outcome."""
        if not self.prediction.actions:
            return None
        beliefs = beliefs_by_action(self.prediction, self.costs)
        return np.column_stack([each.flagged(Flag.UNSUPPORTED_ACTION) for each in beliefs])

    def allocate_under(self, rows: Ints | None, costs: Costs) -> Allocation:
        table, unsupported = self.table, self.unsupported
        if rows is not None:
            table = table[rows]
            unsupported = None if unsupported is None else unsupported[rows]
        table = with_penalties(table, unsupported)
        if not costs.coupled:
            return Allocation(cheapest(table + costs.surcharges), {}, [])
        return without_penalties(allocate(lambda: [table], len(table), costs), unsupported)

    def explored(self, best: Allocation, share: float, seed: int | None) -> Allocation:
        """Actions drawn round the `best` ones, with their propensities."""
        if not self.costs.per:
            return explored(self.table, best, self.costs, share, seed)
        rng = np.random.default_rng(seed)

        def drawn(rows: Ints, costs: Costs) -> Allocation:
            own = self.allocate_under(rows, costs)
            return explored(self.table[rows], own, costs, share, int(rng.integers(2**31)))

        return allocate_by_group(self.costs, self.groups, drawn)

    def belief_at(self, chosen: Choice) -> Distribution:
        if not self.prediction.actions:
            return self.prediction.reference
        return under_actions(beliefs_by_action(self.prediction, self.costs), chosen)

    def at_prices_of(self, allocation: Allocation) -> Choice:
        prices = allocation.slot_values, allocation.budget_price or 0.0
        return cheapest(priced_objective(self.prediction, self.costs, self.data, *prices))

    def as_if(self, outcome: Labels) -> Choice:
        return cheapest(self.cost_table(outcome, as_seen=False) + self.costs.surcharges)

    def output(self, allocation: Allocation) -> dict[str, Labels]:
        chosen, rows = allocation.chosen, np.arange(len(self))
        surcharged = self.objective + self.costs.surcharges
        own = surcharged[rows, chosen]
        surcharged[rows, chosen] = np.inf
        second = surcharged.argmin(axis=1)
        alone = len(self.costs.actions) == 1
        columns = {
            "action": self.spelt(chosen),
            "expected_cost": self.expected(chosen),
            "runner_up": np.full(len(rows), None) if alone else self.spelt(second),
            "margin": np.full(len(rows), np.nan) if alone else surcharged[rows, second] - own,
        }
        for name, values in zip(self.costs.actions, self.expected_costs.T, strict=True):
            columns[f"cost_{name}"] = values
        if self.costs.risk:
            columns["tail_cost"] = self.tails(chosen)
        if allocation.propensities is not None:
            columns["propensity"] = allocation.propensities
        return columns

    def spelt(self, chosen: Choice) -> Labels:
        costs, labels = self.costs, outcome_of(self.prediction.reference).labels
        names = np.array(costs.actions, dtype=object)
        if costs.classes and labels is not None:
            # Classes come back as they were typed: 1, not "1".
            classes = labels[class_order(costs.classes, labels, "classes")]
            names[: len(classes)] = classes.tolist()
            names = names if costs.named else classes
        return names[chosen]

    def cost_table(self, outcome: Labels, as_seen: bool = True) -> Floats:
        """What every action would cost at these outcomes, with any other targets `as_seen`."""
        if self.costs.targets:
            labels = outcome_of(self.prediction.reference).labels
            formulas = [self.costs.single_formula(each, labels) for each in self.costs.named]
            return np.column_stack([self._given(each, outcome, as_seen) for each in formulas])
        if outcome_of(self.prediction.reference).labels is not None:
            return self.costs.matrix(outcome, self.data)
        values = (formula(self.columns, outcome=outcome) for formula in self._formulas)
        return np.column_stack([np.broadcast_to(each, len(outcome)) for each in values])

    def pricer(self, outcome: Labels) -> Pricer:
        return partial(chosen_entries, self.cost_table(outcome))

    def expected(self, chosen: Choice) -> Floats:
        return chosen_entries(self.expected_costs, chosen)

    def tails(self, chosen: Choice) -> Floats:
        return chosen_entries(self._tables[2], chosen)

    def kinks(self, chosen: Choice) -> Floats:
        return np.concatenate([self._kinks_of(formula) for formula in self._formulas])

    def best_constant(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> Rule:
        means = [mean_cost(np.full(len(self), place)) for place in range(len(self.costs.actions))]
        mix = constant_mix(np.array(means), self.uses.mean(axis=0), len(self), self.overall)
        return Rule(mix_in_words(mix, self.costs), mix[None])

    def simple_rules(self, mean_cost: Callable[[Choice], float], outcomes: Labels) -> list[Rule]:
        """Where actions change the outcome: the best constant, then each action for everybody."""
        if not self.prediction.actions:
            return super().simple_rules(mean_cost, outcomes)
        rules = [self.best_constant(mean_cost, outcomes)]
        for mix in np.eye(len(self.costs.actions)):
            if not np.array_equal(mix[None], rules[0].chosen):
                words = mix_in_words(mix, self.costs)
                rules.append(Rule(words, mix[None], self.within_limits(mix[None])))
        return rules

    def shares(self, chosen: Choice) -> Floats:
        """A choice as each row's chance of each action."""
        count = len(self.costs.actions)
        if chosen.ndim > 1:
            return np.broadcast_to(chosen, (len(self), count))
        return 1.0 * (chosen[:, None] == np.arange(count))

    def within_limits(self, chosen: Choice) -> bool:
        """Whether a choice keeps the limits, floors and budget."""
        costs, shares = self.overall, self.shares(chosen)
        counts = dict(zip(costs.actions, shares.sum(axis=0), strict=True))
        return (
            all(counts[name] <= most for name, most in costs.limits(len(self)).items())
            and all(counts[name] >= least for name, least in costs.floors(len(self)).items())
            and bool(not costs.budget or (shares * self.uses).sum() <= costs.budget.most)
        )

    @property
    def _formulas(self) -> list[Formula]:
        return [formula for action in self.costs.named for formula in action.formulas]
