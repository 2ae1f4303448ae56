import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.decisions.potential import with_support
from prudent.decisions.rounding import draw_balanced
from prudent.distributions import Categorical, Normal


def problem(rows, limits=None, **more):
    rng = np.random.default_rng(0)
    beliefs = {name: Normal(rng.normal(size=rows), 1) for name in "abc"}
    actions = {name: {"cost": "outcome", **(limits or {}).get(name, {})} for name in "abc"}
    data = pd.DataFrame({"price": rng.uniform(1, 3, rows)})
    return beliefs, prudent.Costs({"actions": actions, **more}), data


def test_each_action_is_priced_under_its_own_belief():
    beliefs = {"wait": Categorical([[0.6, 0.4]], ["left", "stayed"])}
    beliefs["call"] = Categorical([[0.2, 0.8]], ["left", "stayed"])
    call, wait = {"cost": {"left": 11, "stayed": 1}}, {"cost": {"left": 10, "stayed": 0}}
    costs = {"actions": {"call": call, "wait": wait}, "risk": {"tail": 0.4, "weight": 0.5}}
    row = prudent.decide(beliefs, costs).iloc[0]
    assert row["action"] == "call"
    names = ["cost_call", "cost_wait", "tail_cost", "p_left", "effect_call_stayed"]
    assert row[names].tolist() == pytest.approx([3, 6, 6, 0.2, 0.4])


def test_beliefs_of_different_rows_are_refused():
    with pytest.raises(prudent.PrudentError, match="for the same rows"):
        prudent.decide({"a": Normal([0, 1], 1), "b": Normal(0, 1)}, problem(2)[1])


@pytest.mark.slow
def test_a_balanced_draw_has_the_stated_chances_and_keeps_the_totals():
    rng = np.random.default_rng(0)
    chances, uses = rng.dirichlet([1, 1, 1], 14), rng.random((14, 3))
    draws = np.array([draw_balanced(chances, [0, 2], uses, rng) for _ in range(700)])
    got = draws[..., None] == np.arange(3)
    assert np.abs(got.mean(axis=0) - chances).max() < 0.06
    assert np.abs(got.sum(axis=1) - chances.sum(axis=0))[:, [0, 2]].max() < 1
    assert np.abs((got * uses).sum(axis=(1, 2)) - (chances * uses).sum()).max() < 3


@pytest.mark.parametrize(
    ("limits", "more"),
    [
        ({}, {}),
        ({"a": {"max_share": 0.15}, "b": {"min_share": 0.5}}, {}),
        ({"a": {"max_count": 900, "min_count": 900}}, {}),
        ({"b": {"max_share": 0.2}}, {"budget": {"use": {"a": "price", "b": 1}, "max": 3000}}),
    ],
)
def test_the_stated_share_departs_within_the_limits(limits, more):
    beliefs, costs, data = problem(6000, limits, **more)
    best = prudent.decide(beliefs, costs, data)
    drawn = prudent.decide(beliefs, costs, data, explore=0.2, random_state=1)
    counts = drawn["action"].value_counts()
    assert (drawn["action"] != best["action"]).mean() == pytest.approx(0.2, abs=0.015)
    assert all(counts[name] <= most for name, most in costs.limits(6000).items())
    assert all(counts[name] >= least for name, least in costs.floors(6000).items())
    if more:
        assert data["price"][drawn["action"] == "a"].sum() + counts["b"] <= 3000
    # Right propensities make each action's rows stand for the whole table.
    stood_for = (1 / drawn["propensity"]).groupby(drawn["action"]).sum() / 6000
    assert stood_for.to_numpy() == pytest.approx(1, abs=0.15)


def test_cheaper_actions_are_likelier_and_unsupported_ones_have_a_chance():
    beliefs = [Normal(np.full(3000, mean), 1) for mean in (0, 1, 5, -1)]
    marked = with_support(list("abcd"), beliefs, np.tile([False, False, False, True], (3000, 1)))
    costs = {"actions": {name: {"cost": "outcome"} for name in "abcd"}}
    assert set(prudent.decide(marked, costs)["action"]) == {"a"}
    drawn = prudent.decide(marked, costs, explore=0.3, random_state=0)
    chances = drawn.groupby("action")["propensity"].mean()
    assert chances["a"] == pytest.approx(0.7)
    assert chances["d"] > chances["b"] > chances["c"] > 0
    assert chances.sum() == pytest.approx(1)


def test_limits_that_put_the_share_out_of_reach_are_named():
    beliefs, costs, _ = problem(500, {"a": {"max_count": 0}, "b": {"max_count": 10}})
    drawn = prudent.decide(beliefs, costs, explore=0.5, random_state=0)
    assert "allow only" in drawn.attrs["notes"][-1]
    assert "a" not in set(drawn["action"])


def test_calls_without_a_seed_are_independent():
    costs = {"actions": {"a": {"cost": 0}, "b": {"cost": 1}}}
    first, second = (prudent.decide(Normal(np.zeros(99), 1), costs, explore=0.4) for _ in "12")
    assert (first["action"] != second["action"]).any()


@pytest.mark.parametrize(("costs", "share"), [(None, 0.1), (problem(1)[1], 1), (problem(1)[1], 0)])
def test_a_quantity_or_an_impossible_share_is_refused(costs, share):
    with pytest.raises(prudent.PrudentError, match="explore"):
        prudent.decide(Normal(0, 1), costs, explore=share)
