import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent.cli import main


@pytest.fixture(scope="module")
def crash(examples):
    return pd.read_csv(examples / "mcycle.csv")


@pytest.fixture(scope="module")
def curve(crash):
    return prudent.fit_curve(crash["times"], crash["accel"])


def evaluated(formula, **values):
    right = formula.split(" = ")[1].split(", where")[0]
    return pd.eval(right.replace("^", "**"), local_dict=values)


def test_the_crash_band_is_narrow_while_quiet_and_wide_after(curve):
    width = curve.band["upper"] - curve.band["lower"]
    assert curve.choice == "varying-noise spline"
    assert width[curve.band["x"] < 12].max() < width[curve.band["x"].between(20, 40)].min() / 4
    band = curve.predict(curve.x)
    assert 0.85 < np.mean((band["lower"] < curve.y) & (curve.y < band["upper"])) < 0.97
    assert curve.draws.shape[1] == len(curve.band)


@pytest.mark.slow
def test_units_change_nothing(crash, curve):
    other = prudent.fit_curve(crash["times"] / 1000 + 50, crash["accel"] * 9.81)
    assert (other.choice, other.order) == (curve.choice, curve.order)
    assert_allclose(other.comparison["difference"], curve.comparison["difference"], atol=1e-3)
    assert_allclose(other.band["upper"], curve.band["upper"] * 9.81, atol=1e-2)


def test_predicting_outside_the_data_warns(curve):
    with pytest.warns(prudent.PrudentWarning, match=r"times = 70 .* from 2.4 to 57.6"):
        table = curve.predict([30, 70])
    assert list(table["status"]) == ["ok", "outside the data"]


def test_summary_is_strict_json(curve):
    summary = json.loads(json.dumps(curve.to_dict(), allow_nan=False))
    assert summary["choice"] in [row["model"] for row in summary["comparison"]]
    assert "accel against times" in curve.sentences()[0]


@pytest.mark.parametrize("origin", [0, 2000])
def test_the_formula_reproduces_the_cubic(textbook, origin):
    table = pd.read_csv(textbook / "curve30.csv")
    curve = prudent.fit_curve(table["x"] + origin, table["t"])
    assert (curve.choice, curve.order) == ("polynomial", 3)
    assert_allclose(evaluated(curve.formula, x=curve.band["x"]), curve.band["mean"], atol=0.005)


def test_an_exact_line_with_a_gap():
    curve = prudent.fit_curve([1, 2, 3, 4, 5, 6, 7], [2, 4, 6, None, 10, 12, 14])
    assert curve.formula == "y = 2 * x"
    assert curve.notes == ["1 row was left out for a gap in x or y."]


@pytest.mark.slow
def test_dates():
    days = pd.Series(pd.date_range("2024-03-01", periods=12), name="day")
    curve = prudent.fit_curve(days, 5 + 3 * np.arange(12.0))
    assert curve.formula == "y = 5 + 3 * t, where t is day in days since 2024-03-01"
    assert_allclose(curve.residuals, 0, atol=1e-9)
    assert curve.predict("2024-03-05")["mean"][0] == pytest.approx(17)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, 2, 4], "at least 5"),
        ([1] * 6, range(6), "'x' has the same value"),
        (range(6), range(7), "6 rows and y has 7"),
        (range(6), list("abcdef"), "'y'"),
        (np.ones((6, 2)), range(6), "one column"),
    ],
)
def test_bad_points_are_explained(x, y, message):
    with pytest.raises(prudent.PrudentError, match=message):
        prudent.fit_curve(x, y)


@pytest.mark.parametrize("order", [0, 1, 9])
def test_a_given_order_is_fitted_and_still_compared(textbook, order):
    x, t = pd.read_csv(textbook / "curve10.csv")[["x", "t"]].to_numpy().T
    curve = prudent.fit_curve(x, t, order=order, max_order=2)
    expected = np.polynomial.Polynomial.fit(x, t, order)
    assert (curve.choice, curve.order) == ("polynomial", order)
    assert_allclose(curve.band["mean"], expected(curve.band["x"]), atol=1e-8)
    assert_allclose(curve.residuals, t - expected(x), atol=1e-8)
    assert "The order is as asked" in curve.sentences()[1]
    assert any("every point" in note for note in curve.notes) == (order == 9)


@pytest.mark.parametrize(("order", "message"), [(6, "at most 5"), (-1, "0 to 30"), (1.5, "whole")])
def test_an_order_that_cannot_be_fitted(order, message):
    with pytest.raises(prudent.PrudentError, match=message):
        prudent.fit_curve(range(6), [1, 3, 2, 5, 4, 7], order=order)


def test_the_command_takes_an_order(textbook, capsys):
    given = ["curve", str(textbook / "curve10.csv"), "--x", "x", "--y", "t", "--json"]
    assert main([*given, "--order", "0"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["choice"], found["order"]) == ("polynomial", 0)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_dates_with_a_zone_have_residuals_without_a_warning():
    days = pd.Series(pd.date_range("2023", periods=12, tz="America/Denver"))
    y = np.arange(12) + np.random.default_rng(0).normal(0, 0.1, 12)
    curve = prudent.fit_curve(days, y, order=1, n_jobs=1)
    assert_allclose(curve.residuals, y - curve.predict(days)["mean"], atol=1e-9)
