"""`predict` and `decide`."""

import numpy as np
import pandas as pd
import pytest

import prudent


@pytest.fixture
def new(examples):
    return examples / "credit-new.csv"


def test_decide_keeps_the_input_and_agrees_with_the_library(run, credit, new):
    result = run("decide", credit, new)
    for written, given in zip(result.out.splitlines(), new.read_text().splitlines(), strict=True):
        assert written.startswith(given + ",")
    table, expected = result.table(), prudent.load(credit).decide(prudent.read_table(new))
    assert list(table.columns[14:]) == list(expected.columns)
    assert list(table["action"]) == list(expected["action"])
    assert (table["action"] == "review").sum() == 45
    assert "review 45" in result.err
    assert "slot" in result.err


def test_a_european_export_on_standard_input_is_decided_alike(run, credit, new):
    table = pd.read_csv(new)
    export = table.assign(Amount=table["Amount"].map("{:,}".format).str.replace(",", "."))
    piped = export.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    found = run("decide", credit, "-", piped=piped.encode("utf-16")).table(sep=";", decimal=",")
    clean = run("decide", credit, new).table()
    assert found["expected_cost"].equals(clean["expected_cost"])


def test_reading_flags_reach_the_reader(run, credit, new, write):
    write("t.csv", "a,b\n" * 2 + new.read_text())
    assert len(run("predict", credit, "t.csv", "--skip", 2, "--decimal", ".").table()) == 454
    assert "'latin-99'" in run("predict", credit, new, "--encoding", "latin-99", code=2).err


def test_other_costs_need_no_refit(run, credit, new, write):
    table = run("decide", credit, new, "--costs", write("c.toml", "reject = 0.2")).table()
    unsure = table[["p_bad", "p_good"]].max(axis=1) < 0.8
    assert ((table["action"] == "reject") == unsure).all()


def test_a_bare_model_decides_on_the_most_probable_class(run, credit, new, write):
    prudent.save(prudent.load(credit).model, "bare")
    table = run("decide", "bare", new).table()
    assert table["action"].equals(table["prediction"])


def test_a_base_rate_scales_the_odds(run, credit, new):
    before = run("predict", credit, new).table()
    after = run("decide", credit, new, "--base-rate", "BAD=0.1").table()
    bad, good = prudent.load(credit).model.base_rate_
    ratio = (after["p_bad"] / after["p_good"]) / (before["p_bad"] / before["p_good"])
    assert np.allclose(ratio, (0.1 / 0.9) / (bad / good))
    assert "estimate" in run("decide", credit, new, "--estimate-base-rate").err.lower()


def test_anyones_probabilities(run, write):
    write("p.csv", "id,p_worn,p_normal\n007,0.04,0.96\n1E5,0.06,0.94\n")
    write("c.toml", "[actions.run]\ncost = {normal = 0, worn = 20}\n[actions.stop]\ncost = 1")
    given = "decide", "--probabilities", "p.csv", "--costs", "c.toml"
    table = run(*given).table(dtype={"id": str})
    assert table[["id", "action"]].to_numpy().tolist() == [["007", "run"], ["1E5", "stop"]]
    shifted = run(*given, "--trained-base-rate", "worn=0.5", "--base-rate", "worn=0.1").table()
    assert shifted["prudent_p_worn"][0] == pytest.approx(0.004 / (0.004 + 0.864))
    assert "--trained-base-rate" in run(*given, "--base-rate", "worn=0.1", code=2).err


def test_anyones_quantiles(run, write):
    write("q.csv", "item;q_0.1;q_0.5;q_0.9\n007;1,5;5;9\n008;10;20;60\n")
    write("c.toml", "[quantity]\nunder = 7\nover = 3")
    result = run("decide", "--quantiles", "q.csv", "--costs", "c.toml")
    assert list(result.table(sep=";", decimal=",")["quantity"]) == pytest.approx([7, 40])
    assert "above 0.9" in result.err


