"""A single decision tree, small enough to read."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.special import gammaln, softmax

from prudent.distributions import Distribution, StudentT
from prudent.models.base import ClassifierModel, Model, RegressorModel
from prudent.models.monotone import Monotone, column_signs
from prudent.models.trees.ranks import Ranked
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.posterior import positive_noise
from prudent.numerics.settings import Count, NonNegative
from prudent.numerics.trees import Trees

_STRENGTHS = np.array([4, 1, 1 / 4, 1 / 16])


class Tree(Model):
    """A classification or regression tree (CART).

    Parameters
    ----------
    depth : int or None
        The most splits on the way to a leaf. None sets no limit.
    leaf_rows : int
        The fewest training rows in a leaf.
    prior_rows : float
        Smoothing; 0 is none. For numbers, the weight in rows of the pooled variance in each leaf.
        For classes, that of the parent's shares, in rows outside the commonest class.
    monotone : dict, optional
        For each column in which the prediction may only go one way: "up" or "down" or, of two
        classes, the one that a higher value favours.
    """

    member_name: ClassVar[str] = "tree"
    # Ties between equally good splits fall differently for repeated rows.
    randomised: ClassVar[bool] = True

    tree_: Trees
    rows_: Annotated[Floats, Shape("nodes")]

    def __init__(
        self,
        depth: Count | None = 4,
        leaf_rows: Count = 3,
        prior_rows: NonNegative = 1.0,
        *,
        monotone: Monotone = None,
    ) -> None:
        self.depth = depth
        self.leaf_rows = leaf_rows
        self.prior_rows = prior_rows
        self.monotone = monotone

    def rules(self) -> str:
        """The tree as indented conditions, with the prediction and training rows of each leaf."""
        return "\n".join(self._lines(0, ""))

    def check_state(self) -> None:
        super().check_state()
        if len(self.rows_) != len(self.tree_.feature):
            raise ValueError("every node of a tree needs its outcomes")

    def _grow(self, tree_class: Any, X: Floats, y: Any, weights: Floats) -> Any:
        ranked, signs = Ranked.of(X), column_signs(self)
        tree = tree_class(
            max_depth=self.depth,
            min_samples_leaf=self.leaf_rows,
            random_state=0,
            monotonic_cst=signs if signs.any() else None,
        )
        grown = tree.fit(ranked.ranks, y, sample_weight=weights).tree_
        self.tree_, self.rows_ = ranked.copy_tree(grown), grown.weighted_n_node_samples.copy()
        return grown

    def node(self, index: int) -> tuple[str, tuple[int, ...]]:
        """A split's condition with its children if true and if false; or a leaf's prediction."""
        left, right = self.tree_.children[index].tolist()
        if left == index:
            return f"{self._describe_leaf(index)} ({self.rows_[index]:,.10g} rows)", ()
        column = self.tree_.feature[index]
        name = self.expansion_.names[column]
        if self.expansion_.is_indicator(column):
            return name, (right, left)
        return f"{name} <= {self.tree_.threshold[index]:.6g}", (left, right)

    def _lines(self, index: int, indent: str) -> Iterator[str]:
        text, children = self.node(index)
        if not children:
            yield indent + text
        for opening, child in zip((f"if {text}:", "else:"), children, strict=False):
            yield indent + opening
            yield from self._lines(child, indent + "    ")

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
        if self.monotone:
            # The impurity is about the rows' own mean, which a constraint may have moved.
            reached = self.tree_.leaves(X)[0]
            squares = weights * ((y - self.means_[reached]) / unit) ** 2
            scatter = np.bincount(reached, squares, len(leaf))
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
    chances_: Annotated[Floats, Shape("nodes", "classes")] | None = None

    def _fit(self, X: Floats, y: Ints, weights: Floats) -> None:
        from sklearn.tree import DecisionTreeClassifier

        grown = self._grow(DecisionTreeClassifier, X, y, weights)
        self.counts_ = grown.value[:, 0] * self.rows_[:, None]
        self.chances_ = self._shrunk() if self.prior_rows else None
        if self.chances_ is not None and self.monotone:
            self._keep_monotone(self.chances_)

    def _shrunk(self) -> Floats:
        """Each node's shares under a mixture of Dirichlet priors that are centred on its parent's.

        They are worth about `prior_rows` rows outside the commonest class, as a risk is known only
        as well as its cases are many. That is capped at √rows, or no leaf could show a rare class.
        A split's evidence weighs the strengths, so one that parts the classes is hardly shrunk.
        """
        chances = np.tile(self.base_rate_, (len(self.rows_), 1))
        usual = self.prior_rows / max(1 - self.base_rate_.max(), self.rows_[0] ** -0.5)
        for parent in np.flatnonzero(~self.tree_.is_leaf()):
            nodes = self.tree_.children[parent]
            # The axes are the strengths, the two children and the classes.
            prior = usual * _STRENGTHS[:, None, None] * np.maximum(chances[parent], 1e-100)
            counts = self.counts_[nodes] + prior
            evidence = (_log_beta(counts) - _log_beta(prior)).sum(axis=1)
            shares = counts / counts.sum(axis=2, keepdims=True)
            chances[nodes] = np.tensordot(softmax(evidence), shares, 1)
        return chances

    def _keep_monotone(self, chances: Floats) -> None:
        """In place. Below a constrained split, each side stays on its own side of their middle."""
        signs, risks = column_signs(self), chances[:, 1].copy()
        low, high = np.zeros(len(risks)), np.ones(len(risks))
        for parent in np.flatnonzero(~self.tree_.is_leaf()):
            nodes = self.tree_.children[parent]
            low[nodes], high[nodes] = low[parent], high[parent]
            if sign := signs[self.tree_.feature[parent]]:
                lower, upper = nodes[::sign]
                high[lower] = low[upper] = np.clip(risks[nodes].mean(), low[parent], high[parent])
        risks = np.clip(risks, low, high)
        chances[:] = np.column_stack([1 - risks, risks])

    def leaf_chances(self, nodes: Ints) -> Floats:
        """The probabilities (nodes, classes) of a row that ends at each of these nodes."""
        if self.chances_ is not None:
            return self.chances_[nodes]
        counts = self.counts_[nodes]
        if self.monotone:
            # A tree from an earlier release. Smoothing small leaves more could swap their order.
            usual = self.rows_[self.tree_.is_leaf()].mean()
            counts *= usual / counts.sum(axis=1, keepdims=True)
        counts += self.prior_rows * self.base_rate_
        return counts / counts.sum(axis=1, keepdims=True)

    def _probabilities(self, X: Floats) -> Floats:
        return self.leaf_chances(self.tree_.leaves(X)[0])

    def _describe_leaf(self, node: int) -> str:
        chances, counts = self.leaf_chances(np.array([node]))[0], self.counts_[node]
        order = np.argsort(-chances, kind="stable")
        if not self.prior_rows:  # The counts are then the risks, as a textbook prints them.
            return ", ".join(f"{self.classes_[c]} {counts[c]:,.6g}" for c in order if counts[c])
        shown = [code for place, code in enumerate(order) if place < 2 or counts[code]]
        return ", ".join(f"{self.classes_[code]} {100 * chances[code]:.3g}%" for code in shown)


def _log_beta(counts: Floats) -> Floats:
    """The log of the multivariate beta function, over the last axis."""
    return gammaln(counts).sum(axis=-1) - gammaln(counts.sum(axis=-1))
