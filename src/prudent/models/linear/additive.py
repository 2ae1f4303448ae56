"""Generalised additive models, with penalised splines."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd

from prudent.features.splines import Knots, SplineBasis
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear.base import sketch_of
from prudent.models.linear.laplace import FREE
from prudent.models.linear.softmax_model import SoftmaxModel
from prudent.models.linear.sufficient_statistics import SummarisedModel
from prudent.models.monotone import Monotone, weight_constraints
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Shape
from prudent.numerics.moments import Moments
from prudent.numerics.smoothing import Smoothed, smooth


class AdditiveRegressor(SummarisedModel):
    """An additive model (GAM): a penalised spline for each column, with Student-t predictions.

    The evidence sets how far to shrink each column's slope and how smooth its curve is. Curves run
    on as straight lines beyond the data, and columns with fewer than four values stay straight.

    Parameters
    ----------
    knots
        The most for one column. More allow finer detail; the penalty prevents overfitting.
    monotone
        Columns in which the mean may only go one way, as in ``{"area": "up", "age": "down"}``.

    Attributes
    ----------
    log_evidence_ : float
        The log marginal likelihood at the tuned penalties.
    """

    member_name: ClassVar[str] = "splines"
    _summary_type: ClassVar = Moments

    basis_: SplineBasis
    log_evidence_: float
    parameters_: Annotated[Floats, Shape("matrix columns")]

    def __init__(self, knots: Knots = 12, *, monotone: Monotone = None) -> None:
        self.knots = knots
        self.monotone = monotone

    def flexibility(self) -> pd.Series:
        """Each column's effective degrees of freedom: 0 if unused, 1 if linear, more if curved."""
        return pd.Series(self.parameters_, list(self.expansion_.names), name="parameters")

    def _new_basis(self) -> SplineBasis:
        return SplineBasis(self.knots)

    def _solve(self, summary: Moments, passes: Passes | None) -> None:
        fit = smooth_columns(self.basis_, summary)
        self.posteriors_, self.log_evidence_ = [fit.posterior], fit.log_evidence
        if (constraints := weight_constraints(self, self.basis_)) is not None:
            self.posteriors_ = [fit.posterior.constrained(constraints)]
        self.parameters_ = np.bincount(self.basis_.owner_, fit.parameters).astype(float)


class AdditiveClassifier(FitsInPasses, SoftmaxModel):
    """A logistic additive model (GAM): the log odds are a sum of penalised splines.

    The evidence chooses each column's smoothness, so linear effects stay linear.

    Parameters
    ----------
    knots
        The most for one column.
    monotone
        For two classes, the class that a higher value of a column favours: ``{"Income": "good"}``.
        Probabilities are then those of the likeliest weights.
    """

    member_name: ClassVar[str] = "splines"

    basis_: SplineBasis

    def __init__(self, knots: Knots = 8, *, monotone: Monotone = None) -> None:
        self.knots = knots
        self.monotone = monotone

    def _fit_passes(self, passes: Passes) -> None:
        basis = self.basis_ = SplineBasis(self.knots).fit_sketch(passes.total(sketch_of))
        groups = np.where(basis.curved_, basis.owner_, -1)
        groups = np.append(FREE, np.unique(groups, return_inverse=True)[1])
        self._fit_weights(passes, groups, constraints=weight_constraints(self, basis))

    def plugs_in(self) -> bool:
        return bool(self.monotone)

    def _design(self) -> Callable[[Floats], Floats]:
        return partial(_terms, self.basis_)


def _terms(basis: SplineBasis, X: Floats) -> Floats:
    return np.vstack([np.ones(len(X)), basis.expand(X).T]).T


def smooth_columns(basis: SplineBasis, moments: Moments, rows: float | None = None) -> Smoothed:
    """Tune one penalty for each column's linear term and one for its curved terms."""
    inputs = basis.n_features_in_
    keys, groups = np.unique(basis.owner_ + inputs * basis.curved_, return_inverse=True)
    return smooth(moments, groups, keys // inputs, rows)
