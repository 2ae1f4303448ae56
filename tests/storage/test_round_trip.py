import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import prudent
from prudent.errors import ModelFileError
from prudent.models import BayesianLinearRegressor, LogisticClassifier

SCRIPT = runpy.run_path(str(Path(__file__).with_name("release.py")))
KINDS, RELEASED = SCRIPT["KINDS"], SCRIPT["RELEASED"]
example, answers = SCRIPT["example"], SCRIPT["answers"]

X, Y = np.arange(20.0).reshape(-1, 1), np.sin(np.arange(20.0))


def assert_predicts_as_recorded(path):
    record = json.loads(path.with_suffix(".json").read_text())
    found = answers(prudent.load(path), pd.DataFrame(record["rows"]))
    assert record["answers"]
    for name, expected in record["answers"].items():
        assert found[name] == pytest.approx(expected, rel=1e-6, abs=1e-9, nan_ok=True), name


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_gives_identical_answers_and_saves_to_the_same_bytes(kind, tmp_path):
    model, rows = example(kind)
    prudent.save(model, tmp_path / "first")
    loaded = prudent.load(tmp_path / "first")
    assert type(loaded) is type(model)
    assert answers(model, rows)
    np.testing.assert_equal(answers(loaded, rows), answers(model, rows))
    prudent.save(loaded, tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.prudent")), ids=lambda path: path.stem)
def test_models_of_earlier_releases_predict_as_they_did(path):
    assert_predicts_as_recorded(path)


def test_the_release_script_records_what_the_model_predicts(tmp_path):
    SCRIPT["release"]("Policy", tmp_path)
    assert_predicts_as_recorded(tmp_path / "Policy.prudent")


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_a_new_process_predicts_identically(kind, tmp_path):
    model, rows = example(kind)
    prudent.save(model, tmp_path / "model")
    code = (
        "import json, sys, pandas, prudent;"
        "rows = pandas.DataFrame(json.loads(sys.argv[2]));"
        "belief = prudent.load(sys.argv[1]).predict_dist(rows);"
        "print(json.dumps(prudent.decisions.prediction_table(belief).to_dict('list')))"
    )
    command = [sys.executable, "-c", code, tmp_path / "model", json.dumps(rows.to_dict("list"))]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == answers(model, rows)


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
