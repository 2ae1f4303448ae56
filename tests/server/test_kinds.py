"""Censored, exposure and ordered models are served like any other."""

import numpy as np
import pandas as pd
import pytest

import prudent

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=300), "years": RNG.uniform(0.1, 2, 300)})
LIFE = (X["years"] + RNG.exponential(np.exp(X["x"]))).rename("life")
GRADE = np.digitize(X["x"] + RNG.normal(size=300), [-1, 1])
LINEAR = {"members": ["linear"]}
KINDS = {
    "censored": lambda: prudent.Regressor(survived="years", **LINEAR).fit(
        X, LIFE.clip(upper=4), censored=LIFE > 4
    ),
    "exposure": lambda: prudent.Regressor(exposure="years", **LINEAR).fit(
        X, np.random.default_rng(1).poisson(X["years"] * np.exp(X["x"]))
    ),
    "ordered": lambda: prudent.Regressor(outcome="ordered", **LINEAR).fit(X, 2 * GRADE),
    "ordered classes": lambda: prudent.Classifier(order=[2, 1, 0], **LINEAR).fit(X, GRADE),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_route_answers(kind, client, tmp_path):
    model, rows = KINDS[kind](), X[:3].to_dict("records")
    served = client(model, log=tmp_path / "log")
    found = pd.DataFrame(served.post("/decide", json={"rows": rows}).json()["rows"])
    wanted = prudent.Policy(model).decide(X[:3])
    pd.testing.assert_frame_equal(found.drop(columns="id"), wanted, check_dtype=False)
    [why] = served.post("/explain", json={"id": 1}).json()["rows"]
    assert why["baseline"] + sum(why["contributions"].values()) == pytest.approx(why["value"])
    assert served.post("/outcomes", json={"rows": [{"id": 1, "outcome": 2}]}).status_code == 200
    assert prudent.read_table(tmp_path / "log").at[0, model.target_name_ or "outcome"] == 2
    assert "fitted" in model._repr_html_()
    if kind in ("censored", "exposure"):
        reply = served.post("/predict", json={"rows": [rows[0], {"x": 0, "years": -1}]})
        assert reply.json()["detail"][0]["loc"] == ["body", "rows", 1, "years"]
