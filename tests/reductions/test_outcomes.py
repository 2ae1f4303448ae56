"""Outcomes of every shape, against the distribution that they were drawn from."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import prudent
from prudent import Classifier, PrudentError, PrudentWarning, Regressor
from prudent.outcomes import number_outcome

ROWS, FRESH = 1000, 2000


def trial(draw, rows=ROWS):
    """The model, its belief of fresh rows, their inputs, and its CRPS over the truth's."""
    rng = np.random.default_rng(0)
    X, fresh = rng.uniform(-1, 1, (rows, 3)), rng.uniform(-1, 1, (FRESH, 3))
    model = Regressor().fit(X, draw(X, rng))
    return model, *judged(model, fresh, draw, rng)


def judged(model, fresh, draw, rng):
    belief, y = model.predict_dist(fresh), draw(fresh, rng)
    truths, others = (np.array([draw(fresh, rng) for _ in range(200)]) for _ in range(2))
    best = np.abs(truths - y).mean() - np.abs(truths - others).mean() / 2
    return belief, fresh, belief.crps(y).mean() / best


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([-1.5, 0, 2], "real"),
        ([0.5, 12.25, 3], "positive"),
        ([0, 1, 1, 2, 5, 3], "count"),
        ([215_000, 105_000, 172_000, 189_900], "positive"),
        (np.random.default_rng(0).lognormal(7.8, 1, 50_000).round(), "positive"),
        (np.random.default_rng(0).poisson(5000, 1000), "count"),
        ([0.1, 0.95, 0.4], "proportion"),
        ([0, 0, 0, 12.5, 80.2], "zero-inflated"),
    ],
)
def test_the_outcome_is_detected(values, outcome):
    assert number_outcome("auto", np.array(values, dtype=float)).name == outcome


def test_an_outcome_that_the_target_contradicts():
    with pytest.raises(PrudentError, match=r"holds 2\.5, which the outcome 'count' rules out"):
        Regressor("count").fit([[0], [1], [2]], [1, 2.5, 3])
    with pytest.raises(PrudentError, match="positive"):
        Regressor("postive").fit([[0], [1], [2]], [1, 2.5, 3])


@pytest.mark.slow
def test_many_zeros():
    def draw(X, rng):
        paid = rng.uniform(size=len(X)) < expit(2 * X[:, 0] - 0.6)
        return paid * np.exp(3 + X[:, 1] + rng.normal(0, 0.5, len(X)))

    model, belief, X, ratio = trial(draw)
    assert model.outcome_ == "zero-inflated"
    assert ratio <= 1.1
    assert np.abs(belief.mass(0) - expit(0.6 - 2 * X[:, 0])).mean() < 0.06
    assert not belief.cdf(-1e-9).any()


@pytest.mark.slow
def test_two_branches():
    def draw(X, rng):
        return rng.choice([-1, 1], len(X)) * (3 + X[:, 0]) + rng.normal(0, 0.3, len(X))

    _, belief, _, ratio = trial(draw)
    assert ratio <= 1.1
    assert (belief.cdf(1) - belief.cdf(-1)).mean() < 0.08


@pytest.mark.slow
def test_a_proportion_stays_within_its_bounds():
    def draw(X, rng):
        mean = expit(3 * X[:, 0])
        return rng.beta(8 * mean, 8 * (1 - mean))

    model, belief, _, ratio = trial(draw, 400)
    assert model.outcome_ == "proportion"
    assert not belief.cdf(-1e-12).any()
    assert not belief.sf(1).any()
    assert ratio <= 1.1


@pytest.mark.slow
def test_counts_have_a_mass_function():
    model, belief, _, ratio = trial(lambda X, rng: rng.poisson(np.exp(1 + X[:, 0])), 400)
    assert model.outcome_ == "count"
    assert ratio <= 1.1
    np.testing.assert_allclose(sum(belief[:20].mass(k) for k in range(300)), 1, atol=1e-6)
    assert not belief.mass(1.5).any()
    assert not (belief.quantiles([0.1, 0.9]) % 1).any()


