from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import yeojohnson
from sklearn import gaussian_process as peer

import prudent
from prudent.errors import PrudentError
from prudent.models import GaussianProcessRegressor
from prudent.models.kernel.evidence import Evidence, Inputs
from prudent.models.kernel.gaussian_process import Kernel
from prudent.models.kernel.warping import yeo_johnson

X_T, Y_T = np.arange(5.0)[:, None], np.array([1.0, 3, 2, 5, 4])
PROBE = np.array([[-1.0], [0.5], [2.0], [6.0]])


def wavy(rows, columns=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + noise * rng.normal(size=rows)


def test_posterior_and_evidence_equal_scikit_learns():
    (X, y), (new, _) = wavy(120), wavy(20, seed=1)
    model = GaussianProcessRegressor().fit(X, y)
    found, kernels = model.kernel_, peer.kernels
    kernel = found.signal**2 * kernels.Matern(found.length_scales, nu=2.5)
    kernel += kernels.WhiteKernel(found.noise**2)
    other = peer.GaussianProcessRegressor(kernel, optimizer=None, alpha=0).fit(X, y - y.mean())
    mean, std = other.predict(new, return_std=True)
    assert_allclose(model.predict(new), mean + y.mean(), atol=1e-8)
    assert_allclose(model.predict_dist(new).mean(), mean + y.mean(), atol=1e-8)
    assert_allclose(model.predict_dist(new).std(), std, rtol=1e-7)
    assert model.log_evidence_ == pytest.approx(other.log_marginal_likelihood_value_)


def tied_and_warped(rows):
    """Two of four columns share a length scale, and two have powers."""
    X, y = wavy(rows, 4)
    parameters = np.array([0.1, 0.5, 1, 0.0, 1.6, -2])
    return Inputs(X, np.array([0, 1, 1, 2]), np.array([0, 3])), y, parameters


def test_the_warp_is_scipys():
    x, powers = np.linspace(-5, 5, 21), np.array([-3, 0, 0.5, 1, 2, 5])
    expected = np.column_stack([yeojohnson(x, power) for power in powers])
    assert_allclose(yeo_johnson(np.tile(x[:, None], 6), powers), expected)


def test_gradient_equals_finite_differences():
    inputs, y, at = tied_and_warped(110)
    weights = np.random.default_rng(0).uniform(0.5, 2, 110)
    numeric = approx_fprime(at, lambda p: Evidence(inputs, y, weights, p).value, 1e-7)
    assert_allclose(Evidence(inputs, y, weights, at).derivatives()[0], numeric, rtol=1e-4)


def test_information_is_the_textbook_quadratic_form():
    inputs, y, at = tied_and_warped(90)

    def covariance(p):
        pairs = zip(inputs.standard.T, [p[3], 1, 1, p[4]], strict=True)
        X = np.column_stack([yeojohnson(x, power) for x, power in pairs])
        correlations = peer.kernels.Matern(np.exp(p[[0, 1, 1, 2]]), nu=2.5)(X)
        return np.exp(p[6]) * (correlations + np.exp(p[5]) * np.eye(90))

    evidence = Evidence(inputs, y, np.ones(90), at)
    whole = np.append(at, np.log(evidence.variance))
    dual = np.linalg.solve(covariance(whole), y)
    moved = approx_fprime(whole, lambda p: covariance(p) @ dual, 1e-6)
    full = moved.T @ np.linalg.solve(covariance(whole), moved) / 2
    # With the signal variance at its best, what is left is a Schur complement.
    expected = np.linalg.inv(np.linalg.inv(full)[:6, :6])
    assert_allclose(evidence.derivatives()[1], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("length", "ratio", "dtype"), [(0, -5, np.float32), (0, -12, float), (-4, -5, float)]
)
def test_single_precision_serves_only_where_it_agrees_with_double(length, ratio, dtype):
    inputs, y, at = tied_and_warped(300)
    at[0], at[-1] = length, ratio
    exact, quick = (Evidence(inputs, y, np.ones(300), at, exact=each) for each in (True, False))
    assert quick.points.dtype == dtype
    assert quick.value == pytest.approx(exact.value, abs=0.01)
    assert_allclose(quick.derivatives()[0], exact.derivatives()[0], atol=0.02)


def test_a_warp_follows_a_function_that_is_quick_at_one_end(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(400, 2))
    truth = np.sin(3 * np.log(X[:, 0] + 0.3))
    y = truth[:100] + 0.1 * rng.normal(size=100)
    plain, warped = (GaussianProcessRegressor(warp=each).fit(X[:100], y) for each in (False, True))
    errors = [np.abs(each.predict(X[100:]) - truth[100:]).mean() for each in (plain, warped)]
    assert errors[1] < 0.85 * errors[0]
    assert plain.kernel_.powers is None
    assert warped.kernel_.powers[0] < 0
    again = GaussianProcessRegressor(warped.kernel_, tune=False).fit(X[:100], y)
    assert_allclose(again.predict(X), warped.predict(X))
    assert again.log_evidence_ == pytest.approx(warped.log_evidence_)
    prudent.save(warped, tmp_path / "model.prudent")
    assert_allclose(prudent.load(tmp_path / "model.prudent").predict(X), warped.predict(X))
    with pytest.raises(PrudentError, match="powers"):
        replace(warped.kernel_, powers=np.ones(3))


def test_a_categorys_levels_share_a_length_scale():
    X, y = wavy(120)
    shops = np.array(list("abc"))[np.arange(120) % 3]
    table = pd.DataFrame({"x": X[:, 0], "shop": shops, "z": X[:, 1]})
    kernel = GaussianProcessRegressor(warp=True).fit(table, y + (shops == "a")).kernel_
    assert len(kernel.length_scales) == 5
    assert len(set(kernel.length_scales)) == 3
    assert (kernel.powers == 1).tolist() == [False, True, True, True, False]


def test_finds_the_noise_and_the_columns_that_matter():
    kernel = GaussianProcessRegressor().fit(*wavy(320, columns=6)).kernel_
    assert kernel.noise == pytest.approx(0.1, rel=0.2)
    assert kernel.length_scales[2:].min() > 5 * kernel.length_scales[:2].max()


@pytest.mark.parametrize(("offset", "stretch", "unit"), [(1e6, 1, 1), (0, 1e-4, 1), (0, 1, 1000)])
def test_origin_and_units_do_not_matter(offset, stretch, unit):
    plain = GaussianProcessRegressor().fit(X_T, Y_T).predict_dist(PROBE)
    model = GaussianProcessRegressor().fit(X_T * stretch + offset, Y_T * unit)
    moved = model.predict_dist(PROBE * stretch + offset)
    assert_allclose(moved.quantiles([0.1, 0.9]), plain.quantiles([0.1, 0.9]) * unit, rtol=1e-6)


def test_weights_mean_repetition():
    weights = np.array([1, 3, 0, 2, 1])
    weighted = GaussianProcessRegressor().fit(X_T, Y_T, weights)
    repeated = GaussianProcessRegressor().fit(X_T.repeat(weights, axis=0), Y_T.repeat(weights))
    assert_allclose(weighted.predict(PROBE), repeated.predict(PROBE))
    assert_allclose(weighted.predict_dist(PROBE).var(), repeated.predict_dist(PROBE).var())
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)


