"""A single decision tree, small enough to read."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np

from prudent.distributions import Distribution, StudentT
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.trees.sklearn_fits import Ranked
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, NonNegative
from prudent.numerics.trees import Trees


class Tree(Model):
    """A classification or regression tree (CART).

    Parameters
    ----------
    depth : int or None
        The most splits on the way to a leaf. None sets no limit.
    leaf_rows : int
        The fewest training rows in a leaf.
    prior_rows : float
        Smoothing: the weight, in rows, of the overall distribution in each leaf. 0 is none.
    """

    member_name: ClassVar[str] = "tree"
    # Ties between equally good splits fall differently for repeated rows.
    randomised: ClassVar[bool] = True

    tree_: Trees
    rows_: Annotated[Floats, Shape("nodes")]

    def __init__(
        self, depth: Count | None = 4, leaf_rows: Count = 3, prior_rows: NonNegative = 1.0
    ) -> None:
        self.depth = depth
        self.leaf_rows = leaf_rows
        self.prior_rows = prior_rows

    def rules(self) -> str:
        """The tree as indented conditions, with the prediction and training rows of each leaf."""
        return "\n".join(self._lines(0, ""))

    def check_state(self) -> None:
        super().check_state()
        if len(self.rows_) != len(self.tree_.feature):
            raise ValueError("every node of a tree needs its outcomes")

    def _grow(self, tree_class: Any, X: Floats, y: Any, weights: Floats) -> Any:
        ranked = Ranked.of(X)
        tree = tree_class(max_depth=self.depth, min_samples_leaf=self.leaf_rows, random_state=0)
        grown = tree.fit(ranked.ranks, y, sample_weight=weights).tree_
        self.tree_, self.rows_ = ranked.copy_tree(grown), grown.weighted_n_node_samples.copy()
        return grown

    def _lines(self, node: int, indent: str) -> Iterator[str]:
        left, right = self.tree_.children[node]
        if left == node:
            yield f"{indent}{self._describe_leaf(node)} ({self.rows_[node]:,.10g} rows)"
            return
        column = self.tree_.feature[node]
        condition = self.expansion_.names[column]
        if self.expansion_.is_indicator(column):
            left, right = right, left
        else:
            condition += f" <= {self.tree_.threshold[node]:.6g}"
        yield f"{indent}if {condition}:"
        yield from self._lines(left, indent + "    ")
        yield f"{indent}else:"
        yield from self._lines(right, indent + "    ")

    def _describe_leaf(self, node: int) -> str:
        raise NotImplementedError


class TreeRegressor(RegressorModel, Tree):
    """A regression tree, with a Student-t in each leaf. The parameters are those of `Tree`."""

    means_: Annotated[Floats, Shape("nodes")]
    spreads_: Annotated[Floats, Shape("nodes")]

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        from sklearn.tree import DecisionTreeRegressor

        centre, unit = y.mean(), positive_noise(y.std(), y.mean())
        grown = self._grow(DecisionTreeRegressor, X, (y - centre) / unit, weights)
        self.means_ = centre + unit * grown.value[:, 0, 0]
        leaf, scatter = self.tree_.is_leaf(), self.rows_ * np.maximum(grown.impurity, 0)
        pooled = max(scatter[leaf].sum() / self.rows_[0], 1e-12)
        variance = (scatter + self.prior_rows * pooled) / (self.rows_ + self.prior_rows)
        self.spreads_ = unit * np.sqrt(np.maximum(variance, 1e-12) * (1 + 1 / self.rows_))

    def _belief(self, X: Floats) -> Distribution:
        leaf = self.tree_.leaves(X)[0]
        return StudentT(self.rows_[leaf] + 2, self.means_[leaf], self.spreads_[leaf])

    def _describe_leaf(self, node: int) -> str:
        return f"{self.means_[node]:.5g} ± {self.spreads_[node]:.3g}"


class TreeClassifier(ClassifierModel, Tree):
    """A classification tree, with class counts in each leaf. The parameters are those of `Tree`."""

    counts_: Annotated[Floats, Shape("nodes", "classes")]

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        from sklearn.tree import DecisionTreeClassifier

        grown = self._grow(DecisionTreeClassifier, X, y, weights)
        self.counts_ = grown.value[:, 0] * self.rows_[:, None]

    def _probabilities(self, X: Floats) -> Floats:
        counts = self.counts_[self.tree_.leaves(X)[0]] + self.prior_rows * self.base_rate_
        return counts / counts.sum(axis=1, keepdims=True)

    def _describe_leaf(self, node: int) -> str:
        counts = self.counts_[node]
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return ", ".join(f"{self.classes_[code]} {counts[code]:,.6g}" for code in order)
