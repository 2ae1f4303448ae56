"""The maximum-likelihood predictive, and the fit through every point."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import prudent
from prudent.features import PolynomialBasis
from prudent.models import BayesianLinearRegressor, LinearRegressor, PolynomialRegressor


@pytest.fixture(scope="module")
def points(textbook):
    table = pd.read_csv(textbook / "curve10.csv")
    return table[["x"]].to_numpy(), table["t"].to_numpy()


@pytest.mark.parametrize(
    "model",
    [PolynomialRegressor(3, plug_in=True), LinearRegressor(basis=PolynomialBasis(3), plug_in=True)],
)
def test_the_plug_in_is_the_likeliest_gaussian(model, points, tmp_path):
    x, t = points
    weights, new = np.polyfit(x[:, 0], t, 3), np.array([0.1, 0.5, 3.0])
    noise = stats.norm.fit(t - np.polyval(weights, x[:, 0]), floc=0)[1]
    prudent.save(model.fit(x, t), tmp_path / "model")
    belief = prudent.load(tmp_path / "model").predict_dist(new[:, None])
    assert_allclose(belief.ppf(0.9), stats.norm.ppf(0.9, np.polyval(weights, new), noise))
    assert model.predict_dist(x).log_prob(t).sum() == pytest.approx(
        model.statistics_[0].log_likelihood
    )


def test_the_bayesian_variance_is_the_plug_ins_plus_the_doubt(points):
    full = BayesianLinearRegressor(5e-3, 11.1, basis=PolynomialBasis(9)).fit(*points)
    variance = full.predict_dist(points[0]).var()
    plug_in = full.set_params(plug_in=True).fit(*points).predict_dist(points[0]).var()
    assert_allclose(plug_in, 1 / 11.1)
    assert_allclose(variance, plug_in + full.doubt(points[0]))


@pytest.mark.parametrize(
    "model",
    [PolynomialRegressor(9), PolynomialRegressor(12), LinearRegressor(basis=PolynomialBasis(9))],
)
def test_a_fit_through_every_point_has_no_information_criteria(model, points):
    model.fit(*points)
    assert np.isnan([model.aic_, model.bic_]).all()
    assert "every point" in model.notes_[-1]
    assert not any("every point" in note for note in model.partial_fit(*points).notes_)
