"""[tests] with risk, a budget and actions; a base rate with actions; and rows that have ended."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import prudent
from prudent import Policy, PrudentError
from prudent.cli import main
from prudent.decisions import objectives
from prudent.models import BayesianLinearRegressor, LogisticClassifier

pytestmark = pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")

ALARM = {"run": {"cost": {"no": 0, "yes": 4}}, "stop": {"cost": 1}}
RISK = {"tail": 0.3, "weight": 0.5}
LINEAR = {"model": "linear", "jobs": 1}


def readings(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 2)), columns=["marker", "hum"]), rng


@pytest.fixture(scope="module")
def classifier():
    X, rng = readings(2000)
    y = np.where(rng.random(2000) < expit(2 * X["marker"] - 2.5), "yes", "no")
    return LogisticClassifier().fit(X, y)


@pytest.fixture(scope="module")
def regressor():
    X, rng = readings(2000)
    return BayesianLinearRegressor().fit(X, 20 + 3 * X["marker"] + rng.normal(size=2000))


def test_under_risk_a_test_is_worth_the_objective_that_it_saves(classifier):
    costs = prudent.Costs({"actions": ALARM, "risk": RISK, "tests": {"marker": 0.01}})
    new = readings(30, 1)[0]
    decided = Policy(classifier, costs).decide(new[["hum"]])
    assert set(decided["action"]) == {"stop"}  # though running is cheaper on average
    assert (decided["cost_run"] < decided["cost_stop"]).mean() > 0.8
    after = objectives(classifier.predict_dist(readings(5000, 2)[0]), costs)[1]
    expected = (after[:, 1] - after.min(axis=1)).mean()
    assert decided["test_value"].mean() == pytest.approx(expected, rel=0.12)


@pytest.mark.slow
def test_a_budget_of_slots_values_a_test_as_a_limit_does(classifier):
    X, tests = readings(60, 1)[0], {"tests": {"marker": 0.0}}
    X.loc[:19, "marker"] = np.nan
    limited = {"actions": ALARM | {"stop": {"cost": 1, "max_count": 4}}}
    budgeted = {"actions": ALARM, "budget": {"use": {"stop": 1}, "max": 4}}
    free, by_limit, by_budget = (
        Policy(classifier, costs | tests).decide(X)["test_value"][:20].mean()
        for costs in ({"actions": ALARM}, limited, budgeted)
    )
    assert by_budget == pytest.approx(by_limit, rel=0.2)
    assert by_budget < 0.8 * free


def test_a_quantity_under_a_budget_values_a_test_at_the_budgets_price(regressor):
    budget = {"use": "quantity", "max": 30 * 18}
    costs = {"quantity": {"under": 3, "over": 1}, "budget": budget, "tests": {"marker": 0.01}}
    decided = Policy(regressor, costs).decide(readings(30, 1)[0][["hum"]])
    # A newsvendor's least cost is (under + over) * std * the density at its critical fractile.
    level = (3 - decided.attrs["budget_price"]) / 4
    expected = 4 * (np.sqrt(10) - 1) * stats.norm.pdf(stats.norm.ppf(level))
    assert level < 0.35
    assert decided["test_value"].mean() == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
def test_a_quantity_under_risk_values_a_test_by_its_tail(regressor):
    stated = {"quantity": {"loss": "absolute"}, "tests": {"marker": 0.01}, "risk": RISK}
    decided = Policy(regressor, stated).decide(readings(6, 1)[0][["hum"]])
    noise = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)

    def objective(errors):
        sizes = np.sort(np.abs(errors), axis=-1)
        return (sizes.mean(axis=-1) + sizes[..., 700:].mean(axis=-1)) / 2

    expected = objective(3 * noise[:, None] + noise).mean() - objective(noise)
    assert decided["test_value"].mean() == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
def test_a_marker_that_says_whom_to_treat_is_worth_the_gain_from_knowing_it(tmp_path):
    log, rng = readings(1500)
    treated = rng.random(1500) < 0.45
    log["did"] = np.where(treated, "treat", "wait")
    log["y"] = 2 * log["marker"] * treated + rng.normal(size=1500) / 2
    actions = {name: {"cost": "-outcome"} for name in ("wait", "treat")}
    costs = {"actions": actions, "tests": {"marker": 0.1, "hum": 0.1}}
    prudent.fit(log, "y", costs, action="did", output=tmp_path / "model", **LINEAR)
    policy, new = prudent.load(tmp_path / "model"), readings(20, 1)[0]
    decided = policy.decide(new[["hum"]])
    assert set(decided["next_test"]) == {"marker"}
    assert decided["test_value"].mean() == pytest.approx(2 * stats.norm.pdf(0), rel=0.2)
    assert decided["effect_treat"].abs().mean() < 0.4
    assert decided["perfect_information_value"].isna().all()
    assert policy.decide(new[["marker"]])["next_test"].isna().all()
    assert not prudent.drift(policy, readings(200, 2)[0][["hum"]]).drifted
    gaps = log[:60].assign(marker=log["marker"][:30])
    assert prudent.evaluate(policy, gaps, gaps["y"]).costs.realised.value < 0.2


@pytest.mark.slow
def test_a_base_rate_undoes_a_log_that_kept_few_of_one_class():
    everyone, rng = readings(16_000)
    called = rng.random(16_000) < 0.4
    left = rng.random(16_000) < expit(2 * everyone["marker"] - 2.5 - called)
    everyone["did"], everyone["left"] = np.where(called, "call", "wait"), np.where(left, "y", "n")
    log = everyone[left | (rng.random(16_000) < 0.15)]
    actions = {"wait": {"cost": {"n": 0, "y": 10}}, "call": {"cost": {"n": 1, "y": 11}}}
    policy = prudent.fit(log, "left", {"actions": actions}, action="did", **LINEAR)
    new = everyone[:3000]
    truth = [expit(2 * new["marker"] - 2.5 - each).mean() for each in (0, 1)]
    for rate, within in ({"y": left.mean()}, 0.015), ("estimate", 0.04):
        decided = policy.decide(new, rate)
        chances = decided["cost_wait"].mean() / 10, (decided["cost_call"].mean() - 1) / 10
        assert chances == pytest.approx(truth, abs=within)
    assert policy.decide(new)["cost_wait"].mean() / 10 > truth[0] + 0.1


@pytest.mark.slow
def test_a_customer_who_has_left_takes_no_slot(tmp_path, capsys):
    table, rng = readings(500)
    life, watched = 10 * np.exp(table["marker"]) * rng.weibull(2, 500), rng.uniform(1, 20, 500)
    table["tenure"] = np.minimum(life, watched)
    table["state"] = np.where(life > watched, "active", "left")
    call = {"cost": "1 + 5 * (outcome <= tenure + 3)", "max_count": 10}
    costs = {"actions": {"wait": {"cost": "10 * (outcome <= tenure + 3)"}, "call": call}}
    files = [str(tmp_path / name) for name in ("model", "rows.csv", "calls.csv")]
    roles = {"censored": 'state == "active"', "survived": "tenure"}
    policy = prudent.fit(table, "tenure", costs, output=files[0], **roles, **LINEAR)
    active = table["state"] == "active"
    expected = policy.decide(table[active])
    prudent.write_table(table, files[1])
    assert main(["decide", *files[:2], "-o", files[2]]) == 0
    assert f"{expected['expected_cost'].mean():.4g} a row" in capsys.readouterr().err
    for found in policy.decide(table), policy.decide(files[1]), pd.read_csv(files[2]):
        assert list(found["action"][active]) == list(expected["action"])
        assert found["action"][~active].isna().all()
        assert found["status"][~active].str.contains("already ended").all()
    assert policy.decide(table[~active])["action"].isna().all()
    with pytest.warns(prudent.PrudentWarning, match="2 rows had already ended"):
        assert prudent.explain(policy, table[~active][:2]).choices["action"].notna().all()
    assert f"Left out {(~active).sum()} rows" in " ".join(prudent.drift(policy, table).notes)


def test_values_in_place_of_a_columns_name_are_refused():
    table = readings(50)[0]
    with pytest.raises(PrudentError, match="censored takes a formula"):
        prudent.fit(table, "marker", censored=table["hum"] > 0)
