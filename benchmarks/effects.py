"""Effects of actions: accuracy beside EconML, a real experiment, and the verdict's honesty.

    python benchmarks/effects.py accuracy [SHAPE]...   # by default Nie and Wager's A, B, C and D
    python benchmarks/effects.py email                 # needs ../shared
    python benchmarks/effects.py coverage [RUNS]

Settings were chosen on other shapes and seeds than A to D.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import gmean

import prudent

EMAIL = Path(__file__).resolve().parents[2] / "shared" / "tables" / "email-experiment.parquet"
ROWS, FRESH_ROWS, SEEDS = 2000, 5000, 3


def softplus(z):
    return np.logaddexp(0, z)


def shape(name, rng, rows):
    """The columns, and each row's propensity, baseline and effect."""
    x = rng.uniform(size=(rows, 6)) if name == "A" else rng.normal(size=(rows, 6))
    x1, x2, x3, x4, x5, _ = x.T
    wave, u, v = np.sin(np.pi * x1 * x2), np.maximum(x1 + x2 + x3, 0), np.maximum(x4 + x5, 0)
    other = np.cos(x1) + x2 * x3 / 2 + x4
    parts = {
        "A": (np.clip(wave, 0.1, 0.9), wave + 2 * (x3 - 0.5) ** 2 + x4 + x5 / 2, (x1 + x2) / 2),
        "B": (0.5, np.maximum(np.maximum(x1 + x2, x3), 0) + v, x1 + softplus(x2)),
        "C": (expit(-x2 - x3), 2 * softplus(x1 + x2 + x3), 1),
        "D": (1 / (1 + np.exp(-x1) + np.exp(-x2)), (u + v) / 2, u - v),
        "steps": (expit(x4), other, 1.5 * (x1 > 0) * (x2 > -0.5)),
        "few": (expit(x4 / 2 - 3), other, 1 + 0.5 * np.tanh(2 * x2)),
        "few-constant": (0.05, other, 0.5),
    }
    return x, *(np.broadcast_to(part, rows) for part in parts[name])


def peers(x, w, y, fresh, seed):
    from econml.dml import CausalForestDML, LinearDML
    from econml.metalearners import XLearner
    from lightgbm import LGBMClassifier, LGBMRegressor

    small = {"num_leaves": 8, "learning_rate": 0.05, "n_jobs": 1, "verbose": -1}
    first = {"model_y": LGBMRegressor(**small), "model_t": LGBMClassifier(**small), "cv": 5}
    first |= {"discrete_treatment": True, "random_state": seed}
    models = {
        "CausalForestDML": CausalForestDML(**first, n_jobs=1),
        "LinearDML": LinearDML(**first),
        "XLearner": XLearner(models=LGBMRegressor(**small)),
    }
    for name, model in models.items():
        model.fit(y, w, X=x)
        yield name, model.effect(fresh)


def accuracy(*names):
    records = []
    for name in names or "ABCD":
        for seed in range(SEEDS):
            rng = np.random.default_rng([seed, *name.encode()])
            x, e, b, effect = shape(name, rng, ROWS)
            w = (rng.random(ROWS) < e).astype(int)
            y = b + (w - 0.5) * effect + rng.normal(size=ROWS)
            fresh, *_, true = shape(name, rng, FRESH_ROWS)
            model = prudent.ActionModel("w").fit(frame(x).assign(w=w), y)
            beliefs = model.predict_dists(frame(fresh))
            found = {"prudent": beliefs[1].mean() - beliefs[0].mean()}
            found |= peers(x, w, y, fresh, seed)
            errors = {who: np.sqrt(np.mean((each - true) ** 2)) for who, each in found.items()}
            records.append({"shape": name, **errors})
    table = pd.DataFrame(records).groupby("shape", sort=False).mean()
    table["over best"] = table["prudent"] / table.drop(columns="prudent").min(axis=1)
    print("RMS error of the effect", table.round(3), sep="\n")
    print(f"Geometric mean over the best peer: {gmean(table['over best']):.3f}")


def frame(x):
    return pd.DataFrame(x).add_prefix("x")


def email():
    """The policy is judged on the test rows by plain inverse propensity weighting."""
    table = pd.read_parquet(EMAIL).drop(columns=["conversion", "spend"])
    order = np.random.RandomState(0).permutation(len(table))
    test, train = table.iloc[order[::4]], table.drop(table.index[order[::4]])
    model = prudent.ActionModel("segment").fit(train.drop(columns="visit"), train["visit"])
    chances = {a: each.mean() for a, each in model.predict_dists(test).items()}
    plain, none = train.groupby("segment")["visit"].mean(), "No E-Mail"
    emails = [action for action in chances if action != none]
    for action in emails:
        found = np.mean(chances[action] - chances[none])
        print(f"{action}: effect {found:.4f}, plain difference {plain[action] - plain[none]:.4f}")

    def gains(chosen):
        """Each row's score for the visits added, over sending nothing."""
        weights = 3 * ((test["segment"] == chosen) * 1.0 - (test["segment"] == none))
        return (weights * (test["visit"] - plain[none])).to_numpy()

    actions = {action: {"cost": {"0": 0, "1": -1}} for action in [none, *emails]}
    budget = {"use": dict.fromkeys(emails, 1), "max": len(test) // 4}
    policy = prudent.Policy(model, {"actions": actions, "budget": budget})
    own = gains(policy.decide(test)["action"].to_numpy())
    print(f"Visits added a customer, by the policy's quarter: {own.mean():.4f}")
    for words, sent in ("either email", emails), *((action, [action]) for action in emails):
        chance = np.mean([gains(action) for action in sent], axis=0) / 4
        error = (own - chance).std() / np.sqrt(len(test))
        print(f"  a random quarter, {words}: {chance.mean():.4f} (paired error {error:.4f})")


def coverage(runs=50):
    """The truth is what the fitted policy costs on many fresh rows."""
    records = []
    for confounded in False, True:
        for size in 1.0, 0.0:
            price = 0.3 * size
            actions = {"0": {"cost": "-outcome"}, "1": {"cost": f"{price} - outcome"}}
            for seed in range(int(runs)):
                rng = np.random.default_rng([seed, confounded, int(size)])
                X, fresh = frame(rng.normal(size=(1000, 4))), frame(rng.normal(size=(4000, 4)))
                w = (rng.random(1000) < expit(confounded * (X["x0"] - X["x1"] / 2))).astype(int)
                base = X["x0"] + np.sin(2 * X["x1"])  # its mean is 0
                y = base + w * size * (0.3 + X["x2"] / 2) + rng.normal(size=1000)
                model = prudent.ActionModel("w", members=["linear"], n_jobs=1)
                policy = prudent.Policy(model.fit(X.assign(w=w), y), {"actions": actions})
                found = prudent.held_out_verdict(policy, X.assign(w=w)).costs
                beliefs = model.predict_dists(fresh)
                treated = beliefs[1].mean() - beliefs[0].mean() > price
                true = np.mean(treated * -size * fresh["x2"] / 2)
                records.append(
                    {
                        "actions": "confounded" if confounded else "random",
                        "effect": size,
                        "covered": found.realised.lower <= true <= found.realised.upper,
                        "headline gain": found.headline.saving.lower > 0,
                        "any gain": any(each.saving.lower > 0 for each in found.savings),
                    }
                )
    print(pd.DataFrame(records).groupby(["actions", "effect"]).mean().round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    started = time.time()
    job, *arguments = sys.argv[1:] or ["accuracy"]
    {"accuracy": accuracy, "email": email, "coverage": coverage}[job](*arguments)
    print(f"{time.time() - started:.0f} s")
