import datetime
import gzip
import io
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from prudent import read_table
from prudent.errors import PrudentWarning, TableError
from prudent.tables import Column, Reading, Schema, Source

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "city,amount,rate\nZürich,1200,0.5\nKöln,800,\nSão Paulo,12500,-1.25\n"
VALUES = {
    "city": ["Zürich", "Köln", "São Paulo"],
    "amount": [1200, 800, 12500],
    "rate": [0.5, None, -1.25],
}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN + ",,\n  \n",
        CLEAN + CLEAN.splitlines()[0],
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("800,", "800,#N/A"),
        CLEAN.replace("ü", "u\u0308"),
        "city;amount;rate\nZürich;1.200 €;0,5\nKöln;800 €;-\nSão Paulo;12.500 €;−1,25\n",
        'city,amount,rate\n"Zürich","$1,200",.5\nKöln,$800,null\nSão Paulo,"$12,500",(1.25)\n',
    ],
)
def test_ways_of_saving_give_the_clean_table(read, text):
    assert read(text) == VALUES


@pytest.mark.parametrize("title", ["Sales\n", "Sales, 2024\nby city\n\n", "Sales;;\n;;\n"])
def test_a_title_is_skipped_with_a_note(read, title):
    body = "a;b;c\n" + "1,5;2,5;3,5\n" * 9
    with pytest.warns(PrudentWarning, match="taken as the header.*--skip"):
        found = read(title + body)
    assert found == read(title + body, skip=title.count("\n"))
    assert found == {"a": [1.5] * 9, "b": [2.5] * 9, "c": [3.5] * 9}


def test_a_title_as_wide_as_the_table_is_pointed_out(read):
    text = "Sales, 2024\na,b\n1,2\n3,4\n5,6\n"
    with pytest.warns(PrudentWarning, match="line 2") as caught:
        read(text)
    assert "--skip 1" in str(caught[0].message)
    assert read(text, skip=1) == {"a": [1, 3, 5], "b": [2, 4, 6]}


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("inner", ",;|")
def test_cells_may_hold_more_of_another_separator(read, separator, inner):
    cell = inner.join("wxyz")
    written = f'"{cell}"' if inner == separator else cell
    found = read(f"n{separator}tags\n" + f"1{separator}{written}\n" * 3)
    assert found == {"n": [1] * 3, "tags": [cell] * 3}


def test_a_doubtful_separator_is_refused_until_stated(read):
    text = "Weight, kg;Height, m\n70,5;1,8\n81,5;1,9\n"
    with pytest.raises(TableError, match=r"line 1: .*--separator"):
        read(text)
    expected = {"Weight, kg": [70.5, 81.5], "Height, m": [1.8, 1.9]}
    assert read(text, separator=";") == read(text, decimal=",") == expected
    assert read("a,b\tc\n1,5\t2\n", separator="tab") == {"a,b": [1.5], "c": [2]}


@pytest.mark.parametrize(
    ("written", "cell"),
    [(r'"a \"b\" c\\d"', r'a "b" c\d'), ('"C:\\"', "C:\\"), ("'tis", "'tis"), ("#1", "#1")],
)
def test_only_what_is_quoting_is_taken_for_it(read, written, cell):
    assert read(f'a,b\n{written},1\n"x",2\n') == {"a": [cell, "x"], "b": [1, 2]}


def test_pounds_are_not_taken_for_a_letter(saved):
    with pytest.warns(PrudentWarning, match="--encoding"):
        assert read_table(saved("a,b\n£1.5,x\n£2,y\n", encoding="cp1252"))["a"].tolist() == [1.5, 2]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_encodings(saved, encoding):
    assert read_table(saved(CLEAN, encoding=encoding))["city"].tolist() == VALUES["city"]


def test_a_code_page_is_guessed_aloud_or_stated(saved):
    with pytest.warns(PrudentWarning, match="cp1252.*--encoding"):
        assert read_table(saved(CLEAN, encoding="cp1252"))["city"].tolist() == VALUES["city"]
    with pytest.raises(TableError, match="--encoding"):
        read_table(saved(CLEAN, encoding="cp1252"), encoding="utf-8")
    path = saved("city\nŁódź\n", encoding="cp1250")
    assert read_table(path, encoding="cp1250")["city"].tolist() == ["Łódź"]


def test_control_characters_do_not_make_a_file_binary(read, tmp_path):
    assert read("a,b\n" + "it\x1as,1\n" * 9)["a"] == ["it\x1as"] * 9
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    with pytest.raises(TableError, match="is not Parquet, a workbook or utf-8 text"):
        read_table(tmp_path / "picture")


