"""Explanations and reviews of censored, exposed, counted and ordered outcomes."""

import numpy as np
import pandas as pd
import pytest

import prudent
from prudent import Classifier, PrudentError, Regressor, evaluate, explain

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(["a", "b"], 300)})
life = rng.exponential(np.exp(X["x"]))
seen, censored = pd.Series(np.minimum(life, 2), name="life"), life > 2


def test_a_censored_model_is_explained_and_the_rest_refuse_it():
    entered = X.assign(age=seen * rng.random(300) / 2)
    model = Regressor(members=["linear"], survived="age").fit(entered, seen, censored=censored)
    result = explain(model, entered[:2])
    assert list(result.value) == pytest.approx(model.predict(entered[:2]))
    assert list(result.contributions) == model.schema_.names
    assert "extrapolated" in result.notes[0]
    for call in (
        lambda: prudent.compare([model, Regressor()], entered, seen),
        lambda: prudent.learning_curve(model, entered, seen),
        lambda: prudent.importance(model, entered, seen, method="shuffle"),
        lambda: prudent.scorer()(model, entered, seen),
    ):
        with pytest.raises(PrudentError, match=r"censored (outcomes|rows)"):
            call()


def test_exposure_has_a_contribution_and_groups_of_its_own():
    exposed = X.assign(years=rng.uniform(0.1, 4, 300))
    claims = rng.poisson(exposed["years"] * np.exp(X["x"] / 2))
    model = Regressor(members=["linear"], exposure="years").fit(exposed, claims)
    rows = exposed.iloc[[exposed["years"].argmin(), exposed["years"].argmax()]]
    assert list(np.sign(explain(model, rows).contributions["years"])) == [-1, 1]
    groups = evaluate(model, exposed, claims, by="years").groups[0].groups
    assert groups[0].quantity.upper < groups[-1].quantity.lower


def test_counted_rows_of_ordered_classes_are_as_their_copies():
    grade = pd.cut(X["x"] + rng.normal(size=300), [-9, -1, 1, 9], labels=["low", "mid", "high"])
    counts = rng.integers(1, 4, 300)
    model = Classifier(members=["linear"]).fit(X, grade, counts=counts)
    assert explain(model, X[:2], changeable="x").changes["column"].tolist() == ["x", "x"]
    table, copies = X.assign(today="mid"), X.index.repeat(counts)
    asked = {"by": "kind", "current": "today"}
    counted = evaluate(model, table, grade, counts=counts, **asked)
    copied = evaluate(model, table.loc[copies], grade.loc[copies], **asked)
    ours, theirs = (each.groups[0].groups[0] for each in (counted, copied))
    assert ours.rows == theirs.rows
    assert ours.saving["current"].lower == pytest.approx(theirs.saving["current"].lower)
    limited = {"reject": {"cost": 0.3, "max_share": 0.1}}
    counted = evaluate(model, table, grade, prudent.Costs(limited), counts=counts, **asked)
    groups = counted.groups[0].groups
    total = sum(group.cost.value * group.rows for group in groups)
    assert total / counts.sum() == pytest.approx(counted.costs.realised.value)


def test_a_forecasters_own_history_is_left_out():
    days = pd.date_range("2024-01-01", periods=70)
    sales = pd.DataFrame({"day": days, "units": np.random.default_rng(0).poisson(20, 70)})
    model = prudent.Forecaster(time="day", horizon=7).fit(sales[["day"]][:56], sales["units"][:56])
    whole, later = (evaluate(model, rows, "units") for rows in (sales, sales[56:]))
    assert whole.scores == later.scores
    assert "Left out 56 rows from the forecaster's own history." in whole.warnings
    with pytest.raises(PrudentError, match="No row is later"):
        evaluate(model, sales[:56], "units")
