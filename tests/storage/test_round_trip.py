import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import prudent
from prudent.errors import ModelFileError
from prudent.models import BayesianLinearRegressor, LogisticClassifier

RELEASE = str(Path(__file__).with_name("release.py"))
SCRIPT = runpy.run_path(RELEASE)
KINDS, RELEASED, answers = SCRIPT["KINDS"], SCRIPT["RELEASED"], SCRIPT["answers"]

X, Y = np.arange(20.0).reshape(-1, 1), np.sin(np.arange(20.0))

# Forgets prudent before each file, so that no kind is found only because another had loaded it.
LOAD_AFRESH = """
import sys
for path in sys.argv[1:]:
    for name in [name for name in sys.modules if name.partition(".")[0] == "prudent"]:
        del sys.modules[name]
    import prudent
    print(type(prudent.load(path)).__name__)
"""
ANSWER = """
import json, pathlib, runpy, sys, pandas, prudent
answers = runpy.run_path(sys.argv[1])["answers"]
for path in map(pathlib.Path, sys.argv[2:]):
    rows = pandas.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    print(json.dumps(answers(prudent.load(path), rows)))
"""


def recorded(path):
    record = json.loads(path.with_suffix(".json").read_text())
    assert record["answers"]
    return pd.DataFrame(record["rows"]), record["answers"]


def in_new_process(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_gives_identical_answers_and_the_same_bytes(kind, saved_kind, tmp_path):
    rows, expected = recorded(path := saved_kind(kind))
    loaded = prudent.load(path)
    assert type(loaded).__name__ == kind
    np.testing.assert_equal(answers(loaded, rows), expected)
    prudent.save(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_a_new_process_answers_identically(saved_kind):
    paths = list(map(saved_kind, KINDS))
    found = [json.loads(line) for line in in_new_process(ANSWER, RELEASE, *paths)]
    np.testing.assert_equal(found, [recorded(path)[1] for path in paths])


@pytest.mark.slow
def test_kinds_with_subclasses_inside_load_with_nothing_else_imported(saved_kind):
    kinds = ["Classifier", "Regressor", "Policy", "Conformal", "AdditiveRegressor"]
    assert in_new_process(LOAD_AFRESH, *map(saved_kind, kinds)) == kinds


@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_release_keeps_a_file_of_each_kind_that_it_could_save(folder):
    surface = (RELEASED.parents[1] / "interface" / "released" / f"{folder.name}.txt").read_text()
    public = {line.rpartition(".")[2] for line in surface.splitlines()}
    lacking = [kind for kind in public & {*KINDS} if not (folder / f"{kind}.prudent").exists()]
    assert not lacking, "Run `python tests/storage/release.py VERSION`, and commit what it adds."


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.prudent")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_models_of_earlier_releases_predict_as_they_did(path):
    rows, expected = recorded(path)
    found, compared = answers(prudent.load(path), rows), slice(None)
    redrawn = path.parent.name == "0.1.0" and Version(sklearn.__version__) >= Version("1.10")
    if redrawn and "next_test" in expected:
        # That release imputes by scikit-learn's forest, which now draws a gap's side before a cut.
        compared = rows["heat"].notna().to_numpy()
    for name, values in expected.items():
        now, then = pd.Series(found[name])[compared], pd.Series(values)[compared]
        pd.testing.assert_series_equal(now, then, check_exact=False, rtol=1e-6, atol=1e-9, obj=name)


@pytest.mark.parametrize("labels", [[0, 1], [True, False], ["a", "<b>"], [1.0, 2.0]])
def test_class_labels_keep_their_type(labels, tmp_path):
    model = LogisticClassifier().fit(X, np.tile(labels, 10))
    prudent.save(model, tmp_path / "model")
    loaded = prudent.load(tmp_path / "model")
    assert loaded.classes_.dtype.kind == model.classes_.dtype.kind
    assert loaded.classes_.tolist() == sorted(labels)


def test_a_loaded_model_keeps_its_parameters_and_can_be_refitted(tmp_path):
    model = prudent.models.PolynomialRegressor(order=np.int64(2)).fit(X, Y)
    prudent.save(model, tmp_path / "model")
    loaded = prudent.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert clone(loaded).fit(X, Y).coef_ == pytest.approx(model.coef_)


def test_a_users_own_member_is_refused_by_name_and_the_earlier_file_stays(tmp_path):
    (path := tmp_path / "model").write_text("earlier")
    model = prudent.Regressor(members=["linear", Ridge()]).fit(X, Y)
    with pytest.raises(ModelFileError, match=r"Cannot save Ridge \(at model.members\[1\]\)"):
        prudent.save(model, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_subclass_is_not_saved_as_its_parent(tmp_path):
    class Mine(BayesianLinearRegressor):
        pass

    with pytest.raises(ModelFileError, match="Cannot save Mine"):
        prudent.save(Mine().fit(X, Y), tmp_path / "model")


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (BayesianLinearRegressor(), "has not been fitted"),
        (make_pipeline(BayesianLinearRegressor()), "Cannot save Pipeline"),
        ([1, 2], "is not a model"),
        (prudent.features.PolynomialBasis(2), "is not a model"),
        (prudent.probability.MultivariateNormal([0], [[1]]), "Cannot save"),
    ],
)
def test_only_fitted_models_are_saved(thing, message, tmp_path):
    with pytest.raises(ModelFileError, match=message):
        prudent.save(thing, tmp_path / "model")


def test_state_that_would_be_lost_or_would_not_load_is_refused(tmp_path):
    model = BayesianLinearRegressor().fit(X, Y)
    model.secret_ = 1
    with pytest.raises(ModelFileError, match="no annotation for secret_"):
        prudent.save(model, tmp_path / "model")
    del model.secret_
    model.notes_ = 7
    with pytest.raises(ModelFileError, match="notes_ cannot be 7"):
        prudent.save(model, tmp_path / "model")
