"""The Bayes decision rule: each row's action with the least expected cost."""

import pandas as pd

from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.decisions.limits import small_call_warnings
from prudent.decisions.problems import problem_of
from prudent.distributions.checks import check_kind
from prudent.errors import CostsError, warn
from prudent.numerics.arrays import Table
from prudent.numerics.settings import check_seed, check_share
from prudent.prediction import Beliefs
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
    frame = None if data is None else as_frame(data)
    problem = problem_of(belief, costs, frame)
    costs = problem.costs
    check_kind("allocation", allocation, Allocation | None, "the result of allocate")
    if allocation is None:
        allocation = problem.allocate()
        for sentence in small_call_warnings(costs, allocation.chosen):
            warn(sentence)
    elif len(allocation.chosen) != len(problem):
        raise CostsError(
            f"The allocation has {len(allocation.chosen):,} rows but there are {len(problem):,} "
            "predictions. Pass these rows' part of it: allocation[start:stop]."
        )
    if explore is not None:
        check_share("explore", explore)
        check_seed("The seed", random_state)
        allocation = problem.explored(allocation, explore, random_state)
    choice = problem.decided(allocation)
    result = pd.DataFrame(choice, index=None if frame is None else frame.index, copy=False)
    result.attrs["notes"] = list(allocation.notes)
    result.attrs["slot_values"] = dict(allocation.slot_values)
    if costs.budget:
        result.attrs |= {
            "budget_price": allocation.budget_price,
            "budget_used": allocation.budget_used,
        }
    return result
