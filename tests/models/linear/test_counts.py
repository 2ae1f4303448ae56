import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from prudent.errors import PrudentError
from prudent.models import NegativeBinomialRegressor, PoissonRegressor
from prudent.models.passes import Batches

both = pytest.mark.parametrize("kind", [PoissonRegressor, NegativeBinomialRegressor])


def counts(rows, dispersion=2.0, level=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2)) * [1, 10]
    rate = np.exp(level + X @ [0.5, -0.03]) * rng.gamma(dispersion, 1 / dispersion, rows)
    return X, rng.poisson(rate).astype(float)


def test_one_rate_gives_the_conjugate_prediction():
    y = np.array([2, 0, 3, 1, 4])
    model = PoissonRegressor().fit(np.ones((5, 1)), y)
    assert model.doubt([[1.0]]) == pytest.approx(stats.gamma(10, scale=1 / 5).var(), rel=0.01)
    belief = model.predict_dist([[1.0]])
    assert_allclose(belief.cdf(np.arange(9)), stats.nbinom.cdf(np.arange(9), 10, 5 / 6), atol=1e-3)


def test_rate_ratio_of_two_groups():
    X, y = np.array([[5.0], [5], [7], [7]]), np.array([30, 50, 110, 90])
    found = PoissonRegressor(precision=1e-8).fit(X, y).coefficients().iloc[1]
    assert found["estimate"] == pytest.approx(np.log(200 / 80) / 2, rel=1e-4)
    assert found["standard_error"] == pytest.approx(np.sqrt(1 / 200 + 1 / 80) / 2, rel=1e-4)


def test_negative_binomial_equals_direct_maximisation():
    X, y = counts(800)

    def loss(p):
        size = np.exp(p[3])
        return -stats.nbinom.logpmf(y, size, size / (size + np.exp(p[0] + X @ p[1:3]))).sum()

    best = optimize.minimize(loss, np.zeros(4), method="Powell", tol=1e-10).x
    model = NegativeBinomialRegressor(precision=1e-8).fit(X, y)
    assert_allclose([model.intercept_, *model.coef_, np.log(model.dispersion_)], best, atol=3e-4)
    hessian = optimize.approx_fprime(best, lambda p: optimize.approx_fprime(p, loss, 1e-5), 1e-5)
    errors = np.sqrt(np.diag(np.linalg.inv(hessian)))[:3]
    assert_allclose(model.coefficients()["standard_error"], errors, rtol=0.02)


def test_counts_with_no_extra_spread_get_a_large_dispersion():
    assert NegativeBinomialRegressor().fit(*counts(2000, dispersion=1e9)).dispersion_ > 30


@both
@pytest.mark.parametrize("level", [-3, 14])
def test_rare_and_huge_counts(kind, level):
    model = kind().fit(*counts(4000, dispersion=5, level=level))
    assert_allclose([model.intercept_, model.coef_[0]], [level, 0.5], atol=0.2)


@both
def test_doubt_grows_away_from_the_rows(kind):
    belief = kind().fit(*counts(30)).predict_dist([[0, 0], [8, 0], [1e9, 0]])
    excess = (belief.var() - belief.mean()) / belief.mean() ** 2
    assert 0 < excess[0] < excess[1] < excess[2] < np.inf


@both
def test_no_events_at_all(kind):
    X, _ = counts(50)
    assert kind().fit(X, np.zeros(50)).predict(X).max() < 0.02


@both
def test_passes_equal_the_fit_in_memory_far_from_the_origin(kind):
    X, y = counts(600)
    X += 1e8
    batches = Batches([(X[part], y[part], None) for part in np.array_split(np.arange(600), 3)])
    streamed, whole = kind().fit_passes(batches), kind().fit(X, y)
    assert_allclose(streamed.predict_dist(X).var(), whole.predict_dist(X).var(), rtol=1e-9)


@both
def test_negative_counts_are_refused(kind):
    with pytest.raises(PrudentError, match="cannot be negative"):
        kind().fit([[0], [1]], [-1, 2])
