"""How quickly the credit example fits, starts and decides.

    python benchmarks/latency.py [--scale 0.1] [--model credit.prudent]

Each time is the median of several runs. Commands run in a new process, from cached bytecode, as
an installed package's do.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import prudent

EXAMPLES = Path(__file__).parents[1] / "examples"
TRAINING, FRESH = EXAMPLES / "credit.csv", EXAMPLES / "credit-new.csv"


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(*arguments):
    caching = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=caching
    )


def command(*arguments):
    return python("-m", "prudent", *arguments)


def logistic_peer():
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000))


def report(work, measured, target, peer=None):
    verdict = (
        "" if target is None else f"under {target:g}: {'met' if measured < target else 'MISSED'}"
    )
    against = "" if peer is None else f"{measured / peer[1]:.2f} × {peer[0]}"
    print(f"{work:38}{measured:9.4f}  {verdict:22}{against}".rstrip(), flush=True)


def measure(path, scale):
    training, fresh = prudent.read_table(TRAINING), prudent.read_table(FRESH)
    X, y, new = training.drop(columns="Status"), training["Status"], fresh.drop(columns="Status")
    peer = logistic_peer().fit(X, y)
    if not path.exists():
        costs = EXAMPLES / "credit.toml"
        fit = command("fit", TRAINING, "--target", "Status", "--costs", costs, "-o", path)
        report("prudent fit (s)", seconds(fit, 3 if scale >= 1 else 1), 10)

    bare = "starting Python", seconds(python("-c", "pass"), 5)
    report("prudent --help (s)", seconds(command("--help"), 5), 0.4, bare)
    imports = "importing scikit-learn", seconds(python("-c", "import sklearn.base, pandas"), 3)
    report("prudent decide, cold (s)", seconds(command("decide", path, FRESH), 3), 2.5, imports)

    policy = prudent.load(path)
    report("load (s)", seconds(lambda: prudent.load(path), 3), None)
    many = new.sample(int(100_000 * scale), replace=True, random_state=0, ignore_index=True)
    for rows, repeats, target in (new[:1], 100, 0.02), (many, 3, 5 * scale):
        ours = seconds(lambda rows=rows: policy.decide(rows), repeats)
        theirs = seconds(lambda rows=rows: peer.predict_proba(rows), repeats)
        report(f"decide {len(rows):,} (s)", ours, target, ("a logistic pipeline", theirs))

    ours, theirs = (log_loss(fresh["Status"], m.predict_proba(new)) for m in (policy.model, peer))
    report("log loss on fresh rows", ours, round(theirs, 4), ("LogisticRegressionCV", theirs))
    folds = KFold(5, shuffle=True, random_state=0)
    theirs = -cross_val_score(peer, X, y, cv=folds, scoring="neg_log_loss").mean()
    ours = policy.model.summary_.score
    report("log loss, out of fold", ours, round(theirs, 4), ("LogisticRegressionCV", theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="of the 100,000 rows to decide")
    parser.add_argument("--model", type=Path, help="a fitted credit policy, to skip the fit")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    with tempfile.TemporaryDirectory() as folder:
        measure(options.model or Path(folder, "credit.prudent"), options.scale)
