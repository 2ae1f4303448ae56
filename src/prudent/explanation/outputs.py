"""What is explained: one number for each row, such as a mean or a class's probability."""

from typing import Any

import numpy as np
import pandas as pd

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError
from prudent.models.base import ClassifierModel, RegressorModel
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Floats, Ints, Labels
from prudent.phrases import number
from prudent.policy.policy import Policy

NO_CHOICE = (
    "changeable needs a choice among classes, named actions or the steps of a quantity, so no "
    "changes were sought. partial_dependence shows how a number moves."
)


class Output:
    """One number for each row, which can also be worked out for any hybrid of that row.

    Attributes
    ----------
    kind : {"mean", "probability", "margin", "quantity"}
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

    def __init__(self, model: Any) -> None:
        self.model = model
        self.choices: dict[str, Labels] = {}
        self.notes: list[str] = []

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        """The number at hybrids of these rows. Formulas read their columns from `cost_data`."""
        raise NotImplementedError

    def leads(self, hybrids: pd.DataFrame, row: int) -> tuple[Floats, Labels]:
        """How far the row's choice leads the best other, negative if it loses; and that other."""
        raise NotImplementedError

    def _belief(self, frame: pd.DataFrame) -> Distribution:
        fitted = self.model
        if isinstance(fitted, Policy) and not fitted.costs.tests:
            fitted = fitted.model
        if isinstance(fitted, ClassifierModel):  # each row's status is slow to find, and not needed
            return Categorical(fitted.predict_proba(frame), fitted.classes_)
        return predict_dist_or_point(self.model, frame)


class Mean(Output):
    kind, unchangeable = "mean", NO_CHOICE

    def __init__(self, model: Any, rows: pd.DataFrame) -> None:
        super().__init__(model)
        self.values = self(rows, np.arange(len(rows)), rows)
        if (last := getattr(model, "last_observed_", None)) is not None:
            self.notes = [
                f"No outcome was seen past {number(last)}, so the means are extrapolated."
            ]

    def __call__(self, hybrids: pd.DataFrame, rows: Ints, cost_data: pd.DataFrame) -> Floats:
        if isinstance(self.model, RegressorModel) and self.model.schema_:
            means = self.model.predict(hybrids)
        else:
            means = predict_dist_or_point(self.model, hybrids).mean()
        if means.ndim > 1 or not np.isfinite(means).all():
            raise PrudentError("Only a model with one finite mean for each row can be explained.")
        return means


class Probability(Output):
    kind = "probability"

    def __init__(self, model: Any, rows: pd.DataFrame) -> None:
        super().__init__(model)
        probabilities, self._labels = self._probabilities(rows), np.asarray(model.classes_)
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


def lead_over_others(losses: Floats, chosen: int, labels: Labels) -> tuple[Floats, Labels]:
    others = np.where(np.arange(len(labels)) == chosen, np.inf, losses)
    return others.min(axis=1) - losses[:, chosen], labels[others.argmin(axis=1)]
