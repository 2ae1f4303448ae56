"""Joint draws, sums, replays and forecasts of later rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from prudent import Forecaster
from prudent.data import Dataset
from prudent.forecasting.dependence import Dependence


def test_the_copula_recovers_what_steps_and_shops_share():
    rng, shops = np.random.default_rng(0), np.arange(12) // 4
    scores = np.sqrt(0.5) * rng.normal(size=(300, 12, 3))
    scores += np.sqrt(0.2) * rng.normal(size=(300, 12, 1))
    scores += np.sqrt(0.3) * rng.normal(size=(300, 3, 3))[:, shops]
    origins, series = np.divmod(np.arange(3600), 12)
    found = Dependence.learn(scores.reshape(-1, 3), np.ones(3600), series, origins, {"shop": shops})
    copula = found.copula(np.array([0, 0, 1, 5]), np.array([1, 3, 1, 1]), {"shop": shops})
    drawn = special.ndtri(copula.levels(20_000, rng))
    assert_allclose(np.cov(drawn.T)[0], [1, 0.2, 0.3, 0], atol=0.04)


@pytest.fixture(scope="module")
def fitted(sales):
    table = sales(5, 126, drift=0.02)
    past, later = table[table["day"] < "2024-04-22"], table[table["day"] >= "2024-04-22"]
    return Forecaster("day", "item", 7).fit(past[["item", "day"]], past["units"]), past, later


@pytest.mark.slow
def test_a_replay_repeats_the_backtests_and_sees_nothing_later(fitted):
    model, past, _ = fitted
    weekly = np.concatenate([each.prediction.belief().mean() for each in model.replay(9, every=7)])
    assert_allclose(weekly, model.backtests().sort_values("origin", kind="stable")["mean"])
    altered = past["units"].mask(past["day"] >= "2024-04-17", past["units"] + 9)
    other = Forecaster("day", "item", 7).fit(past[["item", "day"]], altered)
    same = [
        np.array_equal(*(each.prediction.draws(3, 0) for each in pair))
        for pair in zip(model.replay(8), other.replay(8), strict=True)
    ]
    assert same == [True] * 4 + [False] * 4


@pytest.mark.slow
def test_a_total_sums_the_rows_that_a_series_has(fitted):
    model, future = fitted[0], fitted[0].future()[5:]
    sums = pd.Series(model.predict(future)).groupby(future["item"].to_numpy()).sum()
    assert_allclose(model.predict_total(future).mean(), sums, rtol=0.04)


@pytest.mark.slow
def test_later_rows_are_forecast_a_horizon_at_a_time(fitted):
    model, past, later = fitted
    later = later.sample(frac=1, random_state=0)
    found = model.hindcast(Dataset.of(later[["item", "day"]], later["units"]))
    first = (later["day"] < "2024-04-29").to_numpy()
    assert_array_equal(found.origins == found.origins.min(), first)
    assert_allclose(found.prediction.belief().mean()[first], model.predict(later[first]))
    sold = pd.concat([past, later]).set_index(["item", "day"])["units"]
    before = sold[zip(later["item"], later["day"] - pd.Timedelta(days=7), strict=True)]
    assert_array_equal(found.baselines["the seasonal naive rule"].median(), before)


@pytest.mark.slow
def test_series_that_begin_out_of_stock_fit(sales):
    table = sales(6, 100)
    out = (table["item"] == "item 00") & (table["day"] < "2024-03-20")
    model = Forecaster("day", "item", 2)
    model.fit(table[["item", "day"]], table["units"].mask(out, 0), censored=out)
    assert model.predict()[0] == pytest.approx(18, rel=0.3)
