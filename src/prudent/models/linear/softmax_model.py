"""The base of classifiers that are a softmax of weighted terms."""

from collections.abc import Callable
from functools import partial

import numpy as np

from prudent.models.base import ClassifierModel
from prudent.models.linear import softmax
from prudent.models.linear.generalised import Designs
from prudent.models.linear.laplace import LaplacePosterior, fit_laplace
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats, Ints, row_blocks


class SoftmaxModel(ClassifierModel):
    """Softmax regression on terms that a subclass makes in `_design`, the constant first."""

    pairs_columns = True

    posterior_: LaplacePosterior
    stretch_: float
    averaged_: LaplacePosterior | None = None
    """What probabilities are averaged over, if it is not `posterior_`."""

    @property
    def log_evidence_(self) -> float:
        """The Laplace approximation to the log marginal likelihood."""
        return self.posterior_.log_evidence

    def _design(self) -> Callable[[Floats], Floats]:
        """A picklable function from rows to terms."""
        raise NotImplementedError

    def plugs_in(self) -> bool:
        """Whether probabilities are those of the mode. An average need not be monotone."""
        return False

    def _fit_weights(
        self,
        passes: Passes,
        groups: Ints,
        precision: float | None = None,
        constraints: Floats | None = None,
    ) -> Designs:
        """`groups` marks which of the terms share a prior precision."""
        classes = len(self.classes_)
        contrasts = softmax.class_contrasts(classes, len(groups))
        designs = Designs(passes, self._design(), len(groups) + classes**2)
        likelihood = designs.likelihood(partial(softmax.log_likelihood, contrasts))
        groups = np.tile(groups, contrasts.shape[1])
        self.posterior_ = fit_laplace(likelihood, groups, precision, constraints)
        self.averaged_ = softmax.narrowed(self.posterior_, classes, precision or np.inf)
        averaged = self.averaged_ or self.posterior_
        slopes = designs.total(partial(softmax.mode_scale_slopes, averaged, classes))
        self.stretch_ = softmax.best_mode_scale(averaged, slopes)
        return designs

    def _probabilities(self, X: Floats) -> Floats:
        if self.plugs_in():
            return self._by_blocks(softmax.plug_in_probabilities, X)
        return self._by_blocks(softmax.moderated_probabilities, X)

    def _doubt(self, X: Floats) -> Floats:
        return self._by_blocks(softmax.label_information, X)

    def _by_blocks(self, function: Callable[..., Floats], X: Floats) -> Floats:
        design, classes = self._design(), len(self.classes_)
        blocks = row_blocks(len(X), len(self.posterior_.mode) + classes**2)
        fit = self.averaged_ or self.posterior_, classes, self.stretch_
        return np.concatenate([function(design(X[rows]), *fit) for rows in blocks])
