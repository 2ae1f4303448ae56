"""Guaranteed recall and precision, against simulation and brute force."""

import contextlib
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import prudent
from prudent.decisions.guarantees import Outcomes, calibrated, uncalibrated, unpromised
from prudent.decisions.problems import problem_of
from prudent.distributions import Categorical
from prudent.policy.guarantees import in_place_of


def costs(cost=40, **terms):
    pay = {"cost": {"ok": 0, "fraud": 100}}
    return prudent.Costs({"actions": {"pay": pay, "review": {"cost": cost, **terms}}})


def draw(rows, seed):
    """The forecasts are overconfident, so a guarantee cannot rest on them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    truth, stated = 1 / (1 + np.exp(2 - 2 * x)), 1 / (1 + np.exp(2.5 - 3 * x))
    y = np.where(rng.random(rows) < truth, "fraud", "ok")
    return x, truth, Categorical(np.column_stack([1 - stated, stated]), ["ok", "fraud"]), y


def calibrate(stated, rows, seed):
    _, _, belief, y = draw(rows, seed)
    return calibrated(problem_of(belief, stated, None), Outcomes(y, np.ones(rows), None))


def test_precision_is_shown_by_a_larger_set_when_the_surest_rows_are_poor():
    chances = np.linspace(0.99, 0.01, 2000)
    y = np.where(np.random.default_rng(0).random(2000) < chances, "fraud", "ok")
    chances[:150], y[:150] = np.linspace(1, 0.995, 150), "ok"
    chances[150:] = np.linspace(0.5, 0.01, 1850)
    belief = Categorical(np.column_stack([1 - chances, chances]), ["ok", "fraud"])
    stated = costs(1, min_precision={"fraud": 0.5})
    found = calibrated(problem_of(belief, stated, None), Outcomes(y, np.ones(2000), None))
    given = reviewed(belief, found)
    assert given.sum() > 1000
    assert (y[given] == "fraud").mean() > 0.5


@pytest.mark.slow
def test_a_calibration_is_not_carried_to_another_model(tmp_path):
    x, _, _, y = draw(800, 0)
    table = pd.DataFrame({"x": x, "weak": x + np.random.default_rng(1).normal(0, 2, 800), "y": y})
    stated, options = costs(min_recall={"fraud": 0.9}), {"model": "linear", "jobs": 1}
    first = prudent.fit(table, "y", stated, **options)
    other = prudent.fit(table.drop(columns="x"), "y", stated, **options)
    assert prudent.Policy(other.model, first.costs).costs == other.costs != first.costs
    prudent.save(other, tmp_path / "other")
    loaded = prudent.load(tmp_path / "other")
    assert loaded.costs == other.costs
    with pytest.raises(prudent.errors.CostsError, match="Fit again"):
        prudent.Policy(loaded.model, first.costs)


def reviewed(belief, stated):
    return problem_of(belief, stated, None).choice == 1


@pytest.mark.slow
@pytest.mark.parametrize(("measure", "least", "cost"), [("recall", 0.9, 40), ("precision", 0.6, 5)])
def test_a_guarantee_fails_about_as_seldom_as_its_confidence_says(measure, least, cost):
    _, truth, belief, _ = draw(20_000, 999)
    shares, stated = [], costs(cost, **{f"min_{measure}": {"fraud": least}})
    for seed in range(150):
        with contextlib.suppress(prudent.errors.CostsError):  # Some samples cannot show it.
            given = reviewed(belief, calibrate(stated, 1000, seed))
            shares.append(truth[given].sum() / (truth if measure == "recall" else given).sum())
    assert len(shares) > 130
    assert 0.005 <= np.mean(np.array(shares) < least) <= 0.08
    assert np.mean(shares) < least + 0.09


def test_recall_reviews_no_more_than_the_order_statistic_needs():
    x, _, belief, y = draw(800, 0)
    frauds = np.sort(x[y == "fraud"])[::-1]
    needed = int(binom.isf(0.05, len(frauds), 0.9)) + 1
    found = reviewed(belief, calibrate(costs(min_recall={"fraud": 0.9}), 800, 0))
    assert np.array_equal(found, x >= frauds[needed - 1])


def test_a_guarantee_that_already_holds_changes_nothing():
    _, _, belief, _ = draw(800, 0)
    found = calibrate(costs(2, min_recall={"fraud": 0.5}), 800, 0)
    assert np.array_equal(reviewed(belief, found), reviewed(belief, costs(2)))


@pytest.mark.parametrize(
    ("terms", "rows", "message"),
    [
        ({"min_recall": {"fraud": 0.95}}, 100, "needs at least 59"),
        ({"min_recall": {"fraud": 0.9}, "max_share": 0.1}, 800, "too little room"),
        (
            {"min_recall": {"fraud": 0.9}, "min_precision": {"fraud": 0.7}},
            800,
            "all the guarantees can hold|70% .* cannot be guaranteed",
        ),
        ({"min_recall": {"frod": 0.9}}, 800, "Did you mean 'fraud'"),
        ({"min_recall": 0.9}, 800, "should name its class"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(terms, rows, message):
    with pytest.raises(prudent.PrudentError, match=message):
        calibrate(costs(**terms), rows, 0)


def test_a_refusal_names_the_most_that_can_be_guaranteed():
    def at(percent):
        return calibrate(costs(min_recall={"fraud": percent / 100}, max_share=0.2), 800, 0)

    with pytest.raises(prudent.PrudentError, match="With 160 held-out rows") as refusal:
        at(90)
    most = int(re.findall(r"a guarantee of (\d+)%", str(refusal.value))[0])
    assert not at(most).needs_calibrating
    with pytest.raises(prudent.PrudentError, match="too little room"):
        at(most + 1)


def test_a_calibration_lasts_only_while_the_costs_are_the_same():
    stated, belief = costs(min_recall={"fraud": 0.9}), draw(800, 0)[2]
    found = calibrate(stated, 800, 0)
    assert uncalibrated(found).statement == stated.statement
    assert in_place_of(found, stated) is found
    assert in_place_of(found, found.with_limits({"review": 1})).needs_calibrating
    assert not unpromised(found).guarantees
    assert np.array_equal(reviewed(belief, unpromised(found)), reviewed(belief, found))


@pytest.mark.slow
def test_a_sample_of_each_days_rows_has_only_its_share_of_the_days_reviews(monkeypatch):
    monkeypatch.setattr("prudent.blend.folds.ONE_FOLD_FROM", 1000)
    x, _, _, y = draw(3000, 0)
    table = pd.DataFrame({"x": x, "day": np.arange(3000) % 30, "kind": y})
    # About 22 of a day's 100 rows are frauds, so 20 reviews cannot catch 85% of them.
    stated = costs(min_recall={"fraud": 0.85}, max_count=20, per="day")
    with pytest.raises(prudent.PrudentError, match="With 120 held-out rows"):
        prudent.fit(table, "kind", stated, model=["linear"])
    model = prudent.Classifier(members=["linear"]).fit(table[["x", "day"]], y)
    with pytest.raises(prudent.PrudentError, match="With 120 held-out rows"):
        prudent.Policy(model, stated)
    daily = costs(5, max_count=20, per="day")
    verdict = prudent.fit(table, "kind", daily, model=["linear"]).verdict_
    assert {each.action: each.share for each in verdict.costs.actions}["review"] == 0.2


@pytest.mark.slow
def test_a_guarantee_is_calibrated_again_for_a_new_model_or_new_limits(tmp_path):
    x, _, _, y = draw(3000, 0)
    table, stated = pd.DataFrame({"x": x, "kind": y}), costs(min_recall={"fraud": 0.9})
    prudent.fit(table[:1500], "kind", stated, model=["linear"], output=tmp_path / "old")
    old, new = prudent.load(tmp_path / "old"), prudent.fit(table, "kind", stated, model=["linear"])
    assert prudent.refit(old, table).policy.costs.statement == new.costs.statement
    assert old.costs.statement != new.costs.statement
    assert old.with_costs(stated).costs.statement == old.costs.statement
    with pytest.raises(prudent.PrudentError, match="Fit again"):
        old.with_costs(old.costs.with_limits({"review": 1}))


def test_a_guarantee_is_never_ignored():
    with pytest.raises(prudent.PrudentError, match="calibrated on held-out rows"):
        prudent.decide(draw(5, 0)[2], costs(min_recall={"fraud": 0.9}))


@pytest.mark.slow
def test_a_saved_policy_keeps_its_guarantee_and_evaluate_tests_it(tmp_path):
    def table(rows, seed):
        x, _, _, y = draw(rows, seed)
        return pd.DataFrame({"x": x, "kind": y})

    stated, path = costs(min_recall={"fraud": 0.9}), tmp_path / "model"
    fitted = prudent.fit(table(2000, 0), "kind", stated, model=["linear"], output=path)
    assert "Keeping to that adds" in " ".join(fitted.verdict_.sentences())
    policy, new = prudent.load(path), table(4000, 1)
    given, fraud = policy.decide(new)["action"] == "review", new["kind"] == "fraud"
    verdict = prudent.evaluate(policy, new, new["kind"])
    [check] = verdict.costs.guarantees
    assert check.observed.value == pytest.approx(given[fraud].mean())
    assert check.observed.value > 0.9
    free = policy.with_costs(costs()).decide(new)["action"] == "review"
    price = np.where(given, 40, 100 * fraud).mean() - np.where(free, 40, 100 * fraud).mean()
    assert verdict.costs.guarantee_price.value == pytest.approx(price)
    moved = prudent.evaluate(policy, new.assign(x=new["x"] - 0.7), new["kind"])
    assert "no longer holds" in " ".join(moved.sentences())
    thresholds, benefit, _ = verdict.classes.rankings[0].net_benefit[:, 10]
    acted = (
        policy.predict_dist(new).probabilities[:, list(policy.model.classes_).index("fraud")]
        >= thresholds
    )
    assert benefit == pytest.approx(
        (acted * np.where(fraud, 1, -thresholds / (1 - thresholds))).mean()
    )
    prudent.report.write_report(verdict, tmp_path / "page.html")
    assert "Decision curve" in (tmp_path / "page.html").read_text()
