"""A scorecard's test log loss beside optbinning's, both with at most 8 columns of 6 bins.

python benchmarks/scorecards.py [--arena FOLDER] [--max-rows N]
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from optbinning import BinningProcess
from quality import check
from quality_tables import UCI_FOLDER
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import prudent

COLUMNS, BINS = 8, 6


def ours(X, y, X_test):
    return prudent.Classifier(["scorecard"], n_jobs=1).fit(X, y).predict_proba(X_test)[:, 1]


def peer(X, y, X_test):
    """Logistic regression on optbinning's weights of evidence, with its points not rounded.

    The columns are chosen by information value, which is its own way, and by forward selection.
    """
    categories = [name for name in X if X[name].dtype.kind not in "iuf"]
    X, X_test = (each.astype(dict.fromkeys(categories, object)) for each in (X, X_test))
    process = BinningProcess(list(X), max_n_bins=BINS, categorical_variables=categories).fit(X, y)
    train, test = (process.transform(each, metric_missing="empirical") for each in (X, X_test))

    def chances(names, rows):
        return LogisticRegression().fit(train[names], y).predict_proba(rows[names])[:, 1]

    information = process.summary().set_index("name")["iv"].astype(float)
    by_value, forward = list(information.nlargest(COLUMNS).index), []
    while len(forward) < len(by_value):
        others = [name for name in X if name not in forward]
        forward.append(min(others, key=lambda name: log_loss(y, chances([*forward, name], train))))
    return chances(by_value, test), chances(forward, test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arena", type=Path, default=UCI_FOLDER.with_name("arena"))
    parser.add_argument("--max-rows", type=int, default=13_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = pd.read_csv(options.arena / "sources.csv").sort_values("rows")
    found = {}
    for name in sources.query("problem_type == 'binary' and rows <= @options.max_rows")["table"]:
        table = pd.read_parquet(options.arena / f"{name}.parquet")
        test, y = table.pop("test"), pd.factorize(table.pop("target"), sort=True)[0]
        rows, start = (table[~test], y[~test], table[test]), time.process_time()
        own, middle = ours(*rows), time.process_time()
        losses = [log_loss(y[test], each) for each in (own, *peer(*rows))]
        found[name] = [*losses, middle - start, time.process_time() - middle]
        print(name, np.round(found[name], 4), flush=True)
    names = ["prudent", "optbinning", "optbinning, forward", "CPU s", "peer's CPU s"]
    results = pd.DataFrame(found, names).T
    print(results.round(4).to_string())
    for name in names[1:3]:
        ratio = np.exp(np.log(results["prudent"] / results[name]).mean())
        check(f"log loss over that of {name}", ratio, highest=1)


if __name__ == "__main__":
    main()
