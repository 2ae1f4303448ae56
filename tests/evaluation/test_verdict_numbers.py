import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from prudent import Costs, evaluate
from prudent.distributions import Normal, Poisson
from prudent.models import BayesianLinearRegressor

NEWSVENDOR = Costs({"quantity": {"under": 4, "over": 1}})


def demand(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"mean": rng.uniform(20, 60, rows), "shop": rng.choice(list("abcdefgh"), rows)}
    )
    return X, rng.normal(X["mean"], 5)


@pytest.fixture
def planner(stated):
    return stated(lambda X: Normal(X["mean"].to_numpy(), 5))


def test_quantities_match_a_calculation_by_hand(planner):
    X, y = demand(1000)
    checks = evaluate(planner, X, y, NEWSVENDOR).costs

    def cost(quantity):
        return np.mean(np.maximum(4 * (y - quantity), quantity - y))

    z = stats.norm.ppf(0.8)
    assert checks.realised.value == pytest.approx(cost(X["mean"] + 5 * z))
    assert checks.forecast == pytest.approx(25 * stats.norm.pdf(z))
    assert checks.savings[0].cost == pytest.approx(min(map(cost, y)), rel=1e-5)
    assert checks.savings[1].cost == pytest.approx(cost(X["mean"]))
    curve = checks.threshold
    assert curve.thresholds[curve.forecast.argmin()] == pytest.approx(0.8)
    assert curve.forecast.min() == pytest.approx(checks.forecast)
    doubled = checks.sensitivity[1]
    assert doubled.change == "cost of a unit short doubled"
    assert doubled.quantity == pytest.approx(X["mean"].mean() + 5 * stats.norm.ppf(8 / 9))


def test_baselines_keep_to_the_bounds_and_steps(planner):
    X, y = demand(300)
    costs = Costs({"quantity": {"cost": "abs(quantity - outcome)", "max": 30, "step": 10}})
    constant, naive, *_ = evaluate(planner, X, y, costs).costs.savings
    assert constant.baseline == "always choosing 30"
    assert naive.cost == pytest.approx(np.abs(np.minimum(X["mean"].round(-1), 30) - y).mean())


def test_named_actions_on_a_number(planner):
    X, y = demand(500)
    costs = Costs({"actions": {"insure": {"cost": 100}, "risk": {"cost": "900 * (outcome > 55)"}}})
    checks = evaluate(planner, X, y, costs).costs
    insured = stats.norm.sf(55, X["mean"], 5) > 1 / 9
    assert checks.realised.value == pytest.approx(np.where(insured, 100, 900 * (y > 55)).mean())
    assert checks.savings[1].cost == pytest.approx(
        np.where(X["mean"] > 55, 100, 900 * (y > 55)).mean()
    )


def test_sound_counts_pass_though_their_intervals_hold_more(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(0.1, 2, 4000)})
    verdict = evaluate(stated(lambda X: Poisson(X["rate"].to_numpy())), X, rng.poisson(X["rate"]))
    checks = verdict.numbers
    assert checks.sound
    assert not verdict.warnings
    assert 0.95 < checks.covered.lower < checks.promised < checks.covered.upper
    assert checks.coverage.observed == pytest.approx(checks.coverage.levels, abs=0.025)
    assert checks.pit == pytest.approx(0.05, abs=0.012)


def test_intervals_that_held_every_row_are_not_said_to_always_hold(planner):
    X, _ = demand(30)
    covered = evaluate(planner, X, X["mean"]).numbers.covered
    assert (covered.lower, covered.upper) == pytest.approx(stats.binomtest(30, 30).proportion_ci())


def test_a_shop_with_more_noise_is_the_worst_segment(planner):
    X, y = demand(2000)
    verdict = evaluate(planner, X, np.where(X["shop"] == "c", X["mean"] + 2 * (y - X["mean"]), y))
    worst = verdict.worst_segment
    assert (worst.description, worst.alarming) == ("shop is c", True)
    assert worst.lower < 2 * stats.norm.cdf(stats.norm.ppf(0.95) / 2) - 1 < worst.upper


def test_a_bias_is_found_though_intervals_cover(planner):
    X, y = demand(3000)
    verdict = evaluate(planner, X, y + 1.2)
    assert verdict.numbers.covered.value > 0.88
    assert "at face value: outcomes ran higher than forecast" in str(verdict)


def test_shocks_shared_within_groups_raise_few_false_alarms(planner):
    faults = 0
    for seed in range(20):
        X, _ = demand(1200, seed)
        rng, day = np.random.default_rng(seed + 99), np.arange(1200) // 30
        y = X["mean"] + 4 * rng.normal(size=40)[day] + 3 * rng.normal(size=1200)
        verdict = evaluate(planner, X.assign(day=day), y, groups=day)
        faults += verdict.worst_segment.alarming or not verdict.numbers.sound
    assert faults <= 1


def test_a_single_model_is_judged_like_a_blend():
    X, y = demand(600)
    verdict = evaluate(BayesianLinearRegressor().fit(X[:300], y[:300]), X[300:], y[300:])
    assert verdict.scores[0].model.value == pytest.approx(5 / np.sqrt(np.pi), rel=0.15)
    assert verdict.members == ()


def test_a_point_regressor_on_a_matrix_is_judged_with_a_warning():
    X, y = demand(300)
    matrix = X[["mean"]].to_numpy()
    model = LinearRegression().fit(matrix[:150], y[:150])
    verdict = evaluate(model, matrix[150:], y[150:], NEWSVENDOR, importance=True)
    error = np.abs(model.predict(matrix[150:]) - y[150:]).mean()
    assert verdict.scores[0].model.value == pytest.approx(error)
    assert "predicts a point" in str(verdict)
    assert verdict.importance[0].loss.lower > 0
    assert json.dumps(verdict.to_dict(), allow_nan=False).count("x0") >= 2
