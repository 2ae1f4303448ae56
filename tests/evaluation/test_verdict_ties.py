"""The order of a table's rows, and the rounding of sums, must not show in a verdict."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.evaluation.verdict import fresh, fresh_rows
from prudent.models import BayesianLinearRegressor, LogisticClassifier

ROWS = 2000
PASS = {"pass": {"cost": {"bad": 10, "good": 0}}}
AUDITS = {"actions": PASS | {"audit": {"cost": 1, "max_share": 0.2}}}
BUDGET = {"actions": PASS | {"audit": {"cost": 1}}, "budget": {"use": {"audit": 1}, "max": 400}}


@pytest.mark.parametrize("costs", [AUDITS, BUDGET])
@pytest.mark.parametrize("labels", [["bad", "good"], ["good", "bad"]])
def test_a_table_sorted_by_outcome_costs_what_any_order_would(costs, labels):
    X, y = pd.DataFrame({"shop": np.tile(["a", "b"], ROWS // 2)}), np.repeat(labels, ROWS // 2)
    verdict = prudent.evaluate(
        LogisticClassifier().fit(X, y), X, y, costs, current=np.full(ROWS, "pass")
    )
    # A fifth are audited, and half of the others are bad. In the table's order it is 3.2 or 5.2.
    assert verdict.costs.realised.value == pytest.approx(0.2 + 0.8 * 5, abs=0.2)
    assert verdict.comparisons[0].cost.value == pytest.approx(verdict.costs.realised.value)


@pytest.mark.parametrize("labels", [["bad", "good"], ["good", "bad"]])
def test_a_scorer_does_not_reward_the_order_of_the_rows(labels):
    X, y = pd.DataFrame({"shop": np.tile(["a", "b"], ROWS // 2)}), np.repeat(labels, ROWS // 2)
    cost = -prudent.scorer(AUDITS)(LogisticClassifier().fit(X, y), X, y)
    assert cost == pytest.approx(0.2 + 0.8 * 5, abs=0.2)


def test_a_budget_for_quantities_does_not_go_to_the_first_rows():
    X, y = pd.DataFrame({"shop": np.tile(["a", "b"], 200)}), np.repeat([0.0, 10.0], 200)
    costs = {
        "quantity": {"under": 4, "over": 1, "step": 5},
        "budget": {"use": "quantity", "max": 500},
    }
    model = BayesianLinearRegressor().fit(X, y)
    found = [prudent.evaluate(model, X, each, costs).costs.realised.value for each in (y, y[::-1])]
    # A quarter get 5. In the table's order it is 21.25 or 15.
    assert found == pytest.approx([18.125, 18.125], abs=1)


@pytest.mark.parametrize("costs", [AUDITS, BUDGET])
@pytest.mark.parametrize("labels", [["bad", "good"], ["good", "bad"]])
@pytest.mark.parametrize("count", [1, 4])
def test_nor_does_it_show_where_the_table_comes_in_batches(costs, labels, count, monkeypatch):
    monkeypatch.setattr(fresh_rows, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(fresh, "_BATCH_ROWS", 300)
    rows = ROWS // count
    X, y = pd.DataFrame({"shop": np.tile(["a", "b"], rows // 2)}), np.repeat(labels, rows // 2)
    counts = None if count == 1 else np.full(rows, count)
    found = prudent.evaluate(LogisticClassifier().fit(X, y), X, y, costs, counts=counts).costs
    assert found.realised.value == pytest.approx(0.2 + 0.8 * 5, abs=0.2)
    assert found.actions[1].share == pytest.approx(0.2)


@pytest.mark.parametrize("seed", range(3))
def test_one_action_for_all_saves_exactly_nothing(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=300), "price": rng.uniform(50, 150, 300)})
    y = rng.choice(["bad", "good"], 300)
    costs = {"actions": {"keep": {"cost": "price"}, "drop": {"cost": "9 * price"}}}
    verdict = prudent.evaluate(LogisticClassifier().fit(X, y), X, y, costs)
    assert {change.saving for change in verdict.costs.sensitivity} == {0}
