"""A row is split in the same way wherever it stands in a file."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from prudent.tables import Reading, Source

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("above", [0, 3, 600])
@pytest.mark.parametrize(
    ("written", "cell"),
    [
        ('"Heroes" (live)', "Heroes (live)"),
        ('5" pipe', '5" pipe'),
        ('say "hi" twice', 'say "hi" twice'),
        (' "a, b"', "a, b"),
        (r'"say \"hi\", twice"', 'say "hi", twice'),
        ('"C:\\"', "C:\\"),
        pytest.param("x" * 140_000, "x" * 140_000, id="long"),
        pytest.param(f'"{"x," * 70_000}"', "x," * 70_000, id="long and quoted"),
    ],
)
def test_a_cell_reads_the_same_on_any_line(read, above, written, cell):
    found = read("a,b\n" + "x,1\n" * above + f"{written},2\ny,3\n", ignore=["a"])
    assert found == {"a": ["x"] * above + [cell, "y"], "b": [1] * above + [2, 3]}


@pytest.mark.parametrize("cell", ["x\ny\nz", "Good; cheap.\nFast; nice.", "a\tb|c\nd\te|f"])
@pytest.mark.parametrize("first", [True, False])
def test_cells_of_several_lines(read, cell, first):
    lines = ["text,n", *[f'"{cell}",1'] * 400] if first else ["n,text", *[f'1,"{cell}"'] * 400]
    assert read("\n".join(lines), ignore=["text"]) == {"text": [cell] * 400, "n": [1] * 400}


@pytest.mark.parametrize("size", [1, 100])
def test_backslashes_read_the_same_wherever_a_batch_ends(saved, size):
    rows = {
        '"a long \\"line\\"\nand \\\\ one",x': ['a long "line"\nand \\ one', "x"],
        '5" pipe,"C:\\"': ['5" pipe', "C:\\"],
    }
    source = Source(saved("\n".join(["a,b", *rows, *rows])))
    source.batch_rows = size
    assert pd.concat(source.chunks()).to_numpy().tolist() == [*rows.values()] * 2


def test_tabs_win_a_tie_with_commas(read):
    assert read("Name\tWeight, kg\nDoe\t1,5\n") == {"Name": ["Doe"], "Weight, kg": [1.5]}


@given(
    st.lists(st.lists(st.text('a,;"\\ \n\r', max_size=6), min_size=2, max_size=2), max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 3),
)
@example(rows=[["", ""], ["", ""], ["", ";;;;"], ["\\", "\r"]], quoting=csv.QUOTE_ALL, size=2)
@settings(
    max_examples=60, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@pytest.mark.slow
def test_whatever_the_csv_module_writes_reads_back_in_any_batches(saved, rows, quoting, size):
    rows = [["1", *row] for row in [*rows, ["x", "y"]]]
    csv.writer(text := io.StringIO(), quoting=quoting).writerows([["n", "a", "b"], *rows])
    source = Source(saved(text.getvalue()), Reading(separator=",", skip=0))
    source.batch_rows = size
    assert pd.concat(source.chunks()).to_numpy().tolist() == rows
