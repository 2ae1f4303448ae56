import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import prudent
from prudent import models
from prudent.errors import TableError
from prudent.tables import Source
from prudent.workflows import passes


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


def test_a_model_with_no_target(table, tmp_path):
    X = table[["a", "b", "y"]]
    found = prudent.fit_in_passes(models.PCA(), in_batches(X, tmp_path / "t.csv"), sample_rows=20)
    assert_allclose(found.transform(X), models.PCA().fit(X).transform(X), atol=1e-7)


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


def test_the_stack_refits_what_it_can_and_says_so(table, tmp_path):
    source = in_batches(table.drop(columns="w"), tmp_path / "t.parquet")
    model = prudent.Regressor(members=["linear"])
    prudent.fit_in_passes(model, source, "y", sample_rows=60)
    assert "sample of 60 of the 1,200 rows" in model.notes_[-1]
    assert "linear learnt from every row" in model.notes_[-1]
    sample = passes.sample_of(source, 60)
    alone = clone(model).fit(sample.drop(columns="y"), sample["y"])
    truth = 2 * (table["a"] - 1e8) - table["b"] + (table["kind"] == "q")
    error, former = (np.std(fitted.predict(table) - truth) for fitted in (model, alone))
    assert error < former / 2


def test_a_sample_is_even_and_depends_only_on_the_seed(tmp_path):
    table = pd.DataFrame({"n": np.arange(20_000), "c": "x"})
    small, large = (in_batches(table, tmp_path / "t.csv", rows) for rows in (900, 50_000))
    drawn = passes.sample_of(small, 2000)["n"].to_numpy()
    assert len(drawn) == 2000
    assert (np.diff(drawn) > 0).all()
    assert_allclose(np.histogram(drawn, 4, (0, 20_000))[0], 500, atol=70)
    assert (drawn == passes.sample_of(large, 2000)["n"]).all()
    assert len(np.intersect1d(drawn, passes.sample_of(small, 2000, seed=1)["n"])) < 300


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_what_fits_in_memory(table, tmp_path, monkeypatch, ending):
    source = in_batches(table, tmp_path / f"t.{ending}")
    assert passes.fits_in_memory(source)
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", table.size - 1)
    assert not passes.fits_in_memory(source)
