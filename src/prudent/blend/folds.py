"""The cross-validation of a blend: which rows are held out, and from what."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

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
    how : the way in which rows were split, for a reader
    units : the group or period of every row, from which `blocks` are taken
    joins_repeats : whether identical rows share a fold, with no other ground for it than that
    """

    encoding: Pairs
    pairs: Pairs
    held: Ints
    blending: Pairs
    blocks: Ints | None
    forward: bool
    how: str
    units: Ints | None = None
    joins_repeats: bool = False

    @classmethod
    def make(
        cls,
        rows: int,
        labels: Ints | None,
        groups: Any,
        time: Any,
        copies: Ints | None,
        seed: int,
        name: str | None = None,
    ) -> Self:
        """`copies` has a code for the rows of each case, and `name` says what those are.

        Without a name, they are identical rows.
        With both `groups` and `time` the folds run forward, and the intervals allow for the groups.
        """
        joins_repeats = False
        if time is None and groups is None:
            kept = f", with {name or 'identical rows'} kept together"
            how = "at random" if copies is None else f"at random{kept}"
            joins_repeats = copies is not None and name is None
            groups = copies
        else:
            how = "by whole groups" if time is None else "forward in time"

        def split(count: int) -> Pairs:
            if time is None:
                return make_folds(rows, count, labels=labels, groups=groups, seed=seed)
            pairs = make_folds(rows, count, time=time)
            return pairs if copies is None else [_purged(*pair, copies) for pair in pairs]

        whole = pairs = split(FOLDS)
        if rows >= ONE_FOLD_FROM:
            pairs = split(int(np.clip(rows // _MAX_HELD, FOLDS, _MAX_FOLDS)))[-1:]
        by_time = groups is None or (time is not None and pd.Series(groups).nunique(False) < 2)
        units = block_codes(rows, None, time) if by_time else block_codes(rows, groups, None)
        folds = cls._of(whole, pairs, units, time is not None, how)
        return replace(folds, joins_repeats=joins_repeats)

    @classmethod
    def _of(
        cls, encoding: Pairs, pairs: Pairs, units: Ints | None, forward: bool, how: str
    ) -> Self:
        held = np.sort(np.concatenate([test for _, test in pairs]))
        blocks = None if units is None else np.unique(units[held], return_inverse=True)[1]
        blending = _blending_folds(pairs, held, blocks)
        return cls(encoding, pairs, held, blending, blocks, forward, how, units)

    @property
    def description(self) -> str:
        if len(self.pairs) < len(self.encoding):
            return f"one set of {len(self.held):,} rows held out, {self.how}"
        return f"{counted(len(self.pairs), 'fold')}, {self.how}"

    def one_set(self) -> Self:
        """With only the last fold held out."""
        return self._of(self.encoding, self.pairs[-1:], self.units, self.forward, self.how)

    def every_fold(self) -> Self:
        """With all the folds held out in turn, even if the table is long."""
        return self._of(self.encoding, self.encoding, self.units, self.forward, self.how)

    def of_repeats(self, cases: Ints, seed: int) -> Self:
        """Random folds that test only the rows whose case is among those that they train on."""
        pairs = make_folds(len(cases), FOLDS, seed=seed)[: len(self.pairs)]
        pairs = [(train, test[np.isin(cases[test], cases[train])]) for train, test in pairs]
        pairs = [(train, test) for train, test in pairs if len(test)]
        return self._of(pairs, pairs, None, False, "at random")

    def nested(self) -> Self:
        """The folds for a model of the held-out rows alone."""
        pairs, rows = self.blending, np.arange(len(self.held))
        return type(self)(pairs, pairs, rows, pairs, self.blocks, False, self.how, self.blocks)

    def among_held(self) -> Self:
        """As `nested`, but folds that run forward in time still do."""
        pairs: Pairs = [
            (np.flatnonzero(np.isin(self.held, train)), np.searchsorted(self.held, test))
            for train, test in self.pairs
        ]
        return replace(self.nested(), pairs=pairs)

    def repeated(self, rows: int, times: int) -> Self:
        """The folds of a table stacked on itself, in which a row's copies stay together."""

        def copies(positions: Ints, stride: int) -> Ints:
            return (np.arange(times)[:, None] * stride + positions).ravel()

        def each(pairs: Pairs, stride: int) -> Pairs:
            return [(copies(train, stride), copies(test, stride)) for train, test in pairs]

        return replace(
            self,
            encoding=each(self.encoding, rows),
            pairs=each(self.pairs, rows),
            held=copies(self.held, rows),
            blending=each(self.blending, len(self.held)),
            blocks=None if self.blocks is None else np.tile(self.blocks, times),
            units=None if self.units is None else np.tile(self.units, times),
            joins_repeats=False,
        )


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


def _purged(train: Ints, test: Ints, copies: Ints) -> tuple[Ints, Ints]:
    """The earlier rows of a tested case would give its target away, so they are not trained on."""
    others = train[~np.isin(copies[train], copies[test])]
    return others if len(others) else train, test


def _blending_folds(pairs: Pairs, held: Ints, blocks: Ints | None) -> Pairs:
    every = np.arange(len(held))
    if len(pairs) > 1:
        tests = [np.searchsorted(held, test) for _, test in pairs]
        return [(np.delete(every, test), test) for test in tests]
    if len(held) < 2:
        return [(every, every)]
    return make_folds(len(held), FOLDS, groups=blocks if np.any(blocks) else None)
