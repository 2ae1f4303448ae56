import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.neighbors import KNeighborsRegressor

import prudent
from prudent import models
from prudent.data import Roles
from prudent.data.batches import BatchedDataset
from prudent.data.scan import Scan
from prudent.errors import PrudentWarning, TableError
from prudent.estimators import passes
from prudent.tables import Source


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1200))
    kind = rng.choice(["p", "q", "r"], 1200)
    y = 2 * a - b + (kind == "q") + rng.normal(size=1200)
    return pd.DataFrame({"a": a + 1e8, "b": b, "kind": kind, "w": rng.integers(1, 4, 1200), "y": y})


def in_batches(table, path, rows=250):
    prudent.write_table(table, path)
    source = Source(path)
    source.batch_rows = rows
    return source


def test_every_source_gives_the_fit_in_memory(table, tmp_path):
    X = table[["a", "b", "kind"]]
    expected = models.BayesianLinearRegressor().fit(X, table["y"], table["w"]).predict_dist(X)
    partitioned = dd.from_pandas(table, npartitions=4)
    partitioned.to_parquet(tmp_path / "folder")
    for source in (in_batches(table, tmp_path / "t.csv", 500), tmp_path / "folder", partitioned):
        model = prudent.fit_in_passes(
            models.BayesianLinearRegressor(), source, "y", weight="w", sample_rows=100
        )
        assert_allclose(model.predict_dist(X).mean(), expected.mean(), atol=1e-9)
        assert_allclose(model.predict_dist(X).std(), expected.std(), rtol=1e-9)
        assert "all 1,200 rows" in model.notes_[-1]


@pytest.mark.parametrize(
    "name", [name for name in models.__all__ if hasattr(getattr(models, name), "fit_passes")]
)
@pytest.mark.slow
def test_every_model_that_fits_in_passes_equals_its_fit_in_memory(table, tmp_path, name):
    model = getattr(models, name)()
    table = table.assign(b=table["b"].mask(table["b"] > 1.5), y=table["y"].abs().round())
    X, y, weights = table[["a", "b", "kind"]], table["y"], table["w"]
    if is_classifier(model):
        y = np.where(y > 1, "far", "near")
    source = in_batches(table.assign(y=y), tmp_path / "t.parquet", 400)
    found = prudent.fit_in_passes(clone(model), source, "y", weight="w", sample_rows=40)
    assert_allclose(answers(found, X), answers(model.fit(X, y, weights), X), rtol=1e-9, atol=1e-9)


def answers(model, X):
    if is_classifier(model):
        belief = model.predict_dist(X)
        return np.vstack([belief.probabilities, belief.base_rate])
    if is_regressor(model):
        belief = model.predict_dist(X)
        assert (belief.status == "ok").all()
        return [belief.mean(), belief.std()]
    return model.score_samples(X)


