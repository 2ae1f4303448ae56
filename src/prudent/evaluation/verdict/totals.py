"""What is summed over every row, a batch at a time: scores, and actual against expected."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from prudent.distributions import PointMass
from prudent.evaluation.observations import RowValues
from prudent.evaluation.verdict.classes import classes_to_show
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.parts import Balance, Score
from prudent.numerics.arrays import Bools, Floats, Labels
from prudent.outcomes import outcome_of
from prudent.validation import log_score
from prudent.validation.estimates import Estimate, RunningMean
from prudent.validation.scores import pit
from prudent.validation.survival import LAST_LEVEL

_TRIMMED = 0.01  # from each end, to find the range of ordinary outcomes
_MIN_TRIMMED, _MIN_ROWS = 2, 10
_RANGES_AWAY = 5  # few rows of even a lognormal outcome lie further out
_SHARE_OF_LOSS = 0.25  # below this, the outliers change no conclusion


class Sums:
    """The running means of named values. The `sample` has some or all of their rows."""

    def __init__(self, sample: EvalSet) -> None:
        self.sample, self.size = sample, 0
        self._means: dict[str, RunningMean] = defaultdict(RunningMean)

    def enter(self, cases: EvalSet, columns: Mapping[str, Floats]) -> None:
        self.size += cases.size()
        for name, values in columns.items():
            self._means[name].add(values, cases.weights, cases.blocks)

    def mean(self, name: str) -> Estimate:
        """With Student's interval."""
        return self._means[name].estimate()

    def amount(self, name: str, sampled: RowValues) -> Estimate:
        """The mean over all the rows, with an interval whose shape comes from the sample's."""
        if self.size <= len(self.sample) or name not in self._means:
            return self.sample.rows.estimate(sampled)
        weight = self.size * self.sample.weights.mean()
        return self.sample.rows.estimate(sampled, (self.mean(name), weight))


