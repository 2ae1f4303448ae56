"""From what the members say of a number to its quantiles, on the warped scale."""

from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import product
from typing import Annotated, Any, Self

import numpy as np
from scipy.special import softmax

from prudent.numerics.arrays import Bools, Floats, Shape
from prudent.numerics.levels import LEVELS, LOGITS, MEDIAN, SHARES
from prudent.numerics.posterior import positive_noise
from prudent.runtime.parallel import run_tasks
from prudent.stack.folds import Pairs
from prudent.stack.location import Location, Scale
from prudent.stack.shape import error_quantiles
from prudent.stack.target import TargetTransform

# The forest never has all the say, as its tails end at the last target that it saw.
_FOREST_SHARES = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.97)
_SHARPENINGS = (0.0, 0.2, 0.45)
_JUDGED_LEVELS = slice(MEDIAN - 24, MEDIAN + 25, 3)
_JUDGED_ROWS = 4000


@dataclass(frozen=True)
class MemberPredictions:
    """What the members say of some rows.

    Attributes
    ----------
    means : (rows, members)
    clues : (rows, any) logs of spreads, or anything else that foretells the size of an error
    forest : (rows, 1 + levels) a quantile forest's mean and quantiles; (rows, 0) without one
    """

    means: Floats
    clues: Floats
    forest: Floats

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class LocationScale:
    """Each row's location and scale."""

    location: Location
    scale: Scale
    min_scale: float

    @classmethod
    def learn(
        cls, said: MemberPredictions, y: Floats, weights: Floats, target: TargetTransform
    ) -> Self:
        location = locate(said, y, weights, target)
        errors = y - location(said.means)
        min_scale = max(1e-9 * target.spread, 1e-3 * float(np.median(np.abs(errors))))
        min_scale = positive_noise(min_scale, target.centre)
        return cls(
            location,
            Scale.learn(_clues(location, said, min_scale), errors, weights, min_scale),
            min_scale,
        )

    def __call__(self, said: MemberPredictions) -> Floats:
        """(rows, 2)"""
        scale = self.scale(_clues(self.location, said, self.min_scale))
        return np.column_stack([self.location(said.means), scale])


@dataclass(frozen=True)
class ErrorShape:
    """The errors' shape, placed and then averaged level by level with the forest's quantiles.

    The forest's quantiles are first moved towards the blended mean by `recentring`, and drawn
    towards their median by `sharpening`, as averaging over trees blurs them.
    """

    errors: Annotated[Floats, Shape(len(LEVELS))]
    forest_share: float
    recentring: float
    sharpening: float

    @classmethod
    def learn(
        cls, placed: Floats, forest: Floats, y: Floats, weights: Floats, target: TargetTransform
    ) -> Self:
        errors = error_quantiles((y - placed[:, 0]) / placed[:, 1], weights)
        if not forest.shape[1]:
            return cls(errors, 0.0, 0.0, 0.0)
        some = slice(None, None, 1 + len(y) // _JUDGED_ROWS)
        outcomes, levels = target.values(y[some])[:, None], LEVELS[_JUDGED_LEVELS]

        def pinball(shape: ErrorShape) -> float:
            over = outcomes - target.values(shape(placed[some], forest[some], _JUDGED_LEVELS))
            losses = np.maximum(levels * over, (levels - 1) * over)
            return float(weights[some] @ losses @ SHARES[_JUDGED_LEVELS])

        grid = np.array(list(product(_FOREST_SHARES, (0.0, 1.0), _SHARPENINGS)))
        losses = np.array([pinball(cls(errors, *choice)) for choice in grid])
        # Averaging the choices that the rows cannot tell apart is steadier than taking the best.
        chances = softmax(-2 * weights.sum() * (losses / (losses.min() + 1e-300) - 1))
        return cls(errors, *map(float, chances @ grid))

    def __call__(self, placed: Floats, forest: Floats, levels: slice = slice(None)) -> Floats:
        quantiles = placed[:, :1] + placed[:, 1:] * self.errors[levels]
        if not self.forest_share:
            return quantiles
        # The sharpening fades in the tails, where too few rows fall to vouch for it.
        logits = (LOGITS * (1 - self.sharpening * np.exp(-(LOGITS**2) / 8)))[levels]
        fraction, knot = np.modf(np.interp(logits, LOGITS, np.arange(len(LOGITS))))
        below = 1 + knot.astype(int)
        grown = forest[:, below] + self.recentring * (placed[:, :1] - forest[:, :1])
        grown += fraction * (forest[:, np.minimum(below + 1, len(LOGITS))] - forest[:, below])
        return quantiles + self.forest_share * (grown - quantiles)


@dataclass(frozen=True)
class QuantileCalibration:
    location_scale: LocationScale
    shape: ErrorShape

    def quantiles(self, said: MemberPredictions) -> Floats:
        return self.shape(self.location_scale(said), said.forest)

    def among(self, members: Bools) -> Self:
        """The same calibration, for these members alone. The others must have no weight."""
        location = self.location_scale.location
        location = replace(location, weights=location.weights[members])
        return replace(self, location_scale=replace(self.location_scale, location=location))


def calibrate(
    said: MemberPredictions,
    y: Floats,
    weights: Floats,
    parts: Pairs,
    target: TargetTransform,
    n_jobs: int | None,
) -> tuple[QuantileCalibration, Floats]:
    """The calibration, and each row's quantiles under one that was learnt from other rows."""
    known = np.flatnonzero(weights)
    taught = [known, *(train[weights[train] > 0] for train, _ in parts)]
    taught = [rows if len(rows) else known for rows in taught]

    def place(rows: Any) -> LocationScale:
        return LocationScale.learn(said[rows], y[rows], weights[rows], target)

    location_scale, *location_scales = run_tasks([partial(place, rows) for rows in taught], n_jobs)
    # The shape is learnt from cross-fitted errors, so it allows for an overfitted scale.
    placed = np.empty((len(y), 2))
    for each, (_, test) in zip(location_scales, parts, strict=True):
        placed[test] = each(said[test])

    def learn_shape(rows: Any) -> ErrorShape:
        return ErrorShape.learn(placed[rows], said.forest[rows], y[rows], weights[rows], target)

    shape, *forms = run_tasks([partial(learn_shape, rows) for rows in taught], n_jobs)
    quantiles = np.empty((len(y), len(LEVELS)))
    for crossed, (_, test) in zip(forms, parts, strict=True):
        quantiles[test] = crossed(placed[test], said.forest[test])
    return QuantileCalibration(location_scale, shape), quantiles


def locate(
    said: MemberPredictions, y: Floats, weights: Floats, target: TargetTransform
) -> Location:
    """Blend the means, heeding most the rows whose errors are largest once unwarped."""
    rough = np.median(said.means, axis=1) if said.means.size else np.full(len(y), target.centre)
    stakes = target.warp.slope(target.warp.back(rough)) ** -0.75
    return Location.learn(
        said.means, y, weights * stakes / (stakes @ stakes / stakes.sum()), target.centre
    )


def _clues(location: Location, said: MemberPredictions, min_scale: float) -> Floats:
    disagreement = np.log(location.disagreement(said.means) + 100 * min_scale)
    return np.column_stack([location(said.means), disagreement, said.clues])
