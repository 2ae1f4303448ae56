import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import prudent
from prudent import Classifier, PrudentError, Regressor
from prudent.reductions.ordinal.classes import CumulativeLogit

CUTS = np.array([-2.5, -1, -0.5, 0.5, 1, 2.5])
NAMES = np.array(["g", "a", "e", "c", "f", "b", "d"])


def graded(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("pqrs"))
    return X, np.digitize(X.sum(axis=1) + rng.logistic(size=rows), CUTS)


def test_the_link_is_the_maximum_likelihood_proportional_odds_model():
    X, levels = graded(4000, 0)
    score = X.sum(axis=1).to_numpy()

    def loss(at):
        chances = np.diff(expit(at[1:] - at[0] * score[:, None]), prepend=0, append=1)
        return -np.log(chances[np.arange(4000), levels]).mean()

    link = CumulativeLogit.learn(score, levels, np.ones(4000), 7)
    assert_allclose([link.slope, *link.cuts], minimize(loss, np.r_[1, CUTS], tol=1e-7).x, atol=0.01)


def test_neighbours_share_strength_and_classes_stay_sorted(tmp_path):
    (X, levels), (new, truth) = graded(150, 1), graded(3000, 2)
    ordered = Classifier(["linear"], order=list(NAMES)).fit(X, NAMES[levels])
    plain = Classifier(["linear"]).fit(X, NAMES[levels])
    own, other = (-m.predict_dist(new).log_prob(NAMES[truth]).mean() for m in (ordered, plain))
    assert own < other - 0.02
    assert ordered.classes_.tolist() == sorted(NAMES)
    y = pd.Series(pd.Categorical(NAMES[levels], [*NAMES, "unused"], ordered=True))
    prudent.save(Classifier(["linear"]).fit(X, y), tmp_path / "m.prudent")
    assert_allclose(prudent.load(tmp_path / "m.prudent").predict_proba(X), ordered.predict_proba(X))


def test_mass_falls_only_on_the_levels(tmp_path):
    X, levels = graded(200, 3)
    assert "--outcome ordered" in Regressor(members=["linear"]).fit(X, 2 * levels).notes_[0]
    assert not Regressor(members=["linear"]).fit(X, levels).notes_
    model = Regressor("ordered", ["linear"]).fit(X, 2 * levels)
    prudent.save(model, tmp_path / "m.prudent")
    belief = prudent.load(tmp_path / "m.prudent").predict_dist(X)
    assert_allclose(belief.mass(2 * np.arange(7)[:, None]).sum(axis=0), 1)
    assert set(prudent.decide(belief, {"quantity": {"under": 3, "over": 1}})["quantity"] % 2) == {0}
    assert prudent.held_out_verdict(model, X).rows == 200


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (["low", "med", "high"], "names 'mid' nowhere"),
        (["low", "mid", "low", "high"], "names 'low' again"),
        ("low,mid,high", "order lists the classes"),
    ],
)
def test_an_order_must_name_each_class_once(order, message):
    with pytest.raises(PrudentError, match=message):
        Classifier(order=order).fit(np.arange(30.0)[:, None], ["low", "mid", "high"] * 10)


def test_too_many_levels_are_refused():
    with pytest.raises(PrudentError, match="at most 100 levels"):
        Regressor("ordered").fit(np.arange(200.0)[:, None], np.sin(np.arange(200)))
