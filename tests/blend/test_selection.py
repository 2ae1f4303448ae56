import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import prudent
from prudent.diagnostics.selection import LIKE_UNLABELLED
from prudent.validation.ranks import separation

pytestmark = pytest.mark.slow


def applicants(rows=700, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=rows), "score": rng.normal(size=rows)})
    X["branch"] = rng.choice([f"b{n}" for n in range(30)], rows)
    return X, pd.Series(np.where(X["score"] + rng.normal(size=rows) > 0, "good", "bad"), name="y")


def test_the_auc_and_its_z_score_are_scipys():
    rng = np.random.default_rng(0)
    values, second = rng.integers(6, size=90).astype(float), rng.random(90) < 0.3
    peer = mannwhitneyu(values[second], values[~second], use_continuity=False, method="asymptotic")
    auc, z = separation(values, second)
    assert auc == pytest.approx(peer.statistic / second.sum() / (~second).sum())
    assert 2 * prudent.distributions.Normal(0, 1).sf(abs(z))[0] == pytest.approx(peer.pvalue)


def test_outcomes_of_the_approved_alone_are_noticed_and_the_refused_flagged(tmp_path):
    X, y = applicants()
    with pytest.warns(prudent.PrudentWarning, match="differ plainly.*'score'"):
        model = prudent.Classifier(["linear"]).fit(X, y.where(X["score"] > -0.3))
    prudent.save(model, tmp_path / "m")
    fresh = applicants(seed=1)[0]
    status = prudent.load(tmp_path / "m").predict_dist(fresh).status
    flagged = pd.Series(status).str.contains(LIKE_UNLABELLED)
    assert flagged[fresh["score"] < -0.5].mean() > 0.95
    assert flagged[fresh["score"] > 0].mean() < 0.02


def test_targets_missing_at_random_raise_no_alarm():
    X, y = applicants()
    with warnings.catch_warnings(action="error"):
        model = prudent.Classifier(["linear"]).fit(X, y.where(np.arange(len(y)) % 5 == 0))
    assert model.selection_ is None


def test_a_file_gets_the_same_check(tmp_path):
    X = applicants()[0]
    X.assign(y=X["age"].where(X["score"].abs() < 0.8) + X["score"]).to_csv(tmp_path / "t.csv")
    with pytest.warns(prudent.PrudentWarning, match="differ plainly.*'score'"):
        policy = prudent.fit(tmp_path / "t.csv", "y", model="linear")
    assert policy.model.selection_.auc > 0.95


def test_rows_whose_outcome_is_not_yet_due_are_not_a_selection():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(400) // 2, "size": rng.normal(size=400)})
    X.loc[300:, "size"] += 3
    y = pd.Series(rng.normal(size=400)).mask(X.index >= 300)
    assert prudent.Regressor(members=["linear"]).fit(X, y, time=X["day"]).selection_ is None
