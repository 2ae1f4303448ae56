"""Worked problems whose answers are known to the digits shown."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from prudent.decisions import Costs, combine, decide, reject_curve, shift_base_rate
from prudent.distributions import Categorical, Mixture, Normal
from prudent.models import TreeClassifier

READINGS = [0, 1, 1.5, 2, 3]
WORN = [0.0185, 0.1866, 0.4447, 0.7365, 0.9715]
TWO_PEAKS = Mixture([0.4, 0.6], [Normal(1, 0.3), Normal(3, 1)])


def bearings(readings, worn=0.3):
    joint = np.column_stack([(1 - worn) * norm.pdf(readings), worn * norm.pdf(readings, 2.5)])
    return Categorical(joint / joint.sum(1, keepdims=True), ["normal", "worn"], [1 - worn, worn])


@pytest.fixture(scope="module")
def population():
    """Readings at even quantiles of each class, so that means over rows are integrals."""
    normal, worn = (norm.ppf((np.arange(n) + 0.5) / n) for n in (140_000, 60_000))
    readings = np.r_[normal, worn + 2.5]
    return readings, np.repeat(["normal", "worn"], [140_000, 60_000]), bearings(readings)


def test_equal_priors_are_corrected_to_the_true_ones():
    assert bearings(READINGS).mass("worn") == pytest.approx(WORN, abs=5e-5)
    equal = bearings(READINGS, worn=0.5)
    assert equal.probabilities[:, 1] == pytest.approx(
        [0.0421, 0.3486, 0.6514, 0.8670, 0.9876], abs=5e-5
    )
    for rates in {"worn": 0.3}, {"worn": 0.3, "normal": 0.7}, {"Normal ": 0.7}:
        assert shift_base_rate(equal, rates).probabilities[:, 1] == pytest.approx(WORN, abs=5e-5)


def test_fewest_mistakes(population):
    readings, truth, belief = population
    choices = decide(belief)
    assert readings[choices["action"] == "worn"].min() == pytest.approx(1.5889, abs=1e-4)
    assert choices["expected_cost"].mean() == pytest.approx(0.0936, abs=5e-5)
    assert (choices["action"] != truth).mean() == pytest.approx(0.0936, abs=1e-4)


def test_a_costly_miss_lowers_the_threshold(population):
    readings, truth, belief = population
    matrix = pd.DataFrame({"normal": [0, 1], "worn": [20, 0]}, index=["normal", "worn"])
    costs = Costs(matrix.rename_axis(index="action"))
    choices = decide(belief, costs)
    assert readings[choices["action"] == "worn"].min() == pytest.approx(0.391, abs=5e-4)
    assert choices["expected_cost"].mean() == pytest.approx(0.3484, abs=1e-4)
    assert (choices["action"] != truth).mean() == pytest.approx(0.2488, abs=1e-4)
    assert costs.realised(belief.mode(), truth).mean() == pytest.approx(1.1260, abs=2e-4)


def test_rejecting_by_threshold_and_by_cost(population):
    _, truth, belief = population
    curve = reject_curve(belief, truth, [0.8, 0.9, 0.95, 0.99])
    assert list(curve["rejected"]) == pytest.approx([0.181, 0.298, 0.412, 0.665], abs=5e-4)
    for column in "error", "expected_error":
        assert list(curve[column]) == pytest.approx([0.0399, 0.0225, 0.0127, 0.0033], abs=7e-5)
    for statement in {"reject": 0.1}, {"reject_below": 0.9}:
        rejected = decide(belief, Costs(statement))["action"] == "reject"
        assert rejected.mean() == pytest.approx(curve["rejected"][1])
    whole = reject_curve(belief)
    assert whole["rejected"].iloc[0] == 0
    assert whole["expected_error"].is_monotonic_decreasing


def test_the_reject_curve_repeats_rows_by_weight_and_moves_ties_together():
    belief = Categorical([[0.6, 0.4], [0.4, 0.6], [0.9, 0.1], [0.7, 0.3]], ["a", "b"])
    curve = reject_curve(belief, list("aaab"), sample_weight=[1, 2, 4, 1])
    assert list(curve["threshold"]) == [0.6, 0.7, 0.9]
    assert list(curve["rejected"]) == [0, 3 / 8, 4 / 8]
    assert list(curve["error"]) == [3 / 8, 1 / 5, 0]


@pytest.mark.parametrize(("power", "best"), [(2, 2.2), (1, 2.033), (0.5, 1.275), (0.1, 1.114)])
def test_minkowski_losses(power, best):
    for loss in {"loss": "minkowski", "power": power}, {"cost": f"abs(quantity-outcome)**{power}"}:
        assert decide(TWO_PEAKS, Costs({"quantity": loss}))["quantity"][0] == pytest.approx(
            best, abs=2e-3
        )


def test_a_narrow_band_finds_the_mode():
    costs = Costs({"quantity": {"loss": "band", "tolerance": 1e-3}})
    assert decide(TWO_PEAKS, costs)["quantity"][0] == pytest.approx(1.011, abs=2e-3)
    assert decide(TWO_PEAKS)["quantity"][0] == pytest.approx(2.2)


def test_a_lopsided_loss_overturns_a_leaf_of_49_to_5(examples):
    iris = pd.read_csv(examples / "iris.csv")
    petals = iris[["Petal.Length", "Petal.Width"]]
    tree = TreeClassifier(depth=2, prior_rows=0).fit(petals, iris["Species"])
    first, *rest = (line.strip() for line in tree.rules().splitlines())
    assert first in ("if Petal.Length <= 2.45:", "if Petal.Width <= 0.8:")
    assert rest == [
        "setosa 50 (50 rows)",
        "else:",
        "if Petal.Width <= 1.75:",
        "versicolor 49, virginica 5 (54 rows)",
        "else:",
        "virginica 45, versicolor 1 (46 rows)",
    ]
    row = decide(tree.predict_dist(petals), Costs.from_file(examples / "iris.toml")).iloc[50]
    assert row["prediction"] == "versicolor"
    assert (row["action"], row["runner_up"]) == ("virginica", "versicolor")
    assert [row["expected_cost"], row["cost_versicolor"]] == pytest.approx([49 / 54, 50 / 54])
    assert row["margin"] == pytest.approx(1 / 54)


def test_two_independent_positive_tests():
    ill = 0.02 * 0.95 / (0.02 * 0.95 + 0.98 * 0.03)
    first = Categorical([ill, 1 - ill], ["ill", "well"], [0.02, 0.98])
    # The second model lists its classes the other way round and was trained on balanced rows.
    second = Categorical([0.03 / 0.98, 0.95 / 0.98], ["well", "ill"], [0.5, 0.5])
    assert combine([first]).mass("ill") == pytest.approx(0.3926, abs=5e-5)
    assert combine([first, first]).mass("ill") == pytest.approx(0.9534, abs=5e-5)
    assert combine([second, first], {"ill": 0.02}).mass("ill") == pytest.approx(0.9534, abs=5e-5)
