"""The default model of an outcome that depends on the action taken."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NoReturn, Self, cast

import numpy as np
import pandas as pd

from prudent.blend.cases import divide_counts
from prudent.blend.folds import Folds
from prudent.blend.members import TrainingSet
from prudent.data import Dataset, Roles
from prudent.data.assignment import Assignment
from prudent.data.dataset import take
from prudent.data.targets import as_classes
from prudent.decisions.potential import under_actions, with_support
from prudent.distributions import Categorical, Distribution, Mixture, concatenate
from prudent.errors import PrudentError
from prudent.estimators.predictor import FitRecord
from prudent.estimators.reduced import ReducedModel
from prudent.features.coded import Coded
from prudent.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Shape,
    Table,
    random_rows,
    row_blocks,
)
from prudent.numerics.levels import LEVELS
from prudent.outcomes import Number, detect_outcome
from prudent.outcomes.classes import class_ranks, stated_order
from prudent.prediction import Prediction
from prudent.reductions.actions import log as logs
from prudent.reductions.actions.blend import ActionBlend, Actions
from prudent.reductions.actions.misfit import misfit
from prudent.reductions.actions.moments import moments_for
from prudent.reductions.actions.propensities import fresh_assignment
from prudent.reductions.base import Reduction
from prudent.reductions.labels import Classification, LabelBlend
from prudent.reductions.numbers import NumberModel, number_reduction
from prudent.reductions.rows import MAX_LIFETIMES, evidence, is_lifetime
from prudent.refusals import refuse
from prudent.runtime.parallel import run_tasks
from prudent.runtime.threads import one_blas_thread, within_n_jobs
from prudent.tables.frames import find_column, has_names, match_column

# A row is entered once for each action, and each entry's 81 quantiles are held several times over.
_MAX_ENTRIES = 600_000
_LEVELS_IN_EVIDENCE = 8


class LogModel(ReducedModel):
    """What the models of a log of actions share. A subclass learns from the rows in `_learn`."""

    monotone = None

    outcome_: str

    def __init__(
        self,
        action: str,
        *,
        outcome: str = "auto",
        members: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
        order: Sequence[Any] | None = None,
        survived: str | None = None,
        exposure: str | None = None,
        encoders: Any = None,
        effort: str = "default",
        unlabelled: bool = False,
    ) -> None:
        self.action = action
        self.outcome = outcome
        self.members = members
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.order = order
        self.survived = survived
        self.exposure = exposure
        self.encoders = encoders
        self.effort = effort
        self.unlabelled = unlabelled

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
        censored: Any = None,
        counts: Any = None,
        causes: Any = None,
    ) -> Self:
        """Learn from a frame that holds the action, and each row's outcome.

        Parameters
        ----------
        sample_weight, groups, time, censored, counts, causes
            As for `Regressor.fit`.
        propensity : array of shape (rows,), number or column name, optional
            The chance that each row had of the action that it got. By default it is learnt, which
            assumes that the columns hold all that affected both the action and the outcome.
        """
        if not has_names(X):
            raise PrudentError(f"X must be a frame with the column {self.action!r}, the action.")
        given = {"sample_weight": sample_weight, "groups": groups, "time": time}
        given |= {"propensity": propensity, "censored": censored}
        given |= {"counts": counts, "causes": causes}
        named = Roles(None, survived=self.survived, exposure=self.exposure, action=self.action)
        data, y = self._read(X, y, named, given)
        column = find_column(self.action, data.inputs.columns)
        self._learn(self._sampled(data, column), column, y)
        return self

    def _learn(self, data: Dataset, column: str, y: Any) -> None:
        """`column` is the action's, and `y` the target as it was given."""
        raise NotImplementedError

    def _copies(self, actions: pd.Series) -> int:
        """How many times each row is entered."""
        raise NotImplementedError

    def _sampled(self, data: Dataset, column: str) -> Dataset:
        entries = MAX_LIFETIMES if is_lifetime(self.roles_, data) else _MAX_ENTRIES
        most = entries // self._copies(data.inputs[column])
        if len(data) <= most:
            return data
        self.notes_.append(f"Fitted to a random sample of {most:,} of {len(data):,} rows.")
        return data.take(random_rows(len(data), most, self._seed()))

    def _numbers(self, data: Dataset) -> tuple[Dataset, Number, list[str]]:
        data, outcome, hidden = self._number_rows(data, self.outcome)
        if not np.ptp(data.target):
            only = data.target[0]
            raise PrudentError(f"The target is {only:g} in every row, so no action has an effect.")
        return data, outcome, hidden

    def _training(
        self, data: Dataset, target: Labels, scores: Floats, action: str, hidden: list[str]
    ) -> TrainingSet:
        """Without the action, or any other column that gives it away.

        The `scores` for target encoding are of the action too, so that no confounder is lost.
        """
        names = list(data.inputs.columns)
        stated = match_column(self.roles_.propensity or "", names)
        written = [name for name in logs.decision_columns(names) if name not in (action, stated)]
        if (later := f"prudent_{action}") in written:
            self._warn(
                f"decide wrote its actions to {later!r}. If those were taken, name that column."
            )
        if written:
            self.notes_.append(f"Set aside the columns that decide wrote: {', '.join(written)}.")
        aside = {action, *filter(None, [stated]), *written, *hidden}
        training = self._prepare(data, target, scores, aside)
        return replace(training, folds=training.folds.every_fold())

    def _taken(self, log: pd.DataFrame) -> pd.Series:
        """The actions of a later log."""
        if (column := match_column(self.action, log.columns)) is None:
            raise PrudentError(
                f"The table lacks the column {self.action!r}. This model is judged on a log, "
                "which says what was done to each row."
            )
        return log[column]

    def _is_reduced(self) -> bool:
        return True


