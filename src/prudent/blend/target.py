"""Transforms a numeric target for the members, and their quantiles back into a distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from prudent.blend.defaults import Role
from prudent.blend.warp import Warp
from prudent.distributions import Distribution, QuantileTable
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats
from prudent.numerics.levels import LEVELS, student_quantiles
from prudent.numerics.posterior import positive_noise
from prudent.outcomes import NUMBERS

# An outlier lies this many spans beyond the targets that remain when one in so many is trimmed.
_OUTLIER_SPANS, _TRIM_ONE_IN = 2, 50


@dataclass(frozen=True)
class TargetTransform:
    """The target warped, with outliers clipped (winsorised)."""

    outcome: str
    warp: Warp
    clip_limits: tuple[float, float]
    centre: float
    spread: float

    def __post_init__(self) -> None:
        if self.outcome not in NUMBERS:
            raise ValueError("the outcome is of no known kind")

    @classmethod
    def of(cls, outcome: str, warp: Warp, y: Floats, weights: Floats) -> "TargetTransform":
        warped = np.sort(warp(y))
        trimmed = 1 + len(y) // _TRIM_ONE_IN if len(y) >= 10 else 0
        low, high = warped[[trimmed, -1 - trimmed]]
        margin = _OUTLIER_SPANS * (high - low) or np.inf
        clip_limits = float(low - margin), float(high + margin)
        clipped = np.clip(warp(y), *clip_limits)
        centre = float(np.average(clipped, weights=weights))
        return cls(outcome, warp, clip_limits, centre, positive_noise(clipped.std(), centre))

    def __call__(self, y: Floats) -> Floats:
        return np.clip(self.warp(y), *self.clip_limits)

    def values(self, warped: Floats) -> Floats:
        """Warped values as possible outcomes."""
        values = self.warp.back(warped)
        return np.maximum(np.round(values), 0) if NUMBERS[self.outcome].whole else values

    def belief(self, quantiles: Floats) -> Distribution:
        return NUMBERS[self.outcome].distribution(LEVELS, self.warp.back(quantiles))

    def predict(self, model: Any, role: Role, coded: Coded) -> Floats:
        """The mean; the log standard deviation, unless the role is "mean"; any quantiles."""
        if model is None:
            guess = self.centre + self.spread * student_quantiles(4)
            width = {"mean": 1, "spread": 2, "shape": None}[role]
            return np.tile([self.centre, np.log(self.spread), *guess][:width], (len(coded), 1))
        if role == "mean":
            return model.predict(coded)[:, None].copy()
        belief = model.member_belief(coded)
        moments = np.column_stack([belief.mean(), np.log(belief.std() + 1e-12 * self.spread)])
        if role == "spread":
            return moments
        tabulated = isinstance(belief, QuantileTable) and np.array_equal(belief.levels, LEVELS)
        return np.hstack([moments, belief.values if tabulated else belief.quantiles(LEVELS)])
