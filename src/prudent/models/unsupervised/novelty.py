"""Novelty detection: conformal p-values of a Mahalanobis distance."""

import warnings
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd

from prudent.data.targets import as_target
from prudent.models.base import as_table
from prudent.models.unsupervised.base import MixedModel
from prudent.models.unsupervised.novelty_score import GroupDensities
from prudent.numerics.arrays import Floats, Ints, Shape, Table, random_rows, row_blocks
from prudent.numerics.settings import Seed, Several, check_settings
from prudent.validation.splits import make_folds

NOVEL = 0.02
"""The p-value at or below which a row is called novel: one ordinary row in fifty gets it."""

_MAX_GROUPS, _MAX_DIMENSIONS = 10, 128  # each group stores a square matrix of this side
_CLIP = 8  # standard deviations; an outlier beyond it would dominate a covariance
_MAX_TAIL_ROWS = 40  # the exponential tail is fitted to the top fifth of the scores, up to this


class Novelty(MixedModel):
    """Novelty detection by cross-conformal p-values: finds rows unlike the training rows.

    A row's novelty score is its Mahalanobis distance to the nearest class (or cluster, without
    labels), plus the surprisal of its categories there. A gap adds nothing. The p-value ranks
    that among training rows that were held out, so about 1% of fresh rows from the same source get
    0.01 or less, whether or not the data are Gaussian. Among and beyond the few highest scores,
    where ranks are too coarse, it follows a fitted exponential tail (peaks over threshold).

    Parameters
    ----------
    max_rows : int
        A longer table is sampled down to this.
    random_state : int
        Fixes the sample, the folds and the clusters.

    Attributes
    ----------
    held_out_ : shape (rows,)
        The novelty scores of the training rows while each was held out, in rising order.
    """

    randomised: ClassVar[bool] = True

    groups_: GroupDensities
    held_out_: Annotated[Floats, Shape("rows")]

    def __init__(self, max_rows: Several = 5000, random_state: Seed = 0) -> None:
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn from rows (rows, columns) and, if they have them, class labels (rows,)."""
        check_settings(self)
        table, rng = as_table(X), np.random.default_rng(self.random_state)
        rows = random_rows(len(table), self.max_rows, rng)
        labels = None if y is None else as_target(y, len(table))[rows]
        numbers, levels, _ = self._learn_parts(table, None, rows)
        numbers = _block_sums(self._rescaled(numbers))
        clipped = np.clip(numbers, -_CLIP, _CLIP)
        group = _clusters(clipped, rng) if labels is None else _largest_classes(labels)
        self.groups_ = GroupDensities.learn(clipped, levels, self.parts_, group)
        scores = []
        for train, test in _folds(numbers, levels, self.random_state):
            fold = GroupDensities.learn(clipped[train], levels[train], self.parts_, group[train])
            scores.append(fold.novelty_score(numbers[test], levels[test]))
        self.held_out_ = np.sort(np.concatenate(scores))
        return self

    def p_value(self, X: Table) -> Floats:
        """The chance that a row from the training source scores at least as high, shape (rows,)."""
        values = self._values(X)
        scores = np.empty(len(values))
        for block in row_blocks(len(values), values.shape[1], cells=2**16):
            numbers, levels = self.parts_.split(values[block])
            scores[block] = self.groups_.novelty_score(_block_sums(numbers), levels)
        # Rounding must not rank a copy of a training row above it.
        higher = len(self.held_out_) - np.searchsorted(self.held_out_, scores - 1e-9)
        start, share, total, count = self._tail()
        excess = np.maximum(scores - start, 0)
        tail = share * (1 + excess / total) ** -count
        return np.where(excess > 1e-9, tail, (higher + 1) / (len(self.held_out_) + 1))

    def check_state(self) -> None:
        super().check_state()
        dimensions = min(len(self.parts_.numbers), _MAX_DIMENSIONS)
        if self.groups_.shifts.shape != (self.parts_.level_counts.sum() + 1, dimensions):
            raise ValueError("the groups do not match the columns")

    def _tail(self) -> tuple[float, float, float, int]:
        """Where the tail starts, its share of the rows, and the sum and count of its excesses.

        It is an exponential's posterior predictive (Lomax), so it is long where rows are few. The
        two largest excesses are censored at the third, so that one outlier cannot hide all novelty.
        """
        ranked = self.held_out_
        if len(ranked) < 3:
            return np.inf, 1.0, 1.0, 1
        size = int(np.clip(len(ranked) // 5, 1, _MAX_TAIL_ROWS))
        censored = 2 if size >= 10 else 0
        start, count = ranked[-size - 1], size - censored
        total = (np.minimum(ranked[-size:], ranked[-censored - 1]) - start).sum()
        share = (size + 1) / (len(ranked) + 1)
        return float(start), float(share), max(float(total), 0.1 * count), count

    def _rescaled(self, numbers: Floats) -> Floats:
        """Re-centre and rescale where a few outliers have inflated a column's spread."""
        low, middle, high = np.nan_to_num(pd.DataFrame(numbers).quantile([0.02, 0.5, 0.98]))
        inflated = (high > low) & (high - low < 1)
        shift, factor = np.where(inflated, middle, 0), np.where(inflated, (high - low) / 4, 1)
        parts = self.parts_
        self.parts_ = replace(
            parts,
            centre=parts.centre + shift * parts.scale,
            scale=parts.scale * factor,
            steps=parts.steps / factor,
        )
        return (numbers - shift) / factor


def _block_sums(numbers: Floats) -> Floats:
    """Summing columns in blocks keeps distances roughly, and bounds the cost of a wide table."""
    if (width := numbers.shape[1]) <= _MAX_DIMENSIONS:
        return numbers
    starts = np.arange(_MAX_DIMENSIONS) * width // _MAX_DIMENSIONS
    sums = np.add.reduceat(np.nan_to_num(numbers), starts, axis=1)
    return sums / np.sqrt(np.diff(starts, append=width))


def _largest_classes(labels: Any) -> Ints:
    """Each row's class by rank of size, with the smallest ones together."""
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(ranks, _MAX_GROUPS - 1)[codes]


def _clusters(numbers: Floats, rng: np.random.Generator) -> Ints:
    """A few groups, so that the empty space between clusters gets a high score."""
    from scipy.cluster.vq import kmeans2

    filled = np.nan_to_num(numbers)
    count = min(4, len(filled) // (10 * filled.shape[1] + 20), len(np.unique(filled.sum(axis=1))))
    if count < 2:
        return np.zeros(len(filled), dtype=np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(filled, count, minit="++", seed=rng)[1]


def _folds(numbers: Floats, levels: Ints, seed: int | None) -> list[tuple[Ints, Ints]]:
    """Copies of a row are held out together, or their scores would be too low."""
    rows = pd.DataFrame(np.hstack([numbers, levels]))
    copies = pd.factorize(pd.util.hash_pandas_object(rows, index=False))[0]
    if not copies.any():
        return [(np.arange(len(rows)),) * 2]
    return make_folds(len(rows), 10 if len(rows) < 1000 else 4, groups=copies, seed=seed)
