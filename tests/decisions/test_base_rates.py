import numpy as np
import pytest
from scipy.special import softmax

from prudent.decisions import Calibration, combine, estimate_base_rate, shift_base_rate
from prudent.distributions import Categorical, Normal
from prudent.errors import PrudentError, PrudentWarning


def world(rng, rows, rates, gap, offset=0.0):
    """Evenly spaced Gaussian classes, seen by a model that was trained on equal shares."""
    classes = np.arange(len(rates))
    truth = rng.choice(classes, rows, p=rates)
    logits = -((rng.normal(truth * gap)[:, None] - classes * gap) ** 2) / 2 + offset * classes
    return Categorical(softmax(logits, axis=1), classes, np.ones(len(rates)) / len(rates)), truth


def test_a_strong_model_recovers_three_shares():
    estimate = estimate_base_rate(world(np.random.default_rng(0), 5000, [0.7, 0.2, 0.1], 3)[0])
    assert list(estimate.rates.values()) == pytest.approx([0.7, 0.2, 0.1], abs=0.02)
    assert estimate.reliable
    assert "90% interval" in estimate.sentences()[0]


@pytest.mark.parametrize("gap", [0, 0.3])
def test_a_weak_model_is_called_weak(gap):
    with pytest.warns(PrudentWarning, match="too weak"):
        estimate = estimate_base_rate(world(np.random.default_rng(0), 5000, [0.9, 0.1], gap)[0])
    assert estimate.lower[1] < 0.1 < estimate.upper[1]


@pytest.mark.filterwarnings("ignore::prudent.errors.PrudentWarning")
@pytest.mark.slow
def test_calibrating_first_removes_the_bias_and_the_interval_covers():
    rng, raw, estimates = np.random.default_rng(1), [], []
    for _ in range(100):
        calibration = Calibration.learn(*world(rng, 2000, [0.5, 0.5], 1.2, offset=0.2))
        belief = world(rng, 2000, [0.9, 0.1], 1.2, offset=0.2)[0]
        raw.append(estimate_base_rate(belief).rates[1])
        estimates.append(estimate_base_rate(belief, calibration=calibration))
    assert np.mean(raw) > 0.18
    assert np.mean([estimate.rates[1] for estimate in estimates]) == pytest.approx(0.1, abs=0.01)
    assert 0.82 <= np.mean([each.lower[1] < 0.1 < each.upper[1] for each in estimates]) <= 0.97


@pytest.mark.filterwarnings("ignore::prudent.errors.PrudentWarning")
@pytest.mark.parametrize("rates", [[0.95, 0.05], [0.6, 0.3, 0.1]])
def test_noise_does_not_move_the_base_rate_but_a_real_doubling_does(rates):
    rng, trained = np.random.default_rng(2), dict(enumerate(rates))
    doubled = [rates[0] - rates[-1], *rates[1:-1], 2 * rates[-1]]

    def estimate(now, gap):
        (old, truth), new = world(rng, 4000, rates, gap), world(rng, 3000, now, gap)[0]
        calibration = Calibration.learn(shift_base_rate(old, trained), truth)
        return estimate_base_rate(shift_base_rate(new, trained), calibration=calibration)

    still = [estimate(rates, 0.7) for _ in range(20)]
    last = len(rates) - 1
    assert np.mean([abs(each.rates[last] - rates[-1]) for each in still]) < 0.002
    assert sum("no clear change" in each.sentences()[-1] for each in still) >= 17
    assert estimate(doubled, 3).rates[last] == pytest.approx(doubled[-1], rel=0.15)


def test_a_rare_class_that_may_have_doubled_is_not_called_reliable():
    rng = np.random.default_rng(0)
    belief = shift_base_rate(world(rng, 1000, [0.97, 0.03], 1.0)[0], {1: 0.02})
    with pytest.warns(PrudentWarning, match="too weak"):
        estimate = estimate_base_rate(belief)
    assert estimate.upper[1] - estimate.lower[1] < 0.15
    assert estimate.rates[1] == pytest.approx(0.02)


def test_classes_left_out_keep_their_proportions():
    belief = Categorical([0.5, 0.3, 0.2], list("abc"), [0.5, 0.3, 0.2])
    shifted = shift_base_rate(belief.with_status(np.array(["novel"])), {"a": 0.9})
    assert shifted.probabilities[0] == pytest.approx([0.9, 0.06, 0.04])
    assert shifted.base_rate == pytest.approx([0.9, 0.06, 0.04])
    assert list(shifted.status) == ["novel"]


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ({"baad": 0.1}, "Did you mean 'bad'"),
        ({"bad": 10}, "between 0 and 1"),
        ({"bad": 0.5, "good": 0.2}, "add up to 0.7"),
        ([0.1, 0.9], "by label"),
    ],
)
def test_a_faulty_base_rate_is_refused(rates, message):
    with pytest.raises(PrudentError, match=message):
        shift_base_rate(Categorical([0.5, 0.5], ["bad", "good"], [0.3, 0.7]), rates)


def test_what_cannot_be_corrected_or_combined():
    with pytest.raises(PrudentError, match="trained at"):
        shift_base_rate(Categorical([0.5, 0.5]), {0: 0.1})
    with pytest.raises(PrudentError, match="class probabilities"):
        shift_base_rate(Normal(0, 1), {0: 0.1})
    with pytest.raises(PrudentError, match="ruled out"):
        combine([Categorical([1, 0]), Categorical([0, 1])], {0: 0.5})
