"""A calibration slope for hazards that varies with the period."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import expit, logit

from prudent.numerics.arrays import Bools, Floats, Shape

_CHANGE_SD = 0.5  # the prior's, for the slope's change from the first period to the last
_MAX_CHANGE = 1.0  # so that no slope is negative
_NEWTON_STEPS = 4


@dataclass(frozen=True)
class Attenuation:
    """Stretches each period's log odds about their mean, by a slope that is linear in the period.

    Most effects fade with time, as the frail leave first and the columns go stale. The members
    must learn that for each column, and so learn too little of it; here it is one number.
    """

    means: Annotated[Floats, Shape("periods")]
    slopes: Annotated[Floats, Shape("periods")]

    @classmethod
    def learn(cls, chances: Floats, ended: Bools, weights: Floats) -> Self:
        """From held-out chances of ending, whether each did, and weights; each (cases, periods)."""
        odds, count = logit(chances), chances.shape[1]
        at_risk, events = weights.sum(axis=0), (weights * ended).sum(axis=0)
        means = np.divide((weights * odds).sum(axis=0), at_risk, odds.mean(0), where=at_risk > 0)
        position = np.arange(count) / count
        # Centred on the events, over which the blend is calibrated already.
        position -= events @ position / (events.sum() or 1)
        feature, change = (odds - means) * position, 0.0
        for _ in range(_NEWTON_STEPS):
            fitted = expit(odds + change * feature)
            gradient = np.sum(weights * (ended - fitted) * feature) - change / _CHANGE_SD**2
            curvature = np.sum(weights * fitted * (1 - fitted) * feature**2) + _CHANGE_SD**-2
            change = np.clip(change + gradient / curvature, -_MAX_CHANGE, _MAX_CHANGE)
        return cls(means, 1 + change * position)

    def __call__(self, chances: Floats) -> Floats:
        return expit(self.means + self.slopes * (logit(chances) - self.means))
