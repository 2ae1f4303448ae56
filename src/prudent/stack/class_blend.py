"""Members and their pool: from coded rows to class probabilities."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Annotated, Any

import numpy as np
from scipy.special import entr

from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Shape
from prudent.runtime.parallel import run_tasks
from prudent.stack.defaults import Recipe, Role
from prudent.stack.members import Ask, Member, TrainingSet, cross_fit
from prudent.stack.pool import Pool


@dataclass(frozen=True)
class ClassBlend:
    """`lone` marks classes of a single row, which keep their base rate: nothing could test more."""

    members: dict[str, Member]
    pool: Pool
    lone: Annotated[Bools, Shape("classes")]

    def __post_init__(self) -> None:
        if (len(self.members), len(self.lone)) != (len(self.pool.weights), len(self.pool.bias)):
            raise ValueError(
                "the pool must have a weight for each member and a bias for each class"
            )

    def probabilities(self, coded: Coded) -> Floats:
        said = np.ones((len(self.members), len(coded), len(self.lone)))
        for place, member in enumerate(self.members.values()):
            said[place] = member.says(self._ask, coded)
        return _with_lone(self.pool(said), self.pool.base_rate, self.lone)

    def doubt(self, coded: Coded) -> Floats:
        """The mutual information between the label and which model, and which weights, hold."""
        voices = [
            (weight / len(member.models), model)
            for weight, member in zip(self.pool.weights, self.members.values(), strict=True)
            for model in member.models
        ]
        if not voices:
            return np.zeros(len(coded))
        total = sum(share for share, _ in voices)
        mixed, within = np.zeros((len(coded), len(self.lone))), np.zeros(len(coded))
        for share, model in voices:
            said = self._ask(model, "mean", coded)
            mixed += share / total * said
            within += share / total * (entr(said).sum(axis=1) - model.doubt(coded))
        return np.maximum(entr(mixed).sum(axis=1) - within, 0)

    @property
    def _ask(self) -> Ask:
        return partial(_ask, self.pool.base_rate)


def learn_classes(
    recipes: dict[str, Recipe], lesson: TrainingSet
) -> tuple[ClassBlend, Floats, dict[str, Floats]]:
    """The blend; its cross-fitted probabilities for the held rows; and each member's."""
    y, held = lesson.target, lesson.folds.held
    lone = np.bincount(y) == 1
    base_rate = _smoothed_rate(y, lesson.weights, len(lone))
    taught = replace(lesson, weights=lesson.weights * ~lone[y])
    members, said = cross_fit(recipes, taught, partial(_ask, base_rate))
    stacked = np.reshape(list(said.values()), (len(said), len(held), len(lone)))
    y, weights = y[held], taught.weights[held]

    def pool_of(rows: Any) -> Pool:
        return Pool.learn(stacked[:, rows], y[rows], weights[rows], base_rate)

    parts = lesson.folds.parts
    tasks = [partial(pool_of, rows) for rows in [slice(None), *(train for train, _ in parts)]]
    pool, *pools = run_tasks(tasks, lesson.n_jobs)
    crossed = np.empty(stacked.shape[1:])
    for each, (_, test) in zip(pools, parts, strict=True):
        crossed[test] = each(stacked[:, test])
    heard = pool.weights > 0
    kept, pool = dict(compress(members.items(), heard)), replace(pool, weights=pool.weights[heard])
    return ClassBlend(kept, pool, lone), _with_lone(crossed, base_rate, lone), said


def guessed_classes(blend: ClassBlend, lesson: TrainingSet) -> Floats:
    """For each held row, the classes' shares among the rows that its fold trained on."""
    guess = np.empty((len(lesson.folds.held), len(blend.lone)))
    for train, test in lesson.folds.pairs:
        rate = _smoothed_rate(lesson.target[train], lesson.weights[train], len(blend.lone))
        guess[np.searchsorted(lesson.folds.held, test)] = rate
    return _with_lone(guess, blend.pool.base_rate, blend.lone)


def _smoothed_rate(y: Any, weights: Floats, classes: int) -> Floats:
    counts = np.bincount(y, weights, classes) + 0.5
    return counts / counts.sum()


def _ask(base_rate: Floats, model: Any, role: Role, coded: Coded) -> Floats:
    """Probabilities of all the classes; one that the model never saw gets its base rate."""
    said = np.tile(base_rate, (len(coded), 1))
    if model is not None:
        said[:, model.classes_] = model.predict_proba(coded) * base_rate[model.classes_].sum()
    return said


def _with_lone(probabilities: Floats, base_rate: Floats, lone: Bools) -> Floats:
    if not lone.any():
        return probabilities
    rest = probabilities[:, ~lone]
    probabilities[:, ~lone] = rest * base_rate[~lone].sum() / rest.sum(axis=1, keepdims=True)
    probabilities[:, lone] = base_rate[lone]
    return probabilities
