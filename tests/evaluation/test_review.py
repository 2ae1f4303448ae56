import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression

from prudent import Costs, Policy, PrudentError, decide, evaluate
from prudent.distributions import Normal
from prudent.evaluation.review.partition import Measure, Partition, RowWeights, clearest
from prudent.evaluation.verdict import fresh, fresh_rows


def paid(action, X, y):
    lost = np.where(y == "bad", 0.6 * (action == "approve"), 0.15 * (action == "decline"))
    return np.asarray(lost * X["Amount"] + 20 * (action == "review"))


def figures(estimate):
    return estimate.value, estimate.lower, estimate.upper


def t_interval(values):
    return pytest.approx(
        (values.mean(), *stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values)))
    )


@pytest.fixture
def allows_for_skew(beyond_hall):
    def check(estimate, values):
        further = beyond_hall(estimate, values)
        return further.min() >= 0 and further.sum() < 0.25

    return check


def exact_interval(happened):
    test = stats.binomtest(int(happened.sum()), len(happened))
    return pytest.approx((happened.mean(), *test.proportion_ci()))


def test_each_group_has_the_figures_of_its_own_rows(lender, loans, credit_costs, allows_for_skew):
    X, y = loans(800)
    action = decide(lender.predict_dist(X), credit_costs, X)["action"]
    verdict = evaluate(lender, X, y, credit_costs, by="Region")
    (breakdown,) = verdict.groups
    assert [group.name for group in breakdown.groups] == ["east", "north", "south", "west"]
    for group in breakdown.groups:
        own, wrong = X["region"] == group.name, (X["risk"] > 0.5) != (y == "bad")
        assert group.rows == own.sum()
        assert allows_for_skew(group.cost, paid(action, X, y)[own])
        assert figures(group.actions["review"]) == exact_interval(action[own] == "review")
        declined = action[own & (y == "good")] == "decline"
        assert figures(group.actions_by_class["good"]["decline"]) == exact_interval(declined)
        assert figures(group.error_rate) == exact_interval(wrong[own])
        assert figures(group.missed["bad"]) == exact_interval(wrong[own & (y == "bad")])
        assert group.calibration[0].forecast == pytest.approx(X["risk"][own].mean())
        assert figures(group.calibration[0].observed) == exact_interval(y[own] == "bad")
    total = sum(group.cost.value * group.rows for group in breakdown.groups)
    assert total / 800 == pytest.approx(verdict.costs.realised.value)
    assert "No group of region differs" in repr(verdict)
    json.dumps(verdict.to_dict(), allow_nan=False)


def test_a_group_that_the_model_wrongs_is_named(lender, loans, credit_costs):
    X, y = loans(2000)
    unseen = pd.Series(np.where(np.arange(2000) % 5, "other", "wronged"), name="kin")
    X["risk"] = np.where(unseen == "wronged", np.sqrt(X["risk"]), X["risk"])
    verdict = evaluate(lender, X, y, credit_costs, by=unseen)
    assert "Where kin is wronged, the share given 'decline' is" in repr(verdict)
    assert "Take care where kin is wronged: the outcome is bad in" in repr(verdict)
    assert not any(check.clearly_off for check in verdict.groups[0].groups[0].calibration)


@pytest.mark.parametrize("clustered", [False, True])
def test_groups_that_are_alike_are_rarely_called_different(clustered):
    rng, alarms = np.random.default_rng(0), 0
    blocks = np.arange(600) // 10
    rows = RowWeights(np.ones(600), np.ones(600), blocks if clustered else None)
    cells = pd.Series(np.searchsorted([20, 60, 300], np.arange(600), side="right"))
    partition = Partition.of(cells, rows, 30)
    for _ in range(200):
        rare = rng.exponential(size=600) * (rng.random(600) < 0.04)
        values = rare + clustered * rng.normal(size=60)[blocks]
        alarms += bool(clearest(partition.contrasts(Measure("cost", values)), 4))
    assert alarms <= 10


def test_numbers_make_quarters_and_gaps_and_rare_values_make_groups():
    rows = RowWeights(np.ones(401), np.ones(401), None)
    ages = Partition.of(pd.Series([*range(400), None]), rows, 30)
    assert ages.names == ["0 to 99", "100 to 199", "200 to 299", "300 to 399", "(missing)"]
    assert list(np.bincount(ages.cells)) == [100, 100, 100, 100, 1]
    names = Partition.of(pd.Series([f"n{at}" for at in range(401)]), rows, 30).names
    assert (len(names), names[-1]) == (101, "(one of 301 others)")
    assert Partition.of(pd.Series([None] * 401), rows, 30).names == ["(missing)"]


def test_the_saving_over_the_decisions_made_is_paired(lender, loans, credit_costs, allows_for_skew):
    X, y = loans(600)
    today = pd.Series(np.where(X["Amount"] > 1500, "decline", "approve"))
    action = decide(lender.predict_dist(X), credit_costs, X)["action"]
    X["today"] = today.str.upper().mask(X.index < 50)
    verdict = evaluate(lender, X, y, credit_costs, current="today", by="region")
    (comparison,) = verdict.comparisons
    saving, differs = (paid(today, X, y) - paid(action, X, y))[50:], (today != action)[50:]
    assert allows_for_skew(comparison.saving, saving)
    assert figures(comparison.changed) == exact_interval(differs)
    assert list(comparison.to_frame().index) == list(differs.index[differs])
    moved = pd.crosstab(today[50:], action[50:])
    assert all(one.rows == moved.loc[one.before, one.after] for one in comparison.switches)
    assert sum(one.rows for one in comparison.switches) == differs.sum()
    east = verdict.groups[0].groups[0]
    assert allows_for_skew(east.saving["current"], saving[X["region"][50:] == "east"])
    assert "leaves out 50 rows with no decision" in repr(verdict)


