"""What is explained of a policy: the margin between two actions, or the quantity chosen."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.budget_quantities import priced_quantities
from prudent.decisions.choices import objectives
from prudent.errors import PrudentError, suggest
from prudent.explanation.outputs import NO_CHOICE, Output, lead_over_others
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.policy.policy import Policy
from prudent.tables.labels import match_labels

_CHOICES = "action", "runner_up"
_TOGETHER = "Limits hold over the rows that are explained together."
_UNDER_BUDGET = "Under a budget, one row's change moves the others, so no changes were sought."


class Margin(Output):
    """The runner-up's expected cost less the chosen action's, as `decide` gives it.

    `versus` is the runner-up of every row that did not get it, and the action that changes seek.
    """

    kind = "margin"

    def __init__(self, policy: Policy, rows: pd.DataFrame, versus: Any) -> None:
        super().__init__(policy)
        self._costs: Costs = policy.costs
        actions = self._costs.actions
        if len(actions) < 2:
            raise PrudentError("The costs have one action, so there is no choice to explain.")
        decided = policy.decide(rows)
        self._chosen, self._second = (match_labels(decided[name], actions) for name in _CHOICES)
        self._versus = None if versus is None else int(match_labels([versus], actions)[0])
        if self._versus is not None:
            if self._versus < 0:
                raise PrudentError(
                    f"versus names no action: {versus!r}. {suggest(versus, actions)}"
                )
            self.versus = actions[self._versus]
            self._second = np.where(self._chosen == self._versus, self._second, self._versus)
        self._labels = np.array(actions, dtype=object)
        if self._costs.classes:  # they come back as they were typed: 1, not "1"
            classes = np.asarray(policy.model.classes_)
            self._labels[match_labels(classes, actions)] = classes.tolist()
        pair = self._chosen, self._second
        self.choices = {name: self._labels[each] for name, each in zip(_CHOICES, pair, strict=True)}
        priced, each = self._priced(rows, rows), np.arange(len(rows))
        self.values = priced[each, self._second] - priced[each, self._chosen]
        limits, floors = self._costs.limits(len(rows)), self._costs.floors(len(rows))
        most, least = np.array([(limits.get(n, np.inf), floors.get(n, 0)) for n in actions]).T
        self._switching = switching_costs(priced, self._chosen, least, most)
        self.notes = [_TOGETHER] * self._costs.coupled
        if self._costs.risk:
            self.notes.append("The costs compared include the weight that [risk] puts on the tail.")
        self.unchangeable = _UNDER_BUDGET if self._costs.budget else None

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        costs, each = self._priced(hybrids, cost_data), np.arange(len(rows))
        return costs[each, self._second[rows]] - costs[each, self._chosen[rows]]

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        chosen = self._chosen[row]
        costs = self._priced(hybrids, hybrids) + self._switching[chosen]
        if self._versus in (None, chosen):
            return lead_over_others(costs, chosen, self._labels)
        leads = lead_over_others(costs, self._versus, self._labels)[0]
        return -leads, np.full(len(leads), self._labels[self._versus], dtype=object)

    def _priced(self, hybrids: pd.DataFrame, cost_data: pd.DataFrame) -> Floats:
        return objectives(self._belief(hybrids), self._costs, cost_data)[1] + self._costs.surcharges


class Quantity(Output):
    kind = "quantity"

    def __init__(self, policy: Policy, rows: pd.DataFrame) -> None:
        super().__init__(policy)
        decided, costs = policy.decide(rows), policy.costs
        self.values = decided["quantity"].to_numpy()
        self._price = decided.attrs.get("budget_price") or 0.0
        assert costs.quantity
        if self._price:
            self.notes = [_TOGETHER, "Each row is explained at the price that the budget set."]
        if costs.budget or "step" not in costs.quantity.bounds:
            self.unchangeable = _UNDER_BUDGET if costs.budget else NO_CHOICE

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        return priced_quantities(self._belief(hybrids), self.model.costs, cost_data, self._price)

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        chosen = self(hybrids, np.full(len(hybrids), row), hybrids)
        return -np.abs(chosen - self.values[row]), chosen


def switching_costs(costs: Floats, chosen: Ints, least: Floats, most: Floats) -> Floats:
    """What the other rows lose if one row leaves action a for action b, at [a, b].

    It is the shortest path from b to a in the residual graph of the optimal allocation, whose last
    node stands for free slots. `costs` are (rows, actions), and each action takes from
    `least` to `most` rows.
    """
    actions = len(most)
    used = np.bincount(chosen, minlength=actions)
    distance = np.full((actions + 1, actions + 1), np.inf)
    for action in np.unique(chosen):
        held = costs[chosen == action]
        distance[action, :-1] = (held - held[:, action, None]).min(axis=0)
    distance[:-1, -1] = np.where(used < most, 0, np.inf)
    distance[-1, :-1] = np.where(used > least, 0, np.inf)
    np.fill_diagonal(distance, 0)
    for node in range(actions + 1):  # Floyd and Warshall's algorithm
        distance = np.minimum(distance, distance[:, node, None] + distance[node])
    return distance[:-1, :-1].T
