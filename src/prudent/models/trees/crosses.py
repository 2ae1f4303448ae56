"""Boosting on target statistics of feature crosses: the levels of categories, and their pairs."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd

from prudent.features.expansion import Layout
from prudent.models.early_stopping import Validation
from prudent.models.trees.boosting import Boosting, BoostingClassifier, BoostingRegressor
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.settings import Count, Fraction, Seed

_MAX_CROSSED, _FOLDS = 10, 8
# So few that a model file does not single out the pairs that training had among all the others.
_BUCKETS_A_ROW = 200
_STEPS = 32  # A mean is rounded to these steps of its unit, so that it gives no row's target away.


@dataclass(frozen=True)
class CrossStatistics:
    """For each hashed cross that some rows have: their weight, and their shrunk mean targets."""

    keys: Annotated[Ints, Shape("crosses")]
    statistics: Annotated[Floats, Shape("crosses", "statistics")]

    def __post_init__(self) -> None:
        if not len(self.keys):
            raise ValueError("there must be a cross")

    @classmethod
    def learn(cls, crosses: Ints, targets: Floats, weights: Floats) -> tuple[Self, Floats]:
        """The statistics of all the rows, and each row's own from the other folds."""
        keys, places = np.unique(crosses, return_inverse=True)
        places, terms = places.reshape(crosses.shape), np.column_stack([weights, targets])
        terms[:, 1:] = weights[:, None] * (targets - np.average(targets, 0, weights))

        def totals(rows: slice) -> Floats:
            cells, repeated = places[rows].ravel(), terms[rows].repeat(crosses.shape[1], axis=0)
            return np.column_stack([np.bincount(cells, each, len(keys)) for each in repeated.T])

        whole, own = totals(slice(None)), np.empty((*places.shape, terms.shape[1]), np.float32)
        for fold in (slice(first, None, _FOLDS) for first in range(_FOLDS)):
            own[fold] = _shrunk(whole - totals(fold))[places[fold]]
        return cls(keys, _shrunk(whole)), own

    def __call__(self, crosses: Ints) -> Floats:
        """(rows, crosses, statistics), and 0 for a cross that no row had."""
        places = np.searchsorted(self.keys, crosses).clip(max=len(self.keys) - 1)
        return self.statistics[places] * (self.keys[places] == crosses)[..., None]


def _shrunk(totals: Floats) -> Floats:
    totals = np.column_stack([totals[:, 0], totals[:, 1:] / (totals[:, :1] + 1)])
    return (np.round(totals * _STEPS) / _STEPS).astype(np.float32)


class CrossBoosting(Boosting):
    """Count and target encoding of the categories with most levels, and of each pair of them."""

    member_name: ClassVar[str] = "crosses"
    layout: ClassVar[Layout] = "codes"
    leaves, leaf_rows, column_share, random_splits, monotone = 24, 20, 0.2, True, None

    columns_: Annotated[Ints, Shape("crossed")]
    others_: Annotated[Ints, Shape("others")]
    buckets_: int
    statistics_: CrossStatistics

    def __init__(
        self, rate: Fraction = 0.08, most_rounds: Count = 500, random_state: Seed = 0
    ) -> None:
        self.rate = rate
        self.most_rounds = most_rounds
        self.random_state = random_state

    def _learn_columns(self, table: Any, weights: Floats) -> Floats:
        counts = np.array([len(levels) for levels in table.levels])
        crossed = min(np.count_nonzero(counts), _MAX_CROSSED)
        self.columns_ = np.argsort(-counts, kind="stable")[:crossed]
        self.others_ = np.flatnonzero(~np.isin(table.sources(), self.columns_))
        self.buckets_ = min(_BUCKETS_A_ROW * len(table), 2**31)
        return super()._learn_columns(table, weights)

    def _train(self, X: Floats, y: Any, weights: Floats, validation: Validation) -> None:
        targets = y[:, None] == np.unique(y)[1:] if y.dtype.kind == "i" else y[:, None]
        rows = np.random.default_rng(self.random_state).permutation(
            np.flatnonzero(~validation.rows)
        )
        self.statistics_, own = CrossStatistics.learn(
            self._crosses(X[rows]), targets[rows], weights[rows] / weights[rows].mean()
        )
        features = self._features(X)
        features[rows, len(self.others_) :] = own.reshape(len(rows), -1)
        super()._train(features, y, weights, validation)

    def _outputs(self, X: Floats) -> Floats:
        return super()._outputs(self._features(X))

    def _features(self, X: Floats) -> Floats:
        found = self.statistics_(self._crosses(X))
        return np.hstack([X[:, self.others_], found.reshape(len(X), np.prod(found.shape[1:]))])

    def _crosses(self, X: Floats) -> Ints:
        """A hash for each row and pair of columns. A column paired with itself is its level."""
        codes = np.nan_to_num(X[:, self.columns_], nan=-1).astype(np.int64)
        first, second = np.array([*combinations_with_replacement(range(codes.shape[1]), 2)]).T
        keys = (codes[:, first] * 2**24 + codes[:, second]) * len(first) + np.arange(len(first))
        hashes = pd.util.hash_array(keys.ravel()) % np.uint64(self.buckets_)
        return hashes.astype(np.int32).reshape(keys.shape)


class CrossRegressor(BoostingRegressor, CrossBoosting):
    pass


class CrossClassifier(BoostingClassifier, CrossBoosting):
    pass
