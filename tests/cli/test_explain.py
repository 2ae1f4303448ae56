import pandas as pd
import pytest

import prudent

pytestmark = pytest.mark.slow


@pytest.fixture
def few(examples, write):
    return write("few.csv", pd.read_csv(examples / "credit-new.csv")[:10])


def test_the_table_agrees_with_decide_and_with_python(run, credit, few):
    table = run("explain", credit, few, "--changeable", "amount").table()
    decided = run("decide", credit, few).table()
    assert list(table["action"]) == list(decided["action"])
    total = table.filter(like="contribution_").sum(axis=1) + table["baseline"]
    other = [decided[f"cost_{action}"][row] for row, action in table["runner_up"].items()]
    assert list(total) == pytest.approx(list(other - decided["expected_cost"]))
    result = prudent.explain(prudent.load(credit), prudent.read_table(few), changeable="Amount")
    assert list(table["reasons"]) == list(result.to_frame()["reasons"])
    assert table["change"].str.startswith("With Amount = ").any()


def test_a_terminal_gets_words_and_a_report_keeps_text_as_text(run, credit, few, write, tmp_path):
    odd = write("odd.csv", pd.read_csv(few).assign(Job="<b>$x$</b>", Records="<b>$x$</b>"))
    assert run("explain", credit, odd, terminal=True).out.startswith("Line 2: The action is")
    result = run("explain", credit, odd, "--json", "--report", "why.html", "-o", "why.parquet")
    assert len(result.json()["rows"]) == len(pd.read_parquet("why.parquet")) == 10
    page = (tmp_path / "why.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x$" in page
    assert "<b>" not in page


def test_a_model_file_without_a_background_says_how_to_give_one(run, credit, few, examples):
    policy = prudent.load(credit)
    del policy.model.background_  # as in a file of release 0.1.0
    prudent.save(policy, "old.prudent")
    assert "--background FILE" in run("explain", "old.prudent", few, code=2).err
    table = run("explain", "old.prudent", few, "--background", examples / "credit.csv").table()
    kept = run("explain", credit, few).table()
    assert table["contribution_Seniority"].corr(kept["contribution_Seniority"]) > 0.9
    wrong = run("explain", "old.prudent", few, "--background", examples / "iris.csv", code=2)
    assert "In the background rows" in wrong.err


def test_a_row_unlike_the_training_rows_is_marked(run, credit, few, write):
    rich = write("rich.csv", pd.read_csv(few)[:1].assign(Income=10**6))
    assert "Income" in run("explain", credit, rich).table()["status"][0]
    assert "Take care" in run("explain", credit, rich, terminal=True).out