def test_an_unfair_comparison_is_pointed_out(lender, loans, credit_costs):
    X, y = loans(200)
    verdict = evaluate(lender, X, y.mask(X.index < 9), credit_costs, current=["review"] * 200)
    assert "cannot see the 9 rows with no outcome" in repr(verdict)
    assert "may choose 'review' for only 19 rows" in repr(verdict)


def test_another_model_is_priced_alike_and_the_rows_that_differ_are_found(
    loans, credit_costs, allows_for_skew
):
    X, y = loans(1200)
    X["tainted"] = np.where(X["region"] == "west", 1 - X["risk"], X["risk"])
    X["west"] = X["region"] == "west"
    good = LogisticRegression(C=100).fit(X[["risk", "west"]], y)
    poor = LogisticRegression(C=100).fit(X[["tainted", "west"]], y)
    poor.coef_, poor.intercept_ = good.coef_, good.intercept_
    ours, theirs = (Policy(each, credit_costs) for each in (good, poor))
    verdict = evaluate(ours, X, y, against=theirs)
    (comparison,) = verdict.comparisons
    saving = paid(theirs.decide(X)["action"], X, y) - paid(ours.decide(X)["action"], X, y)
    assert allows_for_skew(comparison.saving, saving)
    assert comparison.score.other == pytest.approx(evaluate(poor, X, y).scores[0].model.value)
    assert (comparison.most_changed.column, comparison.most_changed.group) == ("west", "True")
    assert "It predicts better than the other" in repr(verdict)
    assert "a loss of" in repr(evaluate(theirs, X, y, against=good))
    assert "every row is treated alike" in repr(evaluate(good, X, y, against=good))


def test_quantities_are_compared_and_weights_mean_repeats(stated, allows_for_skew):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mean": rng.uniform(20, 60, 300), "shop": rng.choice(["a", "b"], 300)})
    X["ordered"], y = X["mean"].round(), X["mean"] + 5 * rng.normal(size=300)
    model, costs = (
        stated(lambda X: Normal(X["mean"].to_numpy(), 5.0)),
        Costs({"quantity": {"under": 4, "over": 1}}),
    )
    point, repeats = LinearRegression().fit(X[["mean"]], y), rng.integers(0, 4, 300)
    asked = {"by": "shop", "current": "ordered", "against": point}
    weighted = evaluate(model, X, y, costs, sample_weight=repeats, **asked)
    copies = X.index.repeat(repeats)
    X, y = X.loc[copies], y.loc[copies]

    def loss(quantity):
        return np.maximum(4 * (y - quantity), quantity - y)

    best = X["mean"] + 5 * stats.norm.ppf(0.8)
    current, against = weighted.comparisons
    assert allows_for_skew(current.saving, loss(X["ordered"]) - loss(best))
    assert against.other_cost.value == pytest.approx(loss(point.predict(X[["mean"]])).mean())
    assert [(one.before, one.after) for one in current.switches] == [("lower", "higher")]
    shop, own = weighted.groups[0].groups[0], X["shop"] == "a"
    assert figures(shop.bias) == t_interval((y - X["mean"])[own])
    covered = (y - X["mean"]).abs()[own] < 5 * stats.norm.ppf(0.95)
    assert figures(shop.calibration[0].observed) == exact_interval(covered)


@pytest.mark.parametrize("limited", [True, False])
def test_batches_give_the_figures_of_the_whole(lender, loans, credit_costs, monkeypatch, limited):
    costs = credit_costs if limited else credit_costs.with_limits({})
    X, y = loans(900)
    table = X.assign(Status=y, today="approve", branch=np.arange(900) % 45)
    asked = {"by": ["region", "Amount"], "current": "today"}
    whole = evaluate(lender, table, y, costs, groups=table["branch"], **asked)
    monkeypatch.setattr(fresh_rows, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(fresh, "_BATCH_ROWS", 200)
    batched = evaluate(lender, table, "Status", costs, groups="branch", **asked)
    assert batched.costs.realised.value == pytest.approx(whole.costs.realised.value)
    assert figures(batched.comparisons[0].saving) == pytest.approx(
        figures(whole.comparisons[0].saving)
    )
    for ours, theirs in zip(batched.groups[1].groups, whole.groups[1].groups, strict=True):
        assert figures(ours.cost) == pytest.approx(figures(theirs.cost))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "regoin"}, "by names 'regoin'.*Did you mean 'region'"),
        ({"by": "status"}, "by names the target"),
        ({"by": np.arange(3)}, "by needs one value for each"),
        ({"current": "region"}, "current holds 'north', which is not an action"),
        ({"current": [None] * 60}, "empty wherever an outcome is"),
        ({"against": "old.prudent"}, "against takes a fitted model.*prudent.load"),
        ({"against": LinearRegression().fit([[0], [1]], [0, 1])}, "against predicts a number"),
    ],
)
def test_misuse_is_named(lender, loans, credit_costs, asked, message):
    X, y = loans(60)
    with pytest.raises(PrudentError, match=message):
        evaluate(lender, X.assign(region="north"), y, credit_costs, **asked)
