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
from prudent.stack.pool import LogPool


@dataclass(frozen=True)
class ClassBlend:
    """A logarithmic pool of classifiers. `singletons`, the one-row classes, keep their base rate."""

    members: dict[str, Member]
    pool: LogPool
    singletons: Annotated[Bools, Shape("classes")]

    def __post_init__(self) -> None:
        if (len(self.members), len(self.singletons)) != (
            len(self.pool.weights),
            len(self.pool.bias),
        ):
            raise ValueError(
                "the pool must have a weight for each member and a bias for each class"
            )

    def probabilities(self, coded: Coded) -> Floats:
        said = np.ones((len(self.members), len(coded), len(self.singletons)))
        for place, member in enumerate(self.members.values()):
            said[place] = member.predict(self._ask, coded)
        return _with_singletons(self.pool(said), self.pool.base_rate, self.singletons)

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
        mixed, within = np.zeros((len(coded), len(self.singletons))), np.zeros(len(coded))
        for share, model in voices:
            said = self._ask(model, "mean", coded)
            mixed += share / total * said
            within += share / total * (entr(said).sum(axis=1) - model.doubt(coded))
        return np.maximum(entr(mixed).sum(axis=1) - within, 0)

    @property
    def _ask(self) -> Ask:
        return partial(_ask, self.pool.base_rate)


def learn_classes(
    recipes: dict[str, Recipe], training: TrainingSet
) -> tuple[ClassBlend, Floats, dict[str, Floats]]:
    """The blend; its cross-fitted probabilities for the held rows; and each member's."""
    y, held = training.target, training.folds.held
    singletons = np.bincount(y) == 1
    base_rate = _smoothed_rate(y, training.weights, len(singletons))
    taught = replace(training, weights=training.weights * ~singletons[y])
    members, said = cross_fit(recipes, taught, partial(_ask, base_rate))
    stacked = np.reshape(list(said.values()), (len(said), len(held), len(singletons)))
    y, weights = y[held], taught.weights[held]

    def pool_of(rows: Any) -> LogPool:
        return LogPool.learn(stacked[:, rows], y[rows], weights[rows], base_rate)

    parts = training.folds.parts
    tasks = [partial(pool_of, rows) for rows in [slice(None), *(train for train, _ in parts)]]
    pool, *pools = run_tasks(tasks, training.n_jobs)
    crossed = np.empty(stacked.shape[1:])
    for each, (_, test) in zip(pools, parts, strict=True):
        crossed[test] = each(stacked[:, test])
    heard = pool.weights > 0
    kept, pool = dict(compress(members.items(), heard)), replace(pool, weights=pool.weights[heard])
    return (
        ClassBlend(kept, pool, singletons),
        _with_singletons(crossed, base_rate, singletons),
        said,
    )


def guessed_classes(blend: ClassBlend, training: TrainingSet) -> Floats:
    """For each held row, the classes' shares among the rows that its fold trained on."""
    guess = np.empty((len(training.folds.held), len(blend.singletons)))
    for train, test in training.folds.pairs:
        rate = _smoothed_rate(
            training.target[train], training.weights[train], len(blend.singletons)
        )
        guess[np.searchsorted(training.folds.held, test)] = rate
    return _with_singletons(guess, blend.pool.base_rate, blend.singletons)


def _smoothed_rate(y: Any, weights: Floats, classes: int) -> Floats:
    counts = np.bincount(y, weights, classes) + 0.5
    return counts / counts.sum()


def _ask(base_rate: Floats, model: Any, role: Role, coded: Coded) -> Floats:
    """Probabilities of all the classes; one that the model never saw gets its base rate."""
    said = np.tile(base_rate, (len(coded), 1))
    if model is not None:
        said[:, model.classes_] = model.predict_proba(coded) * base_rate[model.classes_].sum()
    return said


def _with_singletons(probabilities: Floats, base_rate: Floats, singletons: Bools) -> Floats:
    if not singletons.any():
        return probabilities
    rest = probabilities[:, ~singletons]
    probabilities[:, ~singletons] = (
        rest * base_rate[~singletons].sum() / rest.sum(axis=1, keepdims=True)
    )
    probabilities[:, singletons] = base_rate[singletons]
    return probabilities
