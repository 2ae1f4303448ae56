"""Small inputs that have broken other libraries, put to the smooth and generative classifiers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import prudent
from prudent import models

KINDS = {
    "logistic": models.LogisticClassifier,
    "additive": models.AdditiveClassifier,
    "kernel": models.KernelClassifier,
    "shared": models.GaussianClassifier,
    "per-class": partial(models.GaussianClassifier, "per-class"),
    "likeliest": partial(models.GaussianClassifier, "per-class", shrink=False),
    "naive": models.NaiveBayesClassifier,
    "neighbours": models.NeighboursClassifier,
}


@pytest.fixture(params=KINDS)
def model(request):
    return KINDS[request.param]()


def test_origin_and_units_do_not_matter(model):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y, new = X[:, 0] + np.sin(9 * X[:, 1]) > 0, X[:9] + 0.1
    plain = model.fit(X, y).predict_proba(new)
    moved = model.fit(X * [1, 1e-5] + [1e6, 0], y).predict_proba(new * [1, 1e-5] + [1e6, 0])
    assert_allclose(moved, plain, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if not kind().randomised])
def test_weights_are_repeats(name):
    model = KINDS[name]()
    X, y, weights = np.arange(5.0)[:, None], np.array([0, 1, 0, 1, 0]), [1, 3, 0, 2, 1]
    weighted, repeated = (
        clone(model).fit(X, y, weights),
        model.fit(X.repeat(weights, 0), y.repeat(weights)),
    )
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-8)
    if hasattr(model, "log_evidence_"):
        assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)


def test_flat_class(model):
    X = np.array([[0, 0], [1, 0], [2, 0], [3, 0], [5, 4], [6, 6], [7, 5], [8, 7]])
    model.fit(X, list("AAAABBBB"))
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.predict([[1.5, 0]]) == ["A"]


def test_separable_classes_leave_room_for_a_flipped_label(model):
    x = np.arange(20.0)[:, None]
    chances = model.fit(x, x[:, 0] >= 10).predict_proba(x)
    assert chances.min() > 0
    assert chances[0, 0] > 0.75 < chances[-1, 1]


def test_unseen_category(model):
    model.fit(pd.DataFrame({"colour": ["red", "red", "blue", "blue"]}), [0, 0, 1, 1])
    belief = model.predict_dist(pd.DataFrame({"colour": ["green"]}))
    assert "unseen" in belief.status[0]
    exact = isinstance(model, models.NaiveBayesClassifier)
    assert_allclose(belief.probabilities, 0.5, atol=1e-12 if exact else 0.49)


def test_no_rows_to_predict(model):
    table = pd.DataFrame({"size": np.arange(9.0), "colour": list("rgb") * 3})
    model.fit(table, list("aaabbbccc"))
    assert model.predict_dist(table[:0]).probabilities.shape == (0, 3)
    assert model.doubt(table[:0]).shape == (0,)


def test_awkward_columns_and_a_class_of_one_row(model):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = np.append(2, X[1:, 0] > 0)
    X[5, 1] = 1e15
    X = np.column_stack([X, np.ones(80), 2 * X[:, 0]])
    chances = model.fit(X, y).predict_proba(np.vstack([X, np.full(4, -1e30)]))
    assert_allclose(chances.sum(axis=1), 1)
    # A class that has its own variance takes the wild value to heart, as it should.
    if getattr(model, "covariance", None) != "per-class":
        assert np.mean(chances[:-1].argmax(axis=1) == y) > 0.85


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 1, 1]])
def test_tiny_tables_with_nothing_to_go_on(model, y):
    chances = model.fit(np.ones((len(y), 1)), y).predict_proba([[1.0], [5.0]])
    assert_allclose(chances, [np.bincount(y) / len(y)] * 2, atol=0.27)


def test_a_saved_model_predicts_the_same(model, examples, tmp_path):
    table = pd.read_csv(examples / "penguins.csv")
    model.fit(table.drop(columns="species"), table["species"])
    prudent.save(model, tmp_path / "model.prudent")
    loaded = prudent.load(tmp_path / "model.prudent")
    assert_allclose(loaded.predict_proba(table), model.predict_proba(table), atol=1e-12)
    assert loaded.score(table, table["species"]) > 0.95
