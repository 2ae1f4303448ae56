import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.metrics import adjusted_mutual_info_score

from prudent import PrudentError
from prudent.distributions import (
    Categorical,
    Mixture,
    Normal,
    PointMass,
    Poisson,
    QuantileTable,
    Transformed,
)
from prudent.information import (
    conditional_entropy,
    cross_entropy,
    entropy,
    estimate_entropy,
    estimate_kl_divergence,
    kl_divergence,
    mutual_information,
)
from prudent.probability import JointTable

pytestmark = pytest.mark.filterwarnings("error")

TABLE = JointTable([[0.1, 0.25], [0.2, 0.15], [0.05, 0.25]], {"X": [0, 1, 2], "Y": [0, 1]})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_discrete_entropy():
    p = [1 / 2, 1 / 4, 1 / 8, 1 / 8]
    assert entropy(p, unit="bits") == pytest.approx(1.75)
    assert entropy(p) == pytest.approx(1.21301, abs=5e-6)
    assert_allclose(entropy(Categorical([p, [1, 0, 0, 0]]), unit="bits"), [1.75, 0])


def test_at_one_variance_the_gaussian_has_most_entropy():
    assert_allclose(entropy(Normal(0, [0.8, 0.1])), [1.19579, -0.88365], atol=1e-5)
    levels, half = expit(np.linspace(-12, 12, 2001)), 0.8 * np.sqrt(3)
    laplace = QuantileTable(levels, stats.laplace(0, 0.8 / np.sqrt(2)).ppf(levels))
    uniform = QuantileTable([0.25, 0.75], [-half / 2, half / 2], -half, half)
    assert_allclose(np.r_[laplace.std(), uniform.std()], 0.8, atol=1e-4)
    assert_allclose(np.r_[entropy(laplace), entropy(uniform)], [1.1234, 1.0193], atol=5e-5)


def test_the_joint_table():
    found = [entropy(TABLE), entropy(TABLE.marginal("X")), entropy(TABLE.marginal("Y"))]
    found += [conditional_entropy(TABLE), mutual_information(TABLE)]
    assert_allclose(found, [1.6796, 1.0961, 0.6474, 0.5836, 0.0639], atol=5e-5)


def test_divergence_in_closed_form_and_by_quadrature():
    p, q = Normal(0, 1), Normal(1, 1.5)
    assert kl_divergence(p, q)[0] == pytest.approx(0.3499, abs=5e-5)
    warped = kl_divergence(Transformed(p, "exp"), Transformed(q, "exp"))
    assert_allclose(warped, kl_divergence(p, q), 1e-6)
    assert_allclose(cross_entropy(p, q), -p.expect(q.log_prob), 1e-6)
    rates = np.array([3, 5, 2000])
    assert_allclose(kl_divergence(Poisson(3), Poisson(rates)), 3 * np.log(3 / rates) + rates - 3)


def test_what_is_ruled_out_diverges():
    assert kl_divergence([0.5, 0.5], [1, 0]) == np.inf
    assert kl_divergence(Normal(0, 1), Transformed(Normal(0, 1), "exp"))[0] == np.inf
    assert kl_divergence(Mixture([0.5, 0.5], [PointMass(0), Normal(0, 1)]), Normal(0, 1)) == np.inf


def test_divergence_matches_labels():
    assert kl_divergence({"a": 0.9, "b": 0.1}, pd.Series({"b": 0.1, "a": 0.9})) == 0
    assert kl_divergence(TABLE, TABLE.marginal("Y", "X")) == 0
    p, q = Categorical([0.9, 0.1], ["a", "b"]), Categorical([0.05, 0.5, 0.45], ["b", "c", "a"])
    assert_allclose(kl_divergence(p, q, unit="bits"), 1)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
def test_gaussian_samples_in_any_units(rng, correlation):
    x, y = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 4000).T
    found, exact = mutual_information(x, y), -np.log(1 - correlation**2) / 2
    assert found == pytest.approx(exact, abs=0.04)
    assert found == mutual_information(1e6 + 1000 * x, np.exp(y)) == mutual_information(y, x)
    assert mutual_information(x.round(1), y.round(1)) == pytest.approx(exact, abs=0.05)
    alone = entropy(Normal(0, 1))[0]
    assert conditional_entropy(x, y) == pytest.approx(alone - exact, abs=0.05)
    assert estimate_entropy(x, y) == pytest.approx(2 * alone - exact, abs=0.07)


