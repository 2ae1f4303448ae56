"""Puts columns on a common scale for models that measure distances."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from prudent.numerics.arrays import Floats, Shape

_CLIP_SPANS = 3
"""The scale is that of values clipped this many interdecile ranges beyond the outer deciles."""
_LINEAR = 4
"""Beyond this many scales from the centre, distance grows only as its logarithm."""


@dataclass(frozen=True)
class Scaling:
    """Robust standardisation: a winsorised mean and deviation, with logarithmic tails."""

    centre: Annotated[Floats, Shape("features")]
    scale: Annotated[Floats, Shape("features")]

    def __post_init__(self) -> None:
        if not (self.scale > 0).all():
            raise ValueError("scales must be positive")

    @classmethod
    def of(cls, X: Floats, weights: Floats) -> "Scaling":
        step = max(1, len(X) // 20_000)
        X, weights = X[::step], weights[::step]
        ordered = np.sort(X, axis=0)
        least, low, high, most = ordered[[0, len(X) // 10, -1 - len(X) // 10, -1]]
        margin = np.where(high > low, _CLIP_SPANS * (high - low), np.inf)
        clipped = np.clip(X, low - margin, high + margin) - low
        shift = np.average(clipped, axis=0, weights=weights)
        scale = np.sqrt(np.average((clipped - shift) ** 2, axis=0, weights=weights))
        # By its standard deviation, a rare level would lie far from everything else.
        two_valued = ((least == X) | (most == X)).all(axis=0)
        scale = np.where(two_valued, (most - least) / 2, scale)
        return cls(low + shift, np.where(scale > 0, scale, 1.0))

    def __call__(self, X: Floats) -> Floats:
        standard = (X - self.centre) / self.scale
        far = np.abs(standard) > _LINEAR
        beyond = standard[far]
        standard[far] = np.copysign(_LINEAR + np.log1p(np.abs(beyond) - _LINEAR), beyond)
        return standard
