"""Limits for each day or group."""

import itertools

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.distributions import Categorical, Normal
from prudent.streaming import decide_file


def costs(**limits):
    return {"actions": {"pay": {"cost": {"ok": 0, "fraud": 100}}, "review": {"cost": 5, **limits}}}


def cases(rows=60, days=6, seed=0):
    """Fraud is commonest on the first day, which would take all of one limit for the table."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2024-01-26") + pd.to_timedelta(rng.uniform(0, days, rows), unit="D")
    x = rng.normal(size=rows) + 3 * (when.day == 26)
    table = pd.DataFrame({"when": when.floor("s"), "x": x, "desk": rng.choice(["A", "B"], rows)})
    chance = 1 / (1 + np.exp(2 - x))
    table["kind"] = np.where(rng.random(rows) < chance, "fraud", "ok")
    return table, Categorical(np.column_stack([1 - chance, chance]), ["ok", "fraud"])


@pytest.mark.parametrize(
    ("per", "rule"), [("hour", "h"), ("day", "D"), ("week", "W"), ("month", "M")]
)
def test_each_period_reviews_its_own_riskiest(per, rule):
    table, belief = cases()
    found = prudent.decide(belief, costs(max_count=2, per=per), table)
    risk = pd.Series(belief.probabilities[:, 1])
    rank = risk.groupby(table["when"].dt.to_period(rule)).rank(ascending=False)
    assert (found["action"] == "review").equals((rank <= 2) & (risk > 0.05))


def test_a_floor_and_a_budget_match_brute_force_in_each_group():
    table, belief = cases(12)
    table["desk"] = ["A", " a", "B"] * 4
    stated = costs(min_count=1, per="desk")
    stated["budget"] = {"use": {"review": 2}, "max": 5, "per": "desk"}
    found = prudent.decide(belief, stated, table)
    for _, rows in found.groupby(table["desk"] == "B"):
        plans = [p for p in itertools.product([0, 1], repeat=len(rows)) if 1 <= sum(p) <= 2]
        least = min(np.where(plan, 5, rows["cost_pay"]).sum() for plan in plans)
        assert rows["expected_cost"].sum() == pytest.approx(least)


def test_each_group_of_quantities_has_the_whole_budget():
    rows, belief = pd.DataFrame({"shop": [1, 2, 1, 2]}), Normal([10, 1, 30, 2], 1)
    stated = {"quantity": {"under": 3, "over": 1}, "budget": {"use": "quantity", "max": 20}}
    alone = prudent.decide(belief[[1, 3]], stated)["quantity"]
    stated["budget"]["per"] = "shop"
    found = prudent.decide(belief, stated, rows)["quantity"]
    assert found[[0, 2]].sum() == pytest.approx(20)
    assert found[[1, 3]].tolist() == pytest.approx(alone.tolist())


def test_exploring_keeps_each_days_limit():
    table, belief = cases(300)
    found = prudent.decide(
        belief, costs(max_count=9, per="day"), table, explore=0.1, random_state=0
    )
    assert (found["action"] == "review").groupby(table["when"].dt.date).sum().max() <= 9
    assert found["propensity"].between(0, 1, inclusive="right").all()


def test_a_sample_has_its_share_of_each_days_limit():
    table, belief = cases(2000, days=40)
    stated = prudent.Costs(costs(max_count=3, per="day")).scaled(1, 10)
    assert (prudent.decide(belief, stated, table)["action"] == "review").sum() == 12


@pytest.mark.slow
def test_a_file_and_the_verdict_keep_each_days_limit(tmp_path):
    table, _ = cases(1500, days=30)
    policy = prudent.fit(
        table, "kind", costs(max_count=4, per="day"), time="when", model=["linear"]
    )
    new = cases(1500, days=30, seed=1)[0].assign(seen=pd.Timestamp("2020-01-01"))
    new.to_csv(tmp_path / "new.csv", index=False)
    decide_file(policy, tmp_path / "new.csv", tmp_path / "out.csv")
    action = pd.read_csv(tmp_path / "out.csv")["action"]
    assert action.equals(policy.decide(new)["action"])
    assert ((action == "review").groupby(new["when"].dt.date).sum() == 4).all()
    found = prudent.evaluate(policy, new, new["kind"]).costs
    paid = np.where(action == "review", 5, 100 * (new["kind"] == "fraud"))
    assert found.realised.value == pytest.approx(paid.mean())
    assert "a random 8.0% given 'review'" in found.savings[0].baseline
    assert policy.verdict_.costs.actions[1].share == pytest.approx(0.08, abs=0.006)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (costs(per="day"), "needs a limit"),
        (costs(max_count=1, per="dsk"), "Did you mean 'desk'"),
        (costs(max_count=1, per="day") | {"budget": {"use": {"pay": 1}, "max": 9}}, "same per"),
        (costs(max_count=1, per="gaps"), "Row 0: the limits hold per gaps, which is empty"),
    ],
)
def test_mistakes_are_named(stated, message):
    table, belief = cases()
    with pytest.raises(prudent.PrudentError, match=message):
        prudent.decide(belief, stated, table.assign(gaps=np.nan))
