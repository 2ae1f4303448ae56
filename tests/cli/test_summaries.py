"""`evaluate`, `show`, `curve` and `explore`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.cli.summaries import note_tally
from prudent.streaming import Tally


def test_evaluate_scores_what_predict_writes(run, credit, examples, write):
    new = examples / "credit-new.csv"
    table = run("predict", credit, new).table()
    loss = -np.log(np.where(table["Status"] == "bad", table["p_bad"], table["p_good"])).mean()
    renamed = write("t.csv", pd.read_csv(new).rename(columns={"Status": "Repaid"}))
    verdict = run("evaluate", credit, renamed, "--target", "repaid", "--json").json()
    assert verdict["rows"] == 454
    assert verdict["scores"][0]["model"]["value"] == pytest.approx(loss)
    assert "'Status'" in run("evaluate", credit, renamed, code=2).err


@pytest.mark.slow
def test_evaluate_reads_back_the_costs_and_writes_a_page(run, bikes, examples, write):
    result = run(
        "evaluate",
        bikes,
        examples / "bikes-new.csv",
        "--time",
        "day",
        "--report",
        "p.html",
        "--verbose",
    )
    assert "333 fresh rows" in result.out
    assert prudent.load(bikes).costs.describe()[0] in result.out
    assert "<svg" in Path("p.html").read_text(encoding="utf-8")


def test_show_lists_columns_members_and_costs(run, credit):
    printed = run("show", credit).out
    for words in ("Status", "4,000 rows", "Seniority", "category", "linear", "review"):
        assert words in printed
    assert len(run("show", credit, "--json").json()["columns"]) == 13


def test_show_gives_coefficients_in_the_users_units(run, write):
    x = np.linspace(0, 10, 80)
    write("t.csv", pd.DataFrame({"x": x, "y": 300 * x - 1000 + np.sin(37 * x)}))
    run("fit", "t.csv", "--target", "y", "--model", "linear", "-o", "m")
    found = {
        row["term"]: row["estimate"] for row in run("show", "m", "--json").json()["coefficients"]
    }
    assert found == pytest.approx({"intercept": -1000, "x": 300}, rel=1e-3)


def test_show_says_which_class_the_log_odds_are_against(run, credit):
    assert "as log odds against bad" in run("show", credit).out
    terms = {row["term"]: row for row in run("show", credit, "--json").json()["coefficients"]}
    assert terms["Records = yes"]["upper"] < 0 < terms["Seniority"]["lower"]


def test_show_gives_a_trees_rules(run, examples, write):
    run("fit", examples / "iris.csv", "--target", "Species", "--model", "tree", "-o", "m")
    rules = run("show", "m").out.partition("Rules:")[2]
    assert "Petal" in rules
    assert "setosa" in rules


def test_a_model_that_predicts_nothing_can_be_shown_but_not_used_to_predict(run, examples, write):
    prudent.save(prudent.models.PCA().fit(prudent.read_table(examples / "mcycle.csv")), "m")
    assert "accel" in run("show", "m").out
    assert "holds a PCA" in run("predict", "m", examples / "mcycle.csv", code=2).err


def test_a_model_of_unnamed_columns_is_not_matched_by_position(run, examples, write):
    table = pd.read_csv(examples / "mcycle.csv")
    prudent.save(prudent.models.LinearRegressor().fit(table.to_numpy(), table["accel"]), "m")
    assert "fitted on an array" in run("predict", "m", examples / "mcycle.csv", code=2).err


def test_curve_finds_the_cubic_and_warns_outside_the_data(run, textbook):
    given = "curve", textbook / "curve100.csv", "--x", "x", "--y", "t", "--at", 0.25, "--at", -1
    result = run(*given, "--json")
    inside, outside = result.json()["at"]
    assert inside["mean"] == pytest.approx(1, abs=0.15)
    assert (inside["status"], outside["status"]) == ("ok", "outside the data")
    assert "Warning: x = -1 lies outside" in result.err
    assert "Gaussian process" in run(*given).out


@pytest.mark.slow
def test_curve_draws_decision_regions(run, examples, write):
    columns = "--x", "Petal.Length", "--x", "Petal.Width", "--y", "Species"
    costs = write("c.toml", "reject = 0.1")
    run("curve", examples / "iris.csv", *columns, "--costs", costs, "--report", "p.html")
    assert "region" in Path("p.html").read_text(encoding="utf-8").lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--x Sepal.Width --y Sepal.Width", "different column"),
        ("--x Sepal.Width --x Petal.Width --y Species --at 1", "--at is for"),
        ("--x Sepal.Width --x Petal.Width --y Petal.Length", "classes"),
        ("--x Sepal.Width --y Petal.Width --at wide", "--at takes numbers, not wide"),
        ("--x Sepal.Width --y Species", "Species"),
    ],
)
def test_curve_mistakes(options, message, run, examples):
    assert message in run("curve", examples / "iris.csv", *options.split(), code=2).err


def test_explore_lists_the_columns_and_ranks_them(run, examples):
    printed = run("explore", examples / "iris.csv", "--target", "species", "--clusters", 2).out
    columns, _, ranking = printed.partition("mutual information")
    assert "5.8 (4.3 to 7.9)" in columns
    assert ranking.index("Petal.Length") < ranking.index("Sepal.Width")


def test_explore_appends_clusters(run, examples):
    options = "--target", "Species", "--ignore", "sepal.width", "--clusters", 3, "-o", "-"
    result = run("explore", examples / "iris.csv", *options)
    table = result.table()
    assert list(table.columns[5:]) == ["cluster", "membership", "pc1", "pc2", "novelty"]
    assert table["cluster"][:50].nunique() == 1
    assert table["cluster"][0] not in set(table["cluster"][50:])
    assert "Petal" in result.err
    assert "Sepal.Width" not in result.err


def test_the_commonest_reason_is_a_single_one(capsys):
    tally = Tally()
    tally.add(pd.DataFrame({"status": ["ok", *(f"unseen x{n}; novel row" for n in range(300))]}))
    note_tally(tally, None)
    assert (
        "300 rows for a second look. The commonest reason is: novel row." in capsys.readouterr().err
    )


@pytest.mark.slow
def test_show_gives_a_scorecard_and_the_action_for_each_total(run, examples, write):
    table, costs = examples / "diabetes.csv", examples / "diabetes.toml"
    quick = "--model", "scorecard", "--effort", "quick"
    run("fit", table, "--target", "diabetes", "--costs", costs, *quick, "-o", "m")
    rules = run("show", "m").out.partition("Rules:")[2]
    # A miss costs four referrals, so a referral pays from a risk of 20%.
    first = (prudent.load("m").model.readable_.risks_ > 0.2).argmax()
    assert "glucose" in rules
    assert f" 0 to {first - 1}: reassure" in rules
    assert re.search(rf" {first} to \d+: refer", rules)


@pytest.mark.slow
def test_show_says_which_way_a_lifetimes_level_effects_run(run, write):
    rng = np.random.default_rng(0)
    site = np.arange(300) % 3
    days = np.minimum(rng.exponential(4.0**site), 20)
    write("t.csv", pd.DataFrame({"site": np.array(["fast", "mid", "slow"])[site], "days": days}))
    run(
        "fit",
        "t.csv",
        "--target",
        "days",
        "--censored",
        "days >= 20",
        "--model",
        "linear",
        "-o",
        "m",
    )
    [(heading, rows)] = run("show", "m", "--json").json()["levels"].items()
    assert "higher means a smaller outcome" in heading
    assert max(rows, key=lambda row: row["effect"])["level"] == "fast"
