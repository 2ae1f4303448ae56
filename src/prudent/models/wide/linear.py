"""Ridge and softmax regression on a text's n-grams or an encoder's vectors, and other columns."""

from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from prudent.features.coded import Coded
from prudent.models.scaling import Scaling
from prudent.models.wide.bases import RadialBasis, VectorBasis, WordBasis
from prudent.models.wide.dual import Likelihood, solve_dual
from prudent.models.wide.scores import ScoreClassifier, ScoreModel, ScoreRegressor
from prudent.models.wide.tuning import TUNING_ROWS, tune
from prudent.numerics.arrays import Floats, Ints, Shape, Table, random_rows

Reads: TypeAlias = Literal["words", "vectors", "vector-kernel"]

_BASES: dict[str, Any] = {"words": WordBasis, "vectors": VectorBasis, "vector-kernel": RadialBasis}


class Rows(NamedTuple):
    coded: Coded
    matrix: Floats


class WideModel(ScoreModel):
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
    ) -> float:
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
        squares = weights.astype(np.float32) @ basis.squares(design)
        self.variances_ = tuned.variances(likelihood, squares / spread) / spread
        return float(tuned.loss / (weights.mean() * len(some)))

    def _standard(self, rows: Rows) -> Floats:
        return self.scaling_(rows.matrix[:, self.ordinary_])

    def _scores(self, rows: Rows) -> Floats:
        wide = self.basis_(rows.coded) @ self.weights_
        return wide + self._standard(rows) @ self.slopes_ + self.intercept_

    def _score_variance(self, rows: Rows) -> Floats:
        return (self.basis_.squares(self.basis_(rows.coded)) @ self.variances_).astype(float)


class WideRegressor(WideModel, ScoreRegressor):
    pass


class WideClassifier(WideModel, ScoreClassifier):
    pass
