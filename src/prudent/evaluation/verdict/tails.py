"""Intervals that allow for the rare, large costs that the model forecasts and a sample may lack.

Such a sample understates both the mean and its standard error, so Student's interval misses on that
side. As in a score test, the standard error that the forecasts imply is therefore a floor.
"""

from dataclasses import replace

import numpy as np

from prudent.distributions.base import ignore_float_errors
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Floats
from prudent.validation.estimates import Z_95, Estimate, mean_estimate


@ignore_float_errors
def allowing_for_tails(
    found: Estimate, observed: Floats, possible: Floats, cases: EvalSet, size: float
) -> Estimate:
    """Each side reaches as far as the forecast variance says, or twice that side's semivariance.

    `found` is a mean of `size` rows, of which `cases` may be a sample. They had the `observed`
    values, and `possible` has the values at their `scenarios`.
    """
    expect = cases.scenarios.expect
    centred = possible - cases.mean(expect(possible))
    sides = [cases.mean(expect(pick(centred, 0) ** 2)) for pick in (np.minimum, np.maximum)]
    if not np.isfinite(variance := sum(sides)):
        return found
    size /= _design_effect(observed, cases)
    below, above = (float(Z_95 * np.sqrt(min(2 * side, variance) / size)) for side in sides)
    lower, upper = min(found.lower, found.value - below), max(found.upper, found.value + above)
    return replace(found, lower=lower, upper=upper)


def _design_effect(values: Floats, cases: EvalSet) -> float:
    if cases.blocks is None:
        return 1.0
    blocked, plain = (
        mean_estimate(values, cases.weights, blocks).standard_error
        for blocks in (cases.blocks, None)
    )
    return (blocked / plain) ** 2 if 0 < plain < blocked < np.inf else 1.0
