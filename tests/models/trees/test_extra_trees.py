"""Our extremely randomised trees against scikit-learn's: the two draw from one distribution."""

import numpy as np
import pytest
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from prudent import models
from prudent.models.trees.extra_trees import grow

ROWS, TREES = 60, 400
RNG = np.random.default_rng(0)
RANKS = np.column_stack(
    [RNG.permutation(ROWS), RNG.permutation(ROWS) // 4, RNG.integers(2, size=ROWS), [0] * ROWS]
).astype(np.int32, order="F")
SCORE = RANKS[:, 0] / 20 + RANKS[:, 2] + RNG.normal(size=ROWS) / 2
WEIGHTS = RNG.lognormal(size=ROWS)


def assert_same_means(ours, theirs):
    """Each column's mean over the trees, to within its standard error."""
    ours, theirs = np.array(ours), np.array(theirs)
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / TREES)
    assert (abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 4.5 * error + 1e-9).all()


@pytest.mark.parametrize(
    ("target", "classes", "sign"),
    [(SCORE, 0, 0), (SCORE, 0, 1), (-SCORE, 0, -1), (np.digitize(SCORE, [1, 2, 3]) * 3 % 4, 4, 0)],
)
@pytest.mark.slow
def test_splits_sizes_and_means_are_scikit_learns(target, classes, sign):
    signs, tries, leaf_rows = np.array([sign, 0, 0, 0], dtype=np.int32), 3, 3
    peer = ExtraTreeClassifier if classes else ExtraTreeRegressor
    settings = {"max_features": tries, "min_samples_leaf": leaf_rows}
    settings |= {"monotonic_cst": signs if sign else None}
    ours, theirs = [], []
    for seed in np.random.default_rng(1).integers(2**31, size=TREES):
        feature, threshold, _, mean, reached = grow(
            RANKS.T, target.astype(float), WEIGHTS, classes, signs, tries, leaf_rows, seed
        )
        ours.append([len(feature), *np.eye(4)[feature[0]], threshold[0], *mean[reached]])
        fitted = peer(random_state=seed, **settings).fit(RANKS, target, WEIGHTS)
        means = fitted.predict_proba(RANKS) @ fitted.classes_ if classes else fitted.predict(RANKS)
        tree = fitted.tree_
        theirs.append([tree.node_count, *np.eye(4)[tree.feature[0]], tree.threshold[0], *means])
    assert_same_means(ours, theirs)


def test_each_leaf_holds_the_rows_that_walk_to_it():
    X = np.exp(RANKS / 3) * [1e-9, 1, 1e12, 1]
    labels = np.digitize(SCORE, [1, 2, 3])
    forest = models.ForestClassifier(5, leaf_rows=4).fit(X, labels, WEIGHTS)
    shares = forest.shares_.means(np.eye(4))
    for reached in forest.trees_.leaves(X):
        for leaf in np.unique(reached):
            rows = reached == leaf
            assert rows.sum() >= 4
            expected = np.bincount(labels[rows], WEIGHTS[rows], 4) / WEIGHTS[rows].sum()
            np.testing.assert_allclose(shares[leaf], expected, rtol=1e-6)
