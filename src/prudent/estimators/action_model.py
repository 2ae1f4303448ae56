"""The default model of an outcome that depends on the action taken."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prudent.blend.class_blend import ClassBlend
from prudent.blend.folds import Folds
from prudent.blend.members import Member, TrainingSet
from prudent.data import Dataset
from prudent.data.targets import as_classes, numeric_target
from prudent.decisions.potential import under_actions, with_support
from prudent.distributions import Distribution, concatenate
from prudent.errors import PrudentError
from prudent.estimators.base import Stack
from prudent.estimators.predictor import FitRecord
from prudent.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Shape,
    Table,
    Unsaved,
    random_rows,
    row_blocks,
)
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Classes, Outcome, detect_outcome, number_outcome
from prudent.prediction import Prediction
from prudent.reductions.actions import log as logs
from prudent.reductions.actions.blend import ActionBlend, learn_actions
from prudent.reductions.actions.folds import every_fold
from prudent.reductions.actions.misfit import misfit
from prudent.reductions.actions.moments import moments_of, observed_moments
from prudent.reductions.actions.propensities import Assignment, fresh_assignment
from prudent.runtime.parallel import run_tasks
from prudent.runtime.threads import one_blas_thread, within_n_jobs
from prudent.tables.frames import find_column, has_names, match_column

# A row is entered once for each action, and each entry's 81 quantiles are held several times over.
_MAX_ENTRIES = 600_000
_LEVELS_IN_EVIDENCE = 8


@dataclass(frozen=True)
class HeldOutLog:
    """For the rows of `HeldOut`: each action's beliefs, how they got theirs, and their folds."""

    beliefs: dict[Any, Distribution]
    assignment: Assignment
    folds: Ints


