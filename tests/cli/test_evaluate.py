import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def book(examples, write):
    """The fresh loans, with the decisions made and a column that no model saw."""
    table = pd.read_csv(examples / "credit-new.csv")[:400]
    table["made"] = np.where(table["Records"] == "yes", "decline", "approve")
    table["branch"] = np.where(table["Job"] == "fixed", "<b>town</b>", "country")
    return write("book.csv", table)


def test_groups_and_the_decisions_made_reach_every_output(run, credit, book, tmp_path):
    asked = "evaluate", credit, book, "--by", "branch", "--by", "age", "--current", "made"
    figures = run(*asked, "--json", "-o", "changed.csv", "--report", "page.html").json()
    decided, changed = run("decide", credit, book).table(), pd.read_csv("changed.csv")
    differing = decided[decided["action"] != decided["made"]]
    assert list(changed["after"]) == list(differing["action"])
    assert list(changed["Price"]) == list(differing["Price"])
    (comparison,) = figures["comparisons"]
    assert comparison["saving"]["value"] == pytest.approx(changed["saving"].sum() / 400)
    assert comparison["first_changed"] == list(differing.index + 2)
    assert [each["column"] for each in figures["groups"]] == ["branch", "Age"]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;town" in page
    assert "<b>" not in page
    assert "Decisions and cost, by branch (95% intervals):" in run(*asked).out


def test_a_model_is_compared_with_one_of_more_columns(run, credit, bikes, book, examples):
    ignored = "--ignore", "Job", "--ignore", "Income", "--ignore", "Records"
    table = examples / "credit.csv"
    run("fit", table, "--target", "Status", "--model", "linear", *ignored, "-o", "few.prudent")
    costs = "--costs", examples / "credit.toml"
    alone = run("evaluate", credit, book, "--json").json()["costs"]["realised"]["value"]
    figures = run("evaluate", "few.prudent", book, "--against", credit, *costs, "--json").json()
    assert figures["comparisons"][0]["other_cost"]["value"] == pytest.approx(alone)
    run("evaluate", credit, book, "--against", credit, "-o", "none.csv")
    assert list(pd.read_csv("none.csv")["saving"]) == []
    assert (
        "against predicts a count" in run("evaluate", credit, book, "--against", bikes, code=2).err
    )


def test_a_column_of_counts_can_be_named(run, credit, book, write):
    counted = write("counted.csv", pd.read_csv(book).assign(n=3))
    assert run("evaluate", credit, counted, "--count", "n", "--json").json()["rows"] == 1200
    refused = run("evaluate", credit, book, "--censored", "Age > 60", code=2)
    assert "Only a number can be censored" in refused.err
