import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

from prudent import models
from prudent.errors import TableError
from prudent.features.coded import Coded
from prudent.models.wide.columns import ColumnClassifier, ColumnRegressor
from prudent.models.wide.ridge import left_out_residuals
from prudent.models.wide.screened import ScreenedRegressor
from prudent.models.wide.sparse import _single_effect


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("columns", [4, 60])
def test_left_out_residuals_are_those_of_refitting(rng, columns):
    X, y, shares = rng.normal(size=(15, columns)), rng.normal(size=15), rng.dirichlet([5] * 15)
    roots, penalty = np.sqrt(shares)[:, None], 0.3
    axes, singular, _ = np.linalg.svd((X - shares @ X) * roots, full_matrices=False)
    axes, singular = axes[:, :14], singular[:14]
    unfitted = penalty / (singular[None] ** 2 + penalty)
    found = left_out_residuals(axes, (y - shares @ y)[:, None] * roots, shares, unfitted)[0]
    for row in range(15):
        rest = np.arange(15) != row
        refit = Ridge(penalty).fit(X[rest], y[rest], shares[rest])
        assert found[0, row] / roots[row] == pytest.approx(y[row] - refit.predict(X[[row]]))


def test_a_single_effect_has_the_posterior_of_bayes_rule(rng):
    unit = rng.normal(size=(30, 6))
    unit /= np.linalg.norm(unit, axis=0)
    y = 4 * unit[:, 2] + rng.normal(size=30)
    effect = _single_effect(unit, y[:, None], 1.0)
    # The chances sum to 1, which tells the shrinkage, and so the prior variance that was chosen.
    kept = (effect.weights[:, 0] / (unit.T @ y)).sum()
    covariances = [np.eye(30) + kept / (1 - kept) * np.outer(x, x) for x in unit.T]
    chances = softmax([stats.multivariate_normal(cov=each).logpdf(y) for each in covariances])
    given = [
        kept / (1 - kept) * x @ np.linalg.solve(covariance, y)
        for x, covariance in zip(unit.T, covariances, strict=True)
    ]
    assert_allclose(effect.weights[:, 0], chances * given, rtol=1e-4)
    assert chances.argmax() == 2


def test_the_sparse_fit_finds_the_few_columns_that_matter(rng):
    X = rng.normal(size=(80, 2000))
    y = 2 * X[:, 5] - 1.5 * X[:, 900] + X[:, 1500] + 0.3 * rng.normal(size=80)
    effects = ColumnRegressor("sparse").fit(X, y).weights_[:, 0] * y.std()
    assert_allclose(effects[[5, 900, 1500]], [2, -1.5, 1], rtol=0.25)
    assert np.abs(np.delete(effects, [5, 900, 1500])).max() < 0.05


@pytest.mark.parametrize("method", ["ridge", "unscaled-ridge", "sparse"])
def test_columns_of_noise_give_all_but_constant_predictions(rng, method):
    X, y = rng.normal(size=(260, 1000)), rng.normal(size=60)
    assert ColumnRegressor(method).fit(X[:60], y).predict(X[60:]).std() < 0.2


def test_least_squares_on_many_rows_is_linear_discriminant_analysis(rng):
    y = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(3, 5))[y] + rng.normal(size=(3000, 5))
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert np.abs(ColumnClassifier("ridge").fit(X, y).predict_proba(X) - expected).mean() < 0.005


def test_softmax_matches_tuned_logistic_regression(rng):
    y = np.arange(1200) % 12
    X = 0.5 * rng.normal(size=(12, 30))[y] + rng.normal(size=(1200, 30))
    ours = ColumnClassifier("softmax").fit(X[:240], y[:240])
    peers = [LogisticRegression(C=c).fit(X[:240], y[:240]) for c in (0.03, 0.1, 0.3, 1, 3)]
    own, *others = (log_loss(y[240:], each.predict_proba(X[240:])) for each in (ours, *peers))
    assert own < 1.03 * min(others)


@pytest.mark.parametrize("method", ["ridge", "sparse", "softmax"])
def test_a_column_cannot_act_against_its_constraint(rng, method):
    X = rng.normal(size=(80, 150))
    y = 1 * (X[:, 0] + X[:, 1] > 0)
    model = ColumnClassifier(method, monotone={"x0": 1, "x1": 0}).fit(X, y)
    before, along, against = (model.predict_proba(X + step)[:, 1] for step in (0, *np.eye(2, 150)))
    assert (along >= before).all()
    assert along.mean() > before.mean() + 0.01
    assert_allclose(against, before)


def test_screening_keeps_a_category_and_a_column_that_acts_by_its_size(rng):
    values, kinds = rng.normal(size=(200, 300)), rng.choice(3, 200)
    X = Coded.of_numbers(values).with_column("kind", kinds, ("a", "b", "c"))
    y = 2 * np.abs(values[:, 100]) + 2 * (kinds == 1)
    model = ScreenedRegressor(models.ForestRegressor(10), 2).fit(X, y)
    assert model.columns_.tolist() == [100, 300]
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    "kind",
    ["BayesianLinearRegressor", "PoissonRegressor", "LogisticClassifier", "GaussianClassifier"],
)
def test_a_model_that_pairs_columns_refuses_too_many(rng, kind):
    with pytest.raises(TableError, match=f"50,001 columns.*limit for {kind} is 50,000"):
        getattr(models, kind)().fit(rng.normal(size=(6, 50_001)), np.arange(6) % 2)


def test_a_model_that_pairs_many_columns_warns_and_goes_on(rng, monkeypatch):
    monkeypatch.setattr("prudent.models.base.MAX_PAIRED_COLUMNS", 5)
    X = rng.normal(size=(40, 6))
    with pytest.warns(UserWarning, match="6 columns.*will be slow"):
        model = models.BayesianLinearRegressor().fit(X, X[:, 0])
    assert model.score(X, X[:, 0]) > 0.99


def test_the_sparse_fit_is_a_ridge_where_no_column_stands_out(rng):
    X = rng.normal(size=(400, 300))
    y = X @ rng.choice([-1, 1], 300)
    sparse, ridge = (ColumnRegressor(m).fit(X[:150], y[:150]) for m in ("sparse", "ridge"))
    assert sparse.score(X[150:], y[150:]) > 0.8 * ridge.score(X[150:], y[150:]) > 0.2
