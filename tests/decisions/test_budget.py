import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from prudent.decisions import Costs, decide
from prudent.distributions import Categorical, Normal, Poisson
from prudent.errors import CostsError

pytestmark = pytest.mark.filterwarnings("error")

ORDER = {"under": 4, "over": 1}


def solver(costs, uses, most, limit=np.inf):
    """The optimum of choosing one option in each row, of which `limit` may be the first."""
    rows, width = costs.shape
    rules = [
        optimize.LinearConstraint(np.kron(np.eye(rows), np.ones(width)), 1, 1),
        optimize.LinearConstraint(uses.ravel(), ub=most),
        optimize.LinearConstraint(np.tile(np.eye(width)[0], rows), ub=limit),
    ]
    return optimize.milp(costs.ravel(), constraints=rules, integrality=1, bounds=(0, 1)).fun


def budget(most, use="price * quantity"):
    return {"budget": {"use": use, "max": most}}


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{}, {"max_count": 4}])
def test_actions_never_overspend_and_come_within_a_row_of_the_solver(limit):
    rng = np.random.default_rng(0)
    actions = {"a": {"cost": "a", **limit}, "b": {"cost": "b"}, "c": {"cost": "c"}}
    for case in range(12):
        table = pd.DataFrame(rng.uniform(0, 9, (15, 5)), columns=[*"abc", "big", "small"])
        table = (table + np.array([-5, 0, 5, 5, 0])).round(case % 3)
        table = table.iloc[[0] * 15] if case < 2 else table
        most, belief = rng.uniform(5, 80), Categorical(np.full((15, 2), 0.5))
        choices = decide(
            belief, {"actions": actions} | budget(most, {"a": "big", "b": "small"}), table
        )
        uses, costs = table[["big", "small"]].assign(c=0).to_numpy(), table[[*"abc"]].to_numpy()
        used = uses[np.arange(15), choices["action"].map("abc".index)].sum()
        assert used == pytest.approx(choices.attrs["budget_used"])
        assert used <= most
        assert (choices["action"] == "a").sum() <= limit.get("max_count", 15)
        gap = choices["expected_cost"].sum() - solver(costs, uses, most, limit.get("max_count", 15))
        assert -1e-6 < gap <= np.ptp(costs, axis=1).max()


def test_a_row_too_large_for_the_budget_does_not_shut_out_the_rest():
    loans = pd.DataFrame({"amount": [6000, 2000, 2500, 900], "gain": [900, 200, 200, 10]})
    actions = {"lend": {"cost": "-gain"}, "decline": {"cost": 0}}
    costs = {"actions": actions} | budget(5000, {"lend": "amount"})
    choices = decide(Categorical(np.full((4, 2), 0.5)), costs, loans)
    assert list(choices["action"]) == ["decline", "lend", "lend", "decline"]
    packs = pd.DataFrame({"price": [600, 1], "under": [9000, 4]})
    costs = {"quantity": {"under": "under", "over": 1, "step": 1}} | budget(500)
    assert list(decide(Poisson([5, 5]), costs, packs)["quantity"]) == [0, 7]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quantity", "use"),
    [
        (ORDER, "price * quantity"),
        ({"cost": "max(4 * (outcome - quantity), quantity - outcome)"}, "price * quantity"),
        (ORDER, "price * quantity + 10 * (quantity > 0)"),
    ],
)
def test_whole_quantities_come_within_a_row_of_the_solver(quantity, use):
    rng = np.random.default_rng(1)
    belief, price = Poisson(rng.uniform(1, 9, 8)), rng.uniform(1, 5, 8)
    options = np.arange(16.0)[:, None]
    costs = (5 * belief.partial_mean(options) + options - belief.mean()).T
    uses = (price * options + 10 * (options > 0) * ("10" in use)).T
    choices = decide(
        belief, {"quantity": quantity | {"step": 1}} | budget(70, use), {"price": price}
    )
    chosen = np.arange(8), choices["quantity"].astype(int)
    assert uses[chosen].sum() <= 70
    assert list(choices["expected_cost"]) == pytest.approx(costs[chosen])
    assert costs[chosen].sum() - solver(costs, uses, 70) <= costs[chosen].mean()


