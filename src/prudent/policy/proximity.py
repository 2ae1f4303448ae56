"""Forest proximity: how much each training row resembles a new one, as regards some targets."""

from typing import Any

import numpy as np

from prudent.numerics.arrays import Floats

_TREES = 40
_FOLDS = 5
_PENALTIES = np.logspace(-3, 3, 7)


class Proximity:
    """Extremely randomised trees from inputs to targets, both of shape (examples, columns).

    If `indexed`, the trees also see a ridge regression's predictions of the targets, as in
    predictive mean matching, so that they can follow a boundary that is oblique to the columns.
    """

    def __init__(self, inputs: Floats, targets: Floats, leaf: int, indexed: bool) -> None:
        from sklearn.ensemble import ExtraTreesRegressor
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import RidgeCV
        from sklearn.model_selection import KFold, cross_val_predict
        from sklearn.pipeline import make_pipeline

        targets, self._ridge = targets.squeeze(), None
        if indexed:
            ridge = make_pipeline(SimpleImputer(keep_empty_features=True), RidgeCV(_PENALTIES))
            # Out of fold, an example's prediction is as rough as a new row's will be.
            folds = KFold(_FOLDS, shuffle=True, random_state=0)
            index = cross_val_predict(ridge, inputs, targets, cv=folds)
            self._ridge, inputs = ridge.fit(inputs, targets), np.column_stack([inputs, index])
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=0)
        visits = forest.fit(inputs, targets).decision_path(inputs)[0].T.tocsr()
        is_leaf = np.concatenate([tree.tree_.children_left < 0 for tree in forest.estimators_])
        self._forest: Any = forest
        self._shares = visits.multiply((is_leaf / np.diff(visits.indptr))[:, None]).tocsr()
        self._shares.eliminate_zeros()

    def __call__(self, inputs: Floats) -> Floats:
        """Each row's weight on each example, shape (rows, examples)."""
        if self._ridge is not None:
            inputs = np.column_stack([inputs, self._ridge.predict(inputs)])
        return (self._forest.decision_path(inputs)[0] @ self._shares).toarray()
