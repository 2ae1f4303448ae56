"""The results of every row, from which groups and comparisons are worked out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from prudent.data import Dataset
from prudent.decisions import Costs
from prudent.evaluation.review.partition import RowWeights
from prudent.evaluation.review.predictions import Predictions
from prudent.numerics.arrays import Floats, Labels
from prudent.tables.labels import match_labels


@dataclass(frozen=True)
class RowResults:
    """One entry for each row.

    Attributes
    ----------
    costs, stated : the costs that price every rule, and whether they are more than the default
    data : the columns that the costs use, indexed as the table is
    classes : the classes that get figures of their own; none for a number
    chosen, cost : the model's action or quantity, and its realised cost
    score, error, events : as `Predictions` gives them
    """

    rows: RowWeights
    costs: Costs
    stated: bool
    data: pd.DataFrame
    outcome: Labels
    classes: Labels
    chosen: pd.Series
    cost: Floats
    score: Floats
    error: Floats
    events: dict[str, tuple[Floats, Floats]]

    @classmethod
    def of(
        cls,
        data: Dataset,
        rows: RowWeights,
        model: Predictions,
        costs: Costs,
        stated: bool,
        classes: Labels,
    ) -> Self:
        chosen, (score, error) = model.chosen(data.inputs), model.figures().to_numpy().T
        cost = costs.realised(chosen, data.target, data.inputs)
        results = chosen, cost, score, error, model.events()
        return cls(rows, costs, stated, data.inputs, data.target, classes, *results)

    @property
    def loss(self) -> str:
        if self.stated:
            return "cost"
        return "squared error" if self.costs.quantity else "error rate"

    def as_numbers(self, chosen: pd.Series) -> Floats:
        """Quantities as they are, or actions by their position among the costs'."""
        values = chosen if self.costs.quantity else match_labels(chosen, self.costs.actions)
        return np.asarray(values, dtype=float)
