"""Small inputs that have broken other libraries, given to the default models."""

import numpy as np
import pandas as pd
import pytest

from prudent import Classifier, PrudentError, Regressor

x, y = np.arange(5.0)[:, None], np.array([1.0, 3, 2, 5, 4])
LEVELS = [0.01, 0.25, 0.5, 0.9]


def test_the_origin_of_x_does_not_matter():
    here, there = (Regressor().fit(x + by, y).predict_dist(x + by + 0.5) for by in (0, 1e6))
    np.testing.assert_allclose(here.cdf(3), there.cdf(3), atol=1e-6)
    np.testing.assert_allclose(here.std(), there.std(), rtol=1e-6)


def test_quantiles_follow_the_units_of_y():
    small, large = (Regressor("real").fit(x, y * by).predict_dist(x) for by in (1, 1000))
    np.testing.assert_allclose(large.quantiles(LEVELS), 1000 * small.quantiles(LEVELS), rtol=1e-6)


def test_sorted_labels():
    model = Classifier().fit(np.arange(9)[:, None], [*"aaabbbccc"])
    assert model.predict([[1], [4], [7]]).tolist() == [*"abc"]
    assert model.predict_proba([[-100], [1], [4], [7], [100]]).min() > 0


def test_separable_classes():
    X = np.arange(20)[:, None]
    belief = Classifier().fit(X, X[:, 0] >= 10).predict_dist(X)
    assert np.isfinite(belief.log_prob(X[:, 0] < 10)).all()
    assert (belief.mode() == (X[:, 0] >= 10)).all()


def test_an_unseen_category():
    model = Classifier().fit(pd.DataFrame({"colour": ["red", "red", "blue", "blue"]}), [0, 0, 1, 1])
    belief = model.predict_dist(pd.DataFrame({"colour": ["green", " Red "]}))
    assert np.isfinite(belief.probabilities).all()
    assert "unseen" in belief.status[0]
    assert "unseen" not in belief.status[1]


@pytest.mark.slow
def test_every_kind_of_gap_is_the_same():
    def predicted(gap):
        X = pd.DataFrame({"colour": pd.Series(["red", "blue", gap] * 8, dtype=object)})
        return Classifier().fit(X, [0, 1, 1, 0, 0, 1] * 4).predict_proba(X)

    np.testing.assert_array_equal(predicted(pd.NA), predicted(None))
    np.testing.assert_array_equal(predicted(np.nan), predicted(None))


def test_columns_match_by_name():
    X = pd.DataFrame({"a": x[:, 0], "b": [2.0, 7, 1, 8, 2]})
    model = Regressor().fit(X, y)
    np.testing.assert_array_equal(model.predict(X[["b", "a"]]), model.predict(X))
    np.testing.assert_array_equal(model.predict(X.assign(c=1)), model.predict(X))
    with pytest.raises(PrudentError, match="'a'"):
        model.predict(X[["b"]])


def test_a_constant_target():
    model = Regressor().fit(x, np.full(5, 7000, dtype=np.float32))
    belief = model.predict_dist(x)
    assert (belief.mean() == 7000).all()
    assert (belief.quantiles(LEVELS) == 7000).all()
    assert "target" in model.notes_[0]


@pytest.mark.parametrize("stack", [Regressor, Classifier])
def test_columns_that_say_nothing(stack):
    X = pd.DataFrame({"same": [1.0] * 60, "empty": np.nan, "word": "a"})
    model = stack().fit(X, [0, 1, 1] * 20)
    assert model.predict_dist(X[:1]).log_prob([1]) == pytest.approx(np.log(2 / 3), abs=0.15)
