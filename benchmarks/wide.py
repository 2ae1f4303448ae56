"""The default blend on tables of many columns or classes, against tuned ridge or logistic fits.

Each fit has a process to itself and one thread. The score is the CRPS or the log loss of new rows.
"""

import argparse
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import wide_tables
from scoring import LEVELS, crps
from threadpoolctl import threadpool_limits

TEST_ROWS = 500
# A generator, its rows and columns, and the number of classes, which is 0 for a number.
CASES = [
    *(f"{name}:100:20000:{classes}" for classes in (0, 2) for name in ("sparse", "factors")),
    *(f"{name}:60:8000:0" for name in ("noise", "dense", "spectra", "mixed")),
    *(f"{name}:60:8000:3" for name in ("noise", "mixed")),
    *("clusters:3000:20:300", "logits:3000:20:300", "clusters:3000:300:300"),
]


def table(case, seed):
    """Training inputs and target, then test inputs and target."""
    name, *sizes = case.split(":")
    (rows, columns, classes), rng = map(int, sizes), np.random.default_rng(seed)
    make = getattr(wide_tables, name)
    if name in ("clusters", "logits"):
        X, y = make(rng, 2 * rows, columns, classes)
    else:
        X, y = make(rng, rows + TEST_ROWS, columns)
        y = wide_tables.as_classes(y, classes) if classes else y
    test = np.flatnonzero(np.isin(y, y[:rows]) if classes else np.isfinite(y))[rows:]
    return X[:rows], y[:rows], X.take(test, axis=0), y[test]


def fit_prudent(X, y):
    import prudent

    if y.dtype.kind == "i":
        return prudent.Classifier(n_jobs=1).fit(X, y).predict_proba
    model = prudent.Regressor(n_jobs=1).fit(X, y)
    return lambda X: model.predict_dist(X).quantiles(LEVELS)


def fit_peer(X, y):
    """On standardised columns. Ridge gets a Gaussian with its leave-one-out error."""
    from scipy.special import ndtri
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.model_selection import GridSearchCV, StratifiedKFold

    def numbers(X):
        return pd.get_dummies(X).to_numpy(float) if isinstance(X, pd.DataFrame) else X

    centre, scale = np.nanmean(numbers(X), axis=0), np.nanstd(numbers(X), axis=0)

    def standard(X):
        return np.nan_to_num((numbers(X) - centre) / scale)

    if y.dtype.kind == "f":
        ridge = RidgeCV(np.geomspace(1e-2, 1e7, 30)).fit(standard(X), y)
        errors = np.sqrt(-ridge.best_score_) * ndtri(LEVELS)
        return lambda X: ridge.predict(standard(X))[:, None] + errors

    def held_out(model, X, y):
        seen = np.isin(y, model.classes_)
        return -score(model.predict_proba(X[seen]), np.searchsorted(model.classes_, y[seen]))

    # The weights lie in the span of the rows, so this rotation changes only the time.
    axes = np.linalg.svd(standard(X), full_matrices=False).Vh.T
    grid, folds = {"C": np.geomspace(1e-4, 1e2, 7)}, StratifiedKFold(3)
    search = GridSearchCV(LogisticRegression(max_iter=200), grid, scoring=held_out, cv=folds)
    search.fit(standard(X) @ axes, y)
    return lambda X: search.predict_proba(standard(X) @ axes)


def score(predicted, y):
    if y.dtype.kind == "i":
        return -np.log(np.maximum(predicted[np.arange(len(y)), y], 1e-15)).mean()
    return crps(predicted, y)


def trial(fit, case, seed):
    """The CPU seconds to fit, the process's peak megabytes until then, and the test score."""
    X, y, new_X, new_y = table(case, seed)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        predict = fit(X, y)
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        truth = np.searchsorted(np.unique(y), new_y) if y.dtype.kind == "i" else new_y
        return (
            seconds,
            peak / (1e6 if sys.platform == "darwin" else 1e3),
            score(predict(new_X), truth),
        )


def run(fit, case, seed):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(trial, fit, case, seed).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="GENERATOR:ROWS:COLUMNS:CLASSES")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for case in options.cases:
        seconds, memory, own = run(fit_prudent, case, options.seed)
        peer_seconds, _, peer = run(fit_peer, case, options.seed)
        print(
            f"{case}: {seconds:.1f} CPU s ({seconds / peer_seconds:.1f}× the peer's), "
            f"{memory:.0f} MB, score {own:.4f}, {own / peer:.3f}× the peer's",
            flush=True,
        )


if __name__ == "__main__":
    main()
