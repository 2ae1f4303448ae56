"""The cost when one threshold decides every row."""

from collections.abc import Callable
from typing import cast

import numpy as np

from prudent.decisions.problems import Choice, NamedActions, Problem
from prudent.evaluation.verdict.classes import gini_by_class
from prudent.evaluation.verdict.eval_set import QUANTILE_LEVELS, EvalSet
from prudent.evaluation.verdict.parts import ThresholdCurve
from prudent.numerics.arrays import Floats


def threshold_curve(
    sample: EvalSet, problem: Problem, mean_cost: Callable[[Choice], float]
) -> ThresholdCurve:
    if sample.of_classes:
        belief = sample.classes
        # A quantity, for an amount that goes with the class, has no table of costs.
        paid: Floats = np.zeros((len(sample), 1))
        if not problem.costs.quantity:
            paid = cast(NamedActions, problem).cost_table(sample.outcome)
        index = _costliest_to_miss(sample, paid)
        label, thresholds = belief.labels[index], np.linspace(0, 1, 101)
        others = np.where(np.arange(len(belief.labels)) == index, -1, belief.probabilities)
        above = problem.as_if(np.full(len(sample), label))
        below = problem.as_if(belief.labels[others.argmax(axis=1)])
        rules = [np.where(belief.probabilities[:, index] >= t, above, below) for t in thresholds]
        axis = f"probability of {label}"
        rule = f"Act as if the outcome were {label} once its probability reaches the threshold."
    else:
        thresholds, axis, rule = QUANTILE_LEVELS.copy(), "quantile level", problem.quantile_rule
        rules = [problem.as_if(values) for values in sample.belief.quantiles(thresholds).T]
    forecast = np.array([sample.mean(problem.expected(chosen)) for chosen in rules])
    realised = np.array([mean_cost(chosen) for chosen in rules])
    policy = mean_cost(problem.choice)
    return ThresholdCurve(axis, rule, thresholds, forecast, realised, policy)


def _costliest_to_miss(sample: EvalSet, actual: Floats) -> int:
    """The class whose rows have the most at stake between their best action and their worst."""
    stakes = np.bincount(sample.codes, sample.weights * np.ptp(actual, axis=1))
    rows = np.bincount(sample.codes, sample.weights)
    present = np.flatnonzero(rows)
    # With equal stakes, people set a threshold on the most uncertain class, or on the rarer of two.
    keys = rows[present], -gini_by_class(sample)[present], -stakes[present] / rows[present]
    return int(present[np.lexsort(np.array(keys, dtype=np.float32))[0]])
