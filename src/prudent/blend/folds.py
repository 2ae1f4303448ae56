"""The cross-validation of a blend: which rows are held out, and from what."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from prudent.numerics.arrays import Floats, Ints
from prudent.phrases import counted
from prudent.runtime.parallel import run_tasks
from prudent.validation.splits import block_codes, make_folds

Pairs: TypeAlias = list[tuple[Ints, Ints]]
T = TypeVar("T")

FOLDS = 5
# From here one held-out set is enough to blend on, and five fits would be a waste.
ONE_FOLD_FROM = 100_000
_MAX_HELD, _MAX_FOLDS = 50_000, 20


@dataclass(frozen=True)
class Folds:
    """Row positions, as (train, test) pairs.

    Attributes
    ----------
    encoding : folds over the whole table, which keep a row's own target out of its encoding
    pairs : the folds that members are fitted on
    held : the rows that `pairs` test, sorted
    blending : folds over positions in `held`, by which the blend is cross-fitted
    blocks : for each held-out row, its group or period; None where rows are independent
    forward : whether rows are predicted only from earlier ones
    description : the split, for a reader
    """

    encoding: Pairs
    pairs: Pairs
    held: Ints
    blending: Pairs
    blocks: Ints | None
    forward: bool
    description: str

    @classmethod
    def make(
        cls,
        rows: int,
        labels: Ints | None,
        groups: Any,
        time: Any,
        copies: Ints | None,
        seed: int,
        name: str = "identical rows",
    ) -> Self:
        """`copies` has a code for the rows of each case, and `name` says what those are."""
        if time is not None:
            how = "forward in time"
        elif groups is not None:
            how = "by whole groups"
        else:
            how = "at random" if copies is None else f"at random, with {name} kept together"
            groups = copies
        whole = make_folds(rows, FOLDS, labels=labels, groups=groups, time=time, seed=seed)
        pairs, words = whole, f"{counted(len(whole), 'fold')}, {how}"
        if rows >= ONE_FOLD_FROM:
            count = int(np.clip(rows // _MAX_HELD, FOLDS, _MAX_FOLDS))
            pairs = make_folds(rows, count, labels=labels, groups=groups, time=time, seed=seed)[-1:]
            words = f"one set of {len(pairs[0][1]):,} rows held out, {how}"
        held = np.sort(np.concatenate([test for _, test in pairs]))
        blocks = block_codes(rows, groups, time)
        if blocks is not None:
            blocks = np.unique(blocks[held], return_inverse=True)[1]
        blending = _blending_folds(pairs, held, blocks)
        return cls(whole, pairs, held, blending, blocks, time is not None, words)

    def one_set(self) -> "Folds":
        """With only the last fold held out."""
        if len(self.pairs) == 1:
            return self
        pairs, held, blocks = self.pairs[-1:], self.pairs[-1][1], self.blocks
        if blocks is not None:
            blocks = np.unique(blocks[np.searchsorted(self.held, held)], return_inverse=True)[1]
        words = f"one set of {len(held):,} rows held out, {self.description.partition(', ')[2]}"
        blending = _blending_folds(pairs, held, blocks)
        return replace(
            self, pairs=pairs, held=held, blending=blending, blocks=blocks, description=words
        )

    def nested(self) -> "Folds":
        """The folds for a model of the held-out rows alone."""
        pairs, rows = self.blending, np.arange(len(self.held))
        return Folds(pairs, pairs, rows, pairs, self.blocks, False, self.description)


def cross_fit(
    learn: Callable[[Ints], T], predict: Callable[[T, Ints], Floats], folds: Pairs, jobs: int | None
) -> tuple[T, Floats]:
    """A model learnt from all the rows, and each row's prediction by one learnt without it."""
    every = np.arange(sum(len(test) for _, test in folds))
    tasks = [partial(learn, rows) for rows in [every, *(train for train, _ in folds)]]
    model, *models = run_tasks(tasks, jobs)
    predictions = [predict(each, test) for each, (_, test) in zip(models, folds, strict=True)]
    return model, in_row_order(predictions, folds)


def in_row_order(predictions: list[Floats], folds: Pairs) -> Floats:
    return np.concatenate(predictions)[np.argsort(np.concatenate([test for _, test in folds]))]


def _blending_folds(pairs: Pairs, held: Ints, blocks: Ints | None) -> Pairs:
    every = np.arange(len(held))
    if len(pairs) > 1:
        tests = [np.searchsorted(held, test) for _, test in pairs]
        return [(np.delete(every, test), test) for test in tests]
    if len(held) < 2:
        return [(every, every)]
    return make_folds(len(held), FOLDS, groups=blocks if np.any(blocks) else None)
