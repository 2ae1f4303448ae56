import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from prudent import Costs, PrudentError, decide, evaluate
from prudent.distributions import Categorical


def paid(X, y, action):
    """The credit costs, written out."""
    approve, decline = 0.6 * X["Amount"] * (y == "bad"), 0.15 * X["Amount"] * (y == "good")
    return np.select([action == "approve", action == "decline"], [approve, decline], 20.0)


def test_costs_and_savings_match_a_calculation_by_hand(lender, loans, credit_costs, beyond_hall):
    X, y = loans(1000)
    checks = evaluate(lender, X, y, credit_costs).costs
    choices = decide(lender.predict_dist(X), credit_costs, X)
    own = paid(X, y, choices["action"])
    assert checks.realised.value == pytest.approx(own.mean())
    assert checks.forecast == pytest.approx(choices["expected_cost"].mean())
    constant = 0.9 * paid(X, y, np.full(1000, "decline")) + 0.1 * 20
    naive = paid(X, y, np.where(X["risk"] > 0.5, "decline", "approve"))
    for saving, baseline in zip(checks.savings[:2], (constant, naive), strict=True):
        assert saving.cost == pytest.approx(baseline.mean())
        # The forecast's tails can only widen Hall's interval, and with so many rows barely do.
        assert all(0 <= further < 0.1 for further in beyond_hall(saving.saving, baseline - own))
    assert "'decline' (but for a random 10% given 'review')" in checks.savings[0].baseline
    shares = {use.action: use.share for use in checks.actions}
    assert shares == pytest.approx(choices["action"].value_counts(normalize=True).to_dict())


def test_each_changed_cost_is_decided_afresh(lender, loans, credit_costs):
    X, y = loans(600)
    checks = evaluate(lender, X, y, credit_costs).costs
    before = decide(lender.predict_dist(X), credit_costs, X)["action"]
    assert len(checks.sensitivity) == 6
    for found, (words, costs) in zip(checks.sensitivity, credit_costs.variations(), strict=True):
        after = decide(lender.predict_dist(X), costs, X)["action"]
        assert (found.change, found.changed) == (words, pytest.approx((after != before).mean()))
        assert found.cost == pytest.approx(costs.realised(after, y, X).mean())


def test_the_forecast_cost_is_least_at_the_bayes_threshold(lender, loans, credit_costs):
    verdict = evaluate(lender, *loans(3000), credit_costs)
    curve = verdict.costs.threshold
    assert curve.axis == "probability of bad"
    assert curve.thresholds[curve.forecast.argmin()] == pytest.approx(0.15 / 0.75)
    assert np.abs(verdict.classes.boundary.forecast - 0.2).max() < 0.07


def test_weighted_curves_match_scikit_learn_with_ties(lender, loans):
    X, y = loans(700)
    X["risk"] = X["risk"].round(1).clip(0.05, 0.95)
    weights = np.random.default_rng(0).uniform(0, 3, 700)
    verdict, bad = evaluate(lender, X, y, sample_weight=weights), y == "bad"
    (ranking,) = verdict.classes.rankings
    found = [ranking.auc, ranking.average_precision, *(s.model.value for s in verdict.scores)]
    peers = "roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss"
    expected = [getattr(metrics, name)(bad, X["risk"], sample_weight=weights) for name in peers]
    assert found == pytest.approx(expected)
    confusion = metrics.confusion_matrix(~bad, X["risk"] < 0.5, sample_weight=weights)
    assert verdict.classes.confusion == pytest.approx(confusion)
    assert verdict.classes.rejection.error[0] == pytest.approx(1 - verdict.classes.accuracy)


def test_weights_repeat_rows(lender, loans, credit_costs):
    X, y = loans(400)
    weights, costs = np.random.default_rng(0).integers(0, 4, 400), credit_costs.with_limits({})
    rows = np.repeat(np.arange(400), weights)
    weighted = evaluate(lender, X, y, costs, sample_weight=weights)
    repeated = evaluate(lender, X.iloc[rows], y.iloc[rows], costs)
    assert vars(weighted.costs.savings[0].saving) == pytest.approx(
        vars(repeated.costs.savings[0].saving)
    )
    assert weighted.scores[0].skill == pytest.approx(repeated.scores[0].skill)
    assert weighted.costs.threshold.realised == pytest.approx(repeated.costs.threshold.realised)


