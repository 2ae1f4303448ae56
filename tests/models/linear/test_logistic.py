import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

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
