import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import prudent
from prudent.evaluation.verdict.confounding import erasing_odds_ratio, worst_bias

pytestmark = pytest.mark.slow


def true_cost(X, offered, price=0.3):
    return np.mean(-2 * X["b"] + offered * (price - X["a"]))


@pytest.mark.parametrize("given", [True, False])
def test_a_fresh_log_shows_what_each_rule_truly_costs(model, simulated, costs, given):
    X, y, chances = simulated(6000, seed=4, chance=lambda X: 0.2 + 0.6 * (X["b"] < 0))
    policy = prudent.Policy(model, costs())
    verdict = prudent.evaluate(policy, X, y, propensity=chances if given else None)
    offered = policy.decide(X)["action"] == "offer"
    assert verdict.costs.realised.value == pytest.approx(true_cost(X, offered), abs=0.06)
    rules = {"always choosing 'wait'": 0, "always choosing 'offer'": 1}
    rules["what was actually done"] = X["offer"] == "offer"
    truths = {name: true_cost(X, rule) for name, rule in rules.items()}
    assert {s.baseline: s.cost for s in verdict.costs.savings} == pytest.approx(truths, abs=0.06)
    assert ("no hidden confounding" in str(verdict)) != given
    assert (verdict.effects.hidden_cause is None) == given
    assert json.loads(json.dumps(verdict.to_dict()))["effects"]["reference"] == "wait"


def test_propensities_computed_from_a_column_do_not_hide_that_column(fit, simulated):
    X, y, _ = simulated(200)
    chances = 1 / (1 + np.exp(0.4 - X["b"]))
    model = fit(X, y, propensity=chances.where(X["offer"] == "offer", 1 - chances))
    assert (model.schema_.names, model.roles_.propensity) == (["a", "b", "c"], None)


def test_right_propensities_mend_a_wrong_model(model, simulated, costs):
    X, y, chances = simulated(6000, seed=5, effect=lambda X: 1 - X["a"])
    effect = prudent.evaluate(model, X, y, propensity=chances).effects.averages[0].effect
    assert effect.lower < 1 < effect.upper < 1.25


@pytest.mark.filterwarnings("ignore:Column 'b' looks measured after")
def test_a_log_of_one_fixed_rule_claims_no_effect(fit, simulated, costs):
    X, y, _ = simulated(800, effect=lambda X: 0, chance=lambda X: X["b"] > 0)
    # No row shows that this step is not the offer's doing.
    verdict = prudent.held_out_verdict(fit(X, y + 0.7 * (X["b"] > 0)), X, costs(0))
    assert verdict.effects.unsupported_rows > 750
    assert not verdict.effects.averages[0].effect.excludes_zero
    assert not any(each.saving.excludes_zero for each in verdict.costs.savings)


def test_members_too_rigid_for_a_confounder_do_not_bias_the_verdict(fit, simulated):
    X, y, _ = simulated(3000, effect=lambda X: 0, chance=lambda X: 0.15 + 0.7 * (X["a"].abs() > 1))
    verdict = prudent.held_out_verdict(fit(X, y + 3 * X["a"] ** 2), X)
    effect = verdict.effects.averages[0].effect
    assert -0.25 < effect.lower < 0 < effect.upper < 0.25


def test_rules_beyond_the_limits_are_shown_but_are_no_headline(model, simulated, costs):
    found = prudent.held_out_verdict(model, simulated()[0], costs(-2, max_share=0.1)).costs
    assert found.actions[1].share == pytest.approx(0.1)
    assert found.headline.baseline == "always choosing 'wait' (but for a random 10% given 'offer')"
    assert found.headline.saving.lower > 0
    beyond = {each.baseline: each.saving.value for each in found.savings if not each.attainable}
    assert set(beyond) == {"what was actually done", "always choosing 'offer'"}
    assert max(beyond.values()) < 0


def test_the_gain_curve_follows_the_true_one_and_is_in_the_report(
    model, simulated, costs, tmp_path
):
    verdict = prudent.held_out_verdict(model, simulated()[0], costs())
    gain = verdict.effects.gain
    # The best share s of a standard normal effect adds up to the density at its cut.
    true = norm.pdf(norm.isf(gain.shares)) - 0.3 * gain.shares
    assert gain.untreated == "wait"
    assert gain.realised == pytest.approx(true, abs=0.15)
    prudent.report.write_report(verdict, tmp_path / "r.html")
    assert "Gain against the share treated" in (tmp_path / "r.html").read_text()


