"""How unlike the training rows a row is, as a p-value calibrated on held-out distances."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd

from prudent.models.base import as_table
from prudent.models.targets import as_target
from prudent.models.unsupervised.base import MixedModel
from prudent.models.unsupervised.novelty_score import GroupDensities
from prudent.numerics.arrays import Floats, Ints, Shape, Table, random_rows, row_blocks
from prudent.numerics.settings import check_whole
from prudent.validation.splits import make_folds

NOVEL = 0.02
"""The p-value at or below which a row is called novel: one ordinary row in fifty gets it."""

MOST_GROUPS = 10
MOST_DIMENSIONS = 128


class Novelty(MixedModel):
    """Finds rows that are unlike those it was fitted on.

    A row's strangeness is its Mahalanobis distance to the nearest class (or cluster, without
    labels), plus the surprise of its categories there. A gap adds nothing. The p-value ranks
    that among training rows that were held out, so about 1% of fresh rows from the same source get
    0.01 or less, whether or not the data are Gaussian. Among and beyond the few strangest training
    rows, where ranks are too coarse, it follows a fitted exponential tail.

    Parameters
    ----------
    max_rows : int
        A longer table is sampled down to this.
    random_state : int
        Fixes the sample, the folds and the clusters.

    Attributes
    ----------
    held_out_ : shape (rows,)
        The strangeness of the training rows while each was held out, in rising order.
    """

    randomised: ClassVar[bool] = True

    groups_: GroupDensities
    held_out_: Annotated[Floats, Shape("rows")]

    def __init__(self, max_rows: int = 5000, random_state: int | None = 0) -> None:
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn from rows (rows, columns) and, if they have them, class labels (rows,)."""
        check_whole("max_rows", self.max_rows, 2)
        table, rng = as_table(X), np.random.default_rng(self.random_state)
        rows = random_rows(len(table), self.max_rows, rng)
        labels = None if y is None else as_target(y, len(table))[rows]
        numbers, levels, _ = self._learn_parts(table, None, rows)
        numbers = _narrowed(self._rescaled(numbers))
        tame = np.clip(numbers, -8, 8)
        group = _clusters(tame, rng) if labels is None else _largest_classes(labels)
        self.groups_ = GroupDensities.learn(tame, levels, self.parts_, group)
        strangeness = [
            GroupDensities.learn(tame[train], levels[train], self.parts_, group[train]).strangeness(
                numbers[test], levels[test]
            )
            for train, test in _folds(numbers, levels, self.random_state)
        ]
        self.held_out_ = np.sort(np.concatenate([[], *strangeness]))
        self.__dict__.pop("_tail", None)
        return self

    def p_value(self, X: Table) -> Floats:
        """The chance that a row from the training source is at least as strange, shape (rows,)."""
        values = self._values(X)
        strangeness = np.empty(len(values))
        for block in row_blocks(len(values), values.shape[1], cells=2**16):
            numbers, levels = self.parts_.split(values[block])
            strangeness[block] = self.groups_.strangeness(_narrowed(numbers), levels)
        # Rounding must not rank a copy of a training row above it.
        stranger = len(self.held_out_) - np.searchsorted(self.held_out_, strangeness - 1e-9)
        start, share, total, count = self._tail
        excess = np.maximum(strangeness - start, 0)
        tail = share * (1 + excess / total) ** -count
        return np.where(excess > 1e-9, tail, (stranger + 1) / (len(self.held_out_) + 1))

    def check_state(self) -> None:
        super().check_state()
        dimensions = min(len(self.parts_.numbers), MOST_DIMENSIONS)
        if self.groups_.shifts.shape != (self.parts_.level_counts.sum() + 1, dimensions):
            raise ValueError("the groups do not match the columns")

    @cached_property
    def _tail(self) -> tuple[float, float, float, int]:
        """Where the tail starts, its share of the rows, and the sum and count of its excesses.

        It is the predictive of an exponential, so it is long where few rows inform it. The two
        largest excesses count only as "at least the third", lest one freak hide all novelty.
        """
        ranked = self.held_out_
        if len(ranked) < 3:
            return np.inf, 1.0, 1.0, 1
        size = int(np.clip(len(ranked) // 5, 1, 40))
        start, count = ranked[-size - 1], size - 2 * (size >= 10)
        total = (np.minimum(ranked[-size:], ranked[count - size - 1]) - start).sum()
        share = (size + 1) / (len(ranked) + 1)
        return float(start), float(share), max(float(total), 0.1 * count), count

    def _rescaled(self, numbers: Floats) -> Floats:
        """Re-centre and rescale where a few wild values have swollen a column's spread."""
        low, middle, high = np.nan_to_num(pd.DataFrame(numbers).quantile([0.02, 0.5, 0.98]))
        swollen = (high > low) & (high - low < 1)
        shift, factor = np.where(swollen, middle, 0), np.where(swollen, (high - low) / 4, 1)
        parts = self.parts_
        self.parts_ = replace(
            parts,
            centre=parts.centre + shift * parts.scale,
            scale=parts.scale * factor,
            steps=parts.steps / factor,
        )
        return (numbers - shift) / factor


def _narrowed(numbers: Floats) -> Floats:
    """Summing columns in blocks keeps distances roughly, and bounds the cost of a wide table."""
    if (width := numbers.shape[1]) <= MOST_DIMENSIONS:
        return numbers
    starts = np.arange(MOST_DIMENSIONS) * width // MOST_DIMENSIONS
    sums = np.add.reduceat(np.nan_to_num(numbers), starts, axis=1)
    return sums / np.sqrt(np.diff(starts, append=width))


def _largest_classes(labels: Any) -> Ints:
    """Each row's class by rank of size, with the smallest ones together."""
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(ranks, MOST_GROUPS - 1)[codes]


def _clusters(numbers: Floats, rng: np.random.Generator) -> Ints:
    """A few groups, so that the empty space between clusters does not pass for ordinary."""
    from scipy.cluster.vq import kmeans2

    filled = np.nan_to_num(numbers)
    count = min(4, len(filled) // (10 * filled.shape[1] + 20), len(np.unique(filled.sum(axis=1))))
    if count < 2:
        return np.zeros(len(filled), dtype=np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(filled, count, minit="++", seed=rng)[1]


def _folds(numbers: Floats, levels: Ints, seed: int | None) -> list[tuple[Ints, Ints]]:
    """Copies of a row are held out together, or each would vouch for the others."""
    rows = pd.DataFrame(np.hstack([numbers, levels]))
    copies = pd.factorize(pd.util.hash_pandas_object(rows, index=False))[0]
    if not copies.any():
        return [(np.arange(len(rows)),) * 2]
    return make_folds(len(rows), 10 if len(rows) < 1000 else 4, groups=copies, seed=seed)
