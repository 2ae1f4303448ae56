"""The habits of Parquet, workbooks and other libraries' frames."""

import io
import sys
import tempfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from prudent import read_table, write_table
from prudent.errors import PrudentError, TableError
from prudent.tables import Schema
from prudent.tables.frames import as_frame, has_names

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def through_parquet(tmp_path):
    def read(column):
        pq.write_table(pa.table({"a": column}), tmp_path / "a.parquet")
        return read_table(tmp_path / "a.parquet")

    return read


def test_text_stored_as_binary(through_parquet):
    cities = [b"Paris", "Köln".encode()]
    assert through_parquet(cities)["a"].tolist() == ["Paris", "Köln"]
    assert through_parquet(cities * 100 + [b"K\xf6ln"])["a"].iloc[-1] == "K\\xf6ln"
    assert Schema.learn({"a": cities}).columns[0].levels == ("Köln", "Paris")


@pytest.mark.parametrize(
    "codes",
    [
        [Decimal(10**19 + 1), Decimal(10**19 + 2), None],
        [Decimal(f"{10**19 + 1}.00"), Decimal(f"{10**19 + 2}.00"), None],
        [10**18 + 1, 10**18 + 2, None],
    ],
)
def test_long_whole_numbers_stay_apart(through_parquet, tmp_path, codes):
    assert through_parquet(codes)["a"].tolist()[:2] == list(map(str, codes[:2]))
    write_table({"a": pd.Series(codes, dtype=object)}, tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx")["a"].nunique() == 2


def test_folders_keep_their_codes(tmp_path):
    for code in ("007", "7", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / f"zip={code}" / "town=New%20York").mkdir(parents=True)
        write_table({"x": [1]}, folder / "part.parquet")
    found = read_table(tmp_path)
    assert found["zip"].fillna("gap").tolist() == ["007", "7", "gap"]
    assert set(found["town"]) == {"New York"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no colon in a name")
def test_a_name_is_never_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table({"x": [1]}, "run:1.parquet")
    assert read_table("run:1.parquet")["x"].tolist() == [1]


@pytest.fixture
def read_sheet(tmp_path):
    def read(fill):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["a", 1, 2])
            sheet.write_column("B1", ["b", 3, 4])
            fill(sheet, book.add_format({"bold": True}))
        return read_table(tmp_path / "book.xlsx")

    return read


@pytest.mark.parametrize("cell", ["XFD1048576", "L1048576", "XFD5000"])
@pytest.mark.slow
def test_a_cell_far_from_the_table_is_named(read_sheet, cell):
    with pytest.raises(TableError, match=f"as far as {cell}. Delete the stray cell"):
        read_sheet(lambda sheet, _: sheet.write(cell, " "))


def test_a_far_format_or_a_nearer_space_does_no_harm(read_sheet):
    assert read_sheet(lambda sheet, bold: sheet.write_blank("XFD1048576", "", bold)).shape == (2, 2)
    assert read_sheet(lambda sheet, _: sheet.write("A100000", " ")).shape == (2, 2)


def test_a_table_away_from_the_corner_keeps_its_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("C3", ["a", "b"])
        sheet.merge_range("C4:C5", "north")
        sheet.write_column("D4", [1, 2])
    assert read_table(tmp_path / "book.xlsx").to_dict("list") == {"a": ["north"] * 2, "b": [1, 2]}


def test_an_error_of_a_dynamic_array_is_a_gap(read_sheet):
    def fill(sheet, _):
        sheet.write_formula("A2", "=B2:B3", value="#N/A")
        write = sheet._xml_formula_element
        sheet._xml_formula_element = lambda formula, _, marks: write(formula, "#SPILL!", marks)

    np.testing.assert_array_equal(read_sheet(fill)["a"], [np.nan, 2])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")
@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet", "xlsx", None])
def test_a_size_limit_is_named_and_leaves_nothing_behind(tmp_path, monkeypatch, ending):
    import resource

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n" * 2**20)))
    table = {"x": np.random.default_rng(0).random(200_000)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(PrudentError, match=r"writ.*File too large"):
            write_table(table, tmp_path / f"out.{ending}") if ending else read_table("-")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_refused_workbook_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(TableError, match="32,767"):
        write_table({"a": ["x", "x" * 40_000]}, tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "row",
    [
        pa.record_batch({"b": [2.0], "a": [1.0]}),
        {"b": [2.0], "a": [1.0]},
        {"b": 2.0, "a": 1.0},
        [{"b": 2.0, "a": 1.0}],
        pd.Series({"b": 2.0, "a": 1.0}),
        pd.DataFrame({"b": [2.0], "a": [1.0], "c": ["x"]}, ["Ann"]).loc["Ann"],
        np.array([(2.0, 1.0)], [("b", float), ("a", float)]),
    ],
)
def test_other_frames_are_matched_by_name(row):
    assert has_names(row)
    assert Schema.learn({"a": [0], "b": [0]}).arrays(row) == {"a": 1, "b": 2}


def test_a_named_series_is_a_column_unless_rows_are_expected():
    series = pd.Series({"Ann": 1, "Bo": 2}, name="age")
    assert as_frame(series).shape == (2, 1)
    assert as_frame(series, rows=True).shape == (1, 2)
    with pytest.raises(TableError, match="a list of one length"):
        as_frame({"a": [1, 2], "b": [1]})


def test_an_open_document_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = f"<table:table-row>{cell * 2}</table:table-row>"
    sheet = f'<table:table table:name="S">{(row * 3).format(*"ab1x2y")}</table:table>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")
    assert read_table(tmp_path / "a.ods").to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}
