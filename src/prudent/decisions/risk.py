"""Conditional value at risk (CVaR): the mean of the worst tail of a row's cost.

It is the least over t of t + E[max(cost − t, 0)] / tail (Rockafellar and Uryasev), reached where t
is the cost's quantile. So an error in that quantile has only a second-order effect.
"""

import numpy as np

from prudent.decisions.expectation import Expectation
from prudent.decisions.sections import Risk
from prudent.distributions import Distribution
from prudent.distributions.base import ignore_float_errors, weighted
from prudent.formulas.formula import QUANTITY, Formula, Step
from prudent.numerics.arrays import Bools, Floats, Ints
from prudent.numerics.search import first_integer

_THRESHOLD = "value at risk"
_HALVINGS = 44  # leave a level within 1e-13


@ignore_float_errors
def worst_tail(mass: Floats, low: Floats, high: Floats, tail: float) -> tuple[Floats, Floats]:
    """The value at risk and the CVaR of a mixture of uniforms and atoms, each (rows, cells)."""
    ends, rows, width = np.sort(np.hstack([low, high])), np.arange(len(mass)), high - low

    def shares(t: Floats) -> Floats:
        return np.where(t[:, None] >= high, 0, np.minimum((high - t[:, None]) / width, 1))

    def above(t: Floats) -> Floats:
        return np.vecdot(mass, shares(t))

    def reached(position: Ints) -> Bools:
        return above(ends[rows, position]) <= tail

    first = first_integer(reached, rows * 0, np.full(len(rows), ends.shape[1] - 1))
    left, right = ends[rows, np.maximum(first - 1, 0)], ends[rows, first]
    # Between two ends the survival function is linear.
    start, middle = above(left), above(left / 2 + right / 2)
    run = np.where(start > middle, (start - tail) / (start - middle) / 2, 1)
    t = np.where(run < 1, left + np.maximum(run, 0) * (right - left), right)
    excess = shares(t) * ((np.maximum(low, t[:, None]) + high) / 2 - t[:, None])
    return t, t + np.vecdot(mass, excess) / tail


def tail_means(
    tail: float,
    expectation: Expectation,
    formula: Formula,
    quantities: Floats | None = None,
    approximate: bool = False,
) -> Floats:
    """The CVaR of a formula in a numeric outcome at each quantity: both are (options, rows)."""
    gap = (*formula.steps, Step(_THRESHOLD), Step("-"), Step("abs"))
    results = []
    for variables in [{}] if quantities is None else [{QUANTITY: each} for each in quantities]:
        threshold, mean = worst_tail(*expectation.uniform_cells(formula, variables), tail)
        if not approximate:
            # Cut again, finely, where the cost crosses that first estimate of its quantile.
            variables[_THRESHOLD] = threshold
            cells = expectation.uniform_cells(formula, variables, Formula(formula.text, gap))
            mean = worst_tail(*cells, tail)[1]
        results.append(mean)
    return np.array(results)


@ignore_float_errors
def objective(
    risk: Risk | None,
    expectation: Expectation,
    loss: Formula,
    quantities: Floats | None,
    approximate: bool = False,
) -> Floats:
    """What a choice minimises: the mean or, under risk, its mix with a tail that may be rough."""
    mean = expectation(loss, quantities)
    if risk is None:
        return mean
    return risk.mix(mean, tail_means(risk.tail, expectation, loss, quantities, approximate))


@ignore_float_errors
def averse_quantile(
    belief: Distribution, slopes: list[Floats], level: Floats, risk: Risk
) -> Floats:
    """The newsvendor's quantity under mean–CVaR, where `level` is the critical ratio.

    The worst tail is a share g of it from the lowest outcomes and the rest from the highest. The
    quantity at which those two ends cost the same rises with g, and the best one is also the
    quantile at (level − weight × g) / (1 − weight), which falls with g. Bisection finds that g.
    """
    under, over = slopes / np.sum(slopes, axis=0)

    def balanced(share: Floats) -> Floats:
        lowest, highest = belief.ppf([risk.tail * share, 1 - risk.tail * (1 - share)])
        return weighted(over, lowest) + weighted(under, highest)

    def quantile(share: Floats) -> Floats:
        return belief.ppf(np.clip((level - risk.weight * share) / (1 - risk.weight), 0, 1))

    if risk.weight in (0, 1):
        return balanced(level) if risk.weight else belief.ppf(level)
    low, high = np.clip([1 - (1 - level) / risk.weight, level / risk.weight], 0, 1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        short = balanced(middle) < quantile(middle)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.maximum(np.where(low > 0, balanced(low), -np.inf), quantile(high))
