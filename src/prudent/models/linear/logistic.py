"""Bayesian logistic and softmax regression."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from prudent.models.base import ClassifierModel
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear import softmax
from prudent.models.linear.coefficients import coefficient_table
from prudent.models.linear.generalised import Designs, StandardTerms
from prudent.models.linear.laplace import FREE, LaplacePosterior, fit_laplace
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.numerics.settings import Positive


class SoftmaxModel(ClassifierModel):
    """Softmax regression on terms that a subclass makes in `_design`, the constant first."""

    posterior_: LaplacePosterior
    stretch_: float

    @property
    def log_evidence_(self) -> float:
        """The Laplace approximation to the log marginal likelihood."""
        return self.posterior_.log_evidence

    def _design(self) -> Callable[[Floats], Floats]:
        """A picklable function from rows to terms."""
        raise NotImplementedError

    def _fit_weights(self, passes: Passes, groups: Ints, precision: float | None = None) -> None:
        """`groups` marks which of the terms after the constant share a prior precision."""
        groups, classes = np.append(FREE, groups), len(self.classes_)
        contrasts = softmax.class_contrasts(classes, len(groups))
        designs = Designs(passes, self._design(), len(groups) + classes**2)
        likelihood = designs.likelihood(partial(softmax.log_likelihood, contrasts))
        groups = np.tile(groups, contrasts.shape[1])
        self.posterior_ = fit_laplace(likelihood, groups, precision)
        slopes = designs.total(partial(softmax.mode_scale_slopes, self.posterior_, classes))
        self.stretch_ = softmax.best_mode_scale(self.posterior_, slopes)

    def _probabilities(self, X: Floats) -> Floats:
        return self._by_blocks(softmax.moderated_probabilities, X)

    def _doubt(self, X: Floats) -> Floats:
        return self._by_blocks(softmax.label_information, X)

    def _by_blocks(self, function: Callable[..., Floats], X: Floats) -> Floats:
        design, classes = self._design(), len(self.classes_)
        blocks = row_blocks(len(X), len(self.posterior_.mode) + classes**2)
        fit = self.posterior_, classes, self.stretch_
        return np.concatenate([function(design(X[rows]), *fit) for rows in blocks])

    def check_state(self) -> None:
        super().check_state()
        width = self._design()(np.zeros((1, len(self.expansion_.names)))).shape[1]
        contrasts = softmax.class_contrasts(len(self.classes_), width)
        if len(self.posterior_.mode) != width * contrasts.shape[1]:
            raise ValueError("the weights do not match the columns and classes")


class LogisticClassifier(FitsInPasses, SoftmaxModel):
    """Logistic regression, or softmax for more classes, with a Gaussian prior on the weights.

    Probabilities are averaged over the Laplace approximation to the posterior, so they are less
    extreme where the weights are uncertain, and stay finite for separable classes.

    Parameters
    ----------
    precision
        The prior precision of a column's effect on the log odds of any two classes, for each
        standard deviation (for a 0/1 column, each half). By default the evidence chooses it.

    Attributes
    ----------
    coef_, intercept_ : (classes − 1, columns) and (classes − 1,)
        The log odds of each later class against the first, in the units of the data.
    """

    member_name: ClassVar[str] = "linear"

    terms_: StandardTerms

    def __init__(self, precision: Positive | None = None) -> None:
        self.precision = precision

    def _fit_passes(self, passes: Passes) -> None:
        self.terms_ = StandardTerms.of(passes)
        self._fit_weights(passes, np.zeros(len(self.terms_.origin), dtype=int), self.precision)

    def _design(self) -> StandardTerms:
        return self.terms_

    @property
    def precision_(self) -> float:
        """The prior precision that was given or chosen."""
        return float(self.posterior_.precisions[0])

    @property
    def coef_(self) -> Floats:
        return self._log_odds()[0][:, 1:]

    @property
    def intercept_(self) -> Floats:
        return self._log_odds()[0][:, 0]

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
