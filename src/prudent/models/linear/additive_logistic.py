"""Logistic regression on a smooth curve of each column."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from prudent.features.splines import SplineBasis
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear.base import sketch_of
from prudent.models.linear.logistic import SoftmaxModel
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats


class AdditiveClassifier(FitsInPasses, SoftmaxModel):
    """Log odds that are a sum of penalised splines, one for each column.

    The evidence chooses how far each column's curve may bend, so straight effects stay straight.

    Parameters
    ----------
    knots
        The most for one column.
    """

    member_name: ClassVar[str] = "splines"

    basis_: SplineBasis

    def __init__(self, knots: int = 8) -> None:
        self.knots = knots

    def _fit_passes(self, passes: Passes) -> None:
        basis = self.basis_ = SplineBasis(self.knots).fit_sketch(passes.total(sketch_of))
        groups = np.where(basis.curved_, basis.owner_, -1)
        self._fit_weights(passes, np.unique(groups, return_inverse=True)[1])

    def _design(self) -> Callable[[Floats], Floats]:
        return partial(_terms, self.basis_)


def _terms(basis: SplineBasis, X: Floats) -> Floats:
    return np.vstack([np.ones(len(X)), basis.expand(X).T]).T
