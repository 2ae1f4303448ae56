"""Warnings for what nobody said, and for rows that are paired by position."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import Classifier, PrudentError, PrudentWarning, Regressor
from prudent.diagnostics.hints import censoring_hints, count_hints, exposure_hints

RNG = np.random.default_rng(0)
X, STOCK, DAYS = RNG.normal(size=80), RNG.integers(8, 14, 80), RNG.exponential(90, 80)
SALES, FLAG = np.minimum(RNG.poisson(10, 80), STOCK), RNG.integers(2, size=80)


@pytest.mark.parametrize(
    ("columns", "name", "y", "message"),
    [
        ({"stock": STOCK}, "sales", SALES, '--censored "sales >= stock"'),
        ({"death": FLAG}, "futime", DAYS, "'death' like a flag.*--censored"),
        ({"Status": np.where(FLAG, "active", "left")}, "Tenure", DAYS, "--censored"),
        ({"censored": FLAG == 1}, "days", DAYS, "'censored == VALUE' .* 0 or 1 "),
        ({"Attrition": np.where(FLAG, "Yes", "No")}, "YearsAtCompany", DAYS, '"No" or "Yes"'),
        ({"is_active": FLAG}, "account_age", DAYS, "--censored"),
        ({"exposure": DAYS}, "claims", SALES, "--exposure exposure"),
        ({"person years": DAYS}, "claims", SALES, "--exposure 'person years'"),
    ],
)
def test_the_option_is_named(columns, name, y, message):
    with pytest.warns(PrudentWarning, match=message):
        Regressor(members=["linear"]).fit(
            pd.DataFrame({"x": X, **columns}), pd.Series(y, name=name)
        )


def test_a_licence_is_no_flag_of_censoring():
    assert not [*censoring_hints(pd.DataFrame({"license": FLAG}), DAYS, "travel_time")]


@pytest.mark.parametrize(
    ("target", "other", "y", "warns"),
    [
        ("y", "x3", SALES, True),
        ("units_sold", "units_baked", SALES, True),
        ("claim", "claim_limit", SALES, True),
        ("hits86", "hits", SALES, False),
        ("income", "total", SALES, False),
        ("y", "x3", STOCK * FLAG, False),
    ],
)
def test_a_part_of_a_whole_is_not_taken_for_capped(target, other, y, warns):
    assert bool([*censoring_hints(pd.DataFrame({other: STOCK}), y, target)]) == warns


def test_a_frequency_is_noticed_as_a_column_and_as_a_weight():
    table = pd.DataFrame({"a": list("xxyy"), "y": list("pqpq"), "Freq": [30, 4, 9, 50]})
    for columns, weights in (["a", "Freq"], None), (["a"], table["Freq"]):
        with pytest.warns(PrudentWarning, match="--count Freq"):
            Classifier(["linear"]).fit(table[columns], table["y"], weights)


@pytest.mark.parametrize("name", ["credit", "bikes", "penguins", "iris", "mcycle"])
def test_ordinary_tables_stay_quiet_whichever_number_is_the_target(name, examples):
    table = prudent.read_table(examples / f"{name}.csv").dropna()
    for target in table.select_dtypes("number"):
        others, y = table.drop(columns=target), table[target].to_numpy(float)
        assert not [*censoring_hints(others, y, target), *exposure_hints(others, y)]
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
