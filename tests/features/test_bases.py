import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from prudent import PrudentError
from prudent.features import GaussianBasis, PolynomialBasis, SplineBasis


@parametrize_with_checks([PolynomialBasis(2), GaussianBasis(), SplineBasis()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("inputs", "terms"), [(3, 20), (10, 286), (100, 176_851)])
def test_terms_of_a_full_cubic(inputs, terms):
    assert PolynomialBasis(3).count_terms(inputs) == terms


def test_a_polynomial_that_would_explode_is_refused_with_its_count():
    with pytest.raises(PrudentError, match="176,851 terms"):
        PolynomialBasis(3).fit(np.eye(100))


def test_powers_are_scikit_learns():
    X = np.random.default_rng(0).normal(size=(9, 3))
    ours, theirs = PolynomialBasis(3).fit(X), PolynomialFeatures(3, include_bias=False).fit(X)
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def test_bumps_peak_at_even_steps_over_the_range():
    bumps = GaussianBasis(3, width=0.5).fit_transform([[10], [20], [30]])
    assert_allclose(bumps, np.exp(-2.0 * np.subtract.outer(range(3), range(3)) ** 2))


def test_bends_are_natural_cubic_splines_that_run_on_straight():
    knots = np.array([0, 1, 2.5, 3, 5, 8.0])
    basis = SplineBasis().fit(knots[:, None])
    peer = CubicSpline(knots, basis.transform(knots[:, None]), bc_type="natural")
    inside, beyond = np.linspace(0, 8, 50)[:, None], np.array([[1], [1e9]])
    assert_allclose(basis.transform(inside), peer(inside[:, 0]), atol=1e-10)
    assert_allclose(basis.transform(8 + beyond), peer(8) + beyond * peer(8, 1), rtol=1e-8)
    assert_allclose(basis.transform(-beyond), peer(0) - beyond * peer(0, 1), rtol=1e-8)


def test_columns_with_few_values_stay_straight():
    X = np.c_[np.arange(30) % 3, np.arange(30), np.ones(30)]
    basis = SplineBasis().fit(X)
    assert set(basis.owner_[basis.curved_]) == {1}
    assert basis.transform(X).shape[1] == len(basis.get_feature_names_out()) == len(basis.owner_)
