import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prudent.decisions import Costs, decide, objectives
from prudent.distributions import (
    Categorical,
    Mixture,
    NegativeBinomial,
    Normal,
    PointMass,
    Poisson,
    QuantileTable,
    as_distribution,
)
from prudent.errors import CostsError

pytestmark = pytest.mark.filterwarnings("error")

TABLE = QuantileTable([0.05, 0.3, 0.5, 0.55, 0.95], [[1, 2, 3, 9, 12]], lower=0)
BELIEFS = {
    "normal": Normal(5, 2),
    "gamma": as_distribution(stats.gamma(2, scale=3)),
    "zero-inflated": Mixture([0.4, 0.6], [PointMass(0), TABLE]),
    "poisson": Poisson(3.5),
    "wide counts": NegativeBinomial(60, 3),
}
every_belief = pytest.mark.parametrize("belief", BELIEFS.values(), ids=BELIEFS)


def outcomes(belief):
    """Equally likely outcomes, to sort costs by brute force."""
    return belief.ppf((np.arange(20_000) + 0.5) / 20_000)


def worst(costs, tail):
    return np.sort(costs)[..., -round(tail * costs.shape[-1]) :].mean(axis=-1)


def test_a_risk_averse_owner_insures_at_a_premium_above_the_mean_loss():
    actions = {"bear": {"cost": {"fire": 1000, "fine": 0}}, "insure": {"cost": 30}}
    belief = Categorical([[0.01, 0.99], [0.001, 0.999], [0.2, 0.8]], ["fire", "fine"])
    assert list(decide(belief, {"actions": actions})["action"]) == ["bear", "bear", "insure"]
    choices = decide(belief, {"actions": actions, "risk": {"tail": 0.05, "weight": 0.5}})
    assert list(choices["action"]) == ["insure", "bear", "insure"]
    assert list(choices["expected_cost"]) == pytest.approx([30, 1, 30])
    assert list(choices["tail_cost"]) == pytest.approx([30, 20, 30])
    assert list(choices["margin"]) == pytest.approx([105 - 30, 30 - 10.5, 600 - 30])
    actions["insure"]["max_count"] = 1
    limited = decide(belief, {"actions": actions, "risk": {"tail": 0.05, "weight": 0.5}})
    assert list(limited["action"]) == ["bear", "bear", "insure"]
    assert limited.attrs["slot_values"]["insure"] == pytest.approx(75)


@pytest.mark.parametrize("tail", [0.02, 0.3, 1])
def test_classes_agree_with_sorting(tail):
    rng = np.random.default_rng(0)
    counts, matrix = rng.multinomial(100, [0.6, 0.3, 0.09, 0.01], 30), rng.integers(-3, 4, (3, 4))
    stated = Costs(pd.DataFrame(matrix, list("abc"))).statement
    for statement, table in (stated, matrix), ({}, 1 - np.eye(4)):
        costs = Costs(statement | {"risk": {"tail": tail, "weight": 1}})
        truth = [worst(np.repeat(table, row, axis=1), tail) for row in counts]
        assert objectives(Categorical(counts / 100), costs, None)[1] == pytest.approx(
            np.array(truth)
        )


def test_the_tail_of_a_gaussian_is_the_published_one():
    costs = {"actions": {"hold": {"cost": "outcome"}}, "risk": {"tail": 0.05, "weight": 1}}
    assert decide(Normal(0, 1), costs)["tail_cost"][0] == pytest.approx(2.062713, abs=2e-5)


@every_belief
def test_formulas_agree_with_sorting(belief):
    y = outcomes(belief)
    for text, cost in {
        "100 * (outcome > 9)": 100 * (y > 9),
        "max(4 * (outcome - 6), 6 - outcome)": np.maximum(4 * (y - 6), 6 - y),
        "-min(outcome, 4)": -np.minimum(y, 4),
        "(outcome - 4) ** 2": (y - 4) ** 2,
    }.items():
        choices = decide(
            belief, {"actions": {"a": {"cost": text}}, "risk": {"tail": 0.1, "weight": 1}}
        )
        assert choices["tail_cost"][0] == pytest.approx(worst(cost, 0.1), rel=5e-3, abs=1e-3)


@every_belief
@pytest.mark.parametrize("weight", [0.1, 0.5, 1])
def test_no_quantity_on_a_grid_is_better(belief, weight):
    y = outcomes(belief)[2::5]
    grid = np.linspace(y[0], y[-1], 201)[:, None]

    def objective(quantity):
        costs = np.maximum(4 * (y - quantity), quantity - y)
        return (1 - weight) * costs.mean(axis=-1) + weight * worst(costs, 0.05)

    searched = {"cost": "max(4 * (outcome - quantity), quantity - outcome)"}
    for quantity in {"under": 4, "over": 1}, searched:
        choice = decide(belief, {"quantity": quantity, "risk": {"tail": 0.05, "weight": weight}})
        best, mean, tail = choice.iloc[0][["quantity", "expected_cost", "tail_cost"]]
        assert objective(best) <= objective(grid).min() * 1.001
        assert mean + weight * (tail - mean) == pytest.approx(objective(best), rel=0.01)


def test_steps_bounds_and_the_pure_cvar_newsvendor():
    risk, demand = {"tail": 0.1, "weight": 1}, stats.gamma(3, scale=10)
    # Gotoh and Takano's closed form.
    best = 0.2 * demand.ppf(0.08) + 0.8 * demand.ppf(0.98)
    for bounds, expected in ({}, best), ({"max": 50}, 50), ({"step": 25}, 50 if best < 60 else 75):
        choice = decide(demand, {"quantity": {"under": 4, "over": 1, **bounds}, "risk": risk})
        assert choice["quantity"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ({"risk": {"tail": 0.05}}, "both tail and weight"),
        ({"risk": {"tail": 0, "weight": 1}}, "above 0"),
        ({"risk": {"tail": 5, "weight": 1}}, "from 0 to 1"),
        ({"risk": {"tail": 0.1, "wieght": 1}}, "Did you mean 'weight'"),
    ],
)
def test_a_faulty_risk_is_refused(statement, message):
    with pytest.raises(CostsError, match=message):
        Costs(statement)
