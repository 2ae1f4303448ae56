"""Every row's values, which a review groups and pairs. They come from the verdict's own pricing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from prudent.decisions import Costs
from prudent.distributions import PointMass
from prudent.evaluation.observations import RowValues, RowWeights
from prudent.evaluation.observations.base import OfOutcome
from prudent.evaluation.verdict.eval_set import LEVEL, EvalSet, interval_probability
from prudent.evaluation.verdict.pricing import Pricing
from prudent.numerics.arrays import Floats, Labels
from prudent.validation.scores import class_codes


@dataclass(frozen=True)
class RowResults:
    """One entry for each row, of one batch or of all.

    Attributes
    ----------
    costs, stated : the costs that price every rule, and whether they are more than the default
    censored : whether the values are pseudo-outcomes, so that an event's are not 0 or 1
    classes : the classes that get figures of their own; none for a number
    cells : the outcome and then the columns asked for, indexed as the table is
    values : by name. A choice is a quantity, or an action's position among the costs'.
    events : by description, whether it happened and its forecast probability
    """

    rows: RowWeights
    costs: Costs
    stated: bool
    censored: bool
    classes: Labels
    cells: list[pd.Series]
    values: dict[str, RowValues]
    events: dict[str, tuple[RowValues, Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, pricing: Pricing, stated: bool, classes: Labels, by: list[pd.Series]) -> Self:
        cases, chosen = pricing.cases, pricing.problem.choice
        values = {
            "chosen": RowValues(chosen),
            "cost": pricing.values(chosen),
            "score": RowValues(cases.observation.loss(cases.belief)),
        }
        errors, events = _of_classes(cases, classes) if cases.of_classes else _of_numbers(cases)
        cells = [pd.Series(cases.outcome, cases.data.index), *by]
        facts = pricing.problem.costs, stated, cases.follow_up is not None, classes
        return cls(cases.rows, *facts, cells, values | errors, events)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        first = batches[0]
        return replace(
            first,
            rows=RowWeights.concatenate([each.rows for each in batches]),
            cells=[pd.concat(parts) for parts in zip(*(b.cells for b in batches), strict=True)],
            values={n: RowValues.concatenate([b.values[n] for b in batches]) for n in first.values},
            events={
                name: (
                    RowValues.concatenate([each.events[name][0] for each in batches]),
                    np.concatenate([each.events[name][1] for each in batches]),
                )
                for name in first.events
            },
        )

    def __getitem__(self, name: str) -> Floats:
        return self.values[name].values

    @property
    def loss(self) -> str:
        if self.stated:
            return "cost"
        return "squared error" if self.costs.quantity else "error rate"


_Found = tuple[dict[str, RowValues], dict[str, tuple[RowValues, Floats]]]


def _of_classes(cases: EvalSet, classes: Labels) -> _Found:
    chances = cases.classes.probabilities
    wrong = (chances.argmax(axis=1) != cases.codes).astype(float)
    # Of two classes, the commoner is only the other's mirror.
    shown = classes[1:] if len(classes) == 2 else classes
    events = {
        f"outcome is {label}": (RowValues(1.0 * (cases.codes == code)), chances[:, code])
        for label, code in zip(shown, class_codes(shown, cases.classes.labels), strict=True)
    }
    # Overconfidence cancels out of the classes' shares, but not out of this.
    events["likeliest class is right"] = RowValues(1 - wrong), chances.max(axis=1)
    return {"error": RowValues(wrong)}, events


def _of_numbers(cases: EvalSet) -> _Found:
    belief, mean = cases.belief, cases.belief.mean()

    def observed(function: OfOutcome, *kinks: Floats) -> RowValues:
        found = RowValues(cases.realised(function))
        return cases.observation.with_bounds(
            found, function, partial(np.array, kinks), cases.weights
        )

    errors = {
        "error": observed(lambda y: y - mean, mean),
        "absolute error": observed(lambda y: np.abs(y - mean), mean),
    }
    if isinstance(belief, PointMass):
        return errors, {}
    (lower, upper), median = cases.interval_ends, belief.median()
    nominal = np.clip(interval_probability(belief, lower, upper), 0, 1)
    over = observed(lambda y: 1.0 * (y > median), median)
    return errors, {
        f"{LEVEL:.0%} interval holds": (observed(cases.covers, lower, upper), nominal),
        "outcome is over the median": (over, belief.sf(median)),
    }