def test_copies_of_rows_do_not_prove_that_there_is_no_noise():
    X, y = wavy(100, noise=0.3)
    model = GaussianProcessRegressor().fit(np.vstack([X, X]), np.tile(y, 2))
    assert model.kernel_.noise == pytest.approx(0.3, rel=0.3)


def test_no_noise():
    x = np.linspace(0, 1, 20)
    belief = GaussianProcessRegressor().fit(x[:, None], 2 * x).predict_dist([[0.5]])
    assert belief.mean() == pytest.approx(1, abs=1e-5)
    assert 0 < belief.var()[0] < 1e-6


def test_wide_noise_is_not_overfitted():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1040, 200)), rng.normal(size=1040)
    lower, upper = GaussianProcessRegressor().fit(X[:40], y[:40]).predict_dist(X[40:]).interval(0.9)
    assert np.mean((lower < y[40:]) & (y[40:] < upper)) > 0.8


def test_wild_inputs_do_not_flatten_the_rest():
    (X, y), (new, truth) = wavy(150), wavy(100, noise=0, seed=1)
    X[:3, 0] = 1e12
    assert np.median(abs(GaussianProcessRegressor().fit(X, y).predict(new) - truth)) < 0.1


@pytest.mark.parametrize("noise", [0.2, 0.0])
def test_inducing_points_come_close_to_the_exact_posterior(noise):
    (X, y), (new, _) = wavy(900, 2, noise), wavy(200, 2, seed=1)
    exact = GaussianProcessRegressor(tuning_rows=150).fit(X, y)
    sparse = GaussianProcessRegressor(exact.kernel_, tune=False, exact_rows=200, inducing_rows=150)
    sparse.set_params(exact_mean_rows=200).fit(X, y)
    assert len(sparse.points_) <= 150
    assert_allclose(sparse.predict(new), exact.predict(new), atol=0.04)
    if noise:
        assert_allclose(sparse.predict_dist(new).std(), exact.predict_dist(new).std(), rtol=0.08)


def test_conjugate_gradients_recover_a_mean_that_inducing_points_miss(tmp_path):
    (X, y), (new, _) = wavy(500, 4), wavy(200, 4, seed=1)
    kernel = Kernel(np.full(4, 1.5), signal=1.0, noise=0.1)
    exact, coarse, refined = (
        GaussianProcessRegressor(kernel, tune=False, inducing_rows=60, **rows).fit(X, y)
        for rows in ({}, {"exact_rows": 100, "exact_mean_rows": 100}, {"exact_rows": 100})
    )
    assert np.abs(coarse.predict(new) - exact.predict(new)).mean() > 0.2
    assert_allclose(refined.predict(new), exact.predict(new), atol=0.04)
    assert_allclose(refined.doubt(new), coarse.doubt(new))
    prudent.save(refined, tmp_path / "model.prudent")
    loaded = prudent.load(tmp_path / "model.prudent")
    assert_allclose(loaded.predict_dist(new).ppf(0.9), refined.predict_dist(new).ppf(0.9))


def test_a_given_kernel_is_kept_or_improved():
    X, y = wavy(80)
    kernel = Kernel(np.ones(3), signal=1.0, noise=0.5)
    kept = GaussianProcessRegressor(kernel, tune=False).fit(X, y)
    assert kept.kernel_ is kernel
    assert GaussianProcessRegressor(kernel).fit(X, y).log_evidence_ > kept.log_evidence_ + 20
    with pytest.raises(PrudentError, match="3 length scales"):
        GaussianProcessRegressor(kernel).fit(X[:, :2], y)
    with pytest.raises(PrudentError, match="needs a kernel"):
        GaussianProcessRegressor(tune=False).fit(X, y)


def test_function_draws_have_the_posteriors_moments():
    model = GaussianProcessRegressor().fit(X_T, Y_T)
    draws, belief = model.sample_means(PROBE, 40_000, rng=0), model.predict_dist(PROBE)
    assert_allclose(draws.mean(axis=0), belief.mean(), atol=0.03)
    assert_allclose(draws.var(axis=0) + model.kernel_.noise**2, belief.var(), rtol=0.03)
    assert_allclose(draws.var(axis=0), model.doubt(PROBE), rtol=0.03)
