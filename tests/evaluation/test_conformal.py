import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import prudent
from prudent import Conformal, PrudentError
from prudent.distributions import Normal, Poisson
from prudent.models import BayesianLinearRegressor

ZERO = DummyRegressor().fit([[0.0]], [0.0])


def test_too_few_rows_are_refused_with_the_number_needed():
    with pytest.raises(PrudentError, match="at least 9 calibration rows, but there are 5"):
        Conformal(ZERO, 0.9).calibrate(np.zeros((5, 1)), [1, -2, 3, -4, 5])


@pytest.mark.parametrize(("level", "half_width"), [(0.8, 8), (0.9, 9), (0.7, 7)])
def test_the_half_width_is_the_right_order_statistic(level, half_width):
    conformal = Conformal(ZERO, level).calibrate(np.zeros((9, 1)), [1, -2, 3, -4, 5, 6, 7, -8, 9])
    assert conformal.predict(np.zeros((1, 1))).to_numpy().tolist() == [[-half_width, half_width]]


def test_each_row_left_out_in_turn_is_covered_at_exactly_the_level(stated):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"scale": rng.uniform(0.1, 1, 20)}), rng.standard_cauchy(20)
    model, covered = stated(lambda X: Normal(0, X["scale"].to_numpy())), 0
    for row in range(20):
        conformal = Conformal(model, 0.8).calibrate(X.drop(row), np.delete(y, row))
        lower, upper = conformal.predict(X.loc[[row]]).iloc[0]
        covered += lower <= y[row] <= upper
    assert covered == 16


def test_each_group_gets_its_own_guarantee(stated):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(["calm", "wild", None], 9000)})
    y = rng.normal(size=9000) * np.where(X["site"] == "wild", 10, 1)
    model = stated(lambda X: Normal(np.zeros(len(X)), 1))
    conformal = Conformal(model, by="site").calibrate(X[:4500], y[:4500])
    bounds = conformal.predict(X[4500:])
    held = (bounds["lower"] <= y[4500:]) & (y[4500:] <= bounds["upper"])
    assert list(held.groupby(X["site"], dropna=False).mean()) == pytest.approx([0.9] * 3, abs=0.03)
    assert "within each value of site" in conformal.guarantee()
    with pytest.raises(PrudentError, match=r"No calibration row has 'wold'.*Did you mean 'wild'"):
        conformal.predict(pd.DataFrame({"site": ["wold"]}))


def test_class_sets_cover_though_the_probabilities_are_wrong(lender, loans):
    X, y = loans(6000)
    X["risk"] **= 3
    sets = Conformal(lender, 0.95).calibrate(X[:3000], y[:3000]).predict(X[3000:])
    held = np.where(y[3000:] == "bad", sets["in_bad"], sets["in_good"])
    assert held.mean() == pytest.approx(0.95, abs=0.015)
    assert 1 < sets["size"].mean() < 1.7


def test_intervals_for_counts_stop_at_zero(stated):
    model = stated(lambda X: Poisson(np.ones(len(X))))
    conformal = Conformal(model).calibrate(np.zeros((40, 1)), np.arange(40))
    assert conformal.predict(np.zeros((1, 1))).iloc[0].tolist() == [0, 36]
    assert "between 0 and inf" in conformal.guarantee()


def test_a_calibrated_wrapper_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"x": rng.normal(size=80), "site": ["a", "b"] * 40}), rng.normal(size=80)
    model = BayesianLinearRegressor().fit(X[:40], y[:40])
    conformal = Conformal(model, by="site").calibrate(X[40:], y[40:])
    prudent.save(conformal, tmp_path / "model.prudent")
    assert prudent.load(tmp_path / "model.prudent").predict(X).equals(conformal.predict(X))
