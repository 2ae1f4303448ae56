"""Knowledge distillation: a scorecard that learns from the labels and from the full blend."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.defaults import Specs
from prudent.blend.folds import Folds, cross_fit, in_row_order
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying
from prudent.blend.pool import LogPool
from prudent.models.linear.scorecard.classifier import ScorecardClassifier, check_two_classes
from prudent.numerics.arrays import Floats, Ints
from prudent.validation.splits import make_folds

_TEACHER_SHARE = 0.75
_INNER_FOLDS = 3
_MIN_TAUGHT_ROWS = 30


@dataclass(frozen=True)
class Distilled:
    """A blend of the card alone. The rest are probabilities (held-out rows, 2).

    They are the calibrated card's, the card's before calibration, and the full blend's.
    """

    blend: ClassBlend
    cross_fitted: Floats
    uncalibrated: Floats
    full: Floats


def lone_card(specs: Specs) -> ScorecardClassifier | None:
    """Among other members, a scorecard learns from the labels alone, as they do."""
    first, *others = (spec.model for spec in specs.values())
    return first if isinstance(first, ScorecardClassifier) and not others else None


def distil(card: ScorecardClassifier, training: TrainingSet) -> Distilled:
    """Each fold's card has a teacher of its own, fitted to that fold's training rows alone.

    The full blend's held-out beliefs come from the other folds' labels, so a card that learnt
    from them would have seen the rows that it is tested on.
    """
    y, weights, folds = training.target, training.weights, training.folds
    check_two_classes(y.max() + 1)
    training = replace(training, unsampled=None)
    teacher, full = _teacher(training.with_half_the_time())
    base_rate, held = teacher.pool.base_rate, folds.held
    tested = []
    for train, test in folds.pairs:
        if np.ptp(y[train]):
            rows = _only(training, train)
            fitted = _taught(card, rows, _teacher(rows)[1] if rows.folds.pairs else None)
            tested.append(fitted.predict_proba(training.coded[test]))
        else:
            tested.append(np.tile(base_rate, (len(test), 1)))
    alone = in_row_order(tested, folds.pairs)
    pool, cross_fitted = cross_fit(
        lambda rows: LogPool.learn(
            alone[None, rows], y[held][rows], weights[held][rows], base_rate
        ),
        lambda pool, rows: pool(alone[None, rows]),
        folds.blending,
        training.n_jobs,
    )
    final = _taught(card, training, full)
    # The printed card must give the risks that are acted on, so the calibration goes into it.
    final.risks_ = pool(np.column_stack([1 - final.risks_, final.risks_])[None])[:, 1]
    unchanged = LogPool(np.ones(1), np.zeros(2), base_rate, floor=0.0, min_ratio=1e-100)
    blend = ClassBlend({card.member_name: Member([final], "mean")}, unchanged, np.zeros(2, bool))
    return Distilled(blend, cross_fitted, alone, full)


def _teacher(training: TrainingSet) -> tuple[ClassBlend, Floats]:
    """The usual blend, and its probabilities for the held-out rows."""
    rows = int(np.count_nonzero(training.weights))
    specs = choose_members(None, training.coded, rows, 2, training.effort)
    return learn_classes(obeying(specs, training.monotone, classes=True), training)[:2]


def _only(training: TrainingSet, rows: Ints) -> TrainingSet:
    """These rows with folds of their own, for a quick teacher; with none if they are too few."""
    y, units = training.target[rows], training.folds.units
    groups = None if units is None else units[rows]
    enough = len(rows) >= _MIN_TAUGHT_ROWS and (groups is None or np.ptp(groups) > 0)
    pairs = (
        make_folds(len(rows), _INNER_FOLDS, labels=y, groups=groups, seed=training.seed)
        if enough
        else []
    )
    folds = Folds(pairs, pairs, np.arange(len(rows)), pairs, None, False, training.folds.how)
    return replace(
        training,
        coded=training.coded[rows],
        target=y,
        weights=training.weights[rows],
        folds=folds,
        unlabelled=None,
        effort="quick",
    )


def _taught(
    card: ScorecardClassifier, training: TrainingSet, beliefs: Floats | None
) -> ScorecardClassifier:
    """`beliefs` are of the held-out rows. Any other row has only its label."""
    targets, held = training.target.astype(float), training.folds.held
    if beliefs is not None:
        targets[held] += _TEACHER_SHARE * (beliefs[:, 1] - targets[held])
    return clone(card).fit_with_teacher(training.coded, training.target, training.weights, targets)
