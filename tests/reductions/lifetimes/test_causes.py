"""Competing causes, against their closed form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prudent
from prudent import PrudentError, Regressor

pytestmark = pytest.mark.slow


def hazards(x):
    return np.column_stack([0.3 * np.exp(0.7 * x), 0.5 * np.exp(-0.5 * x)])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    times, watched = rng.exponential(1 / hazards(x)), rng.uniform(0.5, 5, 2000)
    running = times.min(axis=1) > watched
    cause = np.where(running, None, np.array(["relapse", "death"])[times.argmin(axis=1)])
    time = np.minimum(times.min(axis=1), watched)
    return pd.DataFrame({"x": x, "time": time, "cause": cause, "running": running})


def test_incidence_is_that_of_the_cause_specific_hazards(table, tmp_path):
    model = Regressor(members=["linear"], n_jobs=1)
    prudent.save(model.fit(table, "time", censored="running", causes="cause"), tmp_path / "m")
    model, new = prudent.load(tmp_path / "m"), pd.DataFrame({"x": [-1.0, 0, 1]})
    assert model.roles_.cause == "cause"
    assert f"'death' ({(table['cause'] == 'death').sum():,})" in " ".join(model.notes_)
    rates = hazards(new["x"].to_numpy())
    whole = rates.sum(axis=1, keepdims=True)
    for at in 0.5, 2:
        found = model.incidence(new, at)
        assert_allclose(
            found[["relapse", "death"]], rates / whole * -np.expm1(-whole * at), atol=0.05
        )
        assert_allclose(found.sum(axis=1), model.predict_dist(new).cdf(at))
    assert not model.incidence(new, 0).to_numpy().any()
    with pytest.raises(PrudentError, match="at is a time"):
        model.incidence(new, [1, 2])


def test_a_cause_is_needed_for_each_ended_row_and_for_incidence(table):
    model = Regressor(members=["linear"], n_jobs=1)
    with pytest.raises(PrudentError, match="a row that has ended needs its cause"):
        model.fit(table, "time", causes="cause")
    with pytest.raises(PrudentError, match="fitted with causes"):
        model.fit(table[["x"]][:50], table["time"][:50]).incidence(table, 1)


def test_a_formula_that_censors_a_competing_ending_is_noted(table):
    rows = table[:200].drop(columns="running").fillna({"cause": "alive"})
    model = Regressor(members=["linear"], n_jobs=1).fit(rows, "time", censored='cause != "relapse"')
    (note,) = (note for note in model.notes_ if "--cause" in note)
    assert all(words in note for words in ("'death'", "'alive'", "still running"))
