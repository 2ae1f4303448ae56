"""Censored rows are simulated, so that the verdict on their hidden outcomes is known."""

import json

import numpy as np
import pandas as pd
import pytest

from prudent import Costs, PrudentError, evaluate
from prudent.distributions import Normal, Poisson, QuantileTable
from prudent.report import plot_survival, write_report

LEVELS = np.r_[1e-6, (np.arange(100) + 0.5) / 100, 0.9999]
CALL = Costs({"actions": {"call": {"cost": 300}, "wait": {"cost": "900 * (outcome < 365)"}}})
NEWSVENDOR = Costs({"quantity": {"under": 4, "over": 1}})


def lifetimes(scale, shape=1.5):
    return QuantileTable(LEVELS, np.outer(scale, (-np.log1p(-LEVELS)) ** (1 / shape)), 0)


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"scale": rng.lognormal(6.4, 0.5, rows)})
    return X, lifetimes(X["scale"]).sample(1, rng)[0], rng


def judged(model, X, hidden, stop, costs=None, **options):
    return evaluate(model, X, np.minimum(hidden, stop), costs, censored=hidden > stop, **options)


@pytest.fixture
def sound(stated):
    return stated(lambda X: lifetimes(X["scale"]))


@pytest.mark.slow
@pytest.mark.parametrize("bias", [1, 1.6])
@pytest.mark.parametrize("follows_inputs", [False, True])
def test_costs_are_those_of_the_hidden_outcomes(stated, bias, follows_inputs):
    X, hidden, rng = customers(3000)
    stop = rng.uniform(0, 500 + X["scale"] if follows_inputs else 900, 3000)
    model = stated(lambda X: lifetimes(bias * X["scale"]))
    found, truth = judged(model, X, hidden, stop, CALL), evaluate(model, X, hidden, CALL)
    assert found.costs.realised.value == pytest.approx(truth.costs.realised.value, rel=0.04)
    assert found.costs.bounds[0] < truth.costs.realised.value < found.costs.bounds[1]
    assert not found.costs.unobserved
    for own, true in zip(found.costs.savings, truth.costs.savings, strict=True):
        assert own.saving.lower < true.saving.value < own.saving.upper
    assert found.numbers.sound == (not found.warnings) == (bias == 1)
    assert found.censoring.share == pytest.approx(np.mean(hidden > stop))
    assert "assumes that" in str(found)


def test_a_cost_that_is_settled_before_any_row_is_censored_is_exact(sound):
    X, hidden, rng = customers(400)
    found = judged(sound, X, hidden, np.maximum(rng.uniform(0, 900, 400), 365), CALL).costs
    truth = evaluate(sound, X, hidden, CALL).costs.realised
    assert vars(found.realised) == pytest.approx(vars(truth))
    assert found.bounds == pytest.approx((truth.value,) * 2)


def test_a_cost_past_the_end_of_the_study_is_bounded_and_said_to_be_unknown(sound):
    X, hidden, _ = customers(1000)
    verdict = judged(sound, X, hidden, 200, CALL)
    waits = lifetimes(X["scale"]).cdf(365) < 1 / 3
    least, most = (np.where(waits, 900 * (hidden < t), 300).mean() for t in (200, np.inf))
    assert verdict.costs.bounds == pytest.approx((least, most))
    assert verdict.costs.realised.lower < least < most < verdict.costs.realised.upper
    assert verdict.costs.unobserved == pytest.approx(np.mean(waits & (hidden > 200)))
    assert "cannot be known from these rows" in verdict.warnings[0]
    assert "match what happened" not in str(verdict)


@pytest.mark.parametrize("sizes", [(30, 60), (10, 10_000)])
@pytest.mark.slow
def test_stock_outs_hide_a_heavy_tail_and_the_verdict_says_so(stated, sizes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"mean": rng.permutation(np.geomspace(*sizes, 1500))})
    model = stated(lambda X: Normal(X["mean"].to_numpy(), X["mean"].to_numpy() / 10))
    z = rng.normal(size=1500)
    demand, stock = X["mean"] * (1 + np.where(z > 0, 5 * z, z) / 10), X["mean"]
    verdict = judged(model, X, demand, stock, NEWSVENDOR)
    found, truth = verdict.costs, evaluate(model, X, demand, NEWSVENDOR).costs
    order = model.predict_dist(X).ppf(0.8)
    assert found.bounds == (pytest.approx(np.mean((z < 0) * (order - demand))), np.inf)
    assert found.unobserved == pytest.approx(0.5, abs=0.06)
    assert found.realised.upper == np.inf
    # Two orders differ by a bounded amount, whatever the demand.
    over_mean = found.savings[1].saving
    assert -np.inf < over_mean.lower < truth.savings[1].saving.value < over_mean.upper < np.inf
    assert "if the model is right about what censoring hides" in verdict.sentences()[0]
    json.dumps(verdict.to_dict(), allow_nan=False)


