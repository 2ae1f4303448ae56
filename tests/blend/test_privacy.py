"""What a model file must not hold, found by searching its bytes; and who may read it."""

import io
import os
import stat
import zipfile

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import models

WORDS = "please help my new card has not arrived and the payment was lost again today"


def unpacked(model, path):
    prudent.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(name) for name in archive.namelist()).lower()


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(0)
    words = WORDS.split()
    X = pd.DataFrame(
        {
            "message": [f"{' '.join(rng.choice(words, 9))} zq{n // 2}x" for n in range(240)],
            "patient": [f"Person-{n:03}" for n in rng.integers(150, size=240)],
            "ward": ["Isolation"] * 9 + ["North", "South", "East"] * 77,
            "income": rng.lognormal(10, 1, 240),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(900, size=240), "D"),
        }
    )
    return X, np.log(X["income"]) + rng.normal(size=240) > 10


@pytest.mark.slow
def test_no_text_row_or_rare_level_is_in_the_file(cases, tmp_path):
    X, y = cases
    members = ["words", "linear", "splines", "gp", "tree", "forest", "gaussian", "naive-bayes"]
    model = prudent.Classifier(members=members).fit(X, y)
    saved = unpacked(model, tmp_path / "model")
    assert b"north" in saved
    for secret in (*X["message"], *X["patient"], "Isolation", "zq7x", "zq77x"):
        assert secret.lower().encode() not in saved
    assert not np.isin(model.background_.frame()["income"], X["income"]).any()
    loaded = prudent.load(tmp_path / "model")
    shouted = X.assign(ward=X["ward"].str.upper())
    np.testing.assert_array_equal(loaded.predict_proba(shouted), model.predict_proba(X))
    assert list(loaded.schema_.conform(X)["ward"]) == list(X["ward"])
    assert unpacked(loaded, tmp_path / "again") == saved


@pytest.mark.parametrize(
    "model",
    [models.BayesianLinearRegressor(), models.AdditiveRegressor(), models.LassoRegressor()],
    ids=lambda model: type(model).__name__,
)
def test_single_models_hide_rare_levels_too(model, cases, tmp_path):
    X = cases[0][["ward", "income"]]
    assert b"isolation" not in unpacked(model.fit(X, np.log(X["income"])), tmp_path / "model")
    np.testing.assert_array_equal(prudent.load(tmp_path / "model").predict(X), model.predict(X))


def test_the_background_keeps_the_tables_shape_and_none_of_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(30, size=(600, 6)), columns=list("abcdef"))
    X["b"] = X["a"] + rng.integers(5, size=600)
    rows = prudent.Regressor(members=["linear"]).fit(X, X["a"] + rng.normal(size=600)).background_
    rows = rows.frame()
    assert rows.merge(X).empty
    assert rows["a"].corr(rows["b"]) > 0.8
    assert np.abs(rows.mean() - X.mean()).max() < 0.25 * X["a"].std()


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (prudent.Classifier(members=["linear", "gaussian", "naive-bayes"]), "class"),
        (prudent.Regressor(members=["poisson"]), "count"),
        pytest.param(prudent.Regressor(members=["linear"]), "censored", marks=pytest.mark.slow),
    ],
)
def test_no_array_holds_a_rows_numbers(model, kind, tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(size=(200, 12)), rng.poisson(3, 200)
    roles = {"censored": rng.random(200) < 0.2} if kind == "censored" else {}
    prudent.save(model.fit(X, y > 2 if kind == "class" else y, **roles), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        arrays = [archive.read(name) for name in archive.namelist() if name.endswith(".npy")]
    for array in arrays:
        assert np.isin(X, np.load(io.BytesIO(array))).sum(axis=1).max() <= 4


def test_no_landmark_is_a_training_row():
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = models.KernelClassifier(40).fit(X, X[:, 0] * X[:, 1] > 0)
    rows = model.scaling_(X) * model.landmarks_.relevance
    assert np.abs(rows[:, None] - model.landmarks_.points).max(axis=2).min() > 1e-4


def test_the_blends_gaussian_process_holds_no_row_and_loses_little():
    X = np.random.default_rng(0).normal(size=(260, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(0, 0.1, 260)
    (model,) = prudent.Regressor(members=["gp"]).fit(X[:130], y[:130]).members_["gp"].models
    assert np.abs(model._to_points(X[:130])[:, None] - model.points_).max(axis=2).min() > 1e-4
    exact = models.GaussianProcessRegressor(model.kernel_, tune=False).fit(X[:130], y[:130])
    errors = [np.abs(each.predict(X[130:]) - y[130:]).mean() for each in (model, exact)]
    assert errors[0] < 1.1 * errors[1]


def test_a_fit_names_the_members_that_keep_rows():
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = X.sum(axis=1) + np.random.default_rng(1).normal(size=30)
    for members, named in ((["neighbours"], True), (["linear", "gp"], False)):
        notes = prudent.Regressor(members=members).fit(X, y).notes_
        assert (
            any("holds training rows" in note and ": neighbours." in note for note in notes)
            is named
        )


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits.")
@pytest.mark.parametrize(("table", "expected"), [(None, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_the_file_is_no_more_readable_than_the_table(table, expected, tmp_path):
    model = models.LinearRegressor().fit([[0], [1], [2]], [1, 2, 4])
    like = table and tmp_path / "table.csv"
    if like:
        like.touch()
        like.chmod(table)
    before = os.umask(0o022)
    try:
        prudent.save(model, tmp_path / "model", like=like)
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == expected


@pytest.mark.slow
def test_a_large_forest_is_packed_without_loss(tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=6000), rng.integers(5, size=6000)]
    model = models.ForestRegressor(4, 1).fit(X, y := rng.integers(200, size=6000))
    assert b"packedtrees" in unpacked(model, tmp_path / "model")
    np.testing.assert_array_equal(prudent.load(tmp_path / "model").predict(X), model.predict(X))
    # Training rows reach the leaves that hold them, though thresholds lie on a grid.
    leaves = model.trees_.leaves(X)[:1]
    assert (model.shares_.pooled(leaves)[np.arange(6000), y] > 0).all()
