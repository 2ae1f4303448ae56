"""A forecaster takes names for its roles, as the other estimators do."""

import pytest

from prudent import Forecaster

pytestmark = pytest.mark.slow


def test_the_target_and_its_censoring_may_be_named(sales):
    past = sales(2, 30).drop(columns=["mean", "promo"])
    named = Forecaster("day", "item").fit(past, "units", censored="units >= 40")
    given = Forecaster("day", "item").fit(past, past["units"], censored=past["units"] >= 40)
    assert named.target_name_ == "units"
    assert (
        named.update(past.tail(1), "units").predict()
        == given.update(past.tail(1), past["units"].tail(1)).predict()
    ).all()


def test_a_key_named_as_a_column_of_the_backtests_is_told_apart(sales):
    table = sales(series=2, days=30).rename(columns={"item": "origin"})
    model = Forecaster("day", "origin", effort="quick", n_jobs=1)
    rows = model.fit(table[["origin", "day"]], table["units"]).backtests()
    assert rows.columns.is_unique
    assert set(rows["origin (input)"]) == set(table["origin"])
    assert (rows["origin"] < rows["day"]).all()
