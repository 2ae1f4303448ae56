"""Tables on which a stack is tempted to claim more than it knows. Coverage is on fresh rows."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import Classifier, PrudentWarning, Regressor


def coverage(model, X, y):
    lower, upper = model.predict_dist(X).interval(0.9)
    return np.mean((lower <= y) & (y <= upper))


def simulate(rng, rows, columns=3):
    X = rng.normal(size=(rows, columns))
    return X, 2 * X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=rows)


def mean_coverage(make, rows, seeds):
    """Fit on the first `rows` of each seed's table, and judge on the rest."""
    covered = []
    for seed in range(seeds):
        X, y = make(np.random.default_rng(seed))
        covered.append(coverage(Regressor().fit(X[:rows], y[:rows]), X[rows:], y[rows:]))
    return np.mean(covered)


@pytest.mark.slow
def test_more_columns_than_rows():
    assert 0.85 <= mean_coverage(lambda rng: simulate(rng, 540, 200), 40, seeds=4) <= 0.95


@pytest.mark.parametrize(("rows", "most"), [(10, 0.97), (25, 0.95)])
@pytest.mark.slow
def test_very_few_rows(rows, most):
    assert 0.85 <= mean_coverage(lambda rng: simulate(rng, 500), rows, seeds=12) <= most


@pytest.mark.slow
def test_few_rows_of_many_mixed_columns():
    def houses(rng, rows=650):
        sizes = rng.lognormal(size=(rows, 30))
        kinds = rng.zipf(1.8, size=(rows, 40)).clip(max=12)
        logs = 0.3 * np.log(sizes[:, :3]).sum(axis=1) + 0.2 * (kinds[:, :4] == 1).sum(axis=1)
        frame = pd.DataFrame(sizes).add_prefix("size")
        frame = frame.join("kind " + pd.DataFrame(kinds).add_prefix("kind").astype(str))
        return frame, np.round(1e5 * np.exp(logs + 0.1 * rng.standard_t(4, rows)), -2)

    assert 0.85 <= mean_coverage(houses, 150, seeds=2) <= 0.95


@pytest.mark.slow
def test_a_text_identifier_is_set_aside():
    def named(rng):
        X, y = simulate(rng, 600)
        return pd.DataFrame(X, columns=[*"abc"]).assign(name=[f"C{k:04}" for k in range(600)]), y

    X, y = named(np.random.default_rng(0))
    model = Regressor(members=["linear"]).fit(X, y)
    assert model.schema_.names == list("abc")
    assert "Set aside column 'name'" in model.notes_[0]
    assert 0.85 <= mean_coverage(named, 100, seeds=3) <= 0.95


@pytest.mark.slow
def test_a_row_number_in_a_file_sorted_by_its_target():
    X, y = simulate(np.random.default_rng(0), 1300)
    frame, order = pd.DataFrame(X, columns=[*"abc"]), np.argsort(y[:300])
    model = Regressor().fit(frame.iloc[order].assign(n=np.arange(300)), y[order])
    assert "Set aside column 'n'" in model.notes_[0]
    assert 0.85 <= coverage(model, frame[300:].assign(n=np.arange(300, 1300)), y[300:]) <= 0.95


@pytest.mark.slow
def test_no_skill_is_claimed_on_noise():
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(540, 200)), rng.normal(size=540)
        model = Regressor().fit(X[:40], y[:40])
        summary = model.summary_
        assert summary.guess_score - summary.score < 2 * summary.standard_error
        guess = prudent.distributions.Normal(np.full(500, y[:40].mean()), y[:40].std())
        ratios.append(model.predict_dist(X[40:]).crps(y[40:]).mean() / guess.crps(y[40:]).mean())
    assert np.mean(ratios) <= 1.1