def test_a_count_that_the_inputs_determine():
    X = np.random.default_rng(0).integers(20, size=(400, 2))
    belief = Regressor(members=["linear"]).fit(X[:200], X[:200].sum(axis=1)).predict_dist(X[200:])
    assert belief.mass(X[200:].sum(axis=1)).mean() > 0.99


@pytest.mark.slow
def test_uneven_noise():
    _, belief, X, ratio = trial(lambda X, rng: rng.normal(X[:, 1], np.exp(1.5 * X[:, 0])))
    assert ratio <= 1.1
    assert belief.std()[X[:, 0] > 0.7].mean() > 5 * belief.std()[X[:, 0] < -0.7].mean()
    assert (np.diff(belief.quantiles(np.linspace(0.001, 0.999, 50))) > 0).all()


@pytest.mark.slow
def test_heavy_tails_under_a_log_keep_a_finite_mean():
    # Student-t errors in the log have no mean at all, unless they end somewhere.
    noise = (0.4 * stats.t(4).ppf((np.arange(10_000) + 0.5) / 10_000)).clip(-3, 3)
    model, belief, X, _ = trial(lambda X, rng: np.exp(2 * X[:, 0] + rng.choice(noise, len(X))))
    assert model.reduction_.blend.target.warp.kind == "log"
    ratios = belief.mean() / (np.exp(2 * X[:, 0]) * np.exp(noise).mean())
    assert np.isfinite(belief.var()).all()
    assert abs(ratios.mean() - 1) < 0.25
    assert np.quantile(np.abs(ratios - 1), 0.9) < 0.25


@pytest.mark.slow
def test_one_wild_target():
    def draw(X, rng):
        return 1 + 0.5 * X[:, 0] + rng.normal(0, 0.1, len(X))

    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300 + FRESH, 3))
    y = np.append(1000, draw(X[1:300], rng))
    with pytest.warns(PrudentWarning, match="Outlying targets.*1000"):
        model = Regressor().fit(X[:300], y)
    assert judged(model, X[300:], draw, rng)[2] <= 1.15


def test_a_loss_in_a_one_per_cent_tail_counts_in_full():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    belief = Regressor(members=["linear"]).fit(X, rng.normal(X[:, 0])).predict_dist(X[:5])
    costs = {"actions": {"pay": {"cost": 1}, "risk": {"cost": "1000 * (outcome > edge)"}}}
    choices = prudent.decide(belief, costs, data={"edge": belief.ppf(0.99)})
    np.testing.assert_allclose(choices["cost_risk"], 10, rtol=0.02)


@pytest.mark.slow
def test_a_rare_class_with_a_large_loss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 3))
    chance = expit(2.5 * X[:, 0] - 6.5)
    model = Classifier().fit(X[:4000], rng.uniform(size=4000) < chance[:4000])

    def cost(believed):
        return np.where(500 * believed > 1, 1, 500 * chance[4000:]).mean()

    assert cost(model.predict_proba(X[4000:])[:, 1]) <= 1.25 * cost(chance[4000:])


@pytest.mark.slow
def test_a_class_with_one_row():
    x = np.arange(41.0)[:, None]
    model = Classifier().fit(x, ["low"] * 20 + ["high"] * 20 + ["odd"])
    assert "single row" in model.notes_[-1]
    assert "'odd'" in model.notes_[-1]
    np.testing.assert_allclose(model.predict_proba(x)[:, 2], 1.5 / 42.5)
    assert model.predict([[3], [35]]).tolist() == ["low", "high"]


@pytest.mark.slow
def test_the_mean_of_skewed_sizes_is_not_inflated_by_their_tail():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(300, 2)), rng.lognormal(7, 1, 300) * rng.gamma(2, 0.5, 300)
        model = Regressor(members=["linear", "splines"], n_jobs=1).fit(X, y)
        ratios.append(model.predict(X).mean() / y.mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)
