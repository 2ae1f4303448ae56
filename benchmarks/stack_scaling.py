"""The default blend on 100,000 and 1,000,000 rows of 20 columns, against default LightGBM.

The table is simulated: smooth terms, a step, interactions and eight idle columns. Its noise is
even, which suits the peer's one set of conformal residuals.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scoring import LEVELS, crps
from streaming import measured

TEST_ROWS = 50_000
NOISE, THRESHOLD = 0.5, 1.2  # The logistic noise's scale, and where the classes part.


def signal(X):
    return (
        np.sin(X[:, 0] * X[:, 1])
        + 0.5 * X[:, 2] ** 2
        + (X[:, 3] > 0.5) * X[:, 4]
        + 0.6 * np.abs(X[:, 5] - X[:, 6])
        + X[:, 7:12] @ [0.5, -0.4, 0.3, -0.2, 0.1]
    )


def table(rows, job, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 20))
    y = signal(X) + NOISE * rng.logistic(size=rows)
    return X, y if job == "numbers" else (y > THRESHOLD).astype(int)


def fit_prudent(job, X, y):
    import prudent

    if job == "classes":
        return prudent.Classifier().fit(X, y).predict_proba
    model = prudent.Regressor().fit(X, y)
    return lambda X: model.predict_dist(X).quantiles(LEVELS)


def fit_lightgbm(job, X, y, n_jobs=None):
    from lightgbm import LGBMClassifier, LGBMRegressor

    if job == "classes":
        return LGBMClassifier(verbose=-1, n_jobs=n_jobs).fit(X, y).predict_proba
    kept = len(y) // 10
    model = LGBMRegressor(verbose=-1, n_jobs=n_jobs).fit(X[kept:], y[kept:])
    residuals = np.quantile(y[:kept] - model.predict(X[:kept]), LEVELS)
    return lambda X: model.predict(X)[:, None] + residuals


def score(job, said, y):
    if job == "classes":
        return -np.log(said[np.arange(len(y)), y]).mean()
    return crps(said, y)


def trial(fit, job, rows, result):
    X, y = table(rows, job, seed=0)
    start = time.perf_counter()
    predict = fit(job, X, y)
    seconds = time.perf_counter() - start
    X, y = table(TEST_ROWS, job, seed=1)
    result.write_text(json.dumps([seconds, score(job, predict(X), y)]))


def run(fit, job, rows):
    """The seconds to fit, the test score, and the process's peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        _, memory = measured(trial, fit, job, rows, result)
        return *json.loads(result.read_text()), memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 ends at a million rows")
    parser.add_argument("--jobs", nargs="+", default=["numbers", "classes"])
    options = parser.parse_args()
    for job in options.jobs:
        times = []
        for rows in (int(options.scale * 1e5), int(options.scale * 1e6)):
            seconds, own, memory = run(fit_prudent, job, rows)
            peer_seconds, peer, _ = run(fit_lightgbm, job, rows)
            times.append(seconds)
            print(
                f"{job}, {rows:,} rows: {seconds:.0f} s "
                f"({seconds / peer_seconds:.0f}× LightGBM's), "
                f"{memory:.0f} MB (target: under 4000), score {own:.4f}, "
                f"{own / peer:.3f}× LightGBM's (target: at most 1)",
                flush=True,
            )
        print(f"  {times[1] / times[0]:.1f}× the time (target: at most 12)", flush=True)


if __name__ == "__main__":
    main()
