"""Several targets: the joint model beside independent models, on fresh simulated rows.

    python benchmarks/targets.py [--rows 2000] [--seeds 3] [--members linear] [--totals]

Both are scored by their draws alone. The energy score is a proper score of the whole outcome, with
each target scaled to unit spread. The Brier score is of the event that both targets exceed their
medians. Lower is better, so a ratio below 1 favours the joint model.

With --totals, it gives how often a total over the fresh rows fell below, within and above its 95%
interval. Each seed is a new fit, and its rows' outcomes are drawn afresh 200 times.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import prudent

FRESH_ROWS, DRAWS = 2000, 400


def default_and_loss(x, z, rng):
    default = rng.random(len(x)) < 1 / (1 + np.exp(1 - x))
    return default.astype(int), default * np.exp(z / 2) * rng.gamma(4, 0.25, len(x))


def claims_and_sizes(x, z, rng):
    claims = rng.poisson(np.exp(0.3 + x / 2))
    return claims, (claims > 0) * np.exp(z / 3 + claims / 5) * rng.gamma(6, 1 / 6, len(x))


def correlated_numbers(x, z, rng):
    shared = rng.normal(size=len(x))
    return x + shared + rng.normal(0, 0.5, len(x)), z + shared + rng.normal(0, 0.5, len(x))


def curved_numbers(x, z, rng):
    error = rng.normal(size=len(x))
    return x + error, z + error**2 + rng.normal(0, 0.5, len(x))


def correlated_classes(x, z, rng):
    return tuple((each > 0).astype(int) for each in correlated_numbers(x, z, rng))


def independent_numbers(x, z, rng):
    return x + rng.normal(size=len(x)), x + z + rng.normal(size=len(x))


def independent_mixed(x, z, rng):
    return (x + rng.logistic(size=len(x)) > 0).astype(int), rng.poisson(np.exp(1 + z / 2))


CASES = (
    default_and_loss,
    claims_and_sizes,
    correlated_numbers,
    curved_numbers,
    correlated_classes,
    independent_numbers,
    independent_mixed,
)
TOTALS = (
    (default_and_loss, "b"),
    (claims_and_sizes, "a * b"),
    (correlated_numbers, "a - b"),
)


def scores(draws, truth):
    """`draws` are (targets, draws, rows), and `truth` is (targets, rows)."""
    scale, medians = truth.std(axis=1)[:, None, None], np.median(truth, axis=1)[:, None, None]
    medians = np.minimum(medians, truth.max(axis=1)[:, None, None] - 0.5)
    missed = np.linalg.norm((draws - truth[:, None]) / scale, axis=0).mean()
    spread = np.linalg.norm((draws - np.roll(draws, 1, axis=1)) / scale, axis=0).mean()
    chance, happened = (np.all(each > medians, axis=0).mean(0) for each in (draws, truth[:, None]))
    return missed - spread / 2, np.mean((chance - happened) ** 2)


def compare(case, rows, seed, members):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows + FRESH_ROWS))
    a, b = case(x, z, rng)
    table = pd.DataFrame({"x": x, "z": z, "a": a, "b": b})
    train, fresh = table[:rows], table[rows:]
    policy = prudent.fit(train, ["a", "b"], model=members)
    joint = policy.prediction(fresh).joint_draws(DRAWS, rng)
    apart = [
        prudent.fit(train[["x", "z", name]], name, model=members)
        .predict_dist(fresh)
        .sample(DRAWS, rng)
        for name in "ab"
    ]
    truth = fresh[["a", "b"]].to_numpy(float).T
    both = [
        scores(np.array(each, dtype=float), truth) for each in ([joint["a"], joint["b"]], apart)
    ]
    return [*np.divide(*both), prudent.evaluate(policy, fresh).targets.dependence.value]


def coverage(case, target, rows, seed, members):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows + FRESH_ROWS))
    a, b = case(x, z, rng)
    table = pd.DataFrame({"x": x, "z": z, "a": a, "b": b})
    policy = prudent.fit(table[:rows], ["a", "b"], model=members)
    lower, upper = prudent.total(policy, table[rows:], target=target).interval(0.95)
    a, b = np.transpose([case(x[rows:], z[rows:], rng) for _ in range(200)], (1, 0, 2))
    sums = {"b": b, "a * b": a * b, "a - b": a - b}[target].sum(axis=1)
    return np.mean(sums < lower), np.mean((lower <= sums) & (sums <= upper)), np.mean(sums > upper)


def print_coverage(rows, seeds, members):
    print(f"{'Case':22}{'Total of':>9}{'Below':>8}{'Within':>8}{'Above':>8}{'Std error':>11}")
    for case, target in TOTALS:
        found = np.array([coverage(case, target, rows, seed, members) for seed in range(seeds)])
        shares = "".join(f"{each:8.1%}" for each in found.mean(axis=0))
        error = found[:, 1].std() / np.sqrt(seeds)
        print(f"{case.__name__:22}{target:>9}{shares}{error:11.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--members", nargs="+")
    parser.add_argument("--totals", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", prudent.PrudentWarning)
    if given.totals:
        print_coverage(given.rows, given.seeds, given.members)
        return
    print(f"{'Case':22}{'Energy ratio':>14}{'Brier ratio':>13}{'Log score gain':>16}")
    for case in CASES:
        found = [compare(case, given.rows, seed, given.members) for seed in range(given.seeds)]
        energy, brier, gain = np.mean(found, axis=0)
        print(f"{case.__name__:22}{energy:14.3f}{brier:13.3f}{gain:16.3f}", flush=True)


if __name__ == "__main__":
    main()