@pytest.mark.parametrize(
    "name", ["LogisticClassifier", "GaussianClassifier", "NaiveBayesClassifier"]
)
def test_a_class_and_a_level_outside_the_sample_are_found(table, tmp_path, name):
    table = table.assign(y=np.where(table["y"] > 0, 1, 0))
    table.loc[1190:, ["y", "kind"]] = 2, "late"
    X, model = table[["a", "b", "kind"]], getattr(models, name)()
    source = in_batches(table, tmp_path / "t.parquet", 600)
    found = prudent.fit_in_passes(clone(model), source, "y", ignore=["w"], sample_rows=30)
    assert found.classes_.tolist() == [0, 1, 2]
    assert_allclose(found.predict_proba(X), model.fit(X, table["y"]).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(("column", "nothing"), [("y", np.nan), ("w", 0)])
def test_a_level_is_found_though_its_first_row_does_not_count(table, tmp_path, column, nothing):
    table = table.copy()
    table.loc[[700, 900], "kind"] = "rare"
    table.loc[700, column] = nothing
    source = in_batches(table, tmp_path / "t.csv")
    model = prudent.fit_in_passes(models.LinearRegressor(), source, "y", weight="w", sample_rows=20)
    assert "rare" in model.schema_.select(["kind"]).columns[0].levels


def test_a_model_with_no_target(table, tmp_path):
    X = table[["a", "b", "y"]]
    found = prudent.fit_in_passes(models.PCA(), in_batches(X, tmp_path / "t.csv"), sample_rows=20)
    assert_allclose(found.transform(X), models.PCA().fit(X).transform(X), atol=1e-9)


def test_a_bad_weight_is_named_by_its_line(table, tmp_path):
    source = in_batches(table.assign(w=table["w"].mask(table.index == 900, -1)), tmp_path / "t.csv")
    with pytest.raises(TableError, match="'w', line 902: a weight"):
        prudent.fit_in_passes(models.LinearRegressor(), source, "y", weight="w", sample_rows=20)


def test_any_other_model_gets_an_even_sample_and_a_warning(table):
    counts = pd.DataFrame({"b": table["b"], "y": np.arange(1200) % 500})
    with pytest.warns(PrudentWarning, match="sample of 100 of the 1,200 rows"):
        model = prudent.fit_in_passes(KNeighborsRegressor(), counts, "y", sample_rows=100)
    assert model.n_samples_fit_ == 100


def test_rows_with_no_target_are_counted_and_left_out(table, tmp_path):
    table = table.assign(y=table["y"].mask(table.index < 300)).drop(columns="w")
    found = prudent.fit_in_passes(
        models.LinearRegressor(), in_batches(table, tmp_path / "t.parquet"), "y"
    )
    expected = models.LinearRegressor().fit(table[300:].drop(columns="y"), table["y"][300:])
    assert_allclose(found.predict(table), expected.predict(table), atol=1e-9)
    assert "300 rows have no 'y'" in found.notes_[-1]
    with pytest.raises(TableError, match="'y' is empty"):
        prudent.fit_in_passes(models.LinearRegressor(), table[:300], "y")


def sample_of(source, rows, seed=0):
    return BatchedDataset(Scan(source), Roles(None), rows, seed).sample


def test_the_stack_refits_what_it_can_and_says_so(table, tmp_path):
    source = in_batches(table.drop(columns="w"), tmp_path / "t.parquet")
    model = prudent.Regressor(members=["linear"])
    prudent.fit_in_passes(model, source, "y", sample_rows=60)
    assert "sample of 60 of the 1,200 rows" in model.notes_[-1]
    assert "linear learnt from every row" in model.notes_[-1]
    sample = sample_of(source, 60)
    alone = clone(model).fit(sample.drop(columns="y"), sample["y"])
    truth = 2 * (table["a"] - 1e8) - table["b"] + (table["kind"] == "q")
    error, former = (np.std(fitted.predict(table) - truth) for fitted in (model, alone))
    assert error < former / 2


@pytest.mark.slow
def test_the_stack_of_classifiers_gains_from_every_row(table, tmp_path):
    table = table.drop(columns="w").assign(y=np.where(table["y"] > 0, "up", "down"))
    model = prudent.Classifier(members=["linear"])
    prudent.fit_in_passes(model, in_batches(table, tmp_path / "t.csv"), "y", sample_rows=100)
    assert "linear learnt from every row" in model.notes_[-1]
    X = table.drop(columns="y")
    whole = models.LogisticClassifier().fit(X, table["y"]).predict_proba(X)
    assert_allclose(model.members_["linear"].models[0].coef_.ravel()[:2], [3.4, -1.7], atol=0.4)
    assert np.abs(model.predict_proba(X) - whole).mean() < 0.05


def test_a_sample_is_even_and_depends_only_on_the_seed(tmp_path):
    table = pd.DataFrame({"n": np.arange(20_000), "c": "x"})
    small, large = (in_batches(table, tmp_path / "t.csv", rows) for rows in (900, 50_000))
    drawn = sample_of(small, 2000)["n"].to_numpy()
    assert len(drawn) == 2000
    assert (np.diff(drawn) > 0).all()
    assert_allclose(np.histogram(drawn, 4, (0, 20_000))[0], 500, atol=70)
    assert (drawn == sample_of(large, 2000)["n"]).all()
    assert len(np.intersect1d(drawn, sample_of(small, 2000, seed=1)["n"])) < 300


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_what_fits_in_memory(table, tmp_path, monkeypatch, ending):
    source = in_batches(table, tmp_path / f"t.{ending}")
    assert passes.fits_in_memory(source)
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", table.size - 1)
    assert not passes.fits_in_memory(source)


@pytest.mark.parametrize("model", [models.LogisticClassifier(), prudent.Classifier(["linear"])])
def test_whole_labels_beside_gaps_are_named_as_in_memory(model, table, tmp_path):
    flags = (table["y"] > 0).astype("Int64").mask(table.index % 7 == 0)
    source = in_batches(table[["b"]].assign(y=flags), tmp_path / "t.csv")
    prudent.fit_in_passes(model, source, "y", sample_rows=200)
    assert list(map(str, model.classes_)) == ["0", "1"]
