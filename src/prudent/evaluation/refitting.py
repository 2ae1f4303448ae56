"""Fits fresh copies of any scikit-learn model on some rows, and scores them on others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.distributions import Distribution
from prudent.errors import PrudentError, warn
from prudent.evaluation.scorers import Score, row_losses
from prudent.models.predictive import predict_dist_or_point
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.tables.frames import as_frame
from prudent.validation import Estimate, make_folds, mean_estimate
from prudent.validation.estimates import row_weights
from prudent.validation.scores import outcome_column, refuse_gaps
from prudent.validation.splits import block_codes, per_row


@dataclass(frozen=True)
class Trials:
    """A table with its outcomes, and whatever says how its rows may be split."""

    frame: pd.DataFrame
    outcome: pd.Series
    weights: Floats | None
    groups: pd.Series | None
    time: pd.Series | None
    is_matrix: bool

    @classmethod
    def of(
        cls,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        time: ArrayLike | None,
    ) -> "Trials":
        frame = as_frame(X)
        outcome = per_row(outcome_column(y), len(frame), "y").infer_objects()
        refuse_gaps(outcome.isna().to_numpy())
        return cls(
            frame,
            outcome,
            None if sample_weight is None else row_weights(sample_weight, len(frame)),
            None if groups is None else per_row(groups, len(frame), "groups"),
            None if time is None else per_row(time, len(frame), "time"),
            isinstance(X, np.ndarray),
        )

    def with_columns(self, columns: dict[str, Any]) -> "Trials":
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
        return replace(self, frame=frame)

    def folds(self, model: Any, count: int, seed: int | None) -> list[tuple[Ints, Ints]]:
        from sklearn.base import is_classifier

        labels = pd.factorize(self.outcome)[0] if is_classifier(model) else None
        folds = make_folds(
            len(self.frame), count, labels=labels, groups=self.groups, time=self.time, seed=seed
        )
        if labels is None:
            return folds
        fair = [(train, test[np.isin(labels[test], labels[train])]) for train, test in folds]
        if lost := sum(len(test) for _, test in folds) - sum(len(test) for _, test in fair):
            warn(f"{lost} of the rows cannot be scored: no row of their class was fitted on.")
        if not any(len(test) for _, test in fair):
            raise PrudentError("No row can be scored: each class lies within a single fold.")
        return [(train, test) for train, test in fair if len(test)]

    def fitted(self, model: Any, rows: Ints) -> Any:
        """A copy of the model, fitted on these rows and told of their weights, groups or times."""
        from sklearn.base import clone
        from sklearn.pipeline import Pipeline
        from sklearn.utils.validation import has_fit_parameter

        prefix, last = "", model
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        extras = {
            prefix + name: values.iloc[rows].to_numpy()
            for name, values in {"groups": self.groups, "time": self.time}.items()
            if values is not None and has_fit_parameter(last, name)
        }
        if self.weights is not None:
            extras[f"{prefix}sample_weight"] = self.weights[rows]
        inputs = self.frame.iloc[rows].to_numpy() if self.is_matrix else self.frame.iloc[rows]
        return clone(model).fit(inputs, self.outcome.iloc[rows], **extras)

    def belief(self, model: Any, rows: Ints) -> Distribution:
        return predict_dist_or_point(model, self.frame.iloc[rows])

    def losses(self, score: Score, belief: Distribution, rows: Ints) -> Floats:
        return row_losses(score, belief, self.frame.iloc[rows], self.outcome.iloc[rows])

    def estimate(self, values: Floats, rows: Ints) -> Estimate:
        """The mean of one value for each of these rows."""
        groups, time = (None if by is None else by.iloc[rows] for by in (self.groups, self.time))
        weights = None if self.weights is None else self.weights[rows]
        return mean_estimate(values, weights, block_codes(len(rows), groups, time))
