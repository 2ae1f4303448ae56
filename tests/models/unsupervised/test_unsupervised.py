"""k-means, mixtures, PCA and kernel density, each against an independent route."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import cluster, decomposition, mixture
from sklearn.metrics import adjusted_rand_score

import prudent
from prudent.models import PCA, GaussianMixture, KernelDensity, KMeans, Novelty

DENSITIES = [GaussianMixture, PCA, KernelDensity]


@pytest.fixture(scope="module")
def penguins(examples):
    return prudent.read_table(examples / "penguins.csv")


@pytest.fixture(scope="module")
def blobs():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [200, 120, 60])
    centres = np.array([[0, 0], [8, 1], [2, 9]])
    return centres[labels] + rng.normal(size=(380, 2)) @ [[1, 0.5], [0, 1]], labels


def test_kmeans_matches_scikit_learn_and_numbers_from_the_largest(blobs):
    X, labels = blobs
    ours = KMeans(3, standardise=False).fit(X)
    assert ours.inertia_ == pytest.approx(
        cluster.KMeans(3, n_init=4, random_state=0).fit(X).inertia_
    )
    assert (ours.labels_ == labels).all()
    assert_allclose(ours.cluster_centers_, [X[labels == code].mean(axis=0) for code in range(3)])
    assert (KMeans(3).fit(X * [1e6, 1e-6] + 1e3).labels_ == labels).all()


@pytest.mark.parametrize(
    ("ours", "theirs"), [("full", "full"), ("shared", "tied"), ("diagonal", "diag")]
)
def test_mixture_matches_scikit_learn(ours, theirs, blobs):
    X, _ = blobs
    model = GaussianMixture(3, covariance=ours).fit(X)
    peer = mixture.GaussianMixture(3, covariance_type=theirs, tol=1e-8, random_state=0).fit(X)
    order = np.argsort(-peer.weights_)
    assert_allclose(model.means_, peer.means_[order], atol=2e-3)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X)[:, order], atol=5e-3)
    assert model.criterion_[0] == pytest.approx(peer.bic(X), abs=0.05)


@pytest.mark.parametrize("rule", ["bic", "held-out"])
@pytest.mark.slow
def test_mixture_chooses_its_count(rule, blobs):
    X, labels = blobs
    assert GaussianMixture(rule).fit(X).n_components_ == 3
    assert GaussianMixture(rule).fit(X[labels == 0]).n_components_ == 1


def test_mixture_finds_the_penguin_species_despite_gaps(penguins):
    X = penguins.filter(regex="_mm$|_g$")
    assert adjusted_rand_score(GaussianMixture().fit(X).predict(X), penguins["species"]) > 0.9


def test_float32_offset():
    X = np.array([[20000], [20001], [20002]], dtype=np.float32)
    assert GaussianMixture(1).fit(X).covariances_.item() == pytest.approx(2 / 3)
    assert PCA(standardise=False).fit(X).explained_variance_.item() == pytest.approx(2 / 3)
    assert KMeans(1, standardise=False).fit(X).inertia_ == pytest.approx(2)


def test_mixture_learns_through_gaps_that_depend_on_another_column():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    X[X[:, 0] > 0.5, 1] = np.nan
    model = GaussianMixture(1).fit(X)
    assert np.nanmean(X[:, 1]) < -0.3
    assert_allclose(model.means_[0], 0, atol=0.06)
    assert_allclose(model.covariances_[0], [[1, 0.8], [0.8, 1]], atol=0.08)


def test_repeated_values_cannot_make_the_likelihood_soar():
    X = np.random.default_rng(0).poisson(2, (400, 1))
    assert GaussianMixture().fit(X).score_samples(X).max() < np.log(np.sqrt(12 / (2 * np.pi)))


@pytest.mark.parametrize("model", [GaussianMixture(2), KernelDensity(0.3)], ids=repr)
def test_density_sums_to_one_and_a_gap_is_integrated_out(model):
    rng = np.random.default_rng(0)
    kind = rng.choice(["a", "b"], 80)
    model.fit(pd.DataFrame({"kind": kind, "size": rng.normal(40 * (kind == "a"), 7)}))
    sizes = np.linspace(-80, 120, 801)

    def density(kind, size):
        return np.exp(model.score_samples(pd.DataFrame({"kind": kind, "size": size})))

    joint = np.array([density(kind, sizes) for kind in ("a", "b", "unseen")])
    assert np.trapezoid(joint.sum(axis=0), sizes) == pytest.approx(1)
    assert_allclose(density(None, sizes), joint.sum(axis=0))
    assert_allclose(density("a", [np.nan]), np.trapezoid(joint[0], sizes))


def test_kernel_density_is_a_mean_of_bumps_with_the_best_left_out_likelihood():
    x = np.random.default_rng(0).gamma(4, 3, 200)
    model = KernelDensity().fit(x[:, None])
    peer = stats.gaussian_kde(x, model.bandwidth_ * x.std() / x.std(ddof=1))
    assert_allclose(model.score_samples([[2], [11], [40]]), peer.logpdf([2, 11, 40]))

    def left_out(width):
        bumps = stats.norm.logpdf(x[:, None], x, width * x.std())
        return special.logsumexp(bumps, b=1 - np.eye(len(x)), axis=1).sum()

    best = max(np.geomspace(0.05, 1, 60), key=left_out)
    assert model.bandwidth_ == pytest.approx(best, rel=0.06)


@pytest.mark.parametrize("shape", [(100, 6), (20, 600)])
def test_pca_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) + rng.normal(size=shape)
    model, peer = PCA(2, standardise=False).fit(X), decomposition.PCA(2, svd_solver="full").fit(X)
    assert_allclose(abs(model.transform(X)), abs(peer.transform(X)), atol=1e-8)
    assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_)
    back = peer.inverse_transform(peer.transform(X))
    assert_allclose(model.inverse_transform(model.transform(X)), back, atol=1e-8)


def test_probabilistic_pca_is_tipping_and_bishops_gaussian():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5))
    variances, axes = np.linalg.eigh(np.cov(X.T, bias=True))
    variances[:3] = variances[:3].mean()
    expected = stats.multivariate_normal(X.mean(axis=0), axes * variances @ axes.T).logpdf(X)
    assert_allclose(PCA(2, standardise=False).fit(X).score_samples(X), expected)


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize(
    ("rows", "columns", "rank", "noise"),
    [(500, 20, 0, 1), (500, 20, 3, 0.5), (5000, 8, 2, 0.3), (40, 600, 3, 1), (200, 6, 2, 0)],
)
def test_pca_finds_the_dimension(rows, columns, rank, noise, standardise):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    X += noise * rng.normal(size=X.shape)
    assert PCA(standardise=standardise).fit(X).dimension_ == rank


def test_rare_gaps_and_levels_do_not_take_over_pca(penguins):
    table = penguins.assign(tag=["rare"] * 2 + ["usual"] * (len(penguins) - 2))
    first = PCA(1).fit_transform(table)[:, 0]
    assert abs(table["flipper_length_mm"].corr(pd.Series(first))) > 0.9


def test_pca_in_parts_equals_pca_at_once(blobs):
    X = blobs[0] + 1e8
    parts = PCA(2).partial_fit(X[:100]).partial_fit(X[100:])
    assert_allclose(parts.transform(X), PCA(2).fit(X).transform(X), atol=1e-6)


@pytest.mark.parametrize("model", [GaussianMixture(1), PCA(1), KernelDensity()], ids=repr)
def test_a_weight_means_repetition(model, blobs):
    X, weights = blobs[0][::10], np.arange(38) % 4
    weighted = model.fit(X, sample_weight=weights).score_samples(X)
    assert_allclose(weighted, model.fit(X.repeat(weights, axis=0)).score_samples(X))


@pytest.mark.parametrize("kind", DENSITIES)
def test_synthetic_rows_resemble_the_table(kind, penguins):
    table = penguins.assign(site=7.5)
    model = kind().fit(table)
    drawn = model.sample(3000, rng=0)
    assert list(drawn.columns) == list(table.columns)
    assert drawn.equals(model.sample(3000, rng=0))
    assert drawn.notna().all(axis=None)
    assert (drawn["site"] == 7.5).all()
    mass = drawn["body_mass_g"]
    assert mass.mean() == pytest.approx(table["body_mass_g"].mean(), rel=0.02)
    assert mass.std() == pytest.approx(table["body_mass_g"].std(), rel=0.15)
    assert mass.corr(drawn["flipper_length_mm"]) > 0.6
    assert mass[drawn["species"] == "Gentoo"].mean() > mass.mean() + 500


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (KMeans(), "distances"),
        (GaussianMixture(3), "predict_proba"),
        (PCA(), "transform"),
        (KernelDensity(), "score_samples"),
        (Novelty(), "p_value"),
    ],
    ids=repr,
)
def test_saved_models_answer_alike_and_match_columns_by_name(model, method, penguins, tmp_path):
    prudent.save(model.fit(penguins), tmp_path / "model.prudent")
    loaded = prudent.load(tmp_path / "model.prudent")
    backwards = penguins[penguins.columns[::-1]]
    assert_allclose(getattr(loaded, method)(backwards), getattr(model, method)(penguins))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KMeans(9), "Ask for fewer"),
        (GaussianMixture(9), "Ask for fewer"),
        (GaussianMixture("heldout"), "Did you mean 'held-out'"),
        (GaussianMixture(covariance="diag"), "Did you mean 'diagonal'"),
        (PCA(3), "only 2 directions"),
        (KernelDensity(0), "above 0"),
    ],
    ids=repr,
)
def test_impossible_settings_are_refused(model, message, blobs):
    with pytest.raises(prudent.PrudentError, match=message):
        model.fit(blobs[0][:5])


@pytest.mark.parametrize("seed", range(4))
def test_mixture_reaches_the_best_known_fit_to_iris(seed, examples):
    X = prudent.read_table(examples / "iris.csv").drop(columns="Species")
    model = GaussianMixture(3, random_state=seed).fit(X)
    assert model.score_samples(X).sum() == pytest.approx(-180.2, abs=0.2)


@pytest.mark.parametrize("model", [GaussianMixture(), PCA()])
@pytest.mark.slow
def test_weights_that_add_up_to_one_draw_a_warning_where_they_matter(model, blobs):
    X = blobs[0][::4]
    with pytest.warns(prudent.PrudentWarning, match="count as only 1"):
        model.fit(X, sample_weight=np.full(len(X), 1 / len(X)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [KMeans(3), KernelDensity(), prudent.models.FactorAnalysis()])
def test_the_scale_of_the_weights_does_not_matter_elsewhere(model, blobs):
    X = blobs[0][::4]
    answer = getattr(model, "score_samples", None) or model.distances
    model.fit(X)
    expected = answer(X)
    model.fit(X, sample_weight=np.full(len(X), 1e-4))
    assert_allclose(answer(X), expected, rtol=1e-6)