class ActionModel(Stack):
    """Potential outcomes: a distribution for each row under each action, learnt from a log.

    Parameters
    ----------
    action : str
        The column of X that says what was done. It is not needed to predict.
    outcome : {"auto", "class", "real", "positive", "count", "proportion", "zero-inflated"}
        By default text and two-valued targets are classes, and a kind of number is detected.
    members, time_limit, random_state, n_jobs
        As for `Classifier` and `Regressor`.

    Attributes
    ----------
    actions_ : commonest first. Effects are against the first.
    classes_ or outcome_ : the labels, or the kind of number
    summary_ : held-out scores under the actions taken, and each member's weight
    notes_ : sentences on what the fit noticed
    schema_ : the columns and their types
    """

    monotone = encoders = None

    actions_: Annotated[Labels, Shape("actions")]
    labels_: Annotated[Labels, Shape("classes")] | None
    base_rate_: Annotated[Floats, Shape("classes")] | None
    outcome_: str
    blend_: ActionBlend
    held_out_log_: Annotated[HeldOutLog | None, Unsaved]

    def __init__(
        self,
        action: str,
        *,
        outcome: str = "auto",
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.action = action
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    @within_n_jobs
    @one_blas_thread()
    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        propensity: Any = None,
    ) -> Self:
        """Learn from a frame that holds the action, and each row's outcome.

        Parameters
        ----------
        sample_weight, groups, time
            As for `Regressor.fit`.
        propensity : array of shape (rows,), number or column name, optional
            The chance that each row had of the action that it got. By default it is learnt, which
            assumes that the columns hold all that affected both the action and the outcome.
        """
        if not has_names(X):
            raise PrudentError(f"X must be a frame with the column {self.action!r}, the action.")
        given = {"groups": groups, "time": time, "propensity": propensity}
        data = self._dataset(X, y, sample_weight, **given)
        column = find_column(self.action, data.inputs.columns)
        roles = self._roles(data, X, sample_weight, given)
        self.roles_ = replace(roles, action=self.action)
        self.actions_, taken = logs.learn_actions_of(data.inputs[column])
        if len(data) > (most := _MAX_ENTRIES // len(self.actions_)):
            self.notes_.append(f"Fitted to a random sample of {most:,} of {len(data):,} rows.")
            data = data.take(random_rows(len(data), most, self._seed()))
            self.actions_, taken = logs.learn_actions_of(data.inputs[column])
        self.notes_ += logs.rare_action_notes(self.actions_, taken)
        outcome, target = self._learn_target(data)
        hidden = self._hidden(data.inputs.columns, column)
        training = self._prepare(data, target, _evidence(target, taken), hidden)
        training = replace(training, folds=every_fold(training.folds, data))
        self._screen(training, taken, data.propensity)
        self.blend_, beliefs, assignment, found = learn_actions(
            self.members, training, taken, data.propensity, outcome
        )
        found = replace(found, belief=under_actions(beliefs, assignment.taken))
        blend = self.blend_.outcomes
        shares = blend.pool.weights if isinstance(blend, ClassBlend) else blend.weights
        known = target if self.labels_ is None else self.labels_[target]
        metric = outcome.loss_name
        self._summarise(replace(data, target=known), training, found, metric, shares)
        folds = np.empty(len(assignment.taken), dtype=np.intp)
        for fold, (_, test) in enumerate(training.folds.blending):
            folds[test] = fold
        named = with_support(self.actions_.tolist(), beliefs, assignment.unsupported)
        self.held_out_log_ = HeldOutLog(named, assignment, folds)
        return self

    @within_n_jobs
    def predict_dists(self, X: Table) -> dict[Any, Distribution]:
        """For each action, commonest first, the distribution of each row's outcome under it.

        A row's status says so if rows like it almost never got that action.
        """
        coded = self._coded(X)
        chances = self.blend_.propensities(coded)
        tasks = [
            partial(self.blend_.beliefs, coded[rows], chances[rows], self.labels_)
            for rows in row_blocks(len(coded), len(LEVELS), cells=2**20)
        ]
        blocks = run_tasks(tasks) if tasks[1:] else [tasks[0]()]
        status = self._status(coded)
        beliefs = [concatenate(parts).with_status(status) for parts in zip(*blocks, strict=True)]
        unsupported = chances < self.blend_.propensities.cutoffs
        return with_support(self.actions_.tolist(), beliefs, unsupported)

    def prediction(self, X: Table) -> Prediction:
        return Prediction(self.predict_dists(X))

    def record(self) -> FitRecord:
        return replace(super().record(), actions=self.actions_.tolist())

    def predict_dist(self, X: Table) -> NoReturn:
        """Refused, as no one distribution is the prediction: see `predict_dists`."""
        raise PrudentError(
            "An ActionModel has a distribution for each action, and this needs a single one. Use "
            "predict, decide or evaluate (predict_dists in Python), or fit without --action."
        )

    def uncertainty(self, X: Table) -> NoReturn:
        self.predict_dist(X)

    def doubt(self, X: Table) -> NoReturn:
        self.predict_dist(X)

    @within_n_jobs
    def assignment(
        self, data: Dataset, beliefs: dict[Any, Distribution], seed: int
    ) -> tuple[Assignment, list[str]]:
        """How the rows of a later log came by their actions, learnt from them, and any warnings."""
        if (column := match_column(self.action, data.inputs.columns)) is None:
            raise PrudentError(
                f"The table lacks the column {self.action!r}. An ActionModel is judged on a log, "
                "which says what was done to each row."
            )
        taken = logs.action_codes(data.inputs[column], self.actions_)
        folds = every_fold(Folds.make(len(taken), taken, data.groups, None, None, seed), data)
        weights = data.weights / data.weights.mean()
        training = TrainingSet(self._coded(data.inputs), taken, weights, folds, seed, self.n_jobs)
        found = fresh_assignment(self.members, training, len(self.actions_), data.propensity)
        belief = under_actions(list(beliefs.values()), taken)
        errors = observed_moments(belief, data.target) - moments_of(belief)
        found = replace(found, misfit=misfit(training, errors[:, self.labels_ is not None :]))
        return found, list(logs.propensity_warnings(self.actions_, taken, data.propensity))

    @property
    def classes_(self) -> Labels:
        if (labels := vars(self).get("labels_")) is None:
            raise AttributeError("Only a model that was fitted to classes has classes_.")
        return labels

    @property
    def members_(self) -> dict[str, Member]:
        return self.blend_.outcomes.members

    def check_state(self) -> None:
        super().check_state()
        blend = self.blend_.outcomes
        classes = len(blend.singletons) if isinstance(blend, ClassBlend) else 0
        if len(self.actions_) != len(self.blend_.narrowing) or classes != len(
            getattr(self, "classes_", ())
        ):
            raise ValueError("the blend does not match the actions and classes")

    def _is_reduced(self) -> bool:
        return True

    def _learn_target(self, data: Dataset) -> tuple[Outcome, Any]:
        """The kind of outcome, and the target as numbers or class codes."""
        if self.outcome == "ordered":
            raise PrudentError("An ActionModel takes no ordered outcome. Use 'class' or 'count'.")
        cells = pd.Series(data.target, name=data.name).infer_objects()
        self.labels_ = self.base_rate_ = None
        if detect_outcome(cells, self.outcome)[0].labels is not None:
            self.labels_, codes = as_classes(data.target)
            self.base_rate_ = np.bincount(codes, data.weights) / data.weights.sum()
            self.outcome_ = "class"
            return Classes(self.labels_), codes
        y = numeric_target(data.target)
        if not np.ptp(y):
            raise PrudentError(f"The target is {y[0]:g} in every row, so no action has an effect.")
        outcome = number_outcome(self.outcome, y)
        self.outcome_ = outcome.name
        return outcome, y

    def _hidden(self, names: Any, action: str) -> list[str]:
        """The columns that are no evidence."""
        stated = match_column(self.roles_.propensity or "", names)
        written = [n for n in logs.decision_columns(list(names)) if n not in (action, stated)]
        if (later := f"prudent_{action}") in written:
            self._warn(
                f"decide wrote its actions to {later!r}. If those were taken, name that column."
            )
        if written:
            self.notes_.append(f"Set aside the columns that decide wrote: {', '.join(written)}.")
        return [action, *filter(None, [stated]), *written]

    def _screen(self, training: TrainingSet, taken: Ints, given: Floats | None) -> None:
        found = list(logs.propensity_warnings(self.actions_, taken, given))
        later = logs.later_column_warnings(training.coded, taken, given, training.target)
        for message in found or later:
            self._warn(message)


def _evidence(target: Any, taken: Ints) -> Floats:
    """What target encoding explains. The action is there too, so that no confounder is lost."""
    if target.dtype.kind == "i":
        common = np.argsort(-np.bincount(target), kind="stable")[1:_LEVELS_IN_EVIDENCE]
        scores = target[:, None] == common
    else:
        scores = ndtri((pd.DataFrame(target).rank().to_numpy() - 0.5) / len(target))
    actions = np.arange(1, min(taken.max() + 1, _LEVELS_IN_EVIDENCE))
    return np.hstack([scores, taken[:, None] == actions]).astype(float)
