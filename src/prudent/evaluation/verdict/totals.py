"""The scores that are summed over every row, a batch at a time."""

import math

import numpy as np

from prudent.distributions import PointMass
from prudent.evaluation.verdict.balance import Balances
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.evaluation.verdict.outliers import Outliers
from prudent.evaluation.verdict.parts import Score
from prudent.numerics.arrays import Floats, Ints
from prudent.outcomes import outcome_of
from prudent.validation import log_score
from prudent.validation.estimates import Estimate, RunningMean


class RunningMeans(dict[str, RunningMean]):
    """A running mean for each named column."""

    def add(self, columns: dict[str, Floats], weights: Floats, blocks: Ints | None) -> None:
        for name, values in columns.items():
            self.setdefault(name, RunningMean()).add(values, weights, blocks)

    def estimate(self, name: str) -> Estimate:
        return self[name].estimate()


class Totals:
    """Scores, the confusion matrix or interval coverage, and the rows that `status` flags."""

    def __init__(self, sample: EvalSet) -> None:
        kind = outcome_of(sample.belief)
        classes, self._rules = 0 if kind.labels is None else len(kind.labels), kind.scores
        # A pinball loss grows without bound past the horizon, so censored rows cannot show it.
        self._names = list(self._rules)[: None if sample.follow_up is None else 1]
        self.means, self.outliers = RunningMeans(), Outliers(sample)
        self.confusion = np.zeros((classes, classes))
        self.flagged, self.balances = 0, Balances(sample)

    def add(self, cases: EvalSet) -> EvalSet:
        """Count a batch in, and hand it on."""
        columns: dict[str, Floats] = {}
        rows = cases.follow_up
        for name in self._names:
            own, guess = (
                self._rules[name](each, cases.outcome) if rows is None else rows.crps(each)
                for each in (cases.belief, cases.guess)
            )
            with np.errstate(invalid="ignore"):
                columns |= {name: own, f"{name} guess": guess, f"{name} gain": guess - own}
            if name == self._names[0]:
                self.outliers.add(cases, own + guess)
        if cases.of_classes:
            predicted = cases.classes.probabilities.argmax(axis=1)
            np.add.at(self.confusion, (cases.codes, predicted), cases.weights)
        else:
            columns |= dict(zip(("covered", "promised", "width"), cases.interval, strict=True))
            if not isinstance(cases.belief, PointMass):
                columns["log loss"] = _log_loss(cases)
        if rows is not None:
            columns["censored"] = rows.censored.astype(float)
        self.means.add(columns, cases.weights, cases.blocks)
        self.balances.add(cases)
        self.flagged += cases.size(cases.belief.status != "ok")
        return cases

    def scores(self) -> tuple[Score, ...]:
        scores = []
        for name in self._names:
            own, guess, gain = map(self.means.estimate, (name, f"{name} guess", f"{name} gain"))
            scores.append(Score.of(name, own, guess.value, gain))
        # A guess may put an atom where the model has a density, so their logs do not compare.
        if "log loss" not in self._rules and "log loss" in self.means:
            scores.insert(1, Score("log loss", self.means.estimate("log loss"), None, None, None))
        return tuple(scores)


def _log_loss(cases: EvalSet) -> Floats:
    """A censored row counts its chance of lasting so long, which is a proper score unweighted."""
    loss = log_score(cases.belief, cases.outcome)
    if cases.follow_up is None:
        return loss
    with np.errstate(divide="ignore"):
        return np.where(cases.follow_up.censored, -np.log(cases.belief.sf(cases.outcome)), loss)


def net(other: float, cost: float) -> float:
    """One mean cost less another, and 0 where only the rounding of their sums tells them apart."""
    return 0.0 if math.isclose(other, cost, rel_tol=1e-12) else other - cost
