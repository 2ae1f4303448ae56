"""Saves a small model of each kind with its predictions, for later releases to load.

Run `python tests/storage/release.py` before a release and commit what it adds to `released/`.
Files that are there already stay as they are, unless `--replace` is given.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

import prudent

RELEASED = Path(__file__).with_name("released")
KINDS = [*prudent.models.__all__, "Classifier", "Regressor", "Policy", "Conformal"]
COSTS = {
    "actions": {
        "run": {"cost": {"sound": 0, "worn": "20 * abs(load)"}},
        "stop": {"cost": 3, "max_share": 0.5},
    }
}
# Keeps the files small. Each estimator takes those that it has.
SMALL = {"n_estimators": 8, "random_state": 0}


def example(name):
    """A fitted model of this kind, and rows to ask it about."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "load": rng.normal(size=66).round(3),
            "heat": rng.uniform(20, 80, 66).round(1),
            "make": rng.choice(["alpha", "beta", "日本"], 66),
        }
    )
    signal = rows["load"] + (rows["make"] == "beta") + rng.normal(0, 0.5, 66)
    rows.loc[[3, 61], "heat"] = np.nan
    number = np.exp(1 + signal / 2).round().rename("faults")
    label = pd.Series(np.where(signal > 0.3, "worn", "sound"), name="state")
    known, new = slice(60), rows[60:]
    if name == "Policy":
        model = prudent.models.LogisticClassifier().fit(rows[known], label[known])
        return prudent.Policy(model, prudent.Costs(COSTS)), new
    if name == "Conformal":
        model = prudent.models.BayesianLinearRegressor().fit(rows[:40], number[:40])
        return prudent.Conformal(model).calibrate(rows[40:60], number[40:60]), new
    model = getattr(prudent.models if name in prudent.models.__all__ else prudent, name)()
    model.set_params(**{key: SMALL[key] for key in SMALL.keys() & model.get_params()})
    if name == "PolynomialRegressor":
        rows, new = rows[["load"]], new[["load"]]
    target = label if is_classifier(model) else number if is_regressor(model) else None
    return model.fit(rows[known], None if target is None else target[known]), new


def answers(model, rows):
    """All that the model says of the rows, as plain lists by name."""
    if isinstance(model, prudent.Policy):
        return model.decide(rows).to_dict("list")
    if isinstance(model, prudent.Conformal):
        return model.predict(rows).to_dict("list")
    if hasattr(model, "predict_dist"):
        belief = model.predict_dist(rows)
        return prudent.decisions.prediction_table(belief).to_dict("list")
    methods = ("predict", "predict_proba", "transform", "score_samples", "p_values")
    return {
        name: np.ravel(getattr(model, name)(rows)).tolist()
        for name in methods
        if hasattr(model, name)
    }


def release(name, folder=RELEASED):
    model, rows = example(name)
    folder.mkdir(exist_ok=True)
    prudent.save(model, folder / f"{name}.prudent")
    record = {"rows": rows.to_dict("list"), "answers": answers(model, rows)}
    (folder / f"{name}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    for kind in KINDS:
        if "--replace" in sys.argv or not (RELEASED / f"{kind}.prudent").exists():
            release(kind)
            print("Saved", kind)
