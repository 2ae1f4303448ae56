"""Factor analysis agrees with scikit-learn and the full Gaussian, and finds what was planted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import decomposition

import prudent
from prudent import PrudentError
from prudent.models import PCA, FactorAnalysis, GaussianMixture, KernelDensity, KMeans, Novelty

NOISE = np.linspace(0.3, 1.5, 10)


def planted(rows, factors, gaps=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, 10))
    X += NOISE * rng.normal(size=X.shape) + np.arange(10)
    return np.where(rng.random(X.shape) < gaps, np.nan, X)


def covariance(model):
    return model.components_.T @ model.components_ + np.diag(model.noise_variance_)


def test_reaches_the_likelihood_of_scikit_learn():
    X = planted(500, 2)
    ours = FactorAnalysis(2).fit(X)
    peer = decomposition.FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(X)
    assert ours.score(X) == pytest.approx(peer.score(X), abs=1e-3)
    assert_allclose(covariance(ours), peer.get_covariance(), atol=0.01)


def test_gaps_are_integrated_out():
    X = planted(400, 2, gaps=0.3)
    X[0] = np.nan
    model = FactorAnalysis(2).fit(X)
    full, densities, scores = covariance(model), model.score_samples(X), model.transform(X)
    assert (densities[0], *scores[0]) == (0, 0, 0)
    for row in range(1, 20):
        seen = ~np.isnan(X[row])
        block, offset = full[np.ix_(seen, seen)], (X[row] - model.mean_)[seen]
        assert densities[row] == pytest.approx(multivariate_normal(cov=block).logpdf(offset))
        assert_allclose(scores[row], model.components_[:, seen] @ np.linalg.solve(block, offset))


def test_gaps_that_depend_on_other_columns_bias_nothing():
    whole = planted(4000, 1)
    X = whole.copy()
    X[X[:, 0] > 0, 5:] = np.nan
    model = FactorAnalysis(1).fit(X)
    assert np.abs(np.nanmean(X, axis=0) - whole.mean(axis=0)).max() > 0.3
    assert_allclose(model.mean_, whole.mean(axis=0), atol=0.1)
    assert_allclose(np.sqrt(model.noise_variance_), NOISE, rtol=0.1)


@pytest.mark.parametrize(("factors", "gaps"), [(0, 0), (1, 0), (3, 0), (3, 0.2)])
def test_chooses_the_count_on_held_out_rows(factors, gaps):
    model = FactorAnalysis().fit(planted(500, factors, gaps))
    assert (model.dimension_, model.n_components_) == (factors, max(factors, 1))


def test_units_do_not_matter_and_a_weight_is_repetition():
    X, units = planted(200, 2, gaps=0.1), np.geomspace(1e-4, 1e4, 10)
    plain = FactorAnalysis(2).fit(X)
    assert_allclose(FactorAnalysis(2).fit_transform(X * units), plain.transform(X), atol=1e-6)
    weights = np.arange(200) % 3
    weighted = FactorAnalysis(2).fit(X, sample_weight=weights)
    repeated = FactorAnalysis(2).fit(X.repeat(weights, axis=0))
    assert_allclose(covariance(weighted), covariance(repeated), atol=1e-6)


def test_a_frame_is_sampled_saved_and_loaded(tmp_path):
    table = pd.DataFrame(planted(300, 2, gaps=0.1)).add_prefix("q")
    table = table.assign(kind=["a", "a", "b"] * 100, constant=5.0)
    prudent.save(model := FactorAnalysis(2).fit(table), tmp_path / "factors.prudent")
    loaded = prudent.load(tmp_path / "factors.prudent")
    assert_allclose(loaded.score_samples(table), model.score_samples(table))
    assert list(loaded.loadings_.index) == list(table.columns.drop("kind"))
    drawn = loaded.sample(20_000, rng=0)
    assert_allclose(drawn.filter(like="q").cov(), covariance(model)[:10, :10], atol=0.2)
    assert (drawn["kind"] == "b").mean() == pytest.approx(1 / 3, abs=0.02)
    assert_allclose(model.inverse_transform([[0, 0]])[0], model.mean_)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (FactorAnalysis(11), "only 10"),
        (FactorAnalysis("two"), "n_components"),
        (KMeans(random_state="a"), "random_state"),
        (KMeans(standardise="no"), "standardise"),
        (PCA(standardise="no"), "standardise"),
        (GaussianMixture(random_state=1.5), "random_state"),
        (KernelDensity("scott"), "bandwidth"),
        (Novelty(random_state=-1), "random_state"),
    ],
)
def test_bad_settings_are_named(model, words):
    with pytest.raises(PrudentError, match=words):
        model.fit(planted(30, 1))


@pytest.mark.parametrize("kind", [PCA, FactorAnalysis])
def test_bad_arguments_are_named(kind):
    model = kind(2).fit(X := planted(30, 1))
    with pytest.raises(PrudentError, match="coordinates"):
        model.inverse_transform(X)
    with pytest.raises(PrudentError, match="rng"):
        model.sample(2, rng="a")
