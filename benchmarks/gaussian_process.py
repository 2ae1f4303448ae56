"""Time GaussianProcessRegressor against scikit-learn's, each tuning a length scale per column.

Both tune on, and condition on, all the rows, with one BLAS thread. Both are warmed up on the same
few rows and then take turns; each one's least CPU time counts. Both fitted kernels are scored by
scikit-learn's own log marginal likelihood, which shows whether either stopped early.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import gaussian_process as peer
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from prudent.models import GaussianProcessRegressor

CONCRETE = Path(__file__).parents[2] / "shared" / "uci" / "concrete.parquet"


def timed(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, default=CONCRETE, help="Parquet, the target last")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the rows to use")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    # prudent counts a row's copies once; without them both libraries solve the same problem.
    table = pd.read_parquet(options.table).drop_duplicates()
    values = table.sample(frac=options.scale, random_state=0).to_numpy(float)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    X, y = values[:, :-1], values[:, -1]

    kernels = peer.kernels
    kernel = 1.0 * kernels.Matern(np.ones(X.shape[1]), nu=2.5) + kernels.WhiteKernel(0.1)
    theirs = peer.GaussianProcessRegressor(kernel)
    ours = GaussianProcessRegressor(tuning_rows=len(X), exact_rows=len(X))
    with threadpool_limits(1):
        for each in (ours, theirs):
            each.fit(X[:20], y[:20])
        times = [[timed(each, X, y) for each in (ours, theirs)] for _ in range(options.repeats)]
    our_time, their_time = np.min(times, axis=0)

    found = ours.kernel_
    our_evidence = theirs.log_marginal_likelihood(
        np.log([found.signal**2, *found.length_scales, found.noise**2])
    )
    print(f"{len(X):,} rows × {X.shape[1]} columns")
    print(f"prudent       {our_time:6.2f} s   log evidence {our_evidence:.2f}")
    print(
        f"scikit-learn  {their_time:6.2f} s   log evidence {theirs.log_marginal_likelihood():.2f}"
    )
    print(f"{their_time / our_time:.1f}× as fast")


if __name__ == "__main__":
    main()
