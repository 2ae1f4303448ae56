"""The S-learner: the blend of the outcome, with the action as one more column."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, baseline_probabilities, learn_classes
from prudent.blend.members import TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.distributions import Categorical, Distribution
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints
from prudent.outcomes import Number, Outcome
from prudent.reductions.actions.folds import repeated
from prudent.reductions.hurdle import AmountBlend, learn_amounts
from prudent.validation.scores import log_score


def with_action(coded: Coded, codes: Ints | int, actions: int) -> Coded:
    levels = tuple(map(str, range(actions)))
    return coded.with_column("action", np.broadcast_to(codes, len(coded)), levels)


def learn_outcomes(
    members: Any, training: TrainingSet, taken: Ints, outcome: Outcome
) -> tuple[AmountBlend | ClassBlend, list[Distribution], CrossFitted]:
    """The blend; each action's beliefs for the held-out rows; and what the blend found of them.

    Each row is entered once for each action. Only the copy with the action taken has any weight,
    so the others are predicted out of fold, but not learnt from.
    """
    rows, held, actions = len(taken), training.folds.held, int(taken.max()) + 1
    codes, every = np.repeat(np.arange(actions), rows), np.tile(np.arange(rows), actions)
    real, y = codes == taken[every], training.target
    typical = np.sort(y)[rows // 2] if isinstance(outcome, Number) else np.bincount(y).argmax()
    copies = replace(
        training,
        coded=with_action(training.coded[every], codes, actions),
        target=np.where(real, y[every], typical),
        weights=training.weights[every] * real,
        folds=repeated(training.folds, rows, actions),
    )
    blend: AmountBlend | ClassBlend
    if isinstance(outcome, Number):
        blend, found = learn_amounts(members, copies, outcome)
    else:
        blend, found = _learn_classes(members, copies, rows, outcome)
    beliefs = [found.belief[code * len(held) : (code + 1) * len(held)] for code in range(actions)]
    happened = y[held] if outcome.labels is None else outcome.labels[y[held]]
    guess = found.guess[: len(held)]
    return blend, beliefs, replace(found, guess=guess, score=partial(outcome.loss, y=happened))


def _learn_classes(
    members: Any, copies: TrainingSet, rows: int, outcome: Any
) -> tuple[ClassBlend, CrossFitted]:
    specs = choose_members(members, copies.coded, rows, len(outcome.labels))
    blend, chances, alone = learn_classes(specs, copies)
    held = copies.folds.held
    happened = outcome.labels[copies.target[held]]

    def labelled(probabilities: Floats) -> Categorical:
        return Categorical(probabilities, outcome.labels)

    def score(belief: Distribution) -> Floats:
        return np.minimum(log_score(belief, happened), -np.log(1e-15))

    scores = {
        name: float(np.average(score(labelled(each)), weights=copies.weights[held]))
        for name, each in alone.items()
    }
    guess = labelled(baseline_probabilities(blend, copies))
    return blend, CrossFitted(labelled(chances), guess, score, scores, list(specs))
