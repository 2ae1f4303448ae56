from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model

from prudent.features import PolynomialBasis
from prudent.models import QuantileRegressor


def fan(rows, seed=0):
    """Skewed noise that grows with x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, (rows, 1))
    return x, 2 + x[:, 0] * (1 + rng.exponential(size=rows))


def test_least_absolute_deviations_is_the_best_line_through_two_points():
    x, y = fan(25)
    y[3] = 1e9
    lines = [
        np.polyfit(x[pair, 0], y[[*pair]], 1) for pair in map(list, combinations(range(25), 2))
    ]
    best = min(lines, key=lambda line: np.abs(y - np.polyval(line, x[:, 0])).sum())
    model = QuantileRegressor().fit(x, y)
    assert_allclose([*model.coef_, model.intercept_], best)


@pytest.mark.parametrize("level", [0.02, 0.45, 0.9])
def test_weighted_lines_equal_scikit_learns_at_any_origin_and_unit(level):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150, 3)), rng.uniform(0.5, 3, 150)
    y = X[:, 0] + rng.standard_t(2, 150)
    peer = linear_model.QuantileRegressor(quantile=level, alpha=0).fit(X, y, weights)
    moved = np.c_[X * [1e-6, 1, 1e6] + [0, 1e6, 0], np.ones(150), X[:, 0]]
    model = QuantileRegressor(level).fit(moved, 1e-5 * y + 7, weights)
    assert_allclose(model.predict(moved), 1e-5 * peer.predict(X) + 7, rtol=0, atol=1e-11)
    assert_allclose(model.predict_dist(moved).ppf(level), model.predict(moved))


def test_the_distribution_follows_skew_and_spread_and_never_crosses():
    model = QuantileRegressor(0.9).fit(*fan(1500))
    levels, new = np.array([0.1, 0.5, 0.9, 0.99]), np.array([[1.5], [4.5]])
    truth = 2 + new * (1 + stats.expon.ppf(levels))
    assert_allclose(model.predict_dist(new).quantiles(levels), truth, rtol=0.1)
    assert (np.diff(model.predict_dist([[-9.0], [0.0]]).quantiles(levels)) > 0).all()


def test_standard_errors_are_near_the_asymptotic_ones():
    # The density of y at its upper quartile is 0.25 / x.
    terms = np.c_[np.ones(1001), np.linspace(1, 5, 1001)]
    inverse = np.linalg.inv(terms.T @ (terms * 0.25 / terms[:, 1:]) / 1001)
    variance = 0.75 * 0.25 * inverse @ (terms.T @ terms / 1001) @ inverse / 2000
    table = QuantileRegressor(0.75).fit(*fan(2000)).coefficients()
    assert_allclose(table["standard_error"], np.sqrt(variance.diagonal()), rtol=0.15)


def test_a_curve_through_every_point_says_so_and_stays_unsure():
    x, y = fan(4)
    model = QuantileRegressor(basis=PolynomialBasis(3)).fit(x, y)
    assert_allclose(model.predict(x), y)
    assert "every point" in model.notes_[0]
    assert (model.predict_dist(x).std() > y.std() / 2).all()


@pytest.mark.parametrize("y", [[3.0] * 9, [0, 0, 0, 0, 0, 0, 0, 0, 5.0]])
def test_tied_targets(y):
    model = QuantileRegressor().fit(np.arange(9.0)[:, None] % 3, y)
    assert model.predict([[1.0]]) == pytest.approx(y[0])
    assert np.isfinite(model.coefficients()).all(axis=None)
