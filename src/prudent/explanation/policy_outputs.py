"""What is explained of a policy: the margin between two actions, or the quantity chosen."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from prudent.decisions import Allocation, Costs
from prudent.decisions.breakpoints import breakpoints
from prudent.decisions.budget_quantities import priced_quantities
from prudent.decisions.choices import objectives
from prudent.decisions.groups import pooled
from prudent.decisions.potential import action_places
from prudent.decisions.problems import problem_of
from prudent.decisions.sections import Action
from prudent.distributions import Distribution
from prudent.distributions.flags import Flag
from prudent.errors import PrudentError
from prudent.explanation import wording
from prudent.explanation.outputs import NO_CHOICE, Output, action_place, lead_over_others
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME
from prudent.numerics.arrays import Bools, Floats, Ints, Labels
from prudent.numerics.levels import LEVELS
from prudent.policy.policy import Policy
from prudent.tables.labels import match_labels

_CHOICES = "action", "runner_up"
_TOGETHER = (
    "Limits hold over the rows that are explained together. To explain the actions of an earlier "
    "`decide`, give all of its rows."
)
_UNDER_BUDGET = "Under a budget, one row's change moves the others, so no changes were sought."


class Margin(Output):
    """Another action's expected cost less the chosen action's.

    The other is `versus` for every row that did not get it. By default it is the cheapest that
    still has room and whose cost depends on the row: a full or flat-priced one explains nothing.
    """

    kind = "margin"

    def __init__(self, policy: Policy, rows: pd.DataFrame, versus: object) -> None:
        super().__init__(policy)
        self._costs: Costs = policy.costs
        actions = self._costs.actions
        if len(actions) < 2:
            raise PrudentError("The costs have one action, so there is no choice to explain.")
        self._policy, decided = policy, policy.decide(rows)
        self._chosen, second = (match_labels(decided[name], actions) for name in _CHOICES)
        priced, each = self._priced(rows, rows), np.arange(len(rows))
        overall = pooled(self._costs, rows)
        limits, floors = overall.limits(len(rows)), overall.floors(len(rows))
        most, least = np.array([(limits.get(n, np.inf), floors.get(n, 0)) for n in actions]).T
        has_room = np.bincount(self._chosen, minlength=len(actions)) < most
        available = has_room & ~self._unsupported(rows)
        for eligible in available, available & _depend_on_the_row(self._costs):
            others = eligible & (np.arange(len(actions)) != self._chosen[:, None])
            second = np.where(
                others.any(axis=1), np.where(others, priced, np.inf).argmin(1), second
            )
        self._versus = None if versus is None else action_place(versus, actions)
        if self._versus is not None:
            self.versus = actions[self._versus]
            second = np.where(self._chosen == self._versus, second, self._versus)
        self._second, self._labels = second, np.array(actions, dtype=object)
        if self._costs.classes:  # they come back as they were typed: 1, not "1"
            classes = np.asarray(self.record.outcome.labels)
            self._labels[match_labels(classes, actions)] = classes.tolist()
        self.choices = {"action": self._labels[self._chosen], "runner_up": self._labels[second]}
        self.values = priced[each, second] - priced[each, self._chosen]
        self._switching = switching_costs(priced, self._chosen, least, most)
        self.notes = [_TOGETHER] if self._costs.coupled else []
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

    def chances(self, rows: pd.DataFrame) -> list[str]:
        if self.record.outcome.labels is not None or self._costs.targets:
            return []
        beliefs, columns = self._beliefs(rows), read_columns(self._costs.inputs, rows, len(rows))
        limits = [_first_jump(each, beliefs[0], columns) for each in self._costs.named]
        sentences = []
        for row, pair in enumerate(zip(self._chosen, self._second, strict=True)):
            limit = next((limits[at][row] for at in pair if np.isfinite(limits[at][row])), None)
            if limit is None:
                sentences.append("")
                continue
            compared = pair if self.record.actions else pair[:1]
            found = {self._labels[at]: beliefs[at][[row]].cdf(limit).item() for at in compared}
            sentences.append(wording.chance(self.record.roles.target, limit, found))
        return sentences

    def _beliefs(self, frame: pd.DataFrame) -> list[Distribution]:
        """The belief under each of the costs' actions."""
        if not self.record.actions:
            return [self._belief(frame)] * len(self._costs.actions)
        every = list(self.predictor.prediction(frame).marginals.values())
        return [every[place] for place in action_places(self._costs, self.record.actions)]

    def _unsupported(self, frame: pd.DataFrame) -> Bools:
        return np.column_stack([b.flagged(Flag.UNSUPPORTED_ACTION) for b in self._beliefs(frame)])

    def _priced(self, hybrids: pd.DataFrame, cost_data: pd.DataFrame) -> Floats:
        whole = self.record.actions or self._costs.targets
        belief = self._policy.beliefs(hybrids) if whole else self._belief(hybrids)
        return objectives(belief, self._costs, cost_data)[1] + self._costs.surcharges


def _depend_on_the_row(costs: Costs) -> Bools:
    """For each action, whether its cost varies with the outcome or with a column."""

    def varies(action: Action) -> bool:
        formulas = action.formulas
        by_class = len({formula.steps for formula in formulas}) > 1
        return by_class or any(formula.columns or formula.uses(OUTCOME) for formula in formulas)

    return np.array([True] * len(costs.classes) + [varies(action) for action in costs.named])


def _first_jump(action: Action, belief: Distribution, columns: Mapping[str, Floats]) -> Floats:
    """Each row's lowest outcome at which the action's cost jumps or bends; inf if there is none."""
    # `breakpoints` pads with its centre, so this one is off any round number.
    centre = belief.median() + np.pi / 1000
    scale, grid = np.abs(centre) + 1, lambda: belief.quantiles(LEVELS).T
    points = breakpoints(action.formulas[0], OUTCOME, columns, {}, centre, scale, grid)
    return np.where(points == centre, np.inf, points).min(axis=0, initial=np.inf)


class Quantity(Output):
    kind = "quantity"

    def __init__(self, policy: Policy, rows: pd.DataFrame) -> None:
        super().__init__(policy)
        decided, costs = policy.decide(rows), policy.costs
        self._costs = costs
        self.values = decided["quantity"].to_numpy()
        self._price = decided.attrs.get("budget_price") or 0.0
        assert costs.quantity
        if self._price:
            self.notes = [_TOGETHER, "Each row is explained at the price that the budget set."]
        if costs.budget or "step" not in costs.quantity.bounds:
            self.unchangeable = _UNDER_BUDGET if costs.budget else NO_CHOICE

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        if self.record.responds or self._costs.targets:
            problem = problem_of(self.predictor.prediction(hybrids), self._costs, cost_data)
            return problem.at_prices_of(Allocation(self.values, {}, [], self._price))
        return priced_quantities(self._belief(hybrids), self._costs, cost_data, self._price)

    def chances(self, rows: pd.DataFrame) -> list[str]:
        if not self.record.censored or self._costs.targets:
            return []
        pairs = zip(self.values, self._belief(rows).cdf(self.values), strict=True)
        return [wording.chance(self.record.roles.target, at, {None: p}) for at, p in pairs]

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
