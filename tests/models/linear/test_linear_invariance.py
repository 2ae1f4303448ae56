"""What must not change a regression's answer: origins, units, weights for repeats, batches."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import prudent
from prudent import models
from prudent.features import GaussianBasis, SplineBasis
from prudent.models.passes import Batches

X = np.arange(5.0)[:, None]
Y = np.array([1.0, 3, 2, 5, 4])
AT = np.array([[-1], [0.5], [2], [6.0]])
LEVELS = [0.05, 0.5, 0.9]

MERGING = [
    models.LinearRegressor(),
    models.LinearRegressor(penalty=1.0),
    models.BayesianLinearRegressor(),
    models.PolynomialRegressor(2),
    models.LassoRegressor(),
]
IN_PASSES = [
    *MERGING,
    models.BayesianLinearRegressor(select="loo"),
    models.BayesianLinearRegressor(basis=GaussianBasis(4)),
    models.BayesianLinearRegressor(basis=SplineBasis()),
    models.AdditiveRegressor(),
    models.RobustRegressor(),
]
ALL = [*IN_PASSES, models.VaryingNoiseRegressor()]
COUNTS = [models.PoissonRegressor(), models.NegativeBinomialRegressor()]
DISTANCES = [models.GaussianProcessRegressor(), models.NeighboursRegressor()]


def each(estimators):
    return pytest.mark.parametrize("model", estimators, ids=repr)


def quantiles(model, X, y, at, weights=None):
    return clone(model).fit(X, y, weights).predict_dist(at).quantiles(LEVELS)


@each([*ALL, *COUNTS, *DISTANCES])
def test_origin_of_x(model):
    assert_allclose(quantiles(model, X + 1e6, Y, AT + 1e6), quantiles(model, X, Y, AT), rtol=1e-6)


@each([*ALL, *DISTANCES])
def test_units_of_y(model):
    assert_allclose(quantiles(model, X, Y * 1000, AT), quantiles(model, X, Y, AT) * 1000, rtol=1e-6)


@each([*ALL, *COUNTS])
def test_weights_are_repeats(model):
    weights = np.array([1, 3, 0, 2, 1])
    weighted = clone(model).fit(X, Y, weights)
    repeated = clone(model).fit(X.repeat(weights, axis=0), Y.repeat(weights))
    assert_allclose(
        *(fit.predict_dist(AT).quantiles(LEVELS) for fit in (weighted, repeated)), 1e-6, 1e-12
    )
    if hasattr(weighted, "log_evidence_"):
        assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)


def test_leave_one_out_with_integer_inputs():
    x, y = X.astype(int), Y.astype(int)
    left_out = models.LinearRegressor(penalty=1).fit(x, y).leave_one_out(x, y)
    assert_allclose(left_out, [2.25, 1.974359, 3.25, 3.205128, 5.041667], atol=5e-7)


@each([*ALL, *DISTANCES])
def test_constant_target(model):
    fit = clone(model).fit(X, np.full(5, 7000, dtype=np.float32))
    assert_allclose(fit.predict_dist(AT).quantiles(LEVELS), 7000, rtol=1e-12)
    assert_allclose(fit.predict_dist(AT).mean(), 7000, rtol=1e-12)
    assert fit.notes_


@each([*ALL, *COUNTS, *DISTANCES])
def test_an_unseen_category_gives_a_finite_answer_and_says_why(model):
    colours = pd.DataFrame({"colour": ["red", "red", "blue", "blue"]})
    belief = (
        clone(model).fit(colours, [0, 0, 1, 1]).predict_dist(pd.DataFrame({"colour": ["green"]}))
    )
    assert 0 <= belief.median()[0] <= 1 + 1e-9
    assert belief.status[0] == "unseen category in colour"


@each([*ALL, *COUNTS, *DISTANCES])
def test_no_rows_to_predict(model):
    frame = pd.DataFrame({"x": X[:, 0]})
    fit = clone(model).fit(frame, Y)
    assert fit.predict_dist(frame[:0]).quantiles(LEVELS).shape == (0, 3)
    assert fit.predict(frame[:0]).shape == fit.doubt(frame[:0]).shape == (0,)


def table(rows, offset=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = X @ [1, -2, 0] + np.sin(2 * X[:, 0]) + rng.normal(size=rows)
    return pd.DataFrame(X + offset, columns=list("abc")), y, rng.integers(0, 4, rows).astype(float)


class Pickled(Batches):
    def total(self, summarise):
        return super().total(pickle.loads(pickle.dumps(summarise)))


def batches(X, y, weights):
    cuts = [slice(0, 40), slice(40, 42), slice(42, 42), slice(42, None)]
    return [(X[rows], y[rows], weights[rows]) for rows in cuts]


def assert_same(fit, whole, X):
    assert_allclose(*(each.predict_dist(X).quantiles(LEVELS) for each in (fit, whole)), 0, 1e-9)


@each(IN_PASSES)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_passes_equal_memory(model, offset):
    data = table(300, offset)
    fit = clone(model).fit_passes(Pickled(batches(*data)))
    assert_same(fit, clone(model).fit(*data), data[0])


@each(MERGING)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_partial_fits_equal_memory_across_a_save(model, offset, tmp_path):
    data, fit = table(300, offset), clone(model)
    for batch in batches(*data):
        prudent.save(fit.partial_fit(*batch), tmp_path / "model.prudent")
        fit = prudent.load(tmp_path / "model.prudent")
    assert_same(fit, clone(model).fit(*data), data[0])


def test_a_constant_first_batch_does_not_stick():
    y = np.array([2.0, 2, 2, 5, 4])
    fit = models.LinearRegressor().partial_fit(X[:3], y[:3]).partial_fit(X[3:], y[3:])
    whole = models.LinearRegressor().fit(X, y)
    assert_same(fit, whole, AT)
    assert fit.notes_ == whole.notes_
    assert list(fit.predict_dist(AT).status) == list(whole.predict_dist(AT).status)
    assert fit.predict_dist(X[-1:]).status[0] == "ok"


def awkward_tables():
    rng = np.random.default_rng(0)
    a = rng.normal(size=40)
    yield "one row", np.ones((1, 2)), np.ones(1)
    yield "two rows", X[:2], Y[:2]
    yield "wide", rng.normal(size=(8, 14)), a[:8]
    yield "only constants", np.ones((40, 2)), a
    yield "collinear", np.c_[a, 2 * a, a > 0, a <= 0, np.ones(40)], a + rng.normal(size=40)
    yield "no noise", a[:, None], 2 * a
    yield "extreme units", np.c_[a * 1e-30, a[::-1] * 1e30], a * 1e20 + rng.normal(size=40) * 1e19


@each([*ALL, *DISTANCES])
def test_awkward_tables_give_finite_quantiles(model):
    for name, X, y in awkward_tables():
        assert np.isfinite(quantiles(model, X, y, X + X.std(axis=0))).all(), name
