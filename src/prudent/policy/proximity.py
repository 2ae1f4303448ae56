"""Forest proximity: how much each training row resembles a new one, as regards some targets.

A proximity is called with inputs (rows, columns), and gives each row's weight on each example.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from prudent.numerics.arrays import Bools, Floats, Ints

Proximity: TypeAlias = Callable[[Floats], Floats]

_TREES = 40
_FOLDS = 5
_PENALTIES = np.logspace(-3, 3, 7)
# The least rows in a leaf, over the root of their number. Larger leaves mix classes that the known
# columns tell apart.
_LEAF = 0.45


class _Split(NamedTuple):
    column: int
    cut: float
    gaps_left: bool
    children: list["_Split | Ints"]
    """A leaf is the examples in it."""


def forest_proximity(inputs: Floats, targets: Floats) -> Proximity:
    """By extremely randomised trees, from inputs to targets of shape (examples, columns).

    The trees also see a ridge regression's predictions of the targets, as in predictive mean
    matching, so that they can follow a boundary that is oblique to the columns.

    A loaded policy grows them again. They are therefore grown here, from the one stream that NumPy
    promises to keep, as scikit-learn's draws differ between its versions.
    """
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline

    examples, rng = np.arange(len(inputs)), np.random.RandomState(0)
    ridge = make_pipeline(SimpleImputer(keep_empty_features=True), RidgeCV(_PENALTIES))
    # Out of fold, an example's prediction is as rough as a new row's will be.
    index = cross_val_predict(ridge, inputs, targets, cv=PredefinedSplit(examples % _FOLDS))
    ridge.fit(inputs, targets)
    indexed, leaf = np.column_stack([inputs, index]), max(2, round(len(inputs) ** 0.5 * _LEAF))
    trees = [_grow(indexed, targets, examples, leaf, rng) for _ in range(_TREES)]

    def proximity(rows: Floats) -> Floats:
        cells = np.column_stack([rows, ridge.predict(rows)])
        weights = np.zeros((len(rows), len(inputs)))
        pending = [(tree, np.arange(len(rows))) for tree in trees]
        while pending:
            node, at = pending.pop()
            if not isinstance(node, _Split):
                weights[at[:, None], node] += 1 / len(node)
            elif len(at):
                left = _goes_left(cells[at, node.column], node.cut, node.gaps_left)
                pending += zip(node.children, (at[left], at[~left]), strict=True)
        return weights

    return proximity


def _grow(
    inputs: Floats, targets: Floats, rows: Ints, leaf: int, rng: np.random.RandomState
) -> _Split | Ints:
    """Of one random cut in each column, the one that explains most of the targets' variance."""
    if len(rows) < 2 * leaf or (targets[rows] == targets[rows[0]]).all():
        return rows
    cells, (position, side) = inputs[rows], rng.random_sample((2, inputs.shape[1]))
    low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
    cuts, gaps_left = low + position * (high - low), side < 0.5
    left = _goes_left(cells, cuts, gaps_left)
    sizes = left.sum(axis=0), (~left).sum(axis=0)
    if not len(allowed := np.flatnonzero(np.minimum(*sizes) >= leaf)):
        return rows
    sums = (targets[rows] - targets[rows].mean(axis=0)).T @ left[:, allowed]
    gains = (sums**2).sum(axis=0) / (sizes[0] * sizes[1])[allowed]
    # Among cuts that are equal but for rounding, it is the first.
    best = allowed[np.argmax(gains >= gains.max() * (1 - 1e-9))]
    sides = rows[left[:, best]], rows[~left[:, best]]
    children = [_grow(inputs, targets, each, leaf, rng) for each in sides]
    return _Split(best, cuts[best], gaps_left[best], children)


def _goes_left(cells: Floats, cuts: Floats | float, gaps_left: Bools | bool) -> Bools:
    return np.where(np.isnan(cells), gaps_left, cells <= cuts)
