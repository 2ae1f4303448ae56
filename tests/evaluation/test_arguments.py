import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prudent
from prudent import PrudentError, PrudentWarning, compare, importance, learning_curve, scorer
from prudent.validation import bootstrap, brier, log_score, make_folds, mean_estimate

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
y = 2 * X["a"] + rng.normal(size=150)
weights = np.where(y > 0, 9.0, 1.0)
BOTH = {"ridge": Ridge(), "mean": DummyRegressor()}


def test_fitted_models_are_said_to_be_refitted():
    fitted = {"good": Ridge().fit(X, y), "shuffled": Ridge().fit(X, y[::-1].to_numpy())}
    with pytest.warns(PrudentWarning, match="refits.*'good' and 'shuffled'.*against="):
        compare(fitted, X, y)
    with pytest.warns(PrudentWarning, match="refits.*shuffle"):
        importance(fitted["good"], X, y)
    frozen = compare({name: FrozenEstimator(each) for name, each in fitted.items()}, X, y)
    assert frozen["verdict"].to_dict() == {"good": "best", "shuffled": "worse"}


def test_folds_can_be_given_as_positions_or_a_splitter():
    folds = make_folds(150)
    assert compare(BOTH, X, y, folds=folds).equals(compare(BOTH, X, y))
    assert importance(Ridge(), X, y, folds=iter(folds)).equals(importance(Ridge(), X, y))
    assert learning_curve(Ridge(), X, y, folds=folds).equals(learning_curve(Ridge(), X, y))
    listed = list(KFold(3).split(X))
    assert compare(BOTH, X, y, folds=KFold(3)).equals(compare(BOTH, X, y, folds=listed))


def test_testing_the_same_rows_again_does_not_narrow_the_error():
    once, often = (compare(BOTH, X, y, folds=make_folds(150) * n) for n in (1, 4))
    assert list(often["standard_error"]) == pytest.approx(list(once["standard_error"]))


def test_scorers_are_weighted_in_a_dict_and_under_routing():
    scoring = {"ours": scorer("squared_error"), "theirs": "neg_mean_squared_error"}
    search = GridSearchCV(Ridge(), {"alpha": [1]}, scoring=scoring, refit=False, cv=3)
    expected = [
        -mean_squared_error(
            y[test],
            Ridge().fit(X.iloc[train], y[train], weights[train]).predict(X.iloc[test]),
            sample_weight=weights[test],
        )
        for train, test in KFold(3).split(X)
    ]
    results = search.fit(X, y, sample_weight=weights).cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_theirs"])
    with config_context(enable_metadata_routing=True):
        model, params = Ridge().set_fit_request(sample_weight=True), {"sample_weight": weights}
        declining = scorer("squared_error").set_score_request(sample_weight=False)
        scoring = {"ours": scorer("squared_error"), "unweighted": declining}
        routed = cross_validate(model, X, y, scoring=scoring, cv=3, params=params)
        piped = [make_pipeline(StandardScaler(), Ridge()), Ridge()]
        assert len(compare(piped, X, y, sample_weight=weights, n_jobs=1)) == 2
    assert routed["test_ours"] == pytest.approx(expected)
    assert routed["test_unweighted"] != pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare(["linear", "forest"], X, y), "models takes an estimator"),
        (lambda: compare([Ridge, Ridge()], X, y), "the class Ridge"),
        (lambda: compare(None, X, y), "two models"),
        (lambda: compare(BOTH, X, y, folds=2.5), "folds must be a whole number"),
        (lambda: compare(BOTH, X, y, folds=make_folds(200)), r"make_folds\(150\)"),
        (lambda: compare(BOTH, X, y, folds=[([0, 1], [1, 2])]), "both sides"),
        (lambda: compare(BOTH, X, y, seed=-1), "seed"),
        (lambda: compare(BOTH, X, y, mean_squared_error), "a loss for each row"),
        (lambda: compare(BOTH, X, y, sample_weight="weight"), "sample_weight"),
        (
            lambda: compare([KNeighborsRegressor(), Ridge()], X, y, sample_weight=weights),
            "KNeighborsRegressor cannot be fitted with sample_weight",
        ),
        (lambda: learning_curve(Ridge(), X, y, sizes=["half"]), "sizes"),
        (lambda: importance(Ridge(), X, y, method="shuffle"), "not fitted"),
        (lambda: importance(Ridge(), X, y, columns=[]), "columns names no column"),
        (lambda: importance(Ridge(), X, y, repeats="3"), "repeats"),
        (lambda: prudent.Conformal(Ridge()).calibrate(X, y), "not fitted"),
        (lambda: prudent.Conformal(Ridge().fit(X, y), "90%").calibrate(X, y), "level"),
        (lambda: prudent.partial_dependence("model.prudent", X, "a"), "prudent.load"),
        (lambda: prudent.partial_dependence(Ridge().fit(X, y), X, "a", quantiles=[5]), "quantiles"),
        (lambda: bootstrap(y, "mean"), "statistic takes a function"),
        (lambda: mean_estimate(["a", "b"]), "values"),
        (lambda: log_score(np.ones(150), y), "needs a distribution"),
        (lambda: brier(np.ones(150), y), "needs a distribution"),
    ],
)
def test_errors_of_use_name_the_argument(call, message):
    with pytest.raises(PrudentError, match=message):
        call()


def test_rows_in_another_order_than_their_outcomes_are_pointed_out():
    with pytest.warns(PrudentWarning, match="order"):
        compare(BOTH, X.sort_values("a"), y)
    with pytest.warns(PrudentWarning, match="order"):
        prudent.Conformal(Ridge().fit(X, y)).calibrate(X.sort_values("a"), y)
