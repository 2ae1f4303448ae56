"""Plays stock forward on draws of demand, and chooses today's order by rollout.

A rollout prices an order by what follows it, when later orders come from a simple rule: an (s, S)
rule whose levels move with the expected demand, and whose orders are capped where sales are lost
(Xin's capped base-stock policy). Every order is tried on the same draws. So a unit
is charged its holding for as long as it is held, and its waste if it expires.

An `item` is a record of `shelves.TERMS`.
"""

from typing import Any, NamedTuple

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.numerics.compiled import compiled
from prudent.stock import dynamics

# The places in a plan: today's order; and the later rule's safety stock, its S less its s, and by
# how much one of its orders may exceed the demand that it is to meet.
ORDER, SAFETY, BATCH, CAP = range(4)
_MAX_WINDOW = 120  # periods played after those that today's order must cover
_CYCLES = 3  # of later orders in that window, so that where it ends hardly matters
_NOTHING = -1e300


class Paths(NamedTuple):
    """One item's future, by period.

    Attributes
    ----------
    demand : (periods, draws)
    arrived, expired : running totals of today's stock and deliveries; the second if none is sold
    cover : the expected demand until the delivery after that of an order placed in the period
    to_meet : the part of that which comes once the order has arrived
    weights : of each period's cost. They fade out, which averages over where the window ends.
    position : the stock on hand and on its way today
    placed, gone : scratch space for running totals of new orders, and of units sold or expired
    """

    demand: Floats
    arrived: Floats
    expired: Floats
    cover: Floats
    to_meet: Floats
    weights: Floats
    position: float
    placed: Floats
    gone: Floats


pass_period = compiled(inline="always")(dynamics.pass_period)
unmet = compiled(inline="always")(dynamics.unmet)
order_up_to = compiled(inline="always")(dynamics.order_up_to)


