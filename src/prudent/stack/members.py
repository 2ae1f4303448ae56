"""The first level of stacking: members fitted fold by fold, and their out-of-fold predictions."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent.features.coded import Coded
from prudent.models.base import Model
from prudent.models.early_stopping import EarlyStoppingModel, Validation, best_rounds
from prudent.models.trees.forest import Forest
from prudent.numerics.arrays import Bools, Floats
from prudent.runtime.parallel import run_tasks
from prudent.stack.defaults import MemberSpec, Role, Specs
from prudent.stack.folds import Folds, in_row_order
from prudent.stack.monotone import Ways
from prudent.stack.self_training import Unlabelled, students
from prudent.stack.unsampled import Unsampled

Predict: TypeAlias = Callable[[Model | None, Role, Coded], Floats]
"""A model's predictions for some rows, shaped (rows, k). For None, the baseline's."""

_MAX_ROWS_FOR_FIVE_FORESTS = 5000  # Beyond this they would make a model file too large.
_ROUNDS_WITHOUT_VALIDATION = 10  # With no rows to stop on, only a few can be justified.


@dataclass(frozen=True)
class Member:
    """One kind of model: a single fit on all the rows, or the folds' fits, bagged."""

    models: list[Model]
    role: Role

    def __post_init__(self) -> None:
        if not self.models:
            raise ValueError("a member needs a model")

    def predict(self, predict: Predict, coded: Coded) -> Floats:
        return np.mean([predict(model, self.role, coded) for model in self.models], axis=0)


@dataclass(frozen=True)
class TrainingSet:
    """What the members are fitted to. A row of zero weight is predicted, but not learnt from."""

    coded: Coded
    target: Any
    weights: Floats
    folds: Folds
    seed: int
    n_jobs: int | None
    deadline: float = np.inf
    monotone: Ways = field(default_factory=dict)
    unlabelled: Unlabelled | None = None
    unsampled: Unsampled | None = None

    def mapped(self, function: Callable[[Any], Any]) -> "TrainingSet":
        """With this function of each target, for the unsampled rows too."""
        others = self.unsampled and self.unsampled.changed(lambda y, w: (function(y), w))
        return replace(self, target=function(self.target), unsampled=others)

    def counting(self, test: Callable[[Any], Bools]) -> "TrainingSet":
        """With no weight for a row whose target fails this test."""
        others = self.unsampled and self.unsampled.changed(lambda y, w: (y, w * test(y)))
        return replace(self, weights=self.weights * test(self.target), unsampled=others)

    def with_half_the_time(self) -> "TrainingSet":
        return replace(self, deadline=(time.time() + self.deadline) / 2)

    def constrained(self) -> "TrainingSet":
        """Under constraints, half the time is kept for the fit that shows what they cost."""
        return self.with_half_the_time() if self.monotone else self

    def unconstrained(self) -> "TrainingSet":
        return replace(self, monotone={})


def fit_members(
    specs: Specs, training: TrainingSet, predict: Predict, label: str | None = "Fitting members"
) -> tuple[dict[str, Member], dict[str, Floats]]:
    """The members that finished in time, and their out-of-fold predictions (held-out rows, k)."""
    pairs, first = training.folds.pairs, next(iter(specs))
    specs = specs | students(specs) if training.unlabelled else specs
    counts = {name: len(pairs) + _refitted_at_once(spec, training) for name, spec in specs.items()}
    tasks = [
        partial(_fit, spec, training, fold, needed=name == first)
        for name, spec in specs.items()
        for fold in range(counts[name])
    ]
    results = iter(run_tasks(tasks, training.n_jobs, label=label, portable=True))
    members, tasks = {}, []
    for name, spec in specs.items():
        fits = [next(results) for _ in range(counts[name])]
        if "late" in fits:
            continue
        scored = [_stopped_by_others(model, fits) for model in fits]
        if kept := _final_models(spec, training, fits):
            members[name] = Member(kept, spec.role)
            for model, (_, test) in zip(scored, pairs, strict=False):
                tasks.append(partial(predict, model, spec.role, training.coded[test]))
    results = iter(run_tasks(tasks, training.n_jobs))
    return members, {name: in_row_order([next(results) for _ in pairs], pairs) for name in members}


def _is_bagged(spec: MemberSpec, training: TrainingSet) -> bool:
    """Averaging the folds' noisy fits beats one more fit, unless they lack the latest rows."""
    if isinstance(spec.model, Forest) and len(training.weights) > _MAX_ROWS_FOR_FIVE_FORESTS:
        return False
    return isinstance(spec.model, Forest | EarlyStoppingModel) and not training.folds.forward


def _refitted_at_once(spec: MemberSpec, training: TrainingSet) -> bool:
    """Whether a fit on all the rows is wanted that need not wait for the number of rounds."""
    return not (_is_bagged(spec, training) or isinstance(spec.model, EarlyStoppingModel))


def _stopped_by_others(model: Model | None, fits: list[Any]) -> Model | None:
    """A fold's model, at the round that the other folds prefer. Its own would flatter its score."""
    others = [each for each in fits if each is not None and each is not model]
    if not (isinstance(model, EarlyStoppingModel) and others):
        return model
    stopped = copy.copy(model)
    stopped.stop_at(best_rounds(others))
    return stopped


def _final_models(spec: MemberSpec, training: TrainingSet, fits: list[Any]) -> list[Model]:
    """The models that will predict new rows."""
    fitted = [model for model in fits if model is not None]
    if fitted and isinstance(spec.model, EarlyStoppingModel):
        rounds = best_rounds(fitted)
        if training.folds.forward:
            refit = partial(_fit, spec, training, len(fits), needed=True, rounds=rounds)
            fitted += run_tasks([refit], training.n_jobs)
        for model in fitted:
            model.stop_at(rounds)
    return fitted if _is_bagged(spec, training) else fitted[-1:]


def _fit(
    spec: MemberSpec, training: TrainingSet, fold: int, *, needed: bool, rounds: int | None = None
) -> Any:
    """One fold's model, or past the last fold that of all rows; None if nothing can be learnt."""
    if not needed and time.time() > training.deadline:
        return "late"
    coded, y, weights = training.coded, training.target, training.weights
    every, pairs = np.arange(len(y)), training.folds.pairs
    train, test = pairs[fold] if fold < len(pairs) else (every, every[:0])
    train, test = train[weights[train] > 0], test[weights[test] > 0]
    rng = np.random.default_rng([training.seed, fold])
    if spec.max_rows and len(train) > spec.max_rows:
        train = np.sort(rng.choice(train, spec.max_rows, replace=False))
    if len(train) < 2 or not np.ptp(y[train]):
        return None
    model = clone(spec.model)
    if "random_state" in model.get_params(deep=False):
        model.set_params(random_state=int(rng.integers(2**31)))
    if spec.spreading and training.unlabelled:
        return training.unlabelled.fit(spec, model, coded, y, weights, train)
    if not isinstance(model, EarlyStoppingModel):
        rows = slice(None) if len(train) == len(every) else train
        return model.fit(coded[rows], y[rows], weights[rows])
    if y.dtype.kind == "i":
        test = test[np.isin(y[test], y[train])]
    rows = np.concatenate([train, test])
    validation = Validation(np.arange(len(rows)) >= len(train), training.deadline)
    rounds = rounds or (None if len(test) else _ROUNDS_WITHOUT_VALIDATION)
    return model.fit_rounds(coded[rows], y[rows], weights[rows], validation, rounds)
