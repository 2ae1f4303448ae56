"""Lifetimes as they are really recorded: in coarse steps, with few events, in any unit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import prudent
from prudent import PrudentError, Regressor
from prudent.evaluation.verdict.censoring import kaplan_meier_guess
from prudent.reductions.lifetimes.entry import is_delayed_entry

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=600)})
LIFE, LIMIT = RNG.exponential(np.exp(0.5 * X["x"])), RNG.uniform(0, 4, 600)
AGE, RUNNING = np.minimum(LIFE, LIMIT), LIFE > LIMIT


def linear(**settings):
    return Regressor(members=["linear"], n_jobs=1, **settings)


@pytest.mark.parametrize("step", [0.5, 1, 30])
@pytest.mark.slow
def test_events_that_come_in_steps_are_predicted_in_steps(step, tmp_path):
    life, limit = step * np.ceil(2 * LIFE), step * 2 * LIMIT
    y, running = np.minimum(life, limit), life > limit
    prudent.save(linear(survived="age").fit(X.assign(age=y), y, censored=running), tmp_path / "m")
    model = prudent.load(tmp_path / "m")
    new, old = (model.predict_dist(X.assign(age=age)) for age in (0, 1.5 * step))
    assert new.cdf(0.99 * step).mean() < 0.01
    assert new.mass(step).mean() == pytest.approx(np.mean(life == step), abs=0.03)
    assert new.mean().mean() == pytest.approx(life.mean(), rel=0.07)
    assert (old.ppf(0.01) == 2 * step).all()


def test_zeros_keep_their_mass_if_no_row_is_censored():
    y = LIFE * (LIMIT > 1)
    belief = linear().fit(X, y, censored=np.zeros(600, dtype=bool)).predict_dist(X)
    assert belief.mass(0).mean() == pytest.approx(np.mean(y == 0), abs=0.02)


def test_a_final_age_is_told_from_an_age_at_entry():
    few = RUNNING & (X["x"] > 1).to_numpy()
    assert not is_delayed_entry("age", np.where(few, AGE, np.nan), AGE, few)
    assert not is_delayed_entry("age", np.where(few, AGE, 0.9 * AGE), AGE, few)
    entry = RNG.integers(1, 6, 600)
    # A fifth of the rows end in the month in which they enter.
    assert is_delayed_entry("age", entry, entry + RNG.geometric(0.2, 600) - 1, RUNNING)
    with pytest.raises(PrudentError, match="name the target as --survived"):
        is_delayed_entry("age", np.where(few, 0.9 * AGE, AGE), AGE, RUNNING)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("ended", [0.005, 0.3])
def test_the_guess_is_the_kaplan_meier_curve_in_any_unit(ended, unit):
    end = np.quantile(LIFE, ended)
    y, times = unit * np.minimum(LIFE, end), np.linspace(-1, 1, 41)[:, None] * end
    guess = kaplan_meier_guess(y, end < LIFE, np.ones(600))(np.zeros(1))
    exact = (times >= LIFE).mean(axis=1)
    assert guess.cdf(unit * times)[:, 0] == pytest.approx(exact, abs=0.02 * ended)
    assert guess.ppf(0.99) < 3 * y.max()


def test_a_pipeline_is_judged_as_its_last_step_is():
    pipeline, table = (
        make_pipeline(FunctionTransformer(), linear(survived="age")),
        X.assign(age=AGE),
    )
    pipeline.fit(table, AGE, regressor__censored=RUNNING)
    whole, last = (
        prudent.evaluate(m, table, AGE, censored=RUNNING) for m in (pipeline, pipeline[-1])
    )
    assert whole.scores == last.scores
    assert "all taken as whole" in str(prudent.evaluate(pipeline, table, AGE))
    with pytest.raises(PrudentError, match="censored"):
        prudent.compare([pipeline, linear()], table, AGE)
