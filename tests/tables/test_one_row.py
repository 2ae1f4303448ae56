"""One row is converted by a shorter route, which must agree with a batch's."""

import numpy as np
import pandas as pd
import pytest

from prudent.errors import TableError
from prudent.tables import Schema

COLUMNS = {
    "whole": [1, 2, 2**60],
    "single": np.array([0.1, np.nan, 3], dtype=np.float32),
    "nullable": pd.array([1, None, 3], dtype="Int64"),
    "written": ["1.5", "n/a", "7"],
    "flag": [True, False, True],
    "word": ["a", None, "b"],
    "declared": pd.Categorical(["x", "y", None]),
    "code": pd.Categorical([10, 20, 10]),
    "wait": pd.to_timedelta([1, 36, None], unit="h"),
    "day": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
}


@pytest.mark.parametrize("names", [list(COLUMNS), ["whole", "single"], ["wait"], ["code"]])
def test_each_row_alone_is_converted_as_in_a_batch(names):
    frame = pd.DataFrame(COLUMNS)[names]
    schema = Schema.learn(frame)
    rows = [schema.arrays(frame.iloc[[row]]) for row in range(len(frame))]
    for name, whole in schema.arrays(frame).items():
        np.testing.assert_array_equal(np.hstack([row[name] for row in rows]), whole, strict=True)


def test_an_infinite_cell_is_refused():
    with pytest.raises(TableError, match="infinite"):
        Schema.learn({"x": [1.0, 2.0]}).arrays({"x": [np.inf]})
