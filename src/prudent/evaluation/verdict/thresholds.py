"""The cost of named actions when one threshold decides every row."""

from functools import partial

import numpy as np

from prudent.decisions import Costs, expected_costs
from prudent.decisions.capacity import cheapest
from prudent.evaluation.verdict.classes import gini_by_class
from prudent.evaluation.verdict.eval_set import QUANTILE_LEVELS, EvalSet
from prudent.evaluation.verdict.parts import ThresholdCurve
from prudent.numerics.arrays import Floats, Ints


def threshold_curve(sample: EvalSet, costs: Costs, current: Ints) -> ThresholdCurve:
    expected = expected_costs(sample.belief, costs, sample.data)
    actual, every = sample.realised(partial(costs.matrix, data=sample.data)), np.arange(len(sample))

    def best_if(outcome: Floats) -> Ints:
        return cheapest(costs.matrix(outcome, sample.data) + costs.surcharges)

    if sample.of_classes:
        belief, index = sample.classes, _costliest_to_miss(sample, actual)
        label, thresholds = belief.labels[index], np.linspace(0, 1, 101)
        others = np.where(np.arange(len(belief.labels)) == index, -1, belief.probabilities)
        above = best_if(np.full(len(sample), label))
        below = best_if(belief.labels[others.argmax(axis=1)])
        rules = [np.where(belief.probabilities[:, index] >= t, above, below) for t in thresholds]
        axis = f"probability of {label}"
        rule = f"Act as if the outcome were {label} once its probability reaches the threshold."
    else:
        thresholds, axis = QUANTILE_LEVELS.copy(), "quantile level"
        rules = [best_if(values) for values in sample.belief.quantiles(thresholds).T]
        rule = "Act as if the outcome were sure to be its quantile at this level."
    forecast, realised = (
        np.array([sample.mean(each[every, chosen]) for chosen in rules])
        for each in (expected, actual)
    )
    policy = sample.mean(actual[every, current])
    return ThresholdCurve(axis, rule, thresholds, forecast, realised, policy)


def _costliest_to_miss(sample: EvalSet, actual: Floats) -> int:
    """The class whose rows have the most at stake between their best action and their worst."""
    stakes = np.bincount(sample.codes, sample.weights * np.ptp(actual, axis=1))
    rows = np.bincount(sample.codes, sample.weights)
    present = np.flatnonzero(rows)
    # With equal stakes, people set a threshold on the most uncertain class, or on the rarer of two.
    keys = rows[present], -gini_by_class(sample)[present], -stakes[present] / rows[present]
    return int(present[np.lexsort(np.array(keys, dtype=np.float32))[0]])
