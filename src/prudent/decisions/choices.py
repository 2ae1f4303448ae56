"""What each named action is expected to cost, and the objective that a choice minimises."""

from collections.abc import Mapping
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from prudent.decisions.base_rates import class_probabilities
from prudent.decisions.costs import Costs, as_costs
from prudent.decisions.expectation import Expectation, in_blocks
from prudent.decisions.joint.prediction import Joint, joint_of
from prudent.decisions.potential import action_places, beliefs_by_action
from prudent.decisions.risk import tail_means, worst_tail
from prudent.distributions import Distribution
from prudent.distributions.base import ignore_float_errors
from prudent.errors import CostsError
from prudent.formulas.columns import read_columns, require_finite
from prudent.formulas.formula import OUTCOME, Formula
from prudent.numerics.arrays import Floats, Table
from prudent.outcomes import outcome_of
from prudent.prediction import Beliefs, Prediction, as_prediction


def expected_costs(belief: Beliefs, costs: Costs | None = None, data: Table = None) -> Floats:
    """The expected cost of each named action, without surcharges: shape (rows, actions)."""
    return _tail_means(as_prediction(belief), suited(costs, belief), data, 1.0)


def objectives(belief: Beliefs, costs: Costs, data: Table = None) -> tuple[Floats, Floats]:
    """Each action's expected cost, and what the choice minimises, which differs under `[risk]`."""
    return action_tables(belief, as_costs(costs), data)[:2]


def action_tables(belief: Beliefs, costs: Costs, data: Table) -> tuple[Floats, Floats, Floats]:
    """Each action's expected cost, the objective, and the mean of the cost's tail."""
    expected = expected_costs(belief, costs, data)
    objective = tails = expected
    if costs.risk:
        tails = _tail_means(as_prediction(belief), suited(costs, belief), data, costs.risk.tail)
        objective = costs.risk.mix(expected, tails)
    if any(action.guarantees or action.class_surcharge for action in costs.named):
        objective = objective + _class_surcharges(as_prediction(belief).reference, costs)
    return expected, objective, tails


def _class_surcharges(belief: Distribution, costs: Costs) -> Floats:
    """What the guarantees are expected to add to each action: shape (rows, actions)."""
    if costs.needs_calibrating:
        raise CostsError(
            "min_recall and min_precision are calibrated on held-out rows. Decide with the policy "
            "that prudent.fit gives for these costs, or with its .costs."
        )
    added = np.zeros((len(belief), len(suited(costs, belief).actions)))
    for place, action in enumerate(costs.named, -len(costs.named)):
        if amounts := action.class_surcharge:
            added[:, place] = list(amounts.values()) @ class_probabilities(belief, list(amounts))
    return added


def _tail_means(prediction: Prediction, costs: Costs, data: Table, tail: float) -> Floats:
    """The CVaR of each action's cost, shaped (rows, actions). For a tail of 1 it is the mean."""
    if costs.quantity:
        raise CostsError("These costs choose a quantity, so there is no list of actions to price.")
    first, rows = prediction.reference, len(prediction)
    columns, result = read_columns(costs.inputs, data, rows), np.zeros((len(costs.actions), rows))

    @ignore_float_errors
    def summed(values: Floats, chances: Floats) -> Floats:
        if tail == 1:
            return np.vecdot(values, chances)
        return worst_tail(chances, values, values, tail)[1]

    if count := len(costs.classes):
        # Naming a class costs 1 with the probability that it is wrong, and otherwise 0.
        result[:count] = np.minimum((1 - class_probabilities(first, costs.classes)) / tail, 1)
    beliefs = beliefs_by_action(prediction, costs)
    for values, action, own in zip(result[count:], costs.named, beliefs, strict=True):
        if costs.names_targets(action):
            formula = costs.single_formula(action, outcome_of(first).labels)
            joint = joint_of(prediction)
            if tail == 1:
                values += joint.expected(formula, columns)
            elif rows:
                values += np.concatenate([*starmap(summed, joint.outcomes(formula, columns))])
        elif isinstance(action.cost, dict):
            each = np.array([np.broadcast_to(f(columns), rows) for f in action.formulas])
            values += summed(each.T, class_probabilities(own, list(action.cost)).T)
        elif action.cost.uses(OUTCOME):
            function = Expectation.__call__ if tail == 1 else partial(tail_means, tail)
            values += in_blocks(function, action.cost, own, columns, None)[0]
        else:
            values += action.cost(columns)
        require_finite(values, f"The cost of {action.name!r}", data)
    return result.T


def allocation_table(objective: Floats, costs: Costs, data: Table = None) -> Floats:
    """A batch for `allocate`: the actions' objectives, then what each uses of any `[budget]`."""
    costs = as_costs(costs)
    if not costs.budget or not isinstance(use := costs.budget.use, dict):
        return objective
    columns, uses = read_columns(costs.inputs, data, len(objective)), np.zeros(objective.shape)
    for name, formula in use.items():
        values = np.broadcast_to(formula(columns), len(objective))
        uses[:, costs.actions.index(name)] = require_finite(values, f"budget.use.{name}", data)
    return np.hstack([objective, uses])


def priced_objective(
    belief: Beliefs, costs: Costs, data: Table, slot_values: Mapping[str, float], price: float
) -> Floats:
    """The objective with surcharges, slot values and a budget's price: shape (rows, actions)."""
    table = allocation_table(objectives(belief, costs, data)[1], costs, data)
    count = len(costs.actions)
    scarcity = [slot_values.get(action, 0.0) for action in costs.actions]
    return (
        table[:, :count] + costs.surcharges + scarcity + (price * table[:, count:] if price else 0)
    )


def suited(costs: Any, belief: Beliefs) -> Costs:
    """The costs, checked against the belief and with defaults filled in."""
    prediction = as_prediction(belief)
    if prediction.actions:
        action_places(costs, prediction.actions)
    costs = as_costs(costs)
    if isinstance(prediction, Joint):
        costs = costs.with_targets(prediction.names)
    return costs.for_outcome(outcome_of(prediction.reference).labels)


def expected_value(
    formula: Formula,
    belief: Distribution,
    columns: Mapping[str, Floats],
    quantities: Floats | None = None,
) -> Floats:
    """The mean of a formula in a numeric outcome, for each option: shape (options, rows)."""
    return in_blocks(Expectation.__call__, formula, belief, columns, quantities)
