"""The best quantity for each row: in closed form where the loss has one, or else by search."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from prudent.decisions.allowed import Allowed
from prudent.decisions.expectation import Expectation
from prudent.decisions.formula import OUTCOME, QUANTITY
from prudent.decisions.parser import parse
from prudent.decisions.rows import require, require_finite
from prudent.decisions.search import least_loss
from prudent.decisions.statement import Quantity
from prudent.distributions import Distribution
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.runtime.parallel import run_tasks

_SQUARED = [
    parse(f"{size}({error}) ** 2", "", (OUTCOME, QUANTITY)).steps
    for error in ("quantity - outcome", "outcome - quantity")
    for size in ("", "abs")
]
# Blocks of this width keep a row's hundred or so points in the processor's cache.
BLOCK_WIDTH = 256


def best_quantities(
    belief: Distribution, quantity: Quantity, columns: Mapping[str, Floats], data: Table
) -> tuple[Floats, Floats]:
    """Each row's least-cost quantity and its expected cost, both of shape (rows,)."""
    allowed = Allowed.from_bounds(quantity.bounds, columns, len(belief), data)
    slopes = [np.broadcast_to(slope(columns), len(belief)) for slope in quantity.slopes or ()]
    if slopes:
        require_finite(slopes[0] + slopes[1], "The cost of a unit under or over", data)
        valid = (np.minimum(*slopes) >= 0) & (slopes[0] + slopes[1] > 0)
        require(valid, "under and over cannot be negative, nor both be zero.", data)
    if slopes or quantity.loss.steps in _SQUARED or not len(belief):
        best, cost = _convex(belief, slopes, allowed)
    else:
        whole = Expectation(belief, columns)
        tasks = [
            partial(least_loss, quantity.loss, whole[block], allowed[block])
            for block in row_blocks(len(belief), BLOCK_WIDTH)
        ]
        best, cost = np.hstack(run_tasks(tasks, label="Deciding" if tasks[1:] else None))
    unbounded = "The expected cost keeps falling with no bound. Give it a min or a max."
    require(~np.isinf(best), unbounded, data)
    return best, require_finite(cost, f"The expected value of {quantity.loss.text!r}", data)


def _convex(belief: Distribution, slopes: list[Floats], allowed: Allowed) -> tuple[Floats, Floats]:
    """A convex loss is least at one of the allowed quantities on either side of its own minimum."""
    mean = belief.mean()
    unconstrained = belief.ppf(slopes[0] / (slopes[0] + slopes[1])) if slopes else mean
    roundings = (np.floor, np.ceil) if allowed.step.any() else (np.rint,)
    with np.errstate(invalid="ignore"):
        options = np.array([allowed.nearest(unconstrained, rounding) for rounding in roundings])
        if slopes:
            short = np.array([belief.partial_mean(option) for option in options])
            costs = slopes[0] * short + slopes[1] * np.maximum(short + options - mean, 0)
        else:
            costs = belief.var() + (options - mean) ** 2
    lower = costs[0] <= costs[-1]
    return np.where(lower, options[0], options[-1]), np.where(lower, costs[0], costs[-1])
