"""Fits fresh copies of any scikit-learn model on some rows, and scores them on others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Protocol, TypeAlias, cast, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.data.dataset import take
from prudent.data.targets import check_row_order
from prudent.distributions import Distribution
from prudent.errors import PrudentError, warn
from prudent.estimators.adapter import predict_dist_or_point
from prudent.estimators.probes import Learner
from prudent.evaluation.scorers import Scoring, default_score, row_losses
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_whole
from prudent.runtime.parallel import run_tasks
from prudent.tables.frames import as_frame
from prudent.validation import Estimate, make_folds, mean_estimate
from prudent.validation.estimates import row_weights
from prudent.validation.scores import outcome_column, refuse_gaps
from prudent.validation.splits import block_codes, per_row


@runtime_checkable
class Splitter(Protocol):
    def split(
        self, X: Table, y: pd.Series, groups: pd.Series | None
    ) -> Iterable[tuple[Ints, Ints]]:
        """As scikit-learn's splitters do."""


Folds: TypeAlias = int | Iterable[tuple[Ints, Ints]] | Splitter
"""How many folds to make, their (train, test) positions, or one of scikit-learn's splitters."""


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

    def folds(self, learner: Learner, asked: Folds, seed: int | None) -> list[tuple[Ints, Ints]]:
        labels = pd.factorize(self.outcome)[0] if learner.of_classes else None
        rows, groups = len(self.frame), self.groups
        if isinstance(asked, Real | str):
            check_whole("folds", asked, 2)
            count = cast(int, asked)
            folds = make_folds(rows, count, labels=labels, groups=groups, time=self.time, seed=seed)
        elif isinstance(asked, Splitter):
            folds = _stated_folds(list(asked.split(self.frame, self.outcome, groups)), rows)
        else:
            folds = _stated_folds(cast(Iterable[tuple[Ints, Ints]], asked), rows)
        if labels is None:
            return folds
        fair = [(train, test[np.isin(labels[test], labels[train])]) for train, test in folds]
        if lost := sum(len(test) for _, test in folds) - sum(len(test) for _, test in fair):
            warn(f"{lost} of the rows cannot be scored: no row of their class was fitted on.")
        if not any(len(test) for _, test in fair):
            raise PrudentError("No row can be scored: each class lies within a single fold.")
        return [(train, test) for train, test in fair if len(test)]

    def fitted(self, learner: Learner, rows: Ints) -> object:
        """A copy of the model, fitted on these rows and told of their weights, groups or times."""
        roles = {"sample_weight": self.weights, "groups": self.groups, "time": self.time}
        given = {name: np.asarray(each)[rows] for name, each in roles.items() if each is not None}
        inputs = self.frame.iloc[rows].to_numpy() if self.is_matrix else self.frame.iloc[rows]
        return learner.fitted(inputs, self.outcome.iloc[rows], **given)

    def cross_validate(
        self,
        candidates: Sequence[tuple[Learner, Sequence[str]]],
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
        self, learner: Learner, without: Sequence[str], train: Ints, test: Ints
    ) -> Distribution:
        # A column is held at one value, as a pipeline that names it would fail if it went.
        frame = self.frame
        for name in without:
            frame = with_cells_from(
                frame, [name], np.full(len(frame), frame[name].notna().argmax())
            )
        reduced = replace(self, frame=frame)
        return reduced.belief(reduced.fitted(learner, train), test)

    def belief(self, model: object, rows: Ints) -> Distribution:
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


def _stated_folds(folds: Iterable[tuple[Ints, Ints]], rows: int) -> list[tuple[Ints, Ints]]:
    """Pairs of positions or of masks, as checked pairs of positions."""
    every: Ints = np.arange(rows)
    try:
        pairs = [(every[np.asarray(train)], every[np.asarray(test)]) for train, test in folds]
    except (TypeError, ValueError, IndexError):
        pairs = []
    if not pairs or not all(part.ndim == 1 and part.size for pair in pairs for part in pair):
        raise PrudentError(
            "folds takes a whole number, one of scikit-learn's splitters, or pairs of (train, "
            f"test) positions among the {rows:,} rows, as make_folds({rows}) gives."
        )
    if any(np.isin(test, train).any() for train, test in pairs):
        raise PrudentError("In folds, a row is on both sides of one split. Keep them apart.")
    return pairs
