"""Regressors of which only the mean is used, as the reductions need."""

from typing import Any

import numpy as np

from prudent.blend.defaults import Specs
from prudent.blend.members import Member, TrainingSet, fit_members
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats


def mean_of(model: Any, role: Any, coded: Coded, default: float = 0.0) -> Floats:
    """A model's means as (rows, 1); the default where a fold had nothing to learn from."""
    return np.full((len(coded), 1), default) if model is None else model.predict(coded)[:, None]


def fit_means(
    specs: Specs, training: TrainingSet, predict: Any
) -> tuple[dict[str, Member], Floats]:
    """The members, and their out-of-fold means (held-out rows, members)."""
    members, outputs = fit_members(specs, training, predict)
    return members, np.hstack([np.empty((len(training.folds.held), 0)), *outputs.values()])


def member_means(members: dict[str, Member], predict: Any, coded: Coded) -> Floats:
    """(rows, members)"""
    means = (member.predict(predict, coded) for member in members.values())
    return np.hstack([np.empty((len(coded), 0)), *means])
