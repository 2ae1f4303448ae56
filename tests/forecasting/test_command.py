"""`prudent forecast`, from an export to orders and on to the next week."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from prudent.cli import main

pytestmark = pytest.mark.slow

ROLES = ["--target", "units", "--time", "day", "--series", "item", "--horizon", "7"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def export(table, path, first, last):
    """These days' sales without their zeros, and the next week's promotions."""
    day = (table["day"] - table["day"].min()).dt.days
    rows = table.assign(units=table["units"].astype("Int64").mask(day >= last), price=2.5)
    rows = rows[(day >= first) & (day < last + 7) & (rows["units"].fillna(1) > 0)]
    rows.drop(columns="mean").sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def table(sales):
    return sales(4, 126, rate=3, promotions=True).replace({"item 03": "<b>=1</b>"})


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    (folder / "costs.toml").write_text(
        '[quantity]\nunder = "price"\nover = 1\nstep = 1\n'
        '[budget]\nuse = "price * quantity"\nmax = 300'
    )
    outputs = "--save", folder / "model", "-o", folder / "out.csv", "--report", folder / "page.html"
    data = export(table, folder / "sales.csv", 0, 112)
    assert run("forecast", data, *ROLES, "--costs", folder / "costs.toml", *outputs) == 0
    return folder


def test_orders_follow_promotions_within_the_budget(folder):
    orders = pd.read_csv(folder / "out.csv")
    assert list(orders)[:6] == ["item", "day", "price", "promo", "quantity", "expected_cost"]
    assert (len(orders), orders["day"].min()) == (28, "2024-04-22")
    assert 295 <= (orders["price"] * orders["quantity"]).sum() <= 300
    means = orders.groupby("promo")["mean"].mean()
    assert means[1] > 1.4 * means[0]


def test_the_report_draws_the_series_and_keeps_names_as_text(folder):
    page = (folder / "page.html").read_text(encoding="utf-8")
    assert page.count("Backtest</text>") == 4 + 4
    assert "&lt;b&gt;=1" in page
    assert "<b>=1" not in page
    assert "taken as zero" in page


def test_next_week_gives_totals_from_the_saved_forecaster(folder, table, tmp_path, capsys):
    data, output = export(table, tmp_path / "new.csv", 112, 119), tmp_path / "out.csv"
    costs = "--costs", folder / "costs.toml"
    assert (
        run("forecast", data, "--load", folder / "model", "--total", *costs, "-o", output, "--json")
        == 0
    )
    totals, verdict = pd.read_csv(output), json.loads(capsys.readouterr().out)
    assert set(zip(totals["day"], totals["last day"], strict=True)) == {
        ("2024-04-29", "2024-05-05")
    }
    expected = table[table["day"] >= "2024-04-29"].groupby("item")["mean"].sum()
    np.testing.assert_allclose(totals["mean"], expected[totals["item"]], rtol=0.25)
    assert verdict["total"]
    assert any("budget" in note for note in verdict["notes"])


def test_a_formula_marks_stock_outs_and_its_column_is_no_evidence(table, tmp_path, capsys):
    capped = table.assign(stock=np.resize([4, 9, 6], len(table)))
    capped["units"] = capped[["units", "stock"]].min(axis=1)
    data = export(capped, tmp_path / "sales.csv", 0, 70)
    assert run("forecast", data, *ROLES, "--censored", "units >= stock") == 0
    printed = capsys.readouterr()
    assert "Censored values" in printed.err
    assert "stock" not in printed.out


def test_show_describes_it(folder, capsys):
    assert run("show", folder / "model") == 0
    assert re.search(
        "A Forecaster that predicts units as a count.*seasonal naive", capsys.readouterr().out, re.S
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.dropna(), [], "no rows for the future"),
        (lambda rows: rows[rows["day"] < "2024-05-05"], [], "no row for .* at 2024-05-05"),
        (lambda rows: rows, ["--horizon", "9"], "--horizon was settled"),
        (lambda rows: rows.drop(columns="item"), [], "no column 'item'"),
    ],
)
def test_mistakes_are_named(folder, table, tmp_path, capsys, change, options, message):
    data = export(table, tmp_path / "new.csv", 112, 119)
    change(pd.read_csv(data)).to_csv(data, index=False)
    assert run("forecast", data, "--load", folder / "model", *options) == 2
    assert re.search(message, capsys.readouterr().err)


def test_a_cluster_gives_the_same_orders(folder, tmp_path):
    from distributed import Client, LocalCluster, get_task_stream

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
        get_task_stream(client) as tasks,
    ):
        options = "--costs", folder / "costs.toml", "--scheduler", cluster.scheduler_address
        assert (
            run("forecast", folder / "sales.csv", *ROLES, *options, "-o", tmp_path / "o.csv") == 0
        )
    assert len(tasks.data) > 10
    assert (tmp_path / "o.csv").read_text() == (folder / "out.csv").read_text()


def test_the_saved_file_decides_as_the_forecast_did_and_keeps_its_costs(folder, tmp_path):
    orders = pd.read_csv(folder / "out.csv")
    sales = pd.read_csv(folder / "sales.csv")
    sales[sales["units"].isna()].drop(columns="units").to_csv(tmp_path / "rows.csv", index=False)
    again = ["--load", folder / "model", "--save", tmp_path / "model", "-o", tmp_path / "out.csv"]
    assert run("forecast", folder / "sales.csv", *again) == 0
    assert run("decide", tmp_path / "model", tmp_path / "rows.csv", "-o", tmp_path / "d.csv") == 0
    decided = pd.read_csv(tmp_path / "d.csv")
    assert sorted(decided["quantity"]) == sorted(orders["quantity"])
