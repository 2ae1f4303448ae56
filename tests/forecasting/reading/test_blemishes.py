"""A blemish is mended or refused by its cause, and what is real is left alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from prudent import PrudentError
from prudent.forecasting import intake
from prudent.forecasting.notes import blemish_notes
from prudent.forecasting.reading.marks import Cause


def marked(panel):
    marks = panel.marks
    return {
        (Cause(cause), series) for cause, series in zip(marks.causes, marks.series, strict=True)
    }


def updated(panel, frame):
    return intake.extend_history(panel, frame.drop(columns="sold"), frame["sold"], None)


@pytest.mark.parametrize("rate", [0.1, 2, 50, 1e6])
def test_clean_series_have_few_marks(read, shops, rate):
    frame = shops(100, 150, rate)
    for table in frame, frame[frame["sold"] > 0]:
        assert len(marked(read(table, series="shop")[0])) <= 2


@pytest.mark.parametrize(("day", "value"), [(100, 99999), (199, 50000), (198, 500), (199, -400)])
def test_a_wild_value_is_unknown_and_named(read, shops, day, value):
    frame = shops()
    expected = frame["sold"].to_numpy().reshape(8, -1).copy()
    frame.loc[600 + day, "sold"], expected[3, day] = value, np.nan
    panel = read(frame, series="shop")[0]
    assert_array_equal(panel.values, expected)
    assert [cause for cause, _ in marked(panel)] in ([Cause.WILD_VALUE], [Cause.CLOSURE])
    assert f"{frame['day'][day]:%Y-%m-%d}" in blemish_notes(panel)[0]


def test_wild_values_are_found_in_slow_and_in_signed_series(read, shops):
    slow, signed = shops(rate=0.05), shops().assign(sold=lambda rows: rows["sold"] - 50.5)
    for frame, value in (slow, 9999), (signed, -9999):
        frame.loc[[150], "sold"] = value
        assert marked(read(frame, series="shop")[0]) == {(Cause.WILD_VALUE, 0)}


@pytest.mark.parametrize("event", ["promotion", "holiday", "yearly", "easter", "lumps"])
def test_a_real_spike_is_kept(read, shops, event):
    frame = shops(1 if event in ("yearly", "easter") else 8, 730)
    rows = {
        "promotion": [700],
        "holiday": frame.index[frame["day"] == "2024-11-29"],
        "yearly": [356, 722],
        "easter": [97, 454],
        "lumps": [30, 200, 420, 700],
    }[event]
    frame.loc[rows, "sold"] *= 300 if event == "yearly" else 10
    frame["promo"] = frame.index.isin(rows) & (event == "promotion")
    panel = read(frame, series="shop", known="promo")[0]
    assert_array_equal(panel.values.ravel(), frame["sold"])


def test_an_update_shows_that_a_wild_value_began_a_new_level(read, shops):
    frame = shops()
    frame.loc[190:199, "sold"] = 390
    early = frame["day"] <= frame["day"][190]
    panel = read(frame[early], series="shop")[0]
    assert marked(panel) == {(Cause.WILD_VALUE, 0)}
    panel = updated(panel, frame[~early])[0]
    assert_array_equal(panel.values.ravel(), frame["sold"])
    assert marked(panel) == {(Cause.LEVEL_SHIFT, 0)}


@pytest.mark.parametrize(("rate", "factor"), [(50, 12), (0.5, 1000), (50_000, 0.001)])
@pytest.mark.parametrize("since", [60, 180])
def test_values_in_an_old_unit_are_rescaled_until_the_export_is_mended(
    read, shops, rate, factor, since
):
    frame = shops(3, rate=rate)
    changed = frame.assign(sold=frame["sold"] * np.where(frame.index % 600 < since, 1, factor))
    panel = read(pd.concat([changed[:200], frame[200:]]).round({"sold": 0}), series="shop")[0]
    assert marked(panel) == {(Cause.OLD_UNIT, 0)}
    assert panel.values[0, :since].sum() == pytest.approx(factor * frame["sold"][:since].sum(), 0.3)
    assert_array_equal(updated(panel, frame[since:200])[0].values.ravel(), frame["sold"])


def test_zeros_before_a_launch_are_no_history_but_an_off_season_is(read, shops):
    frame = shops(2)
    frame.loc[[*range(170), *range(200, 260), *range(300, 360)], "sold"] = 0
    assert_array_equal(np.flatnonzero(np.isnan(read(frame, series="shop")[0].values)), range(170))


@pytest.mark.parametrize("days", [1, 3, 7])
def test_a_late_shop_is_unknown_even_in_its_slow_items_until_its_rows_come(read, shops, days):
    frame = shops(24, 400, 0.7).rename(columns={"shop": "item"})
    frame = frame.assign(shop=frame["item"] // 12)[frame["sold"] > 0]
    late = (frame["shop"] == 1) & (frame["day"] > frame["day"].max() - pd.Timedelta(days=days))
    panel = read(frame[~late], series=["shop", "item"])[0]
    assert marked(panel) == {(Cause.LATE_FEED, item) for item in range(12, 24)}
    assert panel.listed[12:, -days:].all()
    panel, whole = updated(panel, frame[late])[0], read(frame, series=["shop", "item"])[0]
    assert_array_equal(panel.values, whole.values)
    assert_array_equal(panel.listed, whole.listed)


def test_a_shop_that_is_shut_on_sundays_is_not_late(read, shops):
    frame = shops(days=196)
    assert not marked(
        read(frame[(frame["shop"] > 0) | (frame["day"].dt.day_of_week < 6)], series="shop")[0]
    )


def test_a_week_that_a_late_feed_cut_short_is_unknown(read, shops):
    panel = read(shops(days=196).drop([194, 195]), series="shop", frequency="week")[0]
    assert np.isnan(panel.values).sum() == np.isnan(panel.values[0, -1]) == 1
    assert marked(panel) == {(Cause.LATE_FEED, 0)}


@pytest.mark.parametrize("rows", [range(180, 190), range(197, 200)])
def test_a_closure_is_unknown(read, shops, rows):
    frame = shops()
    frame.loc[rows, "sold"] = 0
    panel = read(frame, series="shop")[0]
    assert_array_equal(np.flatnonzero(np.isnan(panel.values)), rows)
    assert marked(panel) == {(Cause.CLOSURE, 0)}


def test_a_long_closure_is_unknown_once_other_years_show_it_is_no_off_season(read, shops):
    frame = shops(1, 48).assign(day=pd.date_range("2020", periods=48, freq="MS"))
    frame.loc[38:42, "sold"] = 0
    assert np.isnan(read(frame)[0].values).sum() == 5
    assert not np.isnan(read(frame[28:])[0].values).any()


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("days", [31, 365, 3650, -365])
def test_a_mistyped_date_is_named_at_a_fit_and_at_an_update(read, shops, count, days):
    frame = shops(count)
    panel = read(frame[frame["day"] < "2023-07-10"], series="shop")[0]
    frame.loc[197, "day"] += pd.Timedelta(days=days)
    with pytest.raises(PrudentError, match=r"row 197: .* far from all"):
        read(frame, series="shop")
    with pytest.raises(PrudentError, match=r"row 197: .* far from all"):
        updated(panel, frame[frame.index % 200 >= 189])


def test_a_month_too_late_is_named_among_monthly_series(read, shops):
    frame = shops(days=40).assign(day=np.tile(pd.date_range("2020", periods=40, freq="MS"), 8))
    frame.loc[39, "day"] += pd.DateOffset(months=1)
    with pytest.raises(PrudentError, match="row 39"):
        read(frame, series="shop")


def test_rows_exported_twice_count_once(read, shops):
    frame = shops()
    for again in frame[frame["shop"] > 5], frame[frame["day"] > "2023-07-01"], frame[199:200]:
        panel, notes = read(pd.concat([frame, again]), series="shop")
        assert_array_equal(panel.values.ravel(), frame["sold"])
        assert marked(panel) == {(Cause.REPEATED_ROWS, shop) for shop in again["shop"]}
        assert "count once" in notes[0]


def test_two_rows_for_a_day_are_added_only_if_their_sum_is_plausible(read, shops):
    frame = shops(2)
    frame.loc[190, "day"] = frame["day"][180]
    frame.loc[380, "sold"] = 20
    panel = read(pd.concat([frame, frame[380:381].assign(sold=31)]), series="shop")[0]
    assert_array_equal(panel.values[:, 180], [np.nan, 51])


@pytest.mark.parametrize("ones", [1, 0.95, 0.5])
@pytest.mark.parametrize("sales", [60, 2000])
def test_equal_sales_in_a_log_are_all_counted(read, ones, sales):
    rng = np.random.default_rng(0)
    days = np.r_[0, 59, rng.integers(60, size=sales)]
    frame = pd.DataFrame({"day": pd.Timestamp("2024") + pd.to_timedelta(days, "D")})
    frame["sold"] = rng.geometric(ones, len(days))
    assert np.nansum(read(frame)[0].values) == frame["sold"].sum()


def test_days_of_a_log_that_were_exported_twice_count_once(read, shops):
    frame = shops(30, 40, 3).rename(columns={"shop": "order"})
    frame["order"] = np.arange(len(frame))
    panel = read(pd.concat([frame, frame[frame["day"] > "2023-02-01"]]))[0]
    assert_array_equal(panel.values[0], frame.groupby("day")["sold"].sum())


def test_an_almost_empty_grid_is_refused(read, shops):
    seconds = 1.7e9 + np.random.default_rng(0).integers(3e7, size=300)
    with pytest.raises(PrudentError, match="Unix times"):
        read(pd.DataFrame({"day": seconds.astype(int), "sold": 1}))
    with pytest.raises(PrudentError, match="nearly all have one row"):
        read(shops().assign(shop=np.arange(1600)), series="shop")


def test_a_weekday_whose_target_is_always_empty_is_no_period(read, shops):
    frame = shops(1, 56)
    frame["sold"] = frame["sold"].mask(frame["day"].dt.day_of_week == 6)
    assert_array_equal(read(frame)[0].values[0], frame["sold"].dropna())


def test_a_column_without_a_past_is_no_attribute(read, shops):
    frame = shops().assign(size=lambda rows: rows["shop"] * 2)
    frame["on_hand"] = frame["shop"].where(frame["day"] == frame["day"].max())
    assert [column.name for column in read(frame, series="shop")[0].fixed_columns] == ["size"]


def test_a_step_that_has_lasted_is_bridged_a_recent_one_is_named_and_a_trend_is_neither(read):
    months, rng = pd.date_range("2015-01-01", periods=96, freq="MS"), np.random.default_rng(0)
    levels = np.ones((6, 96))
    levels[0, -30:] = 2
    levels[2, -2:] = 0.5
    levels[1] = 2 ** np.clip((np.arange(96) - 60) / 7, 0, 1)
    sold = 1000 * levels * rng.lognormal(0.2 * np.sin(np.arange(96) * np.pi / 6), 0.03, (6, 96))
    frame = pd.DataFrame({"shop": np.repeat(list("abcdef"), 96), "day": np.tile(months, 6)})
    panel = read(frame.assign(sold=sold.ravel()), series="shop")[0]
    assert marked(panel) == {(Cause.OLD_UNIT, 0), (Cause.LEVEL_SHIFT, 2)}
    assert panel.values[0, :-30] == pytest.approx(2 * sold[0, :-30], rel=0.06)
    assert_array_equal(panel.values[1:], sold[1:])


@pytest.mark.parametrize(("shared", "named"), [(2, {0}), (6, set(range(8)))])
def test_a_step_is_judged_against_what_the_other_series_did(read, shops, shared, named):
    frame = shops(rate=2000)
    busy = np.random.default_rng(0).lognormal(0, 0.3, 200) * np.r_[np.ones(180), [shared] * 20]
    frame["sold"] *= np.tile(busy, 8)
    frame.loc[195:199, "sold"] *= 2 if shared == 2 else 1
    assert marked(read(frame, series="shop")[0]) == {(Cause.LEVEL_SHIFT, shop) for shop in named}


def test_a_series_that_never_missed_a_month_is_late_for_half_a_year(read, shops):
    frame = shops(days=40).assign(day=np.tile(pd.date_range("2020", periods=40, freq="MS"), 8))
    assert marked(read(frame.drop(range(35, 40)), series="shop")[0]) == {(Cause.LATE_FEED, 0)}
