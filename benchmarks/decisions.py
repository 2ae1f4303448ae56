"""Times decisions on many rows, against plain NumPy or SciPy doing a like job.

python benchmarks/decisions.py [--scale 0.1] [CASE ...]

Seconds are by the clock, on all cores. Ratios are of processor time, as the peers use one core.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from prudent.decisions import Costs, allocate, decide, expected_costs
from prudent.distributions import Categorical, Mixture, Normal, PointMass, QuantileTable, Rounded
from prudent.numerics.levels import LEVELS

LABELS = list("abcde")
LOSSES = {
    "curved": "abs(quantity - outcome) ** 0.5",
    "jumps": "abs(quantity - outcome) + 20 * (outcome > quantity + 2)",
}


def timed(function):
    """The result, the seconds by the clock, and the seconds of processor time."""
    start, used = time.perf_counter(), time.process_time()
    result = function()
    return result, time.perf_counter() - start, time.process_time() - used


def classes(rows, limits, seed=0):
    """Five classes and four actions whose costs grow with each row's amount."""
    rng = np.random.default_rng(0)
    rates = rng.uniform(0, 1, (4, 5)).round(2)
    actions = {
        f"action{number}": {"cost": {k: f"{r} * amount" for k, r in zip(LABELS, row, strict=True)}}
        for number, row in enumerate(rates)
    }
    for number in range(limits):
        actions[f"action{number}"] = {"cost": 10 + 2 * number, "max_share": 0.1}
    rng = np.random.default_rng(seed)
    belief = Categorical(rng.dirichlet(np.ones(5), rows), LABELS)
    return belief, Costs({"actions": actions}), pd.DataFrame({"amount": rng.lognormal(4, 1, rows)})


def limited(limits, scale):
    belief, costs, data = classes(int(1e6 * scale), limits)
    _, seconds, own = timed(lambda: decide(belief, costs, data))
    *_, peer = timed(lambda: np.argsort(expected_costs(belief, costs, data), axis=0))
    return len(belief), seconds, f"{own / peer:.1f} x pricing and sorting every action"


def against_highs(scale):
    from scipy import sparse
    from scipy.optimize import linprog

    belief, costs, data = classes(int(5e3 * scale), limits=3)
    rows, table = len(belief), expected_costs(belief, costs, data)
    result, seconds, own = timed(lambda: decide(belief, costs, data))
    taken = sparse.kron(np.ones((1, rows)), np.eye(4)[:3])
    one_each = sparse.kron(sparse.eye(rows), np.ones((1, 4)))
    slots = list(costs.limits(rows).values())
    exact, _, peer = timed(lambda: linprog(table.ravel(), taken, slots, one_each, np.ones(rows)))
    excess = result["expected_cost"].sum() / exact.fun - 1
    return rows, seconds, f"{own / peer:.3f} x HiGHS, total cost off by {excess:.0e}"


def in_passes(scale):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npy") for number in range(max(int(100 * scale), 1))]
        for seed, path in enumerate(paths):
            belief, costs, data = classes(100_000, limits=2, seed=seed)
            np.save(path, expected_costs(belief, costs, data))
        rows = 100_000 * len(paths)
        _, seconds, own = timed(lambda: allocate(lambda: map(np.load, paths), rows, costs))
        *_, peer = timed(lambda: [np.load(path).argmin(axis=1).sum() for path in paths])
    return rows, seconds, f"{own / peer:.0f} x one pass with no limits"


def any_loss(kind, loss, scale):
    from scipy.optimize import minimize_scalar
    from scipy.special import ndtri

    rows, rng = int(1e5 * scale), np.random.default_rng(0)
    centre, spread = rng.normal(50, 10, rows), rng.uniform(0.5, 2, rows)
    belief = Normal(centre, spread)
    if kind == "two branches":
        belief = Mixture([0.4, 0.6], [Normal(centre - 3, 0.3), belief])
    elif kind != "normal":
        # The three forms that a Regressor predicts.
        table = QuantileTable(LEVELS, centre[:, None] + spread[:, None] * ndtri(LEVELS))
        with_zeros = Mixture([0.3, 0.7], [PointMass(0), table])
        belief = {"real": table, "count": Rounded(table), "many zeros": with_zeros}[kind]
    costs = Costs({"quantity": {"cost": LOSSES[loss]}})
    _, seconds, own = timed(lambda: decide(belief, costs))

    def locally(outcomes):
        def mean_loss(quantity):
            return costs.quantity.loss({}, quantity=quantity, outcome=outcomes).mean()

        return minimize_scalar(mean_loss, bounds=(outcomes.min(), outcomes.max()))

    def search(rows):
        return [locally(draws) for draws in belief[:rows].sample(1000, rng).T]

    search(1)  # The peer's time is scaled up from 100 rows, and what it pays once must not be.
    *_, peer = timed(lambda: search(100))
    return rows, seconds, f"{own / (peer * rows / 100):.2f} x a local search on 1,000 draws"


def one_row(scale):
    belief, costs, data = classes(1, limits=1)
    seconds = np.median([timed(lambda: decide(belief, costs, data))[1] for _ in range(100)])
    return 1, seconds, "the median of 100"


CASES = {
    "one row": one_row,
    "one limit": partial(limited, 1),
    "three limits": partial(limited, 3),
    "against HiGHS": against_highs,
    "in passes": in_passes,
    **{
        f"{loss} loss, {kind}": partial(any_loss, kind, loss)
        for kind in ("normal", "two branches", "real", "count", "many zeros")
        for loss in LOSSES
    },
}
TARGETS = {"one limit": "under 2 s"} | {n: "under 10 s and 1,024 MB" for n in CASES if "loss" in n}


def measure(name, scale):
    rows, seconds, comparison = CASES[name](scale)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    target = f"; target: {TARGETS[name]}" if name in TARGETS and scale == 1 else ""
    return f"{name:28} {rows:>10,} rows {seconds:8.3f} s {peak:5.0f} MB  {comparison}{target}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="run only the cases whose names hold these words")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
    options = parser.parse_args()
    # A fresh process for each case gives it its own peak memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in CASES:
            if any(word in name for word in options.cases or [""]):
                print(pool.submit(measure, name, options.scale).result(), flush=True)
