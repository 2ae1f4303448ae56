"""Exploration: a known chance of every allowed action, so that the next log can be learnt from."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, logit, logsumexp

from prudent.decisions.capacity import Allocation
from prudent.decisions.costs import Costs
from prudent.decisions.rounding import draw_balanced
from prudent.errors import CostsError
from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import counted, number, percent

# Where limits put the share out of reach, the odds of departing stop rising this many nats higher,
# so that every row keeps a real chance of its best action.
_MAX_EXTRA_LOG_ODDS = 4.0
# Expected counts stay this far inside a limit, in rows and as a share: the solver is not exact.
_MARGIN, _MARGIN_SHARE = 0.01, 1e-6
_MAX_DRAWS = 20  # a draw breaks a limit only by the solver's error


def explored(table: Floats, best: Allocation, costs: Costs, share: float, seed: Any) -> Allocation:
    """Actions drawn around the `best` ones, with their propensities.

    The odds of an action fall as one over its extra cost (inverse gap weighting), and are then
    tilted as little as the share and the limits require.

    Parameters
    ----------
    table : an `allocation_table` of all the rows
    """
    rows, count, every = len(table), len(costs.actions), np.arange(len(table))
    if not rows:
        return replace(best, propensities=np.zeros(0))
    objective, uses = table[:, :count], table[:, count:] if costs.budget else None
    limits, floors = costs.limits(rows), costs.floors(rows)
    most = np.array([limits.get(name, rows) for name in costs.actions])
    least = np.array([floors.get(name, 0) for name in costs.actions])
    bound = np.flatnonzero((most < rows) | (least > 0)).tolist()
    prices = objective + costs.surcharges + [best.slot_values.get(n, 0) for n in costs.actions]
    room = np.inf
    if costs.budget and uses is not None:
        prices = prices + (best.budget_price or 0) * uses
        # What the few rows that the draw cannot balance might add.
        room = costs.budget.most - np.sort(np.ptp(uses, axis=1))[-len(bound) - 1 :].sum()
        if room <= uses[:, most > 0].min(axis=1).sum():
            raise _no_room(rows)
    gaps = np.maximum(prices - prices[every, best.chosen, None], 0)
    odds = -np.log1p(gaps / (np.median(gaps[gaps > 0]) if gaps.any() else 1))
    odds[:, most == 0] = -np.inf
    chances = _tilted(odds, best.chosen, share, least, most, uses, room)
    rng = np.random.default_rng(seed)
    for _ in range(_MAX_DRAWS):
        chosen = draw_balanced(chances, bound, uses, rng)
        counts = np.bincount(chosen, minlength=count)
        used = None if uses is None else float(uses[every, chosen].sum())
        within = used is None or (costs.budget and used <= costs.budget.most)
        if within and ((least <= counts) & (counts <= most)).all():
            extra = (chances * objective).sum(axis=1) - objective[every, best.chosen]
            note = _note(
                share, 1 - chances[every, best.chosen].mean(), chosen != best.chosen, extra
            )
            drawn: dict[str, Any] = {
                "chosen": chosen,
                "propensities": chances[every, chosen],
                "budget_used": used,
            }
            return replace(best, notes=[*best.notes, note], **drawn)
    raise _no_room(rows)


def _tilted(
    odds: Floats,
    best: Ints,
    share: float,
    least: Ints,
    most: Ints,
    uses: Floats | None,
    room: float,
) -> Floats:
    """The chances nearest to these log odds, in relative entropy, that meet the constraints."""
    from scipy.optimize import minimize

    rows, count = odds.shape
    departs = np.arange(count) != best[:, None]
    margin = np.minimum(max(_MARGIN, _MARGIN_SHARE * rows), (most - least) / 2)
    unit = 1.0 if uses is None else float(np.ptp(uses, axis=1).mean()) or 1.0
    scaled = np.zeros((1, 1)) if uses is None else uses / unit
    budget = 0 if uses is None else room / unit
    targets = np.r_[share * rows, least + margin, margin - most, -budget] / rows

    def logits(dual: Floats) -> Floats:
        by_action = dual[1 : count + 1] - dual[count + 1 : -1]
        return odds + dual[0] * departs + by_action - dual[-1] * scaled

    def objective(dual: Floats) -> tuple[float, Floats]:
        totals = logsumexp(each := logits(dual), axis=1, keepdims=True)
        chances = np.exp(each - totals)
        counts = chances.sum(axis=0)
        found = np.r_[chances[departs].sum(), counts, -counts, -(chances * scaled).sum()] / rows
        return totals.mean() - dual @ targets, found - targets

    binding = [*(least > 0), *((most > 0) & (most < rows)), uses is not None]
    start = np.r_[logit(share), np.zeros(len(binding))]
    bounds = [(None, start[0] + _MAX_EXTRA_LOG_ODDS), *((0, None if b else 0) for b in binding)]
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 300}
    dual = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return np.exp(log_softmax(logits(dual), axis=1))


def _note(share: float, reached: float, departed: Any, extra: Floats) -> str:
    short = f" The limits and costs allow only {percent(reached)}, not {percent(share)}."
    return (
        f"To explore, {departed.sum():,} of {counted(len(departed), 'row')} depart from their best "
        f"action, at a forecast {number(float(extra.mean()))} a row over all of them."
        + short * bool(reached < 0.99 * share)
        + " Keep the propensity column: with the outcomes, it goes to fit --action --propensity."
    )


def _no_room(rows: int) -> CostsError:
    return CostsError(
        f"The limits and budget leave no room to explore among {counted(rows, 'row')}. Raise them, "
        "or decide more rows together."
    )
