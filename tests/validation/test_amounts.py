"""The interval of a cost, a saving or an effect."""

import numpy as np
import pytest
from scipy import stats

from prudent.validation.estimates import amount_estimate, mean_estimate

DRAWS = {
    "gaussian": (lambda rng, size: rng.normal(size=size), 0.0),
    "lognormal": (lambda rng, size: rng.lognormal(0, 2, size), np.exp(2)),
    "rare": (lambda rng, size: 100.0 * (rng.random(size) < 0.008), 0.8),
}


@pytest.mark.parametrize(("name", "most"), [("gaussian", 0.985), ("lognormal", 1), ("rare", 1)])
def test_intervals_hold_whatever_the_tail(name, most):
    (draw, truth), rng = DRAWS[name], np.random.default_rng(0)
    possible = draw(rng, (10, 200))
    found = [amount_estimate(draw(rng, 200), possible=possible) for _ in range(250)]
    assert 0.93 <= np.mean([each.lower <= truth <= each.upper for each in found]) <= most
    if name == "gaussian":
        assert np.mean([each.upper - each.lower for each in found]) < 1.12 * 3.92 / np.sqrt(200)


@pytest.mark.parametrize("events", [0, 30])
def test_a_rare_event_gets_about_jeffreys_upper_end(events):
    values = 1.0 * (np.arange(2000) < events)
    found = amount_estimate(values, possible=np.array([[0.0], [1.0]]) * np.ones(2000))
    jeffreys = stats.beta.ppf(0.975, events + 0.5, 2000 - events)
    assert jeffreys * 0.98 < found.upper < jeffreys * 1.05


def test_the_bootstrap_end_is_that_of_drawn_weights():
    rng = np.random.default_rng(0)
    values = rng.normal(size=60)
    found = amount_estimate(values, possible=np.full((1, 60), 12.0))
    drawn = rng.dirichlet(np.r_[np.ones(60), 0.5], 20_000) @ np.r_[values, 12]
    # Less what a Gaussian's most extreme value, about 3.2 deviations out, would have added.
    usual = rng.dirichlet(np.r_[np.ones(60), 0.5], 20_000) @ np.r_[stats.zscore(values), 3.2]
    allowance = np.quantile(usual, 0.975) * values.std() - 1.96 * stats.sem(values)
    assert found.upper == pytest.approx(np.quantile(drawn, 0.975) - allowance, abs=0.02)


def test_shocks_shared_by_groups_and_by_periods_both_count():
    rng = np.random.default_rng(0)
    group, period = np.indices((200, 200)).reshape(2, -1)
    values = rng.normal(size=200)[group] + rng.normal(size=200)[period]
    found = amount_estimate(values, None, group, crossed=period)
    assert found.standard_error == pytest.approx(0.1, rel=0.08)
    assert mean_estimate(values, None, group).standard_error < 0.08


def test_a_few_periods_that_share_no_shock_cost_no_degrees_of_freedom():
    group, period = np.indices((400, 4)).reshape(2, -1)
    values = np.random.default_rng(0).normal(size=(400, 4))
    values = (values - values.mean(axis=0)).ravel()
    found = amount_estimate(values, None, period, crossed=group)
    # Student's factor for four periods would be 3.18.
    assert found.upper / found.standard_error == pytest.approx(1.97, abs=0.1)


def test_too_few_rows_or_periods_get_no_interval():
    values = np.arange(90.0)
    for found in amount_estimate(values[:9]), amount_estimate(values, None, np.arange(90) % 3):
        assert (found.lower, found.upper) == (-np.inf, np.inf)
    assert np.isfinite(amount_estimate(values[:10]).upper)


def test_a_rare_loss_does_not_pass_for_a_skewed_shock():
    values = 100.0 * (np.random.default_rng(0).random(4800) < 0.01)
    found = amount_estimate(values, blocks=np.arange(4800) % 12)
    # Student's end is 2.2 standard errors out. With the rows' own skewness it would be over 5.
    assert 2.2 < (found.upper - found.value) / found.standard_error < 3.6
