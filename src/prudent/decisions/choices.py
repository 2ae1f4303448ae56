"""The Bayes decision rule: each row's action with the least expected cost."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions.base_rates import class_probabilities
from prudent.decisions.budget_quantities import BudgetRows, share_budget
from prudent.decisions.capacity import Allocation, allocate, cheapest
from prudent.decisions.costs import Costs, as_costs, class_order
from prudent.decisions.expectation import Expectation, in_blocks
from prudent.decisions.formula import OUTCOME, Formula
from prudent.decisions.limits import small_call_warnings
from prudent.decisions.quantities import best_quantities, quantity_costs, tail_costs
from prudent.decisions.risk import tail_means, worst_tail
from prudent.decisions.rows import read_columns, require_finite
from prudent.decisions.tails import tail_status
from prudent.distributions import Distribution, as_distribution
from prudent.distributions.checks import check_kind
from prudent.errors import CostsError, warn
from prudent.numerics.arrays import Floats, Ints, Labels, Table
from prudent.outcomes import outcome_of
from prudent.tables.frames import as_frame


def decide(
    belief: Distribution,
    costs: Costs | None = None,
    data: Table = None,
    *,
    allocation: Allocation | None = None,
) -> pd.DataFrame:
    """The action or quantity with the least expected cost, for each row.

    Parameters
    ----------
    belief : Distribution, or a frozen SciPy distribution
        One distribution for each row.
    costs : Costs, or a dict or DataFrame that states them, optional
        By default the loss is zero-one for classes and squared for numbers.
    data : table, optional
        The rows, if formulas use their columns. The result takes its index.
    allocation : Allocation, optional
        These rows' part of what `allocate` chose for a longer table.

    Returns
    -------
    DataFrame
        `action`, `expected_cost`, `runner_up`, `margin` and `cost_<action>`, or else `quantity`
        and `expected_cost`; `tail_cost` under `[risk]`; then the columns of `prediction_table`. A
        negative margin marks a row that a limit kept from its cheapest action.
        ``attrs["slot_values"]`` says what one more slot of each limited action would save,
        ``attrs["budget_price"]`` the same of a budget, and ``attrs["notes"]`` has it in words.
    """
    belief = as_distribution(belief)
    costs, outcome = suited(costs, belief), outcome_of(belief)
    frame = None if data is None else as_frame(data)
    check_kind("allocation", allocation, Allocation | None, "the result of allocate")
    if allocation and len(allocation.chosen) != len(belief):
        raise CostsError(
            f"The allocation has {len(allocation.chosen):,} rows but there are {len(belief):,} "
            "predictions. Pass these rows' part of it: allocation[start:stop]."
        )
    choose = _choose_quantities if costs.quantity else _choose_actions
    choice, allocation = choose(belief, costs, frame, allocation)
    status = tail_status(belief, frame, partial(_priced_choice, costs, allocation))
    choice |= outcome.columns(belief, 0.9, (), ()) | {"status": status}
    result = pd.DataFrame(choice, index=None if frame is None else frame.index, copy=False)
    result.attrs["notes"] = list(allocation.notes) if allocation else []
    result.attrs["slot_values"] = dict(allocation.slot_values) if allocation else {}
    if allocation and costs.budget:
        result.attrs |= {
            "budget_price": allocation.budget_price,
            "budget_used": allocation.budget_used,
        }
    return result


def expected_costs(belief: Distribution, costs: Costs | None = None, data: Table = None) -> Floats:
    """The expected cost of each named action, without surcharges: shape (rows, actions)."""
    belief = as_distribution(belief)
    costs = suited(costs, belief)
    if costs.quantity:
        raise CostsError("These costs choose a quantity, so there is no list of actions to price.")
    columns = read_columns(costs.inputs, data, len(belief))
    result = np.zeros((len(costs.actions), len(belief)))
    if count := len(costs.classes):
        result[:count] = 1 - class_probabilities(belief, costs.classes)
    for values, action in zip(result[count:], costs.named, strict=True):
        if isinstance(action.cost, dict):
            chances = class_probabilities(belief, list(action.cost))
            with np.errstate(all="ignore"):
                values += sum(map(np.multiply, chances, (f(columns) for f in action.formulas)))
        elif action.cost.uses(OUTCOME):
            values += expected_value(action.cost, belief, columns)[0]
        else:
            values += action.cost(columns)
        require_finite(values, f"The cost of {action.name!r}", data)
    return result.T


def objectives(belief: Distribution, costs: Costs, data: Table = None) -> tuple[Floats, Floats]:
    """Each action's expected cost, and what the choice minimises, which differs under `[risk]`."""
    belief, costs = as_distribution(belief), as_costs(costs)
    expected = expected_costs(belief, costs, data)
    if not costs.risk:
        return expected, expected
    return expected, costs.risk.mix(expected, action_tails(belief, costs, data, expected))


