import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from prudent.features.grams import Grams, word_counts
from prudent.models.wide.dual import Gaussian, Softmax, solve_dual


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 200)) / 14
    return X, np.argmax(X[:, :4] + rng.normal(size=(120, 4)) / 20, axis=1), rng.uniform(0.5, 2, 120)


def test_the_dual_solution_is_ridge_regressions(rows):
    X, y, weights = rows
    kernel, targets = 3 * X @ X.T, y[:, None].astype(float)
    exact = np.linalg.solve(kernel + np.diag(1 / weights), targets)
    found = solve_dual(kernel.__matmul__, Gaussian(), targets, weights)
    assert_allclose(kernel @ found, kernel @ exact, atol=0.02)


def test_the_dual_solution_is_softmax_regressions(rows):
    X, y, weights = rows
    peer = LogisticRegression(C=30, fit_intercept=False, tol=1e-10, max_iter=1000)
    kernel = 30 * X @ X.T
    found = solve_dual(kernel.__matmul__, Softmax(np.zeros(4)), np.eye(4)[y], weights)
    expected = peer.fit(X, y, weights).predict_proba(X)
    assert_allclose(softmax(kernel @ found, axis=1), expected, atol=0.02)


def test_grams_give_scikit_learns_similarities():
    texts = np.array(["lost card lost again", "cards stolen", "where is my refund", ""], object)
    new = np.array(["my crad is lost", "unheard"], object)
    grams, matrix = Grams.learn(texts, 10_000)
    expected = 0
    for share, options in [
        (0.25, {"ngram_range": (1, 2)}),
        (0.75, {"ngram_range": (2, 5), "analyzer": "char_wb"}),
    ]:
        peer = TfidfVectorizer(sublinear_tf=True, **options).fit(texts)
        expected += share * (peer.transform(new) @ peer.transform(texts).T).toarray()
    assert_allclose((grams(new) @ matrix.T).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("मेरा कार्ड खो", ["मेरा", "कार्ड", "खो"]),
        ("卡丢了ATM", ["卡", "丢", "了", "atm"]),
        ("ＣＡＲＤ", ["card"]),
    ],
)
def test_words_in_any_script(text, words):
    assert word_counts(np.array([text], object))[1].tolist() == words
