import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prudent import PrudentError
from prudent.distributions import (
    Categorical,
    Mixture,
    NegativeBinomial,
    Normal,
    PointMass,
    Poisson,
    QuantileTable,
    Rounded,
    StudentT,
    Transform,
    Transformed,
    concatenate,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (Normal(3, 2), stats.norm(3, 2)),
        (StudentT(2.5, 3, 2), stats.t(2.5, 3, 2)),
        (Poisson(7.5), stats.poisson(7.5)),
        (NegativeBinomial(6, 2), stats.nbinom(2, 0.25)),
        (NegativeBinomial(900, 100), stats.nbinom(100, 0.1)),
        (Transformed(Normal(1, 0.6), "exp"), stats.lognorm(0.6, scale=np.e)),
    ],
)
def test_agrees_with_scipy(ours, peer):
    levels = np.array([1e-9, 0.01, 0.4, 0.9, 1 - 1e-9])
    y = peer.ppf(levels)
    assert_allclose(ours.ppf(levels), y, 1e-7)
    assert_allclose(ours.cdf(y), peer.cdf(y), 1e-9)
    assert_allclose(ours.sf(y), peer.sf(y), 1e-9)
    assert_allclose(ours.log_prob(y), peer.logpmf(y) if hasattr(peer, "pmf") else peer.logpdf(y))
    assert_allclose(np.r_[ours.mean(), ours.var()], peer.stats(), 1e-6)


def test_exp_of_a_gaussian():
    y = Transformed(Normal(1, 0.6), "exp")
    found = np.r_[y.mode(), y.median(), y.mean(), y.var()]
    assert_allclose(found, [1.8965, 2.7183, 3.2544, 4.5894], atol=5e-5)
    assert_array_equal([y.cdf(-1), y.log_prob(0)], [[0], [-np.inf]])


def test_a_transform_of_ones_own():
    double = Transform(lambda x: 2 * x, lambda y: y / 2, lambda x: np.full_like(x, np.log(2)))
    ours, exact = Transformed(Normal(1, 1), double), Normal(2, 2)
    assert_allclose([ours.log_prob(3), ours.crps(3)], [exact.log_prob(3), exact.crps(3)], 1e-6)


def test_a_mixture_with_two_peaks():
    y = Mixture([0.4, 0.6], [Normal(1, 0.3), Normal(3, 1)])
    assert_allclose(np.r_[y.mean(), y.median(), y.mode()], [2.2, 2.033, 1.011], atol=5e-4)
    guesses = np.arange(1, 2.4, 0.001)
    for power, best in [(2, 2.2), (1, 2.033), (0.5, 1.275), (0.1, 1.114)]:
        loss = y.expect(lambda outcome, power=power: np.abs(outcome - guesses) ** power)
        assert guesses[loss.argmin()] == pytest.approx(best, abs=0.002)


def test_twin_components():
    twins = Mixture([0.5, 0.5], [Normal(3e6, 1e5), Normal(3e6 + 0.002, 1e5)])
    assert twins.ppf(0.01)[0] == pytest.approx(2_767_365.21, abs=0.005)


def test_a_level_on_the_edge_of_an_atom_gives_the_atom():
    y = Mixture([0.25, 0.75], [PointMass(0), QuantileTable([0.25, 0.75], [2, 4], 1, 5)])
    assert_allclose(y.ppf([0, 0.1, 0.25, 0.25 + 1e-12, 0.625, 1]), [0, 0, 0, 1, 3, 5])


def test_tails_of_a_table_are_exact_for_an_exponential():
    levels = np.array([0.1, 0.5, 0.9, 0.99])
    table = QuantileTable(levels, -3 * np.log1p(-levels), lower=0)
    assert_allclose([table.sf(90), table.partial_mean(90) / 3], np.exp(-30))
    assert_allclose(Rounded(table).log_prob(9000), -3000 + np.log(2 * np.sinh(1 / 6)))


def test_a_far_count_has_a_finite_log_score():
    assert_allclose(Rounded(Normal(0, 1)).log_prob([-60, 60]), stats.norm.logsf(59.5))
    assert Poisson(2).log_prob(1.5)[0] == -np.inf


def test_a_constant_and_a_large_offset_lose_no_digits():
    levels = np.linspace(0.01, 0.99, 99)
    constant = QuantileTable(levels, np.full(99, 7000, dtype=np.float32))
    assert_array_equal(np.r_[constant.mean(), constant.ppf([0, 0.3, 1])], 7000)
    assert_array_equal(np.r_[constant.var(), constant.crps(7000), constant.log_prob(7000)], 0)
    for wrap in (lambda table: table, Rounded):
        near, far = (wrap(QuantileTable(levels, offset + 9 * levels)) for offset in (0, 1e8))
        assert_allclose([far.var(), far.crps(1e8 + 2)], [near.var(), near.crps(2)], 1e-6)


