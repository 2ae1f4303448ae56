"""What is explained: a mean, a class's probability, a margin between actions, or a quantity."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from prudent.decisions import Costs, expected_costs
from prudent.decisions.quantities import best_quantities
from prudent.decisions.rows import read_columns
from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, suggest
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import number
from prudent.policy.policy import Policy
from prudent.tables.labels import match_labels

_CHOICES = "action", "runner_up"


class Output:
    """One number for each row, which can also be worked out for any hybrid of that row.

    Attributes
    ----------
    kind : {"mean", "probability", "margin", "quantity"}
    values : shape (rows,)
    choices : the rows' `prediction`, or `action` and `runner_up`, if they have any
    versus : the action that was asked about, if any
    notes : list of str
    """

    kind: str
    values: Floats
    versus: str | None = None

    def __init__(self, model: Any) -> None:
        self.model = model
        self.choices: dict[str, Labels] = {}
        self.notes: list[str] = []

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        """The number at hybrids of these rows. Formulas read their columns from `cost_data`."""
        raise NotImplementedError

    @property
    def discrete(self) -> bool:
        """Whether there is a choice that a change could alter or leave."""
        return True

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        """How far the row's choice leads the best other, negative if it loses; and that other."""
        raise NotImplementedError

    def _belief(self, frame: pd.DataFrame) -> Distribution:
        fitted = self.model
        if isinstance(fitted, Policy) and not fitted.costs.tests:
            fitted = fitted.model
        if isinstance(fitted, ClassifierModel):  # each row's status is slow to find, and not needed
            return Categorical(fitted.predict_proba(frame), fitted.classes_)
        return predict_dist_or_point(self.model, frame)


class Mean(Output):
    kind = "mean"

    def __init__(self, model: Any, rows: pd.DataFrame) -> None:
        super().__init__(model)
        self.values = self(rows, np.arange(len(rows)), rows)
        if (last := getattr(model, "last_observed_", None)) is not None:
            self.notes = [
                f"No outcome was seen past {number(last)}, so the means are extrapolated."
            ]

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        if isinstance(self.model, RegressorModel) and self.model.schema_:
            means = self.model.predict(hybrids)
        else:
            means = predict_dist_or_point(self.model, hybrids).mean()
        if means.ndim > 1 or not np.isfinite(means).all():
            raise PrudentError("Only a model with one finite mean for each row can be explained.")
        return means

    @property
    def discrete(self) -> bool:
        return False


class Probability(Output):
    kind = "probability"

    def __init__(self, model: Any, rows: pd.DataFrame) -> None:
        super().__init__(model)
        probabilities, self._labels = self._probabilities(rows), np.asarray(model.classes_)
        self._chosen = probabilities.argmax(axis=1)
        self.values = probabilities.max(axis=1)
        self.choices = {"prediction": self._labels[self._chosen]}

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        return self._probabilities(hybrids)[np.arange(len(rows)), self._chosen[rows]]

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        return _leads(-self._probabilities(hybrids), self._chosen[row], self._labels)

    def _probabilities(self, frame: pd.DataFrame) -> Floats:
        belief = self._belief(frame)
        assert isinstance(belief, Categorical)
        return belief.probabilities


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
        limits = self._costs.limits(len(rows))
        slots = np.array([limits.get(name, np.inf) for name in actions])
        self._switching = switching_costs(priced, self._chosen, slots)
        if limits:
            self.notes = ["Limits hold over the rows that are explained together."]

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        costs, each = self._priced(hybrids, cost_data), np.arange(len(rows))
        return costs[each, self._second[rows]] - costs[each, self._chosen[rows]]

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        chosen = self._chosen[row]
        costs = self._priced(hybrids, hybrids) + self._switching[chosen]
        if self._versus in (None, chosen):
            return _leads(costs, chosen, self._labels)
        leads = _leads(costs, self._versus, self._labels)[0]
        return -leads, np.full(len(leads), self._labels[self._versus], dtype=object)

    def _priced(self, hybrids: pd.DataFrame, cost_data: pd.DataFrame) -> Floats:
        expected = expected_costs(self._belief(hybrids), self._costs, cost_data)
        return expected + self._costs.surcharges


class Quantity(Output):
    kind = "quantity"

    def __init__(self, policy: Policy, rows: pd.DataFrame) -> None:
        super().__init__(policy)
        self.values = self(rows, np.arange(len(rows)), rows)

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        costs = self.model.costs
        columns = read_columns(costs.columns, cost_data, len(hybrids))
        return best_quantities(self._belief(hybrids), costs.quantity, columns, cost_data)[0]

    @property
    def discrete(self) -> bool:
        return "step" in self.model.costs.quantity.bounds

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        chosen = self(hybrids, np.full(len(hybrids), row), hybrids)
        return -np.abs(chosen - self.values[row]), chosen


def output_of(model: Any, rows: pd.DataFrame, versus: Any) -> Output:
    if isinstance(model, Policy) and not model.costs.quantity:
        return Margin(model, rows, versus)
    if versus is not None:
        raise PrudentError("versus names an action, so it needs a policy with named actions.")
    if isinstance(model, Policy):
        return Quantity(model, rows)
    if not (hasattr(model, "predict_dist") or is_classifier(model) or is_regressor(model)):
        raise PrudentError(
            f"A {type(model).__name__} predicts no class or number, so it cannot be explained."
        )
    numeric = getattr(model, "classes_", None) is None
    return Mean(model, rows) if numeric else Probability(model, rows)


def switching_costs(costs: Floats, chosen: Ints, slots: Floats) -> Floats:
    """What the other rows lose if one row leaves action a for action b, at [a, b].

    It is the shortest path from b to a in the residual graph of the optimal allocation, whose last
    node stands for free slots. `costs` are (rows, actions), and an unlimited action has inf slots.
    """
    actions = len(slots)
    distance = np.full((actions + 1, actions + 1), np.inf)
    for action in np.unique(chosen):
        held = costs[chosen == action]
        distance[action, :-1] = (held - held[:, action, None]).min(axis=0)
    distance[:-1, -1] = np.where(np.bincount(chosen, minlength=actions) < slots, 0, np.inf)
    distance[-1] = 0
    np.fill_diagonal(distance, 0)
    for node in range(actions + 1):  # Floyd and Warshall's algorithm
        distance = np.minimum(distance, distance[:, node, None] + distance[node])
    return distance[:-1, :-1].T


def _leads(losses: Floats, chosen: int, labels: Labels) -> tuple[Floats, Labels]:
    others = np.where(np.arange(len(labels)) == chosen, np.inf, losses)
    return others.min(axis=1) - losses[:, chosen], labels[others.argmin(axis=1)]
