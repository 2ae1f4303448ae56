import datetime
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from prudent.errors import PrudentWarning, TableError
from prudent.tables import Column, Schema
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame
from prudent.tables.labels import match_labels


def kind_of(values):
    return Schema.learn({"x": values}).columns[0].kind


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2, 3], "number"),
        (["1", "2.5", "NA", " 3 "], "number"),
        ([Decimal("1.125"), None], "number"),
        (pd.array([1, None], "Int64"), "number"),
        (pd.to_timedelta([1, 2], "s"), "number"),
        ([None, None], "number"),
        ([True, False], "boolean"),
        ([True, None], "boolean"),
        (["TRUE", "false", ""], "boolean"),
        (["yes", "no"], "category"),
        (["007", "12", "13"], "category"),
        (["4111111111111111111", "4111111111111111112"], "category"),
        (["0", "1", "2", "3+"] * 10, "category"),
        (["1.2.10", "1.3.11"], "category"),
        (["10:30", "11:45"], "number"),
        (["10:30", "45:10", "12:05"], "category"),
        (["1:10", "1:20", "1:100"], "category"),
        (["May", "June"], "category"),
        (pd.Categorical([1, 2]), "category"),
        ([f"id{i}" for i in range(3000)], "category"),
        (["strongly agree with it", "do not agree at all"] * 50, "category"),
        ([f"the parcel came {i} days late" for i in range(50)], "text"),
        (["2024-01-31", "2024-02-01 10:00"], "date"),
        ([datetime.date(2024, 1, 2), None], "date"),
        (pd.date_range("2024", periods=2, tz="Asia/Tokyo"), "date"),
    ],
)
def test_kinds(values, kind):
    assert kind_of(values) == kind


def test_arrays_are_the_same_for_typed_and_raw_cells():
    typed = pd.DataFrame(
        {
            "n": [1.5, np.nan],
            "c": ["b", "a"],
            "b": [True, False],
            "d": pd.to_datetime(["1970-01-03 12:00", None]).as_unit("us"),
        }
    )
    raw = {
        "D ": ["3 Jan 1970 12:00", "-"],
        "n": ["1,5", "n/a"],
        "c": [" B", "a"],
        "b": ["yes", "0"],
    }
    schema = Schema.learn(typed)
    expected = {"n": [1.5, np.nan], "c": [1, 0], "b": [1, 0], "d": [2.5, np.nan]}
    for table in (typed, raw):
        for name, values in schema.arrays(table).items():
            assert_array_equal(values, expected[name])
    pd.testing.assert_frame_equal(schema.conform(raw)[schema.names], typed, check_dtype=False)


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "N/A"])
def test_every_kind_of_gap_is_a_gap(gap, dtype):
    schema = Schema((Column("c", "category", ("blue", "red")), Column("t", "text")))
    cells = pd.Series(["Red ", gap, "green"], dtype=object).astype(dtype)
    arrays = schema.arrays(pd.DataFrame({"c": cells, "t": cells}))
    assert arrays["c"].tolist() == [1, -1, -2]
    assert arrays["t"].tolist() == ["Red", "", "green"]


def test_words_that_only_look_like_gaps_are_levels():
    schema = Schema.learn({"element": ["Na", "K", "NA"], "sign": ["+", "-", "?"]})
    assert [column.levels for column in schema.columns] == [("K", "Na"), ("+", "-")]
    assert Schema.learn({"pool": ["None", "Good"]}).columns[0].levels == ("Good", "None")


def test_spellings_merge_with_a_warning_unless_declared_distinct():
    with pytest.warns(PrudentWarning, match="letter case"):
        assert Schema.learn({"c": ["yes", "Yes ", "yes", "no"]}).columns[0].levels == ("no", "yes")
    genes = {"c": pd.Categorical(["AA", "Aa", "aa"])}
    assert Schema.learn(genes).arrays(genes)["c"].tolist() == [0, 1, 2]


def test_columns_match_by_name():
    schema = Schema.learn({"a": [1], "b": [2]})
    assert schema.arrays({"b": [4], "c": [5], "a": [3]}) == {"a": 3, "b": 4}
    assert list(schema.conform({"B": [4], "c": ["007"], "a": [3]})) == ["b", "c", "a"]
    assert schema.select(["b"]).names == ["b"]
    with pytest.raises(TableError, match="lacks the column 'a'"):
        schema.arrays({"b": [4]})


def test_one_column_cannot_stand_for_two():
    with pytest.raises(TableError, match="lacks the column 'A'"):
        Schema.learn({"a": [1], "A": [2]}).arrays({"a": [3]})


