"""A scorecard against brute force, its own printed card, and fresh rows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prudent
from prudent.blend import distillation
from prudent.models import ScorecardClassifier
from prudent.models.linear.scorecard.bins import BinLimits, FineClasses, best_binning


def patients(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["marker", "bend", "noise", "more noise"])
    X["age"], X["ward"] = rng.integers(20, 90, rows), rng.choice(list("abcd"), rows)
    X["smokes"] = rng.random(rows) < 0.3
    log_odds = X["marker"] + 0.6 * X["bend"] ** 2 + 1.5 * (X["age"] >= 65) + X["smokes"] - 2.5
    untested = rng.random(rows) < 0.15
    log_odds = log_odds + X["ward"].isin(["b", "d"]) - (X["marker"] + 3) * untested
    X["marker"] = X["marker"].mask(untested)
    return X, np.where(rng.random(rows) < expit(log_odds), "yes", "no"), expit(log_odds)


@pytest.mark.parametrize("seed", range(4))
def test_the_bins_are_the_best_of_all_that_have_enough_rows(seed):
    rng = np.random.default_rng(seed)
    values, curvatures = rng.integers(10, size=200).astype(float), np.full(200, 0.25)
    residuals = rng.normal(size=10)[values.astype(int)] / 4 + rng.normal(size=200) / 2
    residuals -= residuals.mean()

    def gain(cuts):
        bins = np.digitize(values, cuts)
        if np.bincount(bins).min() < 30:
            return -np.inf
        squares = np.bincount(bins, residuals) ** 2
        return (squares / (np.bincount(bins, curvatures) + 2)).sum() / 2 - len(cuts)

    best = max(gain(cuts) for count in range(4) for cuts in combinations(range(1, 10), count))
    fine = FineClasses.of(values, np.ones(200), category=False)
    found = best_binning(fine, residuals, curvatures, 0, BinLimits(4, 30, 1.0))
    assert found.gain == pytest.approx(best)


def test_it_finds_the_columns_the_step_and_the_gaps():
    X, y, truth = patients(4000)
    model = ScorecardClassifier(5, 4, 100).fit(X, y)
    card = model.card()
    assert set(card["column"]) == {"marker", "bend", "age", "ward", "smokes"}
    assert card.groupby("column").size().max() == 4
    assert card["rows"].min() >= 100
    points = card.set_index(["column", "bin"])["points"]
    assert points["marker", "missing"] == 0
    assert points["smokes", "yes (1)"] == pytest.approx(10 / np.log(2), abs=3)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.07


def test_doubt_is_half_a_nat_for_each_free_weight_over_the_rows():
    X = np.repeat([[0.0], [1.0], [2.0]], 300, axis=0)
    y = np.arange(900) % 10 < np.repeat([3, 5, 7], 300)
    assert ScorecardClassifier().fit(X, y).doubt(X).sum() == pytest.approx(3 / 2, rel=0.15)


def test_monotone_holds_against_the_data():
    X, y, _ = patients(1500)
    model = ScorecardClassifier(monotone={"bend": "yes", "age": "no"}).fit(X, y)
    rise = model.points(X.assign(bend=X["bend"] + 0.5)) - model.points(X)
    assert rise.min() == 0 < rise.max()
    assert (model.points(X.assign(age=X["age"] + 10)) <= model.points(X)).all()


def test_a_rare_level_is_never_named_and_dates_are_not_read():
    X, y, _ = patients(1000)
    X.loc[np.flatnonzero(y == "yes")[:9], "ward"] = "secret"
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(30 * (y == "yes"), "D")
    model = ScorecardClassifier().fit(X, y)
    assert "ward" in model.rules()
    assert "secret" not in model.rules()
    assert "day" not in model.rules()
    np.testing.assert_array_equal(*(model.points(X.assign(ward=w)) for w in ("secret", "new")))


def test_with_nothing_to_learn_it_gives_the_base_rate():
    X = pd.DataFrame({"same": np.ones(40), "empty": np.nan, "few": [1, 2] + [np.nan] * 38})
    model = ScorecardClassifier().fit(X, [0, 0, 0, 1] * 10)
    assert model.card().empty
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.25, abs=0.01)


def test_what_a_scorecard_cannot_be_is_refused():
    table = patients(90)[0].assign(y=list("abc") * 30)
    with pytest.raises(prudent.PrudentError, match="has 3 classes"):
        prudent.fit(table, "y", model="scorecard", jobs=1)
    with pytest.raises(prudent.PrudentError, match="Add --model scorecard"):
        prudent.fit(table, "y", max_columns=3)
    with pytest.raises(prudent.PrudentError, match="max_columns"):
        prudent.fit(table, "y", model="scorecard", max_columns=0)


@pytest.mark.slow
def test_the_printed_card_gives_the_risk_and_the_verdict_its_price(tmp_path):
    X, y, _ = patients(800)
    options = {"effort": "quick", "jobs": 1}
    policy = prudent.fit(X.assign(y=y), "y", model="scorecard", max_columns=2, **options)
    full = prudent.fit(X.assign(y=y), "y", **options)
    (comparison,) = policy.verdict_.comparisons
    assert comparison.score.other == pytest.approx(full.model.summary_.score)
    assert comparison.score.model == pytest.approx(policy.model.summary_.score)
    assert comparison.score.gain.upper < 0
    assert "Against the full blend" in str(policy.verdict_)

    prudent.save(policy, tmp_path / "card")
    model = prudent.load(tmp_path / "card").model
    card, totals = model.readable_, 0
    for column in card.columns_:
        values = X[column.name].to_numpy(float)
        totals += column.points[np.where(np.isnan(values), -1, np.digitize(values, column.cuts))]
    assert len(card.columns_) == 2
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], card.risks_[totals], atol=1e-12)


@pytest.mark.slow
def test_no_label_reaches_the_card_that_is_tested_on_it(monkeypatch):
    X, y, _ = patients(300)
    found = []

    def twice(card, training):
        test = training.folds.pairs[0][1]
        flipped = training.target.copy()
        flipped[test] = 1 - flipped[test]
        for each in training, training.mapped(lambda _: flipped):
            taught = distillation.distil(card, each)
            found.append(taught.uncalibrated[test])
        return taught

    monkeypatch.setattr("prudent.reductions.labels.distil", twice)
    prudent.Classifier(["scorecard"], n_jobs=1, effort="quick").fit(X, y)
    assert np.ptp(found[0][:, 1]) > 0.2
    np.testing.assert_array_equal(*found)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::prudent.PrudentWarning")
@pytest.mark.parametrize(
    ("rows", "role"), [(12, None), (200, "time"), (200, "group"), (200, "count"), (200, "weight")]
)
def test_it_is_taught_whatever_the_rows_are(rows, role):
    X, y, _ = patients(rows)
    table = X.assign(y=y, n=np.arange(rows) // 50 + 1)
    costs = {"reject": {"cost": 0.3, "max_share": 0.1}}
    options = {"model": "scorecard", "effort": "quick", "jobs": 1} | ({role: "n"} if role else {})
    (comparison,) = prudent.fit(table, "y", costs, **options).verdict_.comparisons
    assert 0 < comparison.score.model < 1
