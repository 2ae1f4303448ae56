"""From a forecaster, a stock table and costs to an order list."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.budget import Plan, budget_note, spend_on_actions
from prudent.decisions.costs import as_costs
from prudent.distributions.flags import Flag, Reason
from prudent.distributions.rows import add_status
from prudent.errors import PrudentError, warn
from prudent.forecasting.forecaster import Forecaster
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.numerics.arrays import Floats, Ints, Table, random_rows, row_blocks
from prudent.phrases import counted
from prudent.policy.policy import Policy, model_of
from prudent.prediction import Prediction
from prudent.runtime.cluster import map_in_order
from prudent.stock.choosing import least_cost_orders
from prudent.stock.forecasts import Ahead, Past, demand_paths
from prudent.stock.reading import Stock, read_stock
from prudent.stock.replay import Replay, replay
from prudent.stock.rules import SIMPLE_RULES, our_rule
from prudent.stock.shelves import Shelves
from prudent.stock.verdict import order_verdict
from prudent.tables.frames import as_frame, find_column

DRAWS = 1000
_BUDGET_OPTIONS = 25  # the quantities, from the best down to none, among which a budget chooses
# A replay has so many periods, and at least so many times the longest lead time with its review.
_REPLAY_PERIODS, _REPLAY_CYCLES = (26, 84), 5
# Its items times its periods times the horizon keep within the first, down to the second's items.
_REPLAY_STEPS, _MIN_REPLAYED = 80_000, 50
_LIKELY, _PLENTY = 0.5, 0.95


class _Choices(NamedTuple):
    """For each item. `quantities` and their `costs` have a column for each option, best first."""

    quantities: Floats
    costs: Floats
    expected_demand: Floats
    high_demand: Floats
    p_stockout: Floats


def order(
    forecaster: Forecaster | Policy, stock: Table, costs: Any, future: Table = None
) -> pd.DataFrame:
    """Today's order for each item, with the least expected cost over the time that it is held.

    Parameters
    ----------
    forecaster : Forecaster, or a Policy that holds one
        Fitted, with a horizon of at least the longest lead time plus review period.
    stock : table
        A row for each item: the columns that name its series, and those that the costs read.
    costs : Costs, dict or path
        With a `[stock]` section, and perhaps a `[budget]` for today's orders.
    future : table, optional
        As for `Forecaster.predict_dist`: needed if some columns are known ahead.

    Returns
    -------
    DataFrame, with the index of `stock`
        `quantity`; `expected_demand`, until the next order can arrive; `safety_stock`, by how much
        the stock, its deliveries and this order exceed that; `p_stockout`, the chance of running
        out before this order arrives; and `status`. ``attrs["verdict"]`` says how such orders did
        in past periods, ``attrs["notes"]`` what was noticed, and ``attrs["flags"]`` gives the index
        labels of the rows that have each `Flag`.
    """
    if not isinstance(model := model_of(forecaster), Forecaster):
        raise PrudentError(f"order takes a fitted Forecaster, not a {type(model).__name__}.")
    return order_for(model, read_stock(as_frame(stock, rows=True), as_costs(costs)), future)


def order_for(forecaster: Forecaster, stock: Stock, future: Table) -> pd.DataFrame:
    """The second half of `order`, for a caller that reads the stock before it fits."""
    frame, costs = stock.frame, stock.costs
    ahead = Ahead.of(forecaster, frame, future)
    active = np.flatnonzero(ahead.forecast)
    needed = np.where(ahead.forecast, stock.protected, 0)
    longest = int(needed.max())
    require(
        needed < max(longest, forecaster.horizon_ + 1),
        f"the lead time with its review period needs a horizon of {longest}, and the forecaster's "
        f"is {forecaster.horizon_}. Check that row, or fit again with horizon={longest}; from the "
        "shell, give the whole history without --load.",
        frame,
    )
    ahead.check_steps(stock.protected)
    assert costs.stock
    due_from: Ints = np.zeros(len(frame), dtype=np.intp)
    if costs.stock.due_on:
        due_from = ahead.steps_of(frame[find_column(costs.stock.due_on, frame.columns)])
    shelves = _in_units(stock.shelves(due_from), ahead, frame, forecaster.outcome_ == "count")
    seed = int(np.random.default_rng(forecaster.random_state).integers(2**31))
    past = _replay(forecaster, ahead, shelves, active, seed)
    factor = 2 ** past.trials[0].setting if past else 1.0
    options = _BUDGET_OPTIONS if costs.budget else 1
    choices = _choose(ahead, shelves, factor, options, seed, forecaster.n_jobs)
    quantity, notes = _within_budget(choices, costs, frame)
    result = _order_list(quantity, choices, shelves, ahead, frame.index)
    if len(unlisted := np.setdiff1d(ahead.outlook.ahead.series, ahead.series)):
        warn(
            f"The stock table has no row for {counted(len(unlisted), 'item')} of the sales, "
            f"such as {ahead.panel.name(unlisted[0])}, so nothing is ordered there. Add a "
            "row for each, even if none is in stock."
        )
    if not ahead.forecast.all():
        notes.append(
            "To order an item that has no sales, add rows for its future to the sales, with an "
            "empty target. It is then forecast from similar items."
        )
    stocked = int(np.count_nonzero(shelves.items["maximum"][active]))
    verdict = order_verdict(past, stocked, costs, ahead.panel.calendar.noun)
    result.attrs |= {"notes": notes + stock.notes, "verdict": verdict}
    return result


def _in_units(shelves: Shelves, ahead: Ahead, frame: pd.DataFrame, whole: bool) -> Shelves:
    """Counts are ordered whole, and amounts to three digits, unless a pack is stated."""
    items = shelves.items.copy()
    items["unit"] = 1
    if not whole:
        means = np.where(ahead.rows >= 0, ahead.outlook.steps().mean()[ahead.rows], 0).max(axis=1)
        items["unit"] = np.minimum(10 ** np.floor(np.log10(np.maximum(means, 1e-4)) - 2), 1)
    items["pack"] = np.where(items["pack"] > 0, items["pack"], items["unit"])
    packs = np.maximum(np.ceil(items["minimum"] / items["pack"] - 1e-9), 1)
    items["minimum"] = packs * items["pack"]
    require(
        (items["maximum"] == 0) | (items["maximum"] >= items["minimum"] - 1e-9),
        "stock.maximum is less than one pack, or than the minimum. To order none, make it 0.",
        frame,
    )
    items["maximum"] = np.floor(items["maximum"] / items["pack"] + 1e-9) * items["pack"]
    return replace(shelves, items=items)


def _replay(
    model: Forecaster, ahead: Ahead, shelves: Shelves, active: Ints, seed: int
) -> Replay | None:
    """Of a sample of the items, if there are many. None if the history is too short for one."""
    affordable = int(np.clip(_REPLAY_STEPS // (len(active) * model.horizon_), *_REPLAY_PERIODS))
    periods = max(affordable, _REPLAY_CYCLES * int(shelves.protected[active].max()))
    most = max(_REPLAY_STEPS // (periods * model.horizon_), _MIN_REPLAYED)
    old = active[ahead.series[active] < len(model.panel_.values)]
    old = old[shelves.items["maximum"][old] > 0]
    # In the panel's order, so that sorting the stock table changes nothing.
    old = old[np.argsort(ahead.series[old])][random_rows(len(old), most, seed)]
    if not len(old):
        return None
    past = Past(model, ahead.series[old], periods)
    items = shelves.items[old[past.kept]]
    if not len(items) or len(past) < 2 * (items["lead_time"].max() + 2):
        return None
    rules = our_rule(bool(items["fill_rate"].any())), *SIMPLE_RULES
    return replay(rules, items, past, seed, model.n_jobs)


def _choose(
    ahead: Ahead, shelves: Shelves, factor: float, options: int, seed: int, n_jobs: int | None
) -> _Choices:
    """An item with no forecast gets no order, and no figures."""
    active = np.flatnonzero(ahead.forecast)
    active = active[np.argsort(ahead.series[active])]
    blocks = [active[rows] for rows in row_blocks(len(active), ahead.rows.shape[1] * DRAWS, 2**21)]
    tasks = ((shelves[each], ahead.prediction(each)) for each in blocks)
    found = _Choices(*np.zeros((2, len(shelves), options)), *np.full((3, len(shelves)), np.nan))
    results = map_in_order(partial(_choose_block, factor, options, seed), tasks, n_jobs)
    for rows, (_, part) in zip(blocks, results, strict=True):
        for whole, values in zip(found, part, strict=True):
            whole[rows] = values
    return found


def _choose_block(
    factor: float, options: int, seed: int, shelves: Shelves, prediction: Prediction
) -> _Choices:
    draws = demand_paths(prediction, len(shelves), DRAWS, np.random.default_rng(seed))
    totals = shelves.to_cover(draws)
    return _Choices(
        *least_cost_orders(shelves, draws, factor, options),
        totals.mean(axis=1),
        np.quantile(totals, _PLENTY, axis=1),
        shelves.chance_of_running_out(draws),
    )


def _within_budget(
    choices: _Choices, costs: Costs, frame: pd.DataFrame
) -> tuple[Floats, list[str]]:
    if costs.budget is None:
        return choices.quantities[:, 0], []
    [formula], rows = costs.budget.formulas, np.arange(len(frame))
    columns = read_columns(formula.inputs, frame, len(frame), "budget.use")
    use = formula(columns, quantity=choices.quantities.T).T
    require_finite(use.sum(axis=1), "The use of the budget", frame)

    def plan(prices: Floats) -> Plan:
        best = (choices.costs + prices[:, None] * use).argmin(axis=1)
        cost = float(choices.costs[rows, best].sum())
        return Plan(choices.quantities[rows, best], use[rows, best], cost)

    best, price = spend_on_actions(plan, len(frame), costs.budget.most)
    return best.chosen, [budget_note(costs.budget, best, price)]


def _order_list(
    quantity: Floats, choices: _Choices, shelves: Shelves, ahead: Ahead, index: pd.Index
) -> pd.DataFrame:
    runs_out, cut = choices.p_stockout >= _LIKELY, quantity < choices.quantities[:, 0]
    # One least order more than is needed cannot be helped, so it is no excess.
    excess = shelves.position > 2 * choices.high_demand + shelves.items["minimum"]
    status, flags = np.full(len(index), "ok", dtype=object), np.zeros(len(index), dtype=np.int64)
    for flag, rows, words in [
        *ahead.reasons(shelves.protected),
        Reason(Flag.LIKELY_STOCKOUT, runs_out, "likely to run out before this order arrives"),
        Reason(Flag.OVERSTOCKED, excess & (quantity == 0), "overstocked"),
        Reason(Flag.CUT_BY_BUDGET, cut, "cut by the budget"),
    ]:
        add_status(status, rows, words)
        flags[rows] |= flag.value
    quantity = np.round(quantity, 9)
    orders = pd.DataFrame(
        {
            "quantity": quantity if (quantity % 1).any() else quantity.astype(np.int64),
            "expected_demand": choices.expected_demand,
            "safety_stock": np.round(shelves.position + quantity - choices.expected_demand, 9),
            "p_stockout": choices.p_stockout,
            "status": status,
        },
        index,
    )
    held = Flag(int(np.bitwise_or.reduce(flags)))
    orders.attrs["flags"] = {flag: index[flags & flag.value > 0].tolist() for flag in held}
    return orders