def action_tails(belief: Distribution, costs: Costs, data: Table, expected: Floats) -> Floats:
    """The CVaR of each action's cost, given its mean: both of shape (rows, actions)."""
    assert costs.risk
    tail = costs.risk.tail
    costs = suited(costs, belief)
    columns, result = read_columns(costs.inputs, data, len(belief)), expected.T.copy()
    # Naming a class costs 1 with the probability that is its mean cost, and otherwise 0.
    count = len(costs.classes)
    result[:count] = np.minimum(result[:count] / tail, 1)
    for values, action in zip(result[count:], costs.named, strict=True):
        if isinstance(action.cost, dict):
            each = np.array([np.broadcast_to(f(columns), len(belief)) for f in action.formulas]).T
            chances = class_probabilities(belief, list(action.cost)).T
            values[:] = worst_tail(chances, each, each, tail)[1]
        elif action.cost.uses(OUTCOME):
            values[:] = in_blocks(partial(tail_means, tail), action.cost, belief, columns, None)[0]
        require_finite(values, f"The tail of the cost of {action.name!r}", data)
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


def suited(costs: Any, belief: Distribution) -> Costs:
    """The costs, checked against the belief and with defaults filled in."""
    return as_costs(costs).for_outcome(outcome_of(as_distribution(belief)).labels)


def expected_value(
    formula: Formula,
    belief: Distribution,
    columns: Mapping[str, Floats],
    quantities: Floats | None = None,
) -> Floats:
    """The mean of a formula in a numeric outcome, for each option: shape (options, rows)."""
    return in_blocks(Expectation.__call__, formula, belief, columns, quantities)


def _priced_choice(
    costs: Costs, allocation: Allocation | None, belief: Distribution, frame: Table
) -> Any:
    """Each row's own best quantity, or its best action when a limited one costs its slot too."""
    if costs.quantity:
        columns = read_columns(costs.inputs, frame, len(belief))
        return best_quantities(belief, costs.quantity, columns, frame)[0]
    slots = allocation.slot_values if allocation else {}
    prices = costs.surcharges + [slots.get(action, 0) for action in costs.actions]
    return cheapest(objectives(belief, costs, frame)[1] + prices)


def _choose_quantities(
    belief: Distribution, costs: Costs, frame: Table, allocation: Allocation | None
) -> tuple[dict[str, Labels], Allocation | None]:
    assert costs.quantity
    columns = read_columns(costs.inputs, frame, len(belief))
    if allocation is None and costs.budget:
        rows = BudgetRows.of(belief, costs, frame)
        allocation = share_budget(lambda: [rows], len(rows), costs.budget)
    if allocation:
        best = allocation.chosen
        cost, tail = quantity_costs(belief, costs.quantity, columns, best)
    else:
        best, cost = best_quantities(belief, costs.quantity, columns, frame)
        tail = tail_costs(belief, costs.quantity, columns, best) if costs.risk else cost
    choice = {"quantity": best, "expected_cost": cost}
    return choice | ({"tail_cost": tail} if costs.risk else {}), allocation


def _choose_actions(
    belief: Distribution, costs: Costs, frame: Table, allocation: Allocation | None
) -> tuple[dict[str, Labels], Allocation | None]:
    expected = objective = tails = expected_costs(belief, costs, frame)
    if costs.risk:
        tails = action_tails(belief, costs, frame, expected)
        objective = costs.risk.mix(expected, tails)
    if allocation is None and costs.coupled:
        table = allocation_table(objective, costs, frame)
        allocation = allocate(lambda: [table], len(belief), costs)
        for sentence in small_call_warnings(costs, allocation.chosen):
            warn(sentence)
    surcharged = objective + costs.surcharges
    chosen = allocation.chosen if allocation else cheapest(surcharged)
    choice = _action_columns(expected, surcharged, chosen, costs, outcome_of(belief).labels)
    if costs.risk:
        choice["tail_cost"] = tails[np.arange(len(tails)), chosen]
    return choice, allocation


def _action_columns(
    expected: Floats, surcharged: Floats, chosen: Ints, costs: Costs, labels: Labels | None
) -> dict[str, Labels]:
    names = np.array(costs.actions, dtype=object)
    if costs.classes and labels is not None:
        # Classes come back as they were typed: 1, not "1".
        classes = labels[class_order(costs.classes, labels, "classes")]
        names[: len(classes)] = classes.tolist()
        names = names if costs.named else classes
    rows = np.arange(len(expected))
    own = surcharged[rows, chosen]
    surcharged[rows, chosen] = np.inf
    second = surcharged.argmin(axis=1)
    alone = len(names) == 1
    return {
        "action": names[chosen],
        "expected_cost": expected[rows, chosen],
        "runner_up": np.full(len(rows), None) if alone else names[second],
        "margin": np.full(len(rows), np.nan) if alone else surcharged[rows, second] - own,
        **{f"cost_{name}": values for name, values in zip(costs.actions, expected.T, strict=True)},
    }
