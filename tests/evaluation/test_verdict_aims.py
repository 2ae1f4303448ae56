"""The verdict under aversion to risk, floors and a budget."""

import numpy as np
import pandas as pd
import pytest

from prudent import Costs, decide, evaluate
from prudent.distributions import Normal

RISK = {"risk": {"tail": 0.05, "weight": 0.5}}
PASS = {"cost": {"good": 0, "bad": "Amount"}}


@pytest.fixture
def shop(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mean": rng.uniform(20, 60, 2000), "price": rng.uniform(1, 3, 2000)})
    return stated(lambda X: Normal(X["mean"].to_numpy(), 5)), X, rng.normal(X["mean"], 5)


def paid(model, X, y, costs):
    choices = decide(model.predict_dist(X), costs, X)
    return costs.realised(choices.iloc[:, 0], y, X), choices


@pytest.mark.slow
@pytest.mark.parametrize("named", [True, False])
def test_the_trade_of_mean_for_tail_matches_a_calculation_by_hand(named, lender, loans, shop):
    model, X, y = (lender, *loans(2000)) if named else shop
    insure = {"actions": {"pass": PASS, "insure": {"cost": "0.4 * Amount"}}}
    stated = insure if named else {"quantity": {"under": 4, "over": 1}}
    (own, choices), (neutral, _) = (paid(model, X, y, Costs(s)) for s in (stated | RISK, stated))
    verdict = evaluate(model, X, y, Costs(stated | RISK))
    found, tails = verdict.costs.risk, [np.sort(each)[-100:].mean() for each in (own, neutral)]
    assert verdict.costs.realised.value == pytest.approx(own.mean())
    assert verdict.costs.forecast == pytest.approx(choices["expected_cost"].mean())
    assert found.given_up.value == pytest.approx(own.mean() - neutral.mean())
    assert found.tail_costs == pytest.approx(tails)
    assert found.bought.value == pytest.approx(tails[1] - tails[0])
    assert found.forecast_tails[0] == pytest.approx(choices["tail_cost"].mean())
    assert min(found.given_up.lower, found.bought.lower) > 0
    assert "in the tail it buys" in str(verdict)


def test_a_floor_binds_every_rule(lender, loans):
    X, y = loans(1000)
    costs = Costs({"actions": {"pass": PASS, "audit": {"cost": 5000, "min_share": 0.05}}})
    found = evaluate(lender, X, y, costs).costs
    assert found.realised.value == pytest.approx(paid(lender, X, y, costs)[0].mean())
    assert (
        found.savings[0].baseline == "always choosing 'pass' (but for a random 5.0% given 'audit')"
    )
    assert found.savings[0].cost == pytest.approx(250 + 0.95 * np.mean(X["Amount"] * (y == "bad")))
    assert all(each.cost > 250 + 0.75 * (found.savings[0].cost - 250) for each in found.savings)


@pytest.mark.slow
def test_a_budget_binds_every_rule_for_actions(lender, loans):
    X, y = loans(500)
    budget = {"use": {"insure": "Amount"}, "max": 0.2 * X["Amount"].sum()}
    costs = Costs({"actions": {"pass": PASS, "insure": {"cost": 0}}, "budget": budget})
    found = evaluate(lender, X, y, costs).costs
    assert found.realised.value == pytest.approx(paid(lender, X, y, costs)[0].mean())
    assert found.savings[0].cost == pytest.approx(0.8 * np.mean(X["Amount"] * (y == "bad")))
    assert all(each.cost > 0.5 * found.savings[0].cost for each in found.savings)


@pytest.mark.slow
def test_a_budget_binds_every_rule_for_quantities(shop):
    model, X, y = shop
    budget = {"use": "price * quantity", "max": 30 * X["price"].sum()}
    costs = Costs({"quantity": {"under": 4, "over": 1}, "budget": budget})
    found = evaluate(model, X, y, costs).costs
    assert found.realised.value == pytest.approx(paid(model, X, y, costs)[0].mean())
    assert found.savings[0].cost == pytest.approx(np.maximum(4 * (y - 30), 30 - y).mean(), rel=1e-3)
    assert found.headline.saving.value > 0