def test_a_cost_that_overflows_far_out_has_no_upper_bound(sound):
    X, hidden, _ = customers(200)
    costs = Costs({"actions": {"run": {"cost": "exp(outcome / 2000)"}, "stop": {"cost": 1000}}})
    least = np.exp(np.minimum(hidden, 500) / 2000).mean()
    assert judged(sound, X, hidden, 500, costs).costs.bounds == pytest.approx((least, np.inf))


def test_a_censored_count_is_at_least_its_value(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(2, 8, 1500)})
    demand, model = rng.poisson(X["rate"]), stated(lambda X: Poisson(X["rate"].to_numpy()))
    costs = Costs({"actions": {"keep": {"cost": "9 * (outcome < 5)"}, "drop": {"cost": 4}}})
    verdict = evaluate(model, X, np.minimum(demand, 5), costs, censored=demand >= 5)
    truth = evaluate(model, X, demand, costs).costs.realised.value
    assert verdict.costs.bounds == pytest.approx((truth, truth))
    assert verdict.numbers.sound
    belief = model.predict_dist(X)
    likelihood = np.where(demand >= 5, belief.sf(4), belief.mass(demand))
    assert verdict.scores[1].model.value == pytest.approx(-np.log(likelihood).mean())


def test_the_coverage_of_narrow_intervals_is_recovered(stated):
    X, hidden, rng = customers(4000)
    model = stated(lambda X: lifetimes(X["scale"], shape=3))
    found = judged(model, X, hidden, rng.exponential(1500, 4000)).numbers
    truth = evaluate(model, X, hidden).numbers
    assert found.covered.value == pytest.approx(truth.covered.value, abs=0.02)
    assert found.coverage.observed == pytest.approx(truth.coverage.observed, abs=0.02)
    assert found.pit == pytest.approx(truth.pit, abs=0.02)
    assert not found.sound


def test_survival_curves_part_only_where_the_model_is_wrong(stated, sound):
    X, hidden, rng = customers(2000)
    stop, gaps = rng.uniform(0.2, 1.5, 2000) * X["scale"], []
    for model in sound, stated(lambda X: lifetimes(np.minimum(X["scale"], 600))):
        curves = judged(model, X, hidden, stop).censoring.survival
        gaps.append(max(np.abs(each.predicted - each.observed).mean() for each in curves))
    assert gaps[0] < 0.03 < 0.08 < gaps[1]


def test_batches_read_a_formula_and_agree_with_a_mask(sound, monkeypatch):
    X, hidden, rng = customers(300)
    stop = rng.uniform(0, 900, 300)
    table = X.assign(days=np.minimum(hidden, stop), status=np.where(hidden > stop, "live", "left"))
    monkeypatch.setattr("prudent.evaluation.verdict.fresh._BATCH_ROWS", 100)
    found = evaluate(sound, table, "days", censored='status == "live"')
    assert found.scores == judged(sound, X, hidden, stop).scores


@pytest.mark.parametrize("rows", [2, 5, 40])
def test_a_handful_of_rows_claims_nothing(sound, rows):
    X, hidden, _ = customers(rows)
    verdict = evaluate(sound, X, hidden, NEWSVENDOR, censored=np.arange(rows) % 2 == 0)
    assert "match what happened" not in str(verdict)
    assert "nan" not in str(verdict)


def test_what_cannot_be_censored_is_refused(sound, lender, loans):
    X, hidden, _ = customers(50)
    with pytest.raises(PrudentError, match="Every row is censored"):
        evaluate(sound, X, hidden, censored=np.ones(50, dtype=bool))
    with pytest.raises(PrudentError, match="Only a number can be censored"):
        evaluate(lender, *loans(50), censored=np.arange(50) < 5)
    with pytest.raises(PrudentError, match="for censored rows"):
        plot_survival(evaluate(sound, X, hidden))


@pytest.mark.slow
def test_the_page_shows_survival_and_leaves_out_what_is_hidden(sound, tmp_path):
    X, hidden, rng = customers(600)
    verdict = judged(sound, X, hidden, rng.uniform(0, 500, 600), NEWSVENDOR, importance=True)
    write_report(verdict, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h3>Survival by risk group</h3>" in text
    assert "Coverage of intervals" not in text
    assert verdict.importance[0].loss.lower > 0
    drawn = plot_survival(verdict).axes[0].lines[1].get_ydata()
    assert drawn == pytest.approx(verdict.censoring.survival[0].predicted)


def test_groups_are_not_judged_on_what_censoring_hides(sound):
    X, hidden, _ = customers(600)
    (found,) = judged(sound, X, hidden, np.full(600, 300.0), by=X["scale"] > 600).groups
    assert not any("error" in each.measure for each in found.contrasts)
    time = np.quantile(hidden[hidden < 300], 0.5, method="lower")
    (check,) = found.groups[0].calibration
    assert check.observed.value == pytest.approx(np.mean(hidden[X["scale"] <= 600] <= time))
