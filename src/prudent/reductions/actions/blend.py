"""From a log to one distribution for each action: the S-learner's, moved to the stacked effects.

The S-learner is any reduction of the outcome, with the action as one more column.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Annotated

import numpy as np

from prudent.blend.members import Member, TrainingSet
from prudent.blend.neighbourhood import embedded
from prudent.blend.self_training import Unlabelled
from prudent.blend.summary import CrossFitted
from prudent.data import Dataset
from prudent.data.assignment import Assignment
from prudent.data.dataset import take
from prudent.decisions.potential import under_actions
from prudent.distributions import Distribution
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Labels, Shape
from prudent.outcomes import outcome_of
from prudent.reductions.actions.contrasts import Contrast, contrast_members, learn_contrast
from prudent.reductions.actions.misfit import misfit
from prudent.reductions.actions.moments import Moments, moments_for
from prudent.reductions.actions.propensities import Propensities, learn_propensities
from prudent.reductions.base import Reduction
from prudent.reductions.labels import LabelBlend
from prudent.reductions.numbers import NumberModel
from prudent.validation.survival import follow_up

_MAX_REWEIGHTING = 20.0  # so that no row with a tiny stated propensity dominates the fit
_MIN_RESIDUAL = 0.01  # of the action, as the pseudo-outcome divides by it
_MAX_FLEXIBLE_CONTRASTS = 8  # beyond this many, each has only its first member, to bound the time


@dataclass(frozen=True)
class ActionBlend:
    """All that is learnt from a log. The first action is the reference.

    Attributes
    ----------
    outcomes : the S-learner
    contrasts : for each other action, one for each moment that the rest do not imply
    narrowing : for each action, the share of the S-learner's errors that the effects leave
    """

    propensities: Propensities
    outcomes: NumberModel | LabelBlend
    contrasts: list[list[Contrast]]
    narrowing: Annotated[Floats, Shape("actions")]

    def __post_init__(self) -> None:
        kind, actions = moments_for(self.outcomes, None), len(self.narrowing)
        expected = [kind.count - kind.implied] * (actions - 1)
        if actions != len(self.propensities.cutoffs) or list(map(len, self.contrasts)) != expected:
            raise ValueError("each action but the first needs an effect on each moment")

    @property
    def members(self) -> dict[str, Member]:
        return self.outcomes.members

    def under_each(self, coded: Coded) -> list[Coded]:
        """The S-learner's inputs under each action."""
        return _under_each(coded, len(self.narrowing))

    def beliefs(self, coded: Coded, given: Floats | None, chances: Floats) -> list[Distribution]:
        """One for each action, given the propensities of these rows."""
        kind = moments_for(self.outcomes, given)
        beliefs = [self.outcomes.belief(each, given) for each in self.under_each(coded)]
        moments = kind.of(beliefs)
        scales, effects = kind.scales(_level(moments, chances)), np.zeros(moments.shape)
        for code, contrasts in enumerate(self.contrasts, 1):
            for at, contrast in enumerate(contrasts, kind.implied):
                first = moments[code, :, at] - moments[0, :, at]
                effects[code, :, at] = contrast(coded, first, scales[:, at])
        return self.moved(kind, beliefs, moments, _wanted(kind, moments, effects, chances))

    def moved(
        self, kind: Moments, beliefs: Sequence[Distribution], moments: Floats, wanted: Floats
    ) -> list[Distribution]:
        return list(map(kind.moved, map(kind.narrowed, beliefs, self.narrowing), moments, wanted))


