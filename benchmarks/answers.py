"""The time to predict a batch and one row, over default CatBoost's, on TabArena's tables.

    python benchmarks/answers.py ARENA [--effort quick] [--models FOLDER] [--tables NAME ...]

Times are CPU times on one thread, through each library's `predict`, after a first call. The batch
is 30,000 test rows drawn with replacement. Models that are in FOLDER are not fitted again.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

import prudent

TABLES, BATCH = ("bank-marketing", "houses", "credit-g"), 30_000
TARGETS = {"default": (13, 5), "quick": (4, 2)}


def seconds(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def ours(X, y, effort, path):
    if not path.exists():
        kind = prudent.Regressor if y.dtype.kind == "f" else prudent.Classifier
        prudent.save(kind(effort=effort, n_jobs=1).fit(X, y), path)
    return prudent.load(path).predict


def theirs(X, y, path):
    kind = catboost.CatBoostRegressor if y.dtype.kind == "f" else catboost.CatBoostClassifier
    model = kind(thread_count=1, verbose=False, allow_writing_files=False)
    if path.exists():
        model.load_model(path)
    else:
        model.fit(X, y, cat_features=list(X.select_dtypes(exclude="number")))
        model.save_model(path)
    return lambda rows: model.predict(rows, thread_count=1)


def measure(arena, name, effort, folder):
    table = pd.read_parquet(arena / f"{name}.parquet")
    test, y = table.pop("test"), table.pop("target")
    X, y = table[~test], y[~test]
    own = ours(X, y, effort, folder / f"{name}-{effort}.prudent")
    peer = theirs(X, y, folder / f"{name}.cbm")
    batch = table[test].sample(BATCH, replace=True, random_state=0, ignore_index=True)
    line = {}
    for size, rows, repeats in ("batch", batch, 3), ("row", batch[:1], 100):
        line[f"{size}, ms"] = 1000 * seconds(lambda rows=rows: own(rows), repeats)
        line[f"CatBoost's {size}, ms"] = 1000 * seconds(lambda rows=rows: peer(rows), repeats)
        line[f"{size} ratio"] = line[f"{size}, ms"] / line[f"CatBoost's {size}, ms"]
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("arena", type=Path, help="the folder of TabArena's tables")
    parser.add_argument("--effort", default="default", choices=list(TARGETS))
    parser.add_argument("--models", type=Path, help="a folder in which to keep the fitted models")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.models or Path(temporary)
        lines = {name: measure(given.arena, name, given.effort, folder) for name in given.tables}
    times = pd.DataFrame(lines).T
    print(times.to_string(float_format="{:.3g}".format))
    for size, target in zip(("batch", "row"), TARGETS[given.effort], strict=True):
        ratio = np.exp(np.log(times[f"{size} ratio"]).mean())
        print(f"{size}: {ratio:.1f} of CatBoost's time in geometric mean; the target is {target}")


if __name__ == "__main__":
    main()
