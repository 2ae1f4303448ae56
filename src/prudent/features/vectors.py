"""A column that a pretrained encoder reads, and the few summaries of it that trees can use."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from prudent.features.target_encoding import Supervision, cross_fit_effects, ridge_effects
from prudent.numerics.arrays import Floats, Shape
from prudent.pretrained.encoder import Pretrained

DIRECTIONS = 16


@dataclass(frozen=True)
class VectorCode:
    """Projects the vectors on their principal components and on their ridge target encoding."""

    pretrained: Pretrained
    centre: Annotated[Floats, Shape("width")]
    projection: Annotated[Floats, Shape("width", "parts")]

    def __post_init__(self) -> None:
        if len(self.centre) != len(self.pretrained.probe):
            raise ValueError("the projection must be as wide as the encoder's vectors")

    @classmethod
    def learn(
        cls, pretrained: Pretrained, vectors: Floats, supervision: Supervision | None
    ) -> tuple[Self, Floats]:
        centre, centred = _centred(vectors)
        spread = float(np.sqrt((centred**2).sum(axis=1).mean())) or 1.0
        centred /= spread
        projection = principal_directions(centred, DIRECTIONS)
        summaries = centred @ projection
        if supervision is not None:
            effects, scores = cross_fit_effects(centred, supervision, ridge_effects)
            projection, summaries = np.hstack([projection, effects]), np.hstack([summaries, scores])
        summaries[np.isnan(vectors[:, 0])] = np.nan
        return cls(pretrained, centre, projection / spread), summaries.astype(float)

    def suffixes(self) -> list[str]:
        return [f" (meaning {index + 1})" for index in range(self.projection.shape[1])]

    def encode(self, vectors: Floats) -> Floats:
        return ((vectors - self.centre) @ self.projection).astype(float)


def principal_directions(centred: Floats, count: int) -> Floats:
    """(width, at most count)"""
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(centred, min(count, *centred.shape), random_state=0)[2].T


def _centred(vectors: Floats) -> tuple[Floats, Floats]:
    centre = np.nanmean(vectors, axis=0)
    return centre, np.nan_to_num(vectors - centre)
