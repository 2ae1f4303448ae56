"""A/B tests that are looked at every day: how often an arm is shipped, beside a daily t-test.

python benchmarks/experiments.py [TESTS]

A claim is any day on which the always-valid test favours an arm, which shipping needs. No test is
stopped early, so the rate with no true difference is an upper bound on that of shipping.
"""

import sys

import numpy as np

from prudent.experiments.arms import Arms
from prudent.experiments.evidence import Evidence

DAYS = 60
# Each arm's rows a day, and its outcomes.
TESTS = {
    "A/A, a rate of 20%": ([200, 200], lambda rng, arm: 1.0 * (rng.random(len(arm)) < 0.2)),
    "A/A, 1%, split 90:10": ([450, 50], lambda rng, arm: 1.0 * (rng.random(len(arm)) < 0.01)),
    "A/A, four arms": ([100] * 4, lambda rng, arm: rng.normal(size=len(arm))),
    "A/A, rare spend, 80:20": (
        [320, 80],
        lambda rng, arm: (rng.random(len(arm)) < 0.03) * rng.lognormal(3, 1.5, len(arm)),
    ),
    "A/B, 20% against 22%": (
        [200, 200],
        lambda rng, arm: 1.0 * (rng.random(len(arm)) < 0.2 + 0.02 * arm),
    ),
}


def claims(daily, outcomes, rng):
    """Whether, on any day: an arm is shown better, one is shown to differ, a t-test claims one."""
    arm = np.tile(np.repeat(np.arange(len(daily)), daily), DAYS)
    values, found = outcomes(rng, arm), []
    for end in sum(daily) * np.arange(1, DAYS + 1):
        arms = Arms(list(range(len(daily))), arm[:end], values[:end], np.ones(end), "", False)
        evidence = Evidence(arms.means, arms.variances, arms.sizes)
        gaps, errors = np.abs(evidence.means[1:] - evidence.means[0]), evidence.errors
        differs = gaps > evidence.half_widths(), gaps > 1.96 * np.hypot(errors[1:], errors[0])
        found.append([evidence.if_stopped() > 0, *map(np.any, differs)])
    return np.any(found, axis=0)


if __name__ == "__main__":
    count, rng = int(sys.argv[1]) if sys.argv[1:] else 1000, np.random.default_rng(0)
    for name, test in TESTS.items():
        better, differs, naive = np.mean([claims(*test, rng) for _ in range(count)], axis=0)
        print(f"{name:24} better {better:.1%}, either way {differs:.1%}; t-test {naive:.1%}")
