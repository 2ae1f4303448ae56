"""Whether the default blend still gains from one to ten million rows, and at what cost.

The table is that of stack_scaling.py, in a Parquet file, and each size begins with the rows of the
one before. As with `prudent fit`, a file is read whole if it can be, and else in passes. Each fit
has one thread and a process of its own, and its CPU time includes the reading.
"""

import argparse
import pickle
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scoring import LEVELS
from stack_scaling import NOISE, THRESHOLD, fit_lightgbm, score, signal, table
from streaming import measured

NAMES = [f"x{number}" for number in range(20)]
TEST_ROWS, BLOCK_ROWS = 100_000, 100_000
PARTS = 100  # Of the test rows. Their scores give each difference a paired standard error.


def write(path, job, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def block(start):
        X, y = table(min(BLOCK_ROWS, rows - start), job, seed=[2, start])
        return pa.table([*X.T, y], names=[*NAMES, "y"])

    with pq.ParquetWriter(path, block(0).schema, use_dictionary=False) as writer:
        for start in range(0, rows, BLOCK_ROWS):
            writer.write_table(block(start))


def blend(job, path):
    import pandas as pd

    import prudent
    from prudent.estimators.passes import fits_in_memory
    from prudent.tables import Source

    model = (prudent.Regressor if job == "numbers" else prudent.Classifier)(n_jobs=1)
    if fits_in_memory(Source(path)):
        rows = prudent.read_table(path)
        y = rows.pop("y")
        model.fit(rows, y)
    else:
        prudent.fit_in_passes(model, path, "y", n_jobs=1)
    summary = model.summary_
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in summary.weights.items())
    notes = [f"Held-out score {summary.score:.4f}, on {summary.split}.", weights, *model.notes_]
    if job == "classes":
        return lambda X: model.predict_proba(pd.DataFrame(X, columns=NAMES)), notes
    return lambda X: model.predict_dist(pd.DataFrame(X, columns=NAMES)).quantiles(LEVELS), notes


def lightgbm(job, path):
    import pandas as pd

    X, y = (pd.read_parquet(path, columns=names).to_numpy() for names in (NAMES, ["y"]))
    return fit_lightgbm(job, X, y[:, 0], n_jobs=1), []


def true_predictions(job, X):
    if job == "numbers":
        return signal(X)[:, None] + NOISE * np.log(LEVELS / (1 - LEVELS))
    chance = 1 / (1 + np.exp((THRESHOLD - signal(X)) / NOISE))
    return np.column_stack([1 - chance, chance])


def scores(job, predictions, y):
    parts = zip(np.split(predictions, PARTS), np.split(y, PARTS), strict=True)
    return np.array([score(job, *part) for part in parts])


def trial(fit, job, path, result):
    start = time.process_time()
    predict, notes = fit(job, path)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    X, y = table(TEST_ROWS, job, seed=1)
    predictions = predict(X)
    if job == "numbers":
        lower, upper = predictions[:, np.searchsorted(LEVELS, [0.05, 0.95])].T
        notes.append(f"The 90% interval covers {np.mean((lower <= y) & (y <= upper)):.1%}.")
    result.write_bytes(pickle.dumps((seconds, megabytes, scores(job, predictions, y), notes)))


def with_error(values):
    return f"{values.mean():.5f} ± {values.std(ddof=1) / np.sqrt(len(values)):.5f}"


def compare(job, sizes, folder):
    X, y = table(TEST_ROWS, job, seed=1)
    best = scores(job, true_predictions(job, X), y)
    print(f"{job}: the true distribution scores {with_error(best)}", flush=True)
    paths, result = {rows: folder / f"{rows}.parquet" for rows in sizes}, folder / "result"
    for rows, path in paths.items():
        measured(write, path, job, rows)
    for fit in blend, lightgbm:
        before = None
        for rows, path in paths.items():
            measured(trial, fit, job, path, result)
            seconds, megabytes, own, notes = pickle.loads(result.read_bytes())
            gain = [] if before is None else [f"Gain on the last size: {with_error(before - own)}."]
            print(
                f"{fit.__name__}, {rows:,} rows: score {own.mean():.5f}, "
                f"{with_error(own - best)} above the true distribution's; "
                f"{seconds:.0f} s of CPU, {megabytes:.0f} MB",
                *gain,
                *notes,
                sep="\n  ",
                flush=True,
            )
            before = own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--job", choices=["numbers", "classes"], default="numbers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(options.job, options.rows, Path(folder))


if __name__ == "__main__":
    main()
