"""Forecasts are accurate and calibrated where the truth is known, and see no future."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import prudent
from prudent import Forecaster, PrudentError
from prudent.distributions import Poisson, QuantileTable
from prudent.numerics import levels
from prudent.validation.scores import pit

pytestmark = pytest.mark.slow

COSTS = {"quantity": {"under": 4, "over": 1}}
LEVELS = [0.05, 0.5, 0.95]


def split(table, days=7):
    late = table["day"] > table["day"].max() - pd.Timedelta(days=days)
    return table[~late], table[late]


def fit(past, horizon=7, censored=None, **settings):
    model = Forecaster("day", "item", horizon, **settings)
    columns = ["item", "day", *settings.get("known", ())]
    return model.fit(past[columns], past["units"], censored=censored)


@pytest.fixture(scope="module")
def promoted(sales):
    past, ahead = split(sales(12, 147, promotions=True))
    return fit(past, known=["promo"]), past, ahead


def test_counts_are_forecast_nearly_as_well_as_by_their_true_law(promoted):
    model, _, ahead = promoted
    belief, truth = model.predict_dist(ahead), Poisson(ahead["mean"])
    draws = truth.sample(50, 0)
    assert np.mean([belief.crps(y) for y in draws]) < 1.15 * np.mean([truth.crps(y) for y in draws])
    assert 0.74 < np.mean([abs(pit(belief, y) - 0.5) < 0.4 for y in draws]) < 0.88
    assert not (belief.quantiles([0.001, 0.37, 0.999]) % 1).any()
    assert not belief.cdf(-1).any()
    assert sum(model.weights_.values()) == pytest.approx(1)


def test_the_verdict_finds_a_saving_and_its_costs_are_those_of_its_rows(promoted):
    model = promoted[0]
    verdict, rows = model.verdict(COSTS), model.backtests()
    assert verdict.beats_naive
    assert [step.step for step in verdict.steps] == [*range(1, 8)]
    # At these costs the order is the 80% quantile.
    orders = np.rint(
        QuantileTable(levels.LEVELS, model.learnt_.backtest.quantiles.reshape(len(rows), -1)).ppf(
            0.8
        )
    )
    short = rows["actual"] - orders
    assert verdict.costs.realised.value == pytest.approx(
        np.maximum(4 * short, -short).mean(), rel=1e-3
    )
    assert (rows["day"] - rows["origin"] == pd.to_timedelta(rows["step"], "D")).all()


def test_a_rule_that_is_not_beaten_is_the_first_thing_said(sales):
    past = sales(1, 84).assign(units=np.resize([5, 9, 2, 7, 7, 30, 1], 84))
    verdict = fit(past).verdict(COSTS)
    assert not verdict.beats_naive
    assert verdict.sentences()[0].startswith("In backtests, the decisions did ")
    assert verdict.naive_saving.cost == 0


@pytest.mark.parametrize("days", [7, 21])
def test_altering_the_future_changes_no_backtest(promoted, days):
    model, past, _ = promoted
    cut = past["day"].max() - pd.Timedelta(days=days)
    altered = past.assign(units=past["units"].where(past["day"] <= cut, 3 * past["units"] + 50))
    before, after = model.backtests(), fit(altered, known=["promo"]).backtests()
    earlier = before["origin"] <= cut
    assert_frame_equal(
        *(each[earlier].drop(columns="actual") for each in (before, after)), check_exact=True
    )
    assert (before["mean"] != after["mean"])[~earlier].all()


def test_order_threads_and_split_rows_change_nothing(promoted):
    model, past, ahead = promoted
    halves = past.assign(units=past["units"] // 2), past.assign(units=-(-past["units"] // 2))
    other = fit(pd.concat(halves).sample(frac=1, random_state=0), known=["promo"], n_jobs=1)
    assert_array_equal(other.predict(ahead[::-1])[::-1], model.predict(ahead))


def test_a_saved_forecaster_takes_next_week_without_a_refit(promoted, tmp_path):
    model, _, ahead = promoted
    prudent.save(model, tmp_path / "model")
    loaded = prudent.load(tmp_path / "model")
    assert_array_equal(loaded.predict(ahead), model.predict(ahead))
    assert loaded.verdict(COSTS).sentences() == model.verdict(COSTS).sentences()
    members, late = loaded.learnt_, ahead[ahead["item"] == "item 00"].assign(item="late")
    week = pd.concat([ahead, late])
    loaded.update(week, 2 * week["units"])
    future = loaded.future().assign(promo=0)
    assert loaded.learnt_ is members
    assert future["day"].min() == ahead["day"].max() + pd.Timedelta(days=1)
    belief, new = loaded.predict_dist(future), future["item"] == "late"
    assert belief.mean()[~new].mean() > model.predict(ahead.assign(promo=0)).mean()
    assert set(belief.status[new]) == {"short history"}


def test_a_total_allows_for_errors_that_persist():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=110)
    walks = rng.normal(size=(60, 110)).cumsum(axis=1)
    table = pd.DataFrame({"item": np.repeat(range(60), 110), "day": np.tile(days, 60)})
    model = fit(split(table.assign(units=walks.ravel()), 10)[0], 10)
    total, steps = model.predict_total(), model.predict_dist()
    # The sum of a random walk's next ten values has the variance 1² + 2² + … + 10².
    assert total.std().mean() == pytest.approx(385**0.5, rel=0.15)
    assert total.std().mean() > 2 * np.sqrt(steps.var().reshape(60, 10).sum(axis=1)).mean()
    assert model.verdict(total=True).covered.value == pytest.approx(0.8, abs=0.1)


def test_slow_sellers_get_their_chance_of_a_sale(sales):
    past, ahead = split(sales(30, 147, rate=0.15))
    belief = fit(past[past["units"] > 0]).predict_dist(ahead)
    assert belief.sf(0).mean() == pytest.approx(-np.expm1(-ahead["mean"]).mean(), rel=0.15)


def test_stock_outs_do_not_lower_the_forecast_of_demand(sales):
    past, ahead = split(sales(10, 147))
    stock = np.rint(past["mean"] * np.random.default_rng(1).uniform(0.6, 1.4, len(past)))
    sold = past.assign(units=np.minimum(past["units"], stock))
    model = fit(sold, censored=sold["units"] >= stock)
    assert sold["units"].mean() < 0.9 * past["units"].mean()
    assert model.predict(ahead).mean() == pytest.approx(fit(past).predict(ahead).mean(), rel=0.04)
    assert "censoring hides" in model.verdict().warnings[-1]


def test_series_that_are_constant_short_ended_or_new(sales):
    past, ahead = split(sales(9, 98))
    item, day = past["item"], (past["day"] - past["day"].min()).dt.days
    past = past.assign(units=past["units"].mask(item == "item 00", 0).mask(item == "item 01", 5))
    past = past[~((item == "item 02") & (day > 40) | (item == "item 03") & (day < 87))]
    model = fit(past[past["item"] != "item 04"])
    assert set(ahead["item"]) - set(model.future()["item"]) == {"item 02", "item 04"}
    belief = model.predict_dist(ahead)
    assert_array_equal(belief[:14].quantiles(LEVELS), np.repeat([[0] * 3, [5] * 3], 7, axis=0))
    words = ["never varied", "never varied", "ended", "short", "new series", "ok"]
    assert all(word in status for word, status in zip(words, belief.status[::7], strict=False))
    # Four days say nothing of a Saturday, so the season is borrowed.
    short, new = belief[21:28].median(), belief[28:35].median()
    assert_allclose(short, ahead["mean"][21:28], rtol=0.3)
    assert new.argmax() == 5
    assert model.predict_total(ahead).median()[1] == 35


@pytest.mark.parametrize(("days", "horizon"), [(6, 1), (6, 10), (15, 7), (30, 30)])
def test_a_short_history_gives_finite_forecasts_that_say_so(sales, days, horizon):
    model = fit(sales(1, days), horizon)
    belief = model.predict_dist()
    assert (np.diff(belief.quantiles(LEVELS)) > 0).all()
    assert 5 < model.predict_total().median()[0] / horizon < 50
    assert ("further ahead" in belief.status[-1]) == (horizon > days // 3)
    assert "backtests from only 1 origin" in str(model.verdict(COSTS, total=True))


@pytest.mark.parametrize("size", [1e-9, 1e12])
def test_the_unit_of_the_target_does_not_matter(sales, size):
    past = sales(2, 70).assign(units=lambda t: t["units"] + t["mean"] / 7**0.5)
    expected = fit(past).predict()
    scaled = past.assign(units=past["units"] * size)
    assert_allclose(fit(scaled, outcome="positive").predict() / size, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, ahead: model.predict_dist(), "need 'promo'"),
        (lambda model, ahead: model.predict(ahead.drop(columns="promo")), "no column 'promo'"),
        (lambda model, ahead: model.predict(ahead.assign(day="2024-01-05")), "forecasts run from"),
        (lambda model, ahead: model.update(ahead, ahead["mean"] + 0.1), "fractions"),
        (lambda model, ahead: fit(ahead, 0), "horizon must be"),
        (lambda model, ahead: fit(ahead, gaps="none"), "gaps cannot be"),
        (lambda model, ahead: fit(ahead[:5]), "backtests need 6"),
        (lambda model, ahead: fit(ahead, known=["units"]), "is the target"),
    ],
)
def test_mistakes_are_named(promoted, call, message):
    with pytest.raises(PrudentError, match=message):
        call(promoted[0], promoted[2])