def test_a_class_and_a_number(rng):
    worn = rng.uniform(size=4000) < 0.3
    reading = rng.normal(2.5 * worn)
    exact = entropy(Mixture([0.7, 0.3], [Normal(0, 1), Normal(2.5, 1)])) - entropy(Normal(0, 1))
    found = mutual_information(np.where(worn, "worn", "normal"), reading)
    assert found == pytest.approx(exact[0], abs=0.02)
    assert found == pytest.approx(mutual_information(reading, worn))


def test_two_classes_agree_with_the_adjusted_score(rng):
    x = rng.integers(8, size=200)
    y = (x + rng.integers(3, size=200)) % 5
    adjusted = adjusted_mutual_info_score(x, y, average_method="min")
    assert mutual_information(x, y) == pytest.approx(adjusted * estimate_entropy(y))


def test_never_above_a_discrete_columns_entropy(rng):
    for rows in (2, 3, 10, 300):
        x = rng.normal(size=rows)
        for label in (x > 0, x == x.max(), np.round(x * 8)):
            ceiling = stats.entropy(np.unique(label, return_counts=True)[1])
            assert 0 <= mutual_information(x, label) <= ceiling + 1e-12
    assert mutual_information(["a", "b"] * 50, [0, 1] * 50, unit="bits") == pytest.approx(1)


def test_constants_and_identifiers_tell_nothing(rng):
    assert mutual_information(np.ones(20_000), np.arange(20_000) < 4) == 0
    names = [f"id-{row}x" for row in range(500)]
    assert mutual_information(names, rng.integers(2, size=500)) == 0
    assert mutual_information(names, rng.normal(size=500)) == 0


def test_ties_in_a_sorted_file_tell_nothing(rng):
    zero_heavy = np.where(rng.uniform(size=3000) < 0.8, 0, rng.uniform(size=3000))
    assert mutual_information(zero_heavy, np.arange(3000)) < 0.02


def test_gaps_and_dates(rng):
    late = np.arange(600) >= 300
    days = pd.Series(pd.date_range("2020-01-01", periods=600))
    for x in (days, days.dt.strftime("%Y-%m-%d"), np.where(late, np.nan, rng.normal(size=600))):
        assert mutual_information(x, late, unit="bits") == pytest.approx(1, abs=0.03)
    for gap in (None, pd.NA, np.nan):
        assert mutual_information(["a"] * 300 + [gap] * 300, late) == pytest.approx(np.log(2))


def test_entropy_and_divergence_from_samples(rng):
    x = rng.normal(0, 0.8, 5000)
    assert estimate_entropy(x) == pytest.approx(1.19579, abs=0.03)
    assert estimate_entropy(x.round(1)) == pytest.approx(1.19579, abs=0.03)
    assert estimate_entropy(1000 * x) == pytest.approx(estimate_entropy(x) + np.log(1000))
    assert estimate_entropy(list("aaaabbcd"), unit="bits") == pytest.approx(1.75)
    p, q = rng.normal(size=5000), rng.normal(1, 1.5, 8000)
    assert estimate_kl_divergence(p, q) == pytest.approx(0.3499, abs=0.04)
    classes = estimate_kl_divergence(["a", "b"] * 500, ["b", "a", "a", "a"] * 500)
    assert classes == pytest.approx(kl_divergence([0.5, 0.5], [0.75, 0.25]), abs=1e-3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: entropy([3, 1, 2]), "not samples or counts"),
        (lambda: entropy([1.0], unit="bit"), "Did you mean 'bits'"),
        (lambda: mutual_information([1, 2], [1, 2, 3]), "2 rows and y has 3"),
        (lambda: mutual_information([1, 2]), "two columns"),
        (lambda: mutual_information(np.ones((3, 2)), [1, 2, 3]), "one column"),
        (lambda: mutual_information([], []), "no rows"),
        (lambda: kl_divergence([1.0], [0.5, 0.5]), "must agree"),
        (lambda: kl_divergence({"a": 1}, {"b": 1}), "no label in common"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(PrudentError, match=message):
        mistake()
