"""Exports become the right panel, or are refused by their cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from prudent import PrudentError, PrudentWarning
from prudent.forecasting import intake
from prudent.forecasting.assumptions import Assumptions
from prudent.forecasting.frequency import find_season
from prudent.forecasting.future import localised
from prudent.forecasting.history import History
from prudent.forecasting.notes import short_last_period


def read(times, y=None, frequency="auto", **columns):
    frame = pd.DataFrame({"t": times, **columns})
    y = np.arange(1.0, len(frame) + 1) if y is None else np.asarray(y, dtype=float)
    keys, known = ([name] if name in columns else [] for name in ("item", "price"))
    roles = {"time": "t", "series": keys, "known": known}
    panel, notes = intake.read_history(frame, y, None, **roles, frequency=frequency)
    return panel, " ".join(notes)


def following(panel, count=3):
    return localised(panel.table(np.zeros(count, int), panel.end + np.arange(count)), panel)["t"]


@pytest.mark.parametrize(
    ("frequency", "season"),
    [
        *[("15min", 96), ("h", 24), ("D", 7), ("B", 5), ("W-SUN", 52), ("W-WED", 52)],
        *[("2W", 26), ("4W", 13), ("10D", 1), ("MS", 12), ("ME", 12), ("QS", 4), ("QE", 4)],
        *[("QS-FEB", 4), ("YS", 1), ("YE", 1)],
    ],
)
@pytest.mark.parametrize("start", ["1965-01-01", "2023-11-15"])
def test_a_regular_calendar_continues_as_pandas_would(frequency, season, start):
    times = pd.date_range(start, periods=43, freq=frequency)
    panel, notes = read(times[:40])
    assert_array_equal(panel.values, [np.arange(1, 41)])
    assert list(following(panel)) == list(times[40:])
    assert (panel.calendar.seasons[0], notes) == (season, "")


def test_last_business_days_are_months_and_a_holiday_does_not_break_weeks():
    panel, _ = read(pd.date_range("2020-01-01", periods=30, freq="BME"))
    assert (panel.calendar.noun, panel.values.shape) == ("month", (1, 30))
    mondays = pd.Series(pd.date_range("2024-01-01", periods=30, freq="W-MON"))
    mondays[[4, 20]] += pd.Timedelta(days=1)
    assert_array_equal(read(mondays)[0].values, [np.arange(1, 31)])


def test_numbers_serve_as_times():
    assert list(following(read(np.arange(10, 100, 5))[0])) == [100, 105, 110]
    years = read((2000 + np.arange(40) / 12).round(3))[0]
    assert (years.calendar.seasons[0], years.values.shape) == (12, (1, 40))


def test_a_season_is_found_only_where_there_is_one():
    rng, t = np.random.default_rng(0), np.arange(200)
    noise = rng.normal(size=(3, 200))
    assert find_season(noise) == find_season(noise.cumsum(axis=1)) == 1
    assert find_season(noise + 3 * rng.normal(size=9)[t % 9]) == 9
    assert find_season(noise + 30 * np.sin(2 * np.pi * t / 24)) == 24


@pytest.mark.parametrize("zoned", [True, False])
def test_clock_changes_keep_each_hour_in_its_place(zoned):
    times = pd.date_range("2024-03-01", "2024-10-30 23:00", freq="h", tz="Europe/Berlin")
    panel, notes = read(times if zoned else times.tz_localize(None), times.hour + 1)
    hours = panel.values.reshape(-1, 24)
    assert (np.isnan(hours).sum(), notes) == (1, "")
    assert (np.nan_to_num(hours - np.arange(1, 25)) == 0).all()


@pytest.mark.parametrize(("last", "hours"), [("2024-03-30", 23), ("2024-10-26", 25)])
def test_the_day_of_a_clock_change_has_its_own_number_of_hours(last, hours):
    times = pd.date_range(end=f"{last} 23:00", periods=96, freq="h", tz="Europe/Berlin")
    expected = pd.date_range(times[-1], periods=hours + 1, freq="h")[1:]
    assert list(following(read(times)[0], 24)) == list(expected)


def test_midnights_written_in_utc_are_days():
    days = pd.date_range("2024-03-01", periods=60, tz="Europe/London").tz_convert(None)
    assert_array_equal(read(days)[0].values, [np.arange(1, 61)])


def test_sales_by_the_second_are_added_by_day_and_an_unfinished_day_is_left_out():
    rng = np.random.default_rng(0)
    seconds = rng.integers(30, size=3000) * 86400 + rng.integers(9 * 3600, 18 * 3600, 3000)
    times = pd.to_datetime(seconds[seconds < 29.5 * 86400], unit="s", origin="2024-01-01")
    panel, notes = read(times, np.ones(len(times)))
    assert_array_equal(panel.values[0], np.bincount(seconds // 86400)[:29])
    assert "day of 2024-01-30 is only partly over" in notes
    assert "added together" in notes


def test_months_that_the_days_cover_only_in_part_are_left_out():
    days = pd.date_range("2023-01-20", "2023-12-30")
    panel, notes = read(days, np.ones(len(days)), "month")
    assert_array_equal(panel.values, [[28, 31, 30, 31, 30, 31, 31, 30, 31, 30]])
    assert "part of the month of 2023-01-01" in notes
    assert "2023-12-01 is only partly over" in notes


@pytest.mark.parametrize(("frequency", "days"), [("ME", 12), ("W-SUN", 3)])
def test_a_last_row_dated_before_its_period_ends_is_left_out(frequency, days):
    ends = pd.date_range("2020-01-01", periods=21, freq=frequency)
    panel, notes = read([*ends[:20], ends[19] + pd.Timedelta(days=days)])
    assert (panel.values.shape[1], following(panel)[0]) == (20, ends[20])
    assert "only partly over" in notes


def test_a_low_last_total_is_queried():
    months, y = pd.date_range("2020-01-01", periods=30, freq="MS"), 100.0 + np.arange(30) % 3
    assert not short_last_period(read(months, y)[0], 12)
    with pytest.warns(PrudentWarning, match="partly over"):
        short_last_period(read(months, [*y[:-1], 40])[0], 12)


@pytest.mark.parametrize(("rate", "gaps"), [(1, "zero"), (1, "unknown"), (200, "unknown")])
def test_a_day_without_a_row_is_zero_only_where_zeros_go_unwritten(rate, gaps):
    rng = np.random.default_rng(0)
    y, days = rng.poisson(rate, 100), pd.date_range("2024-01-01", periods=100)
    kept = (y > 0) if gaps == "zero" else rng.random(100) < 0.9
    panel = read(days[kept], y[kept])[0]
    assumed = Assumptions.learn(panel, "auto", "auto", None)
    assert f"taken as {gaps}" in " ".join(assumed.notes(panel))
    values = History.of(panel, assumed, panel.end, 1).values
    assert np.isnan(values).any() == (gaps == "unknown")
    assert (values == 0).any() == (rate == 1)


def test_a_known_column_has_no_gap_to_give_away_the_days_without_sales():
    days = pd.date_range("2024-01-01", periods=10).delete([3, 4, 7])
    panel = read(days, price=[1.5, 1.5, 2.5, 3.5, 3.5, 1.5, 1.5])[0]
    history = History.of(panel, Assumptions("count", "zero", 1, 1), panel.end, 0)
    assert history.known.ravel().tolist() == [1.5, 1.5, 2.5, 2.5, 2.5, 3.5, 3.5, 3.5, 1.5, 1.5]


DAYS = list(pd.date_range("2024-01-01", periods=20))


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([*DAYS, pd.Timestamp("2042-01-21")], {}, "far from all the others"),
        ([*DAYS, None], {}, "needs a time"),
        (DAYS, {"item": ["a"] * 19 + [None]}, "must name its series"),
        (["spring", "summer", "autumn"], {}, "must be a date"),
        (DAYS[:2], {}, "too few different times"),
        (DAYS[::7], {"frequency": "day"}, "7 days apart"),
        (range(9), {"frequency": "day"}, "needs dates"),
    ],
)
def test_what_cannot_be_read_is_refused(times, options, message):
    with pytest.raises(PrudentError, match=message):
        read(times, **options)
