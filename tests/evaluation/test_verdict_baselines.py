"""Savings are over the best rule that needs no model, and claims need enough rows."""

import numpy as np
import pandas as pd
import pytest

from prudent import Costs, evaluate
from prudent.distributions import Categorical, Normal

NEWSVENDOR = Costs({"quantity": {"under": 4, "over": 1}})


@pytest.fixture
def planner(stated):
    return stated(lambda X: Normal(X["mean"].to_numpy(), 5))


def named(verdict, words):
    return next(each for each in verdict.costs.savings if words in each.baseline)


def seasonal(shops, months):
    """Each shop repeats its own months closely, which a forecast of its mean misses."""
    rng = np.random.default_rng(0)
    shop, month = np.indices((shops, months)).reshape(2, -1)
    X = pd.DataFrame({"shop": [f"s{each}" for each in shop], "mean": 50.0 + 7.5 * shop})
    y = X["mean"] + rng.normal(0, 5, (shops, 12))[shop, month % 12] + rng.normal(0, 1, len(X))
    return X.assign(sky=rng.choice(["wet", "dry"], len(X))), y, month


@pytest.mark.parametrize(
    ("clock", "words"),
    [
        (lambda month: 2000 + month / 12, "last year's outcome"),
        (
            lambda month: pd.date_range("2000-01", periods=96, freq="MS")[month],
            "last year's outcome",
        ),
        (lambda month: month, "periods earlier"),
    ],
)
def test_a_model_that_loses_to_last_year_is_told_so_first(planner, clock, words):
    X, y, month = seasonal(10, 96)
    verdict = evaluate(planner, X, y, NEWSVENDOR, time=clock(month))
    for name, lag in (words, 12), ("last period's outcome", 1):
        error = (y - y.groupby(X["shop"]).shift(lag)).dropna()
        rule = named(verdict, f"{name} for the same shop")
        if "periods earlier" not in name:
            assert rule.cost == pytest.approx(np.maximum(4 * error, -error).mean())
    assert verdict.costs.savings[0].saving.lower > 0
    assert words in verdict.sentences()[1]
    assert "they lose" in verdict.sentences()[1]


def test_last_year_is_for_the_same_shop_though_no_earlier_fold_has_one(planner):
    X, y, month = seasonal(20, 20)
    verdict = evaluate(planner, X, y, NEWSVENDOR, time=2000 + month / 12)
    error = (y - y.groupby(X["shop"]).shift(12)).dropna()
    assert named(verdict, "last year's").cost == pytest.approx(np.maximum(4 * error, -error).mean())


def test_earlier_outcomes_come_from_every_batch_and_not_the_sample(planner, monkeypatch):
    monkeypatch.setattr("prudent.evaluation.verdict.fresh_rows.SAMPLE_ROWS", 600)
    monkeypatch.setattr("prudent.evaluation.verdict.fresh._BATCH_ROWS", 1500)
    X, y, month = seasonal(20, 200)
    table = X.assign(y=y, time=2000 + month / 12).sample(frac=1, random_state=0)
    verdict = evaluate(planner, table, "y", NEWSVENDOR, time="time")
    assert named(verdict, "last year's").cost == pytest.approx(2.5 * 2 / np.sqrt(np.pi), rel=0.12)


def test_a_model_that_only_knows_the_category_saves_nothing(planner):
    X, y, _ = seasonal(10, 96)
    verdict = evaluate(planner, X, y, NEWSVENDOR)
    assert verdict.costs.headline.baseline == "acting on shop alone"
    assert verdict.costs.headline.saving.lower < 0 < verdict.costs.savings[0].saving.lower


def test_a_rule_cannot_learn_the_rows_that_it_is_scored_on(planner):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"c{i}": rng.integers(80, size=600).astype(str) for i in range(30)})
    verdict = evaluate(planner, X.assign(mean=0.0), rng.normal(0, 5, 600), NEWSVENDOR)
    assert named(verdict, "alone").cost > verdict.costs.savings[0].cost


def test_a_rule_has_the_review_desk_too(lender, loans, credit_costs):
    X, y = loans(2000)
    verdict = evaluate(lender, X, y, credit_costs)
    declined = 0.15 * X["Amount"] * (y == "good")
    reviewed = X["Amount"].rank(ascending=False, method="first") <= 200
    rule = named(verdict, "overall rates")
    assert rule.cost == pytest.approx(np.where(reviewed, 20, declined).mean(), rel=0.01)
    assert verdict.costs.headline.cost <= rule.cost < verdict.costs.savings[0].cost


def test_the_order_of_a_file_breaks_no_ties_for_a_rule(lender, loans):
    X, y = loans(2000)
    order = np.argsort(y.to_numpy(), kind="stable")
    check = {"cost": 0, "max_share": 0.2}
    costs = Costs({"actions": {"pass": {"cost": {"bad": 1, "good": 0}}, "check": check}})
    for rows in order, order[::-1]:
        verdict = evaluate(lender, X.iloc[rows], y.iloc[rows], costs)
        assert named(verdict, "region").cost == pytest.approx(0.8 * np.mean(y == "bad"), rel=0.06)


