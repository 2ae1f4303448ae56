import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from prudent.decisions import Costs, decide, expected_costs, perfect_information_value
from prudent.distributions import (
    Categorical,
    Discrete,
    Mixture,
    NegativeBinomial,
    Normal,
    PointMass,
    Poisson,
    QuantileTable,
    Rounded,
    StudentT,
)
from prudent.errors import CostsError

TABLE = QuantileTable([0.05, 0.3, 0.5, 0.55, 0.95], [[1, 2, 3, 9, 12]], lower=0)
BELIEFS = {
    "normal": Normal(5, 2),
    "student": StudentT(4, 5, 2),
    "far branches": Mixture([0.3, 0.7], [Normal(-20, 0.1), Normal(30, 3)]),
    "table": TABLE,
    "zero-inflated": Mixture([0.4, 0.6], [PointMass(0), TABLE]),
    "rounded": Rounded(TABLE),
    "poisson": Poisson(3.5),
    "wide counts": NegativeBinomial(60, 3),
}
every_belief = pytest.mark.parametrize("belief", BELIEFS.values(), ids=BELIEFS)


def mean_of(formula, belief, **columns):
    data = pd.DataFrame(columns) if columns else None
    rows = np.zeros(1 if data is None else len(data), int)
    return expected_costs(belief[rows], Costs({"actions": {"go": {"cost": formula}}}), data)[:, 0]


def best(belief, **quantity):
    return tuple(decide(belief, Costs({"quantity": quantity})).iloc[0, :2])


@every_belief
def test_a_rare_large_loss_counts_in_full(belief):
    t = belief.quantiles([1e-7, 0.01, 0.5, 0.9, 0.99, 0.9999, 1 - 1e-9])[0]
    t = np.r_[t, t + 0.37]
    for formula, truth in [
        ("1000 * (outcome > t)", 1000 * belief.sf(t)),
        ("outcome / 10 >= t / 10", belief.sf(t) + belief.mass(t)),
        ("outcome < t", belief.cdf(t) - belief.mass(t)),
        ("outcome == t", belief.mass(t)),
        ("t < outcome <= t + 0.01", belief.sf(t) - belief.sf(t + 0.01)),
        ("(outcome - t) ** 3 > 8", belief.sf(t + 2)),
        ("outcome * (outcome > t)", belief.partial_mean(t) + t * belief.sf(t)),
    ]:
        assert mean_of(formula, belief, t=t) == pytest.approx(truth, rel=1e-4, abs=1e-15), formula


@pytest.mark.parametrize(
    ("belief", "peer"), [(Normal(5, 2), stats.norm(5, 2)), (StudentT(6, 5, 2), stats.t(6, 5, 2))]
)
def test_a_curved_loss_in_the_tail_matches_quadrature(belief, peer):
    for t in peer.isf([0.5, 1e-2, 1e-4, 1e-7]):
        for power in 0.5, 2:
            truth = integrate.quad(
                lambda x, t=t, power=power: x**power * peer.pdf(t + x), 0, np.inf, epsabs=0
            )[0]
            found = mean_of(f"max(outcome - t, 0) ** {power}", belief, t=[t])
            assert found == pytest.approx(truth, rel=0.02, abs=0)


def test_pay_one_or_risk_a_thousand():
    risk = {"cost": f"1000 * (outcome > {stats.norm.isf(0.01)})"}
    row = decide(Normal(0, 1), Costs({"actions": {"risk": risk, "pay": {"cost": 1}}})).iloc[0]
    assert (row["action"], row["cost_risk"]) == ("pay", pytest.approx(10))


LOSSES = {
    "abs(quantity - outcome) ** 0.5": lambda q, y: np.abs(q - y) ** 0.5,
    "abs(quantity - outcome) ** 1.5": lambda q, y: np.abs(q - y) ** 1.5,
    "abs(quantity - outcome) > 1": lambda q, y: np.abs(q - y) > 1,
    "min((quantity - outcome) ** 2, 4)": lambda q, y: np.minimum((q - y) ** 2, 4),
    "abs(quantity) + 90 * (outcome > quantity)": lambda q, y: np.abs(q) + 90 * (y > q),
    "abs(quantity / 3 - outcome) + (quantity > 9)": lambda q, y: np.abs(q / 3 - y) + (q > 9),
}


@every_belief
@pytest.mark.parametrize("loss", LOSSES)
def test_the_search_finds_the_global_minimum(belief, loss):
    outcomes = belief.quantiles((np.arange(4000) + 0.5) / 4000)[0]
    outcomes, counts = np.unique(outcomes, return_counts=True)

    def cost(quantities):
        return LOSSES[loss](np.atleast_1d(quantities)[:, None], outcomes) @ counts / 4000

    for bounds, grid in [
        ({}, np.arange(-30, 170, 0.5)),
        ({"min": 1.5, "max": 40, "step": 2}, np.arange(1.5, 40, 2)),
        ({"step": 1}, np.arange(-30, 170)),
    ]:
        quantity, claimed = best(belief, cost=loss, **bounds)
        assert not bounds or quantity in grid
        assert cost(quantity) <= cost(grid).min() * 1.002 + 5e-4
        assert claimed == pytest.approx(cost(quantity)[0], rel=0.01)


