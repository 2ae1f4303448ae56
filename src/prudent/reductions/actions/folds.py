"""The blend's folds, as each stage of learning from a log needs them."""

from dataclasses import replace

import numpy as np

from prudent.blend.folds import Folds, Pairs
from prudent.data import Dataset
from prudent.numerics.arrays import Ints
from prudent.validation.splits import block_codes


def every_fold(folds: Folds, data: Dataset) -> Folds:
    """A long table is held out only in part, but effects need every row's residuals."""
    if len(folds.pairs) == len(folds.encoding):
        return folds
    held = np.sort(np.concatenate([test for _, test in folds.encoding]))
    tests = [np.searchsorted(held, test) for _, test in folds.encoding]
    blending: Pairs = [(np.delete(np.arange(len(held)), test), test) for test in tests]
    blocks = block_codes(len(data), data.groups, data.time)
    blocks = None if blocks is None else np.unique(blocks[held], return_inverse=True)[1]
    words = f"{len(tests)} folds, {folds.description.partition('held out, ')[2]}"
    return Folds(folds.encoding, folds.encoding, held, blending, blocks, folds.forward, words)


def repeated(folds: Folds, rows: int, times: int) -> Folds:
    """The folds of a table stacked on itself, in which a row's copies stay together."""

    def copies(positions: Ints, stride: int) -> Ints:
        return (np.arange(times)[:, None] * stride + positions).ravel()

    def each(pairs: Pairs, stride: int) -> Pairs:
        return [(copies(train, stride), copies(test, stride)) for train, test in pairs]

    return replace(
        folds,
        encoding=each(folds.encoding, rows),
        pairs=each(folds.pairs, rows),
        held=copies(folds.held, rows),
        blending=each(folds.blending, len(folds.held)),
        blocks=None if folds.blocks is None else np.tile(folds.blocks, times),
    )


def among_held(folds: Folds) -> Folds:
    """As `Folds.nested`, but folds that run forward in time still do."""
    pairs: Pairs = [
        (np.flatnonzero(np.isin(folds.held, train)), np.searchsorted(folds.held, test))
        for train, test in folds.pairs
    ]
    return replace(folds.nested(), pairs=pairs)
