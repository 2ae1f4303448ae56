"""What a policy with [tests] from release 0.1.0 needs in order to answer as it did.

Its file holds no forest, only the rows from which one is grown for each pattern of gaps.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prudent.numerics.arrays import Floats
from prudent.policy.measurements import Measurements
from prudent.policy.proximity import Proximity


@dataclass(frozen=True)
class FirstMeasurements(Measurements):
    reweighted: ClassVar[bool] = False

    def inputs(self, rows: Floats, missing: tuple[int, ...]) -> Floats:
        known = np.delete(rows - np.nan_to_num(self.values).mean(axis=0), missing, axis=1)
        return np.column_stack([known.clip(-1e30, 1e30), np.zeros(len(rows))])

    def proximity(self, inputs: Floats, targets: Floats) -> Proximity:
        """Where inputs have gaps, scikit-learn 1.10 draws another forest."""
        from sklearn.ensemble import ExtraTreesRegressor

        leaf = max(5, round(len(inputs) ** 0.5 * 0.7))
        forest = ExtraTreesRegressor(40, min_samples_leaf=leaf, random_state=0)
        visits = forest.fit(inputs, targets.squeeze()).decision_path(inputs)[0].T.tocsr()
        is_leaf = np.concatenate([tree.tree_.children_left < 0 for tree in forest.estimators_])
        shares = visits.multiply((is_leaf / np.diff(visits.indptr))[:, None]).tocsr()
        shares.eliminate_zeros()
        return lambda rows: (forest.decision_path(rows)[0] @ shares).toarray()
