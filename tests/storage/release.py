"""Saves a small model of each kind with its predictions, for later releases to load.

Run `python tests/storage/release.py VERSION` before a release, and commit what it adds to
`released/VERSION/`. Files that are there already stay as they are.
"""

import json
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

import prudent
from prudent.probability.conjugate import Conjugate
from prudent.storage.names import PUBLIC_PACKAGES, public_class

RELEASED = Path(__file__).with_name("released")
UNSAVABLE = {"Related", "MultivariateNormal"}
KINDS = [
    name
    for package in PUBLIC_PACKAGES
    for name in import_module(package).__all__
    if public_class(name) and name not in UNSAVABLE
]
COSTS = {
    "actions": {
        "run": {"cost": {"sound": 0, "worn": "20 * abs(load)"}},
        "stop": {"cost": 3, "max_share": 0.5},
    },
    "tests": {"heat": 0.01},
}
# Keeps the files small. Each estimator takes those that it has.
SMALL = {"trees": 8, "networks": 2, "width": 8}


def example(name):
    """A fitted model of this kind, and rows to ask it about."""
    rng = np.random.default_rng(0)
    if name == "Forecaster":
        rows = pd.DataFrame({"week": np.arange(360) // 2, "item": ["a", "b"] * 180})
        rows["price"] = rng.uniform(1, 2, 360).round(2)
        model = prudent.Forecaster("week", "item", 3, "price")
        return model.fit(rows[:-6], rng.poisson(9 / rows["price"][:-6])), rows[-6:]
    rows = pd.DataFrame(
        {
            "load": rng.normal(size=66).round(3),
            "heat": rng.uniform(20, 80, 66).round(1),
            "make": rng.choice(["alpha", "beta", "日本"], 66),
            "built": pd.date_range("2020-01-01", periods=66, freq="17D").strftime("%Y-%m-%d"),
        }
    )
    rows["built"] = rng.permutation(rows["built"])
    signal = rows["load"] + (rows["make"] == "beta") + rng.normal(0, 0.5, 66)
    rows.loc[[3, 61], "heat"] = np.nan
    number = np.exp(1 + signal / 2).round().rename("faults")
    label = pd.Series(np.where(signal > 0.3, "worn", "sound"), name="state")
    if name == "ActionModel":
        rows["oil"] = rng.choice(["none", "light"], 66)
        model = prudent.ActionModel("oil", members=["linear"])
        return model.fit(rows[:60], number[:60]), rows[60:]
    if name == "ResponseModel":
        rows = pd.DataFrame({"load": rng.normal(size=206), "price": rng.uniform(1, 3, 206)})
        sold = rng.poisson(50 * np.exp(0.1 * rows["load"]) / rows["price"] ** 2)
        model = prudent.ResponseModel("price", members=["linear"])
        return model.fit(rows[:200], sold[:200]), rows[200:]
    if name == "PolynomialRegressor":
        rows = rows[["load"]]
    return _fitted(public_class(name), rows[:60], number[:60], label[:60]), rows[60:]


BLENDS = [
    "two-classes",
    "three-classes",
    "real",
    "positive",
    "count",
    "proportion",
    "zero-inflated",
]


def blend_example(outcome):
    """A policy on the default blend, with text, dates, gaps and `[tests]`, and rows to decide."""
    # From 300 rows a blend of numbers also has a booster for the size of its errors.
    count = 330 if outcome == "real" else 150
    rng = np.random.default_rng(1)
    words = np.array(["pump", "valve", "leaks", "hums", "badly", "again", "since", "spring", "new"])
    rows = pd.DataFrame(
        {
            "load": rng.normal(size=count).round(3),
            "heat": rng.uniform(20, 80, count).round(1),
            "make": rng.choice(["alpha", "beta", "日本"], count),
            "site": [f"s{site}" for site in rng.integers(150, size=count)],
            "sealed": rng.random(count) < 0.5,
            "built": pd.to_datetime(rng.integers(18000, 19500, count), unit="D").astype(str),
            "remark": [" ".join(rng.choice(words, 6)) for _ in range(count)],
        }
    )
    signal = rows["load"] + rows["heat"] / 30 + rows["remark"].str.contains("leaks") - 2
    signal += rng.normal(0, 0.5, count)
    rows.loc[::11, "heat"] = np.nan
    rows.loc[5::17, "make"] = None
    target = {
        "two-classes": np.where(signal > 0.3, "worn", "sound"),
        "three-classes": np.array(["sound", "worn", "broken"])[np.digitize(signal, [0, 1])],
        "real": signal,
        "positive": np.exp(signal),
        "count": rng.poisson(np.exp(1 + signal / 2)),
        "proportion": np.clip(0.5 + signal / 4, 0, 1),
        "zero-inflated": np.maximum(signal, 0) * 40,
    }[outcome]
    if outcome.endswith("classes"):
        model = prudent.Classifier()
        run = dict.fromkeys(np.unique(target).tolist(), "20 * abs(load)") | {"sound": 0}
        costs = COSTS | {"actions": COSTS["actions"] | {"run": {"cost": run}}}
    else:
        model = prudent.Regressor(outcome)
        costs = {"quantity": {"under": 4, "over": "1 + abs(load)"}, "tests": {"heat": 0.01}}
    model.fit(rows[:-12], pd.Series(target, name="state")[:-12])
    return prudent.Policy(model, costs), rows[-12:]


REDUCTIONS = ["censored", "survived", "ordered", "grades", "exposure", "monotone", "wide", "pairs"]


def reduction_example(name):
    """A blend for one of the other kinds of table, and rows to ask it about."""
    rng, few = np.random.default_rng(2), ["linear", "boosting"]
    count, width = (46, 520) if name == "wide" else (306, 3)
    rows = pd.DataFrame(rng.normal(size=(count, width)).round(2)).add_prefix("x")
    rows["years"] = rng.uniform(0.5, 2, count).round(2)
    signal = (rows["x0"] + rng.normal(0, 0.5, count)).rename("state")
    steps, roles = np.clip(signal.round(), -1, 1), {}
    if name == "pairs":
        rows["user"], rows["item"] = ([f"n{i}" for i in rng.integers(30, size=count)] for _ in "ab")
    if name in ("censored", "survived"):
        roles = {"censored": (rng.random(count) < 0.3)[:-6]}
    model, target = {
        "censored": (prudent.Regressor(members=few), np.exp(signal)),
        "survived": (prudent.Regressor(members=few, survived="years"), 2 + np.exp(signal)),
        "ordered": (prudent.Regressor("ordered", members=few), 2 * steps),
        "grades": (prudent.Classifier(members=few, order=[-1, 0, 1]), steps.astype(int)),
        "exposure": (prudent.Regressor(members=few, exposure="years"), np.exp(signal).round()),
        "monotone": (prudent.Regressor(members=few, monotone={"x0": "up"}), signal),
        "wide": (prudent.Classifier(), signal > 0),
        "pairs": (prudent.Regressor(members=["pairs"]), signal),
    }[name]
    return model.fit(rows[:-6], target[:-6], **roles), rows[-6:]


JOBS = ["targets", "causes", "events", "guarantee", "price", "offers", "repeats", "crosses"]


def job_example(name):
    """A policy from `prudent.fit`, with what that job adds to a file, and rows to decide."""
    rng, count = np.random.default_rng(3), 606
    rows = pd.DataFrame(rng.normal(size=(count, 3)).round(2)).add_prefix("x")
    if name == "repeats":
        rows = rows.iloc[np.arange(count) % 200].reset_index(drop=True)
    signal = rows["x0"] + rng.normal(0, 0.5, count)
    bad, life = np.where(signal > 0.5, "bad", "good"), np.exp(signal).round(3)
    days = pd.to_datetime(19000 + np.arange(count) // 3, unit="D").astype(str)
    review = {"cost": 1, "max_count": 2, "per": "date", "min_recall": {"bad": 0.5}}
    refusing = {"actions": {"pass": {"cost": {"bad": 5, "good": 0}}, "stop": {"cost": 1}}}
    ordering = {"quantity": {"under": 3, "over": 1}}
    price = rng.uniform(1, 3, count).round(2)
    columns, target, costs, options = {
        "targets": (
            {"late": 1 * (bad == "bad"), "loss": (bad == "bad") * life},
            ["late", "loss"],
            {"actions": {"pass": {"cost": "late * loss"}, "stop": {"cost": 1}}},
            {},
        ),
        "causes": (
            {"life": life, "end": rng.choice(["wear", "crash", "none"], count)},
            "life",
            ordering,
            {"cause": "end", "censored": "end == 'none'"},
        ),
        "events": (
            {"who": [f"c{i}" for i in rng.integers(40, size=count)], "date": days},
            "count()",
            ordering,
            {"entity": "who", "time": "date", "within": "30d"},
        ),
        "guarantee": (
            {"state": bad, "date": days},
            "state",
            {"actions": {"pass": refusing["actions"]["pass"], "review": review}},
            {},
        ),
        "price": (
            {"price": price, "units": rng.poisson(50 * np.exp(0.1 * signal) / price**2)},
            "units",
            {"quantity": {"cost": "(0.8 - quantity) * outcome"}},
            {"action": "price"},
        ),
        "offers": (
            {"life": life, "running": rng.random(count) < 0.3, "offer": ["no", "yes"] * 303},
            "life",
            {
                "actions": {
                    "no": {"cost": "-min(outcome, 2)"},
                    "yes": {"cost": "0.1 - min(outcome, 2)"},
                }
            },
            {"action": "offer", "censored": "running"},
        ),
        "repeats": ({"state": bad}, "state", refusing, {"model": ["linear", "forest"]}),
        "crosses": (
            {"state": bad} | {n: [f"n{i}" for i in rng.integers(120, size=count)] for n in "ab"},
            "state",
            refusing,
            {"model": ["linear", "crosses"]},
        ),
    }[name]
    rows = rows.assign(**columns)
    policy = prudent.fit(rows[:-6], target, costs, **{"model": "linear"} | options)
    if name == "events":
        return policy, rows
    return policy, rows[-6:].drop(
        columns=[*np.atleast_1d(target), "end", "running"], errors="ignore"
    )


def _fitted(kind, rows, number, label):
    if kind is prudent.Costs:
        return kind(COSTS)
    if kind is prudent.Policy:
        return kind(prudent.models.LogisticClassifier().fit(rows, label), COSTS)
    if kind is prudent.Conformal:
        model = prudent.models.BayesianLinearRegressor().fit(rows[:40], number[:40])
        return kind(model).calibrate(rows[40:], number[40:])
    if kind is prudent.probability.JointTable:
        return kind.from_data(rows[["make"]].assign(state=label))
    if kind is prudent.probability.Dirichlet:
        return kind(["sound", "worn"]).fit(label)
    if issubclass(kind, Conjugate):
        return kind().fit(label == "worn" if kind is prudent.probability.BetaBinomial else number)
    model = kind()
    model.set_params(**{key: SMALL[key] for key in SMALL.keys() & model.get_params()})
    return model.fit(
        rows, label if is_classifier(model) else number if is_regressor(model) else None
    )


def answers(model, rows):
    """All that the model says of the rows, as plain lists by name."""
    if isinstance(model, prudent.Costs):
        belief = prudent.distributions.Categorical([[0.9, 0.1]] * len(rows), ["sound", "worn"])
        return prudent.decide(belief, model, rows).to_dict("list")
    if isinstance(model, prudent.Policy):
        return model.decide(rows).to_dict("list")
    if isinstance(model, prudent.Conformal):
        return model.predict(rows).to_dict("list")
    if isinstance(model, prudent.probability.JointTable):
        return {"worn": [model.given(make=make).probability(state="worn") for make in rows["make"]]}
    if hasattr(model, "predict_dists"):
        return prudent.decisions.prediction_table(model.predict_dists(rows)).to_dict("list")
    if hasattr(model, "predict_dist"):
        belief = model.predict_dist() if isinstance(model, Conjugate) else model.predict_dist(rows)
        return prudent.decisions.prediction_table(belief).to_dict("list")
    methods = ("predict", "predict_proba", "transform", "score_samples", "p_value")
    return {
        name: np.ravel(getattr(model, name)(rows)).tolist()
        for name in methods
        if hasattr(model, name)
    }


def release(model, rows, folder, name=None):
    path = folder / f"{name or type(model).__name__}.prudent"
    prudent.save(model, path)
    record = {"rows": rows.to_dict("list"), "answers": answers(model, rows)}
    path.with_suffix(".json").write_text(json.dumps(record) + "\n")
    return path


if __name__ == "__main__":
    (folder := RELEASED / sys.argv[1]).mkdir(exist_ok=True)
    makers = {kind: partial(example, kind) for kind in KINDS}
    makers |= {f"blend-{outcome}": partial(blend_example, outcome) for outcome in BLENDS}
    makers |= {f"table-{name}": partial(reduction_example, name) for name in REDUCTIONS}
    makers |= {f"job-{name}": partial(job_example, name) for name in JOBS}
    for name, make in makers.items():
        if not (folder / f"{name}.prudent").exists():
            print("Saved", release(*make(), folder, name))
