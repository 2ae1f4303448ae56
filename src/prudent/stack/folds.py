"""Which rows the stack holds out, and from what."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from prudent.numerics.arrays import Ints, Labels
from prudent.phrases import counted
from prudent.validation.splits import block_codes, make_folds

Pairs: TypeAlias = list[tuple[Ints, Ints]]

FOLDS = 5
# From here one held-out set is enough to blend on, and five fits would be a waste.
_ONE_FOLD_FROM = 100_000
_MOST_HELD = 50_000


@dataclass(frozen=True)
class Folds:
    """Row positions, as (train, test) pairs.

    Attributes
    ----------
    whole : folds over the whole table, which keep a row's own target out of its encoding
    pairs : the folds that members are fitted on
    held : the rows that `pairs` test, sorted
    parts : folds over positions in `held`, by which the blend is cross-fitted
    blocks : for each held row, its group or period; None where rows are independent
    forward : whether rows are predicted only from earlier ones
    words : the split, for a reader
    """

    whole: Pairs
    pairs: Pairs
    held: Ints
    parts: Pairs
    blocks: Ints | None
    forward: bool
    words: str

    @classmethod
    def make(
        cls, rows: int, labels: Ints | None, groups: Any, time: Any, twins: Ints | None, seed: Any
    ) -> Self:
        if time is not None:
            how = "forward in time"
        elif groups is not None:
            how = "by whole groups"
        else:
            how = "at random" if twins is None else "at random, with identical rows kept together"
            groups = twins
        whole = make_folds(rows, FOLDS, labels=labels, groups=groups, time=time, seed=seed)
        pairs, words = whole, f"{counted(len(whole), 'fold')}, {how}"
        if rows >= _ONE_FOLD_FROM:
            pairs = [_one_fold(whole, labels, groups, time, rows, seed)]
            words = f"one set of {len(pairs[0][1]):,} rows held out, {how}"
        held = np.sort(np.concatenate([test for _, test in pairs]))
        blocks = block_codes(rows, groups, time)
        if blocks is not None:
            blocks = np.unique(blocks[held], return_inverse=True)[1]
        return cls(whole, pairs, held, _parts(pairs, held, blocks), blocks, time is not None, words)

    def of_held(self) -> "Folds":
        """The folds for a model of the held rows alone."""
        rows = np.arange(len(self.held))
        return Folds(self.parts, self.parts, rows, self.parts, self.blocks, False, self.words)


def find_twins(columns: Iterable[Labels], target: Labels) -> Ints | None:
    """A code shared by rows with identical inputs, if such rows must share a fold.

    A copy on the other side of a split gives the answer away. But where inputs are so coarse that
    most recur with other outcomes, new rows will have twins too, and holding them all out would
    leave nothing to learn from.
    """
    hashes = np.zeros(len(target), dtype=np.uint64)
    for column in columns:
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(column)
    twins = pd.factorize(hashes)[0]
    distinct = twins.max() + 1
    if distinct == len(twins) or distinct < 8:
        return None
    cases = len(pd.unique(hashes + pd.util.hash_array(target)))
    copied = distinct >= 100 and cases <= 1.1 * distinct
    return twins if copied or len(twins) <= 4 * distinct else None


def _one_fold(
    whole: Pairs, labels: Ints | None, groups: Any, time: Any, rows: int, seed: Any
) -> tuple[Ints, Ints]:
    folds = rows // _MOST_HELD
    if folds <= FOLDS:
        return whole[-1]
    return make_folds(rows, min(folds, 20), labels=labels, groups=groups, time=time, seed=seed)[-1]


def _parts(pairs: Pairs, held: Ints, blocks: Ints | None) -> Pairs:
    every = np.arange(len(held))
    if len(pairs) > 1:
        tests = [np.searchsorted(held, test) for _, test in pairs]
        return [(np.delete(every, test), test) for test in tests]
    if len(held) < 2:
        return [(every, every)]
    return make_folds(len(held), FOLDS, groups=blocks if np.any(blocks) else None)
