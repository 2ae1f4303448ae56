import numpy as np

from prudent.numerics.trees import Trees


def test_one_row_ends_where_it_does_among_many():
    rng, own = np.random.default_rng(0), np.arange(200)
    children = np.minimum(own[:, None] + rng.integers(1, 12, (200, 2)), 199)
    leaves = rng.random(200) < 0.15
    children[leaves] = own[leaves, None]
    splits = rng.integers(0, 4, 200), rng.integers(0, 3, 200) * 1.0, rng.random(200) < 0.5
    trees = Trees(4, own[::20], *splits, children)
    X = rng.choice([0, 1, 2, 3, np.nan], (50, 4))
    singly = np.hstack([trees.leaves(row[None]) for row in X])
    np.testing.assert_array_equal(singly, trees.leaves(X))