@compiled(fastmath=True)
def _cost(item: Any, paths: Paths, plan: Floats) -> float:
    """A plan's weighted cost, averaged over the draws."""
    placed, gone = paths.placed, paths.gone
    periods, draws = paths.demand.shape
    pack, minimum, maximum, backorders = item.pack, item.minimum, item.maximum, item.backorders
    holding, shortage, waste = item.holding, item.shortage, item.waste
    gone[:] = 0.0
    # Row k of `placed` is the total of the first k orders, so row 0 stays 0.
    placed[1] = plan[ORDER]
    total = item.order_cost * draws if plan[ORDER] > 0 else 0.0
    for period in range(periods):
        number = period // item.review
        if period > 0 and period % item.review == 0 and period + item.lead_time < periods:
            level, batch = paths.cover[period] + plan[SAFETY] - paths.position, plan[BATCH]
            most = paths.to_meet[period] + plan[CAP]
            # What will expire before the order comes, even if demand is as expected, is no stock.
            last = period + item.lead_time - 1
            doomed = paths.expired[last] - (paths.cover[period] - paths.to_meet[period])
            aged = placed[max((period - item.shelf_life) // item.review + 1, 0)]
            before, after, orders = placed[number], placed[number + 1], 0.0
            for draw in range(draws):
                need = min(level - before[draw] + max(gone[draw], doomed + aged[draw]), most)
                quantity = order_up_to(need, batch, pack, minimum, maximum)
                after[draw] = before[draw] + quantity
                orders += quantity > 0
            total += orders * item.order_cost * paths.weights[period + item.lead_time]
        since = period - item.lead_time
        delivered = placed[max(since // item.review + 1, 0)]
        aged = placed[max((since - item.shelf_life + 1) // item.review + 1, 0)]
        demand, arrived, expired = (
            paths.demand[period],
            paths.arrived[period],
            paths.expired[period],
        )
        cost = 0.0
        for draw in range(draws):
            supply = arrived + delivered[draw]
            gone[draw], short, wasted = pass_period(
                supply, expired + aged[draw], gone[draw], demand[draw], backorders
            )
            left = supply - gone[draw]
            cost += holding * max(left, 0.0) + shortage * unmet(left, short, backorders)
            cost += waste * wasted
        total += cost * paths.weights[period]
    return total / draws


@compiled()
def _improve(
    item: Any, paths: Paths, plan: Floats, place: int, least: float, step: float, finest: float
) -> float:
    """A pattern search on one place of the plan, in multiples of `finest`. Gives the cost."""
    best, stride, way = _cost(item, paths, plan), max(int(step / finest), 1), 1
    failures = 0
    while stride:
        before = plan[place]
        plan[place] = max(before + way * stride * finest, least)
        plan[ORDER] = min(plan[ORDER], item.maximum)
        cost = _cost(item, paths, plan) if plan[place] != before else best
        if cost < best * (1 - 1e-12):
            best, failures = cost, 1  # The way back is known to be worse.
            continue
        plan[place], way, failures = before, -way, failures + 1
        if failures == 2:
            stride, failures = stride // 2, 0
    return best


@compiled()
def _lay_out(item: Any, supply: Floats, today: int, draws: Floats, lot: float) -> Paths:
    """Past the forecast's horizon, demand is that of its middling step, so no promotion recurs."""
    steps, count = draws.shape
    means = draws.sum(axis=1) / count
    usual = np.argsort(means)[(steps - 1) // 2]
    protected = item.lead_time + item.review
    rate = max(means[usual], 1e-9)
    window = max(protected, 2 * item.review, min(_CYCLES * (lot - item.unit) / rate, _MAX_WINDOW))
    if item.shelf_life * rate < 2 * (lot + draws[:protected].sum(axis=0).max()):
        window = max(window, min(2 * item.shelf_life, _MAX_WINDOW))
    periods = protected + int(window)
    demand, expected = np.empty((periods, count)), np.full(periods + protected, means[usual])
    arrived, expired = np.empty(periods), np.full(periods, _NOTHING)
    cover, to_meet, weights = np.empty(periods), np.empty(periods), np.empty(periods)
    for period in range(periods - 1, -1, -1):
        if period < steps:
            demand[period], expected[period] = draws[period], means[period]
        else:
            # Shifts that grow unevenly keep one path from repeating another's.
            demand[period] = np.roll(draws[usual], period * (period + 1) // 2)
        cover[period] = expected[period : period + protected].sum()
        to_meet[period] = expected[period + item.lead_time : period + protected].sum()
        weights[period] = min(2 * (periods - period) / (window + 1), 1.0)
        arrived[period] = supply[min(today + period, len(supply) - 1)]
        oldest = today + period - item.shelf_life + 1
        if oldest >= 0:
            expired[period] = supply[min(oldest, len(supply) - 1)]
    placed = np.zeros((periods // item.review + 2, count))
    return Paths(
        demand, arrived, expired, cover, to_meet, weights, supply[-1], placed, np.empty(count)
    )


@compiled()
def _best_order(item: Any, paths: Paths, plan: Floats, spread: float) -> None:
    """An order's cost jumps at 0, so no order is compared with the best of the others."""
    finest = max(np.floor(spread / 25 / item.pack), 1.0) * item.pack
    plan[ORDER] = max(plan[ORDER], item.minimum)
    cost = _improve(item, paths, plan, ORDER, item.minimum, (spread + plan[BATCH]) / 3, finest)
    quantity, plan[ORDER] = plan[ORDER], 0.0
    if cost < _cost(item, paths, plan) * (1 - 1e-12):
        plan[ORDER] = quantity


@compiled()
def _plan(item: Any, paths: Paths, batch: float) -> Floats:
    """Coordinate descent, from the textbook's safety stock and economic order quantity."""
    protected = item.lead_time + item.review
    spread = paths.demand[:protected].sum(axis=0).std()
    overage = item.holding + item.waste / item.shelf_life
    safety = spread * np.log(item.shortage / (overage * item.review) + 1e-9) / 1.8
    need = paths.cover[0] + safety - paths.position
    # Replacing all that sold at once would make the stock swing, if what is not there is lost.
    capped = not item.backorders and item.lead_time > item.review and item.order_cost == 0
    cap = 0.0 if capped else -_NOTHING
    first = order_up_to(need, batch, item.pack, item.minimum, item.maximum)
    plan = np.array([first, safety, batch, cap])
    _best_order(item, paths, plan, spread)
    step, finest = (spread + item.minimum) / 2, max(spread / 6, item.unit)
    _improve(item, paths, plan, SAFETY, -paths.cover.max(), step, finest)
    if capped:
        _improve(item, paths, plan, CAP, 0.0, finest * 4, finest * 2)
    if item.order_cost > 0:
        _improve(item, paths, plan, BATCH, 0.0, batch / 4, max(batch / 10, item.unit))
        _improve(item, paths, plan, SAFETY, -paths.cover.max(), finest, finest)
    if plan[SAFETY] != safety or plan[BATCH] != batch or plan[CAP] != cap:
        _best_order(item, paths, plan, spread)
    return plan


@compiled()
def choose_orders(
    items: Any, supply: Floats, today: int, draws: Floats, batches: Floats, options: int
) -> tuple[Floats, Floats]:
    """Each item's best order and, for a budget, smaller ones evenly down to 0; and their costs.

    Parameters
    ----------
    supply : (items, any)
        The running total of arrivals, less what has gone. Column `today` is the first step's.
    draws : (items, steps, draws)
    batches : (items,)
        A first guess at how much more than its need an order should bring.

    Returns two arrays of shape (items, options), with the best order first.
    """
    quantities, costs = np.zeros((len(items), options)), np.zeros((len(items), options))
    for row in range(len(items)):
        item = items[row]
        most = draws[row, : item.lead_time + item.review].sum(axis=0).max()
        keeps = item.shelf_life > today + item.lead_time + item.review
        if item.maximum == 0:
            continue
        if most <= 0 <= supply[row, today] or (keeps and most <= supply[row, today]):
            continue  # No draw runs out before the next order could come.
        paths = _lay_out(item, supply[row], today, draws[row], max(batches[row], item.minimum))
        plan = _plan(item, paths, batches[row])
        best = quantities[row, 0] = plan[ORDER]
        if options == 1 or best == 0:
            continue
        packs = np.rint(np.linspace(best, item.minimum, options - 1) / item.pack)
        quantities[row, :-1] = packs * item.pack
        for option in range(options):
            plan[ORDER] = quantities[row, option]
            repeated = option > 0 and plan[ORDER] == quantities[row, option - 1]
            costs[row, option] = costs[row, option - 1] if repeated else _cost(item, paths, plan)
    return quantities, costs
