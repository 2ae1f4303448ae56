"""Information in multivariate Gaussians, and conditional mutual information."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prudent import PrudentError
from prudent.distributions import Normal
from prudent.information import (
    conditional_entropy,
    cross_entropy,
    entropy,
    kl_divergence,
    mutual_information,
)
from prudent.probability import JointTable, MultivariateNormal

COVARIANCE = np.array([[2, 0.9, 0.5], [0.9, 1, 0.6], [0.5, 0.6, 1.5]])
P = MultivariateNormal([0, 1, 2], COVARIANCE, ["a", "b", "c"])
Q = MultivariateNormal([1, 0, 1], np.diag([1.0, 3, 2]) + 0.4, ["c", "a", "b"])


def test_entropy_and_divergence_agree_with_scipy_and_with_sampling():
    peer = stats.multivariate_normal(P.mean, COVARIANCE)
    assert entropy(P) == pytest.approx(peer.entropy())
    rows = P.sample(200_000, rng=0)
    assert kl_divergence(P, Q) == pytest.approx(np.mean(P.log_prob(rows) - Q.log_prob(rows)), 0.01)
    assert cross_entropy(P, Q) == pytest.approx(-Q.log_prob(rows).mean(), 0.002)
    assert kl_divergence(P, P.marginal("c", "a", "b")) == pytest.approx(0, abs=1e-12)
    one = kl_divergence(P.marginal("a"), Q.marginal("a"), unit="bits")
    assert one == pytest.approx(kl_divergence(P.normal("a"), Q.normal("a"), unit="bits")[0])


def test_gaussian_information_follows_from_correlations():
    def of(correlation):
        return pytest.approx(-np.log(1 - correlation**2) / 2)

    assert mutual_information(P.marginal("a", "b")) == of(0.9 / np.sqrt(2))
    precision = np.linalg.inv(COVARIANCE)
    partial = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert mutual_information(P, given="c") == of(partial)
    multiple = np.sqrt(1 - 1 / (precision[0, 0] * COVARIANCE[0, 0]))
    assert mutual_information(P, between=("a", ["b", "c"])) == of(multiple)
    pair = P.marginal("a", "b")
    assert conditional_entropy(pair) == pytest.approx(pair.given(a=3).entropy())


def test_a_tables_conditional_information_is_the_mean_over_its_slices():
    cells = np.random.default_rng(0).dirichlet(np.ones(24)).reshape(2, 3, 4)
    slices = np.moveaxis(cells, 2, 0)
    expected = sum(one.sum() * mutual_information(one / one.sum()) for one in slices)
    table = JointTable(cells, {"x": [0, 1], "y": [0, 1, 2], "z": list("abcd")})
    assert mutual_information(table, given="z") == pytest.approx(expected)
    assert mutual_information(cells, given=2) == pytest.approx(expected)


def test_estimates_from_samples_of_each_kind():
    rng, rows = np.random.default_rng(0), P.sample(3000, rng=0)
    estimate = mutual_information(rows.a, np.exp(rows.b), given=rows.c)
    assert estimate == pytest.approx(mutual_information(P, given="c"), abs=0.03)

    x, y = rng.integers(0, 2, (2, 3000))
    assert mutual_information(x, y, given=x ^ y, unit="bits") == pytest.approx(1, abs=0.01)
    blurred = (x ^ y) + rng.normal(0, 0.1, 3000)
    assert mutual_information(x, y, given=blurred, unit="bits") == pytest.approx(1, abs=0.03)

    # Children of one cause depend on each other, but not once it is known.
    cause = pd.DataFrame({"size": rows.c, "kind": np.array(["p", "q"])[x]})
    first, second = (rows.c + 2 * x).to_numpy() + rng.normal(size=(2, 3000))
    assert mutual_information(first, second) > 0.3
    assert mutual_information(first, second, given=cause) < 0.02
    assert mutual_information(first > 1, second, given=cause) < 0.02


@pytest.mark.parametrize("strata", [10, 300, 1000])
def test_chance_in_small_strata_is_taken_off(strata):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 3, (2, 1000))
    given = [f"s{row % strata}" for row in range(1000)]
    assert mutual_information(x, y, given=given) < 0.03
    assert mutual_information(x, rng.normal(size=1000), given=given) < 0.03


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mutual_information(P), "between="),
        (lambda: mutual_information(P, between=("a", "b"), given="a"), "twice"),
        (lambda: mutual_information(P, between=("a", "d")), "'d'"),
        (lambda: mutual_information([1, 2], [1, 2], given=[1]), "each of the 2 rows"),
        (lambda: mutual_information([[1, 2], [3]], [1, 2]), "uneven"),
        (lambda: kl_divergence(P, Q.marginal("a")), "same columns"),
        (lambda: kl_divergence(Normal(0, 1), P), "same columns"),
    ],
)
def test_errors_of_use(call, words):
    with pytest.raises(PrudentError, match=words):
        call()
