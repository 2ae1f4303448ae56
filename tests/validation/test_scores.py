import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn import metrics

from prudent.distributions import Categorical, Normal, Poisson
from prudent.errors import PrudentError
from prudent.validation import bootstrap, brier, crps, log_score, mean_estimate, pinball, pit


def test_labels_are_matched_by_name_not_by_order():
    belief = Categorical([[0.8, 0.2], [0.3, 0.7]], ["yes", "no"])
    assert log_score(belief, ["yes", " No"]).mean() == pytest.approx(0.289909, abs=1e-6)
    assert brier(belief, ["yes", "no"]) == pytest.approx([0.04, 0.09])


def test_brier_sums_over_more_than_two_classes():
    assert brier(Categorical([0.5, 0.3, 0.2], list("abc")), ["a", "c"]) == pytest.approx(
        [0.38, 0.98]
    )


def test_scores_of_numbers_agree_with_other_routes():
    belief, y = Normal([0, 1.0], [1, 2.0]), np.array([0.3, -2.0])
    assert log_score(belief, y) == pytest.approx(-stats.norm.logpdf(y, [0, 1], [1, 2]))
    peer = metrics.mean_pinball_loss(y, stats.norm.ppf(0.8, [0, 1], [1, 2]), alpha=0.8)
    assert pinball(belief, y, 0.8).mean() == pytest.approx(peer)
    area, _ = integrate.quad(lambda level: pinball(belief, y, level).sum(), 0, 1, epsabs=1e-5)
    assert crps(belief, y).sum() == pytest.approx(2 * area, rel=1e-4)


def test_pit_of_counts_is_uniform_and_seeded():
    y = np.random.default_rng(1).poisson(0.7, 5000)
    place = pit(Poisson(0.7), y)
    assert stats.kstest(place, "uniform").pvalue > 0.01
    assert np.array_equal(place, pit(Poisson(0.7), y))


@pytest.mark.parametrize(
    ("score", "belief", "y", "message"),
    [
        (log_score, Categorical([0.5, 0.5], ["good", "bad"]), ["good", "bda"], "row 2.*mean 'bad'"),
        (log_score, Categorical([0.5, 0.5], ["good", "bad"]), ["good", None], "missing in row 2"),
        (crps, Categorical([0.5, 0.5]), [0], "for numbers"),
        (brier, Normal(0, 1), [0], "for classes"),
        (crps, Normal([0, 1], 1), [0], "2 predictions but 1 outcomes"),
        (crps, Normal(0, 1), [1, np.inf], "row 2 is infinite"),
    ],
)
def test_mismatches_are_named(score, belief, y, message):
    with pytest.raises(PrudentError, match=message):
        score(belief, y)


def test_a_mean_has_students_interval_even_far_from_zero():
    values = np.random.default_rng(0).normal(size=12)
    found, peer = mean_estimate(values + 1e9), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.lower - 1e9, found.upper - 1e9) == pytest.approx(tuple(peer), abs=1e-6)


def test_weights_repeat_rows():
    values, weights = np.array([1.0, 3, np.inf, 5, 4]), [1, 3, 0, 2, 1]
    expected = vars(mean_estimate(np.repeat(values, weights)))
    assert vars(mean_estimate(values, weights)) == pytest.approx(expected)


def test_copies_within_a_block_add_no_evidence():
    values = np.random.default_rng(0).normal(size=15)
    copied = mean_estimate(np.repeat(values, 7), blocks=np.repeat(np.arange(15), 7))
    assert vars(copied) == pytest.approx(vars(mean_estimate(values)))


@pytest.mark.parametrize(
    ("statistic", "value", "error"), [(np.mean, 3.416, 0.38), (np.median, 2.688, 0.29)]
)
def test_bootstrap_gives_the_textbook_errors(textbook, statistic, value, error):
    result = bootstrap(
        pd.read_csv(textbook / "skewed40.csv").iloc[:, 0].to_numpy(), statistic, 4000
    )
    assert result.value == pytest.approx(value, abs=1e-3)
    assert result.standard_error == pytest.approx(error, abs=0.015)
    assert result.lower < result.value < result.upper


def test_bootstrap_draws_whole_groups_of_a_frame():
    values = np.random.default_rng(0).normal(size=(30, 2))
    frame = pd.DataFrame(np.repeat(values, 10, axis=0))
    result = bootstrap(
        frame, lambda rows: rows.to_numpy().mean(0), 500, groups=np.arange(300) // 10
    )
    assert result.standard_error == pytest.approx(values.std(axis=0) / np.sqrt(30), rel=0.1)


def test_bootstrap_refuses_gaps_that_the_statistic_passes_on():
    with pytest.raises(PrudentError, match="not finite"):
        bootstrap([1, 2, np.nan], np.mean, 10)


def test_a_frozen_scipy_distribution_can_be_scored():
    belief, y = stats.gamma(2, scale=[1.0, 3.0]), np.array([0.5, 7.0])
    assert log_score(belief, y) == pytest.approx(-belief.logpdf(y), rel=1e-3)
    assert pit(belief, y) == pytest.approx(belief.cdf(y), rel=1e-3)
