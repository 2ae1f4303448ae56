"""Our tree arrays against the libraries that grew them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom
from sklearn.tree import DecisionTreeRegressor

import prudent
from prudent import models
from prudent.models.early_stopping import Validation
from prudent.models.trees.lightgbm_fits import boost


@pytest.fixture(scope="module")
def gappy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4)).round(1)
    y = X[:, 0] * X[:, 1] + rng.normal(size=6000)
    X[:, :2][rng.uniform(size=(6000, 2)) < 0.1] = np.nan
    return X, y + 3 * np.isnan(X[:, 0])


@pytest.mark.slow
def test_copied_boosting_predicts_as_lightgbm_does_by_either_walk(gappy):
    X, y = gappy
    settings = {"objective": "l2", "verbosity": -1, "num_threads": 1}
    trees, values, _ = boost(
        settings, X[:900], y[:900], np.ones(900), Validation(np.zeros(900, dtype=bool)), 20, 20
    )
    theirs = lightgbm.train(settings, lightgbm.Dataset(X[:900], y[:900]), 20).predict(X)
    # The first batch is small enough for NumPy, and the second goes to Numba.
    for rows in (300, 6000):
        np.testing.assert_allclose(values[trees.leaves(X[:rows])].sum(axis=0), theirs[:rows])


def test_a_round_that_adds_no_tree_is_not_counted(gappy):
    # Most random thresholds would leave a leaf too small.
    X, y = gappy[0][:60, 2:3], gappy[1][:60]
    settings = {"objective": "l2", "verbosity": -1, "extra_trees": True, "min_data_in_leaf": 20}
    settings |= {"min_data_in_bin": 1, "num_threads": 1}
    assert lightgbm.train(settings, lightgbm.Dataset(X[:50], y[:50]), 30).num_trees() < 20
    trees, values, losses = boost(
        settings, X, y, np.ones(60), Validation(np.arange(60) >= 50), 30, 99
    )
    running = values[trees.leaves(X[50:])].cumsum(axis=0)
    assert len(losses) == 30
    np.testing.assert_allclose(losses, ((running - y[50:]) ** 2).sum(axis=1), rtol=1e-5)


def test_boosting_ends_where_no_split_is_possible():
    model = models.BoostingRegressor(most_rounds=10**9).fit(np.ones((30, 1)), np.arange(30.0))
    assert model.predict([[1.0]]) == pytest.approx(14.5)


@pytest.mark.slow
def test_a_network_needs_depth_to_fit_a_zigzag():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 1))
    y = np.abs(np.abs(np.abs(4 * x[:, 0]) - 2) - 1)
    fits = [models.NetworkRegressor(1, 16, 0, 40, depth=depth).fit(x, y) for depth in (1, 5)]
    assert [fit.sizes_ for fit in fits] == [(1, 16, 2), (1, 16, 16, 16, 16, 16, 2)]
    assert fits[1].score(x, y) > max(0.95, fits[0].score(x, y))


def test_a_copied_tree_predicts_as_scikit_learn_does(gappy):
    X, y = gappy[0][:, 2:], gappy[1]
    theirs = DecisionTreeRegressor(max_depth=4, min_samples_leaf=3).fit(X, y)
    np.testing.assert_allclose(models.TreeRegressor().fit(X, y).predict(X), theirs.predict(X))


@pytest.mark.parametrize("model", [models.TreeClassifier(), models.ForestClassifier(20)])
def test_trees_split_values_that_float32_would_merge(model):
    X, labels = 1e9 + np.arange(40.0)[:, None], np.arange(40) >= 20
    assert model.fit(X, labels).predict(X[[5, 35]]).tolist() == [False, True]


def test_the_textbook_tree_on_iris(examples):
    iris = prudent.read_table(examples / "iris.csv")
    X = iris[["Petal.Length", "Petal.Width"]]
    tree = models.TreeClassifier(depth=2, prior_rows=0).fit(X, iris["Species"])
    first, *rest = (line.strip() for line in tree.rules().splitlines())
    assert first in ("if Petal.Length <= 2.45:", "if Petal.Width <= 0.8:")
    assert rest == [
        "setosa 50 (50 rows)",
        "else:",
        "if Petal.Width <= 1.75:",
        "versicolor 49, virginica 5 (54 rows)",
        "else:",
        "virginica 45, versicolor 1 (46 rows)",
    ]
    costs = prudent.Costs.from_file(examples / "iris.toml")
    choice = prudent.decide(tree.predict_dist(X[60:61]), costs).iloc[0]
    assert choice["action"] == "virginica"
    assert (choice["cost_virginica"], choice["cost_versicolor"]) == pytest.approx(
        (49 / 54, 50 / 54)
    )


def test_a_tiny_leaf_is_shrunk_to_its_parent_and_prints_its_risk():
    # Half of the rows with x = 1 are ill, but none of the five among them with z = 1.
    X = np.array([[0, 0]] * 895 + [[1, 0]] * 100 + [[1, 1]] * 5)
    y = np.array(["well"] * 895 + ["ill", "well"] * 50 + ["well"] * 5)
    tree = models.TreeClassifier().fit(X, y)

    def shrunk(parent, children):
        priors = np.outer([80, 20, 5, 1.25], [parent, 1 - parent])
        evidence = [
            np.prod([betabinom.pmf(ill, rows, *prior) for ill, rows in children])
            for prior in priors
        ]
        ill, rows = children[-1]
        return np.average((ill + priors[:, 0]) / (rows + priors.sum(axis=1)), weights=evidence)

    risk = shrunk(shrunk(0.05, [(0, 895), (50, 105)]), [(50, 100), (0, 5)])
    assert tree.predict_proba([[1, 1]])[0, 0] == pytest.approx(risk)
    assert 0.2 < risk < 0.4
    assert f"ill {100 * risk:.3g}% (5 rows)" in tree.rules()
    constrained = models.TreeClassifier(monotone={"x0": "ill"}).fit(X, y)
    assert constrained.predict_proba([[1, 1]])[0, 0] > 0.2


def test_a_split_that_parts_the_classes_is_hardly_shrunk():
    y = np.repeat(["a", "b", "c", "d"], [760, 200, 30, 10])
    X = np.unique(y, return_inverse=True)[1][:, None]
    assert models.TreeClassifier().fit(X, y).predict_proba([[3]])[0, 3] > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_shrunk_leaves_stay_monotone(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3))
    y = X[:, 0] - X[:, 1] + 2 * rng.normal(size=150) > 1
    tree = models.TreeClassifier(6, 1, monotone={"x0": True, "x1": False}).fit(X, y)
    for step in [0.4, 0, 0], [0, -0.4, 0]:
        rise = tree.predict_proba(X + step)[:, 1] - tree.predict_proba(X)[:, 1]
        assert rise.min() >= 0 < rise.max()


def test_a_forest_gives_no_distributions_for_no_rows():
    frame = pd.DataFrame({"x": np.arange(40.0)})
    forest = models.ForestRegressor().fit(frame, frame["x"] ** 2)
    assert forest.predict_dist(frame[:0]).quantiles([0.1, 0.9]).shape == (0, 2)
