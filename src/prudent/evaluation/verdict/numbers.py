"""The probability integral transform (PIT), and the coverage of prediction intervals."""

import numpy as np

from prudent.evaluation.verdict.classes import miscalibrated
from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet
from prudent.evaluation.verdict.parts import Coverage, NumberChecks
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import Estimate, Shares, compare_shares
from prudent.validation.scores import pit

_INTERVALS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def check_numbers(
    cases: EvalSet, covered: Estimate, promised: float, width: float, seed: int
) -> NumberChecks:
    """The three figures are over all rows, of which `cases` may be a sample."""
    uniform = pit(cases.belief, cases.outcome, seed)
    bins = 20 if len(cases) >= 1000 else 10
    counts, _ = np.histogram(uniform, bins, range=(0, 1), weights=cases.weights)
    within = _shares_below(np.abs(2 * uniform - 1), _INTERVALS, cases)
    # Central intervals can cover well while the whole distribution sits too high or too low.
    below = _shares_below(uniform, _QUANTILES, cases)
    checks = len(_INTERVALS) + len(_QUANTILES)
    return NumberChecks(
        pit=counts / counts.sum(),
        coverage=Coverage(_INTERVALS.copy(), within.observed, within.lower, within.upper),
        level=LEVEL,
        promised=promised,
        covered=covered,
        width=width,
        sound=not (miscalibrated(within, checks).any() or miscalibrated(below, checks).any()),
    )


def _shares_below(uniform: Floats, levels: Floats, cases: EvalSet) -> Shares:
    forecast = np.repeat(levels, len(cases))
    return compare_shares(
        (np.tile(uniform, len(levels)) <= forecast).astype(float),
        forecast,
        np.repeat(np.arange(len(levels)), len(cases)),
        np.tile(cases.weights, len(levels)),
        None if cases.blocks is None else np.tile(cases.blocks, len(levels)),
    )
