"""From what the members say of a number to its quantiles, on the warped scale."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from typing import Annotated, Any, Self

import numpy as np
from scipy.special import softmax

from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.levels import LEVELS, MEDIAN, SHARES
from prudent.numerics.parallel import run_tasks
from prudent.stack.folds import Pairs
from prudent.stack.location import Location, Scale
from prudent.stack.shape import error_quantiles

# The forest never has all the say, as its tails end at the last target that it saw.
_FOREST_SHARES = (0.0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.97)
_JUDGED_LEVELS = slice(MEDIAN - 24, MEDIAN + 25, 3)
_JUDGED_ROWS = 6000


@dataclass(frozen=True)
class Opinions:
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
class Placement:
    """Each row's location and scale."""

    location: Location
    scale: Scale
    least: float

    @classmethod
    def learn(cls, said: Opinions, y: Floats, weights: Floats, centre: float, least: float) -> Self:
        location = Location.learn(said.means, y, weights, centre)
        errors = y - location(said.means)
        least = max(least, 1e-3 * float(np.median(np.abs(errors))))
        return cls(location, Scale.learn(_clues(location, said, least), errors, weights, least), least)

    def __call__(self, said: Opinions) -> Floats:
        """(rows, 2)"""
        scale = self.scale(_clues(self.location, said, self.least))
        return np.column_stack([self.location(said.means), scale])


@dataclass(frozen=True)
class Form:
    """The errors' shape, placed and then averaged level by level with the forest's quantiles.

    `pull` is how far the forest's quantiles are first moved towards the blended mean.
    """

    errors: Annotated[Floats, Shape(len(LEVELS))]
    forest_share: float
    pull: float

    @classmethod
    def learn(
        cls, placed: Floats, forest: Floats, y: Floats, weights: Floats, judge: "Judge"
    ) -> Self:
        errors = error_quantiles((y - placed[:, 0]) / placed[:, 1], weights)
        if not forest.shape[1]:
            return cls(errors, 0.0, 0.0)
        rows = slice(None, None, 1 + len(y) // _JUDGED_ROWS)
        grid = np.array(list(product(_FOREST_SHARES, (0.0, 0.5, 1.0))))
        losses = np.array(
            [
                weights[rows] @ judge(cls(errors, *pair)(placed[rows], forest[rows], _JUDGED_LEVELS), rows)
                for pair in grid
            ]
        )
        # Averaging the choices that the rows cannot tell apart is steadier than taking the best.
        chances = softmax(-2 * weights.sum() * (losses / (losses.min() + 1e-300) - 1))
        return cls(errors, *map(float, chances @ grid))

    def __call__(self, placed: Floats, forest: Floats, levels: slice = slice(None)) -> Floats:
        quantiles = placed[:, :1] + placed[:, 1:] * self.errors[levels]
        if not self.forest_share:
            return quantiles
        grown = forest[:, 1:][:, levels] + self.pull * (placed[:, :1] - forest[:, :1])
        return quantiles + self.forest_share * (grown - quantiles)


Judge = Callable[[Floats, slice], Floats]


@dataclass(frozen=True)
class Calibration:
    placement: Placement
    form: Form

    def quantiles(self, said: Opinions) -> Floats:
        return self.form(self.placement(said), said.forest)


def calibrate(
    said: Opinions,
    y: Floats,
    weights: Floats,
    parts: Pairs,
    outcome_of: Callable[[Floats], Floats],
    centre: float,
    least: float,
    n_jobs: int | None,
) -> tuple[Calibration, Floats]:
    """The calibration, and each row's quantiles under one that was learnt from other rows.

    `outcome_of` takes warped values to the target's own units, in which the forest's share is judged.
    """
    known = np.flatnonzero(weights)
    taught = [known, *(train[weights[train] > 0] for train, _ in parts)]
    taught = [rows if len(rows) else known for rows in taught]

    def place(rows: Any) -> Placement:
        return Placement.learn(said[rows], y[rows], weights[rows], centre, least)

    placement, *placements = run_tasks([partial(place, rows) for rows in taught], n_jobs)
    # The shape is learnt from cross-fitted errors, so it pays for any overfitting of the placement.
    placed = np.empty((len(y), 2))
    for each, (_, test) in zip(placements, parts, strict=True):
        placed[test] = each(said[test])

    def shape(rows: Any) -> Form:
        judge = partial(_pinball, outcome_of, outcome_of(y[rows]))
        return Form.learn(placed[rows], said.forest[rows], y[rows], weights[rows], judge)

    form, *forms = run_tasks([partial(shape, rows) for rows in taught], n_jobs)
    quantiles = np.empty((len(y), len(LEVELS)))
    for crossed, (_, test) in zip(forms, parts, strict=True):
        quantiles[test] = crossed(placed[test], said.forest[test])
    return Calibration(placement, form), quantiles


def _pinball(
    outcome_of: Callable[[Floats], Floats], outcomes: Floats, quantiles: Floats, rows: slice
) -> Floats:
    errors, levels = outcomes[rows, None] - outcome_of(quantiles), LEVELS[_JUDGED_LEVELS]
    return np.maximum(levels * errors, (levels - 1) * errors) @ SHARES[_JUDGED_LEVELS]


def _clues(location: Location, said: Opinions, least: float) -> Floats:
    disagreement = np.log(location.disagreement(said.means) + 100 * least)
    return np.column_stack([location(said.means), disagreement, said.clues])
