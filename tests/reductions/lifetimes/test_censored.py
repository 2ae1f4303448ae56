import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import PrudentError, PrudentWarning, Regressor
from prudent.decisions.problems.base import ON_TAIL
from prudent.validation.survival import kaplan_meier

ROWS = 1200


def linear(**settings):
    return Regressor(members=["linear"], n_jobs=1, **settings)


@pytest.fixture(scope="module")
def machines():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": rng.normal(size=ROWS), "make": rng.choice(["a", "b"], ROWS)})
    table["scale"] = 100 * np.exp(-0.5 * table["load"])
    life, limit = table["scale"] * rng.weibull(1.5, ROWS), rng.uniform(0, 200, ROWS)
    return table.assign(life=life, age=np.minimum(life, limit), running=limit < life)


@pytest.fixture(scope="module")
def model(machines):
    X = machines[["load", "make"]]
    return linear(survived="age").fit(X, machines["age"], censored=machines["running"])


def survival(table, time):
    return np.exp(-((time / table["scale"]) ** 1.5))


def test_survival_is_recovered(model, machines):
    belief = model.predict_dist(machines.assign(age=0))
    for time in 20, 80, 150:
        assert np.abs(belief.sf(time) - survival(machines, time)).mean() < 0.03
    assert model.summary_.score < 0.9 * model.summary_.guess_score
    assert model.last_observed_ == machines["age"].max()


def test_survived_conditions_by_bayes_rule_and_is_no_evidence(model, machines):
    rows = machines[machines["running"]]
    age, now, new = rows["age"], model.predict_dist(rows), model.predict_dist(rows.assign(age=0))
    assert (now.cdf(age) == 0).all()
    assert_allclose(now.sf(age + 30), new.sf(age + 30) / new.sf(age), atol=0.005)
    gap = model.predict_dist(rows[:1].assign(age=np.nan))
    assert "age is missing" in gap.status[0]
    assert gap.mean() == pytest.approx(new[0].mean())
    with pytest.raises(PrudentError, match="0 or more"):
        model.predict(rows.assign(age=-1))


def test_the_verdict_prices_rows_at_landmarks_as_the_truth_does(model, machines):
    costs = {"actions": {"run": {"cost": "100 * (outcome < age + 30)"}, "stop": {"cost": 30}}}
    verdict = prudent.held_out_verdict(prudent.Policy(model, costs), machines)
    held = model.held_out_
    rows = machines.iloc[held.rows].assign(age=np.maximum(held.entry, 0))
    stopped = prudent.decide(held.belief, costs, rows)["action"] == "stop"
    truth = np.where(stopped, 30, 100 * (rows["life"] < rows["age"] + 30)).mean()
    assert verdict.costs.realised.lower < truth < verdict.costs.realised.upper
    # A limit then holds over as many rows as `decide` will see running.
    assert verdict.rows == machines["running"].sum()
    assert len(np.unique(held.blocks)) == len(np.unique(held.rows)) < verdict.rows


def test_only_a_decision_that_rests_on_the_tail_is_flagged(model, machines):
    belief = model.predict_dist(pd.DataFrame({"load": [-2.0, 2], "make": "a", "age": 0}))

    def flagged(costs):
        return prudent.decide(belief, costs)["status"].str.contains(ON_TAIL).tolist()

    def by(time):
        return {"actions": {"keep": {"cost": f"10 * (outcome < {time})"}, "sell": {"cost": 9}}}

    assert flagged(by(150)) == [False, False]
    assert flagged(by(260)) == [True, False]
    assert flagged({"quantity": {"under": 3, "over": 1}}) == [True, False]


def test_it_is_saved_and_gives_its_uncertainty(model, machines, tmp_path):
    prudent.save(model, tmp_path / "m.prudent")
    loaded = prudent.load(tmp_path / "m.prudent")
    assert_allclose(loaded.predict(machines[:9]), model.predict(machines[:9]))
    parts = loaded.uncertainty(machines[:9])
    assert (parts["limited_data"] > 0).all()
    assert (parts["limited_data"] < parts["noise"]).all()


@pytest.mark.slow
def test_delayed_entry_removes_the_bias_of_survivors(machines):
    rows = machines.assign(joined=np.random.default_rng(1).uniform(0, 90, ROWS))
    rows = rows[rows["life"] > rows["joined"]]
    fitted = linear(survived="joined").fit(rows[["load", "joined"]], rows["life"])
    belief = fitted.predict_dist(machines.assign(joined=0))
    assert belief.sf(60).mean() == pytest.approx(survival(machines, 60).mean(), abs=0.05)
    assert np.mean(rows["life"] > 60) > survival(machines, 60).mean() + 0.15


