"""Ridge and softmax regression on feature crosses: the levels of categories, and their pairs."""

from itertools import combinations_with_replacement
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd

from prudent.features.coded import Coded
from prudent.models.wide.dual import Likelihood, solve_dual
from prudent.models.wide.scores import ScoreClassifier, ScoreModel, ScoreRegressor
from prudent.numerics.arrays import Floats, Ints, Shape, Table

_MAX_CROSSED, _BUCKETS_A_ROW, _MAX_BUCKETS = 10, 12, 2**19


class CrossModel(ScoreModel):
    """The crosses are hashed into buckets, so a model file does not say which pairs training had.

    The prior variance of a row's score is fixed. Tuning it on a sample would make it far too
    small, as few pairs recur in a sample, and the blend corrects a fit that is too bold.
    """

    variance: ClassVar[float]

    columns_: Annotated[Ints, Shape("columns")]
    weights_: Annotated[Floats, Shape("buckets", "outputs")]

    def _learn_columns(self, table: Any, weights: Floats) -> Any:
        super()._learn_columns(table, weights)
        counts = np.array([len(levels) for levels in table.levels])
        crossed = min(np.count_nonzero(counts), _MAX_CROSSED)
        self.columns_ = np.argsort(-counts, kind="stable")[:crossed]
        return self._design(table, min(_BUCKETS_A_ROW * len(table), _MAX_BUCKETS))

    def _inputs(self, X: Table) -> Any:
        return self._design(self._coded(X), len(self.weights_))

    def _design(self, coded: Coded, buckets: int) -> Any:
        """Sparse indicators, in rows of unit length. A column crossed with itself is its level."""
        from scipy.sparse import csr_array

        codes = np.nan_to_num(coded.values[:, self.columns_], nan=-1).astype(np.int64)
        first, second = np.array([*combinations_with_replacement(range(codes.shape[1]), 2)]).T
        keys = (codes[:, first] * 2**24 + codes[:, second]) * len(first) + np.arange(len(first))
        places = pd.util.hash_array(keys.ravel()) % np.uint64(buckets)
        cells = np.full(keys.size, len(first) ** -0.5, dtype=np.float32)
        starts = np.arange(0, keys.size + 1, len(first))
        return csr_array((cells, places.astype(np.int32), starts), (len(coded), buckets))

    def _fit_scores(
        self, rows: Any, likelihood: Likelihood, targets: Floats, weights: Floats, start: float
    ) -> float:
        def bucket_weights(alpha: Floats) -> Floats:
            return self.variance * (rows.T @ alpha)

        targets = targets.astype(np.float32)
        alpha = solve_dual(lambda each: rows @ bucket_weights(each), likelihood, targets, weights)
        self.weights_ = bucket_weights(alpha)
        return float(np.average(likelihood.losses(self._scores(rows), targets), weights=weights))

    def _scores(self, rows: Any) -> Floats:
        return (rows @ self.weights_).astype(float)

    def _score_variance(self, rows: Any) -> Floats:
        """The prior variance of the crosses that training lacked."""
        return self.variance * (rows**2 @ ~self.weights_.any(axis=1)).astype(float)


class CrossRegressor(CrossModel, ScoreRegressor):
    variance: ClassVar[float] = 3.0  # In units of the noise.


class CrossClassifier(CrossModel, ScoreClassifier):
    variance: ClassVar[float] = 8.0  # In log odds.
