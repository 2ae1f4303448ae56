"""Every verb gives the right answer for every kind of model."""

import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.stats import spearmanr

import prudent
from prudent.distributions import Categorical
from prudent.refusals import REFUSALS
from prudent.server import Service, create_app

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")]


def beliefs(fitted):
    return fitted.policy.prediction(fitted.fresh).marginals


def choices(table):
    return table["action" if "action" in table else "quantity"]


def least_cost_choices(fitted):
    """By the critical fractile, or by trying every action on a grid of the outcome."""
    costs, marginals = fitted.policy.costs, beliefs(fitted)
    if "amount" in fitted.kind.features:
        response = fitted.policy.prediction(fitted.fresh)
        grid = np.exp(np.linspace(response.curves.low, response.curves.high, 2000))
        best = ((grid - 2) * response.mean(grid)).argmax(axis=0)
        return grid[best, np.arange(len(best))], None
    if costs.targets:
        first, other = fitted.policy.prediction(fitted.fresh).joint_draws(20_000, 0).values()
        if costs.quantity:
            return np.quantile(first * other, 0.75, axis=0), None
        paid = (
            np.where(first == "yes", other, -1)
            if fitted.kind.others
            else 6.0 * (first <= 2) * (other == "shock")
        )
        prices = np.array([paid.mean(axis=0), np.full(paid.shape[1], costs.named[1].cost({}))])
        return np.array(costs.actions)[prices.argmin(axis=0)], prices.min(axis=0)
    if costs.quantity:
        return marginals[None].ppf(0.75), None
    prices = []
    for place, action in enumerate(costs.actions):
        belief = marginals.get(action, marginals.get(None))
        if isinstance(belief, Categorical):
            outcomes, chances = belief.labels, belief.probabilities
            prices.append(chances @ costs.matrix(outcomes)[:, place])
        else:
            outcomes = belief.quantiles((np.arange(400) + 0.5) / 400)
            each = costs.matrix(outcomes.ravel())[:, place].reshape(outcomes.shape)
            prices.append(each.mean(axis=1))
    return np.array(costs.actions)[np.argmin(prices, axis=0)], np.min(prices, axis=0)


def test_predict_follows_the_column_that_matters(fitted):
    table, expected = fitted.run("predict"), fitted.policy.predict(fitted.fresh)
    figures = expected.select_dtypes("float").columns
    np.testing.assert_allclose(table[figures], expected[figures], rtol=1e-6, atol=1e-9)
    assert (table["status"] == "ok").mean() > 0.9
    for belief in beliefs(fitted).values():
        if isinstance(belief, Categorical):
            centre = belief.mass("yes" if "yes" in belief.labels else "high")
        else:
            centre = belief.mean()
        assert spearmanr(centre, fitted.fresh["x"]).statistic > 0.8


def test_uncertainty_adds_up_and_is_mostly_noise(fitted):
    rows = fitted.fresh[:40]
    table = fitted.run("predict", "--uncertainty", rows=rows)
    parts = table[["uncertainty_noise", "uncertainty_limited_data", "uncertainty_total"]]
    noise, limited, total = parts.to_numpy().T ** (
        2 if fitted.policy.record().outcome.labels is None else 1
    )
    np.testing.assert_allclose(noise + limited, total, rtol=1e-6)
    assert 0 < np.median(limited / total) < 0.5
    if "std" in table:
        np.testing.assert_allclose(table["uncertainty_total"], table["std"], rtol=1e-6)


def test_incidence_shares_out_the_chance_of_an_ending(fitted_kinds):
    fitted = fitted_kinds("causes")
    table = fitted.run("predict", "--incidence", 3, "--above", 3)
    wear, shock = table["p_wear_by_3"], table["p_shock_by_3"]
    np.testing.assert_allclose(wear + shock, 1 - table["p_above_3"], atol=0.01)
    assert spearmanr(wear / (wear + shock), table["x"]).statistic > 0.8
    assert "--cause" in fitted_kinds("real").run("predict", "--incidence", 3, code=2)


def test_joint_draws_have_the_marginals(fitted):
    prediction = fitted.policy.prediction(fitted.fresh)
    for action, belief in prediction.marginals.items():
        draws = prediction.draws(200, 0, action)
        if isinstance(belief, Categorical):
            found, expected = draws == belief.labels[0], belief.probabilities[:, 0]
        else:
            found, expected = draws <= belief.median(), belief.cdf(belief.median())
        assert found.mean() == pytest.approx(expected.mean(), abs=0.04)


def test_decide_takes_the_least_cost(fitted):
    table, (chosen, price) = fitted.decided, least_cost_choices(fitted)
    if price is None:
        within = 0.05 if fitted.kind.others else 1e-3  # those choices come from draws
        np.testing.assert_allclose(table["quantity"], chosen, rtol=within, atol=within)
    else:
        assert (table["action"] == chosen).mean() > 0.98
        np.testing.assert_allclose(
            table["expected_cost"], price, atol=0.06 if fitted.policy.costs.targets else 0.03
        )
    assert choices(table).nunique() > 1


