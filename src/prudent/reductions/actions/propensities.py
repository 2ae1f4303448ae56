"""The chance of each action in a log, and where the log almost never shows one (positivity)."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from prudent.blend.choosing import choose_members, counterparts
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.defaults import MemberSpec
from prudent.blend.members import TrainingSet
from prudent.data.assignment import Assignment
from prudent.features.coded import Coded
from prudent.models.trees.boosting import BoostingClassifier
from prudent.numerics.arrays import Bools, Floats, Shape

MIN_ROWS = 10
"""An action with fewer rows than this is supported nowhere."""

_USUAL = ("linear", "splines", "gp", "softmax", "sparse")
# "Almost never" is a chance that would give the whole log this many rows, kept within limits,
_FEW_ROWS, _CHANCE_LIMITS = 30, (0.003, 0.02)
# and is at most this part of the action's own share, so that a rare random action is supported.
_OF_SHARE = 0.1
# An absence is believed once the rows would have shown this many, at the action's own share.
_EXPECTED_ROWS = 30


@dataclass(frozen=True)
class Propensities:
    """A classifier of the action. An action is unsupported where its chance is below its cutoff."""

    blend: ClassBlend
    cutoffs: Annotated[Floats, Shape("actions")]

    def __post_init__(self) -> None:
        if len(self.cutoffs) != len(self.blend.singletons):
            raise ValueError("each action needs a cutoff")

    def __call__(self, coded: Coded) -> Floats:
        return coded.by_blocks(self.blend.probabilities)


def learn_propensities(members: object, training: TrainingSet) -> tuple[Propensities, Floats]:
    """The model of `training.target`, which holds action codes, and every row's chances by it.

    A booster is always among the members, as people choose actions by thresholds and exceptions.
    """
    taken, coded, held = training.target, training.coded, training.folds.held
    counts = np.bincount(taken)
    specs = choose_members(counterparts(members), coded, len(taken), len(counts), training.effort)
    specs = {name: spec for name, spec in specs.items() if name in _USUAL}
    specs["boosting"] = MemberSpec(BoostingClassifier(6, 20, rate=0.15, most_rounds=200))
    blend, out_of_fold, _ = learn_classes(specs, training)
    chances = np.empty((len(taken), len(counts)))
    chances[held] = out_of_fold
    if len(early := np.delete(np.arange(len(taken)), held)):
        chances[early] = coded[early].by_blocks(blend.probabilities)
    cutoffs = [
        _cutoff(out_of_fold[:, code], taken[held] == code) if count >= MIN_ROWS else np.inf
        for code, count in enumerate(counts)
    ]
    return Propensities(blend, np.array(cutoffs)), chances


def fresh_assignment(
    members: object, training: TrainingSet, actions: int, given: Floats | None
) -> Assignment:
    """For a later log, whose actions may have been chosen otherwise, and may be only some."""
    taken = training.target
    present, codes = np.unique(taken, return_inverse=True)
    chances, cutoffs = np.zeros((len(taken), actions)), np.full(actions, _CHANCE_LIMITS[0])
    chances[:, present] = np.bincount(codes) / len(codes)
    if np.count_nonzero(np.bincount(codes) >= MIN_ROWS) > 1:
        model, chances[:, present] = learn_propensities(members, replace(training, target=codes))
        cutoffs[present] = model.cutoffs
    return Assignment(taken, chances, cutoffs, given)


def _cutoff(chances: Floats, taken: Bools) -> float:
    """The forecast chance below which the action was in fact almost never taken.

    A classifier stops short of 0, so its forecasts are recalibrated by isotonic regression.
    """
    from scipy.optimize import isotonic_regression

    share, order = taken.mean(), np.argsort(chances, kind="stable")
    rare = min(_OF_SHARE * share, np.clip(_FEW_ROWS / len(taken), *_CHANCE_LIMITS))
    # Tied forecasts are pooled, so that the order of the rows cannot matter.
    levels, tied, sizes = np.unique(chances[order], return_inverse=True, return_counts=True)
    rates = isotonic_regression(np.bincount(tied, taken[order]) / sizes, weights=sizes).x
    low = int((rates < rare).sum())
    if sizes[:low].sum() * share < _EXPECTED_ROWS:
        return float(rare)
    return float(np.clip(levels[low - 1 : low + 1].mean(), rare, share / 2))
