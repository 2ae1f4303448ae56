"""Totals and footnotes are pointed out, and no row of data is lost."""

import pandas as pd
import pytest
import xlsxwriter

from prudent import read_table, write_table
from prudent.errors import PrudentWarning
from prudent.tables import Source

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = [12.5, 7, 30, 4.25, 9, 11]
TABLE = "shop,amount,rate\n" + "".join(f"s{i},{a},0.5\n" for i, a in enumerate(AMOUNTS))


def warned(function, *arguments):
    with pytest.warns(PrudentWarning) as caught:
        result = function(*arguments)
    return result, "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("note", ["", "\nSource: the tills\n", "Mean,12.3,0.5\n"])
@pytest.mark.parametrize("label", ["Total", "Grand total:", "", "All shops"])
@pytest.mark.parametrize("european", [False, True])
def test_a_row_of_totals_is_pointed_out(read, label, note, european):
    text = f"{TABLE}{label},73.75,\n{note}"
    found, messages = warned(read, text.translate({44: ";", 46: ","}) if european else text)
    assert "line 8" in messages
    assert "If it holds totals" in messages
    assert found["amount"][:7] == [*AMOUNTS, 73.75]


def test_a_subtotal_is_pointed_out(read):
    assert "line 3 starts with 'Subtotal'" in warned(read, "a,b\nx,1\nSubtotal,1\ny,2\n")[1]


@pytest.mark.parametrize("rows", [40, 1000])
def test_a_total_is_the_sum_of_every_batch(saved, rows):
    def count(last):
        source = Source(saved("id,n\n" + "a,3\n" * 700 + f",{last}\n"))
        source.batch_rows = rows
        return sum(map(len, source.chunks()))

    assert "line 702 has the sum" in warned(count, 2100)[1]
    assert count(3 * 199) == count(5000) == 701


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize(
    "note", ["Source: tills\n", "* provisional,,\nAll in euros\n", "Figures are before tax,,\n"]
)
def test_a_footnote_is_left_out(saved, note, rows):
    source = Source(saved(TABLE + note))
    source.batch_rows = rows
    found, messages = warned(lambda: source.read().frame)
    assert found["amount"].tolist() == AMOUNTS
    assert "line 8" in messages
    assert "footnote" in messages
    assert "fewer cells" not in messages


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "s9,,\n",
        TABLE + "Note: this is in the middle,,\ns9,1,1\n",
        "name,n\nAnn Lee,1\nBo Wu,2\nMary Jo King,\n",
        "text,label\nfine,a\ngood,\nok,b\nnot at all what I wanted,\n",
    ],
)
def test_a_row_with_one_cell_is_still_a_row(saved, text):
    source = Source(saved(text))
    source.batch_rows = 1
    assert sum(map(len, source.chunks())) == text.count("\n") - 1


def test_a_footnote_may_hold_a_comma(read):
    found, messages = warned(read, "a,b,c,d\nx,1,2,3\nSource: tills, 2024\n")
    assert found["a"] == ["x"]
    assert "footnote" in messages


def test_a_sheet_has_them_too(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["year", *range(2000, 2006), None, "Source: tills"])
        sheet.write_column("B1", ["amount", *AMOUNTS, sum(AMOUNTS)])
    found, messages = warned(read_table, tmp_path / "book.xlsx")
    assert len(found) == 7
    assert "line 8 has the sum of the cells above it under 'amount'" in messages
    assert "line 9: 'Source: tills' is taken as a footnote" in messages


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("a\n1\n\n3\n", [1, None, 3]),
        ("a\r\n\r\n2\r\n3\r\n\r\n\r\n", [None, 2, 3]),
        ('a\n1\n2\n""\n', [1, 2, None]),
        ("a,\n1,\n,\n3,\n", [1, None, 3]),
    ],
)
def test_an_empty_cell_of_a_single_column_is_a_row(read, saved, text, cells):
    assert read(text) == {"a": cells}
    source = Source(saved(text))
    source.batch_rows = 1
    assert sum(map(len, source.chunks())) == 3


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_single_column_keeps_its_gaps_when_written(tmp_path, ending):
    frame = pd.DataFrame({"a": [None, 1.5, None, 2.5, *[None] * (ending != "xlsx")]})
    write_table(frame, tmp_path / f"a.{ending}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"a.{ending}"), frame)
