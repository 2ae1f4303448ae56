"""Lagrangian relaxation of a budget: each row pays a price for what it uses.

At the least price that keeps within the budget, only the rows on the margin can be wrong, so the
total cost is within one row's of the optimum.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prudent.decisions.sections import Budget
from prudent.errors import CostsError
from prudent.numerics.arrays import Floats, Labels

# If a row on the margin is too large to fit and leaves this share unspent, it is passed over and
# the price falls for the others, at most this many times.
UNSPENT, ROUNDS = 0.01, 8
# Of the price, relative to it: at first, and in those later rounds, which only add small savings.
_PRECISION, _ROUGH = 1e-6, 1e-2
_STRIDE, _FURTHEST = 64.0, 1e24  # of the search for prices on both sides of it


@dataclass(frozen=True)
class Plan:
    """Each row's choice and what it uses of the budget, both of shape (rows,)."""

    chosen: Labels
    use: Floats
    cost: float = 0.0
    slot_values: dict[str, float] = field(default_factory=dict)

    @cached_property
    def used(self) -> float:
        return float(self.use.sum())


class Bracket(NamedTuple):
    """Two close prices: the plan at `high` is `within` the budget, and that at `low` `beyond`."""

    low: float
    high: float
    beyond: Plan
    within: Plan


def least_price(
    plan: Callable[[float], Plan], most: float, earlier: list[float], *, narrow: bool = True
) -> Bracket:
    """Bisection on the log of the price. It is 0 if the budget does not bind.

    `earlier` are the prices that earlier rounds found. Without `narrow`, any bracket will do.
    """
    beyond = within = plan(0.0)
    low, high = 0.0, (np.inf if beyond.used > most else 0.0)
    price, precision = (earlier[-1], _ROUGH) if earlier else (1.0, _PRECISION)
    while low < high * (1 - precision) and high > 1 / _FURTHEST:
        if (tried := plan(price)).used <= most:
            high, within = price, tried
            if not narrow and np.isfinite(beyond.used):
                break
        elif price < _FURTHEST:
            low, beyond = price, tried
        else:
            raise CostsError(
                f"The rows use at least {tried.used:,.10g}, whatever is chosen, but budget.max is "
                f"{most:,.10g}. Raise it, lower a minimum, or allow a choice that uses less."
            )
        price = low * _STRIDE if high == np.inf else (low * high) ** 0.5 or high / _STRIDE
    return Bracket(low, high, beyond, within)


def spend_on_actions(plan: Callable[[Floats], Plan], rows: int, most: float) -> tuple[Plan, float]:
    """The best plan found, and the price. `plan` takes a price for each row."""
    held, prices, plans = np.zeros(rows), list[float](), []
    for _ in range(ROUNDS):
        bracket = least_price(lambda p: plan(np.maximum(p, held)), most, prices)
        prices.append(bracket.high)
        plans.append(_with_ties(plan, bracket, held, most))
        if not bracket.high or most - plans[-1].used <= UNSPENT * abs(most):
            break
    return min(plans, key=lambda each: each.cost), prices[0]


def budget_note(budget: Budget, plan: Plan, price: float) -> str:
    worth = f"One more unit of it is worth {price:.4g}" if price else "More would save nothing"
    return (
        f"The rows use {plan.used:,.6g} of the budget of {budget.most:,.10g}, which holds within "
        f"one call or file. {worth}."
    )


def _with_ties(plan: Callable[[Floats], Plan], bracket: Bracket, held: Floats, most: float) -> Plan:
    """Give the lower price to as many of the rows on the margin as fit, the earliest first.

    The rows that are then too large to fit are `held` at the higher price, in place.
    """
    marginal = np.flatnonzero(bracket.within.chosen != bracket.beyond.chosen)

    def admitting(count: int) -> Plan:
        prices = np.maximum(bracket.high, held)
        prices[marginal[:count]] = np.maximum(bracket.low, held[marginal[:count]])
        return plan(prices) if count else bracket.within

    count = bisect_left(range(1, len(marginal)), True, key=lambda n: admitting(n).used > most)
    best, rest = admitting(count), marginal[count:]
    too_large = bracket.beyond.use[rest] - best.use[rest] > most - best.used
    held[rest[too_large] if too_large.any() else rest[:1]] = bracket.high
    return best
