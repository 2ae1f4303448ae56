"""Tables as other programs really save them."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from prudent import read_table, write_table
from prudent.cli import main
from prudent.errors import PrudentWarning, TableError
from prudent.tables import Column, Schema, Source
from prudent.tables.column import LabelColumn
from prudent.tables.writing import appending


def part(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"a": values}).to_parquet(path)


@pytest.mark.parametrize("mark", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/x"])
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, mark):
    part(tmp_path / "lake" / "year=2024" / "0.parquet", 1)
    (tmp_path / "lake" / mark).parent.mkdir()
    (tmp_path / "lake" / mark).touch()
    for folder in (tmp_path, tmp_path / "lake", tmp_path / "lake" / "year=2024"):
        with pytest.raises(TableError, match="rows that were deleted"):
            read_table(folder)


def test_files_with_no_ending_and_linked_folders_are_read(tmp_path):
    table = tmp_path / "table"
    part(table / "year=1" / "0.parquet", 1, 2)
    part(table / "year=1" / "0.parquet.bak", 1, 2)
    part(table / "year=2" / "000000_0", 3, 4)
    part(tmp_path / "archive" / "0.parquet", 5, 6)
    (table / "year=3").symlink_to(tmp_path / "archive")
    (table / "README").write_text("Sales")
    assert read_table(table).to_dict("list") == {"a": [*range(1, 7)], "year": [1, 1, 2, 2, 3, 3]}
    (table / "latest").symlink_to(table / "year=2")
    with pytest.raises(TableError, match="read twice"):
        read_table(table)


def test_periods_and_a_named_range_index_are_read(tmp_path):
    periods = {code: pd.period_range("2024-01-01", periods=5, freq=code) for code in "MQD"}
    frame = pd.DataFrame(periods, pd.RangeIndex(100, 110, 2, name="id"))
    frame.iloc[3, 0] = pd.NaT
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    source = Source(tmp_path / "t.parquet")
    source.batch_rows = 2
    found = source.read()
    assert found.frame["id"].tolist() == [100, 102, 104, 106, 108]
    assert found.cells["M"].tolist() == ["2024-01", "2024-02", "2024-03", pd.NA, "2024-05"]
    assert found.cells["Q"].iloc[1] == "2024Q2"
    assert Schema.learn(found.frame) == Schema.learn(frame.reset_index())


@pytest.mark.parametrize("stored", [0, ""])
def test_formulas_that_were_never_worked_out_are_refused(tmp_path, stored):
    for name, results in ("blank", [stored, stored]), ("worked", [0, 4]):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["a", "twice"])
            for row, result in enumerate(results):
                sheet.write(row + 1, 0, 2 * row)
                sheet.write_formula(row + 1, 1, f"=2*A{row + 2}", None, result)
    with pytest.raises(TableError, match=r"B2, have never been worked out"):
        read_table(tmp_path / "blank.xlsx")
    assert read_table(tmp_path / "worked.xlsx")["twice"].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "Москва Казань Самара"),
        ("cp949", "서울 부산 대구"),
        ("cp1253", "Αθήνα Πάτρα Βόλος"),
        ("big5", "台北 高雄 臺中"),
        ("cp932", "東京 大阪 なごや"),
        ("cp1250", "Łódź Białystok Gdańsk Częstochowa"),
        ("cp1250", "Plzeň Přerov Děčín Třebíč"),
        ("cp1254", "İstanbul Eskişehir Muğla Diyarbakır"),
        ("cp1252", "Zürich Malmö Tromsø Århus"),
        ("cp1252", "café thé “É” Málaga"),
    ],
)
def test_other_scripts_are_read_among_english_and_numbers(saved, encoding, words):
    rows = [f"{word},2024-01-31,an open order of the usual kind,1234.5\n" for word in words.split()]
    with pytest.warns(PrudentWarning, match="--encoding"):
        table = read_table(saved("city,day,state,sum\n" + "".join(rows * 9), encoding=encoding))
    assert table["city"].tolist() == words.split() * 9


def test_an_encoding_that_stays_in_doubt_is_named_with_its_rivals(saved):
    with pytest.warns(PrudentWarning, match="read as cp1252, though it could be "):
        read_table(saved("a,b\n£5,x\n£2,y\n", encoding="cp1252"))


@pytest.mark.filterwarnings("ignore:.*leading '")
def test_cells_marked_against_spreadsheets_read_back(tmp_path):
    frame = pd.DataFrame({"@offer": ["-10% off", "=x", "'tis"]})
    write_table(frame, path := tmp_path / "log.csv")
    for options in ({}, {"ignore": ["@offer"]}):
        assert read_table(path, **options).to_dict("list") == frame.to_dict("list")
    source = Source(path)
    with appending(source, tmp_path / "again.csv", verbatim=True) as writer:
        writer.write(next(source.chunks()), pd.DataFrame(index=range(3)))
    assert (tmp_path / "again.csv").read_text() == path.read_text()
    learnt_marked = Schema((Column("@offer", "category", ("'-10% off",)),))
    assert read_table(path, learnt_marked)["@offer"][0] == "'-10% off"


def test_a_web_page_that_is_named_as_a_workbook_is_refused(tmp_path):
    pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_html(tmp_path / "report.xls")
    with pytest.raises(TableError, match="web page"):
        read_table(tmp_path / "report.xls")


def test_an_ordered_category_keeps_its_order_through_parquet(tmp_path):
    levels = ["low", "mid", "high", "unused"]
    grades = pd.Categorical(["high", None, "low", "mid"], levels, ordered=True)
    pd.DataFrame({"grade": grades}).to_parquet(path := tmp_path / "t.parquet", row_group_size=1)
    pd.testing.assert_extension_array_equal(read_table(path)["grade"].array, grades)
    plain = Schema((Column("grade", "category", ("high", "low", "mid")),))
    assert read_table(path, plain)["grade"].dropna().tolist() == ["high", "low", "mid"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")
def test_an_action_like_a_formula_is_learnt_from_our_own_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400), "y": rng.choice(["stays", "goes"], 400)})
    rows.to_csv("old.csv", index=False)
    rows[["x"]].to_csv("new.csv", index=False)
    (tmp_path / "c.toml").write_text(
        '[actions.none]\ncost = { stays = 0, goes = 10 }\n[actions."-10% off"]\n'
        "cost = { stays = 2, goes = 8 }\n"
    )
    quick = "--target y --costs c.toml --model linear --jobs 1 -o m"
    assert main(f"fit old.csv {quick}".split()) == 0
    assert main(["decide", "m", "new.csv", "--explore", "0.5", "--seed", "0", "-o", "log.csv"]) == 0
    log = pd.read_csv("log.csv")
    assert set(log["action"]) == {"none", "'-10% off"}
    helped = (log["action"] != "none") & (rng.random(400) < 0.9)
    log.assign(y=rows["y"].mask(helped, "stays")).to_csv("log.csv", index=False)
    assert main(f"fit log.csv --action action --propensity propensity {quick}".split()) == 0
    assert main(["decide", "m", "new.csv", "-o", "decided.csv"]) == 0
    assert (read_table("decided.csv")["action"] == "-10% off").mean() > 0.9


def test_a_long_column_of_labels_follows_the_stated_decimal_mark(saved):
    schema = Schema((LabelColumn("size", "category", ("1", "1000")),))
    table = read_table(saved("size;x\n" + "1.000;a\n1;b\n" * 1500), schema, decimal=",")
    assert table["size"].tolist() == ["1000", "1"] * 1500
