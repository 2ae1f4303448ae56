import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import prudent
from prudent.models import AdditiveClassifier, KernelClassifier, LogisticClassifier
from prudent.models.linear import softmax
from prudent.models.passes import Batches


def linear_classes(rows, classes, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    logits = X @ rng.normal(size=(columns, classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
def test_mode_equals_scikit_learns(classes):
    X, y = linear_classes(600, classes)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = LogisticClassifier(precision=5.0).fit(X, y)
    # scikit-learn penalises each of many classes; a difference of two has twice the variance.
    peer = LogisticRegression(C=1 / 5 if classes == 2 else 1 / 10, tol=1e-10).fit(X, y)
    expected = peer.coef_ if classes == 2 else peer.coef_[1:] - peer.coef_[0]
    assert_allclose(model.coef_, expected, atol=1e-3)


def test_standard_errors_of_a_contingency_table():
    counts = np.array([[400, 100], [300, 300], [100, 200]])
    X, y = pd.DataFrame({"dose": [10.0, 30.0] * 3}), np.repeat(list("abc"), 2)
    table = LogisticClassifier(precision=1e-8).fit(X, y, counts.ravel()).coefficients(0.9)
    for row, label in [(1, "b"), (2, "c")]:
        cells, found = counts[[0, row]], table.loc[(label, "dose")]
        log_odds_ratio = np.log(cells[1, 1] * cells[0, 0] / (cells[1, 0] * cells[0, 1]))
        error = np.sqrt((1 / cells).sum())
        assert found["estimate"] == pytest.approx(log_odds_ratio / 20, rel=1e-3)
        assert found["upper"] == pytest.approx((log_odds_ratio + 1.644854 * error) / 20, rel=1e-3)


def test_evidence_and_predictions_are_near_the_integrals():
    X, y = linear_classes(150, 2, columns=1, seed=3)
    x = (X[:, 0] - X.mean()) / X.std()
    grid = np.linspace(-4, 4, 161)
    a, b = (each.ravel() for each in np.meshgrid(grid, grid))
    joint = special.log_expit((2 * y - 1) * (a[:, None] + b[:, None] * x)).sum(axis=1)
    joint += stats.norm.logpdf(a, scale=10) + stats.norm.logpdf(b)
    model = LogisticClassifier(precision=1.0).fit(x[:, None], y)
    assert model.log_evidence_ == pytest.approx(
        special.logsumexp(joint) + 2 * np.log(0.05), abs=0.03
    )
    new = np.array([-3.0, 0.5, 3])
    exact = special.softmax(joint) @ special.expit(a[:, None] + b[:, None] * new)
    assert_allclose(model.predict_proba(new[:, None])[:, 1], exact, atol=0.01)
    each = stats.bernoulli(special.expit(a[:, None] + b[:, None] * new)).entropy()
    information = stats.bernoulli(exact).entropy() - special.softmax(joint) @ each
    assert_allclose(model.doubt(new[:, None]), information, rtol=0.15)


def test_tuned_precision_has_nearly_the_most_evidence():
    X, y = linear_classes(300, 3, columns=12)
    tuned = LogisticClassifier().fit(X, y)
    others = [LogisticClassifier(p).fit(X, y).log_evidence_ for p in np.geomspace(0.03, 30, 13)]
    assert tuned.log_evidence_ > max(others) - 1


def test_a_covariance_for_each_class_agrees_with_the_joint_one(monkeypatch):
    X, y = linear_classes(800, 5)
    joint = LogisticClassifier(precision=1.0).fit(X, y)
    coef, chances, doubt = joint.coef_, joint.predict_proba(X), joint.doubt(X)
    monkeypatch.setattr(softmax, "_JOINT_WEIGHTS", 0)
    apart = LogisticClassifier(precision=1.0).fit(X, y)
    assert len(apart.posterior_.covariance) == 5
    assert_allclose(apart.coef_, coef, atol=0.02)
    assert_allclose(apart.predict_proba(X), chances, atol=0.02)
    assert apart.doubt(X).mean() == pytest.approx(doubt.mean(), rel=0.35)


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert LogisticClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.94


@pytest.mark.parametrize("kind", [LogisticClassifier, AdditiveClassifier])
def test_passes_equal_the_fit_in_memory_far_from_the_origin(kind):
    X, y = linear_classes(900, 3)
    X += 1e8
    batches = Batches([(X[part], y[part], None) for part in np.array_split(np.arange(900), 4)])
    streamed, whole = kind().fit_passes(batches), kind().fit(X, y)
    assert_allclose(streamed.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    assert_allclose(streamed.base_rate_, whole.base_rate_)


@pytest.mark.parametrize(
    ("kind", "logit"),
    [
        (AdditiveClassifier, lambda X: 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2 - 1),
        (KernelClassifier, lambda X: 3 * X[:, 0] * X[:, 1]),
    ],
)
def test_curved_log_odds_are_found_among_idle_columns(kind, logit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    y = rng.logistic(size=3000) < logit(X)
    found = kind().fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    assert log_loss(y[1500:], found) < 1.1 * log_loss(y[1500:], special.expit(logit(X[1500:])))


@pytest.mark.parametrize("kind", [LogisticClassifier, AdditiveClassifier, KernelClassifier])
def test_wide_noise_gives_no_confidence(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(540, 200)), np.arange(540) % 2
    assert log_loss(y[40:], kind().fit(X[:40], y[:40]).predict_proba(X[40:])) < 1.08 * np.log(2)


@pytest.mark.parametrize("precision", [1e-12, 1e-9, 1e-4])
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_a_nearly_flat_prior_keeps_the_likeliest_class(load, precision):
    X, y = load(return_X_y=True)
    model = LogisticClassifier(precision).fit(X, y)
    by_weights = np.pad(X @ model.coef_.T + model.intercept_, ((0, 0), (1, 0))).argmax(axis=1)
    assert (model.predict(X) == by_weights).all()
    assert model.score(X, y) >= 0.98
    assert log_loss(y, model.predict_proba(X)) < 0.1


@pytest.mark.parametrize(("classes", "joint"), [(2, 320), (4, 320), (4, 0)])
def test_maximum_likelihood_equals_scikit_learns(classes, joint, monkeypatch):
    monkeypatch.setattr(softmax, "_JOINT_WEIGHTS", joint)
    X, y = linear_classes(200, classes)
    X = X * [1, 10, 0.1, 1] + 3
    peer = LogisticRegression(C=1e20, solver="newton-cg", tol=1e-10).fit(X, y)
    model = LogisticClassifier(precision=0).fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6 if joint else 2e-3)
    assert (model.notes_, hasattr(model, "log_evidence_")) == ([], False)


def test_maximum_likelihood_gives_each_level_its_share(tmp_path):
    X = pd.DataFrame({"colour": np.repeat(list("rgb"), 2)})
    model = LogisticClassifier(0).fit(X, [0, 1] * 3, [1, 999, 3, 1, 5, 5])
    prudent.save(model, tmp_path / "model")
    found = prudent.load(tmp_path / "model").predict_proba(X[::2])[:, 1]
    assert_allclose(found, [0.999, 0.25, 0.5], rtol=1e-6)
    assert len(model.notes_) == 1
    assert "collinear" in model.notes_[0]


@pytest.mark.slow
def test_separation_is_reported_exactly_when_a_linear_programme_finds_it():
    verdicts = []
    for seed in range(60):
        X, y = linear_classes(12 + seed // 2, 2, seed=seed)
        X[:, 0] = X[:, 0] > 1  # A rare flag often separates only its own rows.
        margins = (2 * y[:, None] - 1) * np.c_[np.ones(len(X)), X]
        best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(X)), bounds=(-1, 1))
        verdicts.append(bool(best.fun < -1e-6))
        with warnings.catch_warnings(record=True, action="always") as caught:
            LogisticClassifier(0).fit(X, y)
        assert ["separable" in str(each.message) for each in caught] == [True] * verdicts[-1]
    assert 10 < sum(verdicts) < 50


def test_a_narrow_overlap_is_not_separation():
    x = np.linspace(-1, 1, 2000)
    y = (x > 0) ^ np.isin(np.arange(2000), [999, 1000])
    assert LogisticClassifier(0).fit(x[:, None], y).notes_ == []


def test_the_plug_in_is_the_softmax_of_the_weights():
    X, y = linear_classes(30, 2)
    model = LogisticClassifier(1.0, plug_in=True).fit(X, y)
    expected = special.expit(X @ model.coef_[0] + model.intercept_)
    assert_allclose(model.predict_proba(X)[:, 1], expected)


def test_the_level_that_has_one_class_is_named():
    X, y = linear_classes(200, 2)
    table = pd.DataFrame(X, columns=list("abcd")).assign(rare=np.arange(200) == y.argmax())
    with pytest.warns(prudent.PrudentWarning, match="chiefly by 'rare'"):
        LogisticClassifier(0).fit(table, y)
