import re

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent.estimators import passes

X = np.linspace(0, 1, 60)
NOISE = np.random.default_rng(0).normal(0, 0.1, 60)


@pytest.fixture
def fit(run, write):
    """Fits y in a table of the given columns; gives what was printed and what was saved."""

    def call(*options, code=0, **columns):
        data = write("t.csv", pd.DataFrame({"x": X, **columns}))
        given = data, "--target", "y", "-o", "m.prudent", "--model", "linear"
        result = run("fit", *given, *options, code=code)
        return result, None if code else prudent.load("m.prudent")

    return call


def test_fit_says_what_it_did_and_saves_a_policy(fitted):
    path, result = fitted("credit")
    assert "Target 'Status' is modelled as 2 classes (bad, good)" in result.out
    for words in ("the decisions cost", "guessing"):
        assert words in result.out
    assert prudent.load(path).costs.actions == ["approve", "decline", "review"]


@pytest.mark.slow
def test_the_default_blend_from_a_table_to_decisions(run, examples, write):
    iris, costs = examples / "iris.csv", examples / "iris.toml"
    printed = run("fit", iris, "--target", "species", "--costs", costs, "-o", "m", "--json").json()
    assert sum(member["weight"] for member in printed["members"]) == pytest.approx(1)
    choices = run("decide", "m", iris).table()
    assert (choices["action"] == choices["Species"]).mean() > 0.9
    assert (choices["action"][choices["Species"] == "virginica"] == "virginica").all()


@pytest.mark.parametrize(
    ("y", "options", "classes"),
    [
        (["no", "yes"] * 30, [], ["no", "yes"]),
        ([3, 7] * 30, [], [3, 7]),
        ([0, 1, None] * 20, [], [0, 1]),
        ([True, False, None] * 20, [], [False, True]),
        ([1, 2, 3] * 20, [], None),
        ([1, 2, 3] * 20, ["--outcome", "class"], [1, 2, 3]),
        ([0.5, 1.5, 2.5] * 20, ["--outcome", "class"], [0.5, 1.5, 2.5]),
        ([0, 1] * 30, ["--outcome", "count"], None),
        ([1, 2, 3] * 20, ["--costs", "classes.toml"], [1, 2, 3]),
        ([3, 7] * 30, ["--costs", "quantity.toml"], None),
    ],
)
def test_what_the_target_is_taken_for(y, options, classes, fit, write):
    write("classes.toml", "[actions.a]\ncost = {1 = 0, 2 = 1, 3 = 5}\n[actions.b]\ncost = 1")
    write("quantity.toml", "[quantity]\nunder = 1\nover = 2")
    result, saved = fit(*options, y=y)
    model = getattr(saved, "model", saved)
    assert ("classes" in result.out.splitlines()[0]) == bool(classes)
    assert list(map(str, getattr(model, "classes_", []))) == list(map(str, classes or []))


def test_rows_with_no_target_are_counted_and_left_out(fit):
    result, model = fit(y=np.where(np.arange(60) % 10, X + NOISE, np.nan))
    assert "Left out 6 of 60 rows with no 'y'" in result.out
    assert model.summary_.rows == 54


