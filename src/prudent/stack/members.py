"""Fits members fold by fold, and keeps what each said of the rows that it had not seen."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from prudent.features.coded import Coded
from prudent.models.base import Model
from prudent.models.early_stopping import EarlyStoppingModel, Validation, best_rounds
from prudent.models.trees.forest import Forest
from prudent.numerics.arrays import Floats, Ints
from prudent.runtime.parallel import run_tasks
from prudent.stack.defaults import Recipe, Role
from prudent.stack.folds import Folds

Ask: TypeAlias = Callable[[Model | None, Role, Coded], Floats]
"""What a model predict of some rows, shaped (rows, k). For None, what a guess would say."""

# Beyond this a bag of forests would make a model file too large.
_MOST_ROWS_FOR_FIVE_FORESTS = 5000


@dataclass(frozen=True)
class Member:
    """One kind of model: a single fit on all the rows, or the folds' fits as a bag."""

    models: list[Model]
    role: Role

    def __post_init__(self) -> None:
        if not self.models:
            raise ValueError("a member needs a model")

    def predict(self, ask: Ask, coded: Coded) -> Floats:
        total = ask(self.models[0], self.role, coded)
        for model in self.models[1:]:
            total += ask(model, self.role, coded)
        return total / len(self.models)


@dataclass(frozen=True)
class TrainingSet:
    """What the members learn from. A row without weight is predicted, but teaches nothing."""

    coded: Coded
    target: Any
    weights: Floats
    folds: Folds
    seed: int
    n_jobs: int | None
    deadline: float = np.inf

    def halved(self) -> "TrainingSet":
        """With half of the time that is left, for the first of two fits."""
        return replace(self, deadline=(time.time() + self.deadline) / 2)


def cross_fit(
    recipes: dict[str, Recipe],
    training: TrainingSet,
    ask: Ask,
    label: str | None = "Fitting members",
) -> tuple[dict[str, Member], dict[str, Floats]]:
    """The members that finished in time, and what each said (held rows, k) out of fold."""
    pairs, first = training.folds.pairs, next(iter(recipes))
    tasks = [
        partial(_fit, recipe, training, fold, needed=name == first)
        for name, recipe in recipes.items()
        for fold in range(len(pairs) + _fitted_with_folds(recipe, training))
    ]
    results = iter(run_tasks(tasks, training.n_jobs, label=label, portable=True))
    members, folded = {}, {}
    for name, recipe in recipes.items():
        fits = [next(results) for _ in range(len(pairs) + _fitted_with_folds(recipe, training))]
        if "late" not in fits and (kept := _settle(recipe, training, fits)):
            members[name], folded[name] = Member(kept, recipe.role), fits[: len(pairs)]
    questions = [
        partial(ask, model, members[name].role, training.coded[test])
        for name, fits in folded.items()
        for model, (_, test) in zip(fits, pairs, strict=True)
    ]
    answers = iter(run_tasks(questions, training.n_jobs))
    order = np.argsort(np.concatenate([test for _, test in pairs]))
    said = {name: np.concatenate([next(answers) for _ in pairs])[order] for name in members}
    return members, said


def _is_bagged(recipe: Recipe, training: TrainingSet) -> bool:
    """Averaging the folds' noisy fits beats one more fit, unless they lack the latest rows."""
    if isinstance(recipe.model, Forest) and len(training.weights) > _MOST_ROWS_FOR_FIVE_FORESTS:
        return False
    return isinstance(recipe.model, Forest | EarlyStoppingModel) and not training.folds.forward


def _fitted_with_folds(recipe: Recipe, training: TrainingSet) -> bool:
    """Whether a fit on all the rows is wanted that need not wait for the folds' verdict."""
    return not (_is_bagged(recipe, training) or isinstance(recipe.model, EarlyStoppingModel))


def _settle(recipe: Recipe, training: TrainingSet, fits: list[Any]) -> list[Model]:
    """The models that will predict new rows."""
    fitted = [model for model in fits if model is not None]
    if fitted and isinstance(recipe.model, EarlyStoppingModel):
        rounds = best_rounds(fitted)
        for model in fitted:
            model.stop_at(rounds)
        if training.folds.forward:
            whole = partial(_fit, recipe, training, len(fits), needed=True, rounds=rounds)
            fitted = run_tasks([whole], training.n_jobs)
            fitted[0].stop_at(rounds)
    return fitted if _is_bagged(recipe, training) else fitted[-1:]


def _fit(
    recipe: Recipe, training: TrainingSet, fold: int, *, needed: bool, rounds: int | None = None
) -> Any:
    """One fold's model, or past the last fold that of all rows; None if nothing can be learnt."""
    if not needed and time.time() > training.deadline:
        return "late"
    every, pairs = np.arange(len(training.weights)), training.folds.pairs
    train, test = pairs[fold] if fold < len(pairs) else (every, every[:0])
    rng = np.random.default_rng([training.seed, fold])
    train = _at_most(train[training.weights[train] > 0], recipe.most_rows, rng)
    if len(train) < 2 or not np.ptp(training.target[train]):
        return None
    model = clone(recipe.model)
    if "random_state" in model.get_params(deep=False):
        model.set_params(random_state=int(rng.integers(2**31)))
    if not isinstance(model, EarlyStoppingModel):
        rows = slice(None) if len(train) == len(every) else train
        return model.fit(training.coded[rows], training.target[rows], training.weights[rows])
    test = test[training.weights[test] > 0]
    if training.target.dtype.kind == "i":
        test = test[np.isin(training.target[test], training.target[train])]
    rows = np.concatenate([train, test])
    watch = Validation(np.arange(len(rows)) >= len(train), training.deadline)
    # With nothing to watch, a few rounds are all that can be justified.
    rounds = rounds or (None if len(test) else 10)
    return model.fit_rounds(
        training.coded[rows], training.target[rows], training.weights[rows], watch, rounds
    )


def _at_most(rows: Ints, count: int | None, rng: np.random.Generator) -> Ints:
    if count is None or len(rows) <= count:
        return rows
    return np.sort(rng.choice(rows, count, replace=False))
