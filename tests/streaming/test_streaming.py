import tracemalloc
from contextlib import nullcontext

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import prudent
from prudent import streaming
from prudent.decisions import prediction_table
from prudent.errors import PrudentWarning, TableError
from prudent.models import BayesianLinearRegressor, LogisticClassifier
from prudent.runtime.progress import watched_by
from prudent.tables import Source


@pytest.fixture(scope="module")
def policy(examples):
    table = prudent.read_table(examples / "credit.csv").head(1000)
    model = LogisticClassifier().fit(table.drop(columns="Status"), table["Status"])
    return prudent.Policy(model, prudent.Costs.from_file(examples / "credit.toml"))


@pytest.fixture(scope="module")
def new(examples):
    # Sorted, so that a limit kept batch by batch would give other actions.
    return prudent.read_table(examples / "credit-new.csv").sort_values("Amount", ignore_index=True)


def in_batches(table, path, rows=60):
    prudent.write_table(table, path)
    source = Source(path)
    source.batch_rows = rows
    assert len(list(source.chunks())) > 3
    return source


def assert_appended(path, table, expected):
    written = prudent.read_table(path)
    assert_frame_equal(written[table.columns], table)
    found = written.iloc[:, table.shape[1] :].set_axis(expected.columns, axis=1)
    assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_limit_holds_over_the_whole_input(policy, new, tmp_path, ending):
    source, output = in_batches(new, tmp_path / f"in.{ending}"), tmp_path / f"out.{ending}"
    tally, expected = streaming.decide_file(policy, source, output), policy.decide(new)
    assert_appended(output, new, expected)
    assert tally.actions["review"] == len(new) // 10
    assert tally.rows == len(new) == sum(tally.statuses.values())
    assert tally.expected_cost == pytest.approx(expected["expected_cost"].mean())
    assert tally.slot_values == pytest.approx(expected.attrs["slot_values"])


@pytest.mark.parametrize(
    "more",
    [
        {"risk": {"tail": 0.2, "weight": 0.1}},
        {"budget": {"use": {"approve": "Amount"}, "max": 90_000}},
    ],
)
@pytest.mark.slow
def test_floors_risk_and_a_budget_hold_over_the_whole_input(policy, new, tmp_path, more):
    actions = policy.costs.statement["actions"] | {"review": {"cost": 900, "min_count": 70}}
    policy = policy.with_costs({"actions": actions, **more})
    expected, output = policy.decide(new), tmp_path / "out.csv"
    tally = streaming.decide_file(policy, in_batches(new, tmp_path / "in.csv"), output)
    assert_appended(output, new, expected)
    assert tally.actions["review"] == 70
    assert tally.budget_price == expected.attrs.get("budget_price")
    parts = streaming.decide_partitions(policy, dd.from_pandas(new, npartitions=3))
    assert_frame_equal(parts.compute(scheduler="sync"), expected, check_dtype=False)


def test_stated_quantiles_share_a_budget_over_the_whole_input(tmp_path):
    middle = np.linspace(5, 50, 300).round(2)
    table = pd.DataFrame(
        {"q_0.1": middle / 2, "q_0.9": middle * 2, "price": np.arange(300) % 7 + 1}
    )
    costs = {
        "quantity": {"under": 4, "over": 1},
        "budget": {"use": "price * quantity", "max": 9000},
    }
    streaming.decide_quantiles(in_batches(table, tmp_path / "in.csv"), costs, tmp_path / "out.csv")
    expected = prudent.decide(prudent.decisions.read_quantiles(table), costs, table)
    assert_appended(tmp_path / "out.csv", table, expected)
    assert 8999 < expected["quantity"] @ table["price"] <= 9000


def test_the_commonest_reason_is_found_among_statuses_that_all_differ():
    tally = streaming.Tally()
    tally.add(pd.DataFrame({"status": ["ok", *(f"x{i} is high; novel row" for i in range(300))]}))
    assert tally.reasons.most_common(1) == [("novel row", 300)]


def test_a_folder_is_one_input(policy, new, tmp_path):
    dd.from_pandas(new, npartitions=4).to_parquet(tmp_path / "folder", write_index=False)
    streaming.decide_file(policy, tmp_path / "folder", tmp_path / "out.parquet")
    assert_appended(tmp_path / "out.parquet", new, policy.decide(new))


def test_a_long_row_group_is_decided_alike(policy, new, tmp_path, monkeypatch):
    monkeypatch.setattr("prudent.data.scan._MAX_PIECE_ROWS", 100)
    streaming.decide_file(policy, in_batches(new, tmp_path / "in.parquet"), tmp_path / "out.csv")
    assert_appended(tmp_path / "out.csv", new, policy.decide(new))


def test_ties_do_not_break_a_limit(policy, new, tmp_path):
    likely = policy.decide(new)["action"] == "review"
    same = pd.concat([new[likely].head(1)] * 305, ignore_index=True)
    tally = streaming.decide_file(policy, in_batches(same, tmp_path / "in.csv"), tmp_path / "o.csv")
    assert tally.actions["review"] == 30


