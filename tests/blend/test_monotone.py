"""Monotone constraints hold exactly, on tables whose truth breaks them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prudent
from prudent import Classifier, PrudentError, Regressor
from prudent.blend.monotone import parse_monotone
from prudent.cli.app import main

ROWS = 400
STEPS = np.r_[-1e4, -30, np.linspace(-5, 5, 41), 30, 1e4]
TARGETS = {
    "real": lambda z, noise: z + noise,
    "positive": lambda z, noise: np.logaddexp(0, z + noise),
    "count": lambda z, noise: np.maximum(z + noise + 3, 0).round(),
    "proportion": lambda z, noise: expit((z + noise) / 3),
    "zero-inflated": lambda z, noise: np.maximum(z + noise - 0.5, 0),
    "often one": lambda z, noise: np.minimum(expit((z + noise) / 3) * 1.6, 1),
    "often zero or one": lambda z, noise: np.clip((z + noise) / 4 + 0.5, 0, 1),
}


def table(seed=0):
    """Inputs, a signal that is not monotone, and skewed noise that shrinks as the signal rises."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=["up", "down", "free", "gappy"])
    X["side"] = rng.choice(["left", "right"], ROWS)
    signal = X["up"] + np.sin(3 * X["up"]) - X["down"] * (0.5 + X["free"]) + X["gappy"]
    noise = (rng.exponential(size=ROWS) - 1) * np.exp((X["down"] - X["up"]) / 2)
    X.loc[::9, "gappy"] = np.nan
    return X, signal.to_numpy(), noise.to_numpy()


def along(predict, column):
    """Predictions (rows, steps) for odd rows, with gaps, new levels and far values."""
    rng = np.random.default_rng(1)
    rows = table(seed=1)[0][:40]
    rows[["up", "down", "free"]] *= rng.choice([1, 1, 10, np.nan], (len(rows), 3))
    rows.loc[::7, "side"] = "middle"
    grid = rows.loc[rows.index.repeat(len(STEPS))].assign(**{column: np.tile(STEPS, len(rows))})
    return predict(grid).reshape(len(rows), -1)


def least_step(predict):
    """The worst step, along either column, relative to the size of the prediction."""
    curves = np.vstack([along(predict, "up"), along(predict, "down")[:, ::-1]])
    assert (np.ptp(curves, axis=1) > 0).mean() > 0.5
    return (np.diff(curves) / (1 + np.abs(curves[:, 1:]))).min()


def reloaded(model, folder):
    prudent.save(model, folder / "model.prudent")
    return prudent.load(folder / "model.prudent")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Outlying targets")
@pytest.mark.parametrize("kind", TARGETS)
def test_the_median_of_a_number(kind, tmp_path):
    X, signal, noise = table()
    members, ways = ["linear", "splines", "boosting"], {"up": "up", "Down": "down"}
    model = Regressor(members=members, monotone=ways).fit(X, TARGETS[kind](signal, noise))
    assert (model.reduction_.hurdle is not None) == ("often" in kind or "zero" in kind)
    assert model.summary_.score < 0.9 * model.summary_.guess_score
    model = reloaded(model, tmp_path)
    assert least_step(lambda rows: model.predict_dist(rows).ppf(0.5)) > -1e-12
    X, signal, noise = table(seed=2)
    (lower, upper), y = model.predict_dist(X).interval(0.9), TARGETS[kind](signal, noise)
    assert np.mean((lower - 1e-3 <= y) & (y <= upper + 1e-3)) > 0.84


@pytest.mark.slow
def test_the_probability_of_two_classes(tmp_path):
    X, signal, noise = table()
    y = np.where(signal + noise > 0, "bad", "good")
    model = Classifier(monotone={"up": "bad", "down": "good"}).fit(X, y)
    free = Classifier().fit(X, y)
    model = reloaded(model, tmp_path)
    assert least_step(lambda rows: model.predict_proba(rows)[:, 0]) > -1e-12
    assert least_step(lambda rows: free.predict_proba(rows)[:, 0]) < -0.001
    assert f"{model.summary_.score:.3f}, against {free.summary_.score:.3f}" in model.notes_[-1]
    assert "cannot obey: gaussian, quadratic, gp, network." in model.notes_[-1]


def test_a_wrong_constraint_is_obeyed_and_its_cost_is_told():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.5, 200)
    model = Regressor(members=["linear"], monotone={0: "down"}).fit(X, y)
    low, high = model.predict_dist([[-1, 0], [1, 0]]).ppf(0.5)
    assert high <= low + 1e-12
    assert "worse, more than chance explains" in model.notes_[-1]


def test_a_constrained_column_is_no_identifier():
    X = pd.DataFrame({"n": range(40), "x": np.random.default_rng(0).normal(size=40)})
    model = Regressor(members=["linear"], monotone={"n": "up"}).fit(X, X["n"] + 9 * X["x"])
    assert model.schema_.names == ["n", "x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": ["up"]}, "must be a dict"),
        ({"monotone": {"upp": "up"}}, "'upp'.*Did you mean 'up'"),
        ({"monotone": {"up": 1}}, "'up', 'down'"),
        ({"monotone": {"up": "up", "UP": "down"}}, "two ways"),
        ({"monotone": {"side": "up"}}, "is a category"),
        ({"monotone": {"day": "up"}}, "is a date"),
        ({"members": ["gp"]}, "gp cannot"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(options, message):
    X = table()[0][:60].assign(day=pd.date_range("2024-01-01", periods=60), years=1.0)
    with pytest.raises(PrudentError, match=message):
        Regressor(**{"monotone": {"up": "up"}} | options).fit(X, np.arange(60) % 5 + 1)


@pytest.mark.parametrize(("classes", "message"), [(3, "two classes"), (2, "class that a higher")])
def test_classes_that_cannot_be_constrained(classes, message):
    with pytest.raises(PrudentError, match=message):
        Classifier(monotone={"up": "up"}).fit(table()[0], np.arange(ROWS) % classes)


def test_names_and_classes_may_hold_an_equals_sign():
    names = ["age", "x=1"]
    assert parse_monotone(["age=<=50K", "x=1=up"], names) == {"age": "<=50K", "x=1": "up"}
    with pytest.raises(PrudentError, match="COL=WAY"):
        parse_monotone(["age"], names)


def test_the_command_line(tmp_path, capsys):
    X, signal, noise = table()
    data, path = tmp_path / "rows.csv", tmp_path / "model.prudent"
    X.assign(late=(signal + noise > 0) * 1).to_csv(data, index=False)
    ways = ["--monotone", "up=1", "--monotone", "down=0"]
    options = ["--target", "late", "--model", "linear", "--json", "-o", str(path)]
    assert not main(["fit", str(data), *options, *ways])
    assert "Monotone in 'up' and 'down'" in " ".join(
        json.loads(capsys.readouterr().out)["warnings"]
    )
    assert least_step(lambda rows: prudent.load(path).predict_proba(rows)[:, 1]) > -1e-12
