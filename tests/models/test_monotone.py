"""Constrained models are monotone everywhere, and are the best fits that are."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression

import prudent
from prudent import models
from prudent.features import PolynomialBasis, SplineBasis
from prudent.models.passes import Batches

QUICK = {"rate": 0.3, "most_rounds": 30}
KINDS = {
    "linear": models.BayesianLinearRegressor,
    "linear splines": partial(models.BayesianLinearRegressor, basis=SplineBasis()),
    "splines": models.AdditiveRegressor,
    "boosting": partial(models.BoostingRegressor, **QUICK),
    "smooth boosting": partial(models.BoostingRegressor, random_splits=True, **QUICK),
    "tree": partial(models.TreeRegressor, 8),
    "logistic": models.LogisticClassifier,
    "likeliest logistic": partial(models.LogisticClassifier, 0),
    "logistic splines": models.AdditiveClassifier,
    "class boosting": partial(models.BoostingClassifier, **QUICK),
    "class forest": partial(models.ForestClassifier, 15),
    "class tree": partial(models.TreeClassifier, 8),
}


def table(rng, rows):
    """A wavy rise, a column that goes against its constraint, a flag, gaps and a wild value."""
    X = pd.DataFrame({"wavy": rng.normal(size=rows), "contrary": rng.lognormal(size=rows)})
    X["flag"], X["free"] = rng.random(rows) < 0.4, rng.normal(size=rows)
    X["colour"] = rng.choice(["red", "green", "blue"], rows)
    signal = X["wavy"] + np.sin(4 * X["wavy"]) + np.log(X["contrary"]) * (1 + X["free"]) - X["flag"]
    X.loc[0, "wavy"] = -1e3
    X.loc[1::9, "wavy"] = np.nan
    return X, signal + rng.normal(size=rows)


def fitted(kind, X, y):
    if is_classifier(kind()):
        ways = {"wavy": "good", "contrary": "bad", "flag": "good"}
        return kind(monotone=ways).fit(X, np.where(y > 0, "good", "bad"))
    return kind(monotone={"wavy": "up", "contrary": "down", "flag": "up"}).fit(X, y)


def answer(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict_dist(X).median()


@pytest.mark.parametrize(("seed", "rows"), [(0, 40), (1, 500)])
@pytest.mark.parametrize("name", KINDS)
def test_predictions_go_one_way_whatever_the_other_columns(name, seed, rows, tmp_path):
    X, y = table(rng := np.random.default_rng(seed), rows)
    prudent.save(model := fitted(KINDS[name], X, y), tmp_path / "model")
    others = table(rng, 12)[0].assign(free=[np.nan, 30, -30, *rng.normal(size=9)])
    others.loc[5, "colour"] = "unseen"
    numbers = np.sort([*np.linspace(-4, 12, 300), -1e4, -500, -20, 50, 1e4])
    for column, values in [("wavy", numbers), ("contrary", numbers[::-1]), ("flag", [False, True])]:
        grid = others.loc[others.index.repeat(len(values))].assign(**{column: np.tile(values, 12)})
        found = answer(model, grid).reshape(12, -1)
        assert (np.diff(found) >= -1e-15 * np.abs(found).max()).all()
        if column == "wavy" and rows > 100:
            assert (found[:, -1] > found[:, 0]).mean() > 0.5
    assert_allclose(answer(prudent.load(tmp_path / "model"), X), answer(model, X))


def test_signed_least_squares_equals_scikit_learns():
    X = np.random.default_rng(0).normal(size=(80, 5)).cumsum(axis=1)
    y = X @ [1, -1, 0.5, -0.2, 0.3] + np.sin(99 * X[:, 0])
    ways = {f"x{column}": "up" for column in range(5)}
    model, peer = (
        models.BayesianLinearRegressor(1e-9, monotone=ways),
        LinearRegression(positive=True),
    )
    assert_allclose(model.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-7)
    assert 0 < (model.coef_ == 0).sum() == (peer.coef_ == 0).sum()
    variance = np.mean((y - peer.predict(X)) ** 2)
    assert model.statistics_[0].log_likelihood == pytest.approx(
        -40 * (np.log(2 * np.pi * variance) + 1)
    )
    assert model.noise_**2 == pytest.approx(variance, rel=0.1)


def test_signed_logistic_regression_equals_a_bounded_search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).cumsum(axis=1)
    y = rng.logistic(size=300) < X @ [1, -1, 0.5]
    best = optimize.minimize(
        lambda w: -special.log_expit((2 * y - 1) * (w[0] + X @ w[1:])).sum(),
        np.zeros(4),
        bounds=[(None, None), (0, None), (0, None), (None, 0)],
        tol=1e-13,
    )
    model = models.LogisticClassifier(0, monotone={"x0": True, "x1": True, "x2": False}).fit(X, y)
    assert_allclose([*model.intercept_, *model.coef_[0]], best.x, atol=1e-4)
    assert model.notes_ == []


def test_a_true_constraint_keeps_the_curve_and_holds_in_passes():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (400, 1))
    y = (truth := np.tanh(3 * x[:, 0])) + rng.normal(0, 0.3, 400)
    free, held = models.AdditiveRegressor(), models.AdditiveRegressor(monotone={"x0": "up"})
    errors = [np.std(model.fit(x, y).predict(x) - truth) for model in (held, free)]
    assert errors[0] < 1.2 * errors[1] < 0.1
    whole, batches = held.predict(x), Batches([(x[:99], y[:99], None), (x[99:], y[99:], None)])
    assert_allclose(held.fit_passes(batches).predict(x), whole, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (models.TreeRegressor(monotone={"wavey": "up"}), "Did you mean 'wavy'"),
        (models.TreeRegressor(monotone={"wavy": 1}), "'up', 'down'"),
        (models.TreeRegressor(monotone={"colour": "up"}), "a category column"),
        (models.TreeRegressor(monotone={"day": "up"}), "a date column"),
        (models.TreeRegressor(monotone=["wavy"]), "must be a dict"),
        (models.TreeClassifier(monotone={"wavy": "up"}), "the class that a higher value favours"),
        (
            models.BayesianLinearRegressor(basis=PolynomialBasis(1), monotone={"wavy": "up"}),
            "no basis",
        ),
    ],
)
def test_mistakes_are_named(model, message):
    X, y = table(np.random.default_rng(0), 30)
    with pytest.raises(prudent.PrudentError, match=message):
        model.fit(X.assign(day=pd.date_range("2024", periods=30)), y > 0)


def test_three_classes_have_no_one_way():
    with pytest.raises(prudent.PrudentError, match="needs two classes"):
        models.LogisticClassifier(monotone={"x0": "a"}).fit(np.eye(3), list("abc"))
