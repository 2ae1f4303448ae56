"""From a log to one distribution for each action: the S-learner's, moved to the stacked effects."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from prudent.blend.class_blend import ClassBlend
from prudent.blend.members import TrainingSet
from prudent.blend.summary import CrossFitted
from prudent.distributions import Categorical, Distribution
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Labels, Shape
from prudent.outcomes import Number, Outcome
from prudent.reductions.actions.contrasts import Contrast, contrast_members, learn_contrast
from prudent.reductions.actions.folds import among_held
from prudent.reductions.actions.misfit import misfit
from prudent.reductions.actions.moments import moments_of, observed_moments, with_moments
from prudent.reductions.actions.outcomes import learn_outcomes, with_action
from prudent.reductions.actions.propensities import Assignment, Propensities, learn_propensities
from prudent.reductions.hurdle import AmountBlend

_MAX_REWEIGHTING = 20.0  # so that no row with a tiny stated propensity dominates the fit
_LEAST_RESIDUAL = 0.01  # of the action, as the pseudo-outcome divides by it
_MAX_FLEXIBLE_CONTRASTS = 8  # beyond this many, each has only its first member, to bound the time


@dataclass(frozen=True)
class ActionBlend:
    """All that is learnt from a log. The first action is the reference.

    Attributes
    ----------
    outcomes : the S-learner
    contrasts : for each other action, one for each moment but the first class's chance
    narrowing : for each action, the share of the S-learner's errors that the effects leave
    """

    propensities: Propensities
    outcomes: AmountBlend | ClassBlend
    contrasts: list[list[Contrast]]
    narrowing: Annotated[Floats, Shape("actions")]

    def __post_init__(self) -> None:
        blend = self.outcomes
        count = len(blend.singletons) - 1 if isinstance(blend, ClassBlend) else len(blend.atoms) + 1
        if len(self.narrowing) != len(self.propensities.cutoffs) or [
            len(each) for each in self.contrasts
        ] != [count] * (len(self.narrowing) - 1):
            raise ValueError("each action but the first needs an effect on each moment")

    def beliefs(self, coded: Coded, chances: Floats, labels: Labels | None) -> list[Distribution]:
        """One for each action, given the propensities of these rows."""
        blend, actions = self.outcomes, len(self.narrowing)
        inputs = (with_action(coded, code, actions) for code in range(actions))
        beliefs = [
            Categorical(blend.probabilities(each), labels)
            if isinstance(blend, ClassBlend)
            else blend.belief(each)
            for each in inputs
        ]
        moments = np.array([moments_of(belief) for belief in beliefs])
        scales, effects = _scales(moments, chances, beliefs[0]), np.zeros(moments.shape)
        for code, contrasts in enumerate(self.contrasts, 1):
            for at, contrast in enumerate(contrasts, int(labels is not None)):
                first = moments[code, :, at] - moments[0, :, at]
                effects[code, :, at] = contrast(coded, first, scales[:, at])
        wanted = _wanted(moments, effects, chances, classes=labels is not None)
        return list(map(with_moments, beliefs, wanted, self.narrowing))


def learn_actions(
    members: Any, training: TrainingSet, taken: Ints, given: Floats | None, outcome: Outcome
) -> tuple[ActionBlend, list[Distribution], Assignment, CrossFitted]:
    """The blend; then each action's beliefs, the assignment and the scores of the held-out rows."""
    held, classes = training.folds.held, not isinstance(outcome, Number)
    quarter = training.with_half_the_time().with_half_the_time()
    propensities, chances = learn_propensities(members, replace(quarter, target=taken))
    if given is not None:
        # Under these weights the learnt chances are exactly right, whatever really chose.
        ratios = np.minimum(chances[np.arange(len(taken)), taken] / given, _MAX_REWEIGHTING)
        training = replace(training, weights=training.weights * ratios / ratios.mean())
    outcomes, beliefs, found = learn_outcomes(
        members, training.with_half_the_time(), taken, outcome
    )
    log = Assignment(
        taken[held], chances[held], propensities.cutoffs, None if given is None else given[held]
    )
    moments = np.array([moments_of(belief) for belief in beliefs])
    observed = _observed(training.target[held], outcomes, beliefs[0])
    own = log.taken, np.arange(len(held))
    errors, scales = observed - moments[own], _scales(moments, log.chances, beliefs[0])
    nested = replace(
        training,
        coded=training.coded[held],
        weights=training.weights[held],
        folds=among_held(training.folds),
    )
    missed = np.zeros(errors.shape)
    missed[:, int(classes) :] = misfit(nested, errors[:, int(classes) :])
    log, left = replace(log, misfit=missed), errors - missed
    contrasts, effects = _learn_contrasts(members, nested, log, moments, left, scales, classes)
    wanted = _wanted(moments, effects, log.chances, classes)
    before, after = (
        np.bincount(log.taken, nested.weights * np.abs(each[:, -1]), len(beliefs)) + 1e-300
        for each in (errors, observed - wanted[own])
    )
    blend = ActionBlend(propensities, outcomes, contrasts, np.minimum(after / before, 1))
    return blend, list(map(with_moments, beliefs, wanted, blend.narrowing)), log, found


