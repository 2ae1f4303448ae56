"""The Bayes decision rule: each row's action with the least expected cost."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prudent.decisions.base_rates import class_probabilities
from prudent.decisions.capacity import Allocation, allocate, cheapest
from prudent.decisions.costs import Costs, as_costs, class_order
from prudent.decisions.expectation import Expectation
from prudent.decisions.formula import OUTCOME, Formula
from prudent.decisions.quantities import BLOCK_WIDTH, best_quantities
from prudent.decisions.rows import read_columns, require_finite
from prudent.distributions import Distribution
from prudent.errors import CostsError, PrudentError
from prudent.numerics.arrays import Floats, Ints, Labels, Table, row_blocks
from prudent.outcomes import outcome_of
from prudent.runtime.parallel import run_tasks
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
    belief : Distribution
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
        and `expected_cost`; then the columns of `prediction_table`. A negative margin marks a row
        that a limit kept from its cheapest action. ``attrs["slot_values"]`` says what one more
        slot of each limited action would save, and ``attrs["notes"]`` has it in words.
    """
    costs = suited(costs, belief)
    frame = None if data is None else as_frame(data)
    if costs.quantity:
        columns = read_columns(costs.inputs, frame, len(belief))
        best, cost = best_quantities(belief, costs.quantity, columns, frame)
        choice = {"quantity": best, "expected_cost": cost}
    else:
        expected = expected_costs(belief, costs, frame)
        if allocation is None and costs.limits(len(belief)):
            allocation = allocate(lambda: [expected], len(belief), costs)
        chosen = allocation.chosen if allocation else None
        choice = _action_columns(expected, chosen, costs, outcome_of(belief).labels)
    index = None if frame is None else frame.index
    choice |= outcome_of(belief).columns(belief, 0.9, (), ()) | {"status": belief.status.copy()}
    result = pd.DataFrame(choice, index=index, copy=False)
    result.attrs["notes"] = list(allocation.notes) if allocation else []
    result.attrs["slot_values"] = dict(allocation.slot_values) if allocation else {}
    return result


def expected_costs(belief: Distribution, costs: Costs | None = None, data: Table = None) -> Floats:
    """The expected cost of each named action, without surcharges: shape (rows, actions)."""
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


def suited(costs: Any, belief: Distribution) -> Costs:
    """The costs, checked against the belief and with defaults filled in."""
    if not isinstance(belief, Distribution):
        raise PrudentError(
            f"Decisions need a distribution, not a {type(belief).__name__}. Use predict_dist, or "
            "wrap probabilities as Categorical(probabilities, labels)."
        )
    return as_costs(costs).for_outcome(outcome_of(belief).labels)


def expected_value(
    formula: Formula,
    belief: Distribution,
    columns: Mapping[str, Floats],
    quantities: Floats | None = None,
) -> Floats:
    """The mean of a formula in a numeric outcome, for each option: shape (options, rows)."""

    def over(block: slice) -> Floats:
        options = None if quantities is None else quantities[:, block]
        return Expectation(belief, columns)[block](formula, options)

    if not len(belief):
        return np.empty((1, 0))
    blocks = row_blocks(len(belief), BLOCK_WIDTH)
    return np.hstack(run_tasks([partial(over, block) for block in blocks]))


def _action_columns(
    expected: Floats, chosen: Ints | None, costs: Costs, labels: Labels | None
) -> dict[str, Labels]:
    names = np.array(costs.actions, dtype=object)
    if costs.classes and labels is not None:
        # Classes come back as they were typed: 1, not "1".
        classes = labels[class_order(costs.classes, labels, "classes")]
        names[: len(classes)] = classes.tolist()
        names = names if costs.named else classes
    surcharged = expected + costs.surcharges
    chosen = cheapest(surcharged) if chosen is None else chosen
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
