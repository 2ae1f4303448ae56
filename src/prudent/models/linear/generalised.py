"""Design matrices for generalised linear models, read in one pass for each Newton step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Annotated, Any

import numpy as np

from prudent.models.column_moments import ColumnMoments
from prudent.models.linear.laplace import Derivatives, Likelihood
from prudent.models.passes import Batches, Passes, Summary
from prudent.numerics.arrays import Floats, Labels, Shape, row_blocks

_KEPT_CELLS = 2**25
"""A design matrix up to this size is kept between Newton steps."""


@dataclass(frozen=True)
class StandardTerms:
    """The terms [1, (x − origin) × gain − shift], on which one prior can serve all columns."""

    origin: Annotated[Floats, Shape("features")]
    gain: Annotated[Floats, Shape("features")]
    shift: Annotated[Floats, Shape("features")]

    @classmethod
    def of(cls, passes: Passes) -> "StandardTerms":
        moments = passes.total(_moments)
        origin, shift, variance = moments.origin[0], moments.shift[0], moments.variance[0]
        # Scaled by its own deviation, a rare level's weight would escape the prior.
        flag = np.isclose(variance, (origin + shift) * (1 - origin - shift), rtol=1e-9, atol=0)
        scale = np.where(variance > 0, np.where(flag, 0.5, np.sqrt(variance)), np.inf)
        return cls(origin, 1 / scale, shift / scale)

    def __call__(self, X: Floats) -> Floats:
        design = np.ones((len(X), len(self.origin) + 1), order="F")
        design[:, 1:] = (X - self.origin) * self.gain - self.shift
        return design

    def to_units(self) -> Floats:
        """The matrix that turns weights of these terms into weights of [1, x]."""
        change = np.diag(np.append(1.0, self.gain))
        change[0, 1:] = -(self.origin * self.gain + self.shift)
        return change


class Designs:
    """Passes over the rows as terms. `width` is the numbers that the work needs for each row."""

    def __init__(self, passes: Passes, design: Callable[[Floats], Floats], width: int) -> None:
        self.passes, self.design, self.width = passes, design, width
        if isinstance(passes, Batches):
            rows = sum(len(X) for X, *_ in passes.batches)
            if rows * width <= _KEPT_CELLS:
                self.passes = Batches([(design(X), y, w) for X, y, w in passes.batches])
                self.design = np.asarray

    def total(self, summarise: Callable[[Floats, Any, Floats], Summary]) -> Summary:
        return self.passes.total(partial(_sum_over_blocks, summarise, self.design, self.width))

    def likelihood(self, of_rows: Callable[..., Derivatives]) -> Likelihood:
        """`of_rows` takes the terms, outcomes and row weights, then `at` and `with_hessian`."""
        return lambda at, with_hessian: self.total(
            partial(of_rows, at=at, with_hessian=with_hessian)
        )


def weighted_gram(design: Floats, weights: Floats) -> Floats:
    scaled = design * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _sum_over_blocks(
    summarise: Callable[[Floats, Any, Floats], Summary],
    design: Callable[[Floats], Floats],
    width: int,
    X: Floats,
    y: Labels,
    weights: Floats,
) -> Summary:
    blocks = row_blocks(len(X), width, 2**21)
    return reduce(add, (summarise(design(X[rows]), y[rows], weights[rows]) for rows in blocks))


def _moments(X: Floats, y: Any, weights: Floats) -> ColumnMoments:
    return ColumnMoments.of(X, np.zeros(len(X), dtype=int), weights, 1)