def _learn_contrasts(
    members: Any,
    training: TrainingSet,
    log: Assignment,
    moments: Floats,
    errors: Floats,
    scales: Floats,
    classes: bool,
) -> tuple[list[list[Contrast]], Floats]:
    """Each action against the reference, on the rows that got one of the two."""
    contrasts: list[list[Contrast]] = []
    effects, columns = np.zeros(moments.shape), range(classes, moments.shape[2])
    flexible = (len(moments) - 1) * len(columns) <= _MAX_FLEXIBLE_CONTRASTS
    for code in range(1, len(moments)):
        pair = np.isin(log.taken, [0, code])
        chance = log.chances[:, code] / log.chances[:, [0, code]].sum(axis=1)
        residual = (log.taken == code) - np.clip(chance, _LEAST_RESIDUAL, 1 - _LEAST_RESIDUAL)
        weights = training.weights * pair * residual**2
        specs = contrast_members(members, training.coded, int(pair.sum()))
        specs = specs if flexible else dict([next(iter(specs.items()))])
        contrasts.append([])
        for at in columns:
            first = moments[code, :, at] - moments[0, :, at]
            pseudo = replace(training, target=first + errors[:, at] / residual, weights=weights)
            contrast, effects[code, :, at] = learn_contrast(specs, pseudo, first, scales[:, at])
            contrasts[-1].append(contrast)
    return contrasts, effects


def _observed(y: Any, blend: AmountBlend | ClassBlend, belief: Any) -> Floats:
    """The observed moments of class codes or numbers, with the blend's outliers clipped."""
    if isinstance(blend, ClassBlend):
        return observed_moments(belief, belief.labels[y])
    kept = y[~np.isin(y, blend.outliers(y))]
    return observed_moments(belief, np.clip(y, kept.min(), kept.max()))


def _scales(moments: Floats, chances: Floats, belief: Distribution) -> Floats:
    """What an effect is in proportion to, if it is constant on the logit or the log scale."""
    level = np.einsum("ra,arm->rm", chances, moments)
    scales = level * (1 - level)
    if not isinstance(belief, Categorical):
        scales[:, -1] = level[:, -1] * np.isfinite(getattr(belief, "lower", 0))
    return scales


def _wanted(moments: Floats, effects: Floats, chances: Floats, classes: bool) -> Floats:
    """Moments (actions, rows, moments) with these effects, and the same mean under the log.

    So the action that such rows usually got keeps its prediction, and the others move.
    """
    if classes:
        effects[:, :, 0] = -effects[:, :, 1:].sum(axis=2)
    return effects + np.einsum("ra,arm->rm", chances, moments - effects)
