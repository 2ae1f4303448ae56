import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

from prudent.decisions import Costs, allocate, decide
from prudent.distributions import Categorical
from prudent.errors import CostsError, PrudentWarning


def bounded(floors, limits):
    actions = {f"a{i}": {"cost": 0, "min_count": int(least)} for i, least in enumerate(floors)}
    for entry, most in zip(actions.values(), limits, strict=True):
        entry |= {} if most is None else {"max_count": int(most)}
    return Costs({"actions": actions})


def solved(table, floors, limits, batch=10**9):
    def batches():
        return (table[start : start + batch] for start in range(0, len(table), batch))

    allocation = allocate(batches, len(table), bounded(floors, limits))
    counts = np.bincount(allocation.chosen, minlength=len(floors))
    assert (counts >= floors).all()
    assert all(most is None or count <= most for count, most in zip(counts, limits, strict=True))
    prices = np.array([allocation.slot_values.get(f"a{i}", 0) for i in range(len(floors))])
    return table[np.arange(len(table)), allocation.chosen].sum(), prices, allocation.chosen


def linear_programme(table, floors, limits):
    rows, width = table.shape
    taken = sparse.kron(np.ones((1, rows)), sparse.eye(width))
    one_each = sparse.kron(sparse.eye(rows), np.ones((1, width)))
    bounds = [*(rows if most is None else most for most in limits), *-np.array(floors)]
    return linprog(
        table.ravel(), sparse.vstack([taken, -taken]), bounds, one_each, np.ones(rows)
    ).fun


@pytest.mark.slow
def test_floors_and_limits_match_the_linear_programme():
    rng, refused = np.random.default_rng(0), 0
    for case in range(120):
        rows, width = rng.integers(1, 40), rng.integers(2, 5)
        table = rng.normal(size=(rows, width)) + rng.normal(size=width)
        table = table if case % 2 else table.round()
        floors = rng.integers(0, rows // 2 + 2, width) * (rng.random(width) < 0.6)
        limits = [rng.choice([None, least, least + 3]) for least in floors]
        if (best := linear_programme(table, floors, limits)) is None:
            refused += 1
            with pytest.raises(CostsError, match=r"floors need|leave room"):
                solved(table, floors, limits)
            continue
        found, prices, _ = solved(table, floors, limits)
        assert found == pytest.approx(best, abs=1e-7)
        for action in np.flatnonzero(prices < 0) if floors.sum() < rows else ():
            more = np.arange(width) == action
            raised = [
                None if most is None else most + up for most, up in zip(limits, more, strict=True)
            ]
            dearer = linear_programme(table, floors + more, raised)
            assert dearer - best == pytest.approx(-prices[action], abs=1e-7)
    assert 5 < refused < 60


@pytest.mark.parametrize("kind", ["varied", "sorted", "few values", "every row"])
def test_many_rows_in_passes_meet_the_dual_bound(kind):
    table = np.random.default_rng(2).lognormal(size=(40_000, 3)) + np.array([0, 3, 0])
    floors, limits = [0, 9_000, 1_000], [None, None, 4_000]
    if kind == "sorted":
        table = table[np.argsort(table[:, 1])]
    elif kind == "few values":
        table = table.round()
    elif kind == "every row":
        floors = [0, 39_000, 1_000]
    found, prices, chosen = solved(table, floors, limits)
    counts = np.where(prices > 0, [most or 0 for most in limits], floors)
    assert found == pytest.approx((table + prices).min(axis=1).sum() - prices @ counts, rel=1e-10)
    assert np.array_equal(solved(table, floors, limits, batch=9_973)[2], chosen)


def test_a_share_rounds_up_and_its_price_is_a_surcharge():
    actions = {"pass": {"cost": {"ok": 0, "fraud": 10}}, "audit": {"cost": 20, "min_share": 0.07}}
    costs = Costs({"actions": actions})
    assert [costs.floors(rows)["audit"] for rows in (100, 101, 0)] == [7, 8, 0]
    belief = Categorical(np.random.default_rng(0).dirichlet([5, 1], 100), ["ok", "fraud"])
    choices = decide(belief, costs)
    assert set(np.flatnonzero(choices["action"] == "audit")) == set(
        np.argsort(-belief.mass("fraud"))[:7]
    )
    assert "held up to its floor, at 7 of 100" in choices.attrs["notes"][0]
    actions["audit"] = {"cost": 20, "surcharge": choices.attrs["slot_values"]["audit"] + 1e-6}
    assert decide(belief, {"actions": actions})["action"].equals(choices["action"])
    assert not costs.with_limits({}).coupled


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"min_count": 3, "max_count": 2}, {}, "above its max_count"),
        ({"min_count": 6, "max_share": 0.5}, {}, "at least 6 but may take at most 5"),
        ({"min_share": 0.5}, {"min_share": 0.5}, "need 12 rows.*has 11.*rounds up"),
        ({"min_count": 0.05}, {}, "A share is min_share"),
        ({"min_share": 5}, {}, "from 0 to 1"),
    ],
)
def test_floors_that_cannot_hold_are_refused_with_the_reason(first, second, message):
    actions = {"a": {"cost": 1, **first}, "b": {"cost": 2, **second}}
    with pytest.raises(CostsError, match=message):
        decide(Categorical(np.full((11, 2), 0.5)), {"actions": actions})


@pytest.mark.parametrize("limit", [{"max_count": 20}, {"min_share": 0.05}])
def test_one_row_at_a_time_is_told_that_limits_hold_for_one_call(limit):
    costs = {"reject": {"cost": 0.1, **limit}}
    with pytest.warns(PrudentWarning, match="within one call"):
        choices = decide(Categorical([0.5, 0.5]), costs, pd.DataFrame(index=[0]))
    assert "save nothing" not in choices.attrs["notes"][0]
