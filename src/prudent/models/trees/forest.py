"""Forests of extremely randomised trees, whose leaves keep their outcomes."""

from functools import cached_property, partial
from typing import Annotated, ClassVar

import numpy as np

from prudent.distributions import Distribution, QuantileTable
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.monotone import Monotone, column_signs
from prudent.models.trees.leaves import LeafShares, target_bins
from prudent.models.trees.ranks import Ranked
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.levels import LEVELS, student_quantiles
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, Fraction, Seed
from prudent.numerics.trees import Trees
from prudent.runtime.parallel import run_tasks

# Past this many leaves in all, they grow with the table, which bounds the size of a model.
_MAX_LEAVES = 2_000_000
# A long table's thresholds lie on a grid, so that each takes two bytes in a model file.
_GRID, _GRID_FROM = 2048, 5000


class Forest(Model):
    """Extremely randomised trees, with the distribution of the outcomes in each leaf.

    Parameters
    ----------
    trees : int
    leaf_rows : int
        The fewest training rows in a leaf.
    column_share : float
        The share of the columns that each split chooses among.
    random_state : int
    """

    member_name: ClassVar[str] = "forest"
    randomised: ClassVar[bool] = True
    relative_weights: ClassVar[bool] = True

    trees_: Trees
    shares_: LeafShares

    def __init__(
        self,
        trees: Count = 200,
        leaf_rows: Count = 2,
        column_share: Fraction = 0.5,
        random_state: Seed = 0,
    ) -> None:
        self.trees = trees
        self.leaf_rows = leaf_rows
        self.column_share = column_share
        self.random_state = random_state

    def check_state(self) -> None:
        super().check_state()
        sizes = self.shares_.sizes
        if len(sizes) != len(self.trees_.feature) or not sizes[self.trees_.is_leaf()].all():
            raise ValueError("every leaf of a forest needs its outcomes")

    def _grow(
        self, X: Floats, target: Floats, weights: Floats, bins: Ints, classes: int, signs: Ints
    ) -> None:
        """Splits on `target`, which holds codes if there are `classes`; leaves count `bins`."""
        from prudent.models.trees.extra_trees import grow

        ranked = Ranked.of(X, _GRID if len(X) > _GRID_FROM else None)
        weights = weights / weights.mean()
        leaf_rows = int(max(min(self.leaf_rows, len(X)), 1 + len(X) * self.trees // _MAX_LEAVES))
        tries = max(1, int(self.column_share * X.shape[1]))
        settings = classes, signs.astype(np.int32), tries, leaf_rows
        seeds = np.random.default_rng(self.random_state).integers(2**63, size=self.trees)
        tasks = [partial(grow, ranked.ranks.T, target, weights, *settings, seed) for seed in seeds]
        grown = run_tasks(tasks)
        sizes = [len(feature) for feature, *_ in grown]
        feature, rank, left, mean, reached = map(np.concatenate, zip(*grown, strict=True))
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        left += np.repeat(roots, sizes)
        leaf = left == np.arange(len(left))
        self.trees_ = ranked.trees(roots, feature, rank, np.column_stack([left, left + ~leaf]))
        if signs.any():
            # The rows' own shares need not be monotone; the means are clipped to be.
            self.shares_ = LeafShares.of(np.column_stack([1 - mean, mean]) * leaf[:, None])
        else:
            reached = reached.reshape(self.trees, -1) + roots[:, None]
            self.shares_ = LeafShares.count(reached, len(leaf), bins, int(bins.max()) + 1, weights)
        self._leaf_means = self.shares_.means(self._bin_values())

    def _leaf_sums(self, X: Floats) -> Floats:
        means = self._leaf_means
        return self.trees_.over_leaves(X, lambda leaves: means.take(leaves, axis=0).sum(axis=0))

    def _bin_values(self) -> Floats:
        return np.eye(self.shares_.bins)

    @cached_property
    def _leaf_means(self) -> Floats:
        """Set by fitting, as predicting must change nothing, and worked out again after loading."""
        return self.shares_.means(self._bin_values())


class ForestRegressor(RegressorModel, Forest):
    """A quantile regression forest: the pooled distribution of the targets in a row's leaves.

    It needs no assumption about the shape, so it follows skew, spikes and separate branches. It
    cannot predict beyond the targets it has seen. The parameters are those of `Forest`.
    """

    gives: ClassVar = "quantiles"

    values_: Annotated[Floats, Shape("bins")]

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self.values_, bins = target_bins(y)
        # Splits on ranks respond to the whole distribution, and are robust to outliers.
        counts = np.bincount(bins)
        ranks = (np.cumsum(counts) - counts / 2)[bins] / len(y)
        self._grow(X, ranks, weights, bins, 0, np.zeros(X.shape[1], dtype=int))

    def _mean(self, X: Floats) -> Floats:
        return self.values_[0] + self._leaf_sums(X) / len(self.trees_.roots)

    def _belief(self, X: Floats) -> Distribution:
        quantiles = partial(self.shares_.quantiles, values=self.values_, levels=LEVELS)
        # A little kernel smoothing gives a density, and tails beyond the targets that were seen.
        width = positive_noise(
            float(np.ptp(self.values_)) / len(self.values_) / 10, self.values_[0]
        )
        table = self.trees_.over_leaves(X, quantiles) + width * student_quantiles(4)
        return QuantileTable(LEVELS, table)

    def _bin_values(self) -> Floats:
        return self.values_ - self.values_[0]


class ForestClassifier(ClassifierModel, Forest):
    """Extremely randomised trees: the class shares in a row's leaves, averaged.

    The parameters are those of `Forest` and, for two classes, `monotone`: the class that a higher
    value of a column favours, as in ``{"Income": "good"}``.
    """

    def __init__(
        self,
        trees: Count = 200,
        leaf_rows: Count = 2,
        column_share: Fraction = 0.5,
        random_state: Seed = 0,
        *,
        monotone: Monotone = None,
    ) -> None:
        super().__init__(trees, leaf_rows, column_share, random_state)
        self.monotone = monotone

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        # For two classes, Gini's impurity is the squared error of their codes.
        classes = len(self.classes_) if len(self.classes_) > 2 else 0
        self._grow(X, y.astype(float), weights, y, classes, column_signs(self))

    def _probabilities(self, X: Floats) -> Floats:
        votes = self._leaf_sums(X)
        # The base rate has one tree's vote, so that no class is ever ruled out.
        votes += self.base_rate_
        return votes / votes.sum(axis=1, keepdims=True)
