from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prudent.numerics.factor import Factor
from prudent.numerics.moments import Moments
from prudent.numerics.search import least_on_log_grid
from prudent.numerics.sketch import Sketch
from prudent.numerics.triangles import cholesky_lower, invert_lower


def scatter_of(summary):
    return summary.scatter if isinstance(summary, Moments) else summary.root.T @ summary.root


@pytest.mark.parametrize("of", [Moments.of, Factor.of])
@pytest.mark.parametrize("size", [1, 7, 60])
def test_batches_give_the_exact_scatter_at_a_large_offset(of, size):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 3)) + 1e8, rng.integers(1, 4, 60)
    exact = np.vectorize(Fraction)(X)
    centred = exact - weights.astype(object) @ exact / int(weights.sum())
    scatter = (centred.T * weights.astype(object) @ centred).astype(float)

    batches = [slice(start, start + size) for start in range(0, 60, size)]
    parts = [of(X[rows, :2], X[rows, 2], weights=1.0 * weights[rows]) for rows in batches]
    total = reduce(add, parts)

    assert total.count == weights.sum()
    assert_allclose(scatter_of(total), scatter, atol=1e-11)


@pytest.mark.parametrize("of", [Moments.of, Factor.of])
def test_an_empty_batch_changes_nothing(of):
    X = np.random.default_rng(0).normal(size=(9, 2)) + 1e8
    empty, whole = of(X[:0, :1], X[:0, 1]), of(X[:, :1], X[:, 1])
    for total in (empty + whole, whole + empty):
        assert total.count == 9
        assert_array_equal(scatter_of(total), scatter_of(whole))


def test_a_constant_column_has_exactly_no_variance():
    X = np.c_[np.full(1000, 0.1), np.arange(1000.0)]
    moments = Moments.of(X[:300]) + Moments.of(X[300:], weights=np.full(700, 0.3))
    assert not moments.covariance[0].any()
    assert moments.mean[0] == 0.1


def test_the_factor_keeps_a_direction_that_a_gram_matrix_would_lose():
    a, b, y = np.random.default_rng(0).normal(size=(3, 5000))
    root = Factor.of(np.c_[a, a + 1e-9 * b], y).root
    assert abs(root[1, 1]) == pytest.approx(1e-9 * np.sqrt(5000), rel=0.03)


def test_a_sketch_does_not_depend_on_batches_or_repeats():
    X = np.random.default_rng(0).normal(size=(20_000, 1))
    whole, merged = Sketch.of(X), Sketch.of(X[5000:]) + Sketch.of(X[:9000])
    assert_array_equal(whole.values[0], merged.values[0])
    assert_array_equal(whole.values[0][[0, -1]], [X.min(), X.max()])
    levels = [0.1, 0.5, 0.9]
    assert_allclose(np.quantile(whole.values[0], levels), np.quantile(X, levels), atol=0.08)


@pytest.mark.parametrize(("truth", "found"), [(0.5, 1), (1.1, 1.1), (7, 7), (95, 95), (300, 100)])
def test_a_search_finds_the_least_also_near_its_ends(truth, found):
    least = least_on_log_grid(lambda x: x / truth - np.log(x), 1, 100, points=9)
    assert least == pytest.approx(found, rel=2e-3)


@pytest.mark.parametrize("rows", [1, 64, 150])
def test_triangles_by_strips(rows):
    half = np.random.default_rng(0).normal(size=(rows, 2 * rows))
    lower = cholesky_lower(np.tril(half @ half.T))
    assert np.allclose(lower, np.linalg.cholesky(half @ half.T))
    assert np.allclose(invert_lower(lower.copy()) @ lower, np.eye(rows))


def test_moments_shared_among_threads():
    rng = np.random.default_rng(0)
    X, weights = rng.random((450_000, 10)), rng.random(450_000)
    expected = np.cov(X.T, aweights=weights, ddof=0)
    assert np.allclose(Moments.of(X, weights=weights).covariance, expected, rtol=0, atol=1e-13)
