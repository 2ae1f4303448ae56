import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import prudent
from prudent.models import BayesianLinearRegressor


@pytest.fixture
def points(textbook):
    return pd.read_csv(textbook / "curve30.csv").to_numpy().T


def test_units_and_origins_only_rescale_the_table(points):
    x, y = points
    plain, moved = prudent.compare_orders(x, y), prudent.compare_orders(7 * x + 1e6, 1000 * y - 4)
    assert_allclose(moved["loo_rms"], 1000 * plain["loo_rms"], rtol=1e-6)
    for name in ("log_likelihood", "log_evidence"):
        assert_allclose(moved[name], plain[name] - 30 * np.log(1000), atol=1e-6)


def test_evidence_is_the_integral_over_g_and_the_noise(points):
    x, y = points[:, :8]
    contrasts = np.linalg.svd(np.ones((1, 8)))[2][1:]
    terms = np.linalg.qr(contrasts @ np.c_[x, x**2])[0]
    log_g, log_variance = np.linspace(-4, 22, 300), np.linspace(-22, 8, 300)
    along, whole = np.sum((terms.T @ contrasts @ y) ** 2), 8 * y.var()
    g, variance = np.exp(log_g)[:, None], np.exp(log_variance)
    null = (2 * np.pi * variance) ** -3.5 * np.exp(-whole / variance / 2)
    density = null / (1 + g) * np.exp(along * g / (1 + g) / variance / 2 * (null > 0))
    prior = stats.invgamma(0.5, scale=4).pdf(g) * g
    ratio = integrate.trapezoid((density * prior).sum(axis=1), log_g) / null.sum()
    evidence = prudent.compare_orders(x, y, 2)["log_evidence"]
    assert evidence[2] - evidence[0] == pytest.approx(np.log(ratio), abs=1e-4)


def test_weights_are_repeats(points):
    x, y = points
    weights = np.arange(30) % 4
    repeated = x.repeat(weights), y.repeat(weights)
    for compare in (prudent.compare_orders, prudent.compare_penalties):
        pd.testing.assert_frame_equal(compare(x, y, sample_weight=weights), compare(*repeated))


def test_orders_that_the_points_cannot_determine_are_blank():
    table = prudent.compare_orders([1, 1, 2, 2, 3, 3], [1, 2, 2, 3, 7, 8], 5)
    assert table.loc[:2].notna().all(axis=None)
    assert table.loc[3:].isna().all(axis=None)


def test_an_exact_polynomial_has_the_most_evidence_at_its_own_order():
    x = np.linspace(0, 1, 50)
    assert prudent.compare_orders(x, 1 + x - x**2)["log_evidence"].idxmax() == 2


def test_gaps_are_left_out_with_a_warning(points):
    x, y = points
    with pytest.warns(prudent.PrudentWarning, match="1 row was left out"):
        table = prudent.compare_orders([*x, None], [*y, 1])
    pd.testing.assert_frame_equal(table, prudent.compare_orders(x, y))


@pytest.mark.parametrize("columns", [3, 30])
def test_penalties_against_refitting(columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(15, columns)), rng.normal(size=15)
    table = prudent.compare_penalties(X, y, [0.1, 10])
    for penalty, row in table.iterrows():
        left_out = cross_val_predict(Ridge(penalty), X, y, cv=LeaveOneOut())
        assert row["loo_rms"] == pytest.approx(np.sqrt(np.mean((left_out - y) ** 2)))


def test_the_penalty_with_most_evidence_is_the_bayesian_models(points):
    x, y = points
    model = BayesianLinearRegressor().fit(x[:, None], y)
    penalties = model.penalty_ * np.array([0.9, 1, 1.1])
    evidence = prudent.compare_penalties(x, y, penalties, standardise=True)["log_evidence"]
    assert evidence.argmax() == 1
    assert evidence.max() == pytest.approx(model.log_evidence_)