def test_evaluate_prices_the_decisions(fitted):
    found, decided = fitted.verdict["costs"]["realised"], fitted.decided
    weights = fitted.fresh.get("n")
    if {"action", "amount", "censored"}.isdisjoint(fitted.kind.features):
        spent = fitted.policy.costs.realised(choices(decided), fitted.fresh["y"], fitted.fresh)
        assert found["value"] == pytest.approx(np.average(spent, weights=weights), rel=0.02)
    else:  # These outcomes were not all seen, but the model is right about them.
        gap = found["value"] - decided["expected_cost"].mean()
        if found["lower"] is None:  # What a sold-out day could have made has no bound.
            assert abs(gap) < 0.1 * abs(found["value"])
        else:
            assert abs(gap) < found["upper"] - found["lower"]


def test_evaluate_by_splits_the_cost(fitted):
    found = fitted.verdict
    groups = found["groups"][0]["groups"]
    sizes, costs = ([group[key] for group in groups] for key in ("rows", "cost"))
    assert len(groups) == 2
    mean = np.average([cost["value"] for cost in costs], weights=sizes)
    assert mean == pytest.approx(found["costs"]["realised"]["value"], rel=0.02)


def test_evaluate_beats_current_decisions_made_at_random(fitted):
    found, _ = fitted.verdict["comparisons"]
    assert found["saving"]["value"] > 0
    changed = np.average(fitted.shuffled != fitted.chosen, weights=fitted.fresh.get("n"))
    assert found["changed"]["value"] == pytest.approx(changed, abs=0.02)


def test_evaluate_finds_no_saving_against_itself(fitted):
    _, found = fitted.verdict["comparisons"]
    assert found["saving"]["value"] == pytest.approx(0, abs=1e-9)
    assert found["changed"]["value"] == 0


def test_evaluate_importance_puts_the_column_that_matters_first(fitted):
    assert fitted.verdict["importance"][0]["column"] == "x"


def test_explain_adds_up_and_names_the_column_that_matters(fitted):
    rows = fitted.fresh[fitted.fresh["x"].abs() > 1][:4]
    table = fitted.run("explain", "--permutations", 1, rows=rows)
    parts = table.filter(like="contribution_")
    np.testing.assert_allclose(parts.sum(axis=1) + table["baseline"], table["value"], atol=1e-6)
    assert (
        parts.drop(columns="contribution_level", errors="ignore").abs().sum().idxmax()[-2:] == "_x"
    )
    assert table["reasons"].str.contains("x = ").all()
    if "action" in table:
        assert list(table["action"]) == list(fitted.run("decide", rows=rows)["action"])


def test_drift_is_found_only_where_there_is_some(fitted):
    assert not fitted.run("drift", "--json")["drifted"]
    found = fitted.run("drift", "--json", rows=fitted.fresh.assign(x=fitted.fresh["x"] + 1), code=3)
    assert [column["name"] for column in found["columns"] if column["drifted"]] == ["x"]


def test_show_describes_the_model(fitted):
    facts = fitted.run("show", "--json")
    assert facts["target"] == "y"
    assert {"x", "noise"} <= {column["name"] for column in facts["columns"]}
    assert facts["costs"] == fitted.policy.costs.describe()
    assert bool(facts["actions"]) == ("action" in fitted.kind.features)


def test_serve_answers_as_decide_does(fitted):
    rows = fitted.fresh[:5].drop(columns=["y", *fitted.policy.record().others])
    body = {"rows": json.loads(rows.to_json(orient="records", date_format="iso"))}
    app = create_app(Service(prudent.load(fitted.model_file)))
    with TestClient(app, base_url="http://127.0.0.1") as client:
        reply = client.post("/decide", json=body)
    assert reply.status_code == 200, reply.text
    found, expected = pd.DataFrame(reply.json()["rows"]), fitted.policy.decide(rows)
    assert list(choices(found)) == pytest.approx(list(choices(expected)))
    np.testing.assert_allclose(found["expected_cost"], expected["expected_cost"])


def test_total_has_the_sum_of_the_means(fitted):
    rows = fitted.fresh.drop(columns="n", errors="ignore")
    for action, belief in beliefs(fitted).items():
        asked = {} if action is None else {"action": action}
        asked |= {"target": "y"} if fitted.kind.others else {}
        if isinstance(belief, Categorical):
            asked["label"], means = belief.labels[0], belief.probabilities[:, 0]
            variances = means * (1 - means)
        else:
            means, variances = belief.mean(), belief.var()
        found = prudent.total(fitted.policy, rows, **asked)
        noise = np.sqrt(variances.sum())
        assert found.mean().item() == pytest.approx(means.sum(), abs=0.3 * noise)
        assert 0.7 * noise < found.std().item() < 5 * noise


def test_conformal_sets_cover_or_are_refused(fitted):
    flags, (refusal,) = (
        ["--conformal", fitted.fresh_file],
        [r for r in REFUSALS if r.feature == "conformal"],
    )
    if refused := [other for other in refusal.others if other in fitted.kind.features]:
        assert refusal.message(refused[0]) in fitted.run("predict", *flags, code=2)
        return
    table = fitted.run("predict", *flags)
    if "did" in table:  # Calls were made at random, so each action's rows stand for all.
        for name in [
            name[: -len("_call")] for name in table.filter(regex="^(conformal|in|set)_.*_call$")
        ]:
            table[name] = table[f"{name}_call"].where(table["did"] == "call", table[f"{name}_wait"])
    if "set_size" in table:
        inside = np.array([table.at[row, f"in_{label}"] for row, label in table["y"].items()])
    else:
        inside = table["y"].between(
            table["conformal_lower"] - 1e-9, table["conformal_upper"] + 1e-9
        )
    assert 0.89 <= inside.mean() <= 0.995
