import numpy as np
import pandas as pd
import pytest

from prudent import Classifier, Costs, Policy, PrudentError, Regressor, evaluate, held_out_verdict
from prudent.errors import CostsError
from prudent.models import LogisticClassifier

NEWSVENDOR = Costs({"quantity": {"under": 4, "over": 1}})


@pytest.fixture(scope="module")
def fitted(loans):
    X, y = loans(1500)
    X["reference"] = [f"loan{row}" for row in range(1500)]
    return Classifier(members=["linear", "tree"]).fit(X, y.mask(X.index < 100)), X


def test_the_verdict_on_held_out_rows_foretells_that_on_fresh_ones(fitted, loans, credit_costs):
    model, X = fitted
    policy = Policy(model, credit_costs)
    held_out, fresh = held_out_verdict(policy, X), evaluate(policy, *loans(6000, seed=1))
    assert (held_out.rows, held_out.fresh, held_out.target) == (1400, False, "Status")
    assert held_out.scores[0].model.value == pytest.approx(model.summary_.score)
    assert (
        held_out.costs.realised.lower < fresh.costs.realised.value < held_out.costs.realised.upper
    )
    assert all(each.saving.lower > 0 for each in held_out.costs.savings)
    assert sum(member.weight for member in held_out.members) == pytest.approx(1)
    assert "Set aside column 'reference'" in str(held_out)


def test_importance_comes_from_rows_that_a_refitted_copy_never_saw(fitted):
    verdict = held_out_verdict(*fitted, importance=True)
    assert [each.column for each in verdict.importance if each.loss.lower > 0] == ["risk"]
    assert "a copy of the model" in verdict.importance_method


@pytest.mark.slow
def test_a_series_is_judged_on_later_rows_with_intervals_by_period():
    rng = np.random.default_rng(0)
    X, day = rng.normal(size=(600, 1)), np.arange(600) // 5
    y = 3 * X[:, 0] + np.repeat(rng.normal(size=20), 30)
    model = Regressor(members=["linear"]).fit(X, y, time=day)
    verdict = held_out_verdict(model, X, NEWSVENDOR, importance=True)
    assert verdict.rows < 600
    assert "one group or period" in verdict.split
    held = model.held_out_
    paid = NEWSVENDOR.realised(held.belief.ppf(0.8), held.outcome)
    assert verdict.costs.realised.value == pytest.approx(paid.mean())
    assert verdict.costs.realised.standard_error > 2 * pd.Series(paid).sem()


def test_the_target_is_no_part_of_a_cost(fitted):
    with pytest.raises(CostsError, match="target column 'Status'"):
        Policy(fitted[0], {"actions": {"go": {"cost": "2 * status"}}})


def test_another_table_or_another_model_is_refused(fitted, loans):
    model, X = fitted
    for other in X[:500], X[::-1], X[::-1].reset_index(drop=True):
        with pytest.raises(PrudentError, match="table that was given to fit"):
            held_out_verdict(model, other)
    with pytest.raises(PrudentError, match="Use evaluate"):
        held_out_verdict(LogisticClassifier().fit(*loans(50)), X)


@pytest.mark.slow
def test_the_verdict_on_censored_rows_agrees_with_the_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "noise": rng.normal(size=400)})
    hidden, stop = np.exp(X["x"]) * rng.weibull(2, 400), rng.uniform(0, 3, 400)
    y = np.minimum(hidden, stop)
    model = Regressor(members=["linear"]).fit(X, y, censored=hidden > stop)
    verdict = held_out_verdict(model, X, importance=True)
    score = verdict.scores[0]
    assert score.model.value == pytest.approx(model.summary_.score)
    assert score.guess == pytest.approx(model.summary_.guess_score)
    assert verdict.importance[0].column == "x"
    assert "all taken as whole" in evaluate(model, X.assign(x=X["x"] + 0.01), y).warnings[0]


@pytest.mark.slow
def test_running_rows_are_judged_from_ages_drawn_at_random():
    rng = np.random.default_rng(0)
    hidden, stop = rng.exponential(500, 3000), rng.uniform(0, 900, 3000)
    X = pd.DataFrame({"x": rng.normal(size=3000), "tenure": np.minimum(hidden, stop)})
    model = Regressor(members=["linear"], survived="tenure")
    model.fit(X[:400], X["tenure"][:400], censored=(hidden > stop)[:400])
    costs = Costs({"actions": {"wait": {"cost": "outcome < tenure + 90"}, "call": {"cost": 1}}})
    X, hidden, stop = X[400:], hidden[400:], stop[400:]
    verdict = evaluate(model, X, X["tenure"], costs, censored=hidden > stop)
    assert verdict.costs.realised.lower < 1 - np.exp(-90 / 500) < verdict.costs.realised.upper
    assert verdict.warnings[0].startswith(f"The 2,600 rows gave {(hidden > stop).sum():,} pred")


@pytest.mark.slow
def test_counted_rows_share_a_limit_as_their_cases_would():
    X = pd.DataFrame({"deck": list("aabbcc")})
    counts = [140, 4, 90, 110, 100, 400]
    model = Classifier(members=["linear"]).fit(X, ["yes", "no"] * 3, counts=counts)
    verdict = held_out_verdict(model, X, Costs({"reject": {"cost": 0.1, "max_count": 50}}))
    assert verdict.rows == verdict.classes.confusion.sum() == 844
    assert verdict.costs.actions[-1].share == pytest.approx(50 / 844)
