"""How often the verdict faults a forecast that is exactly right.

Outcomes are drawn from the forecast itself, so nothing is fitted and every alarm is false.
`covers` is how often the interval of the realised cost holds the true mean cost.

    python benchmarks/alarms.py [TABLES_OF_EACH_KIND_AND_SIZE]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator

import prudent
from prudent.distributions import Categorical, Normal, Poisson, QuantileTable

SIZES = 60, 300, 1500
LEVELS = expit(np.linspace(-9, 9, 37))
LEND = {"actions": {"lend": {"cost": {"0": 0, "1": "10 * size"}}, "refuse": {"cost": "size"}}}
ORDER = {"quantity": {"under": 4, "over": 1}}
CALL = {"actions": {"call": {"cost": 3}, "wait": {"cost": "9 * (outcome < 0.6)"}}}


def classes(logits):
    return Categorical(softmax(np.column_stack(logits), axis=1), np.arange(len(logits)))


def lognormal(x):
    return QuantileTable(LEVELS, np.exp(x[:, None] + 1.2 * Normal(0, 1).quantiles(LEVELS)), 0)


def weibull(x):
    return QuantileTable(LEVELS, np.outer(np.exp(x / 2), (-np.log1p(-LEVELS)) ** (2 / 3)), 0)


# The forecast given a standard normal x, the costs, and where rows are censored.
KINDS = {
    "two classes": (lambda x: classes([0 * x, 1.5 * x - 1]), LEND, None),
    "a rare class": (lambda x: classes([0 * x, x - 4.5]), LEND, None),
    "four classes": (lambda x: classes([x, -x, 2 * x - 1, 0 * x]), {"reject": 0.4}, None),
    "normal": (lambda x: Normal(3 * x, 1), ORDER, None),
    "lognormal": (lognormal, ORDER, None),
    "counts": (lambda x: Poisson(np.exp(x)), ORDER, None),
    "lifetimes": (weibull, CALL, lambda x, rng: rng.uniform(0, 1.5, len(x))),
    "stock-outs": (lambda x: Normal(50 + 9 * x, 5), ORDER, lambda x, rng: rng.normal(53 + 9 * x)),
}


class Oracle(BaseEstimator):
    def __init__(self, forecast):
        self.forecast = forecast

    @property
    def classes_(self):
        return getattr(self.forecast(np.zeros(1)), "labels", None)

    def predict_dist(self, X):
        return self.forecast(X["x"].to_numpy())


def trial(kind, rows, rng):
    forecast, costs, limit = KINDS[kind]
    x = rng.normal(size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd")).assign(
        x=x, size=rng.lognormal(0, 0.7, rows), shop=rng.choice(list("pqrstu"), rows)
    )
    y, censored = forecast(x).sample(1, rng)[0], None
    if limit:
        stop = limit(x, rng)
        y, censored = np.minimum(y, stop), y > stop
    verdict = prudent.evaluate(Oracle(forecast), X, y, prudent.Costs(costs), censored=censored)
    text, found = str(verdict), verdict.costs
    alarms = {
        "calibration": "at face value" in text or "except on the closest" in text,
        "segment": "Take care where" in text,
        "cost": found.surprising,
    }
    covers = found.realised.lower <= found.forecast <= found.realised.upper
    others = {"outliers": "far from the rest" in text, "match": " match " in text, "covers": covers}
    return {"kind": kind, "rows": rows, **alarms, "any alarm": any(alarms.values()), **others}


if __name__ == "__main__":
    rng, repeats = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 30
    found = pd.DataFrame([trial(k, n, rng) for k in KINDS for n in SIZES for _ in range(repeats)])
    for by in "kind", "rows":
        print(found.groupby(by, sort=False)[found.columns[2:]].mean().round(3).to_string(), "\n")
    print(f"An alarm on {found['any alarm'].sum()} of {len(found)} sound tables.")
