from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import prudent
from prudent.probability import BetaBinomial, Dirichlet, GammaPoisson, NormalInverseGamma

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
CASES = {
    "beta": (lambda: BetaBinomial(2, 3), RNG.integers(2, size=60)),
    "dirichlet": (lambda: Dirichlet(["c", "a", "b"], [1, 2, 3]), RNG.choice(["a", "b", "c"], 60)),
    "gamma": (lambda: GammaPoisson(2, 0.5), RNG.poisson(4, 60)),
    "normal": (lambda: NormalInverseGamma(1, 2, 3, 4), RNG.normal(3, 2, 60)),
    "offset": (lambda: NormalInverseGamma(1e8, 2, 3, 4), RNG.normal(1e8, 2, 60)),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def results(model):
    parts = [model.estimate(), model.interval(), model.log_evidence()]
    return np.concatenate([np.ravel(part) for part in [*parts, model.predict_dist().entropy()]])


def test_evidence_is_the_product_of_each_rows_prediction(case):
    prior, y = case
    model, total = prior(), 0
    for outcome in y:
        total += model.predict_dist().log_prob(outcome)[0]
        model.partial_fit([outcome])
    assert model.log_evidence() == pytest.approx(total, rel=1e-8)


def test_batches_merge_to_the_one_shot_fit(case):
    prior, y = case
    batches, model, whole = np.split(y, [1, 1, 20, 45]), prior(), results(prior().fit(y))
    for batch in batches:
        model.partial_fit(batch)
    assert_allclose(results(model), whole, 1e-9)
    assert_allclose(results(reduce(add, [prior().fit(batch) for batch in batches])), whole, 1e-9)
    assert_allclose(results(model.fit(y)), whole, 1e-9)


def test_weights_mean_repetition(case):
    (prior, y), weights = case, np.arange(60) % 4
    repeated = prior().fit(np.repeat(y, weights))
    assert_allclose(results(prior().fit(y, sample_weight=weights)), results(repeated), 1e-9)


def test_it_survives_a_model_file(case, tmp_path):
    prior, y = case
    prudent.save(prior().fit(y), tmp_path / "model.prudent")
    assert_allclose(results(prudent.load(tmp_path / "model.prudent")), results(prior().fit(y)), 0)


def test_a_coin():
    coin = BetaBinomial().fit(9, trials=10)
    assert coin.interval(0.95) == pytest.approx(stats.beta(10, 2).interval(0.95))
    assert coin.bayes_factor(0.5) == pytest.approx((1 / 11) / (10 / 1024))
    assert coin.bayes_factor(BetaBinomial(5, 5)) == pytest.approx(
        (1 / 11) / stats.betabinom(10, 5, 5).pmf(9)
    )
    assert_allclose(coin.predict_dist(4).probabilities[0], stats.betabinom(4, 10, 2).pmf(range(5)))


def test_two_classes_are_a_coin():
    classes = Dirichlet(["heads", "tails"], {"tails": 3, "heads": 2}).fit(["heads"] * 4 + ["Tails"])
    coin = BetaBinomial(2, 3).fit([1, 1, 1, 1, 0])
    assert_allclose(classes.interval().loc["heads"], coin.interval())
    assert classes.bayes_factor({"tails": 0.3, "heads": 0.7}) == pytest.approx(
        coin.bayes_factor(0.7)
    )
    other = Dirichlet(["tails", "heads"], [1, 9])
    assert classes.bayes_factor(other) == pytest.approx(coin.bayes_factor(BetaBinomial(9, 1)))


def test_a_rate_with_exposures():
    model = GammaPoisson(2, 1).fit([3, 10], exposure=[1.5, 4])
    prior, posterior = stats.gamma(2), stats.gamma(15, scale=1 / 6.5)
    assert model.interval() == pytest.approx(posterior.interval(0.9))
    assert model.bayes_factor(2) == pytest.approx(prior.pdf(2) / posterior.pdf(2))


def test_the_reference_prior_gives_the_classical_intervals():
    y = np.array([1.0, 3, 2, 5, 4])
    model = NormalInverseGamma().fit(y)
    assert model.interval() == pytest.approx(stats.t(4, 3, stats.sem(y)).interval(0.9))
    assert model.predict_dist().ppf(0.9) == pytest.approx(stats.t(4, 3, np.sqrt(3)).ppf(0.9))


def test_a_fixed_mean_is_the_limit_of_a_sure_prior():
    model = NormalInverseGamma(0, 1, 2, 3).fit([1, 3, 2, 5, 4])
    sure = NormalInverseGamma(1, 1e10, 2, 3)
    assert model.bayes_factor(1) == pytest.approx(model.bayes_factor(sure))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: BetaBinomial().fit([7]), "cannot exceed trials"),
        (lambda: BetaBinomial(0, 1), "alpha must be positive"),
        (lambda: BetaBinomial() + BetaBinomial(2, 2), "one prior"),
        (lambda: Dirichlet(["red", "blue"]).fit(["reed"]), "Did you mean 'red'"),
        (lambda: GammaPoisson().fit([1, -2]), "row 1 has -2"),
        (lambda: NormalInverseGamma().fit([1, 2]).bayes_factor(0), "proper prior"),
        (lambda: NormalInverseGamma().fit([1]).interval(), "two rows"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(prudent.PrudentError, match=message):
        mistake()