@pytest.mark.parametrize(
    "loss",
    [
        "abs(quantity - outcome) ** 0.5",
        "abs(quantity - outcome) ** 1.5",
        "min((quantity - outcome) ** 2, 4)",
        "abs(quantity - outcome) + 20 * (outcome > quantity + 2)",
        "abs(quantity - outcome) + 20 * (outcome >= quantity + 0.5)",
    ],
)
def test_counts_give_a_valley_at_each_whole_number_and_the_deepest_is_found(loss):
    rates, costs = np.geomspace(0.3, 150, 120), Costs({"quantity": {"cost": loss}})
    outcomes, grid = np.arange(260.0), np.arange(0, 200, 0.125)
    masses = stats.poisson.pmf(outcomes[:, None], rates)

    def cost(quantities):
        return costs.quantity.loss({}, quantity=quantities[:, None], outcome=outcomes) @ masses

    found = np.diag(cost(decide(Poisson(rates), costs)["quantity"].to_numpy()))
    assert (found <= 1.002 * cost(np.r_[grid, grid + 1e-6]).min(axis=0)).all()


@every_belief
def test_closed_forms_agree_with_the_search(belief):
    pinball = "4 * max(outcome - quantity, 0) + max(quantity - outcome, 0)"
    assert best(belief, under=4, over=1)[0] == belief.ppf(0.8)[0]
    assert best(belief, loss="pinball", level=0.8)[1] * 5 == pytest.approx(
        best(belief, under=4, over=1)[1]
    )
    for bounds in {}, {"step": 0.7}, {"max": 2.2}:
        closed = best(belief, under=4, over=1, **bounds)[1]
        assert closed == pytest.approx(best(belief, cost=pinball, **bounds)[1], rel=1e-3)
        searched = best(belief, cost="1 * (quantity - outcome) ** 2", **bounds)[1]
        assert best(belief, loss="squared", **bounds)[1] == pytest.approx(searched, rel=5e-3)


def test_each_row_has_its_own_costs_and_bounds():
    rows = pd.DataFrame({"price": [1, 9, 9], "room": [99, 99, 10.35]})
    costs = Costs({"quantity": {"under": "price", "over": 1, "max": "room", "step": 0.1}})
    assert list(decide(Normal([10] * 3, 1), costs, rows)["quantity"]) == [10, 11.3, 10.3]


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-9), (0, 1e9)])
def test_origin_and_units_do_not_matter(origin, unit):
    belief = Mixture(
        [0.4, 0.6], [Normal(origin + unit, 0.3 * unit), Normal(origin + 3 * unit, unit)]
    )
    quantity, _ = best(belief, loss="minkowski", power=0.5)
    assert (quantity - origin) / unit == pytest.approx(1.275, abs=2e-3)


def test_a_row_is_decided_alike_alone_and_among_others():
    belief = Normal(np.linspace(0, 9, 2100), np.linspace(0.1, 3, 2100))
    costs = Costs({"quantity": {"cost": "max(outcome - quantity, 0) ** 2 + abs(quantity)"}})
    together = decide(belief, costs)["quantity"]
    for row in 300, 2099:
        assert decide(belief[row], costs)["quantity"][0] == pytest.approx(together[row], abs=1e-4)


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ({"under": 1, "over": 0}, "min or a max"),
        ({"cost": "outcome - quantity"}, "min or a max"),
        ({"under": -1, "over": 2}, "negative"),
        ({"loss": "absolute", "min": 2, "max": 1}, "above its max"),
        ({"loss": "absolute", "step": 0}, "above zero"),
        ({"cost": "abs(quantity - log(outcome))"}, "not finite"),
    ],
)
def test_a_loss_with_no_minimum_is_refused(quantity, message):
    with pytest.raises(CostsError, match=message):
        best(Normal(0, 1), **quantity)


def test_the_value_of_perfect_information():
    def worth(belief, statement):
        return perfect_information_value(belief, Costs(statement))[0]

    actions = {"run": {"cost": {"ok": 0, "worn": 20}}, "stop": {"cost": 1}}
    assert worth(Categorical([0.7, 0.3], ["ok", "worn"]), {"actions": actions}) == pytest.approx(
        0.7
    )
    actions = {"risk": {"cost": "10 * (outcome > 0)"}, "pay": {"cost": 1}}
    assert worth(Normal(0, 1), {"actions": actions}) == pytest.approx(0.5)
    assert worth(Normal(0, 2), {}) == pytest.approx(4)
    # Never going below zero costs max(-y, 0) even to one who knows y.
    floored = {"quantity": {"loss": "absolute", "min": 0}}
    assert worth(Normal(0, 1), floored) == pytest.approx(stats.norm.pdf(0), rel=1e-3)


def test_a_curved_loss_is_summed_exactly_over_a_few_values():
    values = np.array([1, 2, 5, 10, 50, 100.0])
    chances = np.random.default_rng(0).dirichlet(np.full(6, 0.6), 60)
    found = expected_costs(Discrete(values, chances), {"actions": {"a": {"cost": "exp(-outcome)"}}})
    assert found[:, 0] == pytest.approx(chances @ np.exp(-values), rel=1e-6)
