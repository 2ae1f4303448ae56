"""The rollout and the stock's dynamics, against dynamic programming that shares no code."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from prudent.stock.shelves import NEVER, TERMS, Shelves

EXACT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "stock_optimum.py"))
SMALL = {name: case for name, case in EXACT["CASES"].items() if len(case.states()) < 1000}


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_orders_cost_within_three_percent_of_the_optimum(name):
    best = EXACT["optimum"](SMALL[name])
    assert best * (1 - 1e-6) <= EXACT["ours"](SMALL[name]) <= 1.03 * best


@pytest.mark.parametrize("name", SMALL)
def test_running_totals_cost_what_counting_each_age_costs(name):
    case, rng = SMALL[name], np.random.default_rng(0)
    items = np.zeros(1, TERMS)
    for key in "lead_time", "shortage", "order_cost", "waste", "backorders":
        items[key] = getattr(case, key)
    items["holding"], items["shelf_life"] = 1, case.shelf_life or NEVER
    shelves = Shelves.of(items, np.zeros((1, 1)), np.zeros((1, 0)))
    state = (0,) * len(case.states()[0])
    for _ in range(60):
        order, demand = int(rng.integers(6)) + 3 * (sum(state) < 0), int(rng.poisson(2))
        state, cost = case.step(state, order, demand)
        shelves, period = shelves.after(np.array([order]), np.array([float(demand)]))
        assert (period.cost[0], shelves.position[0]) == (cost, sum(state))
