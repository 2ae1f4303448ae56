"""One case in several rows."""

import numpy as np
import pandas as pd
import pytest

from prudent import Classifier
from prudent.blend.copies import Copies
from prudent.blend.similarity import Similarity


def stacked(cases=150, times=3, columns=5, rounded=lambda X: X):
    """Rows of noise stacked with a batch label, their coin-flip labels, and each row's case."""
    rng = np.random.default_rng(0)
    case = np.tile(np.arange(cases), times)
    X = pd.DataFrame(rounded(rng.normal(size=(cases, columns)))[case]).add_prefix("x")
    return X.assign(batch=np.arange(len(X)) // cases), rng.integers(2, size=cases)[case], case


def found(X, y):
    return Copies.find([cells.to_numpy() for _, cells in pd.DataFrame(X).items()], y, seed=0)


def noise(shape):
    return np.random.default_rng(1).normal(size=shape)


CHANGES = {
    "a batch label": lambda X: X,
    "a column that creeps": lambda X: X.assign(x0=X["x0"] + 0.3 * X["batch"]),
    "a column drawn afresh": lambda X: X.assign(x0=noise(len(X))),
    "jitter everywhere": lambda X: X.drop(columns="batch") + 0.01 * noise((len(X), 5)),
    "scattered gaps": lambda X: X.mask(noise(X.shape) > 2),
    "one decimal": lambda X: X.round(1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_share_a_group(change):
    X, y, case = stacked()
    copies = found(CHANGES[change](X), y)
    assert (pd.Series(copies.groups).groupby(case).nunique() == 1).mean() > 0.95
    assert len(set(copies.groups)) > 135
    assert "--group" in copies.note


@pytest.mark.parametrize(("columns", "rounded"), [(6, np.round), (12, np.sign), (30, np.sign)])
def test_near_copies_of_coarse_columns(columns, rounded):
    X, y, case = stacked(columns=columns, rounded=rounded)
    assert pd.Series(found(X, y).groups).groupby(case).nunique().max() == 1


def test_only_some_rows_copied():
    X, y, case = stacked(400, 2)
    assert (pd.factorize(found(X[:480], y[:480]).groups)[0] == case[:480]).all()


def test_records_that_differ_in_most_columns_draw_only_a_note():
    X, y, _ = stacked(columns=3)
    copies = found(np.hstack([X, noise((len(X), 4))]), y)
    assert copies.groups is None
    assert "too good" in copies.note


def test_a_designed_experiment_splits_freely():
    X, _, _ = stacked()
    assert found(X, (X["x0"] + X["batch"] + noise(len(X))).to_numpy()) == Copies()


@pytest.mark.parametrize("target", ["coin", "sign", "sum"])
@pytest.mark.parametrize("step", [1e-9, 0.3, 1])
def test_rows_that_merely_share_values_split_freely(target, step):
    rng = np.random.default_rng(0)
    coarse = np.round(rng.normal(size=(600, 3)) / step)
    y = {"coin": rng.integers(2, size=600), "sign": coarse.sum(1) > 0, "sum": coarse.sum(1)}[target]
    assert found(np.column_stack([coarse, rng.normal(size=600)]), y) == Copies()


@pytest.mark.slow
@pytest.mark.parametrize("label", ["batch", "date"])
def test_no_skill_is_claimed_on_stacked_noise(label):
    X, y, _ = stacked(100, 4)
    if label == "date":
        X["batch"] = pd.Timestamp("2024-01-31") + pd.to_timedelta(30 * X["batch"], "D")
    model = Classifier(members=["linear", "forest"]).fit(X, y)
    summary = model.summary_
    assert summary.guess_score - summary.score < 2 * summary.standard_error
    assert "near-copies kept together" in summary.split
    assert "--group" in model.notes_[0]


def test_one_row_against_all_agrees_with_the_pairs():
    columns = [*noise((40, 200)), *(noise((15, 200)) > 0.5).astype(int)]
    similarity, rows = Similarity.of(columns, np.arange(200)), np.arange(1, 200)
    assert similarity.to_all(0)[1:] == pytest.approx(similarity(0 * rows, rows), rel=1e-4)
