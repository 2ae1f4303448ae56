"""Selective labels: whether the rows without a target differ plainly from those with one."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy.special import ndtri

from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.defaults import MemberSpec
from prudent.blend.folds import Folds
from prudent.blend.members import TrainingSet
from prudent.blend.size import Size
from prudent.features.coded import UNSEEN, Coded
from prudent.features.expansion import MAX_INDICATORS
from prudent.models.linear.logistic import LogisticClassifier
from prudent.models.trees.boosting import BoostingClassifier
from prudent.numerics.arrays import Bools, Floats, Ints, Shape, random_rows
from prudent.validation.estimates import FALSE_ALARM_RATE
from prudent.validation.ranks import separation

LIKE_UNLABELLED = "like the rows that had no target"
MAX_ROWS = 2000
"""Of each kind. That many show an AUC to within 0.01."""

_MIN_ROWS = 20
_PLAIN_AUC = 0.7  # one column whose means lie three quarters of a standard deviation apart
_FLAGGED_RATIO = 3  # how much commoner a flagged row is among the unlabelled than the labelled


@dataclass(frozen=True)
class Selection:
    """A classifier that tells unlabelled rows from labelled ones.

    Attributes
    ----------
    columns : the positions of the coded columns that it reads
    auc : on held-out rows
    clearest : the column that does best alone
    """

    blend: ClassBlend
    columns: Annotated[Ints, Shape("columns")]
    auc: float
    clearest: str

    @classmethod
    def learn(
        cls, labelled: Coded, unlabelled: Coded, seed: int, ignored: Bools | None = None
    ) -> Self | None:
        """A classifier two-sample test. None unless the two kinds of row differ plainly.

        Derived columns are not read, nor categories of very many levels: those were learnt from
        the labelled rows, so any other rows differ in them.
        """
        usable = ~labelled.derived & [len(each) <= MAX_INDICATORS for each in labelled.levels]
        columns = np.flatnonzero(usable if ignored is None else usable & ~ignored)
        if min(len(labelled), len(unlabelled)) < _MIN_ROWS or not len(columns):
            return None
        parts = [each[random_rows(len(each), MAX_ROWS, seed)] for each in (labelled, unlabelled)]
        coded = _only(parts[0].above(parts[1]), columns)
        kinds = np.repeat([0, 1], [len(part) for part in parts])
        # With equal weight on each kind, the odds are the ratio of their densities.
        weights = len(kinds) / 2 / np.bincount(kinds)[kinds]
        folds = Folds.make(len(kinds), kinds, None, None, None, seed)
        specs = {
            "linear": MemberSpec(LogisticClassifier()),
            "boosting": MemberSpec(BoostingClassifier(leaves=6, rate=0.2, most_rounds=60)),
        }
        if not Size.of(coded, 2).affords("linear"):
            specs = choose_members(["softmax", "sparse"], coded, len(kinds), 2)
        blend, chances, _ = learn_classes(specs, TrainingSet(coded, kinds, weights, folds, seed, 1))
        auc, z = separation(chances[:, 1], kinds == 1)
        if auc < _PLAIN_AUC or z < ndtri(1 - FALSE_ALARM_RATE):
            return None
        alone = [
            _alone(x, bool(n), kinds) for x, n in zip(coded.values.T, coded.levels, strict=True)
        ]
        return cls(blend, columns, auc, coded.names[int(np.argmax(alone))])

    def resembles_unlabelled(self, coded: Coded) -> Bools:
        chances = _only(coded, self.columns).by_blocks(self.blend.probabilities)
        return chances[:, 1] > _FLAGGED_RATIO * chances[:, 0]

    @property
    def warning(self) -> str:
        return (
            f"The rows with no target differ plainly from those with one, most of all in "
            f"{self.clearest!r} (AUC {self.auc:.2f}), as when only approved cases show an outcome. "
            "The scores hold only for rows like the labelled ones, and status flags new rows like "
            "the others. `decide --explore` would collect outcomes for those too."
        )


def _only(coded: Coded, columns: Ints) -> Coded:
    some = coded.select(columns)
    unseen = (some.values == UNSEEN) & np.array([bool(each) for each in some.levels])
    return replace(some, values=np.where(unseen, np.nan, some.values))


def _alone(values: Floats, category: bool, kinds: Ints) -> float:
    """The share of the kinds' variance that a column's levels, or its deciles, explain."""
    if not category and not np.isnan(values).all():
        deciles = np.nanquantile(values, np.linspace(0, 1, 11))
        values = np.where(np.isnan(values), np.nan, np.searchsorted(deciles, values))
    cells = np.unique(values, return_inverse=True)[1]
    explained = (np.bincount(cells, kinds) / np.bincount(cells))[cells].var() / kinds.var()
    return float(explained - cells.max() / len(kinds))
