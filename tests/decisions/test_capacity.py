import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

from prudent.decisions import Costs, allocate, decide
from prudent.distributions import Categorical
from prudent.errors import CostsError


def limited(slots):
    """Actions a0, a1, ... whose costs are the columns of the same names."""
    limits = [{} if count is None else {"max_count": int(count)} for count in slots]
    return Costs(
        {"actions": {f"a{i}": {"cost": f"a{i}", **limit} for i, limit in enumerate(limits)}}
    )


def total(table, slots, batch=10**9):
    def batches():
        return (table[start : start + batch] for start in range(0, len(table), batch))

    allocation = allocate(batches, len(table), limited(slots))
    counts = np.bincount(allocation.chosen, minlength=len(slots))
    assert all(most is None or count <= most for count, most in zip(counts, slots, strict=True))
    return table[np.arange(len(table)), allocation.chosen].sum(), allocation


def brute_force(table, slots):
    every = np.array(list(itertools.product(range(table.shape[1]), repeat=len(table))))
    for action, most in enumerate(slots):
        every = every if most is None else every[(every == action).sum(axis=1) <= most]
    return table[np.arange(len(table)), every].sum(axis=1).min(initial=np.inf)


def test_no_feasible_allocation_is_cheaper_and_a_slot_is_worth_what_is_said():
    rng = np.random.default_rng(0)
    for case in range(200):
        shape = rng.integers(1, 7), rng.integers(2, 5)
        table = rng.normal(size=shape) if case % 2 else rng.integers(-2, 3, shape) * 0.1
        slots = [rng.choice([None, 0, 1, 2, 3]) for _ in range(shape[1])]
        if (best := brute_force(table, slots)) == np.inf:
            with pytest.raises(CostsError, match="leave room for"):
                total(table, slots)
            continue
        found, allocation = total(table, slots)
        assert found == pytest.approx(best, abs=1e-9)
        for name, worth in allocation.slot_values.items():
            more = [count + 1 if f"a{i}" == name else count for i, count in enumerate(slots)]
            assert worth == pytest.approx(best - brute_force(table, more), abs=1e-9)


@pytest.mark.parametrize("slots", [[None, 60, 90, 30], [100, 150, 120, 130], [None] + [20] * 12])
def test_it_matches_the_linear_programme(slots):
    rows, width = 500, len(slots)
    table = np.random.default_rng(1).lognormal(size=(rows, width))
    taken = sparse.kron(np.ones((1, rows)), sparse.eye(width))
    one_each = sparse.kron(sparse.eye(rows), np.ones((1, width)))
    most = [rows if count is None else count for count in slots]
    exact = linprog(table.ravel(), taken, most, one_each, np.ones(rows)).fun
    assert total(table, slots)[0] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("kind", ["varied", "sorted", "desks", "few values", "periodic"])
def test_many_rows_in_passes_meet_the_dual_bound(kind):
    rng, slots = np.random.default_rng(2), [None, 9_000, 4_000, None]
    table = rng.lognormal(size=(70_000, 4))
    if kind == "sorted":
        table = table[np.argsort(table[:, 0])]
    elif kind == "desks":
        table[:, 1:3] = 0.2, 0.3
    elif kind == "few values":
        table = table.round()
    elif kind == "periodic":
        table[::3] *= 100
    found, allocation = total(table, slots)
    prices = np.array([allocation.slot_values.get(f"a{i}", 0) for i in range(4)])
    # No allocation can cost less than this, whatever the prices.
    assert found == pytest.approx(
        (table + prices).min(axis=1).sum() - prices[1:3] @ slots[1:3], rel=1e-10
    )
    assert np.array_equal(total(table, slots, batch=9_973)[1].chosen, allocation.chosen)


@pytest.mark.parametrize("rows", [10, 40_000])
def test_ties_for_one_limit_go_to_the_earliest_rows(rows):
    table = np.column_stack([np.r_[np.full(rows - 2, 5.0), 9, 9], np.ones(rows)])
    chosen = total(table, [None, rows // 2])[1].chosen
    assert list(np.flatnonzero(chosen)) == [*range(rows // 2 - 2), rows - 2, rows - 1]


def test_order_and_scale_change_nothing():
    rng = np.random.default_rng(3)
    for _ in range(15):
        chances, labels = rng.dirichlet(np.ones(3), 40), np.array(["x", "y", "z"])
        matrix = pd.DataFrame(rng.integers(0, 9, (4, 3)), list("abcd"), labels)
        limits = {"a": 5, "c": 9}
        plain = decide(Categorical(chances, labels), Costs(matrix).with_limits(limits))
        rows, classes = rng.permutation(40), rng.permutation(3)
        shuffled = decide(
            Categorical(chances[rows][:, classes], labels[classes]),
            Costs(matrix.iloc[rng.permutation(4), rng.permutation(3)]).with_limits(limits),
        )
        assert shuffled["expected_cost"].sum() == pytest.approx(plain["expected_cost"].sum())
        for factor in 1e-9, 3.7, 1e12:
            scaled = decide(
                Categorical(chances, labels), Costs(matrix * factor).with_limits(limits)
            )
            assert scaled["action"].equals(plain["action"])


def test_the_slot_value_is_the_surcharge_for_one_row_at_a_time(examples):
    costs, rng = Costs.from_file(examples / "credit.toml"), np.random.default_rng(4)
    belief = Categorical(rng.dirichlet([1, 3], 200), ["bad", "good"])
    loans = pd.DataFrame({"Amount": rng.uniform(100, 3000, 200)})
    together = decide(belief, costs, loans)
    assert (together["action"] == "review").sum() == 20
    surcharge = together.attrs["slot_values"]["review"] + 1e-6
    actions = {**costs.statement["actions"], "review": {"cost": 20, "surcharge": surcharge}}
    assert decide(belief, Costs({"actions": actions}), loans)["action"].equals(together["action"])
    assert "rounds down to none" in decide(belief[:9], costs, loans[:9]).attrs["notes"][0]


def test_a_share_is_rounded_down_exactly():
    costs = Costs({"reject": {"cost": 0.1, "max_share": 0.29}})
    assert [costs.limits(rows)["reject"] for rows in (100, 99, 3)] == [29, 28, 0]
