import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import inspection
from sklearn.linear_model import LogisticRegression

from prudent import PrudentError, partial_dependence
from prudent.distributions import Normal, Poisson


def test_quantiles_are_those_of_the_mixture_over_rows(stated):
    X = pd.DataFrame({"x": [0.0, 1, 2], "shift": [-5.0, 0, 5]})
    model = stated(lambda X: Normal((X["x"] + X["shift"]).to_numpy(), 1))
    table = partial_dependence(model, X, "x", [10, 20], quantiles=[0.1], sample_weight=[1, 0, 3])
    assert list(table["mean"]) == pytest.approx([12.5, 22.5])
    assert list(table["std"]) == pytest.approx([np.sqrt(1 + 100 * 3 / 16)] * 2)
    assert stats.norm.cdf(table.loc[10, "q_0.1"], [5, 15]) @ [0.25, 0.75] == pytest.approx(0.1)


def test_quantiles_of_counts_are_counts(stated):
    X = pd.DataFrame({"size": ["small", "large", None, "small"], "rate": [0.2, 1, 3, 9]})
    model = stated(lambda X: Poisson(np.where(X["size"] == "large", 2, 1) * X["rate"].to_numpy()))
    table = partial_dependence(model, X, "size")
    assert list(table.index) == ["large", "small"]
    running = stats.poisson.cdf(np.arange(40)[:, None], X["rate"]).mean(axis=1)
    assert list(table.loc["small"])[2:] == list(
        np.searchsorted(running, [0.05, 0.25, 0.5, 0.75, 0.95])
    )


def test_class_probabilities_match_scikit_learn():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 5, 200), rng.normal(size=200)]
    model = LogisticRegression().fit(X, X.sum(axis=1) + rng.normal(size=200) > 2)
    peer = inspection.partial_dependence(model, X, [0])["average"][0]
    assert list(partial_dependence(model, X, "x0")["p_True"]) == pytest.approx(peer)
    with pytest.raises(PrudentError, match="no column 'x9'"):
        partial_dependence(model, X, "x9")
