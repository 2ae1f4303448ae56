"""The first level of stacking: members fitted fold by fold, and their out-of-fold predictions."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent.blend.defaults import MemberSpec, Role, Specs
from prudent.blend.folds import Folds, in_row_order
from prudent.blend.monotone import Ways
from prudent.blend.self_training import Unlabelled, students
from prudent.blend.unsampled import Unsampled
from prudent.features.coded import Coded
from prudent.models.base import Model, RegressorModel
from prudent.models.early_stopping import EarlyStoppingModel, Validation, best_rounds
from prudent.models.trees.boosting import Boosting
from prudent.models.trees.forest import Forest
from prudent.numerics.arrays import Bools, Floats
from prudent.runtime.parallel import run_tasks

Predict: TypeAlias = Callable[[Model | None, Role, Coded], Floats]
"""A model's predictions for some rows, shaped (rows, k). For None, the baseline's."""
Fits: TypeAlias = dict[str, list[Any]]

_LATE = False  # In place of a fit that the time limit left out.
_REFITS = 3  # Of a forest or a network, whose fits differ enough that their average is better.
_MORE_ROUNDS = 1.2  # All the rows support more rounds than a fold's four fifths.
_MAX_ROWS_FOR_SEVERAL = 2000  # Beyond this several fits gain little, and take long to predict.
_ROUNDS_WITHOUT_VALIDATION = 10  # With no rows to stop on, only a few can be justified.


@dataclass(frozen=True)
class Member:
    """One kind of model: the average of some fits to all the rows, or of the folds' fits."""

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
    effort: str = "default"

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


@dataclass(frozen=True)
class Candidates:
    """The members that were fitted to every fold in time.

    Attributes
    ----------
    fits : each one's model of each fold
    outputs : its out-of-fold predictions (held-out rows, k)
    finished : members that need no refit
    """

    specs: Specs
    training: TrainingSet
    label: str | None
    fits: Fits
    outputs: dict[str, Floats]
    finished: dict[str, Member] = field(default_factory=dict)

    def role(self, name: str) -> Role:
        return self.finished[name].role if name in self.finished else self.specs[name].role

    def refitted(self, kept: Bools | None = None) -> dict[str, Member]:
        """The members that are `kept`, by default all, with the models that predict new rows."""
        names = list(self.outputs if kept is None else compress(self.outputs, kept))
        fits = {name: self.fits[name] for name in names if name not in self.finished}
        final = _final_models(self.specs, self.training, fits, self.label)
        members = {name: Member(models, self.role(name)) for name, models in final.items()}
        return {name: (members | self.finished)[name] for name in names}


def cross_validate(
    specs: Specs, training: TrainingSet, predict: Predict, label: str | None = "Fitting members"
) -> Candidates:
    """Fit each member to each fold. A refit to all the rows can wait until it has a weight."""
    pairs, first = training.folds.pairs, next(iter(specs))
    specs = specs | students(specs) if training.unlabelled else specs
    tasks = {
        name: [
            partial(_fit, spec, training, fold, needed=name == first) for fold in range(len(pairs))
        ]
        for name, spec in specs.items()
    }
    fits = {name: own for name, own in _run(tasks, training, label).items() if _LATE not in own}
    # No fold may have had two different targets where all the rows together do.
    unfitted = {name: own for name, own in fits.items() if all(fit is None for fit in own)}
    final = _final_models(specs, training, unfitted, None)
    finished = {name: Member(each, specs[name].role) for name, each in final.items() if each}
    fits = {name: own for name, own in fits.items() if name in finished or name not in unfitted}
    predictions = [
        partial(predict, _stopped_by_others(fit, own), specs[name].role, training.coded[test])
        for name, own in fits.items()
        for fit, (_, test) in zip(own, pairs, strict=True)
    ]
    results = iter(run_tasks(predictions, training.n_jobs))
    outputs = {name: in_row_order([next(results) for _ in pairs], pairs) for name in fits}
    return Candidates(specs, training, label, fits, outputs, finished)


def fit_members(
    specs: Specs, training: TrainingSet, predict: Predict, label: str | None = "Fitting members"
) -> tuple[dict[str, Member], dict[str, Floats]]:
    """The members that finished in time, and their out-of-fold predictions (held-out rows, k)."""
    candidates = cross_validate(specs, training, predict, label)
    return candidates.refitted(), candidates.outputs


