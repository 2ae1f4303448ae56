"""Time GaussianProcessRegressor against scikit-learn's, each tuning a length scale per column.

Both tune on, and condition on, all the rows. Both fitted kernels are then scored by scikit-learn's
own log marginal likelihood on the same standardised rows.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import gaussian_process as peer
from sklearn.exceptions import ConvergenceWarning

from prudent.models import GaussianProcessRegressor

CONCRETE = Path(__file__).parents[2] / "shared" / "uci" / "concrete.parquet"


def timed(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, default=CONCRETE, help="Parquet, the target last")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the rows to use")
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
    ours.fit(X[:20], y[:20])  # imports are no part of the timing
    our_time, their_time = (min(timed(each, X, y) for _ in range(2)) for each in (ours, theirs))

    found = ours.kernel_
    our_evidence = theirs.log_marginal_likelihood(
        np.log([found.signal**2, *found.length_scales, found.noise**2])
    )
    print(f"{len(X):,} rows × {X.shape[1]} columns")
    print(f"prudent       {our_time:6.2f} s   log evidence {our_evidence:.2f}")
    print(
        f"scikit-learn  {their_time:6.2f} s   log evidence {theirs.log_marginal_likelihood():.2f}"
    )
    print(f"{their_time / our_time:.1f}× faster (target 4×, with evidence as good)")


if __name__ == "__main__":
    main()
