"""Each linear model against an independent route to the same answer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import linear_model

from prudent import PrudentError, compare_penalties, models
from prudent.features import PolynomialBasis


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(40, 4)) * [1, 5, 0.2, 1] + 3
    return X, X @ [1, 0.2, -3, 0] + rng.normal(size=40)


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def test_least_squares_has_the_classical_intervals(data):
    x, y = data[0][:, 0], data[1]
    model, peer = models.LinearRegressor().fit(pd.DataFrame({"dose": x}), y), stats.linregress(x, y)
    table = model.coefficients(0.9)
    assert list(table.index) == ["intercept", "dose"]
    assert_allclose(table["estimate"], [peer.intercept, peer.slope])
    assert_allclose(table["standard_error"], [peer.intercept_stderr, peer.stderr])
    assert table["upper"]["dose"] == pytest.approx(peer.slope + stats.t(38).ppf(0.95) * peer.stderr)
    spread = peer.stderr * np.sqrt(41 * x.var() + (9 - x.mean()) ** 2)
    expected = stats.t(38, peer.intercept + 9 * peer.slope, spread).ppf(0.9)
    assert model.predict_dist(pd.DataFrame({"dose": [9]})).ppf(0.9) == pytest.approx(expected)


def test_ridge_on_columns_in_very_different_units(data):
    X, y = data[0] * [1e9, 1, 1e-3, 1e4], data[1]
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 1e-6 * np.eye(4), centred.T @ y)
    assert_allclose(models.LinearRegressor(1e-6).fit(X, y).coef_, expected, rtol=1e-9)


def test_collinear_columns_share_their_effect_with_a_note(data):
    X, y = data
    single, twice = (models.LinearRegressor().fit(X[:, kept], y) for kept in ([0], [0, 0]))
    assert_allclose(twice.coef_, single.coef_[0] / 2)
    assert twice.aic_ == pytest.approx(single.aic_)
    assert not single.notes_
    assert "collinear" in " ".join(twice.notes_)


def test_a_polynomial_in_two_inputs_recovers_its_coefficients(rng):
    a, b = rng.uniform(5, 9, (2, 30))
    model = models.PolynomialRegressor(2).fit(pd.DataFrame({"a": a, "b": b}), 1 + a * b - 3 * b**2)
    expected = {"intercept": 1, "a": 0, "b": 0, "a^2": 0, "a b": 1, "b^2": -3}
    assert model.coefficients()["estimate"].to_dict() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("given", [{}, {"prior_precision": 2.0}, {"noise_precision": 0.5}])
def test_tuned_precisions_maximise_the_evidence(data, given):
    X, y = standardised(data[0]), data[1]
    model = models.BayesianLinearRegressor(**given).fit(X, y)

    def evidence(prior_precision, noise_precision):
        # A very wide prior on the constant, rescaled to density 1, stands in for the flat one.
        covariance = X @ X.T / prior_precision + np.eye(40) / noise_precision + 1e6
        density = stats.multivariate_normal(cov=covariance).logpdf(y - y.mean())
        return density + np.log(2 * np.pi * 1e6) / 2

    precision = model.noise_**-2
    tuned = {"prior_precision": model.penalty_ * precision, "noise_precision": precision}
    assert tuned == pytest.approx(tuned | given)
    assert model.log_evidence_ == pytest.approx(evidence(**tuned), abs=1e-6)
    for name in tuned.keys() - given.keys():
        for factor in (0.99, 1.01):
            assert evidence(**tuned | {name: tuned[name] * factor}) < evidence(**tuned)


def test_unknown_noise_gives_the_conjugate_student_t(data):
    X, y = standardised(data[0]), data[1]
    model = models.BayesianLinearRegressor().fit(X, y)
    terms, new = np.c_[np.ones(40), X], np.array([1, 3, -2, 0, 1.0])
    precision = terms.T @ terms + np.diag([0, *[model.penalty_] * 4])
    weights = np.linalg.solve(precision, terms.T @ y)
    variance = (y @ y - weights @ precision @ weights) / 39
    scale = np.sqrt(variance * (1 + new @ np.linalg.solve(precision, new)))
    expected = stats.t(39, new @ weights, scale).ppf(0.95)
    assert model.predict_dist(new[None, 1:]).ppf(0.95) == pytest.approx(expected)


def test_loo_picks_the_penalty_that_ridge_cv_does(data):
    X, y = standardised(data[0]), data[1]
    peer = linear_model.RidgeCV(np.geomspace(0.1, 100, 600)).fit(X, y)
    model = models.BayesianLinearRegressor(select="loo").fit(*data)
    assert model.penalty_ == pytest.approx(peer.alpha_, rel=0.02)


@pytest.mark.parametrize(("effect", "outlier"), [(0.05, 1), (3, 1), (0.05, 300)])
def test_loo_on_a_long_table_agrees_with_ridge_cv(rng, effect, outlier):
    """Here one pass does, in single precision, unless a row has a large leverage."""
    X = rng.normal(size=(3000, 4))
    X[0, 0] *= outlier
    X = standardised(X)
    y = effect * X.sum(axis=1) + rng.normal(size=len(X)) * (1 + np.abs(X[:, 1]))
    penalty = models.BayesianLinearRegressor(select="loo").fit(X, y).penalty_
    grid = penalty * np.geomspace(0.01, 100, 201)
    peer = linear_model.RidgeCV(grid).fit(X, y)
    assert penalty == pytest.approx(peer.alpha_, rel=0.03)
    errors = compare_penalties(X, y, grid)["loo_rms"]
    assert errors.min() ** 2 == pytest.approx(-peer.best_score_, rel=1e-8)


def test_leave_one_out_drops_one_copy_and_passes_over_gaps(data):
    (X, y), weights = data, np.arange(40) % 3
    y[5] = np.nan
    found = models.LinearRegressor(2.0).fit(X, y, weights).leave_one_out(X, y, weights)
    for row in range(6):
        fewer = np.maximum(weights - (np.arange(40) == row), 0)
        assert found[row] == pytest.approx(
            models.LinearRegressor(2.0).fit(X, y, fewer).predict(X)[row]
        )


def test_leave_one_out_refuses_other_rows(data):
    X, y = data
    with pytest.raises(PrudentError, match="fitted to"):
        models.LinearRegressor().fit(X, y).leave_one_out(X, y[::-1])


@pytest.mark.parametrize(
    "model",
    [
        models.LinearRegressor(1.0),
        models.BayesianLinearRegressor(select="loo"),
        models.PolynomialRegressor(2),
    ],
)
def test_several_targets_are_the_separate_fits(data, model):
    X, Y = data[0], np.c_[data[1], 100 * data[0][:, 1] * data[0][:, 0]]
    model.fit(X, Y)
    means, coefficients = model.predict(X), model.coef_
    beliefs = [model.for_target(target).predict_dist(X) for target in range(2)]
    with pytest.raises(PrudentError, match="for_target"):
        model.predict_dist(X)
    for target, belief in enumerate(beliefs):
        model.fit(X, Y[:, target])
        assert_allclose(means[:, target], model.predict(X))
        assert_allclose(coefficients[target], model.coef_, atol=1e-7)
        assert_allclose(belief.ppf(0.9), model.predict_dist(X).ppf(0.9))


def test_drawn_functions_and_noise_add_up_to_the_prediction(data):
    model = models.BayesianLinearRegressor(1.0, 4.0, basis=PolynomialBasis(2)).fit(*data)
    draws, belief = model.sample_means(data[0][:3], 20_000, rng=0), model.predict_dist(data[0][:3])
    assert_allclose(draws.mean(axis=0), belief.mean(), atol=0.02)
    assert_allclose(draws.var(axis=0), belief.var() - 0.25, rtol=0.05)
    assert_allclose(model.doubt(data[0][:3]), belief.var() - 0.25)


@pytest.mark.parametrize("collinear", [False, True])
def test_a_fit_makes_no_copy_of_x(rng, collinear):
    X = rng.normal(size=(160_000, 25))
    if collinear:
        X[:, 1] = X[:, 0]
    y, model = X[:, 0] + rng.normal(size=len(X)), models.BayesianLinearRegressor(select="loo")
    model.fit(X[:99], y[:99])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_lasso_is_scikit_learns(data):
    model, peer = models.LassoRegressor(0.1).fit(*data), linear_model.Lasso(0.1, tol=1e-13)
    assert_allclose(model.coef_, peer.fit(*data).coef_, atol=1e-9)
    assert model.intercept_ == pytest.approx(peer.intercept_)
    assert (model.coef_ == 0).any()


def test_tuned_lasso_finds_three_columns_among_more_than_there_are_rows(rng):
    X = rng.normal(size=(80, 120))
    model = models.LassoRegressor().fit(X, X[:, :3] @ [3, -2, 2] + rng.normal(size=80))
    assert model.coef_[:3].all()
    assert np.count_nonzero(model.coef_) <= 8


def test_robust_regression_is_the_student_t_maximum_likelihood(rng):
    x = rng.normal(size=1500)
    y = 1 + 2 * x + 0.5 * rng.standard_t(3, 1500)
    model = models.RobustRegressor().fit(x[:, None], y)

    def loss(p):
        return -stats.t.logpdf(y, np.exp(p[3]), p[0] + p[1] * x, np.exp(p[2])).sum()

    peer = optimize.minimize(loss, [1, 2, 0, 1])
    assert_allclose([model.intercept_, *model.coef_], peer.x[:2], atol=2e-3)
    assert_allclose([model.noise_, model.df_], np.exp(peer.x[2:]), rtol=0.04)
    hessian = optimize.approx_fprime(peer.x, lambda p: optimize.approx_fprime(p, loss, 1e-5), 1e-5)
    errors = np.sqrt(np.linalg.inv(hessian).diagonal()[:2])
    assert_allclose(model.coefficients()["standard_error"], errors, rtol=0.05)


def test_robust_regression_ignores_wild_targets(rng):
    x = rng.normal(size=(60, 1))
    y = 2 * x[:, 0] + 0.1 * rng.normal(size=60)
    y[:6] = 1e6
    assert models.RobustRegressor().fit(x, y).coef_ == pytest.approx([2], abs=0.05)


def test_additive_model_bends_only_where_the_truth_does(rng):
    X = pd.DataFrame(rng.uniform(-2, 2, (3000, 3)), columns=["bent", "straight", "idle"])
    truth = np.sin(3 * X["bent"]) + X["straight"]
    y = truth + 0.3 * rng.normal(size=3000)
    model = models.AdditiveRegressor().fit(X[:500], y[:500])
    belief, flexibility = model.predict_dist(X[500:]), model.flexibility()
    assert np.std(belief.mean() - truth[500:]) < 0.07
    assert np.mean(np.abs(belief.cdf(y[500:]) - 0.5) < 0.45) == pytest.approx(0.9, abs=0.03)
    assert flexibility["bent"] > 8
    assert flexibility[["straight", "idle"]].max() < 3.5


def test_a_wild_input_does_not_spoil_the_additive_model(rng):
    x = rng.uniform(-2, 2, (300, 1))
    y = np.sin(2 * x[:, 0]) + x[:, 0] + 0.1 * rng.normal(size=300)
    spoilt = np.vstack([[1e12], [-1e9], x[2:]])
    clean, fit = (models.AdditiveRegressor().fit(inputs, y).predict(x) for inputs in (x, spoilt))
    assert np.std(clean - fit) < 0.02


@pytest.mark.parametrize("slope", [0, 1])
def test_varying_noise_is_recovered(rng, slope):
    x = rng.uniform(-2, 2, (4000, 1))
    noise = 0.3 * np.exp(slope * x[:, 0])
    y = np.sin(2 * x[:, 0]) + noise * rng.normal(size=4000)
    model = models.VaryingNoiseRegressor().fit(x[:600], y[:600])
    assert_allclose(model.noise(x), noise, rtol=0.25)
    covered = np.abs(model.predict_dist(x[600:]).cdf(y[600:]) - 0.5) < 0.45
    for side in (x[600:, 0] < -1, x[600:, 0] > 1):
        assert covered[side].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (models.LinearRegressor(-1), "penalty must be"),
        (models.LinearRegressor(basis="splines"), "basis must be"),
        (models.BayesianLinearRegressor(select="evidense"), "Did you mean 'evidence'"),
        (models.BayesianLinearRegressor(noise_precision=0), "noise_precision must be"),
        (models.PolynomialRegressor(2.5), "order must be a whole number"),
        (models.PolynomialRegressor(penalty=1, prior_precision=1), "only one"),
        (models.LassoRegressor(np.nan), "penalty must be"),
        (models.RobustRegressor(0), "df must be"),
        (models.AdditiveRegressor(2), "knots must be"),
    ],
)
def test_bad_settings_are_named(data, model, message):
    with pytest.raises(PrudentError, match=message):
        model.fit(*data)
