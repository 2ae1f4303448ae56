"""Warnings for what nobody said, and for rows that are paired by position."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import Classifier, PrudentError, PrudentWarning, Regressor
from prudent.diagnostics.hints import censoring_hints, count_hints

RNG = np.random.default_rng(0)
X, STOCK, DAYS = RNG.normal(size=80), RNG.integers(8, 14, 80), RNG.exponential(90, 80)
SALES, FLAG = np.minimum(RNG.poisson(10, 80), STOCK), RNG.integers(2, size=80)


def test_a_limit_is_noticed_by_its_values():
    with pytest.warns(PrudentWarning, match='--censored "a >= b"'):
        Regressor(members=["linear"]).fit(
            pd.DataFrame({"x": X, "b": STOCK}), pd.Series(SALES, name="a")
        )
    assert not [*censoring_hints(pd.DataFrame({"b": STOCK}), STOCK * FLAG, "a")]


def test_names_alone_draw_no_warning():
    frame = pd.DataFrame({"exposure": STOCK + X, "death": FLAG, "count": SALES})
    with warnings.catch_warnings(action="error"):
        Regressor(members=["linear"]).fit(frame, pd.Series(DAYS, name="time"))


def test_a_contingency_table_is_noticed_by_a_column_or_a_weight():
    table = pd.DataFrame({"a": list("xxyy"), "y": list("pqpq"), "k": [30, 4, 9, 50]})
    for columns, weights in (["a", "k"], None), (["a"], table["k"]):
        with pytest.warns(PrudentWarning, match="--count k"):
            Classifier(["linear"]).fit(table[columns], table["y"], weights)


@pytest.mark.parametrize("name", ["credit", "bikes", "penguins", "iris", "mcycle"])
@pytest.mark.slow
def test_ordinary_tables_stay_quiet_whichever_number_is_the_target(name, examples):
    table = prudent.read_table(examples / f"{name}.csv").dropna()
    for target in table.select_dtypes("number"):
        others, y = table.drop(columns=target), table[target].to_numpy(float)
        assert not [*censoring_hints(others, y, target)]
        assert not [*count_hints(others, table[target], None)]


def test_rows_in_another_order_draw_a_warning_in_fit_and_evaluate():
    frame, y = pd.DataFrame({"x": X}), pd.Series(3 * X + FLAG)
    with warnings.catch_warnings(action="error"):
        model = prudent.models.LinearRegressor().fit(frame[::-1], y[::-1])
        prudent.evaluate(model, frame, y.set_axis(y.index + 1000))
    with pytest.warns(PrudentWarning, match=r"X and y have the same index.*y\.loc\[X.index\]"):
        prudent.evaluate(model, frame.sort_values("x"), y)
    with pytest.warns(PrudentWarning, match="X and sample_weight have the same index"):
        Regressor(members=["linear"]).fit(frame, y, pd.Series(DAYS)[::-1])


def test_doubt_is_what_uncertainty_gives():
    model = Regressor(members=["linear"]).fit(X[:, None], 3 * X + FLAG)
    assert (model.doubt(X[:, None]) > 0).all()
    assert_allclose(model.doubt(X[:, None]), model.uncertainty(X[:, None])["limited_data"] ** 2)


def test_members_in_the_place_of_the_outcome():
    with pytest.raises(PrudentError, match=r"Regressor\(members="):
        Regressor(["linear"]).fit(X[:, None], X)
