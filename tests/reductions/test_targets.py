"""Several targets, and costs that name them or a cause, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import prudent
from prudent.decisions.joint.cells import Link
from prudent.decisions.joint.prediction import Joint
from prudent.distributions import Categorical, Discrete, Normal, PointMass
from prudent.errors import CostsError

QUICK = {"model": "linear", "jobs": 1}
LEND = {"actions": {"lend": {"cost": 'loss - (default == "no")'}, "decline": {"cost": 0}}}
slow = pytest.mark.slow


def paying(cost, **more):
    return {"actions": {"go": {"cost": cost}, "stop": {"cost": 100}}, **more}


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    chance, size = 1 / (1 + np.exp(1.5 - x)), np.exp(1 + z / 2)
    bad = rng.random(rows) < chance
    loss = np.where(bad, size * rng.gamma(4, 0.25, rows), np.nan)
    table = pd.DataFrame({"x": x, "z": z, "default": np.where(bad, "yes", "no"), "loss": loss})
    return table, chance * size - (1 - chance)


@pytest.fixture(scope="module")
def lender():
    return prudent.fit(loans(1500, 0)[0], ["loss", "default"], LEND, **QUICK)


@pytest.fixture
def default_and_loss():
    first = {None: Categorical([[0.9, 0.1], [0.5, 0.5]], ["no", "yes"])}
    link = Link(parent=0, empty_at=(0.0,), blank_at=(0.0,))
    return Joint(first, None, ("default", "loss"), (Normal([10.0, 20.0], 2.0),), (link,))


def test_the_association_of_normal_scores_is_a_gaussian_copula():
    rho, association = 0.6, np.zeros((4, 3))
    association[1, 0], association[0, 1] = rho / (1 - rho**2), -(rho**2) / (1 - rho**2)
    means, link = np.array([0.0, 1.0, -1.0]), Link(association)
    joint = Joint({None: Normal(means, 1.0)}, None, ("a", "b"), (Normal(-means, 1.0),), (link,))
    normal = multivariate_normal([0, 0], [[1, rho], [rho, 1]])
    truth = normal.cdf(np.column_stack([means - 0.3, -means - 0.3]))
    found = prudent.decide(joint, paying("(a > 0.3) * (b > 0.3)"))["cost_go"]
    np.testing.assert_allclose(found, truth, atol=0.004)
    found = prudent.decide(joint, paying("a * b"))["cost_go"]
    np.testing.assert_allclose(found, rho - means**2, atol=0.02)


def test_a_size_counts_only_where_there_is_one(default_and_loss):
    for cost in 'loss - (default == "no")', {"no": -1, "yes": "loss"}:
        found = prudent.decide(default_and_loss, paying(cost))
        np.testing.assert_allclose(found["cost_go"], [0.1, 9.5], atol=0.005)
    np.testing.assert_allclose(found["mean_loss"], [1, 10])
    # The worst half is the defaults, and as many repayments as make it up.
    averse = prudent.decide(default_and_loss, paying("loss", risk={"tail": 0.5, "weight": 1}))
    np.testing.assert_allclose(averse["tail_cost"], [2, 20], atol=0.02)


def test_a_quantity_follows_the_amount_that_its_cost_reads(default_and_loss):
    cost = "3 * max(2 * loss - quantity, 0) + max(quantity - 2 * loss, 0)"
    found = prudent.decide(default_and_loss, {"quantity": {"cost": cost}})
    np.testing.assert_allclose(found["quantity"], [0, 40], atol=0.1)


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        (paying("loss", budget={"use": {"go": "loss"}, "max": 1}), "not known when a row"),
        ({"quantity": {"cost": "abs(quantity - loss)", "max": "loss"}}, "not known when a row"),
        ({"quantity": {"cost": 'abs(quantity - loss) * (default == "no")'}}, "one amount"),
        (paying('loss == "big"'), "is a number"),
    ],
)
def test_costs_that_misuse_a_target_are_refused(default_and_loss, costs, words):
    with pytest.raises(CostsError, match=words):
        prudent.decide(default_and_loss, costs)


@slow
def test_targets_score_and_never_decide(lender):
    fresh, truth = loans(1500, 1)
    decided = lender.decide(fresh)
    assert decided.equals(lender.decide(fresh[["x", "z"]]))
    assert np.abs(decided["cost_lend"] - truth).mean() < 0.15
    paid = (decided["action"] == "lend") * (fresh["loss"].fillna(0) - (fresh["default"] == "no"))
    verdict = prudent.evaluate(lender, fresh)
    assert verdict.costs.realised.value == pytest.approx(paid.mean())
    assert not verdict.targets.balances[0].off
    assert prudent.evaluate(lender, fresh.assign(loss=2 * fresh["loss"])).targets.balances[0].off
    with pytest.raises(prudent.PrudentError, match="'loss'"):
        prudent.evaluate(lender, fresh.drop(columns="loss"))


@slow
@pytest.mark.parametrize("strays", [1, 20])
def test_a_few_amounts_without_a_default_do_not_make_its_blanks_unknown(strays):
    table, truth = loans(1500, 0)
    table.loc[table.index[table["default"] == "no"][:strays], "loss"] = 1.0
    policy = prudent.fit(table, ["loss", "default"], LEND, **QUICK)
    assert policy.decide(table)["cost_lend"].mean() == pytest.approx(truth.mean(), abs=0.1)
    assert policy.verdict_.targets.unseen == 0
    assert ("not learnt from: 1." in str(policy.verdict_)) == (strays == 1)


def test_acting_on_the_mean_count_keeps_the_mean_amount():
    link = Link(parent=0, empty_at=(0.0,))
    later = (Normal([500.0], 2.0),)
    joint = Joint({None: Discrete([0, 1], [[0.9, 0.1]])}, None, ("claims", "cost"), later, (link,))
    found = prudent.decide(joint.as_simple_as(PointMass([0.1])), paying("cost"))
    assert found["cost_go"].item() == pytest.approx(50)


@slow
def test_the_simpler_rules_do_not_borrow_the_forecast_of_a_later_target():
    rng = np.random.default_rng(0)
    x, coin = rng.normal(size=600), rng.choice(["heads", "tails"], 600)
    table = pd.DataFrame({"x": x, "coin": coin, "y": 100 + x + rng.normal(0, 0.3, 600)})
    verdict = prudent.fit(table, ["coin", "y"], paying("y"), **QUICK).verdict_
    # Knowing x saves E[max(x, 0)], and nothing else is any use.
    assert min(each.saving.value for each in verdict.costs.savings) == pytest.approx(0.4, abs=0.1)


@slow
def test_a_total_of_a_difference_shares_the_error_of_the_difference():
    rng = np.random.default_rng(0)
    x, common, own = rng.normal(size=(3, 3300))
    table = pd.DataFrame({"x": x, "a": x + 3 * common, "b": 3 * common + own})
    policy = prudent.fit(table[:300], ["a", "b"], **QUICK)
    # The mean of 300 rows is known to 1 / sqrt(300), and 3,000 rows have noise of their own.
    least = np.sqrt(3000**2 / 300 + 3000)
    assert 0.9 * least < prudent.total(policy, table[300:], target="a - b").std() < 1.5 * least


@slow
def test_a_total_adds_up_the_joint_draws(lender):
    fresh = loans(400, 2)[0]
    sums = lender.prediction(fresh).joint_draws(4000, 0)["loss"].sum(axis=1)
    for target in None, 'loss * (default == "yes")':
        found = prudent.total(lender, fresh, target=target)
        assert found.mean().item() == pytest.approx(sums.mean(), rel=0.01)
        # The models' own errors add to the rows' noise.
        assert 1.02 * sums.std() < found.std().item() < 1.6 * sums.std()


@slow
@pytest.mark.parametrize("rho", [0, 0.8])
def test_the_joint_score_gains_what_the_dependence_is_worth(rho):
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=1600), rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 1600)
    table = pd.DataFrame({"x": x, "a": x + errors[:, 0], "b": errors[:, 1] - x})
    policy = prudent.fit(table[:800], ["a", "b"], **QUICK)
    gain = prudent.evaluate(policy, table[800:]).targets.dependence.value
    assert gain == pytest.approx(-np.log(1 - rho**2) / 2, abs=0.08 if rho else 1e-9)


@slow
def test_two_classes_that_exclude_each_other_stay_classes():
    rng = np.random.default_rng(0)
    ending = rng.integers(3, size=600)
    table = pd.DataFrame(
        {"x": rng.normal(size=600), "a": 1 * (ending == 1), "b": 1 * (ending == 2)}
    )
    decided = prudent.fit(table, ["a", "b"], paying("a * b"), **QUICK).decide(table)
    assert decided["p_1_b"].mean() == pytest.approx(1 / 3, abs=0.05)
    assert decided["cost_go"].max() < 0.01


@slow
def test_costs_name_a_cause_and_the_verdict_checks_each():
    rng = np.random.default_rng(0)
    x, end = rng.normal(size=2400), rng.uniform(1, 8, 2400)
    life = np.exp(1 + x / 2) * rng.weibull(2, 2400)
    cause = np.where(x + np.log(life) - 1 + rng.logistic(size=2400) > 0, "wear", "shock")
    why = np.where(life > end, "running", cause)
    table = pd.DataFrame({"x": x, "time": np.minimum(life, end), "why": why})
    costs = paying('10 * (outcome <= 3) * (why == "wear")')
    policy = prudent.fit(
        table[:800], "time", costs, censored='why == "running"', cause="why", **QUICK
    )
    fresh, incidence = table[800:], policy.model.incidence(table[800:], 3)["wear"]
    np.testing.assert_allclose(policy.decide(fresh[["x"]])["cost_go"], 10 * incidence, atol=0.03)
    verdict = prudent.evaluate(policy, fresh)
    uncensored = 10 * np.mean(((life <= 3) & (cause == "wear"))[800:])
    assert verdict.costs.realised.value == pytest.approx(uncensored, abs=0.1)
    assert not any(each.off for each in verdict.targets.balances)
    swapped = fresh.replace({"why": {"wear": "shock", "shock": "wear"}})
    assert all(each.off for each in prudent.evaluate(policy, swapped).targets.balances)