@dataclass(frozen=True)
class Actions(Reduction[ActionBlend]):
    """`inner` learns the outcome. The rows need their `actions`."""

    inner: Reduction[NumberModel | LabelBlend]

    def learn(self, training: TrainingSet, data: Dataset) -> tuple[ActionBlend, CrossFitted]:
        taken, stated, held = data.actions, data.propensity, training.folds.held
        assert taken is not None
        propensities, chances = learn_propensities(self.members, of_actions(training, taken))
        if stated is not None:
            # Under these weights the learnt chances are exactly right, whatever really chose.
            ratios = np.minimum(chances[np.arange(len(taken)), taken] / stated, _MAX_REWEIGHTING)
            training = replace(training, weights=training.weights * ratios / ratios.mean())
        inputs = _under_each(training.coded, chances.shape[1])
        outcomes, found = self.inner.learn(*copies(training, data, inputs, taken))
        starts = len(held) * np.arange(chances.shape[1])
        beliefs = [found.belief[start : start + len(held)] for start in starts]
        log = Assignment(taken[held], chances[held], propensities.cutoffs, take(stated, held))
        rows, own = data.take(held), (log.taken, np.arange(len(held)))
        kind = moments_for(outcomes, rows.exposure)
        moments = kind.of(beliefs)
        observed = kind.observed(under_actions(beliefs, log.taken), moments[own], rows)
        errors, nested = observed - moments[own], held_out_rows(training, rows)
        missed = np.zeros(errors.shape)
        missed[:, kind.implied :] = misfit(nested, errors[:, kind.implied :])
        log = replace(log, misfit=missed)
        contrasts, effects = self._contrasts(nested, rows, log, kind, moments, errors - missed)
        wanted = _wanted(kind, moments, effects, log.chances)
        moved = list(map(kind.moved, beliefs, moments, wanted))
        before, after = (
            np.bincount(log.taken, nested.weights * kind.misses(each, observed), len(beliefs))
            for each in (under_actions(beliefs, log.taken), under_actions(moved, log.taken))
        )
        narrowing = np.minimum((after + 1e-300) / (before + 1e-300), 1)
        blend = ActionBlend(propensities, outcomes, contrasts, narrowing)

        def of_log(each: list[Distribution], guess: Distribution, places: Ints) -> CrossFitted:
            each = blend.moved(kind, each, moments[:, places], wanted[:, places])
            belief = under_actions(each, log.taken[places])
            return replace(found, belief=belief, guess=guess, beliefs=each, assignment=log[places])

        def given_entry(places: Ints, entry: Floats) -> CrossFitted:
            assert found.given_entry
            each = [found.given_entry(start + places, entry) for start in starts]
            return of_log([one.belief for one in each], each[0].guess, places)

        whole = of_log(beliefs, found.guess[: len(held)], np.arange(len(held)))
        return blend, replace(whole, score=scorer(whole.belief, rows), given_entry=given_entry)

    def _contrasts(
        self,
        training: TrainingSet,
        rows: Dataset,
        log: Assignment,
        kind: Moments,
        moments: Floats,
        errors: Floats,
    ) -> tuple[list[list[Contrast]], Floats]:
        """Each action against the reference, on the rows that got one of the two."""
        contrasts: list[list[Contrast]] = []
        effects, columns = np.zeros(moments.shape), range(kind.implied, kind.count)
        scales = kind.scales(_level(moments, log.chances))
        cases = np.ones(len(rows)) if rows.counts is None else rows.counts
        flexible = (len(moments) - 1) * len(columns) <= _MAX_FLEXIBLE_CONTRASTS
        for code in range(1, len(moments)):
            pair = np.isin(log.taken, [0, code])
            chance = log.chances[:, code] / log.chances[:, [0, code]].sum(axis=1)
            residual = (log.taken == code) - np.clip(chance, _MIN_RESIDUAL, 1 - _MIN_RESIDUAL)
            weights = training.weights * pair * residual**2
            specs = contrast_members(self.members, training, int(pair.sum()))
            specs = specs if flexible else dict([next(iter(specs.items()))])
            contrasts.append([])
            for at in columns:
                first = moments[code, :, at] - moments[0, :, at]
                pseudo = replace(training, target=first + errors[:, at] / residual, weights=weights)
                contrast, effects[code, :, at], _ = learn_contrast(
                    specs, pseudo, first, scales[:, at], cases
                )
                contrasts[-1].append(contrast)
        return contrasts, effects


