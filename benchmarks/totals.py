"""How often the intervals of `prudent.total` hold, by simulation.

    python benchmarks/totals.py [--fits 40] [--only CASE ...]

Each fit is scored on many draws of the true total, so that only the training rows add noise.
"Width" compares the mean interval with the narrowest that has the same shape and holds 95%.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import prudent

TRUE_DRAWS = 400
QUICK = {"members": ["linear", "splines"], "n_jobs": 1}


def inputs(rng, rows):
    return pd.DataFrame({"x": rng.normal(size=rows), "zone": rng.choice(list("abcd"), rows)})


def light(rng, X, draws):
    return rng.normal(X["x"] + (X["zone"] == "a") - 10, size=(draws, len(X)))


def events(rng, X, draws, level=-4.0):
    return rng.random((draws, len(X))) < expit(level + 0.5 * X["x"].to_numpy())


def claims(rng, X, draws):
    happened = events(rng, X, draws, -2.3)
    sizes = np.zeros(happened.shape)
    sizes[happened] = rng.lognormal(7, 2, happened.sum())
    return sizes


def plain(outcome, model, rows, new_rows, by=None):
    def case(rng):
        X, new = inputs(rng, rows), inputs(rng, new_rows)
        fitted = model(**QUICK).fit(X, outcome(rng, X, 1)[0])
        return prudent.total(fitted, new, by), sums(outcome(rng, new, TRUE_DRAWS), new, by)

    return case


def sums(draws, X, by):
    groups = X[by] if by else np.zeros(len(X))
    return pd.DataFrame(draws.T).groupby(np.asarray(groups)).sum().to_numpy().T


def new_schools(by):
    def schools(rng, count, prefix, draws):
        codes = np.arange(count).repeat(25)
        X = inputs(rng, len(codes)).assign(school=[f"{prefix}{code}" for code in codes])
        return X, light(rng, X, draws) + 0.6 * rng.normal(size=(draws, count))[:, codes]

    def case(rng):
        (X, y), (new, truth) = schools(rng, 40, "old", 1), schools(rng, 200, "new", TRUE_DRAWS)
        model = prudent.Regressor(**QUICK).fit(X, y[0])
        return prudent.total(model, new, by), sums(truth, new, by)

    return case


def small_arm(rng):
    X, new = inputs(rng, 1000), inputs(rng, 2000)
    mailed = rng.random(len(X)) < 0.05
    model = prudent.ActionModel("arm", **QUICK)
    model.fit(X.assign(arm=np.where(mailed, "mail", "none")), light(rng, X, 1)[0] + mailed)
    return prudent.total(model, new, action="mail"), sums(
        light(rng, new, TRUE_DRAWS) + 1, new, None
    )


def few_periods(rng):
    X, new, week = inputs(rng, 600), inputs(rng, 300), np.arange(600) // 50
    y = light(rng, X, 1)[0] + 0.5 * rng.normal(size=12)[week]
    truth = light(rng, new, TRUE_DRAWS) + 0.5 * rng.normal(size=(TRUE_DRAWS, 1))
    return prudent.total(prudent.Regressor(**QUICK).fit(X, y, time=week), new), sums(
        truth, new, None
    )


CASES = {
    "light": plain(light, prudent.Regressor, 200, 2000),
    "light-by-zone": plain(light, prudent.Regressor, 200, 2000, "zone"),
    "rare-events": plain(events, prudent.Classifier, 1000, 4000),
    "heavy-claims": plain(claims, prudent.Regressor, 5000, 5000),
    "each-new-school": new_schools("school"),
    "all-new-schools": new_schools(None),
    "small-arm": small_arm,
    "few-periods": few_periods,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Case | 95% held | Standard error | Width | 99.5% passed | Mean over truth |")
    print("|---|---|---|---|---|---|")
    for name in options.only:
        held, needed, passed, means = [], [], [], []
        for fit in range(options.fits):
            total, truth = CASES[name](np.random.default_rng([options.seed, fit]))
            lower, middle, upper, top = total.quantiles([0.025, 0.5, 0.975, 0.995]).T
            held.append(np.mean((lower <= truth) & (truth <= upper)))
            needed.append(
                (truth - middle) / np.where(truth > middle, upper - middle, lower - middle)
            )
            passed.append(np.mean(truth > top))
            means.append([total.mean().sum(), truth.sum(axis=1).mean()])
        error, (mean, true_mean) = np.std(held) / np.sqrt(len(held)), np.mean(means, axis=0)
        print(
            f"| {name} | {np.mean(held):.1%} | {error:.1%} | {1 / np.quantile(needed, 0.95):.2f} "
            f"| {np.mean(passed):.1%} | {mean / true_mean:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
