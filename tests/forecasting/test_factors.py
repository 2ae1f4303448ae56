"""Holidays, recurring dates, shut hours, shared seasons and known columns, against their truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import prudent
from prudent import Forecaster, PrudentError
from prudent.distributions.flags import Flag

pytestmark = pytest.mark.slow


def fit(times, values, horizon, known=None, censored=None, **settings):
    """`values`, `censored` and each known column are (series, times)."""
    values = np.atleast_2d(values)
    table = pd.DataFrame({name: cells.ravel() for name, cells in (known or {}).items()})
    table["series"] = np.repeat(np.arange(len(values)), len(times))
    table["time"] = np.tile(times, len(values))
    model = Forecaster("time", "series", horizon, list(known or {}), effort="quick", **settings)
    return model.fit(table, values.ravel(), censored=None if censored is None else censored.ravel())


@pytest.mark.parametrize(
    ("end", "special"),
    [
        ("2023-12-19", lambda day: (day.month == 12) & (day.day == 24)),
        ("2024-02-24", lambda day: day.is_month_end),
        (
            "2023-11-20",
            lambda day: (
                (day.month == 11) & (day.day_of_week == 3) & (day.day // 22 == 1) & (day.day < 29)
            ),
        ),
    ],
)
def test_a_recurring_date_is_found_unaided(end, special):
    days = pd.date_range("2020-01-01", end)
    model = fit(days, np.random.default_rng(1).poisson(100 + 300 * special(days)), 7)
    busy = special(pd.DatetimeIndex(model.future()["time"]))
    assert busy.sum() == 1
    assert_allclose(model.predict(), 100 + 300 * busy, rtol=0.12)


@pytest.mark.parametrize("shift", [0, -100.5])
def test_a_moving_holiday_and_the_day_before_it_are_learnt_explained_and_saved(shift, tmp_path):
    days = pd.date_range("2021-01-01", "2024-03-25")
    fridays = pd.to_datetime(["2021-04-02", "2022-04-15", "2023-04-07"])
    means = 100 - 70 * days.isin(fridays) + 60 * days.isin(fridays - pd.Timedelta(days=1))
    values = np.random.default_rng(0).normal(means, 4, (2, len(days))).round() + shift
    model = fit(days, values, 5, holidays="DE")
    assert_allclose(model.predict()[:5], np.array([100, 100, 160, 30, 100]) + shift, atol=8)
    parts = model.components()
    assert_allclose(parts["holiday"][:5], [0, 0, 60, -70, 0], atol=8)
    assert_allclose(parts.sum(axis=1), model.predict())
    prudent.save(model, tmp_path / "model")
    assert_allclose(prudent.load(tmp_path / "model").predict(), model.predict())


def test_no_special_day_is_found_in_noise():
    days = pd.date_range("2021-01-01", periods=800)
    values = np.random.default_rng(0).negative_binomial(3, 0.2, (5, len(days)))
    assert fit(days, values, 1).learnt_.members.factors.events is None


def test_an_unknown_place_is_refused_with_the_known_ones():
    with pytest.raises(PrudentError, match=r"regions of US are .*IL"):
        fit(pd.date_range("2024-01-01", periods=30), np.arange(30), 1, holidays="US-XX")


def test_shut_hours_stay_shut_and_the_baselines_know_the_week():
    def rate(time):
        is_open = (time.day_of_week < 5) & (time.hour >= 7) & (time.hour < 21)
        return np.where(is_open, 10 + 20 * np.sin((time.hour - 7) / 14 * np.pi), 0)

    hours = pd.date_range("2024-01-01", periods=168 * 6 - 60, freq="h")
    model = fit(hours, np.random.default_rng(0).poisson(rate(hours)), 84)
    truth, belief = rate(pd.DatetimeIndex(model.future()["time"])), model.predict_dist()
    assert not belief.ppf(0.999)[truth == 0].any()
    assert belief.mean().sum() == pytest.approx(truth.sum(), rel=0.06)
    backtests = model.backtests()
    assert not backtests["naive"][rate(pd.DatetimeIndex(backtests["time"])) == 0].any()


def test_an_off_season_does_not_narrow_the_season_s_intervals():
    months, held = pd.date_range("2021-01-01", "2024-01-01", freq="MS"), []
    rate = np.array([0, 0, 40, 150, 200, 120, 40, 0, 0, 0, 0, 0])
    for seed in range(6):
        model = fit(months, np.random.default_rng(seed).poisson(rate[months.month - 1]), 6)
        low, high = model.predict_dist()[1:].interval(0.9)
        held.append(stats.poisson.cdf(high, rate[2:7]) - stats.poisson.cdf(low - 1, rate[2:7]))
    assert 0.82 < np.mean(held) < 0.99


def test_sparse_and_young_series_take_their_year_from_the_panel():
    weeks, rng = pd.date_range("2021-01-04", periods=154, freq="7D"), np.random.default_rng(0)
    values = rng.poisson(0.8 + 2.4 * (np.arange(154) % 52 == 50), (150, 154)).astype(float)
    values[:20, :130] = np.nan
    means = fit(weeks, values, 2).predict().reshape(150, 2)
    assert_allclose([means[:20].mean(axis=0), means[20:].mean(axis=0)], [[3.2, 0.8]] * 2, rtol=0.2)


@pytest.mark.parametrize("rate", [0.5, 10])
def test_a_steady_series_gets_a_steady_forecast(rate):
    weeks = pd.date_range("2021-01-04", periods=156, freq="7D")
    means = fit(weeks, np.random.default_rng(0).poisson(rate, (8, 156)), 3).predict()
    # One series in several has a run of luck that no forecast could tell from a change.
    assert np.quantile(np.abs(means - rate), 0.75) < 0.2 * rate**0.5


def test_slow_series_follow_a_rise_that_they_share(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    rates = rng.uniform(0.5, 3, 40)
    model = fit(days, rng.poisson(np.outer(rates, np.repeat([1, 1.25], [186, 14]))), 7)
    assert model.predict().sum() == pytest.approx(7 * 1.25 * rates.sum(), rel=0.07)
    prudent.save(model, tmp_path / "model")
    assert_allclose(prudent.load(tmp_path / "model").predict(), model.predict())


def test_days_on_which_the_whole_shop_was_shut_leave_slow_series_their_level():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    rates = rng.uniform(0.5, 3, 30)
    values = rng.poisson(rates[:, None], (30, 200))
    values[:, [-13, -9, -8, -3]] = 0
    assert fit(days, values, 7).predict().sum() == pytest.approx(7 * rates.sum(), rel=0.07)


def test_slow_items_among_faster_ones_are_not_forecast_high():
    weeks, rates = pd.date_range("2021-01-04", periods=130, freq="7D"), np.tile([0.2, 2, 10], 30)
    panels = np.random.default_rng(0).poisson(rates[:, None], (3, 90, 130))
    means = [fit(weeks, values, 1).predict()[::3].mean() for values in panels]
    assert np.mean(means) == pytest.approx(0.2, rel=0.07)


def test_a_peak_is_a_season_only_if_it_recurs():
    weeks, means = pd.date_range("2021-01-04", periods=176, freq="7D"), np.full((12, 176), 30)
    means[0, 20::52] = means[1, 124] = 75
    parts = fit(weeks, np.random.default_rng(0).poisson(means), 1).components()
    recurring, single = parts["season"][:2] / 45
    assert 0.6 < recurring < 1.1
    assert abs(single) < 0.2


def test_a_promotion_lifts_a_series_that_never_had_one_and_is_explained():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=120)
    promo, levels = 1 * (rng.random((8, 120)) < 0.12), np.geomspace(5, 200, 8)
    promo[-1] = 0
    model = fit(days, rng.poisson(levels[:, None] * 4.0**promo), 1, {"promo": promo})
    parts = model.components(model.future().assign(promo=1))
    assert_allclose(parts["promo"], 3 * levels, rtol=0.2)
    assert_allclose(parts["level"], levels, rtol=0.2)


def test_promotions_that_always_sell_out_are_wide_and_flagged():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=150)
    promo = 1 * (rng.random((3, 150)) < 0.12)
    demand = rng.poisson(30 + 60 * promo)
    model = fit(days, np.minimum(demand, 55), 2, {"promo": promo}, demand >= 55)
    belief = model.predict_dist(model.future().assign(promo=[0, 1] * 3))
    assert list(belief.flagged(Flag.CENSORED_HISTORY)) == [False, True] * 3
    low, high = belief[1::2].interval(0.9)
    assert ((low > 45) & (low < 90) & (high > 90)).all()


def test_lumpy_demand_keeps_both_humps():
    rng, days = np.random.default_rng(0), pd.date_range("2023-01-01", periods=365)
    values = np.where(rng.random((4, 365)) < 0.05, rng.poisson(41, (4, 365)), 0)
    belief = fit(days, values, 2).predict_dist()
    assert_allclose(belief.ppf(0.985), 42, atol=7)
    # One segment of the table of quantiles spans the gap between the humps.
    assert (belief.cdf(20) - belief.cdf(0)).max() < 0.015


def test_a_level_shift_is_followed_within_a_week():
    days = pd.date_range("2024-01-01", periods=200)
    means = np.full((6, 200), 50)
    means[0, -7:] = 100
    found = fit(days, np.random.default_rng(0).poisson(means), 3).predict()
    assert found[:3].mean() == pytest.approx(100, rel=0.15)


def test_the_level_holds_still_and_a_known_effect_keeps_its_sign():
    rng, months = np.random.default_rng(0), pd.date_range("2015-01-01", periods=84, freq="MS")
    price = rng.uniform(0.8, 1.2, (6, 84))
    means = 500 * (1 + 0.3 * np.sin(np.arange(84) * np.pi / 6)) / price**2
    model = fit(months, means * rng.lognormal(0, 0.05, price.shape), 4, {"price": price})
    rows = model.future().assign(price=np.tile([0.85, 0.9, 1.1, 1.15], 6))
    parts = model.components(rows)
    assert_allclose(parts.sum(axis=1), model.predict(rows))
    assert_allclose(parts["level"], 500, rtol=0.12)
    assert np.ptp(parts["level"].to_numpy().reshape(6, 4), axis=1).max() < 15
    assert (np.sign(parts["price"]) == np.sign(1 - rows["price"])).all()

    rows.loc[:3, "series"] = 99
    split = model.uncertainty(rows)
    assert_allclose(np.hypot(split["noise"], split["limited_data"]), model.predict_dist(rows).std())
    assert (split["noise"][:4] == 0).all()
    assert (split["noise"][4:] > split["limited_data"][4:]).mean() > 0.8
    assert_allclose(model.components(rows)["level"][:4], model.predict(rows)[:4])


def test_hours_that_follow_a_timetable_take_a_new_one_after_a_week():
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=12 * 168, freq="h")
    weeks = np.repeat(rng.integers(5, 40, (2, 4, 168)), [4, 3, 3, 2], axis=1)
    model = fit(hours, weeks.reshape(2, -1) + rng.integers(0, 2, (2, len(hours))), 24)
    assert np.abs(model.predict() - weeks[:, -1, :24].ravel()).mean() < 3