@pytest.mark.slow
def test_stated_and_estimated_base_rates(policy, new, tmp_path):
    source, output = in_batches(new, tmp_path / "in.csv"), tmp_path / "out.csv"
    streaming.decide_file(policy, source, output, base_rate={"bad": 0.05})
    assert_appended(output, new, policy.decide(new, base_rate={"bad": 0.05}))
    with pytest.warns(PrudentWarning, match="base rate"):
        rates = prudent.decisions.estimate_base_rate(
            policy.model.predict_dist(new), calibration=policy.calibration
        ).rates
    with pytest.warns(PrudentWarning, match="base rate"):
        tally = streaming.decide_file(policy, source, output, estimate_base_rate=True)
    with pytest.warns(PrudentWarning, match="base rate"):
        assert streaming.decide_file(policy, source, output, base_rate="estimate") == tally
    assert_appended(output, new, policy.decide(new, base_rate=rates))
    assert f"{rates['bad']:.1%}" in tally.notes[0]


def test_numbers_are_predicted_and_decided(examples, tmp_path):
    table = prudent.read_table(examples / "bikes-new.csv").head(400)
    model = BayesianLinearRegressor().fit(table.drop(columns="bikers"), table["bikers"])
    source, output = in_batches(table, tmp_path / "in.csv"), tmp_path / "out.csv"
    streaming.predict_file(model, source, output, interval=0.5, above=[100])
    assert_appended(output, table, prediction_table(model.predict_dist(table), 0.5, above=[100]))
    actions = {"wait": {"cost": "900 * (outcome > 100)"}, "staff": {"cost": 50, "max_count": 7}}
    for costs in ({"quantity": {"under": 4, "over": 1}}, {"actions": actions}):
        policy = prudent.Policy(model, prudent.Costs(costs))
        streaming.decide_file(policy, source, output)
        assert_appended(output, table, policy.decide(table))


def test_the_verdict_equals_the_one_in_memory(policy, new, tmp_path):
    found = streaming.evaluate_file(policy, in_batches(new, tmp_path / "in.csv"), "status")
    expected = prudent.evaluate(policy, new.drop(columns="Status"), new["Status"])
    assert found.rows == len(new)
    assert found.sentences() == expected.sentences()


def test_a_late_mistake_names_its_line_and_leaves_no_output(policy, new, tmp_path):
    spoilt = new.astype({"Age": float})
    spoilt.loc[400, "Age"] = np.inf
    with pytest.raises(TableError, match="'Age', line 402"):
        streaming.predict_file(policy, in_batches(spoilt, tmp_path / "in.csv"), tmp_path / "o.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_stray_words_are_reported_without_a_flood(policy, new, tmp_path):
    spoilt = new.astype({"Age": object})
    spoilt.loc[::40, "Age"] = "old"
    with pytest.warns(PrudentWarning, match="'Age', line .*: 'old'") as caught:
        streaming.decide_file(policy, in_batches(spoilt, tmp_path / "in.csv"), tmp_path / "o.csv")
    assert len(caught) == 2
    assert "line 2:" in str(caught[0].message)


def test_progress_counts_every_row(policy, new, tmp_path):
    steps, totals = [], []

    def watcher(label, total):
        totals.append(total)
        return nullcontext(steps.append)

    with watched_by(watcher):
        streaming.predict_file(policy, in_batches(new, tmp_path / "in.parquet"), tmp_path / "o.csv")
    assert totals == [sum(steps)] == [len(new)]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(policy, new, tmp_path):
    def peak(copies):
        source = in_batches(pd.concat([new] * copies), tmp_path / "in.parquet", rows=1500)
        tracemalloc.start()
        streaming.predict_file(policy, source, tmp_path / "out.parquet", n_jobs=1)
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    assert peak(60) < 1.5 * peak(12)


def test_dask_partitions(policy, new):
    parts = dd.from_pandas(new, npartitions=5)
    parts, rows = parts[parts["Amount"] > 800], new[new["Amount"] > 800]
    assert not len(parts.partitions[0])
    decided = streaming.decide_partitions(policy, parts).compute(scheduler="sync")
    assert_frame_equal(decided, policy.decide(rows), check_dtype=False)
    predicted = streaming.predict_partitions(policy, parts).compute(scheduler="sync")
    assert_frame_equal(predicted, decided[predicted.columns])


@pytest.mark.filterwarnings("ignore:Column 'y' has percent")
@pytest.mark.parametrize(
    ("low", "high"), [("1", "1,000"), ("5%", "10%"), ("$5", "$10"), ("1.0", "1000.0")]
)
def test_classes_written_as_numbers_are_evaluated_as_they_were_fitted(tmp_path, low, high):
    x = np.linspace(-2, 2, 80)
    y = np.where(x + np.cos(40 * x) > 0, high, low)
    pd.DataFrame({"x": x, "y": [*y[:-1], "n/a"]}).to_csv(tmp_path / "in.csv", index=False)
    rows = prudent.read_table(tmp_path / "in.csv").dropna()
    labels = rows["y"].map("{:g}".format)
    model = LogisticClassifier().fit(rows[["x"]], labels)
    found = streaming.evaluate_file(model, tmp_path / "in.csv", "y")
    assert found.sentences()[0] == prudent.evaluate(model, rows[["x"]], labels).sentences()[0]
