"""From a forecaster, a stock table and costs to an order list."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.decisions.budget import Plan, budget_note, spend_on_actions
from prudent.decisions.costs import as_costs
from prudent.distributions.rows import add_status
from prudent.errors import CostsError, PrudentError, TableError, warn
from prudent.forecasting.forecaster import Forecaster
from prudent.formulas.columns import read_columns, require, require_finite
from prudent.numerics.arrays import Floats, Ints, Table, random_rows, row_blocks
from prudent.phrases import counted
from prudent.prediction import Prediction
from prudent.runtime.cluster import map_in_order
from prudent.stock.choosing import Demand, least_cost_orders
from prudent.stock.forecasts import Ahead, Past, demand_paths
from prudent.stock.reading import blank_notes, read_shelves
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
_REPLAY_STEPS, _LEAST_REPLAYED = 80_000, 50
_LIKELY, _PLENTY = 0.5, 0.95


class _Choices(NamedTuple):
    """For each item. `quantities` and their `costs` have a column for each option, best first."""

    quantities: Floats
    costs: Floats
    expected_demand: Floats
    high_demand: Floats
    p_stockout: Floats


def order(forecaster: Forecaster, stock: Table, costs: Any, future: Table = None) -> pd.DataFrame:
    """Today's order for each item, with the least expected cost over the time that it is held.

    Parameters
    ----------
    forecaster : Forecaster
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
        in past periods, and ``attrs["notes"]`` what was noticed.
    """
    if not isinstance(forecaster, Forecaster):
        raise PrudentError(f"order takes a fitted Forecaster, not a {type(forecaster).__name__}.")
    frame, costs = as_frame(stock, rows=True), as_costs(costs)
    shelves = stock_of(frame, costs)
    ahead = Ahead.of(forecaster, frame, future)
    active = np.flatnonzero(ahead.forecast)
    needed = np.where(ahead.forecast, shelves.protected, 0)
    longest = int(needed.max())
    require(
        needed < max(longest, forecaster.horizon_ + 1),
        f"the lead time with its review period needs a horizon of {longest}, and the forecaster's "
        f"is {forecaster.horizon_}. Check that row, or fit again with horizon={longest}; from the "
        "shell, give the whole history without --load.",
        frame,
    )
    ahead.check_steps(shelves.protected)
    assert costs.stock
    if costs.stock.due_on:
        dates = frame[find_column(costs.stock.due_on, frame.columns)]
        shelves = read_shelves(costs.stock, frame, ahead.steps_of(dates))
    shelves = _in_units(shelves, ahead, frame)
    seed = int(np.random.default_rng(forecaster.random_state).integers(2**31))
    past = _replay(ahead, shelves, active, seed)
    factor = 2 ** past.trials[0].setting if past else 1.0
    choices = _choose(ahead, shelves, active, factor, _BUDGET_OPTIONS if costs.budget else 1, seed)
    quantity, notes = _within_budget(choices, costs, frame)
    result = _order_list(quantity, choices, shelves, ahead).set_axis(frame.index)
    if len(ahead.unlisted):
        warn(
            f"The stock table has no row for {counted(len(ahead.unlisted), 'item')} of the sales, "
            f"such as {ahead.panel.name(ahead.unlisted[0])}, so nothing is ordered there. Add a "
            "row for each, even if none is in stock."
        )
    if not ahead.forecast.all():
        notes.append(
            "To order an item that has no sales, add rows for its future to the sales, with an "
            "empty target. It is then forecast from similar items."
        )
    notes += blank_notes(costs.stock, frame)
    stocked = int(np.count_nonzero(shelves.items["maximum"][active]))
    verdict = order_verdict(past, stocked, costs, ahead.panel.calendar.noun)
    result.attrs = {"notes": notes, "verdict": verdict}
    return result


def stock_of(frame: pd.DataFrame, costs: Costs) -> Shelves:
    """The table's stock, checked. The longest `protected` is the horizon that it needs."""
    if costs.stock is None:
        raise CostsError("Orders need costs with a [stock] section, which says how stock arrives.")
    if not len(frame):
        raise TableError("The stock table has no rows.")
    return read_shelves(costs.stock, frame)


def _in_units(shelves: Shelves, ahead: Ahead, frame: pd.DataFrame) -> Shelves:
    """Counts are ordered whole, and amounts to three digits, unless a pack is stated."""
    items = shelves.items.copy()
    items["unit"] = 1
    if not ahead.model.assumed_.kind.whole:
        means = np.where(ahead.rows >= 0, ahead.belief.mean()[ahead.rows], 0).max(axis=1)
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


def _replay(ahead: Ahead, shelves: Shelves, active: Ints, seed: int) -> Replay | None:
    """Of a sample of the items, if there are many. None if the history is too short for one."""
    model = ahead.model
    affordable = int(np.clip(_REPLAY_STEPS // (len(active) * model.horizon_), *_REPLAY_PERIODS))
    periods = max(affordable, _REPLAY_CYCLES * int(shelves.protected[active].max()))
    most = max(_REPLAY_STEPS // (periods * model.horizon_), _LEAST_REPLAYED)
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
    ahead: Ahead, shelves: Shelves, active: Ints, factor: float, options: int, seed: int
) -> _Choices:
    """An item with no forecast gets no order, and no figures."""
    found = _Choices(*np.zeros((2, len(shelves), options)), *np.full((3, len(shelves)), np.nan))
    active = active[np.argsort(ahead.series[active])]
    blocks = [active[rows] for rows in row_blocks(len(active), ahead.rows.shape[1] * DRAWS, 2**21)]
    tasks = ((shelves[each], ahead.prediction(each), seed) for each in blocks)
    results = map_in_order(partial(_choose_block, factor, options), tasks, ahead.model.n_jobs)
    for rows, (_, part) in zip(blocks, results, strict=True):
        for whole, values in zip(found, part, strict=True):
            whole[rows] = values
    return found


def _choose_block(
    factor: float, options: int, shelves: Shelves, prediction: Prediction, seed: int
) -> _Choices:
    draws = demand_paths(prediction, len(shelves), DRAWS, np.random.default_rng(seed))
    demand = Demand.of(draws, shelves)
    return _Choices(
        *least_cost_orders(shelves, demand, factor, options),
        demand.mean,
        np.quantile(demand.totals, _PLENTY, axis=1),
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
    quantity: Floats, choices: _Choices, shelves: Shelves, ahead: Ahead
) -> pd.DataFrame:
    status, items = ahead.status(shelves.protected), shelves.items
    add_status(status, choices.p_stockout >= _LIKELY, "likely to run out before this order arrives")
    # One least order more than is needed cannot be helped, so it is no excess.
    excess = shelves.position > 2 * choices.high_demand + items["minimum"]
    add_status(status, excess & (quantity == 0), "overstocked")
    cut = quantity < choices.quantities[:, 0]
    add_status(status, cut & (items["fill_rate"] == 0), "cut by the budget")
    add_status(status, cut & (items["fill_rate"] > 0), "cut by the budget, below its fill rate")
    quantity = np.round(quantity, 9)
    return pd.DataFrame(
        {
            "quantity": quantity if (quantity % 1).any() else quantity.astype(np.int64),
            "expected_demand": choices.expected_demand,
            "safety_stock": np.round(shelves.position + quantity - choices.expected_demand, 9),
            "p_stockout": choices.p_stockout,
            "status": status,
        }
    )
