"""What logistic and count models share: standardised terms, and one pass for each Newton step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Annotated, Any, TypeAlias

import numpy as np

from prudent.models.column_moments import ColumnMoments
from prudent.models.laplace import Curvature, Measure
from prudent.models.passes import Batches, Passes
from prudent.numerics.arrays import Floats, Shape, row_blocks

Likelihood: TypeAlias = Callable[[Floats, Any, Floats, Floats, bool], Curvature]
"""Takes a design matrix, the outcomes, the rows' weights, and the arguments of a `Measure`."""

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


def measure_over(
    passes: Passes, design: Callable[[Floats], Floats], width: int, likelihood: Likelihood
) -> Measure:
    """The likelihood summed over all rows, whose `width` terms are made by `design`."""
    expand: Callable[[Floats], Floats] = design
    if (
        isinstance(passes, Batches)
        and sum(len(X) for X, *_ in passes.batches) * width < _KEPT_CELLS
    ):
        passes = Batches([(design(X), y, weights) for X, y, weights in passes.batches])
        expand = np.asarray
    return lambda at, curved: passes.total(
        partial(_by_blocks, expand, width, likelihood, at, curved)
    )


def _by_blocks(
    design: Callable[[Floats], Floats],
    width: int,
    likelihood: Likelihood,
    at: Floats,
    curved: bool,
    X: Floats,
    y: Any,
    weights: Floats,
) -> Curvature:
    blocks = row_blocks(len(X), width, 2**21)
    return reduce(
        add, (likelihood(design(X[rows]), y[rows], weights[rows], at, curved) for rows in blocks)
    )


def _moments(X: Floats, y: Any, weights: Floats) -> ColumnMoments:
    return ColumnMoments.of(X, np.zeros(len(X), dtype=int), weights, 1)