@pytest.mark.parametrize(("rows", "matches"), [(150, False), (300, False), (5000, True)])
def test_a_match_is_claimed_only_when_a_gap_is_ruled_out(lender, loans, planner, rows, matches):
    X = pd.DataFrame({"mean": np.linspace(0, 50, rows)})
    y = np.random.default_rng(1).normal(X["mean"], 5)
    for verdict in evaluate(lender, *loans(rows)), evaluate(planner, X, y):
        assert (" match " in str(verdict)) == matches
        assert ("too few rows to tell" in str(verdict)) != matches


def test_large_weights_do_not_make_a_few_rows_match(lender):
    X, y = pd.DataFrame({"risk": np.full(20, 0.5)}), ["bad", "good"] * 10
    assert "too few rows to tell" in str(evaluate(lender, X, y, sample_weight=np.full(20, 1000)))
    assert " match " in str(evaluate(lender, X, y, counts=np.full(20, 1000)))


def test_a_rare_class_needs_more_rows_to_match(lender):
    X, y = pd.DataFrame({"risk": np.full(1000, 0.002)}), ["bad"] + ["good"] * 999
    assert "too few rows to tell" in str(evaluate(lender, X, y))


@pytest.mark.parametrize("wild", [1e9, -1e30])
def test_the_score_is_also_given_without_a_wild_outcome(planner, wild):
    X = pd.DataFrame({"mean": np.linspace(20, 80, 300)})
    y = np.random.default_rng(0).normal(X["mean"], 5)
    clean, verdict = evaluate(planner, X[1:], y[1:]), evaluate(planner, X, np.r_[wild, y[1:]])
    assert verdict.scores[-1].skill == pytest.approx(clean.scores[0].skill)
    assert f"Without it, the model predicts {clean.scores[0].skill:.0%} better" in str(verdict)
    assert not clean.warnings


def test_the_absence_of_a_rare_loss_is_no_surprise(stated):
    model = stated(lambda X: Categorical([[0.004, 0.996]] * len(X), ["a", "b"]), ["a", "b"])
    costs = Costs({"actions": {"run": {"cost": {"a": 100, "b": 0}}, "stop": {"cost": 5}}})
    for rows, surprising in (300, False), (5000, True):
        verdict = evaluate(model, np.zeros((rows, 1)), ["b"] * rows, costs)
        assert verdict.costs.surprising == surprising


def test_counted_rows_give_the_verdict_of_the_expanded_table(lender, loans, credit_costs):
    X, y = loans(25)
    counts = np.random.default_rng(0).integers(0, 90, 25)
    rows = np.repeat(np.arange(25), counts)
    counted = evaluate(lender, X, y, credit_costs, counts=counts)
    expanded = evaluate(lender, X.iloc[rows], y.iloc[rows], credit_costs)
    assert counted.rows == counts.sum()
    assert counted.sentences() == expanded.sentences()
    assert vars(counted.costs.realised) == pytest.approx(vars(expanded.costs.realised))


@pytest.mark.slow
def test_a_billion_counted_cases_keep_to_the_limit(lender, loans, credit_costs):
    X, y = loans(25)
    counted = evaluate(lender, X, y, credit_costs, counts=np.full(25, 40_000_000))
    few = evaluate(lender, X, y, credit_costs, counts=np.full(25, 40))
    assert counted.costs.actions[2].share == pytest.approx(0.1)
    assert counted.costs.realised.value == pytest.approx(few.costs.realised.value)
    assert counted.scores[0].model.standard_error < few.scores[0].model.standard_error / 900


def test_rows_that_happen_to_lack_a_rare_loss_show_no_clear_saving(lender):
    costs = {"actions": {"lend": {"cost": {"bad": 45, "good": 0}}, "refuse": {"cost": 1}}}
    X = pd.DataFrame({"risk": np.tile([0.02, 0.9], 30)})
    found = evaluate(lender, X, np.where(X["risk"] < 0.5, "good", "bad"), costs).costs
    # None of the 30 loans went bad, as happens more often than not. The true saving is 0.05.
    saving = found.savings[0].saving
    assert (found.savings[0].baseline, saving.value) == ("always choosing 'refuse'", 0.5)
    # The Bayesian bootstrap, drawn, with half a row more that loses 44.
    weights = np.random.default_rng(0).dirichlet([30, 30, 0.5], 50_000)
    assert saving.lower == pytest.approx(np.quantile(weights @ [1, 0, -44], 0.025), abs=0.06)
    assert saving.upper < 0.75
    assert found.realised.lower > 0.25
    assert found.realised.upper > found.forecast == pytest.approx(0.95)