def test_bad_cells_are_named():
    schema = Schema.learn({"a": [1.0]})
    with pytest.raises(TableError, match="'a', row 1: the value is infinite"):
        schema.arrays({"a": [1, np.inf]})
    with pytest.raises(TableError, match="'a', row 0: 'red' is not a number"):
        schema.arrays({"a": ["red", "blue"]})
    with pytest.raises(TableError, match="'a' holds broken text"):
        Schema.learn(pd.DataFrame({"a": ["caf\udce9", "x"]}, dtype=object))
    with pytest.raises(TableError, match="Columns 1 and 2 share the name 'a'"):
        as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TableError, match="limit is 50,000"):
        as_frame(np.zeros((1, 50_001)))


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table, dict])
def test_other_libraries_frames(make):
    columns = {"n": [1, None], "c": ["x", None], "d": [datetime.date(1970, 1, 2), None]}
    arrays = Schema.learn(make(columns)).arrays(make(columns))
    assert_array_equal(np.column_stack(list(arrays.values())), [[1, 0, 1], [np.nan, -1, np.nan]])


def test_labels_match_whatever_their_type():
    assert match_labels([1, "1", 1.0, " 1.0", None, "x"], [0, 1]).tolist() == [1, 1, 1, 1, -1, -2]
    assert match_labels(["TRUE", "false"], np.array([False, True])).tolist() == [1, 0]
    assert match_labels([7, "07", "007"], ["007", "07"]).tolist() == [-2, 1, 0]
    assert match_labels(["none", "NA"], ["None", "some"]).tolist() == [0, -1]


@pytest.mark.parametrize(
    ("value", "labels", "position"),
    [
        ("1,000", [0, 1], -2),
        ("1,000", [1, 1000], -2),
        ("1.000", [1, 1000], -2),
        ("1,500", [1.5, 1500], -2),
        (1, ["1,000", "2,000"], -2),
        ("1,000", [500, 1000], 1),
        (2000, ["1,000", "2,000"], 1),
        ("1,000", ["1", "1,000"], 1),
        ("1.000", [0, 1], 1),
        ("1,00", [1000, 1], 1),
        ("1,250", [1, 1.25], 1),
    ],
)
def test_a_thousands_mark_is_not_taken_for_a_decimal_mark(value, labels, position):
    assert match_labels([value], labels).tolist() == [position]


@pytest.mark.slow
def test_importing_loads_no_file_readers():
    readers = {"chardet", "xlsxwriter", "python_calamine"}
    code = f"import sys, prudent.tables; print({readers} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


STYLES = [("", "."), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from(STYLES),
    st.sampled_from(["{}", " {} ", "${}", "{} €", "CHF {}"]),
)
def test_any_styling_of_a_number_reads_as_that_number(cents, style, wrapping):
    marks = str.maketrans({",": style[0], ".": style[1]})
    cells = [wrapping.format(f"{Decimal(c) / 100:,.2f}".translate(marks)) for c in cents]
    assert kind_of(cells) == "number"
    assert as_numbers(pd.Series(cells)).tolist() == [c / 100 for c in cents]


@pytest.mark.filterwarnings("ignore:.*after 2029")
@given(
    st.lists(
        st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)), max_size=5
    ),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y"]),
    st.sampled_from([" %H:%M", " %I:%M %p", "T%H:%M:00Z"]),
)
def test_any_styling_of_a_date_reads_as_that_date(moments, day, clock):
    moments = [m.replace(second=0, microsecond=0) for m in moments]
    moments.append(datetime.datetime(2024, 1, 31))
    table = {"d": [moment.strftime(day + clock) for moment in moments]}
    assert Schema.learn(table).conform(table)["d"].tolist() == moments


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=30),
    st.from_regex(r"[g-m]{2,6}", fullmatch=True),
    st.integers(0, 30),
)
@pytest.mark.slow
def test_one_word_leaves_a_column_of_numbers_as_it_was(numbers, word, place):
    cells, expected = [repr(number) for number in numbers], list(numbers)
    cells.insert(place, word)
    expected.insert(place, np.nan)
    with pytest.warns(PrudentWarning, match=word):
        assert_array_equal(Schema.learn({"x": cells}).arrays({"x": cells})["x"], expected)


CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.dates(),
    st.text(max_size=6),
    st.text("0123456789.,-/:e% $()", max_size=11),
    st.lists(st.integers(), max_size=1),
)


@given(st.lists(CELLS, max_size=5), st.sampled_from(["number", "boolean", "date", "text", None]))
def test_any_cells_give_a_result_or_a_table_error(cells, kind):
    table = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PrudentWarning)
        try:
            schema = Schema((Column("x", kind),)) if kind else Schema.learn(table)
            direct, conformed = schema.arrays(table), schema.arrays(schema.conform(table))
        except TableError:
            return
    assert len(direct["x"]) == len(cells)
    assert_array_equal(direct["x"], conformed["x"])
