import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prudent
from prudent.decisions import prediction_table
from prudent.numerics.levels import LEVELS
from prudent.outcomes import NUMBERS
from prudent.reductions.actions.log import learn_actions_of
from prudent.reductions.actions.moments import Means
from prudent.reductions.hurdle import AmountBlend

pytestmark = pytest.mark.slow


def effects(model, X):
    beliefs = model.predict_dists(X)
    return beliefs["offer"].mean() - beliefs["wait"].mean()


def test_each_action_has_a_calibrated_distribution_despite_confounding(model, simulated):
    X = simulated(3000, seed=1)[0].drop(columns="offer")
    beliefs, noise = model.predict_dists(X), np.random.default_rng(2).normal(size=len(X))
    assert list(beliefs) == ["wait", "offer"]
    assert np.sqrt(np.mean((effects(model, X) - X["a"]) ** 2)) < 0.15
    for action, y in ("wait", 2 * X["b"] + noise), ("offer", 2 * X["b"] + X["a"] + noise):
        lower, upper = beliefs[action].interval(0.8)
        assert ((lower < y) & (y < upper)).mean() == pytest.approx(0.8, abs=0.04)


def test_effects_shrink_to_the_average_when_rows_do_not_differ(fit, simulated):
    X, y, _ = simulated(effect=lambda X: 0.5)
    found = effects(fit(X, y), X)
    assert found.mean() == pytest.approx(0.5, abs=0.15)
    assert found.std() < 0.05


def test_given_propensities_undo_a_cause_that_no_column_shows(fit, simulated):
    X, y, chances = simulated(3000, effect=lambda X: 0.5)
    hidden = X.drop(columns="b")
    assert effects(fit(hidden, y), hidden).mean() > 1.5
    model = fit(hidden.assign(p=chances), y, propensity="p")
    assert model.schema_.names == ["a", "c"]
    assert effects(model, hidden).mean() == pytest.approx(0.5, abs=0.3)


def test_three_actions_move_the_chances_of_three_classes(fit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=3000), "offer": rng.choice(3, 3000, p=[0.2, 0.5, 0.3])})
    true = np.array([[0.6, 0.3, 0.1], [0.3, 0.3, 0.4], [0.1, 0.7, 0.2]])
    y = np.array(list("xyz"))[(rng.random((3000, 1)) > true[X["offer"]].cumsum(1)).sum(1)]
    beliefs = fit(X, y).predict_dists(X)
    for action, belief in beliefs.items():
        assert belief.probabilities.mean(axis=0) == pytest.approx(true[action], abs=0.05)
    table = prediction_table(beliefs)
    assert table["effect_2_y"].to_numpy() == pytest.approx(table["p_y_2"] - table["p_y_1"])


def test_an_amount_that_is_mostly_zero_keeps_its_zeros(fit, simulated):
    X, rng = simulated(4000)[0], np.random.default_rng(3)
    bought = rng.random(4000) < expit(-2 + 0.5 * X["b"] + (X["offer"] == "offer"))
    model = fit(X, bought * rng.gamma(4, 10, 4000))
    assert model.outcome_ == "zero-inflated"
    for lift, belief in enumerate(model.predict_dists(X).values()):
        chances = expit(-2 + 0.5 * X["b"] + lift)
        assert 1 - belief.mass(0).mean() == pytest.approx(chances.mean(), abs=0.025)
        assert belief.mean().mean() == pytest.approx(40 * chances.mean(), abs=1.2)
        assert not belief.cdf(-1e-9).any()


@pytest.mark.parametrize(
    ("kind", "size"), [("real", 3), ("positive", 3), ("count", 1.2), ("proportion", 0.9)]
)
def test_a_moved_distribution_has_the_mean_asked_for_and_the_same_support(kind, size):
    belief = NUMBERS[kind].distribution(LEVELS, size * np.array([LEVELS, LEVELS**2]))
    means = Means(AmountBlend(np.zeros(1), None, None))
    (before,) = means.of([belief])
    wanted = before * [[1.3], [0.7]]
    moved = means.moved(means.narrowed(belief, 0.9), before, wanted)
    assert type(moved) is type(belief)
    assert means.of([moved])[0] == pytest.approx(wanted, rel=0.01)
    assert not NUMBERS[kind].impossible(moved.sample(50, 0)).any()


def test_an_action_that_such_rows_never_got_is_flagged_and_not_chosen(fit, simulated, costs):
    X, y, _ = simulated(effect=lambda X: 2 + X["a"], chance=lambda X: 0.5 * (X["a"] < 0.8))
    model, fresh = fit(X, y), simulated(seed=1)[0]
    for stated in costs(), costs(max_share=0.3):
        decided = prudent.Policy(model, stated).decide(fresh)
        silent = decided[fresh["a"] > 0.9]
        assert (silent["cost_offer"] < silent["cost_wait"]).all()
        assert (silent["action"] == "wait").mean() > 0.97
        assert silent["status"].str.contains("almost never got 'offer'").mean() > 0.97
        assert decided["status"][fresh["a"] < 0.7].str.contains("never").mean() < 0.02
    forced = prudent.Policy(model, costs(min_share=0.9)).decide(fresh)
    assert (forced["action"] == "offer").mean() == pytest.approx(0.9)
    assert "only an action that rows like them almost never got" in forced.attrs["notes"][0]
    verdict = prudent.held_out_verdict(model, X, costs())
    assert verdict.effects.unsupported["offer"] == pytest.approx((X["a"] > 0.8).sum(), rel=0.1)
    assert "The log lacks overlap for" in str(verdict)


