import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from prudent import PrudentError, PrudentWarning, compare, importance, learning_curve, scorer
from prudent.models import BayesianLinearRegressor
from prudent.validation import make_folds


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["strong", "weak", "noise"])
    return X, 2 * X["strong"] + X["weak"] + rng.normal(size=300)


def test_differences_are_paired_and_close_calls_are_named(line):
    X, y = line
    models = {"mean": DummyRegressor(), "line": LinearRegression(), "ridge": Ridge(0.1)}
    table = compare(models, X, y)
    errors = {
        n: (cross_val_predict(m, X, y, cv=make_folds(300)) - y) ** 2 for n, m in models.items()
    }
    gap = errors["mean"] - errors[table.index[0]]
    assert list(table["verdict"]) == ["best", "too close to call", "worse"]
    assert list(table.loc["mean"])[:3] == pytest.approx(
        [errors["mean"].mean(), gap.mean(), stats.sem(gap)]
    )
    assert table.attrs["score"] == "squared_error"


def test_groups_stop_a_model_that_memorises_from_winning():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, y = rng.normal(size=(60, 2))[groups], rng.normal(size=60)[groups]
    models = {"tree": DecisionTreeRegressor(random_state=0), "mean": DummyRegressor()}
    assert compare(models, X, y).index[0] == "tree"
    assert compare(models, X, y, groups=groups).index[0] == "mean"


def test_weights_reach_the_end_of_a_pipeline(line):
    X, y = line
    weights = (np.arange(300) >= 30) * 1.0
    models = [make_pipeline(StandardScaler(), Ridge()), BayesianLinearRegressor()]
    assert compare(models, X, y + 1000 * (1 - weights), sample_weight=weights)["score"].max() < 1.3


def test_a_class_of_one_row_is_left_unscored(line):
    X, y = line
    labels = np.where(y > 0, "up", "down").astype(object)
    labels[0] = "odd"
    with pytest.warns(PrudentWarning, match="1 of the rows"):
        table = compare([LogisticRegression(), LogisticRegression(C=1e-3)], X, labels)
    assert list(table["verdict"]) == ["best", "worse"]
    assert table["score"].max() < np.log(2)


def test_the_gap_of_least_squares_closes_as_theory_says():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 10)), rng.normal(size=2000)
    curve = learning_curve(LinearRegression(), X, y, sizes=[40, 1.0])
    assert list(curve.index) == [40, 1600]
    assert curve.loc[40, "training"] == pytest.approx(1 - 11 / 40, abs=0.25)
    assert curve.loc[40, "held_out"] == pytest.approx((1 + 1 / 40) * 38 / 28, abs=0.25)
    assert curve.loc[1600, "gap"] == pytest.approx(22 / 1600, abs=0.01)


def test_scorers_agree_with_scikit_learn_and_count_costs(line):
    X, y = line
    labels, model = np.where(y > 2, "worn", "normal"), LogisticRegression()
    ours, theirs = (
        cross_val_score(model, X, labels, scoring=s) for s in (scorer(), "neg_log_loss")
    )
    assert ours == pytest.approx(theirs)
    costs = {"actions": {"run": {"cost": {"normal": 0, "worn": 20}}, "stop": {"cost": 1}}}
    search = GridSearchCV(model, {"C": [1e-4, 1]}, scoring=scorer(costs)).fit(X, labels)
    assert search.best_params_ == {"C": 1}
    stopped = search.predict_proba(X)[:, 1] > 0.05
    assert search.score(X, labels) == pytest.approx(
        -np.where(stopped, 1, 20 * (labels == "worn")).mean()
    )


def test_an_unknown_score_is_refused_before_any_search():
    with pytest.raises(PrudentError, match=r"'log_loss'.*'log_score'"):
        scorer("log_loss")


def test_a_column_is_worth_the_variance_it_explains(line):
    X, y = line
    refit = importance(LinearRegression(), X, y)
    shuffle = importance(
        LinearRegression().fit(X[:150], y[:150]), X[150:], y[150:], method="shuffle"
    )
    for table, expected in (refit, [4, 1, 0]), (shuffle, [8, 2, 0]):
        assert list(table.index) == ["strong", "weak", "noise"]
        assert (np.abs(table["importance"] - expected) < 3 * table["standard_error"] + 0.05).all()


def test_twins_matter_only_together(line):
    X, y = line
    twins = X.assign(twin=X["strong"])
    table = importance(Ridge(), twins, y, columns=["twin", ["twin", "strong"]])
    assert abs(table.loc["twin", "importance"]) < 0.01
    assert table.loc["twin + strong", "lower"] > 3
