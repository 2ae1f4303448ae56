"""Chooses the reduction for a number."""

from typing import TypeAlias

import numpy as np

from prudent.data import Dataset, Roles
from prudent.outcomes import Number
from prudent.reductions.base import Reduction
from prudent.reductions.hurdle import AmountBlend, Hurdle
from prudent.reductions.lifetimes.causes import CauseBlend, Causes
from prudent.reductions.lifetimes.mixture import Hazards, LifetimeBlend
from prudent.reductions.ordinal.levels import LevelBlend, Levels
from prudent.reductions.rates import RateBlend, Rates

NumberModel: TypeAlias = AmountBlend | RateBlend | LevelBlend | LifetimeBlend | CauseBlend


def number_reduction(
    members: object, outcome: Number, roles: Roles, data: Dataset
) -> Reduction[NumberModel]:
    if data.causes is not None:
        return Causes(members, Hazards(members, outcome.whole))
    if data.censored is not None or roles.survived is not None:
        return Hazards(members, outcome.whole)
    if outcome.name == "ordered" and np.ptp(data.target):
        return Levels(members)
    amounts = Hurdle(members, outcome)
    return amounts if data.exposure is None else Rates(members, amounts)