def test_heavy_tails_have_no_moments():
    y = StudentT([1, 2], 0, 1)
    assert_array_equal([y.mean(), y.var()], [[np.nan, 0], [np.inf, np.inf]])
    assert_array_equal(np.isinf(y.crps(0)), [True, False])


def test_wide_counts_are_still_accurate():
    for y in (Poisson(1e6), NegativeBinomial(200, 0.3)):
        k = np.arange(0.0, y.ppf(1 - 1e-13)[0])[-30_000:]
        assert_allclose(y.expect(np.sqrt), y.mass(k) @ np.sqrt(k), 1e-3)
        assert_allclose(y.crps(y.median()), ((y.cdf(k) - (k >= y.median())) ** 2).sum(), 1e-6)


def test_classes_match_by_label_not_position():
    belief = Categorical([[0.8, 0.2], [0.3, 0.7]], ["yes", "no"])
    assert -belief.log_prob(["yes", "no"]).mean() == pytest.approx(0.289909, abs=1e-6)
    assert list(belief.mode()) == ["yes", "no"]
    assert_allclose(belief.expect(lambda y: 10 * (y == "no")), [2, 7])
    assert (belief.sample(2000, rng=0) == "yes").mean(axis=0) == pytest.approx([0.8, 0.3], abs=0.03)
    frame = pd.DataFrame({"c": [0.5], "a": [0.2], "b": [0.3]})
    named = Categorical(frame, ["a", "b", "c"], base_rate={"b": 0.1, "c": 0.2, "a": 0.7})
    assert_allclose([named.probabilities[0], named.base_rate], [[0.2, 0.3, 0.5], [0.7, 0.1, 0.2]])


def test_outcomes_match_by_their_text_and_gaps_stay_gaps():
    assert_allclose(Categorical([0.1, 0.9], [1, 2]).mass(["2", 1.0, None]), [0.9, 0.1, np.nan])
    texts = Categorical([0.1, 0.9], ["1", "2"])
    assert_allclose(texts.mass(pd.Series([2, pd.NA], dtype="Int64")), [0.9, np.nan])


def test_classes_join_by_label():
    one = Categorical([0.8, 0.2], ["a", "b"], [0.5, 0.5])
    joined = concatenate([one, Categorical([0.1, 0.9], ["c", "a"], [0.5, 0.5])])
    assert list(joined.labels) == ["a", "b", "c"]
    assert_allclose(joined.probabilities, [[0.8, 0.2, 0], [0.9, 0, 0.1]])
    assert_allclose(joined.base_rate, [0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Normal([0, 1], [1, -1]), "scale must be positive, but row 1 has -1"),
        (lambda: Normal([0, np.nan], 1), "loc must be finite, but row 1"),
        (lambda: Normal([0, 1], [1, 2, 3]), "loc has 2, scale has 3"),
        (lambda: Normal([[0], [1]], 1), "one per row"),
        (lambda: Normal("a", 1), "loc must be numbers"),
        (lambda: Normal([0, 1], 1).cdf([1, 2, 3]), "3 values for 2 rows"),
        (lambda: Normal(0, 1).ppf(90), "between 0 and 1"),
        (lambda: Normal(0, 1).interval(90), "such as 0.9"),
        (lambda: Normal(0, 1).with_status(["a", "b"]), "there are 1 rows"),
        (lambda: Categorical([[0.5, 0.5], [0.2, 0.3]]), "add up to 1, but row 1 has 0.5"),
        (lambda: Categorical([0.5, 0.5], ["a"]), "one column for each label"),
        (lambda: Categorical([0.5, 0.5], ["a", "a"]), "'a' appears twice"),
        (lambda: Categorical([0.5, 0.5], ["good", "bad"]).log_prob("god"), "Did you mean 'good'"),
        (lambda: Categorical([0.5, 0.5], ["a", "b"]).mean(), "no order"),
        (lambda: Categorical([0.5, 0.5], ["a", "b"]).var(), "no order"),
        (lambda: Categorical([0.5, 0.5], ["a", "b"]).median(), "no order"),
        (lambda: Categorical([0.5, 0.5], ["a", "b"], {"a": 1}), "one share for each"),
        (lambda: QuantileTable([0, 0.5], [1, 2]), "inside"),
        (lambda: QuantileTable([0.1, 0.5], [2, 1]), "sort them"),
        (lambda: QuantileTable([0.1, 0.5], [-1, 1], lower=0), "below lower"),
        (lambda: Mixture([0.5, 0.5], [Normal(0, 1)]), "each component"),
        (lambda: Transformed(Normal(0, 1), "epx"), "Did you mean 'exp'"),
        (lambda: concatenate([Normal(0, 1), Categorical([1.0])]), "cannot be concatenated"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(PrudentError, match=message):
        mistake()


def test_a_distant_bound_does_not_pull_the_mean_of_a_quantile_table():
    table = QuantileTable([1e-5, 0.5, 1 - 1e-5], 1e7 + np.array([-4.0, 0, 4]), lower=0)
    assert table.mean() == pytest.approx(1e7, abs=0.01)
