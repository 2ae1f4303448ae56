"""The scores that are summed over every row, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from prudent.decisions import Costs
from prudent.distributions import Categorical, Distribution, PointMass
from prudent.evaluation.verdict.cases import Cases
from prudent.evaluation.verdict.parts import (
    ActionUse,
    CostChecks,
    Quantities,
    Saving,
    Score,
    Sensitivity,
    ThresholdCurve,
)
from prudent.numerics.arrays import Floats
from prudent.validation import brier, crps, log_score, pinball
from prudent.validation.estimates import Estimate, RunningMean

_Rule = Callable[[Distribution, Any], Floats]
_FOR_CLASSES: dict[str, _Rule] = {"log loss": log_score, "Brier score": brier}
_FOR_NUMBERS: dict[str, _Rule] = {
    "CRPS": crps,
    **{f"pinball loss at {level}": partial(pinball, level=level) for level in (0.1, 0.5, 0.9)},
}


class Means:
    """Running means by name."""

    def __init__(self) -> None:
        self._means: dict[str, RunningMean] = defaultdict(RunningMean)

    def add(self, columns: dict[str, Floats], weights: Floats, blocks: Any) -> None:
        for name, values in columns.items():
            self._means[name].add(values, weights, blocks)

    def __getitem__(self, name: str) -> Estimate:
        return self._means[name].estimate()

    def __contains__(self, name: str) -> bool:
        return name in self._means


class Totals:
    """Scores, the confusion matrix or interval coverage, and the rows that `status` flags."""

    def __init__(self, belief: Distribution) -> None:
        classes = len(belief.labels) if isinstance(belief, Categorical) else 0
        self._rules = _FOR_CLASSES if classes else _FOR_NUMBERS
        self.means = Means()
        self.confusion = np.zeros((classes, classes))
        self.rows = self.flagged = 0

    def add(self, cases: Cases) -> None:
        columns: dict[str, Floats] = {}
        for name, rule in self._rules.items():
            own, guess = rule(cases.belief, cases.outcome), rule(cases.guess, cases.outcome)
            with np.errstate(invalid="ignore"):
                columns |= {name: own, f"{name} guess": guess, f"{name} gain": guess - own}
        if isinstance(cases.belief, Categorical):
            called = cases.belief.probabilities.argmax(axis=1)
            np.add.at(self.confusion, (cases.codes, called), cases.weights)
        else:
            columns |= dict(zip(("covered", "promised", "width"), cases.interval, strict=True))
            if not isinstance(cases.belief, PointMass):
                columns["log loss"] = log_score(cases.belief, cases.outcome)
        self.means.add(columns, cases.weights, cases.blocks)
        self.rows += len(cases)
        self.flagged += int(np.count_nonzero(cases.belief.status != "ok"))

    def scores(self) -> tuple[Score, ...]:
        scores = []
        for name in self._rules:
            guess, gain = self.means[f"{name} guess"].value, self.means[f"{name} gain"]
            skill = gain.value / guess if 0 < guess < np.inf else None
            scores.append(Score(name, self.means[name], guess, gain, skill))
        # A guess may put an atom where the model has a density, so their logs do not compare.
        if "log loss" not in self._rules and "log loss" in self.means:
            scores.insert(1, Score("log loss", self.means["log loss"], None, None, None))
        return tuple(scores)


def cost_columns(
    forecast: Floats, realised: Floats, constant: Floats, naive: Floats
) -> dict[str, Floats]:
    """What `cost_checks` needs summed, from each row's cost under the policy and two baselines."""
    return {
        "forecast": forecast,
        "realised": realised,
        "surprise": realised - forecast,
        "constant": constant - realised,
        "naive": naive - realised,
    }


def cost_checks(
    costs: Costs,
    means: Means,
    baselines: tuple[str, str],
    *,
    threshold: ThresholdCurve,
    sensitivity: tuple[Sensitivity, ...],
    actions: tuple[ActionUse, ...] = (),
    quantities: Quantities | None = None,
) -> CostChecks:
    realised = means["realised"]
    savings = tuple(
        Saving(words, realised.value + means[name].value, means[name])
        for words, name in zip(baselines, ("constant", "naive"), strict=True)
    )
    return CostChecks(
        tuple(costs.describe()),
        means["forecast"].value,
        realised,
        means["surprise"],
        savings,
        actions,
        quantities,
        threshold,
        sensitivity,
    )
