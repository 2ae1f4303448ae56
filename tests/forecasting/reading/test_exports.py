"""`prudent forecast` on exports as they come."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from prudent import storage
from prudent.cli import main

pytestmark = pytest.mark.slow

ROLES = ["--target", "sold", "--time", "day", "--series", "shop", "--horizon", "4"]


@pytest.fixture
def forecast(tmp_path):
    def run(table, *options, code=0):
        data, output = tmp_path / "sales.csv", tmp_path / "out.csv"
        if isinstance(table, pd.DataFrame):
            table.to_csv(data, index=False)
        given = ["forecast", data if isinstance(table, pd.DataFrame) else table, *options]
        assert main([*map(str, given), "--jobs", "1", "-o", str(output)]) == code
        return None if code else pd.read_csv(output, dtype={"shop": str})

    return run


def with_future(frame, days):
    """Rows with an empty target, for so many days of each shop."""
    ahead = [
        {"shop": shop, "day": frame["day"].max() + pd.Timedelta(days=day + 1)}
        for shop, count in enumerate(days)
        for day in range(count)
    ]
    return pd.concat([frame, pd.DataFrame(ahead)], ignore_index=True)


def test_blemishes_leave_the_forecasts_right_and_are_named(forecast, shops, tmp_path, capsys):
    frame, model = shops(6, 60), tmp_path / "model.prudent"
    frame.loc[59, "sold"] = 50_000
    frame = pd.concat([frame.drop([117, 118, 119]), frame[frame["shop"] == 2]])
    found = forecast(frame, *ROLES, "--save", model)
    np.testing.assert_allclose(found["mean"], 50, rtol=0.15)
    statuses = found.groupby("shop")["status"].first()
    for status, cause in zip(statuses, ["wild", "missing", "twice", "ok", "ok", "ok"], strict=True):
        assert cause in status
    assert "50000 for 0 at 2023-03-02" in capsys.readouterr().out

    saved, new = model.read_bytes(), shops(6, 67)
    new = new[new["day"] > "2023-02-27"].reset_index(drop=True)
    slip = new.assign(day=new["day"].mask(new.index == 8, new["day"] + pd.DateOffset(years=1)))
    forecast(slip, "--load", model, "--save", model, code=2)
    assert "line 10: 2024-03-08 is far from" in capsys.readouterr().err
    forecast(new, "--load", model, "--save", model, "--by", "day", "--total", code=2)
    assert model.read_bytes() == saved
    assert set(forecast(new, "--load", model)["status"]) == {"ok"}


@pytest.mark.parametrize("form", ["%b-%y", "%Y%m"])
def test_a_wide_table_is_forecast_and_updated_in_its_own_spelling(forecast, tmp_path, form):
    months, model = pd.date_range("2021", periods=38, freq="MS").strftime(form), tmp_path / "m"
    values = np.random.default_rng(0).poisson([[100], [300]], (2, 38))
    wide = pd.DataFrame(values, columns=months).assign(Total=values.sum(axis=1))
    wide.insert(0, "shop", ["007", "008"])
    found = forecast(wide.drop(columns=months[35:]), "--wide", "--horizon", 2, "--save", model)
    assert found[["shop", "period"]].astype(str).to_numpy().tolist() == [
        [shop, month] for shop in wide["shop"] for month in months[35:37]
    ]
    np.testing.assert_allclose(found["mean"], [100, 100, 300, 300], rtol=0.15)
    assert not storage.load(model).panel_.fixed_columns
    found = forecast(wide.drop(columns=months[36:]), "--wide", "--load", model)
    assert list(found["period"].astype(str)[:2]) == list(months[36:])


def test_a_database_with_a_year_and_a_month_gives_totals(forecast, shops, tmp_path):
    months = np.tile(np.arange(35), 3)
    frame = shops(3, 35).drop(columns="day").assign(year=2021 + months // 12, month=1 + months % 12)
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as database:
        frame.to_sql("sales", database, index=False)
    roles = [
        "--target",
        "sold",
        "--time",
        "year",
        "--time",
        "month",
        "--series",
        "shop",
        "--horizon",
        "3",
        "--total",
    ]
    found = forecast(f"{tmp_path / 'shop.sqlite'}#sales", *roles)
    assert list(found.iloc[0, 1:5].items()) == [
        *[("year", 2023), ("month", 12), ("last year", 2024), ("last month", 2)]
    ]
    np.testing.assert_allclose(found["mean"], 150, rtol=0.15)


def test_costs_read_a_column_that_only_the_future_has(forecast, shops, tmp_path):
    frame, costs = with_future(shops(2, 60), [4, 4]), tmp_path / "costs.toml"
    frame["margin"] = (0.1 + 20 * frame["shop"]).where(frame["sold"].isna())
    costs.write_text('[quantity]\nunder = "margin"\nover = 1\n')
    found = forecast(frame, *ROLES, "--costs", costs, "--save", tmp_path / "m")
    assert list(found["quantity"] > found["mean"]) == [False] * 4 + [True] * 4
    panel = storage.load(tmp_path / "m").model.panel_
    assert panel.fixed_columns == panel.known_columns == ()


def test_sums_agree_at_each_level_and_cover_only_the_future_rows(forecast, shops, tmp_path):
    frame, model = with_future(shops(4, 60), [4, 4, 4, 2]), tmp_path / "model.prudent"
    frame["region"] = np.where(frame["shop"] < 2, "north", "south")
    totals = forecast(frame, *ROLES, "--total", "--holidays", "DE", "--save", model)
    np.testing.assert_allclose(totals["mean"], [200, 200, 200, 100], rtol=0.1)
    assert storage.load(model).holidays == "DE"
    regions = forecast(frame, "--load", model, "--by", "region")
    assert list(regions["region"]) == ["north", "south"]
    days = forecast(frame, "--load", model, "--by", "region", "--by", "day")
    assert list(days)[:3] == ["region", "day", "mean"]
    for finer in totals, days:
        np.testing.assert_allclose(regions["mean"], finer.groupby("region")["mean"].sum(), 0.01)