@pytest.mark.parametrize("tracks", [False, True])
@pytest.mark.slow
def test_stock_outs_give_back_mean_demand(tracks):
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"price": rng.normal(size=ROWS)})
    mean = np.exp(2.2 - 0.4 * X["price"])
    demand, stock = rng.poisson(mean), np.round(mean * 1.1) if tracks else np.full(ROWS, 11)
    fitted = linear().fit(X, np.minimum(demand, stock), censored=demand >= stock)
    assert fitted.predict(X).mean() == pytest.approx(mean.mean(), rel=0.03)
    assert np.minimum(demand, stock).mean() < 0.92 * mean.mean()


@pytest.mark.parametrize(("outcome", "shift"), [("count", 1), ("positive", 0)])
@pytest.mark.slow
def test_a_count_is_at_least_its_bound_and_a_duration_more(outcome, shift):
    rng = np.random.default_rng(3)
    y, censored = rng.integers(1, 6, ROWS), rng.random(ROWS) < 0.4
    X = rng.normal(size=(ROWS, 1))
    belief = linear(outcome=outcome).fit(X, y, censored=censored).predict_dist(X[:200])
    curve, times = kaplan_meier(y - shift * censored, ~censored), np.arange(1, 5)
    assert_allclose(belief.sf(times[:, None]).mean(axis=1), curve.sf(times), atol=0.025)


@pytest.mark.parametrize("role", ["groups", "time", "sample_weight", "counts"])
@pytest.mark.slow
def test_it_goes_with_the_other_roles(role, machines):
    rows, values = machines[:400], {role: 1 + np.arange(400) // (2 if role == "groups" else 100)}
    fitted = linear().fit(rows[["load"]], rows["age"], censored=rows["running"], **values)
    assert np.abs(fitted.predict_dist(rows).sf(80) - survival(rows, 80)).mean() < 0.08
    assert prudent.held_out_verdict(fitted, rows).rows > 250


def test_the_flag_itself_is_no_evidence(machines):
    rows = machines[:300]
    cause = np.where(rows["running"] | (rows["load"] > 1), None, np.resize(list("pqrst"), 300))
    X = rows[["load", "running"]].assign(
        cause=cause, due=rows["scale"].where(rows["running"]), gappy=rows["scale"][::2]
    )
    fitted = linear().fit(X, rows["age"], censored=rows["running"])
    assert fitted.schema_.names == ["load", "gappy"]


def test_a_column_that_accrues_draws_a_warning_and_a_strong_cause_does_not(machines):
    rows = machines[:300]
    X = rows[["scale"]].assign(paid=rows["age"] * np.resize([20, 35, 50], 300))
    with pytest.warns(PrudentWarning, match="'paid' rises with the time.*--ignore paid") as caught:
        linear(survived="age").fit(X, rows["age"], censored=rows["running"])
    assert len(caught) == 1


@pytest.mark.slow
def test_the_whole_blend_finds_an_interaction_and_fits_in_passes():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"hour": rng.uniform(0, 6, ROWS), "open": rng.random(ROWS) < 0.5})
    mean = 30 * np.exp(np.sin(2 * table["hour"]) * np.where(table["open"], 0.8, -0.4))
    table["stock"] = np.round(mean * rng.uniform(0.8, 1.5, ROWS))
    table["sales"] = np.minimum(rng.poisson(mean), table["stock"])
    fitted = prudent.fit_in_passes(Regressor(), table, "sales", censored="sales >= stock")
    assert fitted.schema_.names == ["hour", "open"]
    assert fitted.predict(table).mean() == pytest.approx(mean.mean(), rel=0.03)
    assert np.abs(fitted.predict(table) / mean - 1).mean() < 0.08


@pytest.mark.parametrize("rows", [4, 12])
def test_a_tiny_table_claims_nothing(rows, machines):
    some = machines[:rows]
    fitted = Regressor().fit(some[["load"]], some["life"], censored=np.arange(rows) % 2 == 0)
    assert np.isfinite(fitted.predict(some)).all()


Y = np.arange(1.0, 41)


@pytest.mark.parametrize(
    ("settings", "y", "censored", "message"),
    [
        ({}, Y, np.ones(40, dtype=bool), "Every row is censored"),
        ({}, Y - 2, Y > 20, "row 0: a censored time or count cannot be negative"),
        ({}, Y, np.where(Y > 20, "alive", "dead"), "censored must be true"),
        ({}, Y, (Y > 20)[1:], "censored needs one value"),
        ({"exposure": "x"}, Y, Y > 20, "cannot be combined with exposure"),
        ({"outcome": "ordered"}, Y, Y > 20, "cannot be combined with censored rows"),
        ({"survived": "age"}, Y, Y > 20, "no column 'age'"),
    ],
)
def test_refusals(settings, y, censored, message):
    with pytest.raises(PrudentError, match=message):
        linear(**settings).fit(pd.DataFrame({"x": np.sqrt(Y)}), y, censored=censored)


def test_a_mask_in_another_order_draws_a_warning(machines):
    rows = machines[:60]
    with pytest.warns(PrudentWarning, match="X and censored have the same index"):
        linear().fit(rows[["load"]], rows["age"], censored=rows["running"][::-1])
