import numpy as np
import pytest
from scipy.special import expit

from prudent import Classifier
from prudent.blend.location import pruned
from prudent.blend.pool import LogPool


def pooled_chance_of_a_sure_no(flipped):
    """What the pool makes of a member's 1 in a million, if this share of the labels is random."""
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(0, 6, 20_000))
    y = (rng.random(20_000) < (1 - flipped) * chances + flipped / 2).astype(int)
    stacked = np.column_stack([1 - chances, chances])[None]
    pool = LogPool.learn(stacked, y, np.ones(len(y)), np.full(2, 0.5))
    return pool(np.array([[[1 - 1e-6, 1e-6]]]))[0, 1]


def test_the_pool_learns_how_often_a_sure_member_is_wrong():
    assert pooled_chance_of_a_sure_no(0.04) == pytest.approx(0.02, rel=0.25)


def test_the_pool_keeps_a_rare_chance_rare_when_the_member_is_right():
    assert pooled_chance_of_a_sure_no(0) < 5e-4


def test_a_light_member_gives_its_weight_to_the_others():
    np.testing.assert_allclose(pruned(np.array([0.6, 0.02, 0.2])), [0.615, 0, 0.205])
    np.testing.assert_allclose(pruned(np.full(30, 1 / 30)), 1 / 30)
    np.testing.assert_array_equal(pruned(np.zeros(2)), 0)


def test_one_held_out_period_does_not_set_the_bias(monkeypatch):
    monkeypatch.setattr("prudent.blend.folds.ONE_FOLD_FROM", 500)
    rng, time = np.random.default_rng(0), np.arange(1200)
    y = rng.random(1200) < np.where(time < 1000, 0.2, 0.6)
    model = Classifier(["linear"], n_jobs=1).fit(rng.normal(size=(1200, 2)), y, time=time)
    assert model.predict_proba(rng.normal(size=(50, 2)))[:, 1].mean() == pytest.approx(0.27, 0.2)
