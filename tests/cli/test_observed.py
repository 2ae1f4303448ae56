"""Censored, ordered, exposed and counted tables, and totals, from the shell."""

import numpy as np
import pandas as pd
import pytest

from prudent.estimators import passes

RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=300)
DEMAND = RNG.poisson(np.exp(2 + 0.3 * SIZE))
SHOPS = pd.DataFrame({"size": SIZE, "stock": RNG.integers(5, 12, 300), "zone": ["a", "b"] * 150})
SHOPS["sales"] = np.minimum(DEMAND, SHOPS["stock"])
SHOPS["grade"] = np.array(["low", "mid, or so", "high"])[np.digitize(DEMAND, [6, 10])]
LINEAR = "--model", "linear", "-o", "m.prudent"


@pytest.fixture
def fit(run, write):
    def call(*options, table=SHOPS, target="sales", **expected):
        table = table.drop(columns="grade" if target == "sales" else "sales", errors="ignore")
        return run("fit", write("t.csv", table), "--target", target, *options, *LINEAR, **expected)

    return call


@pytest.mark.slow
def test_from_an_export_to_whom_to_call(run, write, examples):
    export, costs = examples / "churn.csv", examples / "churn.toml"
    roles = "--target", "tenure", "--censored", 'status == "active"', "--survived", "tenure"
    fitted = run("fit", export, *roles, "--costs", costs, *LINEAR, "--json").json()
    # At a landmark every row is active, so costs that ask cannot see who left.
    assert fitted["costs"]["realised"]["value"] > 25
    calls = run("decide", "m.prudent", export).table().query("action == 'call'")
    assert calls["status"].tolist() == ["active"] * 250
    assert (calls["plan"] == "monthly").mean() > 0.9
    assert run("evaluate", "m.prudent", export, "--json").json()["costs"]["realised"]["value"] > 25
    active = (pd.read_csv(export)["status"] == "active").sum()
    assert f"No drift was found in {active:,} rows" in run("drift", "m.prudent", export).out


@pytest.mark.parametrize("cells", [10**6, 100])
@pytest.mark.slow
def test_stock_outs_in_memory_and_in_passes(cells, fit, run, write, monkeypatch):
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", cells)
    assert "censored" in fit("--censored", "sales >= stock").out
    rows = run("predict", "m.prudent", write("new.csv", SHOPS[["size", "zone"]])).table()
    assert rows["mean"].mean() == pytest.approx(np.exp(2 + 0.3 * SIZE).mean(), rel=0.03)
    assert rows["p_tail"].between(0, 1).all()
    assert "outcomes are censored" in run("evaluate", "m.prudent", "t.csv").out


def test_an_ignored_limit_is_still_noticed(fit):
    assert '--censored "sales >= stock"' in fit("--ignore", "stock").err


def test_a_limit_says_that_it_counts_rows(fit, run, write):
    costs = '[actions.a]\ncost = "outcome"\n[actions.b]\ncost = 1\nmax_count = 5\n'
    fit("--count", "stock", "--costs", write("c.toml", costs))
    assert "whatever its 'stock'" in run("decide", "m.prudent", "t.csv").err


def test_a_mistyped_text_is_named(fit):
    assert "Did you mean 'a'" in fit("--censored", 'zone == "aa"').err


def test_an_order_keeps_the_columns_sorted(fit, run):
    fit("--order", 'low,"mid, or so",high', target="grade")
    columns = run("predict", "m.prudent", "t.csv").table().filter(like="p_").columns
    assert columns.tolist() == ["p_high", "p_low", "p_mid, or so"]


def test_an_exposure_and_its_totals(fit, run):
    fit("--exposure", "stock")
    rows = run("predict", "m.prudent", "t.csv").table()
    totals = run("predict", "m.prudent", "t.csv", "--total", "--by", "zone")
    assert "storm" in totals.err
    expected = rows.groupby("zone")["mean"].sum().to_dict()
    assert totals.table().set_index("zone")["mean"].to_dict() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("cells", [10**6, 100])
@pytest.mark.slow
def test_a_count_is_remembered_for_evaluate(cells, fit, run, monkeypatch):
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", cells)
    cases = SHOPS["stock"].sum()
    assert fit("--count", "stock", "--json", target="grade").json()["rows"] == cases
    assert run("evaluate", "m.prudent", "t.csv", "--json").json()["rows"] == cases


@pytest.mark.parametrize("cells", [10**6, 100])
def test_a_target_with_gaps_names_its_classes_alike_in_passes(cells, fit, run, monkeypatch):
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", cells)
    flags = pd.Series(DEMAND > 7, dtype="Int64").mask(SIZE > 1.5)
    fit(table=SHOPS[["size"]].assign(y=flags), target="y")
    assert {"p_0", "p_1"} <= set(run("predict", "m.prudent", "t.csv").table())


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        (["--censored", "sales >= 0"], "sales", "Every row is censored"),
        (["--censored", "sales >= stok"], "sales", "Did you mean 'stock'"),
        (["--censored", "size > 0"], "grade", "cannot be combined with censored rows"),
        (["--exposure", "size"], "sales", "an exposure must be a number, 0 or more"),
        (["--exposure", "stock", "--censored", "size > 1"], "sales", "cannot be combined"),
        (["--outcome", "ordered"], "grade", "--order low,mid,high"),
        (["--order", "a,b", "--outcome", "count"], "sales", "--order is for classes"),
        (["--count", "size"], "sales", "'size', line 2"),
    ],
)
def test_refusals(options, target, message, fit):
    assert message in fit(*options, target=target, code=2).err
