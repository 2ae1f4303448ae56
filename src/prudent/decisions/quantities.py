"""The best quantity for each row: in closed form where the loss has one, or else by search."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from prudent.decisions.allowed import Allowed
from prudent.decisions.expectation import BLOCK_WIDTH, Expectation, in_blocks
from prudent.decisions.risk import averse_quantile, tail_means
from prudent.decisions.search import least_loss
from prudent.decisions.sections import Quantity
from prudent.distributions import Distribution
from prudent.formulas.columns import require, require_finite
from prudent.formulas.formula import LINEAR, OUTCOME, QUANTITY, Formula, Step
from prudent.formulas.parser import parse
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.runtime.parallel import run_tasks

UNBOUNDED = (
    "The expected cost keeps falling with no bound. Give it a min or a max. If the quantity "
    "changes the outcome, as a price does, fit with --action."
)
_SQUARED = [
    parse(f"{size}({error}) ** 2", "", (OUTCOME, QUANTITY)).steps
    for error in ("quantity - outcome", "outcome - quantity")
    for size in ("", "abs")
]


def best_quantities(
    belief: Distribution,
    quantity: Quantity,
    columns: Mapping[str, Floats],
    data: Table,
    charge: Formula | None = None,
) -> tuple[Floats, Floats]:
    """Each row's best quantity and its expected cost, both of shape (rows,).

    A `charge`, a formula in the quantity, steers the choice but is not counted in the cost. With
    one, a quantity that has no bound is infinite and not an error, as a higher charge may bound it.
    """
    allowed = Allowed.from_bounds(quantity.bounds, columns, len(belief), data)
    slopes = [np.broadcast_to(slope(columns), len(belief)) for slope in quantity.slopes or ()]
    if slopes:
        require_finite(slopes[0] + slopes[1], "The cost of a unit under or over", data)
        valid = (np.minimum(*slopes) >= 0) & (slopes[0] + slopes[1] > 0)
        require(valid, "under and over cannot be negative, nor both be zero.", data)
    unit = _unit_charge(charge, columns)
    squared = quantity.loss.steps in _SQUARED and not quantity.risk
    if not len(belief):
        return np.empty(0), np.empty(0)
    if (slopes or squared) and unit is not None:
        best, cost = _convex(belief, quantity, columns, slopes, allowed, unit)
    else:
        whole, loss = Expectation(belief, columns), quantity.loss
        loss = Formula(loss.text, (*loss.steps, *charge.steps, Step("+"))) if charge else loss
        tasks = [
            partial(least_loss, loss, whole[block], allowed[block], quantity.risk)
            for block in row_blocks(len(belief), BLOCK_WIDTH)
        ]
        best, cost = np.hstack(run_tasks(tasks, label="Deciding" if tasks[1:] else None))
        if (charge or quantity.risk) and np.isfinite(best + cost).all():
            cost = in_blocks(Expectation.__call__, quantity.loss, belief, columns, best[None])[0]
    if charge and np.isinf(best).any():
        return best, cost
    require(~np.isinf(best), UNBOUNDED, data)
    return best, require_finite(cost, f"The expected value of {quantity.loss.text!r}", data)


def tail_costs(
    belief: Distribution, quantity: Quantity, columns: Mapping[str, Floats], chosen: Floats
) -> Floats:
    """The CVaR of the cost of given quantities under `[risk]`, shape (rows,)."""
    assert quantity.risk
    worst = partial(tail_means, quantity.risk.tail)
    return in_blocks(worst, quantity.loss, belief, columns, chosen[None])[0]


def _unit_charge(charge: Formula | None, columns: Mapping[str, Floats]) -> Floats | float | None:
    """The charge for each unit of the quantity; None unless it is the same for every unit."""
    if charge is None:
        return 0.0
    if charge.linearity(QUANTITY) != LINEAR or any(s.uses(QUANTITY) for s in charge.switches):
        return None
    return charge(columns, quantity=np.ones(1)) - charge(columns, quantity=np.zeros(1))


@np.errstate(invalid="ignore")
def _convex(
    belief: Distribution,
    quantity: Quantity,
    columns: Mapping[str, Floats],
    slopes: list[Floats],
    allowed: Allowed,
    unit: Floats | float,
) -> tuple[Floats, Floats]:
    """A convex loss is least at one of the allowed quantities on either side of its own minimum."""
    mean, risk = belief.mean(), quantity.risk
    if slopes:
        ratio = (slopes[0] - unit) / (slopes[0] + slopes[1])
        level = np.clip(ratio, 0, 1)
        inside = averse_quantile(belief, slopes, level, risk) if risk else belief.ppf(level)
        unconstrained = np.where(ratio == level, inside, np.sign(ratio) * np.inf)
    else:
        unconstrained = mean - unit / 2
    roundings = (np.floor, np.ceil) if allowed.step.any() else (np.rint,)
    options = np.array([allowed.nearest(unconstrained, rounding) for rounding in roundings])
    if slopes:
        short = np.array([belief.partial_mean(option) for option in options])
        costs = slopes[0] * short + slopes[1] * np.maximum(short + options - mean, 0)
    else:
        costs = belief.var() + (options - mean) ** 2
    judged = costs
    if risk and len(options) > 1 and np.isfinite(costs).all():
        judged = risk.mix(
            costs, np.array([tail_costs(belief, quantity, columns, q) for q in options])
        )
    lower = judged[0] + unit * options[0] <= judged[-1] + unit * options[-1]
    return np.where(lower, options[0], options[-1]), np.where(lower, costs[0], costs[-1])
