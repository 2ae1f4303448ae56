"""Worked answers for t = sin(2πx) + noise, and NIST's certified Filip fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent.features import PolynomialBasis
from prudent.models import BayesianLinearRegressor, PolynomialRegressor


@pytest.fixture(scope="module")
def curves(textbook):
    tables = {name: pd.read_csv(textbook / f"curve{name}.csv") for name in (10, 30, 100, "_test")}
    return {name: (table[["x"]], table["t"]) for name, table in tables.items()}


def rms(model, data):
    return np.sqrt(np.mean((model.predict(data[0]) - data[1]) ** 2))


def bayesian(order):
    return PolynomialRegressor(
        order, prior_precision=0.005, noise_precision=1 / 0.09, penalise_constant=True
    )


def test_errors_by_order(curves):
    table = prudent.compare_orders(*curves[10], max_order=9, test=curves["_test"])
    train = [0.710, 0.544, 0.539, 0.213, 0.209, 0.204, 0.148, 0.114, 0.102, 0]
    test = [0.789, 0.567, 0.567, 0.320, 0.326, 0.318, 0.342, 0.364, 0.392, 0.763]
    left_out = [0.789, 0.708, 0.959, 0.320, 0.611, 1.585, 2.110, 4.099, 32.072, np.nan]
    assert_allclose(
        table[["train_rms", "test_rms", "loo_rms"]].T, [train, test, left_out], atol=5e-4
    )
    models = [PolynomialRegressor(order).fit(*curves[10]) for order in range(10)]
    assert_allclose([rms(model, curves["_test"]) for model in models], test, atol=5e-4)


def test_likelihood_and_information_criteria(curves):
    table = prudent.compare_orders(*curves[30], max_order=9)
    expected = [-37.39, -21.57, -21.55, -1.99, -1.17, -1.06, -0.21, -0.09, 0.01, 1.27]
    assert_allclose(table["log_likelihood"], expected, atol=5e-3)
    assert table["aic"].idxmin() == table["bic"].idxmin() == table["log_evidence"].idxmax() == 3
    model = PolynomialRegressor(3).fit(*curves[30])
    for criteria in (table.loc[3, ["aic", "bic"]], [model.aic_, model.bic_]):
        assert_allclose(np.divide(criteria, -2), [-6.99, -10.49], atol=5e-3)


def test_the_cubic(curves):
    model, (X, t) = PolynomialRegressor(3).fit(*curves[10]), curves["_test"]
    assert_allclose([model.intercept_, *model.coef_], [0.1701, 9.4640, -30.0149, 20.54], atol=5e-5)
    noise = rms(model, curves[10])
    assert noise == pytest.approx(0.213, abs=5e-4)
    assert np.mean(np.abs(t - model.predict(X)) < 2 * noise) == pytest.approx(0.826, abs=5e-4)


def test_order_nine_is_wild_on_ten_points_and_tame_on_a_hundred(curves):
    wild, tame = (PolynomialRegressor(9).fit(*curves[rows]) for rows in (10, 100))
    assert np.abs(wild.coef_).max() == pytest.approx(631601.66, abs=5e-3)
    assert rms(tame, curves["_test"]) == pytest.approx(0.316, abs=5e-4)


def test_ridge(curves):
    penalties = np.exp([-18, -10, -5, 0])
    expected = [[0.139, 0.335], [0.205, 0.319], [0.318, 0.380], [0.540, 0.600]]
    for penalty, errors in zip(penalties, expected, strict=True):
        model = PolynomialRegressor(9, penalty=penalty, penalise_constant=True).fit(*curves[10])
        assert_allclose([rms(model, curves[10]), rms(model, curves["_test"])], errors, atol=5e-4)
    settings = {"basis": PolynomialBasis(9), "penalise_constant": True, "test": curves["_test"]}
    table = prudent.compare_penalties(*curves[10], penalties, **settings)
    assert_allclose(table[["train_rms", "test_rms"]], expected, atol=5e-4)


def test_a_free_constant_follows_the_target(curves):
    X, t = curves[10]
    plain, raised = (PolynomialRegressor(9, penalty=0.1).fit(X, t + up).predict(X) for up in (0, 5))
    assert_allclose(raised - plain, 5, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        bayesian(9),
        BayesianLinearRegressor(0.005, 1 / 0.09, penalise_constant=True, basis=PolynomialBasis(9)),
    ],
)
def test_bayesian_predictive(curves, model):
    at = pd.DataFrame({"x": [0, 0.25, 0.5, 0.9, 1.1]})
    belief = model.fit(*curves[10]).predict_dist(at)
    assert_allclose(belief.mean(), [0.295, 0.912, 0.001, -0.578, 0.588], atol=5e-4)
    assert_allclose(belief.std(), [0.401, 0.348, 0.344, 0.394, 2.003], atol=5e-4)
    ridge = PolynomialRegressor(9, penalty=0.00045, penalise_constant=True).fit(*curves[10])
    assert_allclose(belief.mean(), ridge.predict(at), atol=1e-10)
    X, t = curves["_test"]
    belief = model.predict_dist(X)
    assert np.mean(np.abs(t - belief.mean()) < 2 * belief.std()) == pytest.approx(0.969, abs=5e-4)


@pytest.mark.parametrize(("order", "evidence"), [(1, -22.4540), (3, -15.2966), (9, -17.4198)])
def test_evidence(curves, order, evidence):
    assert bayesian(order).fit(*curves[10]).log_evidence_ == pytest.approx(evidence, abs=5e-5)


def test_filip_to_ten_digits(shared):
    table = pd.read_csv(shared / "textbook" / "filip.csv")
    model = PolynomialRegressor(10).fit(table[["x"]], table["y"])
    error = ((table["y"] - model.predict(table[["x"]])) ** 2).sum()
    certified = [-1467.48961422980, -4.02962525080404e-5, 7.95851382172941e-4]
    assert_allclose([model.intercept_, model.coef_[-1], error], certified, rtol=1e-11)