def test_copies_in_a_group_do_not_narrow_the_interval(lender, loans, credit_costs):
    X, y = loans(100)
    rows, costs = np.repeat(np.arange(100), 5), credit_costs.with_limits({})
    grouped = evaluate(lender, X.iloc[rows], y.iloc[rows], costs, groups=rows)
    assert vars(grouped.costs.realised) == pytest.approx(
        vars(evaluate(lender, X, y, costs).costs.realised), rel=0.002
    )


@pytest.mark.slow
def test_a_sound_model_is_seldom_faulted_over_many_segments(lender, loans):
    faults = 0
    for seed in range(25):
        X, y = loans(800, seed)
        noise = pd.DataFrame(np.random.default_rng(seed + 99).normal(size=(800, 25)))
        verdict = evaluate(lender, X.join(noise.add_prefix("noise")), y)
        assert verdict.worst_segment.searched > 100
        faults += verdict.worst_segment.alarming or not verdict.classes.reliability[0].sound
    assert faults <= 1


def test_overconfidence_and_a_bad_segment_are_found(lender, loans, credit_costs):
    X, y = loans(3000)
    sure = X.assign(risk=X["risk"] ** 3 / (X["risk"] ** 3 + (1 - X["risk"]) ** 3))
    said = str(evaluate(lender, sure, y, credit_costs))
    assert "should not be taken at face value" in said
    assert "more than forecast" in said
    verdict = evaluate(
        lender, X.assign(risk=X["risk"].mask(X["region"] == "east", X["risk"] / 2)), y
    )
    assert verdict.warnings[0].startswith("Take care where region is east: the outcome was bad")


def test_a_changed_base_rate_is_pointed_out(stated, loans):
    model = stated(
        lambda X: Categorical([[0.1, 0.9]] * len(X), ["bad", "good"], [0.1, 0.9]), ["bad", "good"]
    )
    said = str(evaluate(model, *loans(500)))
    assert "against 10% in training" in said
    assert "not clearly better than guessing" in said


@pytest.mark.slow
def test_batches_give_the_figures_of_the_whole_with_limits_over_all(
    lender, loans, credit_costs, monkeypatch
):
    X, y = loans(24_000)
    table = X.assign(Status=y, day=np.arange(24_000) // 50).sort_values("risk", ignore_index=True)
    whole = evaluate(
        lender, table.drop(columns="Status"), table["Status"], credit_costs, time=table["day"]
    )
    monkeypatch.setattr("prudent.evaluation.verdict.fresh._BATCH_ROWS", 7000)
    batched = evaluate(lender, table, "status", credit_costs, time="day")
    own = paid(X, y, decide(lender.predict_dist(X), credit_costs, X)["action"])
    assert batched.costs.realised.value == pytest.approx(own.mean())
    assert batched.costs.actions[2].share == 0.1
    assert batched.sentences() == whole.sentences()
    assert batched.classes.rankings[0].auc == whole.classes.rankings[0].auc
    assert batched.classes.confusion.sum() == 24_000
    assert "a random 20,000" in batched.split


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_handful_of_rows_claims_little_and_is_valid_json(lender, loans, credit_costs, rows):
    verdict = evaluate(lender, *loans(rows), credit_costs)
    assert "every figure here is rough" in str(verdict)
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["rows"] == rows


def test_missing_outcomes_are_left_out_and_strange_ones_refused(lender, loans):
    X, y = loans(200)
    verdict = evaluate(lender, X, y.mask(X.index < 30), Costs({"reject": 0.2}))
    assert (verdict.rows, verdict.target) == (170, "Status")
    assert "30 of the rows had no outcome" in verdict.warnings[0]
    with pytest.raises(PrudentError, match=r"'bed' in row 8.*Did you mean 'bad'"):
        evaluate(lender, X, y.mask(X.index == 7, "bed"))
    with pytest.raises(PrudentError, match="No row has"):
        evaluate(lender, X, [None] * 200)
