"""A blend's flags fire on few ordinary rows, and still on odd ones."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import Regressor
from prudent.distributions.flags import Flag, explained

WORDS = "please help my new card has not arrived and the payment was lost again today"


def fitted(X, **roles):
    y = np.random.default_rng(1).normal(size=len(X))
    return Regressor(members=["linear"]).fit(X, y, **roles)


@pytest.mark.parametrize(("rows", "columns"), [(60, 500), (100, 10), (400, 40)])
@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
@pytest.mark.slow
def test_few_ordinary_rows_are_flagged_however_many_the_columns(rows, columns, draw):
    X = getattr(np.random.default_rng(0), draw)(size=(rows + 500, columns))
    model = fitted(X[:rows])
    assert np.mean(["outside" in each for each in model.predict_dist(X[rows:]).status]) < 0.06
    X[-1, 3] = 1000
    assert model.predict_dist(X[-1:]).status[0].startswith("x3 outside the training range")


def test_an_outlier_in_training_does_not_hide_other_columns():
    X = np.random.default_rng(0).uniform(size=(50, 3))
    X[0, 0] = 1e6
    assert "x1 outside" in fitted(X).predict_dist([[0.5, 2, 0.5]]).status[0]


@pytest.mark.parametrize(("periods", "step"), [(3, "YS"), (5, "MS"), (24, "MS"), (40, "D")])
def test_the_next_period_is_not_flagged_but_a_far_one_is(periods, step, tmp_path):
    rng = np.random.default_rng(0)
    dates = pd.date_range("2021-01-01", periods=3 * periods, freq=step).repeat(40)
    period = np.arange(len(dates)) // 40
    X = pd.DataFrame({"date": dates, "year": dates.year, "month": dates.month, "period": period})
    X["label"] = dates.strftime("for %d %m %Y").str.replace(" ", "_")
    X["price"] = period + rng.normal(0, 0.1, len(X))
    X["size"] = rng.normal(size=len(X))
    known = X[period < periods]
    prudent.save(fitted(known, time=known["date"]), tmp_path / "model.prudent")
    model = prudent.load(tmp_path / "model.prudent")
    following = X[period == periods]
    assert np.mean(model.predict_dist(following).status != "ok") <= 0.15
    assert "date outside" in model.predict_dist(X[-1:]).status[0]
    assert "size outside" in model.predict_dist(following.assign(size=9.0)).status[0]


def test_a_new_level_is_flagged_only_where_new_levels_are_rare():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.integers(200, size=200), "side": rng.integers(3, size=200)})
    model = fitted(X.map("level_{}".format))
    status = model.predict_dist(pd.DataFrame({"town": "new", "side": ["level_0", "new"]})).status
    assert status[0] == "ok"
    assert status[1].startswith("unseen category in side")


def test_dates_and_growing_ages_are_expected_though_no_time_is_given():
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(500, size=1500))
    X = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    X["tenure"], X["size"] = day + rng.integers(900, size=1500), rng.normal(size=1500)
    assert np.mean(fitted(X[day < 400]).predict_dist(X[day >= 400]).status != "ok") < 0.05


@pytest.mark.parametrize("rounded", [lambda X: X.astype("float32"), lambda X: X.round(4)])
def test_a_rounded_value_is_not_outside_the_range(rounded):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "share": rng.choice([0.1, 0.3, 2 / 3], 600)})
    assert np.mean(fitted(X).predict_dist(rounded(X)).status != "ok") < 0.05


def test_an_empty_message_and_gibberish_are_flagged():
    rng = np.random.default_rng(0)
    words = WORDS.split()
    X = pd.DataFrame({"message": [" ".join(rng.choice(words, 8)) for _ in range(200)]})
    model = fitted(X[:100])
    belief = model.predict_dist(pd.DataFrame({"message": ["", "xqzv plrk wwkj", "?!"]}))
    assert belief.status[0].startswith("message is empty")
    assert all(status.startswith("unfamiliar words in message") for status in belief.status[1:])
    assert np.mean(model.predict_dist(X[100:]).status != "ok") <= 0.05


def test_every_flag_is_explained():
    assert len(set(explained(sum(flag.value for flag in Flag)))) == len(Flag)


@pytest.mark.parametrize(("first", "groups"), [(2021, None), (1, "member")])
def test_a_panels_next_period_is_expected_though_no_time_is_given(first, groups):
    rng = np.random.default_rng(0)
    member, wave = np.divmod(np.arange(900), 3)
    X = pd.DataFrame({"period": first + wave, "size": rng.normal(size=900)})
    X["children"] = rng.integers(3, size=900)
    model = fitted(X[wave < 2], groups=groups and member[wave < 2])
    assert np.mean(model.predict_dist(X[wave == 2]).status != "ok") < 0.05
    assert "period outside" in model.predict_dist(X.assign(period=first + 9)).status[0]
    assert "children outside" in model.predict_dist(X.assign(children=3)).status[0]


def test_rows_may_come_as_long_after_the_training_rows_as_those_took():
    day = np.arange(1200) // 4
    X = pd.DataFrame({"issued": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    X["size"] = np.random.default_rng(0).normal(size=1200)
    assert np.mean(fitted(X[:600], time="issued").predict_dist(X[600:]).status != "ok") < 0.05
