"""Every supervised model checks each of its settings, and copes with small weights."""

import warnings

import numpy as np
import pytest
from sklearn.base import is_classifier

import prudent
from prudent import models
from prudent.models.base import ClassifierModel, RegressorModel

KINDS = [getattr(models, name) for name in models.__all__]
KINDS = [kind for kind in KINDS if issubclass(kind, ClassifierModel | RegressorModel)]
QUICK = {"trees": 10, "networks": 1, "width": 8, "most_rounds": 12, "rate": 0.5, "landmarks": 20}


def quick(kind):
    return kind(**{name: QUICK[name] for name in QUICK.keys() & kind().get_params()})


def rows_for(model):
    X = np.random.default_rng(0).normal(size=(200, 2))
    signal = X[:, 0] + 0.1 * np.sin(99 * X[:, 1])
    return X, signal > 0 if is_classifier(model) else np.exp(1 + signal / 3)


def wrong_values(default):
    yield from ("many", -1, np.nan, np.inf, [[1.5]], {"no such column": "up"})
    if isinstance(default, int):
        yield 2.5


@pytest.mark.parametrize("kind", KINDS)
def test_a_wrong_setting_is_named(kind):
    X, y = rows_for(kind())
    for name, default in kind().get_params().items():
        for value in wrong_values(default):
            with pytest.raises(prudent.PrudentError, match=name):
                kind(**{name: value}).fit(X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_a_setting_at_its_limit_is_named_or_works(kind):
    X, y = rows_for(kind())
    for name in kind().get_params():
        for value in (0, 1, None):
            try:
                model = quick(kind).set_params(**{name: value}).fit(X[:30], y[:30])
            except prudent.PrudentError as error:
                assert name in str(error)  # noqa: PT017
            else:
                belief = model.predict_dist(X[:3])
                assert np.isfinite(belief.entropy()).all(), (name, value)


def test_a_members_wrong_setting_is_named():
    with pytest.raises(prudent.PrudentError, match="leaves must be a whole number, from 2"):
        prudent.Regressor(members=[models.BoostingRegressor(leaves=1)]).fit(
            *rows_for(prudent.Regressor())
        )


def test_a_subclass_may_have_settings_of_its_own():
    class Stump(models.TreeRegressor):
        def __init__(self, leaf_rows=3, loud: bool = "very"):
            super().__init__(1, leaf_rows)
            self.loud = loud

    assert Stump().fit(*rows_for(Stump())).tree_.is_leaf().sum() == 2
    with pytest.raises(prudent.PrudentError, match="leaf_rows"):
        Stump(0).fit(*rows_for(Stump()))


@pytest.mark.parametrize("weight", [1e-4, 1e-12])
@pytest.mark.parametrize("kind", KINDS)
def test_small_weights_change_nothing_or_are_pointed_out(kind, weight):
    X, y = rows_for(model := quick(kind))
    if not model.relative_weights:
        with pytest.warns(prudent.PrudentWarning, match="200 rows count as only .* its mean"):
            model.fit(X, y, np.full(200, weight))
        return
    with warnings.catch_warnings(action="error"):
        found = model.fit(X, y, np.full(200, weight)).predict_dist(X).log_prob(y).mean()
    assert found == pytest.approx(model.fit(X, y).predict_dist(X).log_prob(y).mean(), abs=0.05)
