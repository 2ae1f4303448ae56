"""Partly pooled levels, and what is said of a level that training lacked."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from prudent import Classifier, Regressor
from prudent.numerics.mixed import fit_events, fit_numbers


def schools(seed, count=40, pupils=15):
    rng = np.random.default_rng(seed)
    school, x = rng.integers(count, size=count * pupils), rng.normal(size=count * pupils)
    y = x + rng.normal(0, 1.5, count)[school] + rng.normal(size=len(x))
    return pd.DataFrame({"school": [f"s{seed}_{each}" for each in school], "x": x}), y, school


def test_the_mixed_model_is_that_of_dense_reml():
    X, y, school = schools(0, 12, 8)
    design, indicators = np.c_[np.ones(len(y)), X["x"]], np.eye(12)[school]

    def projection(logs):
        covariance = np.exp(logs[0]) * indicators @ indicators.T + np.exp(logs[1]) * np.eye(len(y))
        inverse = np.linalg.inv(covariance)
        gram = design.T @ inverse @ design
        volume = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(gram)[1]
        return inverse - inverse @ design @ np.linalg.solve(gram, design.T @ inverse), volume

    logs = minimize(lambda logs: y @ projection(logs)[0] @ y + projection(logs)[1], [0, 0]).x
    between, residual = np.exp(logs[0]), projection(logs)[0]
    covariance = between * np.eye(12) - between**2 * indicators.T @ residual @ indicators
    found = fit_numbers(design[:, 1:], school, 12, y, np.ones(len(y)))
    assert [found.between, found.within] == pytest.approx(np.exp(logs), rel=0.01)
    assert found.effects == pytest.approx(between * indicators.T @ residual @ y, abs=0.01)
    assert found.errors() == pytest.approx(np.diag(covariance) ** 0.5, rel=0.01)
    contrast = covariance[0, 0] + covariance[5, 5] - 2 * covariance[0, 5]
    assert found.errors(0)[5] == pytest.approx(contrast**0.5, rel=0.01)


def test_intervals_for_log_odds_hold():
    rng = np.random.default_rng(0)
    site, x, effects = rng.integers(200, size=12_000), rng.normal(size=12_000), rng.normal(size=200)
    y = (rng.random(len(x)) < expit(x - 1 + 0.6 * effects[site])).astype(float)
    found = fit_events(x[:, None], site, 200, y, np.ones(len(y)))
    assert found.between**0.5 == pytest.approx(0.6 * effects.std(), rel=0.12)
    assert 0.91 <= np.mean(np.abs(found.effects - 0.6 * effects) < 1.96 * found.errors()) <= 0.99


@pytest.mark.parametrize("grouped", [False, True])
def test_intervals_hold_in_new_schools(grouped):
    X, y, _ = schools(0)
    model = Regressor(members=["linear"]).fit(X, y, groups=X["school"] if grouped else None)
    new, outcomes, _ = schools(1, 400, 3)
    low, high = model.predict_dist(new).interval(0.9)
    assert 0.85 <= np.mean((low <= outcomes) & (outcomes <= high)) <= 0.95
    assert model.levels_[0].correlation[0] == pytest.approx(1.5**2 / (1 + 1.5**2), abs=0.12)


@pytest.mark.parametrize("estimator", [Regressor, Classifier])
def test_a_new_level_is_the_most_uncertain(estimator):
    X, y, _ = schools(0, 20, 30)
    model = estimator(members=["linear"]).fit(X, y if estimator is Regressor else y > 0)
    doubt = model.uncertainty(pd.DataFrame({"school": [*X["school"].unique(), "new"], "x": 0.0}))
    assert doubt["limited_data"].argmax() == 20


def test_rare_events_at_a_few_sites_give_finite_effects():
    site = np.arange(3000) % 100
    y = ((site < 2) & (np.arange(3000) < 2400)).astype(float)
    found = fit_events(np.empty((3000, 0)), site, 100, y, np.ones(3000))
    chances = expit(found.fitted)
    # At the mode, each level's residuals balance its prior.
    assert np.bincount(site, y - chances) == pytest.approx(found.effects / found.between, abs=0.05)
    assert chances.sum() == pytest.approx(y.sum(), rel=0.05)
    assert np.abs(found.effects).max() < 12
