"""However the same rows are saved, a fitted model gives them the same answers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import prudent
from prudent import streaming
from prudent.errors import PrudentWarning, TableError


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Amount": rng.integers(5, 300, 300) * 50,
            "Rate": rng.integers(1, 40, 300) / 4,
            "Records": rng.choice(["yes", "no", None], 300),
            "Town": rng.choice(["Köln", "Zürich"], 300),
            "Opened": np.datetime64("2023-01-01", "us") + rng.integers(0, 400, 300).astype("m8[D]"),
        }
    )
    risk = table["Amount"] / 4000 + table["Rate"] / 3 + 2 * (table["Records"] == "yes")
    return table.assign(Status=np.where(risk + rng.logistic(size=300) > 4, "bad", "good"))


@pytest.fixture(scope="module")
def rows(table):
    return table.drop(columns="Status")


@pytest.fixture(scope="module")
def policy(table, rows):
    actions = {
        "approve": {"cost": {"good": 0, "bad": "0.6 * Amount"}},
        "decline": {"cost": {"good": "0.15 * Amount", "bad": 0}},
    }
    model = prudent.Classifier(members=["linear"]).fit(rows, table["Status"])
    return prudent.Policy(model, prudent.Costs({"actions": actions}))


@pytest.fixture(scope="module")
def european(rows):
    return pd.DataFrame(
        {
            "TOWN ": rows["Town"].str.upper(),
            "amount": [f"{value:,} €".replace(",", ".") for value in rows["Amount"]],
            "Rate": [str(value).replace(".", ",") for value in rows["Rate"]],
            "Records": rows["Records"].str.title().fillna("#NV"),
            "Opened": rows["Opened"].dt.strftime("%d.%m.%Y"),
        }
    )


def test_a_european_export(policy, rows, european, saved, tmp_path):
    text = "Anträge 2024;;;;\r\n;;;;\r\n" + european.to_csv(sep=";", index=False)
    with pytest.warns(PrudentWarning, match="1252|taken as the header"):
        streaming.decide_file(policy, saved(text, encoding="cp1252"), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",", dtype={"Rate": str})
    expected = policy.decide(rows)
    assert_frame_equal(written[european.columns], european, check_dtype=False)
    assert_frame_equal(written[expected.columns], expected, check_dtype=False, rtol=1e-12)


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "jsonl", "parquet", "xlsx"])
def test_every_format(policy, rows, european, tmp_path, ending):
    for table in (rows, european):
        prudent.write_table(table, path := tmp_path / f"rows.{ending}")
        found = policy.decide(prudent.read_table(path, policy.model.schema_))
        assert_frame_equal(found, policy.decide(rows), check_exact=True)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_frames(policy, rows, convert):
    assert_frame_equal(policy.decide(convert(rows)), policy.decide(rows), check_exact=True)


def chances(policy, rows, records):
    cells = pd.Series([records] * len(rows), dtype=object)
    return policy.model.predict_proba(rows.assign(Records=cells))


@pytest.mark.parametrize("spelling", ["Yes", " yes "])
def test_category_spelling(policy, rows, spelling):
    assert_array_equal(chances(policy, rows, spelling), chances(policy, rows, "yes"))
    assert (chances(policy, rows, spelling) != chances(policy, rows, "maybe")).all()


@pytest.mark.parametrize("gap", [pd.NA, np.nan])
def test_kinds_of_gap(policy, rows, gap):
    assert_array_equal(chances(policy, rows, gap), chances(policy, rows, None))


def test_column_order(policy, rows):
    predict = policy.model.predict_proba
    assert_array_equal(predict(rows[rows.columns[::-1]]), predict(rows))
    assert_array_equal(predict(rows.assign(Other=1)), predict(rows))
    with pytest.raises(TableError, match="lacks the column 'Amount'"):
        predict(rows.drop(columns="Amount"))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_identifiers_are_written_back_as_typed(policy, rows, tmp_path, ending):
    prudent.write_table(rows[:2].assign(id=["007", "1E5"]), tmp_path / "in.csv")
    streaming.decide_file(policy, tmp_path / "in.csv", output := tmp_path / f"out.{ending}")
    assert prudent.read_table(output, ignore=["id"])["id"].tolist() == ["007", "1E5"]
