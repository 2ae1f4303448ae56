"""Ridge and softmax regression on a text's n-grams or an encoder's vectors, and other columns."""

from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import entr

from prudent.features.coded import Coded
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.scaling import Scaling
from prudent.models.wide.bases import RadialBasis, VectorBasis, WordBasis
from prudent.models.wide.dual import Gaussian, Likelihood, Softmax, solve_dual
from prudent.models.wide.tuning import TUNING_ROWS, Tuned, tune
from prudent.numerics.arrays import Floats, Ints, Shape, Table, random_rows

Reads: TypeAlias = Literal["words", "vectors", "vector-kernel"]

_BASES: dict[str, Any] = {"words": WordBasis, "vectors": VectorBasis, "vector-kernel": RadialBasis}
# Where the search for the prior variance of a row's score starts: in units of the noise for a
# number, and in log odds for classes.
_START_FOR_NUMBERS, _START_FOR_CLASSES = 1.0, 8.0


class Rows(NamedTuple):
    coded: Coded
    matrix: Floats


class WideModel(Model):
    """A Gaussian prior on the wide features' weights, whose variance is cross-validated.

    The table's ordinary columns enter beside them, so that their effects add.

    Attributes
    ----------
    ordinary_ : which columns of the matrix are not summaries of a text or a picture
    variances_ : each wide weight's, by a diagonal Laplace approximation
    """

    basis_: WordBasis | VectorBasis | RadialBasis
    ordinary_: Annotated[Ints, Shape("ordinary")]
    scaling_: Scaling
    weights_: Annotated[Floats, Shape("features", "outputs")]
    slopes_: Annotated[Floats, Shape("ordinary", "outputs")]
    intercept_: Annotated[Floats, Shape("outputs")]
    variances_: Floats

    def __init__(self, reads: Reads = "words") -> None:
        self.reads = reads

    def _learn_columns(self, table: Any, weights: Floats) -> Any:
        return Rows(table, super()._learn_columns(table, weights))

    def _inputs(self, X: Table) -> Any:
        return Rows(self._coded(X), super()._inputs(X))

    def _fit_scores(
        self, rows: Rows, likelihood: Likelihood, targets: Floats, weights: Floats, start: float
    ) -> Tuned:
        targets, count = targets.astype(np.float32), len(targets)
        basis, design = _BASES[self.reads].learn(rows.coded, targets.shape[1])
        self.ordinary_ = np.flatnonzero(~rows.coded.summaries()[self.expansion_.sources])
        self.basis_, self.scaling_ = basis, Scaling.of(rows.matrix[:, self.ordinary_], weights)
        # Each column's prior variance falls as they grow many, though not so fast as their number.
        shrinkage = max(len(self.ordinary_), 1) ** -0.25
        fixed = np.column_stack([shrinkage * self._standard(rows), np.ones(count)]).astype("f4")

        some = random_rows(count, TUNING_ROWS, 0)
        gram = basis.gram(design, some)
        gram = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
        spread = max(float(gram.diagonal().mean()), 1e-3)
        tuned = tune(
            gram / spread,
            fixed[some] @ fixed[some].T,
            likelihood,
            targets[some],
            weights[some],
            start,
        )
        variance = tuned.variance / spread

        def wide_weights(alpha: Floats) -> Floats:
            return basis.weights(design, variance * (alpha - alpha.mean(axis=0)))

        def kernel(alpha: Floats) -> Floats:
            scores = design @ wide_weights(alpha)
            return scores - scores.mean(axis=0) + fixed @ (fixed.T @ alpha)

        alpha = tuned.sharpness * solve_dual(kernel, likelihood, targets, weights)
        self.weights_, slopes = wide_weights(alpha), fixed.T @ alpha
        self.slopes_ = shrinkage * slopes[:-1]
        self.intercept_ = slopes[-1] - (design @ self.weights_).mean(axis=0)
        means = likelihood.mean(tuned.held_out)
        curvature = np.mean(means * (1 - means)) if means.shape[1] > 1 else 1
        prior = variance * tuned.sharpness**2
        information = curvature * (weights.astype(np.float32) @ basis.squares(design))
        self.variances_ = prior / (1 + prior * information)
        return tuned

    def _standard(self, rows: Rows) -> Floats:
        return self.scaling_(rows.matrix[:, self.ordinary_])

    def _scores(self, rows: Rows) -> Floats:
        wide = self.basis_(rows.coded) @ self.weights_
        return wide + self._standard(rows) @ self.slopes_ + self.intercept_

    def _score_variance(self, rows: Rows) -> Floats:
        return (self.basis_.squares(self.basis_(rows.coded)) @ self.variances_).astype(float)


class WideRegressor(WideModel, RegressorModel):
    centre_: float
    spread_: float
    noise_: float

    def _fit(self, X: Any, y: Floats, weights: Floats) -> None:
        self.centre_, self.spread_ = float(np.average(y, weights=weights)), float(y.std()) or 1.0
        targets = (y[:, None] - self.centre_) / self.spread_
        tuned = self._fit_scores(X, Gaussian(), targets, weights, _START_FOR_NUMBERS)
        self.noise_ = 2 * tuned.loss / (weights.mean() * len(tuned.held_out)) * self.spread_**2

    def _mean(self, X: Any) -> Floats:
        return self.centre_ + self.spread_ * self._scores(X)[:, 0]

    def _doubt(self, X: Any) -> Floats:
        return self.noise_ * self._score_variance(X)


class WideClassifier(WideModel, ClassifierModel):
    def _fit(self, X: Any, y: Ints, weights: Floats) -> None:
        targets = y[:, None] == np.arange(len(self.classes_))
        self._fit_scores(X, self._likelihood, targets, weights, _START_FOR_CLASSES)

    def _probabilities(self, X: Any) -> Floats:
        return self._likelihood.mean(self._scores(X))

    def _doubt(self, X: Any) -> Floats:
        """The mutual information to second order, which can near the entropy but never pass it."""
        probabilities = self._probabilities(X)
        entropy = entr(probabilities).sum(axis=1) + 1e-300
        information = self._score_variance(X) * (1 - (probabilities**2).sum(axis=1)) / 2
        return entropy * information / (entropy + information)

    @property
    def _likelihood(self) -> Softmax:
        return Softmax(np.log(self.base_rate_).astype(np.float32))
