"""Actual against expected: the mean outcome, each class's share, or the number of endings."""

from typing import Any

import numpy as np
from scipy import special

from prudent.evaluation.observations import RowValues
from prudent.evaluation.verdict.classes import classes_to_show
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Balance
from prudent.numerics.arrays import Floats, Labels
from prudent.validation.estimates import FALSE_ALARM_RATE, RunningMean
from prudent.validation.scores import pit
from prudent.validation.survival import LAST_LEVEL

_MATTERS = 0.05  # the share of a typical outcome by which a clear gap is worth a warning
_MATCHES = 0.1  # with a larger gap, clear or not, the forecasts are not said to match


class Balances:
    """Sums over every batch. The `sample` shapes the intervals."""

    def __init__(self, sample: EvalSet) -> None:
        self._sample = sample
        self._labels = (
            sample.classes.labels[classes_to_show(sample)] if sample.of_classes else [None]
        )
        self._means = [(RunningMean(), RunningMean()) for _ in self._labels]

    def add(self, cases: EvalSet) -> None:
        for label, (actual, gap) in zip(self._labels, self._means, strict=True):
            happened, expected = _pair(cases, label)
            actual.add(happened, cases.weights, cases.blocks)
            with np.errstate(invalid="ignore"):
                gap.add(happened - expected, cases.weights, cases.blocks)

    def found(self, rows: int) -> tuple[Balance, ...]:
        sample, found = self._sample, []
        clear = special.ndtri(1 - FALSE_ALARM_RATE / (2 * len(self._labels)))
        for label, (actual, gaps) in zip(self._labels, self._means, strict=True):
            mean, student = actual.estimate().value, gaps.estimate()
            if not np.isfinite(student.value):
                continue  # a forecast whose tail is so heavy that it has no mean
            happened, expected = _pair(sample, label)
            values = RowValues(happened - expected)
            if sample.follow_up is None:
                outcomes, chances = sample.scenarios
                values = RowValues(
                    happened - expected, _measure(outcomes, label) - expected, chances
                )
            whole = (student, rows * sample.weights.mean()) if len(sample) < rows else None
            gap = sample.rows.estimate(values, whole)
            scale = sample.mean(np.abs(happened)) if label is None else min(mean, 1 - mean)
            significant = gap.excludes_zero and abs(gap.value) > clear * gap.standard_error
            found.append(
                Balance(
                    label=None if label is None else str(label),
                    of_endings=sample.follow_up is not None,
                    actual=mean,
                    expected=mean - gap.value,
                    gap=gap,
                    off=bool(significant and abs(gap.value) > _MATTERS * scale),
                    close=bool(abs(gap.value) <= _MATCHES * scale),
                )
            )
        return tuple(found)


def balances_of(cases: EvalSet) -> tuple[Balance, ...]:
    """Of rows that are all in memory."""
    sums = Balances(cases)
    sums.add(cases)
    return sums.found(len(cases))


def _measure(outcome: Labels, label: Any) -> Floats:
    return outcome if label is None else 1.0 * (outcome == label)


def _pair(cases: EvalSet, label: Any) -> tuple[Floats, Floats]:
    """What happened in each row, and what was expected."""
    belief, rows = cases.belief, cases.follow_up
    if rows is None:
        expected = belief.mean() if label is None else belief.mass(label)
        return _measure(cases.outcome, label), expected
    # A row's expected endings are its cumulative hazard, up to when it was last seen.
    levels = np.where(rows.censored, belief.cdf(rows.y), pit(belief, rows.y))
    return 1.0 * ~rows.censored, -np.log1p(-np.minimum(levels, LAST_LEVEL))
