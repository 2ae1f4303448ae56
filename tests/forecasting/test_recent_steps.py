"""After a recent step, the forecast holds both the old level and the new."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prudent import Forecaster, order
from prudent.forecasting.reading.marks import Marks

pytestmark = pytest.mark.slow

DAYS, HORIZON = 140, 7
STEPS = [(1, 2.5), (3, 2), (2, 0.4), (14, 2)]  # The first items' ages and factors.


@pytest.fixture(scope="module", params=["count", "real"])
def stepped(request, sales):
    """A model, and the (items, steps) outcomes if the steps wear off at once and if they last."""
    table = sales(series=10, days=DAYS + HORIZON, rate=400)
    before = table["units"].to_numpy().reshape(10, -1)
    after = before.copy()
    for item, (age, factor) in enumerate(STEPS):
        gap = (factor - 1) * (before[item] if request.param == "count" else before[item].mean())
        after[item, DAYS - age :] = np.rint(before[item] + gap)[DAYS - age :]
    table = table.assign(stepped=after.ravel()).groupby("item").head(DAYS)
    model = Forecaster("day", "item", HORIZON, outcome=request.param, effort="quick", n_jobs=1)
    # So many steps in the backtests would widen both levels until they overlap.
    model.fit(table[["item", "day"]], table["units"])
    model.update(table[["item", "day"]], table["stepped"])
    return model, before[: len(STEPS), DAYS:], after[: len(STEPS), DAYS:]


def test_intervals_hold_both_levels(stepped):
    model, *outcomes = stepped
    low, high = model.predict_dist().quantiles([0.05, 0.95]).T.reshape(2, -1, HORIZON)[:, :4]
    for outcome in outcomes:
        assert ((low <= outcome) & (outcome <= high)).mean() >= 0.75
    low, high = model.predict_total().quantiles([0.01, 0.99])[:4].T
    # The true means, since one noisy sum may well fall in the tail of the rarer level.
    old = HORIZON * 400 * np.linspace(1, 2, 10)[:4]
    for mean in old, old * np.array(STEPS)[:, 1]:
        assert ((low <= mean) & (mean <= high)).all()


def test_an_older_step_is_likelier_to_last(stepped):
    model, before, after = stepped
    middle = np.resize((before + after) / 2, 10 * HORIZON)
    chances = model.predict_dist().sf(middle).reshape(-1, HORIZON)[[0, 1, 3], -1]
    assert_allclose(chances, [0.12, 0.33, 0.86], atol=0.04)


def test_a_path_leaves_the_new_level_once_and_paths_add_up_to_the_total(stepped):
    model, before, after = stepped
    prediction = model.prediction()
    levels = prediction.copula.levels(4000, np.random.default_rng(0))[:, HORIZON : 2 * HORIZON]
    assert_allclose((levels < 0.3).mean(axis=0), 0.3, atol=0.03)
    belief = prediction.belief()[HORIZON : 2 * HORIZON]
    paths = np.column_stack([belief[[step]].quantiles(levels[:, step])[0] for step in range(7)])
    high = paths > (before[1] + after[1]) / 2
    assert (high[:, 1:] & ~high[:, :-1]).any(axis=1).mean() < 0.08
    shares = [0.1, 0.5, 0.9]
    total = model.predict_total().quantiles(shares)[1]
    assert_allclose(np.quantile(paths.sum(axis=1), shares), total, rtol=0.04)


def test_other_series_are_as_without_the_mixture(stepped):
    model, plain = stepped[0], copy(stepped[0])
    plain.panel_ = replace(model.panel_, marks=Marks.none())
    assert_array_equal(model.predict()[4 * HORIZON :], plain.predict()[4 * HORIZON :])
    assert_array_equal(model.predict_total().mean()[4:], plain.predict_total().mean()[4:])


@pytest.mark.filterwarnings("ignore:The stock table has no row")
def test_an_order_covers_the_new_level_only_if_a_shortage_is_dear(stepped):
    model, before, after = stepped
    stock = pd.DataFrame({"item": ["item 01"], "on_hand": 0})
    terms = {"on_hand": "on_hand", "lead_time": 0, "holding": 1}
    for shortage, level in (0.1, before), (9, after):
        orders = order(model, stock, {"stock": terms | {"shortage": shortage}})
        assert orders["quantity"].item() == pytest.approx(level[1, 0], rel=0.25)
