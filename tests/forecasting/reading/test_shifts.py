"""A promotion that has ended is left out, and a rise that may last is kept."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from prudent.forecasting.reading.marks import Cause


@pytest.mark.parametrize(
    ("start", "end", "factor"), [(100, 121, 2), (176, 197, 2), (150, 160, 0.4)]
)
def test_a_change_that_has_ended_is_unknown(read, shops, start, end, factor):
    frame = shops(rate=500)
    frame.loc[start : end - 1, "sold"] *= factor
    panel = read(frame, series="shop")[0]
    assert set(panel.marks.causes) == {Cause.TEMPORARY_CHANGE}
    assert_array_equal(np.flatnonzero(np.isnan(panel.values)), range(start, end))


@pytest.mark.parametrize("case", ["recurs", "planned", "one low day", "half stays"])
def test_a_rise_that_may_return_or_stay_is_kept(read, shops, case):
    frame = shops(rate=500).assign(promo=False)
    frame.loc[180 : 198 if case == "one low day" else 189, "sold"] *= 4
    frame.loc[190:199, "sold"] *= 2 if case == "half stays" else 1
    frame.loc[100:109, "sold"] *= 2 if case == "recurs" else 1
    frame.loc[180:189, "promo"] = case == "planned"
    assert_array_equal(read(frame, series="shop", known="promo")[0].values.ravel(), frame["sold"])


@pytest.mark.parametrize(("factor", "cause"), [(7, Cause.LEVEL_SHIFT), (2000, Cause.WILD_VALUE)])
def test_two_last_values_far_up_are_a_new_level_unless_absurd(read, shops, factor, cause):
    frame = shops(rate=500)
    frame.loc[198:199, "sold"] *= factor
    assert set(read(frame, series="shop")[0].marks.causes) == {cause}
