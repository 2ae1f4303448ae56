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


def timed(*works, repeats):
    """Each one's result and least time. They take turns, and have as many tries each."""
    results, times = [None] * len(works), np.full(len(works), np.inf)
    for _ in range(repeats):
        for place, work in enumerate(works):
            time.sleep(0.3)  # BLAS threads spin for a while after the last piece of work
            start = time.perf_counter()
            results[place] = work()
            times[place] = min(times[place], time.perf_counter() - start)
    return results, times


def peak_share(work, X):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"peak extra memory {peak / X.nbytes:.0%} of X"


def report(name, ours, theirs, *details):
    print(f"{name}: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.0f}×")
    print("  " + "; ".join(details))


def evidence(X, y, repeats):
    def fit():
        return BayesianLinearRegressor().fit(X, y)

    (model, _, peer), (ours, gram, theirs) = timed(
        fit, lambda: X.T @ X, lambda: BayesianRidge().fit(X, y), repeats=repeats
    )
    product = f"{ours / gram:.2f}× the time of X.T @ X"
    same = f"weights differ by {np.abs(model.coef_ - peer.coef_).max():.1e}"
    report("Evidence-tuned fit", ours, theirs, product, same, peak_share(fit, X))


def leave_one_out(X, y, repeats):
    penalties = np.geomspace(1e-2, 1e6, 30)

    def fit():
        return BayesianLinearRegressor(select="loo").fit(X, y)

    def compare():
        return prudent.compare_penalties(X, y, penalties)["loo_rms"]

    (model, errors, peer), (fitting, comparing, theirs) = timed(
        fit, compare, lambda: RidgeCV(penalties).fit(X, y), repeats=repeats
    )
    chosen = f"penalty {model.penalty_:.4g} against {peer.alpha_:.4g}, the best of its 30"
    same = f"weights differ by {np.abs(model.coef_ - peer.coef_).max():.1e}"
    report('Fit with select="loo"', fitting, theirs, chosen, same, peak_share(fit, X))
    chosen = f"penalty {errors.idxmin():.4g} against {peer.alpha_:.4g}"
    same = f"errors differ by {abs(errors.min() - np.sqrt(-peer.best_score_)):.1e}"
    report("Leave-one-out, 30 penalties", comparing, theirs, chosen, same, peak_share(compare, X))


def orders(rows, rng, repeats):
    x = rng.uniform(-1, 1, rows)
    y = np.polynomial.chebyshev.chebval(x, np.ones(8)) + rng.normal(0, 0.3, rows)
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": range(16)},
        scoring="neg_mean_squared_error",
        cv=10,
    )
    (table, peer), (ours, theirs) = timed(
        lambda: prudent.compare_orders(x, y, max_order=15),
        lambda: search.fit(x[:, None], y),
        repeats=repeats,
    )
    chosen = f"order {table['loo_rms'].idxmin()} against {peer.best_index_}"
    same = f"error {table['loo_rms'].min():.5f} against {np.sqrt(-peer.best_score_):.5f}"
    report("Orders 0 to 15", ours, theirs, chosen, same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full row counts")
    parser.add_argument("--repeats", type=int, default=3, help="tries for each side")
    asked, rng = parser.parse_args(), np.random.default_rng(0)
    scale, repeats = asked.scale, asked.repeats
    X = rng.normal(size=(int(400_000 * scale), 100))
    y = X @ rng.normal(0, 0.1, 100) + rng.normal(size=len(X))
    evidence(X, y, repeats)
    leave_one_out(X, y, repeats)
    orders(int(100_000 * scale), rng, repeats)


if __name__ == "__main__":
    main()