class Totals(Sums):
    """The sums that need no costs.

    Attributes
    ----------
    confusion : for classes, the weight of the rows by their class and their most probable one
    flagged : how many rows have a status that is not ok
    outliers, furthest : how many outcomes lie far from the rest, and the one that is furthest
    """

    def __init__(self, sample: EvalSet) -> None:
        super().__init__(sample)
        kind = outcome_of(sample.belief)
        classes, self._rules = 0 if kind.labels is None else len(kind.labels), kind.scores
        # A pinball loss grows without bound past the horizon, so censored rows cannot show it.
        self._names = list(self._rules)[: None if sample.follow_up is None else 1]
        self._labels = sample.classes.labels[classes_to_show(sample)] if classes else [None]
        self._fences = _fences(sample)
        self.confusion = np.zeros((classes, classes))
        self.flagged, self.outliers, self.furthest = 0, 0, 0.0

    @np.errstate(invalid="ignore")
    def add(self, cases: EvalSet) -> None:
        columns: dict[str, Floats] = {}
        rows = cases.follow_up
        for name in self._names:
            own, guess = (
                self._rules[name](each, cases.outcome) if rows is None else rows.crps(each)
                for each in (cases.belief, cases.guess)
            )
            columns |= {name: own, f"{name} guess": guess, f"{name} gain": guess - own}
        for label in self._labels:
            happened, expected = _actual_and_expected(cases, label)
            columns |= {f"actual {label}": happened, f"gap {label}": happened - expected}
        if cases.of_classes:
            predicted = cases.classes.probabilities.argmax(axis=1)
            np.add.at(self.confusion, (cases.codes, predicted), cases.weights)
        else:
            columns |= dict(zip(("covered", "promised", "width"), cases.interval, strict=True))
            if not isinstance(cases.belief, PointMass):
                columns["log loss"] = _log_loss(cases)
        if rows is not None:
            columns["censored"] = rows.censored.astype(float)
        if self._fences:
            outside, main = self._outside(cases), self._names[0]
            columns["loss"] = columns[main] + columns[f"{main} guess"]
            columns["outliers' loss"] = outside * columns["loss"]
            self.outliers += cases.size(outside)
            self.furthest = max([self.furthest, *cases.outcome[outside]], key=abs)
        self.flagged += cases.size(cases.belief.status != "ok")
        self.enter(cases, columns)

    def scores(self) -> list[Score]:
        scores = []
        for name in self._names:
            own, guess, gain = map(self.mean, (name, f"{name} guess", f"{name} gain"))
            scores.append(Score.of(name, own, guess.value, gain))
        # A guess may put an atom where the model has a density, so their logs do not compare.
        if "log loss" not in self._rules and "log loss" in self._means:
            scores.insert(1, Score("log loss", self.mean("log loss"), None, None, None))
        return scores

    def score_without_outliers(self) -> Score | None:
        """The sample's main score, against a guess without them, if they decide it."""
        if not self.outliers:
            return None
        if not self.mean("outliers' loss").value > _SHARE_OF_LOSS * self.mean("loss").value:
            return None
        rest, name = self.sample[np.flatnonzero(~self._outside(self.sample))], self._names[0]
        guess, _ = outcome_of(rest.belief).baseline(rest.belief, rest.outcome, rest.weights)
        own, guessed = (self._rules[name](each, rest.outcome) for each in (rest.belief, guess))
        model, gain = rest.rows.student(own), rest.rows.student(guessed - own)
        return Score.of(f"{name} without outliers", model, rest.mean(guessed), gain)

    def balances(self) -> Iterator[Balance]:
        """Of the mean outcome, each class's share, or the number of endings."""
        sample = self.sample
        for label in self._labels:
            if not np.isfinite(self.mean(f"gap {label}").value):
                continue  # a forecast whose tail is so heavy that it has no mean
            happened, expected = _actual_and_expected(sample, label)
            gaps = RowValues(happened - expected)
            if sample.follow_up is None:
                outcomes, chances = sample.scenarios
                gaps = RowValues(gaps.values, _measure(outcomes, label) - expected, chances)
            mean, gap = self.mean(f"actual {label}").value, self.amount(f"gap {label}", gaps)
            scale = sample.mean(np.abs(happened)) if label is None else min(mean, 1 - mean)
            name, endings = None if label is None else str(label), sample.follow_up is not None
            yield Balance.of(name, mean, gap, scale, len(self._labels), of_endings=endings)

    def _outside(self, cases: EvalSet) -> Bools:
        assert self._fences
        return (cases.outcome < self._fences[0]) | (cases.outcome > self._fences[1])


def _fences(sample: EvalSet) -> tuple[float, float] | None:
    """The outcomes beyond which one is an outlier, where that has a meaning."""
    if sample.of_classes or sample.follow_up is not None or len(sample) < _MIN_ROWS:
        return None
    trimmed = max(int(_TRIMMED * len(sample)), _MIN_TRIMMED)
    low, high = np.sort(sample.outcome)[[trimmed, -1 - trimmed]]
    reach = _RANGES_AWAY * (high - low)
    return (low - reach, high + reach) if reach else None


def _measure(outcome: Labels, label: Any) -> Floats:
    return outcome if label is None else 1.0 * (outcome == label)


def _actual_and_expected(cases: EvalSet, label: Any) -> tuple[Floats, Floats]:
    belief, rows = cases.belief, cases.follow_up
    if rows is None:
        expected = belief.mean() if label is None else belief.mass(label)
        return _measure(cases.outcome, label), expected
    # A row's expected endings are its cumulative hazard, up to when it was last seen.
    levels = np.where(rows.censored, belief.cdf(rows.y), pit(belief, rows.y))
    return 1.0 * ~rows.censored, -np.log1p(-np.minimum(levels, LAST_LEVEL))


def _log_loss(cases: EvalSet) -> Floats:
    """A censored row counts its chance of lasting so long, which is a proper score unweighted."""
    loss = log_score(cases.belief, cases.outcome)
    if cases.follow_up is None:
        return loss
    with np.errstate(divide="ignore"):
        return np.where(cases.follow_up.censored, -np.log(cases.belief.sf(cases.outcome)), loss)