def test_a_late_decimal(read):
    assert read("x,y\n" + "3,a\n" * 30_000 + "2.5,a\n")["x"][-2:] == [3, 2.5]


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Amount;Rate\n1.000;0,5\n12.500;1,25\n", [1000, 12500]),
        ("Amount;Rate\n1.000;0.5\n12.500;1.25\n", [1, 12.5]),
        ("Amount;n\n1.250;1\n800;2\n", [1250, 800]),
        ("Amount;n\n1,125;1\n8000;2\n", [1.125, 8000]),
        ("Amount;n\n1.250;1\n1.250.000;2\n", [1250, 1250000]),
        ("Amount,n\n1.125,1\n3.250,2\n", [1.125, 3.25]),
        ('Amount,n\n"12,34,567",1\n1e3,2\n', [1234567, 1000]),
    ],
)
def test_the_rest_of_the_file_settles_a_mark(read, text, amounts):
    assert read(text)["Amount"] == amounts


@pytest.mark.parametrize(
    "text",
    ["a\n1.000\n12.500\n", "n;a\n1;1.125\n2;3.250\n", 'n,a\n1,"1,125"\n', "n,a\n1,1.250\n2,800\n"],
)
def test_a_doubtful_mark_is_refused_until_stated(read, text):
    with pytest.raises(TableError, match=r"Column 'a', line 2: .*--decimal"):
        read(text)
    one, other = sorted(read(text, decimal=mark)["a"][0] for mark in ".,")
    assert other == 1000 * one


def test_a_cell_against_the_mark_is_refused(read):
    with pytest.raises(TableError, match=r"'a', line 5: '2\.5'.*--decimal"):
        read("a;b\n1,5;x\n\n3,5;x\n2.5;x\n")


def test_one_column_with_decimal_commas(read):
    assert read("a\n1,5\n2,5\n", decimal=",") == {"a": [1.5, 2.5]}
    with pytest.raises(TableError, match="line 2 has 2 cells"):
        read("a\n1,5\n2,5\n")


def test_percentages_are_fractions(read):
    with pytest.warns(PrudentWarning, match="12% is read as 0.12"):
        assert read("a;b\n7%;1\n12,3 %;2\n")["a"] == [0.07, 0.123]


def test_a_stray_word_is_a_gap_with_a_warning(read):
    with pytest.warns(PrudentWarning, match="'a', line 3: 'ask Bob' is not a number"):
        assert read("a,b\n1,x\nask Bob,x\n3,x\n")["a"] == [1, None, 3]


def test_words_that_make_numbers_into_categories_are_pointed_out(read):
    with pytest.warns(PrudentWarning, match="'a', line 8: '<5' .* taken as categories"):
        found = read("a,b\n" + "".join(f"{cell},x\n" for cell in [*range(6, 12), "<5", "<5"]))
    assert found["a"][-3:] == ["11", "<5", "<5"]


def test_years_of_two_digits(read):
    text = "d,n\n24-01-31,1\n,2\n"
    with pytest.raises(TableError, match=r"'d', line 2: .*year first or last.*--date-format"):
        read(text)
    assert read(text, date_format="%y-%m-%d")["d"] == [datetime.datetime(2024, 1, 31), None]
    assert read("d,n\n31-01-99,1\n")["d"] == [datetime.datetime(1999, 1, 31)]
    with pytest.warns(PrudentWarning, match="line 2: '31/01/55' is taken to be after 2029"):
        read("d,n\n31/01/55,1\n")


def test_a_later_batch_cannot_overturn_the_order_of_earlier_ones(saved):
    source = Source(saved("d,n\n" + "01/02/2024,1\n" * 20 + "01/31/2024,1\n"))
    source.batch_rows = 1
    with pytest.raises(TableError, match=r"line 22: .*--date-format"):
        list(source.batches(Schema((Column("d", "date", date_format="%d/%m/%Y"),))))


