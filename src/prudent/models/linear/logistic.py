"""Logistic and softmax regression, Bayesian or by maximum likelihood."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from prudent.errors import warn
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear import softmax
from prudent.models.linear.coefficients import coefficient_table
from prudent.models.linear.generalised import StandardTerms, weighted_gram
from prudent.models.linear.laplace import FLAT, FREE
from prudent.models.linear.separation import separating_direction
from prudent.models.linear.softmax_model import SoftmaxModel
from prudent.models.monotone import Monotone, weight_constraints
from prudent.models.notes import COLLINEAR, SEPARABLE
from prudent.models.passes import Passes
from prudent.notebook import Listing
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.settings import NonNegative

_COLLINEAR_SHARE = 1e-12
"""A direction with less than this share of the greatest sum of squares is only rounding error."""


class LogisticClassifier(FitsInPasses, SoftmaxModel):
    """Logistic regression, or softmax for more classes, with a Gaussian prior on the weights.

    Probabilities are averaged over the Laplace approximation to the posterior, so they are less
    extreme where the weights are uncertain, and stay finite for separable classes.

    Parameters
    ----------
    precision
        The prior precision of a column's effect on the log odds of any two classes, for each
        standard deviation (for a 0/1 column, each half). By default the evidence chooses it. 0 is
        maximum likelihood, which implies `plug_in` and warns if the classes are separable.
    plug_in
        Whether probabilities are those of the likeliest weights, and not an average.
    monotone
        For two classes, the class that a higher value of a column favours: ``{"Income": "good"}``.
        It implies `plug_in`.

    Attributes
    ----------
    coef_, intercept_ : (classes − 1, columns) and (classes − 1,)
        The log odds of each later class against the first, in the units of the data.
    """

    member_name: ClassVar[str] = "linear"

    terms_: StandardTerms

    def __init__(
        self,
        precision: NonNegative | None = None,
        *,
        plug_in: bool = False,
        monotone: Monotone = None,
    ) -> None:
        self.precision = precision
        self.plug_in = plug_in
        self.monotone = monotone

    def _fit_passes(self, passes: Passes) -> None:
        self.terms_, constraints = StandardTerms.of(passes), weight_constraints(self)
        groups = np.zeros(len(self.terms_.origin) + 1, dtype=int)
        if self.precision != 0:
            self._fit_weights(passes, np.append(FREE, groups[1:]), self.precision, constraints)
            return
        designs = self._fit_weights(passes, groups, FLAT, constraints)
        gram = designs.total(_gram)
        if np.linalg.matrix_rank(gram, rtol=_COLLINEAR_SHARE) < len(gram):
            self.notes_.append(COLLINEAR)
        growth = separating_direction(designs, self.posterior_, len(self.classes_), constraints)
        if growth is not None:
            column = np.abs(growth).reshape(-1, len(gram)).max(axis=0)[1:].argmax()
            note = SEPARABLE.format(self.expansion_.names[column])
            self.notes_.append(note)
            warn(note)

    def _design(self) -> StandardTerms:
        return self.terms_

    def plugs_in(self) -> bool:
        return bool(self.plug_in or self.monotone or self.precision == 0)

    @property
    def log_evidence_(self) -> float:
        """The Laplace approximation to the log marginal likelihood."""
        if self.precision == 0:
            raise AttributeError("Only a model with a prior has evidence.")
        return self.posterior_.log_evidence

    @property
    def coef_(self) -> Floats:
        return self._log_odds()[0][:, 1:]

    @property
    def intercept_(self) -> Floats:
        return self._log_odds()[0][:, 0]

    def _findings(self) -> Iterator[str | Listing]:
        yield from super()._findings()
        yield Listing("Coefficients", self.coefficients().reset_index())

    def coefficients(self, interval: float = 0.95) -> pd.DataFrame:
        """Each term's `estimate`, `standard_error`, `lower` and `upper`, in the data's units.

        They are log odds against the first class. With more than two classes, the index has a
        level for the class before that for the term.
        """
        check_is_fitted(self)
        tables = {
            label: coefficient_table(self.expansion_.names, estimate, error, interval)
            for label, estimate, error in zip(self.classes_[1:], *self._log_odds(), strict=True)
        }
        return tables[self.classes_[1]] if len(tables) == 1 else pd.concat(tables, names=["class"])

    def _log_odds(self) -> tuple[Floats, Floats]:
        """Weights of [1, x] against the first class, and their standard errors."""
        change, posterior = self.terms_.to_units(), self.posterior_
        width, blocks = len(change), len(posterior.covariance)
        contrasts = softmax.class_contrasts(len(self.classes_), width)
        against = contrasts[1:] - contrasts[0]
        together = contrasts.shape[1] // blocks
        covariance = posterior.covariance.reshape(blocks, together, width, together, width)
        by_term = np.einsum("ti,baicj,tj->bact", change, covariance, change, optimize=True)
        parts = against.reshape(len(against), blocks, together)
        variance = np.einsum("kba,kbc,bact->kt", parts, parts, by_term)
        return against @ posterior.mode.reshape(-1, width) @ change.T, np.sqrt(variance)


def _gram(design: Floats, codes: Ints, weights: Floats) -> Floats:
    return weighted_gram(design, weights)
