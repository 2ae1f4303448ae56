"""Whether the members for words, vectors and pairs suit a table, and how many rows each takes."""

from collections.abc import Iterator

import numpy as np

from prudent.blend import size
from prudent.features.coded import Coded
from prudent.features.grams import MAX_CHARACTERS
from prudent.models.base import Model
from prudent.models.wide.linear import WideClassifier, WideRegressor
from prudent.models.wide.pairs import MIN_LEVELS, PairClassifier, PairRegressor, find_pair

NEEDS = {
    "words": "a column of free text",
    "vectors": "a column in encoders (--encode)",
    "vector-kernel": "a column in encoders (--encode)",
    "pairs": f"two crossed categories of {MIN_LEVELS} levels or more (--category, for numbers)",
    **size.NEEDS,
}

_MAX_CHARACTERS, _MAX_SCORES, _MAX_ROWS = 10_000_000, 5_000_000, 200_000
_KERNEL_ROWS = 8000  # Their kernel takes 256 MB.
_PAIR_ROWS, _PAIR_CLASSES = 2_000_000, 5  # Each class takes a factorisation.


def wide_members(coded: Coded, classes: int | None) -> Iterator[tuple[str, Model, bool, int]]:
    """Each member that the columns allow: its name, model, whether by default, and most rows."""
    wide = WideRegressor if classes is None else WideClassifier
    rows = min(_MAX_ROWS, _MAX_SCORES // (classes or 1))
    if coded.vectors:
        yield "vectors", wide("vectors"), True, rows
        yield "vector-kernel", wide("vector-kernel"), True, min(rows, _KERNEL_ROWS)
    if coded.texts:
        some = [texts[:: 1 + len(texts) // 1000] for texts in coded.texts.values()]
        length = sum(np.mean([min(len(text), MAX_CHARACTERS) for text in each]) for each in some)
        yield "words", wide("words"), True, min(rows, int(_MAX_CHARACTERS / (length + 1)))
    if pair := find_pair(coded):
        model = PairRegressor(pair) if classes is None else PairClassifier(pair)
        yield "pairs", model, (classes or 1) <= _PAIR_CLASSES, _PAIR_ROWS
