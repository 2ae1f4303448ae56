"""The Bayes decision rule: each row's action with the least expected cost."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions.budget_quantities import BudgetRows, priced_quantities, share_budget
from prudent.decisions.capacity import Allocation, allocate, cheapest
from prudent.decisions.choices import (
    action_tables,
    allocation_table,
    priced_objective,
    suited,
)
from prudent.decisions.costs import Costs, class_order
from prudent.decisions.exploring import check_exploration, explored
from prudent.decisions.limits import small_call_warnings
from prudent.decisions.potential import Beliefs, Potential, barred, under_actions, without_penalties
from prudent.decisions.quantities import best_quantities, quantity_costs, tail_costs
from prudent.decisions.tails import tail_status
from prudent.distributions import Distribution, as_distribution
from prudent.distributions.checks import check_kind
from prudent.errors import CostsError, warn
from prudent.formulas.columns import read_columns
from prudent.numerics.arrays import Bools, Floats, Labels, Table
from prudent.outcomes import outcome_of
from prudent.tables.frames import as_frame


def decide(
    belief: Beliefs,
    costs: Costs | None = None,
    data: Table = None,
    *,
    allocation: Allocation | None = None,
    explore: float | None = None,
    random_state: int | None = None,
) -> pd.DataFrame:
    """The action or quantity with the least expected cost, for each row.

    Parameters
    ----------
    belief : Distribution, or a frozen SciPy distribution
        One distribution for each row. Where the action changes the outcome, a mapping from each
        action to its own, as `ActionModel.predict_dists` gives.
    costs : Costs, or a dict or DataFrame that states them, optional
        By default the loss is zero-one for classes and squared for numbers.
    data : table, optional
        The rows, if formulas use their columns. The result takes its index.
    allocation : Allocation, optional
        These rows' part of what `allocate` chose for a longer table.
    explore : float, optional
        Draw the actions so that this share of the rows departs from its best one, on average and
        within the limits. `propensity` is then each row's chance of the action that it got.
    random_state : int, optional
        Fixes that draw. Calls that share a seed are not independent.

    Returns
    -------
    DataFrame
        `action`, `expected_cost`, `runner_up`, `margin` and `cost_<action>`, or else `quantity`
        and `expected_cost`; `tail_cost` under `[risk]`; then the columns of `prediction_table`. A
        negative margin marks a row that a limit kept from its cheapest action. A mapping adds
        `effect_<action>`, against its first action, and the summary is under the action chosen.
        ``attrs["slot_values"]`` says what one more slot of each limited action would save,
        ``attrs["budget_price"]`` the same of a budget, and ``attrs["notes"]`` has it in words.
    """
    potential = Potential.of(belief) if isinstance(belief, Mapping) else None
    costs = suited(costs, belief)
    belief = potential.reference if potential else as_distribution(belief)
    outcome = outcome_of(belief)
    if explore is not None:
        check_exploration(costs, explore, random_state)
    frame = None if data is None else as_frame(data)
    check_kind("allocation", allocation, Allocation | None, "the result of allocate")
    if allocation and len(allocation.chosen) != len(belief):
        raise CostsError(
            f"The allocation has {len(allocation.chosen):,} rows but there are {len(belief):,} "
            "predictions. Pass these rows' part of it: allocation[start:stop]."
        )
    if costs.quantity:
        choice, allocation = _choose_quantities(belief, costs, frame, allocation)
    else:
        beliefs = potential.beliefs if potential else belief
        unsupported = potential.unsupported(costs) if potential else None
        tables = action_tables(beliefs, costs, frame)
        allocation = allocation or _best_actions(tables[1], unsupported, costs, frame)
        if explore is not None:
            table = allocation_table(tables[1], costs, frame)
            allocation = explored(table, allocation, costs, explore, random_state)
        choice = _action_columns(*tables, allocation, costs, outcome.labels)
    if potential and allocation:
        belief = under_actions(potential.of_costs(costs), allocation.chosen)
        last = potential.effects() | {"status": potential.status()}
    else:
        last = {"status": tail_status(belief, frame, partial(_priced_choice, costs, allocation))}
    choice |= outcome.columns(belief, 0.9, (), ()) | last
    result = pd.DataFrame(choice, index=None if frame is None else frame.index, copy=False)
    result.attrs["notes"] = list(allocation.notes) if allocation else []
    result.attrs["slot_values"] = dict(allocation.slot_values) if allocation else {}
    if allocation and costs.budget:
        result.attrs |= {
            "budget_price": allocation.budget_price,
            "budget_used": allocation.budget_used,
        }
    return result


def _priced_choice(
    costs: Costs, allocation: Allocation | None, belief: Distribution, frame: Table
) -> Any:
    """Each row's own best quantity or action, when it pays for any slot or budget that it uses."""
    slots = allocation.slot_values if allocation else {}
    price = (allocation and allocation.budget_price) or 0.0
    if costs.quantity:
        return priced_quantities(belief, costs, frame, price)
    return cheapest(priced_objective(belief, costs, frame, slots, price))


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


def _best_actions(
    objective: Floats, unsupported: Bools | None, costs: Costs, frame: Table
) -> Allocation:
    objective = barred(objective, unsupported)
    if not costs.coupled:
        return Allocation(cheapest(objective + costs.surcharges), {}, [])
    table = allocation_table(objective, costs, frame)
    allocation = allocate(lambda: [table], len(table), costs)
    for sentence in small_call_warnings(costs, allocation.chosen):
        warn(sentence)
    return without_penalties(allocation, unsupported)


def _action_columns(
    expected: Floats,
    objective: Floats,
    tails: Floats,
    allocation: Allocation,
    costs: Costs,
    labels: Labels | None,
) -> dict[str, Labels]:
    chosen, surcharged = allocation.chosen, objective + costs.surcharges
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
        **({"tail_cost": tails[rows, chosen]} if costs.risk else {}),
        **({} if allocation.propensities is None else {"propensity": allocation.propensities}),
    }
