"""Stacked classifiers: from coded rows to class probabilities."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from scipy.special import entr

from prudent.blend.defaults import Role, Specs
from prudent.blend.folds import cross_fit
from prudent.blend.long_boosting import with_long_boosting
from prudent.blend.members import Member, TrainingSet
from prudent.blend.pool import WEIGHT_SD, LogPool
from prudent.blend.repeats import SeenRows, learn_repeats
from prudent.features.coded import Coded
from prudent.numerics.arrays import Bools, Floats, Ints, Shape


@dataclass(frozen=True)
class ClassBlend:
    """A logarithmic pool of classifiers. `singletons`, classes of one row, keep their base rate.

    A row that was `seen` in training is answered by the blend `for_repeats`.
    """

    members: dict[str, Member]
    pool: LogPool
    singletons: Annotated[Bools, Shape("classes")]
    seen: SeenRows | None = None
    for_repeats: "ClassBlend | None" = None

    def __post_init__(self) -> None:
        pool = self.pool
        if len(self.members) != len(pool.weights) or len(self.singletons) != len(pool.bias):
            raise ValueError("the pool needs a weight for each member and a bias for each class")

    def probabilities(self, coded: Coded) -> Floats:
        stacked = np.ones((len(self.members), len(coded), len(self.singletons)))
        for place, member in enumerate(self.members.values()):
            stacked[place] = member.predict(partial(_predict, self.pool.base_rate), coded)
        found = _with_singletons(self.pool(stacked), self.pool.base_rate, self.singletons)
        if self.seen and self.for_repeats:
            repeats = self.seen.matches(coded)
            if repeats.any():
                found[repeats] = self.for_repeats.probabilities(coded[repeats])
        return found

    def doubt(self, coded: Coded) -> Floats:
        """The mutual information between the label and the model with its parameters (BALD)."""
        mixed, within = np.zeros((len(coded), len(self.singletons))), np.zeros(len(coded))
        for weight, member in zip(self.pool.weights, self.members.values(), strict=True):
            share = weight / self.pool.weights.sum() / len(member.models)
            for model in member.models:
                probabilities = _predict(self.pool.base_rate, model, "mean", coded)
                mixed += share * probabilities
                within += share * (entr(probabilities).sum(axis=1) - model.doubt(coded))
        return np.maximum(entr(mixed).sum(axis=1) - within, 0)


def learn_classes(
    specs: Specs, training: TrainingSet, weight_sd: float = WEIGHT_SD
) -> tuple[ClassBlend, Floats, dict[str, Floats]]:
    """The blend; its cross-fitted probabilities for the held-out rows; and each member's."""
    y, folds, held = training.target, training.folds, training.folds.held
    singletons = np.bincount(y) == 1
    base_rate = _smoothed_rate(y, training.weights, len(singletons))
    counted = training.counting(lambda codes: ~singletons[codes])
    candidates = with_long_boosting(specs, counted, partial(_predict, base_rate))
    predictions = candidates.outputs
    shape = len(predictions), len(held), len(singletons)
    stacked = np.reshape(list(predictions.values()), shape)
    y, weights = y[held], counted.weights[held]

    def learn_pool(rows: Ints) -> LogPool:
        pool = LogPool.learn(stacked[:, rows], y[rows], weights[rows], base_rate, weight_sd)
        # The bias of one period is that period's luck, which the refitted members have seen.
        one_period = folds.forward and len(folds.pairs) == 1
        return replace(pool, bias=0 * pool.bias) if one_period else pool

    pool, pooled = cross_fit(
        learn_pool, lambda pool, rows: pool(stacked[:, rows]), folds.blending, training.n_jobs
    )
    kept = pool.weights > 0
    pool = replace(pool, weights=pool.weights[kept])
    members = candidates.refitted(kept)
    repeats = learn_repeats(specs, training, lambda rows: learn_classes(specs, rows, weight_sd)[0])
    blend = ClassBlend(members, pool, singletons, *repeats)
    return blend, _with_singletons(pooled, base_rate, singletons), predictions


def baseline_probabilities(blend: ClassBlend, training: TrainingSet) -> Floats:
    """For each held-out row, the classes' shares among the rows that its fold trained on."""
    held, classes = training.folds.held, len(blend.singletons)
    rates = np.empty((len(held), classes))
    for train, test in training.folds.pairs:
        rate = _smoothed_rate(training.target[train], training.weights[train], classes)
        rates[np.searchsorted(held, test)] = rate
    return _with_singletons(rates, blend.pool.base_rate, blend.singletons)


def _smoothed_rate(y: Ints, weights: Floats, classes: int) -> Floats:
    """The classes' shares under Jeffreys' prior."""
    counts = np.bincount(y, weights, classes) + 0.5
    return counts / counts.sum()


def _predict(base_rate: Floats, model: Any, role: Role, coded: Coded) -> Floats:
    """Probabilities of all the classes; one that the model never saw gets its base rate."""
    result = np.tile(base_rate, (len(coded), 1))
    if model is not None:
        result[:, model.classes_] = model.predict_proba(coded) * base_rate[model.classes_].sum()
    return result


def _with_singletons(probabilities: Floats, base_rate: Floats, singletons: Bools) -> Floats:
    if singletons.any():
        rest, share = probabilities[:, ~singletons], base_rate[~singletons].sum()
        probabilities[:, ~singletons] = rest * share / rest.sum(axis=1, keepdims=True)
        probabilities[:, singletons] = base_rate[singletons]
    return probabilities