@pytest.mark.slow
def test_every_row_twice():
    X, y = simulate(np.random.default_rng(0), 1150)
    twice = np.tile(np.arange(150), 2)
    model = Regressor().fit(X[twice], y[twice])
    assert "identical rows kept together" in model.summary_.split
    assert 0.85 <= coverage(model, X[150:], y[150:]) <= 0.95

    labels = y > 0
    belief = Classifier().fit(X[twice], labels[twice]).predict_dist(X[150:])
    assert -belief.log_prob(labels[150:]).mean() < 0.7 * np.log(2)


@pytest.mark.slow
def test_new_groups():
    covered = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(340), 8)
        traits, effects = rng.normal(size=(340, 2))[groups], rng.normal(0, 2, 340)[groups]
        X, y = simulate(rng, len(groups))
        X, y, old = np.hstack([X, traits]), y + effects, groups < 40
        model = Regressor().fit(X[old], y[old], groups=groups[old])
        assert "by whole groups" in model.summary_.split
        covered.append(coverage(model, X[~old], y[~old]))
    assert 0.85 <= np.mean(covered) <= 0.95


@pytest.mark.slow
def test_a_drifting_series_predicted_forward():
    covered = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = simulate(rng, 480)
        days = np.arange(480.0)
        X, y = np.column_stack([X, days]), y + np.cumsum(rng.normal(0, 0.15, 480))
        model = Regressor().fit(X[:400], y[:400], time=days[:400])
        assert "forward in time" in model.summary_.split
        assert model.held_out_.rows.min() > 0
        covered.append(coverage(model, X[400:], y[400:]))
    assert 0.85 <= np.mean(covered) <= 0.95


@pytest.mark.parametrize("start", [0, np.datetime64("2024-01-01")])
def test_the_near_future_is_in_range_after_forward_folds(start):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": start + np.arange(120), "size": rng.normal(size=120)})
    model = Regressor(members=["linear"]).fit(frame, rng.normal(size=120), time=frame["day"])
    # Ordinary rows may come as long after the training rows as those took.
    later = pd.DataFrame({"day": start + np.array([220, 260]), "size": 0.0})
    flagged = ["day outside" in status for status in model.predict_dist(later).status]
    assert flagged == [False, True]


def test_a_column_that_gives_the_target_away():
    X, y = simulate(np.random.default_rng(0), 200)
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(refund=np.exp(y))
    with pytest.warns(PrudentWarning, match="'refund' alone almost determines"):
        Regressor(members=["linear"]).fit(frame, y)


def exact_sum(rows, columns):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X, 3 * X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 1e-3, rows)


def test_a_new_gap_widens_by_as_much_as_its_column_matters():
    X, y = exact_sum(1200, 3)
    model = Regressor(members=["linear"]).fit(X[:200], y[:200])
    without_first, without_last = (np.where(np.arange(3) == k, np.nan, X[200:]) for k in (0, 2))
    assert 0.8 <= coverage(model, without_first, y[200:]) <= 0.95
    assert np.median(model.predict_dist(without_last).std()) < 2e-3


def test_the_claim_counts_the_widening_that_new_rows_will_get():
    X, y = exact_sum(2100, 20)
    model = Regressor(members=["linear"]).fit(X[:100], y[:100])
    fresh = model.predict_dist(X[100:]).crps(y[100:]).mean()
    assert 0.4 < model.summary_.score / fresh < 2.5


@pytest.mark.slow
def test_intervals_widen_far_from_the_training_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 200)
    model = Regressor().fit(pd.DataFrame({"x": x}), np.sin(6 * x) + rng.normal(0, 0.1, 200))
    far = pd.DataFrame({"x": [0.5, 1.5, 3, 10]})
    belief, parts = model.predict_dist(far), model.uncertainty(far)
    lower, upper = belief.interval(0.9)
    assert (np.diff(upper - lower) > 0).all()
    assert belief.status[0] == "ok"
    assert all("outside" in status for status in belief.status[1:])
    assert (parts["limited_data"] > parts["noise"]).tolist() == [False, True, True, True]
    np.testing.assert_allclose(np.hypot(parts["noise"], parts["limited_data"]), belief.std())
    assert model.rank_for_labelling(far).index[-1] == 0