@pytest.mark.slow
def test_a_quantity_is_the_quantile_that_the_costs_call_for(run, bikes, examples):
    new = examples / "bikes-new.csv"
    options = "--quantile", 0.8, "--quantile", 0.25, "--interval", 0.5, "--above", -1
    table = run("predict", bikes, new, *options).table()
    assert list(table.columns[13:]) == [
        *("mean", "median", "std", "lower", "upper", "q_0.8", "q_0.25", "p_above_-1", "status")
    ]
    assert table["lower"].equals(table["q_0.25"])
    assert np.allclose(table["p_above_-1"], 1)
    assert np.allclose(run("decide", bikes, new).table()["quantity"], table["q_0.8"])


def test_conformal_intervals_cover_their_own_calibration_rows(run, bikes, examples):
    new = examples / "bikes-new.csv"
    result = run("predict", bikes, new, "--conformal", new, "--conformal-by", "workingday")
    table = result.table()
    inside = table["bikers"].between(table["conformal_lower"], table["conformal_upper"])
    assert inside.groupby(table["workingday"]).mean().between(0.9, 0.95).all()
    assert "within each value of workingday" in result.err


def test_conformal_sets_and_the_parts_of_uncertainty(run, credit, new):
    table = run("predict", credit, new, "--conformal", new, "--uncertainty").table()
    covered = np.where(table["Status"] == "bad", table["in_bad"], table["in_good"])
    assert covered.sum() == 410  # the ceiling of 0.9 × (454 + 1)
    assert (table["set_size"] == table[["in_bad", "in_good"]].sum(axis=1)).all()
    parts = table["uncertainty_noise"] + table["uncertainty_limited_data"]
    assert np.allclose(parts, table["uncertainty_total"])
    assert table.columns[-1] == "status"


def test_a_strange_row_is_flagged_and_a_formula_stays_text(run, credit, new, write):
    write("t.csv", pd.read_csv(new)[:2].assign(Home=["=castle", "rent"]))
    result = run("predict", credit, "t.csv")
    assert result.table()["Home"][0] == "'=castle"
    assert "Home" in result.table()["status"][0]
    assert "--verbatim" in result.err
    assert "second look" in result.err
    assert run("predict", credit, "t.csv", "--verbatim").table()["Home"][0] == "=castle"


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx", "jsonl.gz"])
@pytest.mark.slow
def test_the_ending_chooses_the_format(ending, run, credit, new, write):
    assert run("predict", credit, new, "-o", f"out.{ending}").out == ""
    expected = run("predict", credit, new).table()["p_bad"]
    assert np.allclose(prudent.read_table(f"out.{ending}")["p_bad"], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decide MODEL", "either MODEL and DATA"),
        ("decide MODEL DATA --probabilities DATA", "either MODEL and DATA"),
        ("decide MODEL DATA --quantiles DATA", "either MODEL and DATA"),
        ("decide --quantiles DATA", "two or more columns of quantiles"),
        ("decide MODEL DATA --base-rate 0.1", "LABEL=P"),
        ("decide MODEL DATA --base-rate bda=0.1", "Did you mean 'bad'"),
        ("decide MODEL DATA --base-rate bad=0.1 --base-rate bad=0.2", "twice"),
        ("decide MODEL DATA --base-rate bad=0.1 --estimate-base-rate", "not both"),
        ("decide MODEL DATA --trained-base-rate bad=0.1", "its own base rate"),
        ("decide BIKES DATA --estimate-base-rate", "predicts a number"),
        ("decide DATA MODEL", "is not a model file"),
        ("predict MODEL IRIS", "lacks the columns"),
        ("predict MODEL DATA --quantile 0.5", "numeric outcome"),
        ("predict MODEL DATA --interval 90", "--interval"),
        ("predict MODEL DATA --conformal-by Home", "needs --conformal"),
    ],
)
def test_mistakes(arguments, message, run, credit, bikes, new, examples):
    paths = {"BIKES": bikes, "MODEL": credit, "DATA": new, "IRIS": examples / "iris.csv"}
    result = run(*(paths.get(word, word) for word in arguments.split()), code=2)
    assert message in result.err
    assert result.out == ""
