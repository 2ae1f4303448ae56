from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from prudent.errors import PrudentError
from prudent.models import GaussianClassifier, NaiveBayesClassifier
from prudent.models.passes import Batches

KINDS = {
    "naive": NaiveBayesClassifier,
    "shared": GaussianClassifier,
    "per-class": partial(GaussianClassifier, "per-class"),
    "likeliest": partial(GaussianClassifier, "per-class", shrink=False),
    "heavy": partial(GaussianClassifier, "per-class", heavy_tails=True),
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def blobs(rows, columns=3, gaps=0.0):
    rng = np.random.default_rng(0)
    y, mixing = rng.integers(3, size=rows), rng.normal(size=(3, columns, columns))
    X = np.einsum("nij,nj->ni", mixing[y], rng.normal(size=(rows, columns))) + y[:, None]
    return np.where(rng.random(X.shape) < gaps, np.nan, X), y


def test_bearings(textbook):
    table = pd.read_csv(textbook / "bearings200.csv")
    model = GaussianClassifier(shrink=False).fit(table.iloc[:, :1].to_numpy(), table.iloc[:, 1])
    assert_allclose(model.base_rate_, [0.71, 0.29])
    assert_allclose(model.means_.ravel(), [-0.0799, 2.5881], atol=5e-5)
    assert_allclose(model.covariances_, 1.044, atol=5e-4)
    threshold = optimize.brentq(lambda x: model.predict_proba([[x]])[0, 0] - 0.5, 0, 3)
    assert threshold == pytest.approx(1.604, abs=5e-4)


def test_gaps_are_marginalised_as_by_scipy():
    (X, y), new = blobs(300, 4), blobs(30, 4, gaps=0.4)[0]
    model = GaussianClassifier("per-class", shrink=False).fit(X, y)
    for row in new[~np.isnan(new).all(axis=1)]:
        seen = ~np.isnan(row)
        joint = np.log(np.bincount(y) / 300) + [
            stats.multivariate_normal.logpdf(row[seen], own.mean(axis=0), np.cov(own.T, ddof=0))
            for own in (X[y == code][:, seen] for code in range(3))
        ]
        assert_allclose(model.score_samples([row]), special.logsumexp(joint), rtol=1e-5)
        assert_allclose(model.predict_proba([row])[0], special.softmax(joint), atol=1e-5)


@every_kind
def test_a_gap_is_the_integral_over_its_values(kind):
    model, grid = kind().fit(*blobs(60, 2)), np.linspace(-40, 40, 8001)
    density = np.exp(model.score_samples(np.column_stack([np.ones(8001), grid])))
    marginal = np.exp(model.score_samples([[1, np.nan], [np.nan, np.nan]]))
    assert_allclose(marginal, [integrate.trapezoid(density, grid), 1], rtol=1e-6)


def test_fitting_recovers_values_that_are_missing_at_random():
    truth = np.array([[1, 0.8], [0.8, 1]])
    X = np.random.default_rng(0).multivariate_normal([0, 0], truth, 6000)
    X[X[:, 0] > 0.3, 1] = np.nan
    model = GaussianClassifier(shrink=False).fit(X, np.arange(6000) % 2)
    assert_allclose(model.means_, 0, atol=0.06)
    assert_allclose(model.covariances_[0], truth, atol=0.06)


def test_shrinking_pays_where_rows_are_scarce():
    rng = np.random.default_rng(0)
    y = np.arange(1040) % 2
    X = rng.normal(size=(1040, 30)) + 0.5 * y[:, None]
    shrunk, plain = (GaussianClassifier("per-class", s).fit(X[:40], y[:40]) for s in (True, False))
    assert shrunk.score(X[40:], y[40:]) > max(0.8, plain.score(X[40:], y[40:]) + 0.1)


def test_naive_bayes_equals_scikit_learns():
    X, y = blobs(200)
    expected = GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    assert_allclose(NaiveBayesClassifier(1e-12).fit(X, y).predict_proba(X), expected, atol=1e-9)
    codes = np.digitize(X, [0, 1.5])
    words = pd.DataFrame(np.array(["low", "middle", "high"])[codes], columns=list("abc"))
    expected = CategoricalNB(alpha=0.5).fit(codes, y).predict_proba(codes)
    assert_allclose(NaiveBayesClassifier(0.5).fit(words, y).predict_proba(words), expected)


@every_kind
def test_synthetic_rows_resemble_the_table(kind, examples):
    table = pd.read_csv(examples / "penguins.csv")
    X, y = table.drop(columns="species"), table["species"]
    rows, labels = kind().fit(X, y).sample(6000, rng=0)
    assert list(rows.columns) == list(X.columns)
    made, real = rows["body_mass_g"].groupby(labels), X["body_mass_g"].groupby(y)
    assert_allclose(made.mean(), real.mean(), rtol=0.02)
    assert_allclose(made.transform("var").mean(), real.transform("var").mean(), rtol=0.08)
    assert np.mean(rows["island"][labels == "Gentoo"] == "Biscoe") > 0.95


@every_kind
@pytest.mark.parametrize(("offset", "gaps"), [(1e8, 0), (0, 0.1)])
def test_passes_equal_the_fit_in_memory(kind, offset, gaps):
    X, y = blobs(400, gaps=gaps)
    X += offset
    batches = Batches([(X[part], y[part], None) for part in np.split(np.arange(400), [150, 151])])
    streamed, whole = kind().fit_passes(batches), kind().fit(X, y)
    assert_allclose(streamed.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    assert_allclose(streamed.score_samples(X), whole.score_samples(X), 1e-9, 1e-12)


@every_kind
def test_partial_fit_one_class_at_a_time(kind):
    X, y = blobs(300)
    X += 1e8
    model = kind()
    for code in (1, 0, 2):
        model.partial_fit(X[y == code], y[y == code], classes=[0, 1, 2])
        assert np.isfinite(model.predict_proba(X)).all()
    assert_allclose(model.predict_proba(X), kind().fit(X, y).predict_proba(X), atol=1e-9)


def test_a_mistyped_covariance_gets_a_suggestion():
    with pytest.raises(PrudentError, match="Did you mean 'per-class'"):
        GaussianClassifier("per_class").fit(*blobs(20))
