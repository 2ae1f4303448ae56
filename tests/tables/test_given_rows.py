"""Whatever takes a model and new rows takes them as the model does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import PrudentError, PrudentWarning, streaming
from prudent.models import BayesianLinearRegressor

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"]).rename(str)
Y = 3 * X["a"] + np.random.default_rng(1).normal(size=60)


@pytest.fixture(scope="module")
def model():
    return BayesianLinearRegressor().fit(X, Y)


def test_a_series_of_numbers_is_one_row(model):
    assert_allclose(prudent.explain(model, X.loc["7"]).value, model.predict(X.loc[["7"]]))


def test_a_series_named_as_the_only_column_is_that_column():
    model = BayesianLinearRegressor().fit(X[["a"]], Y)
    assert_allclose(model.predict(X["a"]), model.predict(X[["a"]]))


@pytest.mark.filterwarnings("ignore:This model keeps no record")
def test_a_total_points_out_groups_in_another_order(model):
    with pytest.warns(PrudentWarning, match="X and by have the same index labels"):
        prudent.total(model, X, by=(X["a"] > 0).sort_values())


def test_what_is_no_path_is_refused_by_name(model, tmp_path):
    prudent.write_table(X, path := tmp_path / "rows.csv")
    with pytest.raises(PrudentError, match=r"The table to read .* not DataFrame"):
        prudent.read_table(X)
    with pytest.raises(PrudentError, match=r"The output .* not int"):
        streaming.decide_file(model, path, 3)
    with pytest.raises(PrudentError, match=r"The model to load .* not int"):
        prudent.load(3)


def test_a_path_in_place_of_a_model_is_refused_by_name():
    for call in prudent.total, prudent.total_file, lambda model, X: prudent.evaluate(model, X, Y):
        with pytest.raises(PrudentError, match=r"prudent\.load opens a model file"):
            call("model.prudent", X)
