"""Choosing members, limiting time, threads, and the columns that need more than an indicator."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import SVR

import prudent
from prudent import Classifier, PrudentError, Regressor
from prudent.blend import folds, members

SHARED = ["linear", "splines", "gp", "tree", "forest", "boosting", "network", "neighbours"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    X["side"] = rng.choice(["left", "right"], 400)
    y = 2 * X["a"] + (X["side"] == "left") + rng.normal(0, 0.5, 400)
    X.loc[::17, "b"] = np.nan
    return X, y


@pytest.mark.parametrize("name", [*SHARED, "smooth-boosting", "piecewise-network"])
def test_each_member_of_numbers_works_alone(table, name):
    X, y = table
    model = Regressor(members=[name]).fit(X[:200], y[:200])
    assert model.summary_.weights == {name: 1}
    assert model.predict_dist(X[200:]).crps(y[200:]).mean() < 0.5 * model.summary_.guess_score


@pytest.mark.parametrize("name", [*SHARED, "gaussian", "quadratic", "naive-bayes"])
def test_each_member_of_classes_works_alone(table, name):
    X, y = table
    model = Classifier(members=[name]).fit(X[:200], y[:200] > 0)
    assert -model.predict_dist(X[200:]).log_prob(y[200:] > 0).mean() < 0.6 * np.log(2)


def test_a_lone_tree_can_be_read_in_the_users_labels(table):
    X, y = table
    rules = Classifier(members=["tree"]).fit(X, np.where(y > 0, "up", "down")).readable_.rules()
    assert rules.startswith("if a <= ")
    assert "up " in rules


def test_a_users_own_estimators_are_members_but_cannot_be_saved(table, tmp_path):
    X, y = table
    model = Regressor(members=["tree", SVR()]).fit(X, y)
    assert model.summary_.weights["SVR"] > 0.5
    with pytest.raises(PrudentError, match="SVR"):
        prudent.save(model, tmp_path / "model.prudent")
    summary = (
        Classifier(members=[HistGradientBoostingClassifier(max_iter=10)]).fit(X, y > 0).summary_
    )
    assert summary.score < 0.6 * summary.guess_score


def test_a_booster_of_numbers_is_fitted_again_to_every_row(table):
    X, y = table
    fits = Regressor(members=["boosting"]).fit(X, y).members_["boosting"].models
    assert [fit.centre_ for fit in fits] == pytest.approx([y.mean()])


def test_a_fold_is_scored_at_the_round_that_the_others_prefer(table):
    X, y = table
    fits = [prudent.models.BoostingRegressor(most_rounds=9).fit(X, y) for _ in range(3)]
    for fit, best in zip(fits, (9, 2, 2), strict=True):
        fit.losses_ = 100.0 ** (best == 9) * np.abs(np.arange(1, 10) - best)
    assert len(members._stopped_by_others(fits[0], fits).trees_.roots) == 2
    assert len(fits[0].trees_.roots) == 9


@pytest.mark.slow
def test_a_member_given_as_an_object_counts_as_it_does_by_name(table):
    X, y = table
    y = np.maximum(y, 0)
    named = Regressor(members=["forest"]).fit(X, y)
    given = Regressor(members=[clone(named.members_["forest"].models[0])]).fit(X, y)
    assert given.reduction_.blend.calibration.shape.forest_share > 0
    assert list(given.reduction_.hurdle.members) == ["forest"]
    np.testing.assert_array_equal(*(each.predict_dist(X).ppf(0.9) for each in (named, given)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": ["forrest"]}, "forest"),
        ({"members": []}, "empty"),
        ({"members": [SVR]}, r"SVR\(\)"),
        ({"members": 3}, "model's name"),
        ({"members": [None]}, "model's name"),
        ({"members": {"linear": 1}}, "is a list"),
        ({"members": [HistGradientBoostingClassifier()]}, "does not predict a number"),
        ({"members": [prudent.models.ForestClassifier()]}, "does not predict a number"),
        ({"members": [SVR(C=-1)]}, "SVR cannot be fitted.*'C'"),
        ({"time_limit": 0}, "above 0"),
        ({"random_state": -1}, "whole number"),
    ],
)
def test_mistaken_options(table, options, message):
    with pytest.raises(PrudentError, match=message):
        Regressor(**options).fit(*table)


@pytest.mark.parametrize("stack", [Regressor, Classifier])
def test_a_time_limit_leaves_members_out_and_says_so(table, stack, monkeypatch):
    X, y = table
    # A clock that jumps a minute whenever it is read, so that nothing here depends on speed.
    monkeypatch.setattr("time.time", itertools.count(0, 60).__next__)
    model = stack(time_limit=1).fit(X, y > 0 if stack is Classifier else y)
    assert list(model.members_) == ["linear"]
    assert "The time limit left out: " in model.notes_[-1]
    assert model.summary_.score < 0.6 * model.summary_.guess_score


@pytest.mark.slow
def test_threads_do_not_change_the_result_but_the_seed_does(table):
    X, y = table
    one, many = (Regressor(n_jobs=jobs).fit(X, y).predict_dist(X) for jobs in (1, 3))
    np.testing.assert_allclose(one.quantiles([0.1, 0.9]), many.quantiles([0.1, 0.9]), atol=1e-9)
    one, many, other = (
        Classifier(n_jobs=jobs, random_state=seed).fit(X, y > 0).predict_proba(X)
        for jobs, seed in [(1, 0), (3, 0), (3, 1)]
    )
    np.testing.assert_allclose(one, many, atol=1e-9)
    assert np.abs(one - other).max() > 1e-3


@pytest.mark.slow
def test_a_large_table_holds_out_one_set(table, monkeypatch):
    monkeypatch.setattr(folds, "ONE_FOLD_FROM", 300)
    X, y = table
    for model in Regressor().fit(X, y), Classifier().fit(X, y > 0):
        assert model.summary_.split.startswith("one set of 80 rows")
        assert model.summary_.score < 0.5 * model.summary_.guess_score


def test_weights_tilt_the_fit(table):
    X, _ = table
    labels = np.arange(400) % 2
    model = Classifier(members=["linear", "boosting"]).fit(X, labels, 1 + 3 * labels)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.slow
def test_doubt_about_a_class_is_greater_where_rows_are_few():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    model = Classifier().fit(X, X[:, 0] + rng.logistic(size=300) > 0)
    asked = np.array([[0.0, 0.0], [0.0, 12.0]])
    parts = model.uncertainty(asked)
    np.testing.assert_allclose(parts["total"], model.predict_dist(asked).entropy())
    assert parts["noise"][0] > 10 * parts["limited_data"][0]
    assert model.rank_for_labelling(asked).index.tolist() == [1, 0]


@pytest.mark.slow
def test_free_text_counts_as_evidence():
    rng = np.random.default_rng(0)
    angry = rng.uniform(size=600) < 0.5
    filler = [" ".join(words) for words in rng.choice([f"w{k}" for k in range(300)], (600, 8))]
    # Only the order of two words tells the classes apart.
    X = pd.DataFrame({"message": np.where(angry, "not good ", "good not ") + np.array(filler)})
    model = Classifier(members=["linear", "boosting"]).fit(X[:400], angry[:400])
    assert model.schema_.columns[0].kind == "text"
    assert (model.predict(X[400:]) == angry[400:]).mean() > 0.95


@pytest.mark.slow
def test_thousands_of_levels_count_as_evidence_without_leaking():
    rng = np.random.default_rng(0)
    shops, tills = rng.integers(2000, size=(2, 14_000))
    X = pd.DataFrame({"shop": shops, "till": tills}).map("n{}".format)
    y = rng.normal(size=2000)[shops] + rng.normal(0, 0.5, 14_000)
    model = Regressor(members=["linear", "boosting"]).fit(X[:10_000], y[:10_000])
    score = model.predict_dist(X[10_000:]).crps(y[10_000:]).mean()
    assert score < 0.6 * model.summary_.guess_score
    assert model.summary_.score == pytest.approx(score, rel=0.1)


def test_dates_bring_their_weekdays():
    days = pd.date_range("2020-01-01", periods=300)
    y = 5.0 * (days.day_of_week >= 5) + np.random.default_rng(0).normal(0, 0.1, 300)
    model = Regressor(members=["linear"]).fit(pd.DataFrame({"day": days[:280]}), y[:280])
    assert np.abs(model.predict(pd.DataFrame({"day": days[280:]})) - y[280:]).max() < 0.5


@pytest.mark.slow
def test_the_mean_of_a_small_count_is_unbiased():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = rng.poisson(np.exp(X[:, 0] - 2) * rng.gamma(1, 1, 3000))
    model = Regressor(members=["linear"], n_jobs=1).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.slow
def test_crosses_find_the_effect_of_a_pair_of_levels(tmp_path):
    rng = np.random.default_rng(0)
    shop = rng.integers(120, size=3000)
    item = (shop + rng.integers(4, size=3000) * 7) % 60
    y = rng.normal(size=(120, 60))[shop, item] + rng.normal(0, 0.3, 3000)
    X = pd.DataFrame({"shop": [f"s{n}" for n in shop], "item": [f"i{n}" for n in item]})
    model = Regressor(members=["linear", "crosses"], n_jobs=1).fit(X[:2500], y[:2500])
    assert np.std(model.predict(X[2500:]) - y[2500:]) < 0.5
    prudent.save(model, tmp_path / "model.prudent")
    np.testing.assert_array_equal(
        prudent.load(tmp_path / "model.prudent").predict(X), model.predict(X)
    )