class ActionModel(LogModel):
    """Potential outcomes: a distribution for each row under each action, learnt from a log.

    Parameters
    ----------
    action : str
        The column of X that says what was done. It is not needed to predict.
    outcome : {"auto", "class", "real", "positive", "count", "proportion", "zero-inflated",
               "ordered"}
        By default text and two-valued targets are classes, and a kind of number is detected.
    members, time_limit, random_state, n_jobs, order, survived, exposure, encoders, effort
        As for `Classifier` and `Regressor`.
    unlabelled : bool
        Self-training on the rows with no outcome too. They need no action.

    Attributes
    ----------
    actions_ : commonest first. Effects are against the first.
    classes_ or outcome_ : the labels, or the kind of number
    summary_ : held-out scores under the actions taken, and each member's weight
    notes_ : sentences on what the fit noticed
    schema_ : the columns and their types
    """

    actions_: Annotated[Labels, Shape("actions")]
    labels_: Annotated[Labels, Shape("classes")] | None
    base_rate_: Annotated[Floats, Shape("classes")] | None
    blend_: ActionBlend

    def _learn(self, data: Dataset, column: str, y: Any) -> None:
        data, target, inner, hidden = self._learn_target(data, y)
        self.actions_, taken = logs.learn_actions_of(data.inputs[column])
        self.notes_ += logs.rare_action_notes(self.actions_, taken)
        data, stated = replace(data, actions=taken), data.propensity
        training = self._training(data, target, _evidence(data, target, taken), column, hidden)
        wrong = list(logs.propensity_warnings(self.actions_, taken, stated, training.weights))
        for message in wrong or logs.later_column_warnings(training.coded, taken, stated, target):
            self._warn(message)
        metric = "CRPS" if self.labels_ is None else "log loss"
        self.blend_, found = self._reduce(Actions(self.members, inner), training, data, metric)
        if isinstance(self.blend_.outcomes, LabelBlend):
            self.notes_ += self.blend_.outcomes.notes()
        self._conclude(data, training, found, metric, self.actions_.tolist())
        self._note_lifetimes(data, self.outcome_, self.outcome)

    def predict_dists(self, X: Table) -> dict[Any, Distribution]:
        """For each action, commonest first, the distribution of each row's outcome under it.

        A row's status says so if rows like it almost never got that action.
        """
        return dict(self.prediction(X).marginals)

    @within_n_jobs
    def prediction(self, X: Table) -> Prediction:
        coded, given = self._coded(X), self._given(X)
        chances = self.blend_.propensities(coded)
        tasks = [
            partial(self.blend_.beliefs, coded[rows], take(given, rows), chances[rows])
            for rows in row_blocks(len(coded), len(LEVELS), cells=2**20)
        ]
        blocks = run_tasks(tasks) if tasks[1:] else [tasks[0]()]
        beliefs = [
            self._with_status(self._with_base_rate(concatenate(parts)), coded, given)
            for parts in zip(*blocks, strict=True)
        ]
        unsupported = chances < self.blend_.propensities.cutoffs
        return self._joined(with_support(self.actions_.tolist(), beliefs, unsupported), X, coded)

    @within_n_jobs
    def propensities(self, X: Table) -> Floats:
        """Each row's chance of each action in the training log, shaped (rows, actions)."""
        return self.blend_.propensities(self._coded(X))

    def actions_taken(self, log: pd.DataFrame) -> Ints:
        """For the rows of a later log, each action's position in `actions_`."""
        return logs.action_codes(self._taken(log), self.actions_)

    def like_held_out(self, X: Table) -> Distribution:
        """Each row's belief under an action drawn as the log's were."""
        actions = Categorical(self.propensities(X), np.arange(len(self.actions_)))
        return under_actions(list(self.predict_dists(X).values()), actions.sample(1, 0)[0])

    def as_logged(self, X: Table) -> Distribution:
        chances, beliefs = self.propensities(X), self.predict_dists(X).values()
        if self.labels_ is None:
            return Mixture(chances, list(beliefs))
        each = np.array([cast(Categorical, belief).probabilities for belief in beliefs])
        return Categorical(np.einsum("ra,ark->rk", chances, each), self.labels_, self.base_rate_)

    def record(self) -> FitRecord:
        return replace(super().record(), actions=self.actions_.tolist())

    def predict_dist(self, X: Table) -> NoReturn:
        """Refused, as no one distribution is the prediction: see `predict_dists`."""
        raise PrudentError(
            "An ActionModel has a distribution for each action, and this needs a single one. Use "
            "predict_dists, or fit without an action."
        )

    @within_n_jobs
    def assignment(
        self, data: Dataset, beliefs: dict[Any, Distribution], seed: int
    ) -> tuple[Assignment, list[str]]:
        """How the rows of a later log came by their actions, learnt from them, and any warnings."""
        taken = self.actions_taken(data.inputs)
        folds = Folds.make(len(taken), taken, data.groups, None, None, seed).every_fold()
        weights = data.weights / data.weights.mean()
        training = TrainingSet(self._coded(data.inputs), taken, weights, folds, seed, self.n_jobs)
        found = fresh_assignment(self.members, training, len(self.actions_), data.propensity)
        each, kind = (
            list(beliefs.values()),
            moments_for(self.blend_.outcomes, self._given(data.inputs)),
        )
        moments = kind.of(each)[taken, np.arange(len(taken))]
        errors = kind.observed(under_actions(each, taken), moments, data) - moments
        found = replace(found, misfit=misfit(training, errors[:, kind.implied :]))
        return found, list(logs.propensity_warnings(self.actions_, taken, data.propensity, weights))

    @property
    def classes_(self) -> Labels:
        if (labels := vars(self).get("labels_")) is None:
            raise AttributeError("Only a model that was fitted to classes has classes_.")
        return labels

    def check_state(self) -> None:
        super().check_state()
        outcomes = self.blend_.outcomes
        classes = len(outcomes.labels) if isinstance(outcomes, LabelBlend) else 0
        labels = 0 if self.labels_ is None else len(self.labels_)
        if len(self.actions_) != len(self.blend_.narrowing) or classes != labels:
            raise ValueError("the blend does not match the actions and classes")

    @property
    def _outcome_model(self) -> NumberModel | LabelBlend:
        return self.blend_.outcomes

    def _with_base_rate(self, belief: Distribution) -> Distribution:
        """The log's shares are those from which a new base rate moves every action's belief."""
        if not isinstance(belief, Categorical):
            return belief
        return Categorical(belief.probabilities, belief.labels, self.base_rate_)

    def _model_inputs(self, coded: Coded) -> list[Coded]:
        return self.blend_.under_each(coded)

    def _copies(self, actions: pd.Series) -> int:
        return min(max(actions.nunique(), 1), logs.MAX_ACTIONS)

    def _learn_target(
        self, data: Dataset, y: Any
    ) -> tuple[Dataset, Labels, Reduction[NumberModel | LabelBlend], list[str]]:
        """The rows, their numbers or class codes, the outcome's reduction, and columns to hide."""
        order = stated_order(y) if self.order is None else self.order
        lasts, exposed = is_lifetime(self.roles_, data), self.exposure is not None
        cells = pd.Series(data.target, name=data.name).infer_objects()
        asked = self.outcome if order is None else "class"
        detected = detect_outcome(cells, asked, quantity=lasts or exposed)[0]
        self.labels_ = self.base_rate_ = None
        if detected.labels is None:
            data, outcome, hidden = self._numbers(data)
            self.outcome_ = outcome.name
            reduction = number_reduction(self.members, outcome, self.roles_, data)
            return data, data.target, reduction, hidden
        refuse(bounded=True, censored=lasts, exposure=exposed)
        data = divide_counts(data, self._seed())
        self.labels_, codes = as_classes(data.target)
        self.base_rate_ = np.bincount(codes, data.weights) / data.weights.sum()
        self.outcome_, ranks = "class", class_ranks(self.labels_, order)
        data = replace(data, target=self.labels_[codes])
        return data, codes, Classification(self.members, self.labels_, ranks=ranks), []


def _evidence(data: Dataset, target: Labels, taken: Ints) -> Floats:
    """What target encoding explains: the outcome, and the action."""
    if target.dtype.kind == "i":
        common = np.argsort(-np.bincount(target), kind="stable")[1:_LEVELS_IN_EVIDENCE]
        scores = target[:, None] == common
    else:
        scores = evidence(data)
    actions = np.arange(1, min(taken.max() + 1, _LEVELS_IN_EVIDENCE))
    return np.hstack([scores, taken[:, None] == actions]).astype(float)
