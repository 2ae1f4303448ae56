"""What one column may take from the others, and columns of codes."""

import datetime

import pandas as pd
import pytest

from prudent import read_table
from prudent.errors import PrudentWarning, TableError
from prudent.tables import Column, Schema

pytestmark = pytest.mark.filterwarnings("error")

WEIGHT = Schema((Column("weight", "number"),))


@pytest.mark.parametrize("options", [{}, {"ignore": ["bays"]}, {"category": ["bays"]}])
def test_a_stray_cell_does_not_overrule_a_comma_separator(read, options):
    with pytest.warns(PrudentWarning, match=r"'2\.125'.*decimal mark, although column 'bays'"):
        assert read('weight,bays\n2.125,"7,8"\n3.375,9\n', **options)["weight"] == [2.125, 3.375]


def test_nor_does_a_column_that_is_not_used(read):
    text = "weight,bays\n" + '2.125,"7,8"\n' * 50
    with pytest.warns(PrudentWarning, match="although column 'bays'"):
        assert read(text, WEIGHT, ignore=["bays"])["weight"] == [2.125] * 50
    assert read(text, decimal=".", category="bays") == {
        "weight": [2.125] * 50,
        "bays": ["7,8"] * 50,
    }


@pytest.mark.parametrize(
    "text",
    [
        "weight,rate\n" + '2.125,"7,8"\n' * 3,
        "weight\trate\n" + "2.125\t7,8\n" * 3,
        "weight;rate\n" + "2,125;7.8\n" * 3,
    ],
)
def test_thousands_that_the_separator_does_not_confirm_are_pointed_out(read, text):
    with pytest.warns(PrudentWarning, match="thousands mark, since column 'rate'.*--decimal"):
        assert read(text)["weight"] == [2125] * 3


def test_fractions_that_agree_need_no_warning(read):
    assert read("weight\trate\n2.125\t7.8\n")["weight"] == [2.125]


def test_a_date_order_from_an_unused_column_is_pointed_out(read):
    text = "day,note\n01/02/2024,01/31/2024\n"
    with pytest.warns(PrudentWarning, match="like column 'note'.*--date-format"):
        assert read(text, ignore=["note"])["day"] == [datetime.datetime(2024, 1, 2)]


def test_codes_that_look_like_numbers(saved, read):
    path = saved("zip,n\n10115,1\n80331,2\n,3\n01067,4\n", "fit.csv")
    schema = Schema.learn(read_table(path, category=["ZIP"]))
    assert schema.columns[0] == Column("zip", "category", ("01067", "10115", "80331"))
    later = "zip,n\n1067,1\n80331.0,2\n01069,3\n"
    assert read(later, schema)["zip"] == ["01067", "80331", "01069"]
    assert read(later, schema, category="zip") == read(later, schema)
    with pytest.raises(TableError, match="fitted with 'n' as a number"):
        read(later, schema, category=["n"])
    with pytest.raises(TableError, match="no column 'code'"):
        read(later, category=["code"])


def test_stored_numbers_can_be_codes_too(tmp_path):
    pd.DataFrame({"zip": [10115, None, 80331]}).to_parquet(tmp_path / "zip.parquet")
    schema = Schema.learn(read_table(tmp_path / "zip.parquet", category=["zip"]))
    assert schema.columns[0].levels == ("10115", "80331")
