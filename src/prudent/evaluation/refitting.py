"""Fits fresh copies of any scikit-learn model on some rows, and scores them on others."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from prudent.data.dataset import take
from prudent.data.targets import check_row_order
from prudent.distributions import Distribution
from prudent.errors import PrudentError, warn
from prudent.estimators.adapter import predict_dist_or_point
from prudent.evaluation.arguments import Folds, stated_folds
from prudent.evaluation.scorers import Scoring, default_score, row_losses
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_whole
from prudent.runtime.parallel import run_tasks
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
        check_row_order(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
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

    def taking(self, names: Sequence[str], order: Ints) -> "Trials":
        """The same table, with these columns' cells taken from the rows in `order`."""
        return replace(self, frame=with_cells_from(self.frame, names, order))

    def folds(self, model: Any, asked: Folds, seed: int | None) -> list[tuple[Ints, Ints]]:
        labels = pd.factorize(self.outcome)[0] if is_classifier(model) else None
        rows, groups = len(self.frame), self.groups
        if isinstance(asked, Real | str):
            check_whole("folds", asked, 2)
            count = cast(int, asked)
            folds = make_folds(rows, count, labels=labels, groups=groups, time=self.time, seed=seed)
        elif hasattr(asked, "split"):
            folds = stated_folds(list(asked.split(self.frame, self.outcome, groups)), rows)
        else:
            folds = stated_folds(asked, rows)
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
        prefix, last = "", model
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        extras = {
            prefix + name: values.iloc[rows].to_numpy()
            for name, values in {"groups": self.groups, "time": self.time}.items()
            if values is not None and has_fit_parameter(last, name)
        }
        if self.weights is not None:
            if not _takes_weights(last):
                raise PrudentError(
                    f"{type(last).__name__} cannot be fitted with sample_weight. Leave out the "
                    "weights, or repeat the rows."
                )
            extras[f"{prefix}sample_weight"] = self.weights[rows]
        inputs = self.frame.iloc[rows].to_numpy() if self.is_matrix else self.frame.iloc[rows]
        # Under metadata routing, each step would have had to request the weights.
        with config_context(enable_metadata_routing=False):
            return clone(model).fit(inputs, self.outcome.iloc[rows], **extras)

    def cross_validate(
        self,
        candidates: Sequence[tuple[Any, Sequence[str]]],
        splits: list[tuple[Ints, Ints]],
        score: Scoring | None,
        n_jobs: int | None,
    ) -> tuple[Scoring, list[Floats], Ints]:
        """The score, each candidate's held-out losses, and the rows that those belong to.

        A candidate is a model and the columns that it must do without.
        """
        tasks = [partial(self._held_out, *each, *split) for each in candidates for split in splits]
        beliefs = run_tasks(tasks, n_jobs, label="Cross-validating", portable=True)
        score, in_turn = default_score(*beliefs) if score is None else score, iter(beliefs)
        losses = [
            np.concatenate([self.losses(score, next(in_turn), test) for _, test in splits])
            for _ in candidates
        ]
        return score, losses, np.concatenate([test for _, test in splits])

    def _held_out(
        self, model: Any, without: Sequence[str], train: Ints, test: Ints
    ) -> Distribution:
        # A column is held at one value, as a pipeline that names it would fail if it went.
        reduced, rows = self, len(self.frame)
        for name in without:
            reduced = reduced.taking([name], np.full(rows, self.frame[name].notna().argmax()))
        return reduced.belief(reduced.fitted(model, train), test)

    def belief(self, model: Any, rows: Ints) -> Distribution:
        return predict_dist_or_point(model, self.frame.iloc[rows])

    def losses(self, score: Scoring, belief: Distribution, rows: Ints) -> Floats:
        return row_losses(score, belief, self.frame.iloc[rows], self.outcome.iloc[rows])

    def estimate(self, values: Floats, rows: Ints) -> Estimate:
        """The mean of one value for each of these rows."""
        blocks = block_codes(len(rows), take(self.groups, rows), take(self.time, rows))
        if blocks is None and len(np.unique(rows)) < len(rows):
            blocks = rows  # a row that is tested again is no further evidence
        return mean_estimate(values, take(self.weights, rows), blocks)


def with_cells_from(frame: pd.DataFrame, names: Sequence[str], order: Ints) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in names:
        frame[name] = frame[name].array.take(order)
    return frame


def _takes_weights(model: Any) -> bool:
    parameters = inspect.signature(model.fit).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