def test_the_worst_bias_is_that_of_a_linear_programme():
    from scipy.optimize import linprog

    rng = np.random.default_rng(0)
    residuals, weights, strata = rng.normal(size=60), rng.random(60), rng.integers(3, size=60)
    sums = (strata == np.arange(3)[:, None]) * weights
    best = linprog(-weights * residuals, A_eq=sums, b_eq=sums.sum(axis=1), bounds=(1 / 2.5, 2.5))
    bias = -best.fun - weights @ residuals
    assert worst_bias(residuals, weights, strata, 2.5) == pytest.approx(bias)
    assert erasing_odds_ratio(bias, residuals, weights, strata) == pytest.approx(2.5, abs=0.01)


def test_a_saving_that_a_hidden_cause_made_needs_no_stronger_one_to_erase(fit, simulated, costs):
    # The hidden sign of c doubles or halves the odds of an offer, which does nothing.
    X, y, _ = simulated(4000, effect=lambda X: 0, chance=lambda X: (1 + (X["c"] > 0)) / 3)
    y, X = y + 2 * np.sign(X["c"]), X.drop(columns="c")
    hidden = prudent.held_out_verdict(fit(X, y), X, costs(0)).effects.hidden_cause
    assert hidden.baseline == "what was actually done"
    assert 1.8 < hidden.odds_ratio < 2.15


def test_exploring_recovers_from_a_log_that_misleads(fit, simulated, costs):
    # Offers went to rows that would do well anyway, for a reason that no column shows.
    X, y, _ = simulated(effect=lambda X: X["a"] - 1, chance=lambda X: 0.1 + 0.8 * (X["c"] > 0))
    model = fit(X.drop(columns="c"), y + 2 * X["c"])
    rng, regrets = np.random.default_rng(0), []
    for turn in range(3):
        rows = simulated(3000, seed=turn + 1)[0][["a", "b"]]
        policy, gain = prudent.Policy(model, costs(0)), rows["a"] - 1
        offered = policy.decide(rows)["action"] == "offer"
        regrets.append(np.mean(gain.clip(0) - offered * gain))
        log = rows.join(policy.decide(rows, explore=0.25, random_state=turn))
        y = 2 * rows["b"] + (log["action"] == "offer") * gain + rng.normal(0, 2, len(rows))
        model = prudent.ActionModel("action", members=["linear"]).fit(
            log, y, propensity="propensity"
        )
        assert model.schema_.names == ["a", "b"]
    assert regrets[0] > 0.8
    assert regrets[-1] < 0.05


def test_a_log_takes_groups_comparisons_and_aversion_to_risk(model, simulated, costs):
    X, y, chances = simulated(4000, seed=6)
    X["side"] = np.where(X["a"] > 0, "high", "low")
    averse = prudent.Costs(costs().statement | {"risk": {"tail": 0.1, "weight": 0.5}})
    verdict = prudent.evaluate(model, X, y, averse, propensity=chances, by="side", current="offer")
    offered = prudent.Policy(model, averse).decide(X)["action"] == "offer"
    for group in verdict.groups[0].groups:
        own = X["side"] == group.name
        assert group.cost.value == pytest.approx(true_cost(X[own], offered[own]), abs=0.12)
    done = true_cost(X, X["offer"] == "offer")
    assert verdict.comparisons[0].other_cost.value == pytest.approx(done, abs=0.05)
    paid = -2 * X["b"] + offered * (0.3 - X["a"]) + np.random.default_rng(0).normal(size=4000)
    assert verdict.costs.risk.tail_costs[0] == pytest.approx(paid.nlargest(400).mean(), abs=0.25)


def test_a_small_arm_that_happened_to_sell_nothing_shows_no_effect():
    rng = np.random.default_rng(2)
    mailed = rng.random(5000) < 0.04
    rows = pd.DataFrame({"x": rng.normal(size=5000), "offer": np.where(mailed, "mail", "none")})
    spent = (rng.random(5000) < 0.01) * rng.lognormal(4, 1, 5000)
    assert not spent[mailed].any()
    model = prudent.ActionModel("offer", members=["linear"], n_jobs=1).fit(rows, spent)
    effect = prudent.held_out_verdict(model, rows).effects.averages[0].effect
    assert effect.value < 0 < effect.upper < 20, effect
