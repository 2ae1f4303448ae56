"""A sum of smooth curves, one for each column."""

from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd

from prudent.features.splines import SplineBasis
from prudent.models.linear.sufficient_statistics import SummarisedModel
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.moments import Moments
from prudent.numerics.smoothing import Smoothed, smooth


class AdditiveRegressor(SummarisedModel):
    """Penalised splines, additive over the columns, with Student-t predictions.

    The evidence sets how far to shrink each column's slope and how smooth its curve is. Curves run
    on as straight lines beyond the data, and columns with fewer than four values stay straight.

    Parameters
    ----------
    knots
        The most for one column. More allow finer detail, and the penalty keeps them from harm.

    Attributes
    ----------
    log_evidence_ : float
        The log marginal likelihood at the tuned penalties.
    """

    member_name: ClassVar[str] = "splines"
    log_evidence_: float
    parameters_: Annotated[Floats, Shape("matrix columns")]

    def __init__(self, knots: int = 12) -> None:
        self.knots = knots

    def flexibility(self) -> pd.Series:
        """Each column's effective number of weights: 0 if unused, 1 if straight, more if bent."""
        return pd.Series(self.parameters_, list(self.expansion_.names), name="parameters")

    def _new_basis(self) -> SplineBasis:
        return SplineBasis(self.knots)

    def _summariser(self) -> Callable[..., Moments]:
        return Moments.of

    def _solve(self, summary: Moments, passes: Passes | None) -> None:
        assert isinstance(self.basis_, SplineBasis)
        fit = smooth_columns(self.basis_, summary)
        self.posteriors_, self.log_evidence_ = [fit.posterior], fit.log_evidence
        self.parameters_ = np.bincount(self.basis_.owner_, fit.parameters).astype(float)


def smooth_columns(basis: SplineBasis, moments: Moments, rows: float | None = None) -> Smoothed:
    """Tune one penalty for each column's straight terms and one for its bends."""
    inputs = basis.n_features_in_
    keys, groups = np.unique(basis.owner_ + inputs * basis.curved_, return_inverse=True)
    return smooth(moments, groups, keys // inputs, rows)
