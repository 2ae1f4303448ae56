import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prudent import PrudentError
from prudent.probability import JointTable, MultivariateNormal, bayes_rule, maximum_likelihood

pytestmark = pytest.mark.filterwarnings("error")

TABLE = JointTable([[0.1, 0.25], [0.2, 0.15], [0.05, 0.25]], {"X": [0, 1, 2], "Y": [0, 1]})


def test_sum_and_product_rules():
    assert_allclose(TABLE.marginal("X").probabilities, [0.35, 0.35, 0.3])
    assert_allclose(TABLE.conditional("Y", given="X")[1], [0.7143, 0.4286, 0.8333], atol=5e-5)
    assert_allclose(TABLE.given(Y=1).probabilities, np.array([0.25, 0.15, 0.25]) / 0.65)
    assert TABLE.given(X=[0, 2]).probability(Y="1", X=2) == pytest.approx(0.25 / 0.65)


def test_counted_rows_give_their_own_moments():
    rows = pd.DataFrame(np.random.default_rng(0).integers(4, size=(50, 2)), columns=["a", "b"])
    table = JointTable.from_data(rows)
    assert table.mean("b") == pytest.approx(rows.b.mean())
    assert table.covariance("a", "b") == pytest.approx(rows.cov(ddof=0).a.b)
    assert table.covariance("a", "a") == pytest.approx(rows.a.var(ddof=0))
    assert table.expect(lambda cells: cells.a * cells.b) == pytest.approx((rows.a * rows.b).mean())


def test_two_tests_are_independent_only_given_the_illness():
    result = np.array([[0.95, 0.05], [0.03, 0.97]])
    joint = np.einsum("i,ij,ik->ijk", [0.02, 0.98], result, result)
    table = JointTable(joint, {"ill": [True, False], "one": ["+", "-"], "two": ["+", "-"]})
    assert table.independent("one", "two", given="ill")
    assert not table.independent("one", "two")
    assert table.given(one="+", two="+").probability(ill=True) == pytest.approx(0.9534, abs=5e-5)
    both = table.conditional("ill", ["one", "two"]).loc[("+", "+")]
    assert both.iloc[0] == pytest.approx(0.9534, abs=5e-5)


def test_bayes_rule():
    posterior = bayes_rule({"a": 0.2, "b": 0.8}, {"b": 0.01, "a": 0.4})
    assert posterior["a"] == pytest.approx(0.9091, abs=5e-5)
    prior, positive = {"ill": 0.02, "well": 0.98}, {"ill": 0.95, "well": 0.03}
    assert bayes_rule(prior, positive)["ill"] == pytest.approx(0.3926, abs=5e-5)
    assert bayes_rule(prior, positive, positive)["ill"] == pytest.approx(0.9534, abs=5e-5)
    assert bayes_rule(prior, *[{"ill": 1e-9, "well": 1e-9}] * 50) == pytest.approx(prior)


def test_the_skewed_sample(textbook):
    y = pd.read_csv(textbook / "skewed40.csv").y
    assert maximum_likelihood(y).mean()[0] == pytest.approx(3.416, abs=5e-4)
    assert_allclose(maximum_likelihood(y, "lognormal").median(), stats.gmean(y))


def test_the_variance_of_five_draws_is_four_fifths_of_the_truth():
    # Every sample of five from ±1, whose variance is 1, so that the average is exact.
    samples = [np.where(np.arange(5) < heads, 1.0, -1.0) for heads in range(1, 5)]
    chances = stats.binom(5, 0.5).pmf(range(1, 5))
    for unbiased, average in [(False, 0.8), (True, 1)]:
        variances = [maximum_likelihood(y, unbiased=unbiased).var()[0] for y in samples]
        assert chances @ variances == pytest.approx(average)


def test_searched_fits_are_at_least_as_likely_as_scipys():
    rng = np.random.default_rng(0)
    y = 1e4 + 300 * rng.standard_t(3, 500)
    peer = stats.t(*stats.t.fit(y)).logpdf(y).sum()
    assert maximum_likelihood(y, "student-t").log_prob(y).sum() >= peer - 1e-6
    y = rng.negative_binomial(2.5, 0.3, 500)
    peer = max(stats.nbinom(r, r / (r + y.mean())).logpmf(y).sum() for r in np.arange(2, 4, 0.02))
    assert maximum_likelihood(y, "negative-binomial").log_prob(y).sum() >= peer - 1e-6


@pytest.mark.parametrize(
    "family", ["normal", "lognormal", "student-t", "poisson", "negative-binomial", "categorical"]
)
def test_weights_mean_repetition(family):
    y, weights = np.array([1, 3, 2, 15, 4]), [1, 3, 0, 2, 1]
    weighted = maximum_likelihood(y, family, sample_weight=weights)
    repeated = maximum_likelihood(np.repeat(y, weights), family)
    assert_allclose(weighted.log_prob([1, 15]), repeated.log_prob([1, 15]), 1e-5)


def test_multivariate_normal(examples):
    iris = pd.read_csv(examples / "iris.csv").select_dtypes("number").set_axis(list("abcd"), axis=1)
    fit = MultivariateNormal.fit(iris)
    peer = stats.multivariate_normal(iris.mean(), iris.cov(ddof=0))
    assert_allclose(fit.log_prob(iris[list("dcba")]), peer.logpdf(iris))
    assert_allclose(fit.log_prob(iris.to_numpy()), peer.logpdf(iris))
    assert fit.entropy() == pytest.approx(peer.entropy())
    assert_allclose(MultivariateNormal.fit(iris + 1e8, unbiased=True).covariance, iris.cov(), 1e-6)
    assert_allclose(fit.sample(20_000, rng=0).cov(), fit.covariance, atol=0.08)
    row = iris[:1]
    rest, known = fit.given(c=row.c[0], a=row.a[0]), fit.marginal("a", "c")
    assert_allclose(rest.log_prob(row) + known.log_prob(row), fit.log_prob(row))
    assert_allclose(fit.normal("b").var(), iris.b.var(ddof=0))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: TABLE.marginal("x"), "Did you mean 'X'"),
        (lambda: TABLE.given(Y=5), "5 is not a label of Y"),
        (lambda: JointTable([1, 0], {"a": [0, 1]}).given(a=1), "probability 0"),
        (lambda: JointTable([0.5, 0.2], {"a": [0, 1]}), "add up to 1"),
        (lambda: JointTable.from_data({"a": ["x", None]}), "a has a gap in row 1"),
        (lambda: bayes_rule({"a": 0.5, "b": 0.5}, {"a": 0.1}), "each of"),
        (lambda: bayes_rule({"a": 1, "b": 0}, {"a": 0, "b": 1}), "impossible"),
        (lambda: maximum_likelihood([2, 2]), "does not vary"),
        (lambda: maximum_likelihood([1, np.nan]), "row 1"),
        (lambda: maximum_likelihood([1.5], "poisson"), "whole"),
        (lambda: maximum_likelihood([1], "poison"), "Did you mean 'poisson'"),
        (lambda: MultivariateNormal.fit({"a": [1, 2, 4], "b": [2, 4, 8]}), "'b' is constant, or"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(PrudentError, match=message):
        mistake()
