"""Periods of uneven length, clocks that change, and periods that arrive in parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from prudent.forecasting import intake


def table(times):
    return pd.DataFrame({"day": times, "sold": 100.0 + np.arange(len(times))})


def updated(panel, frame):
    return intake.extend_history(panel, frame[["day"]], frame["sold"], None)


def fiscal_ends(cycle):
    """Years that end on the Saturday nearest to 31 January, with any 53rd week last."""
    years = pd.date_range("2015", periods=12, freq=pd.offsets.FY5253(1, False, 5, 1, "nearest"))
    return [end + pd.Timedelta(weeks=n) for end in years for n in np.cumsum([0, *cycle[:-1]])]


MONTHS = pd.date_range("2020-01-01", periods=40, freq="MS")
UNEVEN = {
    "1st and 15th": (pd.date_range("2021-01-01", periods=70, freq="SMS"), 24),
    "1st and 16th": (pd.date_range("2021-01-01", periods=70, freq="SMS-16"), 24),
    "15th and last": (pd.date_range("2021-01-01", periods=70, freq="SME"), 24),
    "every ten days": (sorted(m + pd.Timedelta(days=n) for m in MONTHS for n in (0, 10, 20)), 36),
    "4-4-5": (fiscal_ends([4, 4, 5] * 4), 12),
    "4-5-4": (fiscal_ends([4, 5, 4] * 4)[2:], 12),
    "13 periods": (fiscal_ends([4] * 13), 13),
    "4-4-5, no 53rd week": (
        pd.Timestamp("2021") + pd.to_timedelta(np.cumsum([4, 4, 5] * 24), "W"),
        12,
    ),
    "last Friday": (pd.date_range("2015", periods=70, freq="LWOM-FRI"), 12),
    "second Tuesday": (pd.date_range("2015", periods=70, freq="WOM-2TUE"), 12),
    "last business day": (pd.date_range("2015", periods=70, freq="BME"), 12),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_uneven_periods_are_continued(read, name):
    times, season = UNEVEN[name]
    panel = read(table(times[:55]))[0]
    assert_array_equal(panel.values[0], 100 + np.arange(55))
    assert list(panel.stamps(panel.end + np.arange(15))) == list(times[55:70])
    assert panel.calendar.seasons[0] == season
    assert_array_equal(updated(panel, table(times)[55:])[0].values[0], table(times)["sold"])


def test_pay_days_that_avoid_weekends_are_half_months(read):
    times = [pd.offsets.BDay().rollback(day) for day in UNEVEN["15th and last"][0]]
    assert_array_equal(read(table(times))[0].values[0], 100 + np.arange(70))


@pytest.mark.parametrize("frequency", ["D", "W-MON", "MS"])
@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin", "Australia/Sydney"])
def test_local_midnights_in_utc_are_their_local_days(read, frequency, zone):
    times = pd.date_range("2022-01-01", periods=130, freq=frequency, tz=zone)
    panel = read(table(times.tz_convert("UTC")))[0]
    assert_array_equal(panel.values[0], 100 + np.arange(130))
    assert list(panel.stamps(panel.start + np.arange(130))) == list(times.tz_localize(None))


@pytest.mark.filterwarnings("ignore:Column 'day' was always")
def test_summer_midnights_follow_winter_ones(read):
    frame = table(pd.date_range("2024-02-01", periods=80, tz="Europe/Berlin").astype(str))
    panel = updated(read(frame[:55])[0], frame[55:])[0]
    assert_array_equal(panel.values[0], frame["sold"])
    assert_array_equal(updated(panel, frame[70:])[0].values[0], frame["sold"])


@pytest.mark.parametrize("overlap", [0, 10])
@pytest.mark.parametrize("fitted_on", ["days", "months"])
def test_weekly_updates_add_up_to_months(read, overlap, fitted_on):
    frame = table(pd.date_range("2022-01-01", "2023-04-09"))
    months = frame.resample("MS", on="day").sum().reset_index()
    first = {"days": frame[:375], "months": months[:12]}[fitted_on]
    panel = read(first, frequency="month")[0]
    for start in range(375 if fitted_on == "days" else 365, len(frame), 7):
        panel = updated(panel, frame[start - overlap : start + 7])[0]
    assert_array_equal(panel.values[0], months["sold"][:-1])


def test_a_month_with_a_missed_update_is_unknown(read):
    frame = table(pd.date_range("2022-01-01", "2023-02-03"))
    panel, notes = updated(read(frame[:375], frequency="month")[0], frame[382:])
    assert (panel.values.shape, np.isnan(panel.values[0, -1])) == ((1, 13), True)
    assert "2023-01-01 never came" in " ".join(notes)
