"""The expected value of perfect information (EVPI)."""

import numpy as np

from prudent.decisions.choices import expected_costs, expected_value, suited
from prudent.decisions.costs import Costs
from prudent.decisions.expectation import Expectation
from prudent.decisions.quantities import best_quantities
from prudent.decisions.sections import Quantity
from prudent.distributions import Distribution, PointMass, as_distribution
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import Formula, Step
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.outcomes import outcome_of


def perfect_information_value(
    belief: Distribution, costs: Costs | None = None, data: Table = None
) -> Floats:
    """How much each row's expected cost would fall if its outcome were known, shape (rows,).

    No test is worth more. Limits, surcharges, risk and a budget are left out. The arguments are
    those of `decide`, with one belief for all the actions.
    """
    belief = as_distribution(belief)
    costs = suited(costs, belief)
    costs = costs.without("risk", "budget") if costs.risk or costs.budget else costs
    columns = read_columns(costs.inputs, data, len(belief))
    if costs.quantity:
        now = best_quantities(belief, costs.quantity, columns, data)[1]
        return np.maximum(now - _cost_if_known(belief, costs.quantity, columns), 0)
    if (labels := outcome_of(belief).labels) is not None:
        informed = sum(
            belief.mass(label) * costs.matrix(np.full(len(belief), label), data).min(axis=1)
            for label in labels
        )
    else:
        first, *others = (action.formulas[0].steps for action in costs.named)
        steps = (*first, *(step for other in others for step in (*other, Step("min"))))
        informed = expected_value(Formula("the least cost", steps), belief, columns)[0]
    return np.maximum(expected_costs(belief, costs, data).min(axis=1) - informed, 0)


def _cost_if_known(belief: Distribution, quantity: Quantity, columns: dict[str, Floats]) -> Floats:
    result = np.zeros(len(belief))
    if quantity.slopes and not quantity.bounds:
        return result
    for block in row_blocks(len(belief), 64):
        mass, outcomes = Expectation(belief[block], {}).cells.transpose(1, 2, 0)
        repeated = {name: np.tile(cells[block], len(mass)) for name, cells in columns.items()}
        least = best_quantities(PointMass(outcomes.ravel()), quantity, repeated, None)[1]
        result[block] = np.sum(mass * least.reshape(mass.shape), axis=0)
    return result
