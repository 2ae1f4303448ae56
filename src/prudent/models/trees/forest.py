"""Forests of extremely randomised trees, whose leaves keep their outcomes."""

from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np

from prudent.distributions import Distribution, QuantileTable
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.monotone import Monotone, column_signs
from prudent.models.trees.leaves import LeafShares, binned_quantiles, target_bins
from prudent.models.trees.sklearn_fits import Ranked
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.levels import LEVELS, student_quantiles
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, Fraction, Seed
from prudent.numerics.trees import Trees
from prudent.runtime.parallel import run_tasks

# Past this many leaves in all, they grow with the table, which bounds the size of a model.
_MOST_LEAVES = 2_000_000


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
        self,
        tree_class: Any,
        X: Floats,
        y: Any,
        weights: Floats,
        bins: Ints,
        signs: Ints | None = None,
    ) -> None:
        ranked = Ranked.of(X)
        leaf_rows = max(self.leaf_rows, 1 + len(X) * self.trees // _MOST_LEAVES)

        def grow(seed: int) -> tuple[Trees, Any]:
            tree = tree_class(
                min_samples_leaf=leaf_rows,
                max_features=float(self.column_share),
                random_state=seed,
                monotonic_cst=signs,
            )
            tree.fit(ranked.ranks, y, sample_weight=weights, check_input=False)
            if signs is None:
                return ranked.copy_tree(tree.tree_), tree.apply(ranked.ranks, check_input=False)
            return ranked.copy_tree(tree.tree_), tree.tree_.value[:, 0]

        seeds = np.random.default_rng(self.random_state).integers(2**31, size=self.trees)
        trees, found = zip(*run_tasks([partial(grow, seed) for seed in seeds]), strict=True)
        self.trees_ = Trees.joined(trees)
        if signs is None:
            reached = np.array(found, dtype=np.int32) + self.trees_.roots[:, None]
            nodes = len(self.trees_.feature)
            self.shares_ = LeafShares.count(reached, nodes, bins, int(bins.max()) + 1, weights)
        else:
            # The rows' own shares need not be monotone; scikit-learn's are clipped to be.
            self.shares_ = LeafShares.of(np.concatenate(found) * self.trees_.is_leaf()[:, None])
        self._leaf_means = self.shares_.means(self._bin_values())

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
        from sklearn.tree import ExtraTreeRegressor

        self.values_, bins = target_bins(y)
        # Splits on ranks respond to the whole distribution, and are robust to outliers.
        counts = np.bincount(bins)
        ranks = (np.cumsum(counts) - counts / 2)[bins] / len(y)
        self._grow(ExtraTreeRegressor, X, ranks, weights, bins)

    def _mean(self, X: Floats) -> Floats:
        offsets = self.trees_.over_leaves(X, lambda leaves: self._leaf_means[leaves].mean(axis=0))
        return self.values_[0] + offsets

    def _belief(self, X: Floats) -> Distribution:
        def quantiles(leaves: Ints) -> Floats:
            return binned_quantiles(self.shares_.pooled(leaves), self.values_, LEVELS)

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
        from sklearn.tree import ExtraTreeClassifier

        signs = column_signs(self)
        self._grow(ExtraTreeClassifier, X, y, weights, y, signs if signs.any() else None)

    def _probabilities(self, X: Floats) -> Floats:
        votes = self.trees_.over_leaves(X, lambda leaves: self._leaf_means[leaves].sum(axis=0))
        # The base rate has one tree's vote, so that no class is ever ruled out.
        votes += self.base_rate_
        return votes / votes.sum(axis=1, keepdims=True)