def test_the_price_is_the_newsvendors_multiplier_and_what_more_budget_saves():
    means, price = np.array([20, 50, 100.0]), np.array([3, 1, 2.0])

    def orders(most):
        return decide(
            Normal(means, means / 4), {"quantity": ORDER} | budget(most), {"price": price}
        )

    choices = orders(300)
    multiplier = choices.attrs["budget_price"]
    best = stats.norm.ppf((4 - multiplier * price) / 5, means, means / 4)
    assert list(choices["quantity"]) == pytest.approx(best, rel=1e-5)
    assert 299.999 < choices["quantity"] @ price <= 300
    saved = choices["expected_cost"].sum() - orders(300.1)["expected_cost"].sum()
    assert saved / 0.1 == pytest.approx(multiplier, rel=5e-3)
    assert orders(1e6).attrs["budget_price"] == 0
    assert list(orders(0)["quantity"]) == [0, 0, 0]
    # At its price the best row wants none or nearly all of its demand, and gets what there is.
    assert list(orders(0.5)["quantity"]) == pytest.approx([0, 0.5, 0], abs=0.01)
    alone = decide(Normal(100, 2), {"quantity": ORDER} | budget(50, "quantity"))
    assert alone["quantity"][0] == pytest.approx(50, abs=0.01)


def test_a_budget_bounds_an_order_whose_excess_costs_nothing():
    costs = {"quantity": {"under": 1, "over": 0}} | budget(30, "quantity")
    assert list(decide(Normal([10, 14], 2), costs)["quantity"]) == pytest.approx([13, 17])
    with pytest.raises(CostsError, match="no bound"):
        decide(Normal(10, 2), costs | budget(1e6, "quantity"))
    gains = {"quantity": {"cost": "-gain * quantity", "max": 20}} | budget(30, "quantity")
    orders = decide(Normal([10, 10, 10], 2), gains, {"gain": [2, 3, 1]})["quantity"]
    assert list(orders) == pytest.approx([10, 20, 0])


def test_a_budget_with_risk_beats_any_other_split():
    stated = {"quantity": ORDER, "risk": {"tail": 0.1, "weight": 0.6}}
    belief = Normal([30, 40], [10, 3])
    best = decide(belief, stated | budget(70, "quantity"))["quantity"].to_numpy()

    def objective(quantities):
        fixed = stated | {"quantity": ORDER | {"min": "q", "max": "q"}}
        return decide(belief, fixed, {"q": quantities})[["expected_cost", "tail_cost"]].sum() @ [
            0.4,
            0.6,
        ]

    assert best.sum() == pytest.approx(70)
    assert all(objective(best) < objective(best + np.array([d, -d])) for d in (-0.3, 0.3))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ({"quantity": ORDER | {"min": 3}} | budget(5, "quantity"), "use at least 6"),
        ({"actions": {"a": {"cost": 1}}} | budget(5, {"a": 4}), "use at least 8"),
        ({"actions": {"go": {"cost": 1}}} | budget(5, {"goo": 4}), "Did you mean 'go'"),
        ({"actions": {"a": {"cost": 1}}} | budget(5), "what each action uses"),
        ({"quantity": ORDER} | budget(5, 3), "formula in quantity"),
        ({"quantity": ORDER} | budget(5, "outcome * quantity"), "cannot depend on the outcome"),
        ({"quantity": ORDER, "budget": {"max": 5}}, "both use and max"),
    ],
)
def test_a_budget_that_cannot_hold_is_refused(statement, message):
    with pytest.raises(CostsError, match=message):
        decide(Normal([5, 6], 1), Costs(statement))
