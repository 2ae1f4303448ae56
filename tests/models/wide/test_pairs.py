import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prudent
from prudent.features.encoder import Encoder
from prudent.models.wide.factorisation import Factorisation, Identities
from prudent.models.wide.pairs import find_pair
from prudent.tables import Schema


def purchases(rows):
    """Customers and products whose tastes interact, beside a price."""
    rng = np.random.default_rng(0)
    tastes, traits = rng.normal(size=(60, 2)), rng.normal(size=(40, 2))
    who, what, price = rng.integers(60, size=rows), rng.integers(40, size=rows), rng.random(rows)
    X = pd.DataFrame(
        {"customer": [f"c{k}" for k in who], "product": [f"p{k}" for k in what], "price": price}
    )
    return X, (tastes[who] * traits[what]).sum(axis=1) - 2 * price, rng


def pair_of(frame):
    return find_pair(Encoder.learn(frame, Schema.learn(frame))[1])


def test_only_crossed_categories_of_many_levels_are_a_pair():
    X = purchases(600)[0]
    assert pair_of(X) == (0, 1)
    assert pair_of(X.assign(product="in " + X["customer"])) is None
    assert pair_of(X.assign(product=X["product"].str[:2])) is None
    with pytest.raises(prudent.PrudentError, match="--category"):
        prudent.Regressor(members=["pairs"]).fit(X[["price"]], X["price"])


def test_the_moments_are_those_of_draws_from_the_posterior():
    rng = np.random.default_rng(0)
    sides = [Identities(rng.normal(size=(2, 4)), rng.random((2, 4))) for _ in range(2)]
    fit = Factorisation(*sides, np.array([1.5]), 1.0)
    mean, variance = fit.moments(np.array([[0, np.nan]]), np.ones((1, 1)))
    u, v = (
        rng.normal(side.means[at], np.sqrt(side.variances[at]), (400_000, 4))
        for at, side in enumerate(sides)
    )
    draws = 1.5 + u[:, 0] + v[:, 0] + (u * v)[:, 1:].sum(axis=1)
    assert mean[0] == pytest.approx(draws.mean(), abs=0.02)
    assert variance[0] == pytest.approx(draws.var(), rel=0.02)


@pytest.mark.slow
def test_a_new_customer_falls_back_on_the_other_columns_with_a_wider_distribution(tmp_path):
    X, truth, rng = purchases(2500)
    y = truth + 0.3 * rng.normal(size=len(X))
    model = prudent.Regressor(members=["pairs", "linear"]).fit(X[:2000], y[:2000])
    prudent.save(model, tmp_path / "model.prudent")
    model = prudent.load(tmp_path / "model.prudent")
    known, new = (model.predict_dist(rows) for rows in (X[2000:], X[2000:].assign(customer="new")))
    assert np.std(known.mean() - truth[2000:]) < 0.2
    assert np.polyfit(X["price"][2000:], new.mean(), 1)[0] == pytest.approx(-2, abs=0.2)
    assert "unseen category in customer" in new.status[0]
    assert new.std().mean() > 3 * known.std().mean()
    for belief in known, new:
        lower, upper = belief.interval(0.9)
        assert 0.84 < np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) < 0.97


@pytest.mark.slow
def test_pairs_predict_a_class():
    X, truth, rng = purchases(4500)
    chances = expit(2 * truth + 2)
    y = rng.random(len(X)) < chances
    model = prudent.Classifier(members=["pairs"]).fit(X[:4000], y[:4000])
    assert np.abs(model.predict_proba(X[4000:])[:, 1] - chances[4000:]).mean() < 0.11
    assert model.doubt(X.assign(customer="new")).mean() > 2 * model.doubt(X).mean()
