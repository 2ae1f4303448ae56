"""Intervals under each action hold what that action would have brought."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import prudent
from prudent.distributions import QuantileTable
from prudent.numerics.levels import LEVELS
from prudent.reductions.actions.moments import Means

pytestmark = pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")


def test_narrowing_a_skewed_amount_keeps_its_mean_and_its_low_quantiles():
    from scipy.stats import lognorm

    belief = QuantileTable(LEVELS, lognorm(1.5).ppf(LEVELS)[None], 0)
    narrow = Means.narrowed(None, belief, 0.9)
    assert narrow.mean() == pytest.approx(belief.mean())
    expected = lognorm(1.35, scale=np.exp((1.5**2 - 1.35**2) / 2)).ppf([0.05, 0.95])
    assert narrow.quantiles([0.05, 0.95])[0] == pytest.approx(expected, rel=0.1)


@pytest.mark.slow
def test_conformal_intervals_hold_for_rows_that_seldom_got_the_action():
    """Calls went mostly to rows whose outcomes are easy to predict. The model takes all alike."""

    def log(rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, rows)
        call = rng.random(rows) < 1 / (1 + np.exp(3 * x))
        table = pd.DataFrame({"x": x, "did": np.where(call, "call", "wait")})
        return table, rng.normal(size=rows) * np.where(x > 0, 3, 1)

    table, y = log(2000, 0)
    model = prudent.ActionModel("did", members=["linear"], n_jobs=1)
    model.fit(table, np.random.default_rng(3).permutation(y))
    sets = prudent.Conformal(model, 0.8).calibrate(*log(4000, 1))
    table, y = log(4000, 2)
    found = sets.predict(table)
    for action in "call", "wait":
        inside = (found[f"lower_{action}"] <= y) & (y <= found[f"upper_{action}"])
        assert inside.mean() == pytest.approx(0.8, abs=0.035)


@pytest.mark.slow
def test_a_conformal_bound_holds_for_the_outcomes_that_censoring_hides():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=4000)})
    life, end = np.exp(table["x"]) * rng.weibull(2, 4000), rng.uniform(0.5, 4, 4000)
    seen, censored = np.minimum(life, end), life > end
    model = prudent.Regressor(members=["linear"], n_jobs=1)
    model.fit(table[:400], seen[:400], censored=censored[:400])
    found = (
        prudent.Conformal(model).calibrate(table[400:2000], seen[400:2000]).predict(table[2000:])
    )
    assert 0.885 < (found["lower"] <= life[2000:]).mean() < 0.95
    assert np.isinf(found["upper"]).all()


@pytest.mark.slow
def test_unlabelled_rows_carry_each_actions_outcome_along_a_curved_cluster():
    """A call works on one moon and waiting on the other, so labels must not cross actions."""
    points, moon = make_moons(1100, noise=0.1, random_state=0)
    table, call = pd.DataFrame(points, columns=["a", "b"]), np.arange(1100) % 2 == 0
    table["did"] = np.where(call, "call", "wait")
    given = np.where(np.arange(800) < 80, (call == moon)[:800], np.nan)

    def loss(unlabelled):
        model = prudent.ActionModel("did", members=["gp"], unlabelled=unlabelled, n_jobs=1)
        found = model.fit(table[:800], given).predict_dists(table[800:])
        return -np.mean(
            [found["call"].log_prob(moon[800:]), found["wait"].log_prob(1 - moon[800:])]
        )

    assert loss(unlabelled=True) < 0.8 * loss(unlabelled=False)


@pytest.mark.slow
def test_unlabelled_rows_leave_a_rate_in_proportion_to_its_exposure():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "years": rng.uniform(0.1, 2, 900)})
    claims = 1.0 * rng.poisson(table["years"] * np.exp(1 + 0.7 * table["x"]))
    claims[400:] = np.nan
    model = prudent.Regressor(members=["linear"], exposure="years", unlabelled=True, n_jobs=1)
    found = model.fit(table, claims).predict(pd.DataFrame({"x": [0, 1], "years": [1, 5]}))
    assert found == pytest.approx([np.e, 5 * np.exp(1.7)], rel=0.1)
    assert any("500 unlabelled rows" in note for note in model.notes_)