def test_columns_with_a_role_are_not_evidence(fit):
    columns = {"y": X + NOISE, "leak": X + NOISE, "w": [1, 2] * 30, "g": np.arange(60) // 3}
    _, model = fit("--ignore", "LEAK", "--weight", "w", "--group", "g", **columns)
    assert model.schema_.names == ["x"]
    assert "group" in model.summary_.split


def test_time_orders_the_split_and_may_be_ignored_as_evidence(fit):
    days = pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y")
    _, model = fit("--time", "day", "--ignore", "day", y=X + NOISE, day=days)
    assert model.schema_.names == ["x"]
    assert "time" in model.summary_.split


def test_what_the_fit_noticed_is_in_the_summary(fit):
    result, _ = fit("--json", y=X + NOISE, leak=3 * (X + NOISE), name=[f"n{i}" for i in range(60)])
    said = " ".join(result.json()["warnings"])
    assert "'leak' alone" in said
    assert "Set aside column 'name'" in said


def test_importance_names_the_column_that_matters(fit):
    result, _ = fit("--importance", "--json", y=X + NOISE, other=NOISE[::-1])
    assert [entry["column"] for entry in result.json()["importance"]] == ["x", "other"]


@pytest.mark.slow
def test_one_seed_gives_one_model_on_any_number_of_cores(fit):
    options = "--model", "forest", "--model", "boosting", "--seed"
    one, two, other = (
        fit(*options, seed, "--jobs", jobs, y=X + NOISE)[1].predict(pd.DataFrame({"x": X}))
        for seed, jobs in ((3, 1), (3, 2), (4, 2))
    )
    assert one == pytest.approx(two, abs=1e-9)
    assert one != pytest.approx(other, abs=1e-9)


def test_a_time_limit_leaves_members_out_and_says_so(fit):
    result, model = fit("--model", "forest", "--time-limit", 1e-6, y=X + NOISE)
    assert list(model.members_) == ["linear"]
    assert "time limit left out: forest" in result.out


def test_weights_count(fit):
    _, model = fit("--weight", "w", y=["a", "b"] * 30, w=[3, 1] * 30)
    assert model.base_rate_ == pytest.approx([0.75, 0.25], abs=0.01)


def test_costs_may_use_an_ignored_column_with_the_files_decimal_mark(run, write):
    rows = [f"{i},5;{'ab'[i % 2]};1.000" for i in range(40)]
    write("t.csv", "\n".join(["x;y;Amount", *rows]))
    write("c.toml", '[actions.pay]\ncost = "Amount"\n[actions.skip]\ncost = 5000')
    options = "--ignore", "Amount", "--costs", "c.toml", "--model", "linear"
    assert "1,000" in run("fit", "t.csv", "--target", "y", "-o", "m", *options).out


def test_a_table_past_memory_is_fitted_in_passes(fit, monkeypatch):
    monkeypatch.setattr(passes, "IN_MEMORY_CELLS", 10)
    monkeypatch.setattr(passes, "_FITTING_SAMPLE_CELLS", 10)
    x = np.random.default_rng(1).normal(size=3000)
    result, model = fit(
        x=x, y=np.where(np.arange(3000) % 100, x + np.resize(NOISE, 3000) > 0, None)
    )
    assert re.search(r"sample of [\d,]+ of the 3,000 rows", result.out)
    assert model.predict(pd.DataFrame({"x": [-1, 1]})).tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ([], {"why": X}, "no column 'y'"),
        ([], {"y": ["a"] * 60}, "'a' in every row"),
        ([], {"y": [f"name {i}" for i in range(60)]}, "different in every row"),
        ([], {"y": [None] * 60}, "'y' is empty"),
        ([], {"y": [np.inf, *X[1:]]}, "line 2"),
        ([], {"y": pd.date_range("2024-01-01", periods=60)}, "holds dates"),
        (["--outcome", "real"], {"y": ["a", "b"] * 30}, "line 2"),
        (["--weight", "y"], {"y": X}, "is the target"),
        (["--weight", "w"], {"y": X, "w": [1] * 59 + [-1]}, "line 61"),
        (["--model", "bosting"], {"y": X}, "Did you mean 'boosting'"),
        (["--costs", "target.toml"], {"y": X}, "target column 'y'"),
        (["--costs", "typo.toml"], {"y": ["good", "bad"] * 30}, "Did you mean 'good'"),
        (["--costs", "tests.toml"], {"y": ["good", "bad"] * 30}, "[tests] names 'y'"),
        (["--jobs", "0"], {"y": X}, "--jobs"),
    ],
)
def test_mistakes(options, columns, message, fit, write, tmp_path):
    write("target.toml", '[quantity]\ncost = "abs(quantity - y)"')
    write("typo.toml", "[actions.a]\ncost = {god = 0, bad = 1}\n[actions.b]\ncost = 1")
    write("tests.toml", "reject = 0.1\n[tests]\ny = 1")
    result, _ = fit(*options, code=2, **columns)
    assert message in result.err
    assert not (tmp_path / "m.prudent").exists()
