"""What is explained: one number for each row, such as a mean or a class's probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError, suggest
from prudent.estimators.adapter import as_predictor
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import number
from prudent.policy.policy import costs_of, model_of
from prudent.tables.labels import match_labels

NO_CHOICE = (
    "changeable needs a choice among classes, named actions or the steps of a quantity, so no "
    "changes were sought. partial_dependence shows how a number moves."
)


class Output:
    """One number for each row, which can also be worked out for any hybrid of that row.

    Attributes
    ----------
    kind : {"mean", "probability", "effect", "margin", "quantity"}
    values : shape (rows,)
    choices : the rows' `prediction`, or `action` and `runner_up`, if they have any
    versus : the action that was asked about, if any
    unchangeable : why no change can be sought, if none can
    notes : list of str
    """

    kind: str
    values: Floats
    versus: str | None = None
    unchangeable: str | None = None

    def __init__(self, model: object) -> None:
        self.model, self.predictor = model, as_predictor(model)
        self.record = self.predictor.record()
        self.choices: dict[str, Labels] = {}
        self.notes: list[str] = []

    def chances(self, rows: pd.DataFrame) -> list[str]:
        """For each row, a sentence on the chance that its choice turns on; or none at all."""
        return []

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        """The number at hybrids of these rows. Formulas read their columns from `cost_data`."""
        raise NotImplementedError

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        """How far the row's choice leads the best other, negative if it loses; and that other."""
        raise NotImplementedError

    def _belief(self, frame: pd.DataFrame) -> Distribution:
        costs = costs_of(self.model)
        fitted = self.model if costs and costs.tests else model_of(self.model)
        if isinstance(fitted, ClassifierModel):  # each row's status is slow to find, and not needed
            return Categorical(fitted.predict_proba(frame), fitted.classes_)
        return self.predictor.prediction(frame).belief()


class Mean(Output):
    kind, unchangeable = "mean", NO_CHOICE

    def __init__(self, model: object, rows: pd.DataFrame) -> None:
        super().__init__(model)
        self.values = self(rows, np.arange(len(rows)), rows)
        if (last := self.record.last_observed) is not None:
            self.notes = [
                f"No outcome was seen past {number(last)}, so the means are extrapolated."
            ]

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        if isinstance(self.model, RegressorModel) and self.model.schema_:
            means = self.model.predict(hybrids)
        else:
            means = self._belief(hybrids).mean()
        if means.ndim > 1 or not np.isfinite(means).all():
            raise PrudentError("Only a model with one finite mean for each row can be explained.")
        return means


class Probability(Output):
    kind = "probability"

    def __init__(self, model: object, rows: pd.DataFrame) -> None:
        super().__init__(model)
        probabilities, self._labels = (
            self._probabilities(rows),
            np.asarray(self.record.outcome.labels),
        )
        self._chosen = probabilities.argmax(axis=1)
        self.values = probabilities.max(axis=1)
        self.choices = {"prediction": self._labels[self._chosen]}

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        return self._probabilities(hybrids)[np.arange(len(rows)), self._chosen[rows]]

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        return lead_over_others(-self._probabilities(hybrids), self._chosen[row], self._labels)

    def _probabilities(self, frame: pd.DataFrame) -> Floats:
        belief = self._belief(frame)
        assert isinstance(belief, Categorical)
        return belief.probabilities


class Effect(Output):
    """An action's effect against the commonest one, on the mean or on the chance of a class.

    It is each row's largest effect, or that of the action `versus`.
    """

    kind, unchangeable = "effect", NO_CHOICE

    def __init__(self, model: object, rows: pd.DataFrame, versus: object) -> None:
        super().__init__(model)
        actions, labels = self.record.actions, self.record.outcome.labels
        effects = self._effects(rows)
        sizes = np.abs(effects)
        if versus is not None:
            self.versus = str(actions[place := action_place(versus, actions)])
            sizes[:, np.arange(len(actions)) != place] = -1
        else:
            sizes[:, 0] = -1
        if labels is not None and len(labels) == 2:
            sizes[:, :, 0] = -1  # as in `predict`: the first class mirrors the second
        largest = sizes.reshape(len(rows), -1).argmax(axis=1)
        self._action, self._label = np.unravel_index(largest, sizes.shape[1:])
        self.values = effects[np.arange(len(rows)), self._action, self._label]
        names = np.array(actions, dtype=object)
        self.choices = {"action": names[self._action], "against": names[0 * self._action]}
        if labels is not None:
            self.choices["class"] = np.asarray(labels)[self._label]

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        return self._effects(hybrids)[np.arange(len(rows)), self._action[rows], self._label[rows]]

    def _effects(self, frame: pd.DataFrame) -> Floats:
        """Shape (rows, actions, classes), where a number counts as one class."""
        figures = [
            belief.probabilities if isinstance(belief, Categorical) else belief.mean()[:, None]
            for belief in self.predictor.prediction(frame).marginals.values()
        ]
        return np.stack([each - figures[0] for each in figures], axis=1)


def action_place(versus: object, actions: Sequence[Any]) -> int:
    if (place := int(match_labels([versus], actions)[0])) < 0:
        raise PrudentError(f"versus names no action: {versus!r}. {suggest(versus, actions)}")
    return place


def lead_over_others(losses: Floats, chosen: int, labels: Labels) -> tuple[Floats, Labels]:
    others = np.where(np.arange(len(labels)) == chosen, np.inf, losses)
    return others.min(axis=1) - losses[:, chosen], labels[others.argmin(axis=1)]