def test_the_order_of_day_and_month(read, saved):
    doubtful, february = "d,n\n01/02/2024,1\n", [datetime.datetime(2024, 2, 1)]
    with pytest.raises(TableError, match=r"'d', line 2: '01/02/2024'.*--date-format"):
        read(doubtful)
    assert read(doubtful, date_format="%d/%m/%Y")["d"] == february
    assert read("d,e\n01/02/2024,31/01/2024\n")["d"] == february
    assert read("d,n\n01.02.2024,1\n")["d"] == february
    assert read("d,n\n20240201,1\n", date_format="%Y%m%d")["d"] == february
    schema = Schema.learn(read_table(saved("d,n\n31/01/2024,1\n")).drop(columns="n"))
    for cell in ("01/02/2024", "1/2/24", "2024-02-01", "45323", "20240201"):
        assert read(f"d,n\n{cell},1\n", schema)["d"] == february
    assert read("d,n\n02/01/2024,1\n02/29/2024,1\n", schema)["d"][:1] == february
    with pytest.raises(TableError, match="line 4"):
        read("d,n\n31/01/2024,1\n30/01/2024,1\n01/31/2024,1\n")


def test_a_schema_types_the_file_as_at_fit(read):
    schema = Schema(
        (Column("Code", "category", ("1", "2", "x")), Column("ok", "category", ("yes",)))
    )
    found = read(" CODE ,ok,id,day\n1, Yes ,007,01/02/2024\n3,yes,1E5,\n", schema, ignore=["id"])
    assert found == {
        "Code": ["1", "3"],
        "ok": ["yes", "yes"],
        "id": ["007", "1E5"],
        "day": ["01/02/2024", ""],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b\n", "header but no rows"),
        ("a,b,a \n1,2,3\n", "Columns 1 and 3 share the name 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3: a quotation mark"),
        ('{"a": 1}\n{"a": \n', "line 2 is not a whole JSON object"),
        ('{"a": "\\ud800"}\n', "line 1 is not a whole JSON object"),
        ("PK\x03\x04 cut", "as a workbook"),
        ("PAR1\x15 cut", "as Parquet"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_odd_rows_are_pointed_out(read):
    with pytest.warns(PrudentWarning, match="line 3.*fewer cells"):
        assert read("a;b;c\n1;2;3\n4;5\n6;7;8\n")["c"] == [3, None, 8]
    with pytest.warns(PrudentWarning, match="line 4 starts with 'Total'"):
        read("id,n\na,1\nb,2\nTotal,3\n")
    with pytest.warns(PrudentWarning, match="looks like data"):
        read("5.1,3.5,setosa\n4.9,3.0,setosa\n")


def test_a_row_of_units_is_pointed_out(read):
    with pytest.warns(PrudentWarning) as caught:
        read("town,amount,rate\n,$,-\n" + "a,1,2\nb,3,\n" * 3)
    assert "line 2 has words" in str(caught[0].message)
    assert "if it holds units, remove it" in str(caught[0].message)


def test_numbers_that_may_be_a_spreadsheets_dates_are_pointed_out(read):
    text = "a,b\n" + "".join(f"{45000 + 7 * i},x\n" for i in range(30))
    with pytest.warns(PrudentWarning, match="45000 and the rest could be a spreadsheet's dates"):
        read(text)
    assert read(text + "52000,x\n")["a"][-1] == 52000


def test_a_final_point_makes_no_new_category(read):
    with pytest.warns(PrudentWarning, match="a final point"):
        assert read("a,n\ngood,1\ngood.,1\ngood,1\n")["a"] == ["good"] * 3


def test_a_name_is_never_a_pattern_or_a_query(saved, tmp_path):
    saved("a,b\n9,9\n", "x1.csv")
    for name in ("x[1].csv", "x'); --.csv", "~$x.csv"):
        assert read_table(saved('"a""; drop",b\n1,2\n', name)).to_dict("list") == {
            'a"; drop': [1],
            "b": [2],
        }
    with pytest.raises(TableError, match="no file"):
        read_table(tmp_path / "x*.csv")


def test_gzip_and_standard_input(tmp_path, saved, monkeypatch):
    clean, packed = read_table(saved(CLEAN)), gzip.compress(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert_frame_equal(read_table("-"), clean)
    (tmp_path / "cut.csv.gz").write_bytes(packed[:-12])
    with pytest.raises(TableError, match="cut short"):
        read_table(tmp_path / "cut.csv.gz")


def test_json_lines(read, saved):
    with pytest.raises(TableError, match="is empty"):
        read_table(saved("{}\n", "table.jsonl"))
    found = read('{"n": 1, "c": "007"}\n\n{"c": "x", "n": "2.5"}\n{"n": null, "late": true}\n')
    assert found == {"n": [1, 2.5, None], "c": ["007", "x", None], "late": [None, None, True]}


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Old").write_column("A1", ["a", 1])
        book.worksheets()[0].write_column("B1", ["b", 2])
        sheet = book.add_worksheet("New")
        sheet.write("B2", "Report")
        sheet.write_row("B4", ["n", "code", "day"])
        sheet.write_row("B5", [1.125, 1])
        sheet.write("D5", datetime.date(2024, 2, 1), book.add_format({"num_format": "d/m/yy"}))
        sheet.write_row("B7", ["2,5", "x", "2024-03-01"])
        sheet.write_formula("B8", "=1/0", value="#DIV/0!")
        sheet.write("C8", "y")
    with pytest.raises(TableError, match=r"'Old', 'New'.*--sheet"):
        read_table(tmp_path / "book.xlsx")
    with pytest.raises(TableError, match="Did you mean 'New'"):
        read_table(tmp_path / "book.xlsx", sheet="Neww")
    with pytest.warns(PrudentWarning, match="line 4 is taken as the header"):
        frame = Source(tmp_path / "book.xlsx", Reading(sheet="new")).read().frame
    assert frame.index.tolist() == [5, 7, 8]
    np.testing.assert_array_equal(frame["n"], [1.125, 2.5, np.nan])
    assert frame["code"].tolist() == ["1", "x", "y"]
    assert frame["day"].dt.month.tolist()[:2] == [2, 3]


@pytest.fixture
def read_sheet(tmp_path):
    """Reads a workbook after a function has filled its sheet below the header a, b."""

    def columns(fill, **settings):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", settings) as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["a", "b"])
            sheet.write_column("B2", [1, 2])
            fill(sheet, book.add_format({"num_format": "d/m/yy"}))
        return read_table(tmp_path / "book.xlsx")["a"].tolist()

    return columns


def test_a_merged_cell_speaks_for_all_its_rows(read_sheet):
    assert read_sheet(lambda sheet, _: sheet.merge_range("A2:A3", "north")) == ["north"] * 2


def test_a_workbook_may_count_days_from_1904(read_sheet):
    days = [datetime.datetime(2024, 1, 31), datetime.datetime(2024, 2, 1, 12)]
    assert (
        read_sheet(lambda sheet, day: sheet.write_column("A2", days, day), date_1904=True) == days
    )


def test_a_date_out_of_all_range_is_refused(read_sheet):
    with pytest.raises(TableError, match="as a workbook"):
        read_sheet(lambda sheet, day: sheet.write("A2", -1e15, day))


def test_text_in_a_workbook_need_not_have_a_decimal_point(read_sheet):
    with pytest.raises(TableError, match=r"'a', line 2: .*--decimal"):
        read_sheet(lambda sheet, _: sheet.write_column("A2", ["1.000", "12.500"]))


def test_a_folder_of_parquet(tmp_path):
    for year, part, x in [(2024, 10, [3.5]), (2024, 9, [2]), (2023, 0, [0, 1])]:
        (folder := tmp_path / f"year={year}").mkdir(exist_ok=True)
        pd.DataFrame({"x": x}, index=np.array(x) + 7).to_parquet(folder / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    found = read_table(tmp_path).to_dict("list")
    assert found == {"x": [0, 1, 2, 3.5], "year": [2023, 2023, 2024, 2024]}
    pd.DataFrame({"z": [1]}).to_parquet(tmp_path / "year=2024" / "odd.parquet")
    with pytest.raises(TableError, match="same columns"):
        read_table(tmp_path)


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_batches_add_up_to_the_whole(saved, rows):
    lines = [f'{i},5;"a;""b""\nline {i % 3}";5" pipe\r\n' for i in range(40)]
    source = Source(saved("n;note;size\r\n" + "".join(lines)))
    whole = source.read()
    source.batch_rows = rows
    batches = list(source.batches(Schema.learn(whole.frame)))
    assert len(batches) > 3
    assert_frame_equal(pd.concat(batch.frame for batch in batches), whole.frame)
    assert whole.cells.iloc[4].tolist() == ["4,5", 'a;"b"\nline 1', '5" pipe']


@given(
    st.one_of(st.binary(max_size=40), st.text('ab1.,;"\n\r\t {}\0é', max_size=40).map(str.encode))
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_bytes_give_a_table_or_a_table_error(tmp_path, content):
    (tmp_path / "any").write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PrudentWarning)
        try:
            frame = read_table(tmp_path / "any")
        except TableError:
            return
    assert len(frame) > 0
    assert frame.columns.is_unique
