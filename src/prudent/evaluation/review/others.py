"""The rules that a model is compared with: the decisions really made, and another model's."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.errors import PrudentError, suggest
from prudent.evaluation.review.pairing import Pairing
from prudent.evaluation.review.parts import ScoreGain
from prudent.evaluation.review.predictions import Predictions
from prudent.evaluation.review.records import RowResults
from prudent.outcomes import outcome_of_model
from prudent.phrases import counted, listed
from prudent.policy.policy import Policy, model_of
from prudent.tables.column import as_numbers
from prudent.tables.labels import UNKNOWN, match_labels
from prudent.tables.words import locate


def decisions_made(cells: pd.Series, costs: Costs, stated: bool) -> pd.Series:
    """Quantities, or actions as the costs spell them, with any gaps."""
    if costs.quantity:
        return pd.Series(as_numbers(cells), cells.index, name=cells.name)
    codes = match_labels(cells, costs.actions)
    if (unknown := codes == UNKNOWN).any():
        value = str(cells.iloc[unknown.argmax()])
        raise PrudentError(
            f"{locate(cells, int(unknown.argmax()))}: current holds {value!r}, which is not "
            + ("an action of the costs. " if stated else "a class. To price actions, give costs. ")
            + suggest(value, costs.actions)
        )
    names = np.array([*costs.actions, None], dtype=object)
    return pd.Series(names[codes], cells.index, name=cells.name, dtype=object)


def current_notes(current: pd.Series, unlabelled: int) -> tuple[str, ...]:
    if current.isna().all():
        raise PrudentError(
            f"current names {current.name!r}, which is empty wherever an outcome is."
        )
    selection = (
        f"The comparison cannot see the {counted(unlabelled, 'row')} with no outcome. If the "
        "decisions made are what hid those, as declining a loan does, it says nothing of such rows."
    )
    return (selection,) * bool(unlabelled)


class OtherModel:
    """It decides by its own costs if both sides have some, and else by the first model's."""

    def __init__(self, model: Any, first: Any, costs: Costs, stated: bool) -> None:
        self.fitted = model_of(model)
        self.costs = model.costs if stated and isinstance(model, Policy) else costs
        ours, self._outcome = outcome_of_model(first), outcome_of_model(self.fitted)
        if not _same_labels(ours.labels, self._outcome.labels):
            raise PrudentError(
                f"against predicts {self._outcome.describe()}, and the model {ours.describe()}. "
                "Give two models of the same outcome."
            )
        unpriced = match_labels(self.costs.actions, costs.actions) < 0
        if unpriced.any() or bool(costs.quantity) != bool(self.costs.quantity):
            raise PrudentError(
                f"against chooses {_choices(self.costs)}, and the model {_choices(costs)}. Give "
                "both the same costs: with --costs, or in Python as against=other.model."
            )
        self._predictions = Predictions(model, self.costs, np.empty(0))
        self._notes = []
        if self.costs.statement != costs.statement:
            self._notes.append("The other model decides by its own costs, and is priced at these.")
        if not stated and isinstance(model, Policy):
            self._notes.append("This model has no costs, so the other's are not used either.")
        names = [getattr(each, "target_name_", None) for each in (self.fitted, first)]
        if all(names) and names[0] != names[1]:
            self._notes.append(f"The other model was fitted to {names[0]!r}, not {names[1]!r}.")

    def add(self, batch: Dataset) -> None:
        try:
            self._predictions.add(batch)
        except PrudentError as error:
            raise type(error)(f"For the model given as against: {error}") from None

    def paired_with(self, records: RowResults) -> Pairing:
        scores, mean = self._predictions.figures()["score"].to_numpy(), records.rows.mean
        with np.errstate(invalid="ignore"):
            figures = mean(records.score).value, mean(scores).value, mean(scores - records.score)
        score = ScoreGain(self._outcome.loss_name, *figures)
        chosen = self._predictions.chosen(records.data)
        return Pairing("against", "the other model", records, chosen, tuple(self._notes), score)


def _same_labels(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return sorted(match_labels(second, first)) == list(range(len(first)))


def _choices(costs: Costs) -> str:
    return "a quantity" if costs.quantity else f"among {listed(costs.actions)}"
