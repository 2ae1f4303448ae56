"""Closed-form linear fits against scikit-learn, on the same data and with the same answers."""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.linear_model import BayesianRidge, LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import prudent
from prudent.models import BayesianLinearRegressor


def timed(work, repeats=1):
    """The result, and the least of the times taken."""
    times = []
    for _ in range(repeats):
        time.sleep(0.3)  # BLAS threads spin for a while after the last piece of work
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_share(work, X):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"peak extra memory {peak / X.nbytes:.0%} of X"


def report(name, ours, theirs, target, *details):
    print(f"{name}: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.0f}× (target {target}×)")
    print("  " + "; ".join(details))


def evidence(X, y):
    def fit():
        return BayesianLinearRegressor().fit(X, y)

    model, ours = timed(fit, 9)
    gram = timed(lambda: X.T @ X, 9)[1]
    peer, theirs = timed(lambda: BayesianRidge().fit(X, y))
    product = f"{ours / gram:.2f}× the time of X.T @ X (target 2.5× at most)"
    same = f"weights differ by {np.abs(model.coef_ - peer.coef_).max():.1e}"
    report("Evidence-tuned fit", ours, theirs, 15, product, same, peak_share(fit, X))


def leave_one_out(X, y):
    penalties = np.geomspace(1e-2, 1e6, 30)

    def compare():
        return prudent.compare_penalties(X, y, penalties)["loo_rms"]

    errors, ours = timed(compare, 3)
    peer, theirs = timed(lambda: RidgeCV(penalties).fit(X, y))
    chosen = f"penalty {errors.idxmin():.4g} against {peer.alpha_:.4g}"
    same = f"errors differ by {abs(errors.min() - np.sqrt(-peer.best_score_)):.1e}"
    report("Leave-one-out, 30 penalties", ours, theirs, 15, chosen, same, peak_share(compare, X))


def orders(rows, rng):
    x = rng.uniform(-1, 1, rows)
    y = np.polynomial.chebyshev.chebval(x, np.ones(8)) + rng.normal(0, 0.3, rows)
    table, ours = timed(lambda: prudent.compare_orders(x, y, max_order=15), 3)
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": range(16)},
        scoring="neg_mean_squared_error",
        cv=10,
    )
    peer, theirs = timed(lambda: search.fit(x[:, None], y))
    chosen = f"order {table['loo_rms'].idxmin()} against {peer.best_index_}"
    same = f"error {table['loo_rms'].min():.5f} against {np.sqrt(-peer.best_score_):.5f}"
    report("Orders 0 to 15", ours, theirs, 40, chosen, same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full row counts")
    scale, rng = parser.parse_args().scale, np.random.default_rng(0)
    X = rng.normal(size=(int(400_000 * scale), 100))
    y = X @ rng.normal(0, 0.1, 100) + rng.normal(size=len(X))
    evidence(X, y)
    leave_one_out(X, y)
    orders(int(100_000 * scale), rng)


if __name__ == "__main__":
    main()
