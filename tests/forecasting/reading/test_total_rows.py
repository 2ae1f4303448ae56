"""Rows of totals are no series."""

import numpy as np
import pandas as pd
import pytest

from prudent.forecasting.reading.total_rows import without_totals


@pytest.mark.parametrize("layout", ["each day", "subtotals", "foot", "stale", "none"])
def test_rows_of_totals_are_left_out_only_if_they_add_up(shops, layout):
    frame = shops(4, 20)
    names = ["a", "b", "c", "d" if layout == "subtotals" else "Colgate Total"]
    frame["shop"] = np.repeat(names, 20)

    def sums(rows, label):
        return rows.groupby("day", as_index=False)["sold"].sum().assign(shop=label)

    grand = sums(frame, "Grand Total")
    totals = {
        "each day": [grand],
        "subtotals": [sums(frame[:40], "North total"), sums(frame[40:], "Total South"), grand],
        "foot": [pd.DataFrame({"shop": ["TOTAL:"], "sold": frame["sold"].sum()})],
        "stale": [grand.assign(sold=grand["sold"] + 500 * (grand.index == 3))],
        "none": [],
    }[layout]
    kept, _ = without_totals(pd.concat([frame, *totals]), "sold", ["day"])
    pd.testing.assert_frame_equal(kept, frame)
