"""The costs of a forecaster's backtests."""

import numpy as np
import pandas as pd
import pytest

import prudent

pytestmark = pytest.mark.slow

LEFT_OVER = "max(quantity + {0} - outcome, 0) + {1} * max(outcome - quantity - {0}, 0)"


@pytest.fixture(scope="module")
def model():
    weeks = pd.date_range("2024-01-01", periods=60, freq="7D")
    rows = pd.MultiIndex.from_product([["tea", "jam", "oat"], weeks], names=["item", "week"])
    table = rows.to_frame(index=False).assign(
        on_hand=np.repeat([90, 0, 300], 60), margin=np.repeat([2, 4, 9], 60)
    )
    units = pd.Series(np.random.default_rng(0).poisson(np.repeat([5, 20, 40], 60)), name="units")
    return prudent.Forecaster("week", "item", horizon=2, n_jobs=1).fit(table, units)


def judged(model, stock, shortage):
    return model.verdict({"quantity": {"cost": LEFT_OVER.format(stock, shortage), "min": 0}})


def test_todays_stock_is_not_there_in_the_past(model):
    stocked, empty = judged(model, "on_hand", 4), judged(model, 0, 4)
    assert stocked.costs.realised.value == pytest.approx(empty.costs.realised.value, rel=1e-3)
    assert "take 'on_hand' as 0" in str(stocked)


def test_a_price_is_not_taken_for_stock(model):
    verdict = judged(model, 0, "margin")
    assert verdict.costs.realised.value > judged(model, 0, 2).costs.realised.value
    assert " as 0" not in str(verdict)