def test_a_rare_random_action_is_supported(fit, simulated):
    X, y, _ = simulated(2000, chance=lambda X: 0.02)
    assert not any("never" in each for each in fit(X, y).predict_dists(X)["offer"].status)


@pytest.mark.parametrize("sign", ["always empty", "alone almost tells", "propensities allow"])
def test_a_column_measured_after_the_action_is_warned_of(fit, simulated, sign):
    X, y, chances = simulated(600)
    offered, noise = X["offer"] == "offer", np.random.default_rng(5).normal(size=600)
    later = offered * (noise > 0 if sign == "always empty" else 3 if "alone" in sign else 1)
    X = X.assign(calls_after=later + noise * (sign != "always empty"))
    with pytest.warns(prudent.PrudentWarning, match=f"'calls_after' looks measured after.*{sign}"):
        fit(X, y, propensity=chances if "propensities" in sign else None)


def test_a_plain_confounder_is_not_warned_of(fit, simulated):
    X, y, chances = simulated(800)
    with warnings.catch_warnings(action="error"):
        assert fit(X, y).notes_ == fit(X, y, propensity=chances).notes_ == []


def test_the_chance_of_one_fixed_action_is_noticed(fit, simulated):
    X, y, _ = simulated(600, chance=lambda X: 0.25)
    with pytest.warns(prudent.PrudentWarning, match="its own row got"):
        fit(X, y, propensity=0.25)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"offer": "wait"}, {}, "only one action, 'wait'"),
        ({"offer": ["wait"] * 97 + ["offer"] * 3}, {}, "10 rows or more"),
        ({"offer": [None] + ["wait", "offer", "wait"] * 33}, {}, "the action is missing"),
        ({"offer": np.arange(100) / 7}, {}, "100 different actions"),
        ({}, {"propensity": 0}, "above 0 and at most 1"),
        ({}, {"propensity": np.full(100, 1.2)}, "above 0 and at most 1"),
        ({}, {"propensity": [np.nan] + [0.5] * 99}, "above 0 and at most 1"),
        ({}, {"propensity": [0.5] * 3}, "propensity"),
    ],
)
def test_a_log_that_cannot_teach_is_refused(fit, simulated, change, options, message):
    X, y, _ = simulated(100)
    with pytest.raises(prudent.PrudentError, match=message):
        fit(X.assign(**change), y, **options)


def test_costs_must_name_logged_actions(model):
    with pytest.raises(prudent.PrudentError, match="'phone', which the log never shows"):
        prudent.Policy(model, {"actions": {"wait": {"cost": 0}, "phone": {"cost": 1}}})


def test_no_rows_get_no_decisions(model, costs, simulated):
    policy, X = prudent.Policy(model, costs(max_share=0.5)), simulated(5)[0]
    assert policy.decide(X[:0], explore=0.1).shape == (0, policy.decide(X, explore=0.1).shape[1])


def test_a_saved_policy_decides_alike(model, costs, simulated, tmp_path):
    X, policy = simulated(50, seed=1)[0], prudent.Policy(model, costs())
    prudent.save(policy, tmp_path / "m")
    pd.testing.assert_frame_equal(prudent.load(tmp_path / "m").decide(X), policy.decide(X))
    assert "to predict y" in policy._repr_html_()


@pytest.mark.parametrize("role", ["groups", "time"])
def test_groups_and_time_hold_rows_out_as_usual(fit, simulated, costs, role):
    X, y, _ = simulated(900)
    model = fit(X, y, **{role: np.arange(900) // 10})
    verdict = prudent.held_out_verdict(model, X, costs())
    assert verdict.rows == (900 if role == "groups" else 750)
    held = model.held_out_
    first = (held.beliefs["offer"].mean() - held.beliefs["wait"].mean())[held.folds == 0]
    # No row before the first period was held out, so nothing can tell its effects apart.
    assert (first.std() < 0.01) == (role == "time")


def test_a_long_log_is_held_out_in_every_fold(fit, simulated, monkeypatch):
    monkeypatch.setattr("prudent.blend.folds.ONE_FOLD_FROM", 500)
    model = fit(*simulated(600)[:2])
    assert (len(model.held_out_.rows), model.summary_.split) == (600, "5 folds, at random")


def test_spellings_of_one_action_are_one_action():
    cells = pd.Series(["call"] * 30 + ["Call", "call.", " call\0"] + ["wait"] * 30, name="offer")
    actions, taken = learn_actions_of(cells)
    assert actions.tolist() == ["call", "wait"]
    assert np.bincount(taken).tolist() == [33, 30]
