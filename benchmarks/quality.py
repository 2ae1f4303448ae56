"""The stack's accuracy, calibration, honesty and fit time, at its defaults, on public tables.

    python benchmarks/quality.py [numbers] [classes] [uci]

The UCI part needs the tables in ../shared/uci, and is skipped without them.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from quality_peers import fit_catboost, fit_logistic, fit_ngboost
from quality_tables import CLASSES, NUMBERS, UCI, UCI_FOLDER, public_splits, uci_splits
from scipy.stats import gmean
from scoring import LEVELS, crps
from sklearn.metrics import log_loss

import prudent


def timed(fit, X, y):
    start = time.perf_counter()
    return fit(X, y), time.perf_counter() - start


def measure(model, split):
    X, y, X_test, y_test = split
    model, seconds = timed(model.fit, X, y)
    belief = model.predict_dist(X_test)
    row = {"claimed": model.summary_.score, "seconds": seconds, "tested": len(y_test)}
    if isinstance(model, prudent.Classifier):
        return row | {"score": -belief.log_prob(y_test).mean()}
    lower, upper = belief.interval(0.9)
    continuous = model.outcome_ != "count" and not len(model.atoms_)
    return row | {
        "score": crps(belief.quantiles(LEVELS), y_test),
        "coverage": np.mean((lower <= y_test) & (y_test <= upper)) if continuous else np.nan,
        "nll": -belief.log_prob(y_test).mean() if continuous else np.nan,
    }


def averaged(rows):
    frame = pd.DataFrame(rows)
    return dict(frame.mean(skipna=False)) | {"tested": frame["tested"].sum()}


def public_tables(tables, model, fit_peer):
    results = {}
    # Both sides import and compile before the clock starts.
    X, y, *_ = public_splits(*next(iter(tables.values()))[:4])[0]
    for fit in (model().fit, fit_peer):
        fit(X[:500], y[:500])
    for name, (*source, peer, best) in tables.items():
        splits = public_splits(*source)
        row = averaged([measure(model(), split) for split in splits])
        row["peer_seconds"] = np.mean([timed(fit_peer, X, y)[1] for X, y, *_ in splits])
        results[name] = row | {"best_peer": peer, "ratio": row["score"] / best}
        print(f"  {name}: {results[name]['ratio']:.3f}", file=sys.stderr)
    return pd.DataFrame.from_dict(results, orient="index").drop(columns="nll", errors="ignore")


def uci_tables():
    results = {}
    for name, (best, scored, published, compared) in UCI.items():
        splits = uci_splits(name, max(scored, compared))
        rows = [measure(prudent.Regressor(), split) for split in splits]
        row = averaged(rows) | {"score": averaged(rows[:scored])["score"]}
        if compared and np.isnan(row["nll"]):
            densities = [measure(prudent.Regressor("real"), split) for split in splits[:compared]]
            row["nll"] = averaged(densities)["nll"]
        results[name] = row | {"ratio": row["score"] / best, "published_nll": published}
        print(f"  {name}: {results[name]['ratio']:.3f}", file=sys.stderr)
    table = pd.DataFrame.from_dict(results, orient="index").drop(columns="claimed")
    return table.assign(nll=table["nll"].where(table["published_nll"].notna()))


def check(what, value, lowest=-np.inf, highest=np.inf):
    wanted = f"at most {highest}" if np.isinf(lowest) else f"{lowest} to {highest}"
    print(f"{'met ' if lowest <= value <= highest else 'MISS'} {what}: {value:.3f} ({wanted})")


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}\n")
    if "coverage" in table:
        judged = table["coverage"][table["tested"] >= 500].dropna()
        check("least coverage of the 90% interval", judged.min(), 0.86, 0.94)
        check("greatest coverage of the 90% interval", judged.max(), 0.86, 0.94)


def report(title, table, mean, worst, peer, time_ratio):
    show(title, table)
    check("geometric mean over the best peers", gmean(table["ratio"]), highest=mean)
    check("worst table", table["ratio"].max(), highest=worst)
    ratio = table["seconds"].sum() / table["peer_seconds"].sum()
    check(f"fit time over {peer}'s", ratio, highest=time_ratio)
    return table


def credit_against_logistic(classes):
    losses = [
        log_loss(y_test, fit_logistic(X, y).predict_proba(X_test))
        for X, y, X_test, y_test in public_splits(*CLASSES["credit"][:4])
    ]
    ratio = classes.loc["credit", "score"] / np.mean(losses)
    check("credit: log loss over LogisticRegressionCV's", ratio, highest=1)
    check("credit: seconds to fit", classes.loc["credit", "seconds"], highest=10)


def main(parts):
    warnings.simplefilter("ignore")
    public = []
    if "numbers" in parts:
        table = public_tables(NUMBERS, prudent.Regressor, fit_ngboost)
        public.append(report("Numbers: CRPS", table, 0.915, 1, "NGBoost", 1.5))
    if "classes" in parts:
        table = public_tables(CLASSES, prudent.Classifier, fit_catboost)
        public.append(report("Classes: log loss", table, 0.98, 1.02, "CatBoost", 0.75))
        credit_against_logistic(table)
    if public:
        both = pd.concat(public)
        check("claimed score over test score", gmean(both["claimed"] / both["score"]), 0.97, 1.03)
    if "uci" in parts and not UCI_FOLDER.is_dir():
        print(f"\nSkipped the UCI tables: there is no {UCI_FOLDER}.")
    elif "uci" in parts:
        show("UCI: CRPS and negative log density", table := uci_tables())
        check("worst CRPS over the best peer's", table["ratio"].max(), highest=1)
        check(
            "worst NLL less the published", (table["nll"] - table["published_nll"]).max(), highest=0
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["numbers", "classes", "uci"])
