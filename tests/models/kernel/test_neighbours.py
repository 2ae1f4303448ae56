import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from prudent.models import NeighboursClassifier, NeighboursRegressor


def test_one_column_equals_scikit_learn():
    rng = np.random.default_rng(0)
    X, new, y = rng.random((80, 1)), rng.random((30, 1)), rng.normal(size=80)
    expected = KNeighborsRegressor(5).fit(X, y).predict(new)
    assert_allclose(NeighboursRegressor(5).fit(X, y).predict(new), expected)
    expected = KNeighborsClassifier(5).fit(X, y > 0).predict(new)
    assert_array_equal(NeighboursClassifier(5).fit(X, y > 0).predict(new), expected)


def test_noisier_targets_get_more_neighbours():
    rng = np.random.default_rng(0)
    X, noise = rng.random((400, 1)), rng.normal(size=400)
    clean, noisy = (NeighboursRegressor().fit(X, np.sin(9 * X[:, 0]) + s * noise) for s in (0, 1))
    assert clean.neighbours_ <= 3
    assert noisy.neighbours_ >= 14


def test_idle_columns_do_little_harm_and_intervals_cover():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 12))
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=2500)
    model = NeighboursRegressor().fit(X[:1500], y[:1500])
    lower, upper = model.predict_dist(X[1500:]).interval(0.9)
    assert model.score(X[1500:], y[1500:]) > 0.8
    assert 0.86 < np.mean((lower < y[1500:]) & (y[1500:] < upper)) < 0.94


def test_ties_do_not_favour_the_first_rows():
    model = NeighboursClassifier(60).fit(np.zeros((400, 1)), np.arange(400) >= 200)
    assert_allclose(model.predict_proba([[0.0]]), 0.5, atol=0.2)