def _run(tasks: dict[str, list[Any]], training: TrainingSet, label: str | None) -> Fits:
    flat = [task for own in tasks.values() for task in own]
    results = iter(run_tasks(flat, training.n_jobs, label=label if flat else None, portable=True))
    return {name: [next(results) for _ in own] for name, own in tasks.items()}


def _stops_early(spec: MemberSpec) -> bool:
    return isinstance(spec.model, EarlyStoppingModel)


def _refits(spec: MemberSpec, training: TrainingSet) -> int:
    """How many fits to all the rows will predict new ones. With none, the folds' fits will."""
    several = 1 if len(training.weights) > _MAX_ROWS_FOR_SEVERAL else _REFITS
    if isinstance(spec.model, Forest):
        return several
    if training.folds.forward or not _stops_early(spec):
        return 1
    # A classifier that runs a few rounds too long is overconfident, so its watched fits are safer.
    if not isinstance(spec.model, RegressorModel) or len(training.folds.pairs) == 1:
        return 0
    return 1 if isinstance(spec.model, Boosting) else several


def _stopped_by_others(model: Model | None, fits: list[Any]) -> Model | None:
    """A fold's model, at the round that the other folds prefer. Its own would flatter its score."""
    others = [each for each in fits if each is not None and each is not model]
    if not (isinstance(model, EarlyStoppingModel) and others):
        return model
    stopped = copy.copy(model)
    stopped.stop_at(best_rounds(others))
    return stopped


def _final_models(specs: Specs, training: TrainingSet, fits: Fits, label: str | None) -> Fits:
    """The models that will predict new rows. Those that stop early take the folds' round."""
    folds, forward = len(training.folds.pairs), training.folds.forward
    final, tasks = {}, {}
    for name, own in fits.items():
        spec, in_folds = specs[name], [fit for fit in own if fit is not None]
        # The folds' fits can stand in for a late one, unless they lack the recent rows.
        refit = partial(_fit, spec, training, needed=forward)
        if not _stops_early(spec):
            final[name] = in_folds[-1:]
            if name == next(iter(specs)) or spec.in_folds:
                refit = partial(refit, needed=True)
        elif in_folds:
            final[name], rounds = in_folds, best_rounds(in_folds)
            for fit in in_folds:
                fit.stop_at(rounds)
            refit = partial(refit, rounds=rounds if forward else math.ceil(_MORE_ROUNDS * rounds))
        else:
            continue
        tasks[name] = [partial(refit, folds + each) for each in range(_refits(spec, training))]
    refits = _run(tasks, training, label and "Fitting to all rows")
    in_time = forward or time.time() <= training.deadline
    for name, own in refits.items():
        # A fit that the time limit cut short is worse than the folds'.
        if in_time or not _stops_early(specs[name]):
            final[name] = [fit for fit in own if isinstance(fit, Model)] or final[name]
    return final


def _fit(
    spec: MemberSpec, training: TrainingSet, fold: int, *, needed: bool, rounds: int | None = None
) -> Any:
    """One fold's model, or past the last fold that of all rows; None if nothing can be learnt."""
    if not needed and time.time() > training.deadline:
        return _LATE
    coded, y, weights = training.coded, training.target, training.weights
    every, pairs = np.arange(len(y)), training.folds.pairs
    train, test = pairs[fold] if fold < len(pairs) else (every, every[:0])
    train, test = train[weights[train] > 0], test[weights[test] > 0]
    rng = np.random.default_rng([training.seed, fold])
    if spec.max_rows and len(train) > spec.max_rows:
        train = np.sort(rng.choice(train, spec.max_rows, replace=False))
    if len(train) < 2 or not np.ptp(y[train]):
        return None
    model = clone(spec.in_folds if spec.in_folds and fold < len(pairs) else spec.model)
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
    limit = rounds or (None if len(test) else _ROUNDS_WITHOUT_VALIDATION)
    model.fit_rounds(coded[rows], y[rows], weights[rows], validation, limit)
    if rounds:
        model.stop_at(rounds)
    return model