def _under_each(coded: Coded, actions: int) -> list[Coded]:
    levels = tuple(map(str, range(actions)))
    return [coded.with_column("action", np.full(len(coded), at), levels) for at in range(actions)]


def of_actions(training: TrainingSet, actions: Labels) -> TrainingSet:
    """The set from which to learn how the log's actions were chosen."""
    quarter = training.with_half_the_time().with_half_the_time()
    return replace(quarter, target=actions, unlabelled=None)


def copies(
    training: TrainingSet, data: Dataset, inputs: list[Coded], taken: Ints
) -> tuple[TrainingSet, Dataset]:
    """Each row once for each of the `inputs`. Only the copy that was `taken` has any weight.

    The others are predicted out of fold. They get an outcome that adds no event or rare value.
    """
    rows, actions, y = len(taken), len(inputs), training.target
    codes, every = np.repeat(np.arange(actions), rows), np.tile(np.arange(rows), actions)
    real, copied = codes == taken[every], replace(data, inputs=None).take(every)
    if copied.censored is not None or copied.entry is not None:
        censored = ~real if copied.censored is None else copied.censored | ~real
        target, copied = y[every], replace(copied, censored=censored)
    else:
        typical = np.bincount(y).argmax() if y.dtype.kind == "i" else np.sort(y)[rows // 2]
        target = np.where(real, y[every], typical)
    coded = reduce(Coded.above, inputs)
    repeated = replace(
        training.with_half_the_time(),
        coded=coded,
        unlabelled=training.unlabelled and _with_actions(training.unlabelled, coded, taken),
        target=target,
        weights=training.weights[every] * real,
        folds=training.folds.repeated(rows, actions),
    )
    return repeated, copied


def _with_actions(unlabelled: Unlabelled, entered: Coded, taken: Ints) -> Unlabelled:
    """Each takes the action of the nearest row of the log, so its guess is one that the log backs.

    The action is the last column of the `entered` copies. It counts in who is a neighbour, so
    that labels do not spread from one action to another.
    """
    from sklearn.metrics import pairwise_distances_argmin

    logged, others = np.split(unlabelled.points, [len(taken)])
    nearest = pairwise_distances_argmin(others, logged)
    like, action = taken[nearest] * len(taken) + nearest, entered.select(np.array([-1]))
    coded = unlabelled.coded.with_column(action.names[0], action.values[like, 0], action.levels[0])
    places, repeated = embedded(action), np.tile(logged, (len(entered) // len(taken), 1))
    return Unlabelled(coded, np.block([[repeated, places], [others, places[like]]]))


def held_out_rows(training: TrainingSet, rows: Dataset) -> TrainingSet:
    """The held-out rows as a training set. A rate is as precise as its exposure is long."""
    held = training.folds.held
    weights = training.weights[held]
    if rows.exposure is not None:
        weights = weights * rows.exposure / rows.exposure.mean()
    coded, folds = training.coded[held], training.folds.among_held()
    return replace(training, coded=coded, weights=weights, folds=folds, unlabelled=None)


def scorer(belief: Distribution, rows: Dataset) -> Callable[[Distribution], Floats]:
    """The main score of any distribution of these rows, of which `belief` is the model's."""
    if rows.censored is None:
        return partial(outcome_of(belief).loss, y=rows.target)
    return follow_up(belief, rows.target, rows.censored, rows.weights, rows.entry).crps


def _level(moments: Floats, chances: Floats) -> Floats:
    """Each row's moments, averaged over the actions that rows like it got."""
    return np.einsum("ra,arm->rm", chances, moments)


def _wanted(kind: Moments, moments: Floats, effects: Floats, chances: Floats) -> Floats:
    """Moments (actions, rows, moments) with these effects, and the same mean under the log.

    So the action that such rows usually got keeps its prediction, and the others move.
    """
    if kind.implied:
        effects[:, :, 0] = -effects[:, :, 1:].sum(axis=2)
    return effects + _level(moments - effects, chances)
