"""The rules that a model is compared with: the decisions really made, and another model's."""

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.decisions.problems import problem_of
from prudent.errors import PrudentError, suggest
from prudent.estimators.predictor import FitRecord, Predictor
from prudent.evaluation.verdict.eval_set import EvalSet
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import counted, listed
from prudent.policy.policy import costs_of
from prudent.prediction import Prediction
from prudent.tables.column import as_numbers
from prudent.tables.labels import UNKNOWN, match_labels
from prudent.tables.words import locate


def decisions_made(cells: pd.Series, costs: Costs, stated: bool) -> Floats:
    """Quantities, or actions by their position among the costs'; NaN for a gap."""
    if costs.quantity:
        return as_numbers(cells)
    codes = match_labels(cells, costs.actions)
    if (unknown := codes == UNKNOWN).any():
        value = str(cells.iloc[unknown.argmax()])
        raise PrudentError(
            f"{locate(cells, int(unknown.argmax()))}: current holds {value!r}, which is not "
            + ("an action of the costs. " if stated else "a class. To price actions, give costs. ")
            + suggest(value, costs.actions)
        )
    return np.where(codes < 0, np.nan, codes)


def current_notes(name: str, made: Floats, unlabelled: int) -> tuple[str, ...]:
    if np.isnan(made).all():
        raise PrudentError(f"current names {name!r}, which is empty wherever an outcome is.")
    if not unlabelled:
        return ()
    return (
        f"The comparison cannot see the {counted(unlabelled, 'row')} with no outcome. If the "
        "decisions made are what hid those, as declining a loan does, it says nothing of them.",
    )


class OtherModel:
    """It chooses with its own costs if both sides have some, and else with the first model's."""

    def __init__(self, predictor: Predictor, first: FitRecord, costs: Costs, stated: bool) -> None:
        self.predictor, self.record, self._priced_at = predictor, predictor.record(), costs
        own, outcome = costs_of(predictor), self.record.outcome
        self.costs = own if stated and own else costs
        if not _same_labels(first.outcome.labels, outcome.labels):
            raise PrudentError(
                f"against predicts {outcome.describe()}, and the model "
                f"{first.outcome.describe()}. Give two models of the same outcome."
            )
        if self.record.actions and not _same_labels(first.actions, self.record.actions):
            raise PrudentError(
                "against was fitted to a log of other actions than the model was. Give two models "
                "of the same actions."
            )
        unpriced = match_labels(self.costs.actions, costs.actions) < 0
        if unpriced.any() or bool(costs.quantity) != bool(self.costs.quantity):
            raise PrudentError(
                f"against chooses {_choices(self.costs)}, and the model {_choices(costs)}. Give "
                "both the same costs: with --costs, or in Python as against=other.model."
            )
        self.notes = []
        if self.costs.statement != costs.statement:
            self.notes.append(
                "The other model chooses with its own costs. Both sets of choices are then priced "
                "with this model's costs."
            )
        if not stated and own:
            self.notes.append("This model has no costs, so the other's are not used either.")
        names = self.record.roles.target, first.roles.target
        if all(names) and names[0] != names[1]:
            self.notes.append(f"The other model was fitted to {names[0]!r}, not {names[1]!r}.")

    def prediction(self, batch: Dataset, copies: Ints | None) -> Prediction:
        """Of the batch's rows, or of these `copies` of them."""
        try:
            found = self.predictor.hindcast(batch).prediction
        except PrudentError as error:
            raise type(error)(f"For the model given as against: {error}") from None
        return found if copies is None else found.take(copies)

    def choice(self, prediction: Prediction, cases: EvalSet, total: int) -> Labels:
        """Coded as the first model's choices are. The whole table has `total` cases."""
        costs = self.costs.scaled(len(cases), total)
        problem = problem_of(prediction, costs, cases.data, cases.rounds)
        if costs.quantity:
            return problem.choice
        return match_labels(problem.costs.actions, self._priced_at.actions)[problem.choice]


def _same_labels(first: Labels | list[object] | None, second: Labels | list[object] | None) -> bool:
    if first is None or second is None:
        return first is second
    return sorted(match_labels(second, first)) == list(range(len(first)))


def _choices(costs: Costs) -> str:
    return "a quantity" if costs.quantity else f"among {listed(costs.actions)}"
