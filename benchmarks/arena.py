"""Test errors and CPU times on 24 of TabArena's tables, beside the errors that it published.

    python benchmarks/arena.py [--effort E] [--tables NAME ...] [--keep FOLDER] [--catboost]

Everything runs on one thread. Each table's result is a file in the `--keep` folder, so a run that
was stopped goes on where it was. To compare fit times with another release, run this script with
that release on PYTHONPATH and a folder of its own, and then give that folder as `--against`.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

import prudent

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "arena"
PEERS = {
    "CatBoost": "CatBoost default",
    "tuned CatBoost": "CatBoost tuned ensemble",
    "AutoGluon": "AutoGluon 1.4 best 4h",
    "TabPFN-3": "TabPFN-3",
}
TIMED_TABLES = ["bank-marketing", "houses", "credit-g"]
BATCH_ROWS, SINGLE_ROWS = 30_000, 50


def split(path):
    """TabArena's first fold: the training inputs and target, then the test ones."""
    table = pd.read_parquet(path)
    X, y, test = table.drop(columns=["target", "test"]), table["target"], table["test"]
    return X[~test], y[~test], X[test], y[test]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def error_of(model, X, y, problem):
    """TabArena's error: 1 - AUC for two classes, log loss for more, and RMSE for a number."""
    if problem == "regression":
        return root_mean_squared_error(y, model.predict(X))
    probabilities, classes = model.predict_proba(X), np.asarray(model.classes_).astype(str)
    codes = pd.Index(classes).get_indexer(y.astype(str))
    if problem == "binary":
        return 1 - roc_auc_score(codes, probabilities[:, 1])
    return log_loss(codes, probabilities, labels=range(len(classes)))


def prediction_times(predict, X):
    """Seconds for a batch and for one row, each the least of several tries."""
    batch = X.sample(BATCH_ROWS, replace=True, random_state=0)
    rows = [batch.iloc[[place]] for place in range(SINGLE_ROWS)]
    return {
        "batch": min(timed(predict, batch)[1] for _ in range(3)),
        "row": min(timed(predict, row)[1] for row in rows),
    }


def prudent_model(problem, effort):
    kind = prudent.Regressor if problem == "regression" else prudent.Classifier
    # Releases before 0.3.0 take no effort.
    return kind(n_jobs=1) if effort == "default" else kind(n_jobs=1, effort=effort)


def measure_prudent(path, problem, effort):
    X, y, X_test, y_test = split(path)
    model, seconds = timed(prudent_model(problem, effort).fit, X, y)
    result = {"error": error_of(model, X_test, y_test, problem), "fit": seconds}
    if path.stem in TIMED_TABLES:
        result |= prediction_times(model.predict, X_test)
    return result


def measure_catboost(path, problem):
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, y, X_test, _ = split(path)
    words = list(X.select_dtypes(exclude="number"))
    X, X_test = (
        each.assign(**{name: each[name].astype(str).fillna("") for name in words})
        for each in (X, X_test)
    )
    kind = CatBoostRegressor if problem == "regression" else CatBoostClassifier
    model = kind(cat_features=words, thread_count=1, verbose=False, allow_writing_files=False)
    result = {"fit": timed(model.fit, X, y if problem == "regression" else y.astype(str))[1]}
    if path.stem in TIMED_TABLES:
        result |= prediction_times(lambda rows: model.predict(rows, thread_count=1), X_test)
    return result


def kept(file, measure, *arguments):
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measure(*arguments)))
    return json.loads(file.read_text())


def warm_up(folder, effort):
    """Imports and compilation happen before any clock starts."""
    for name, problem in (("credit-g", "binary"), ("QSAR_fish_toxicity", "regression")):
        X, y, *_ = split(folder / f"{name}.parquet")
        prudent_model(problem, effort).fit(X[:300], y[:300])


def result_of(name, problem, published, options):
    path, file = options.folder / f"{name}.parquet", f"{name}.json"
    ours = kept(
        options.keep / options.effort / file, measure_prudent, path, problem, options.effort
    )
    row = {"error": ours["error"], "seconds": ours["fit"]}
    row |= {peer: ours["error"] / published[method] for peer, method in PEERS.items()}
    if options.against:
        other = json.loads((options.against / "default" / file).read_text())
        row |= {"other's seconds": other["fit"], "other": ours["error"] / other["error"]}
    if options.catboost:
        theirs = kept(options.keep / "catboost" / file, measure_catboost, path, problem)
        row |= {"CatBoost's seconds": theirs["fit"]}
        row |= {f"{job} time": ours[job] / seconds for job, seconds in theirs.items()}
    return row


def report(table):
    print(table.to_string(float_format="{:.4g}".format), end="\n\n")
    for peer in table.columns.intersection([*PEERS, "other"]):
        ratios = table[peer]
        print(f"Error over {peer}: {gmean(ratios):.3f}; worst table {ratios.max():.3f}")
    print(f"CPU seconds to fit them all: {table['seconds'].sum():.0f}")
    if "other's seconds" in table:
        ratio = table["seconds"].sum() / table["other's seconds"].sum()
        print(f"Fit time over the other release's: {ratio:.2f}")
    for job in table.columns.intersection(["fit time", "batch time", "row time"]):
        print(f"{job.capitalize()} over CatBoost's: {gmean(table[job].dropna()):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effort", default="default", choices=["quick", "default", "thorough"])
    parser.add_argument("--tables", nargs="+", help="by default, all of them")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the tables are")
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    parser.add_argument("--against", type=Path, help="the --keep folder of another release")
    parser.add_argument("--catboost", action="store_true", help="time default CatBoost too")
    options = parser.parse_args()
    problems = pd.read_csv(options.folder / "sources.csv", index_col="table")["problem_type"]
    published = pd.read_csv(options.folder / "published.csv").set_index(["table", "method"])
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        options.keep = options.keep or Path(temporary)
        warm_up(options.folder, options.effort)
        rows = {
            name: result_of(name, problems[name], published["error"][name], options)
            for name in options.tables or problems.index
        }
    report(pd.DataFrame.from_dict(rows, orient="index"))


if __name__ == "__main__":
    main()
