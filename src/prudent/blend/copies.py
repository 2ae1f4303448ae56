"""Finds one case in several rows, whose copies would leak its target across folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from prudent.blend.similarity import Similarity
from prudent.numerics.arrays import Floats, Ints, Labels, random_rows

# Identical rows need this many distinct ones: with few copies each, or with one target each.
_MIN_DISTINCT, _MAX_COPIES, _MIN_DISTINCT_IF_COPIED, _TARGETS_IF_COPIED = 8, 4, 100, 1.1

_COMPARISONS, _PROBES = 50_000_000, (30, 400)  # Cells compared, and the least and most rows probed.
_MIN_CASES = 15  # Fewer, larger clusters are the levels of a coarse variable.
_MAX_NEAR_COPIES, _BACKGROUND = 50, 8  # A gap is measured against this many times as many rows.
# Near-copies differ in target a tenth as often as the next most similar rows, in enough rows to
# rule out chance and to move a score.
_DISAGREEMENT_RATIO, _MIN_DISAGREEMENTS, _MIN_SHARE = 0.1, 15, 0.05
_STABLE_SHIFT = 0.1  # In a stable column, most copies lie within this share of the rows.
_BEYOND_CHANCE = 3  # Times as many coincidences as independent columns give.

_NEAR_COPIES = (
    "The {:,} rows look like {:,} cases: many have a near-copy with the same target. Near-copies "
    "are held out together, so the scores are for new cases. If a column names the case, give it "
    "as --group (groups= in Python)."
)
_REPEATED_MEASURES = (
    "Rows that agree closely in some columns have the same target, like several records of one "
    "case. If new rows will be new cases, every score here is too good: give the column that "
    "names the case as --group (groups= in Python)."
)


@dataclass(frozen=True)
class Copies:
    """The rows that must share a fold.

    Attributes
    ----------
    groups : a code for each row; None if rows may split freely
    name : what the rows of one group are, for a reader; None for identical rows
    note : a sentence on rows that look like one case, if any do
    """

    groups: Ints | None = None
    name: str | None = None
    note: str | None = None

    @property
    def cases(self) -> float:
        """How many groups there are; infinite if rows may split freely."""
        return np.inf if self.groups is None else float(self.groups.max() + 1)

    @classmethod
    def find(cls, columns: list[Labels], target: Labels, seed: int) -> Self:
        """From the input columns, of which those of floats are ordered."""
        if not columns:
            return cls()
        hashes = combined_hashes(columns)
        cases = pd.factorize(hashes + pd.util.hash_array(target))[0]
        identical = _identical(pd.factorize(hashes)[0], cases)
        distinct = np.unique(cases, return_index=True)[1]
        if len(distinct) < 2 * _MIN_CASES or len(columns) < 2:
            return cls(identical)
        similarity = Similarity.of(columns, distinct)
        if (examples := _examples(similarity, target[distinct], seed)) is not None:
            groups = _near_copies(similarity, examples, seed)
        else:
            groups = _identical_but_for_one(similarity, target[distinct])
        if groups is not None and len(groups) ** 2 >= _MIN_CASES * (np.bincount(groups) ** 2).sum():
            note = _NEAR_COPIES.format(len(target), groups.max() + 1)
            return cls(groups[cases], "near-copies", note)
        return cls(identical, note=None if examples is None else _REPEATED_MEASURES)


def combined_hashes(columns: Iterable[Labels]) -> Ints:
    """One hash for each row, of its cells in these columns."""
    hashes: Any = np.uint64(0)
    for column in columns:
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(column)
    return hashes


def _identical(inputs: Ints, cases: Ints) -> Ints | None:
    """The codes of the distinct inputs, if rows with the same one must share a fold.

    Where inputs are so coarse that most recur with other outcomes, new rows will recur too, and
    holding them all out would leave nothing to learn from.
    """
    distinct, with_targets = inputs.max() + 1, cases.max() + 1
    if distinct == len(inputs) or distinct < _MIN_DISTINCT:
        return None
    copied = distinct >= _MIN_DISTINCT_IF_COPIED and with_targets <= _TARGETS_IF_COPIED * distinct
    return inputs if copied or len(inputs) <= _MAX_COPIES * distinct else None


def _examples(similarity: Similarity, target: Labels, seed: int) -> Ints | None:
    """Some rows, a near-copy of each, and its most similar other row, as (3, examples).

    Under a real effect, agreement in target fades as rows grow less alike. Among near-copies it is
    all but complete, and falls at once after a gap in similarity.
    """
    count = int(np.clip(_COMPARISONS // similarity.below.size, *_PROBES))
    probes = random_rows(len(target), count, seed)
    gaps, *pairs = zip(*(_widest_gap(similarity.to_all(row)) for row in probes), strict=True)
    widest = np.argsort(gaps)[::-1][: np.count_nonzero(np.array(gaps) > 1)]
    found = np.array([probes, *pairs])[:, widest]
    within, beyond = np.cumsum(target[found[1:]] != target[found[0]], axis=1)
    kept = np.flatnonzero(_is_telling(within, beyond)).max(initial=-1) + 1
    return found[:, :kept] if kept > _MIN_SHARE * len(probes) else None


def _widest_gap(similarities: Floats) -> tuple[float, int, int]:
    """The largest drop between ranked rows, over the spread of the next, and the rows at it."""
    most = min(_MAX_NEAR_COPIES, len(similarities) // _MIN_CASES)
    count = _BACKGROUND * (most + 1) if most > 2 else len(similarities) - 2
    nearest = np.argpartition(-similarities, count)[: count + 1]
    nearest = nearest[np.argsort(-similarities[nearest], kind="stable")]
    ranked = similarities[nearest]
    inside = int(np.argmax(ranked[:most] - ranked[1 : most + 1])) + 1
    spread = ranked[inside] - ranked[min(_BACKGROUND * (inside + 1), count)]
    gap = (ranked[inside - 1] - ranked[inside]) / (spread + 1e-6)
    return gap, nearest[inside - 1], nearest[inside]


def _near_copies(similarity: Similarity, examples: Ints, seed: int) -> Ints | None:
    """A code for each cluster of rows as alike as the examples; None if most columns change."""
    probes, copies, others = examples
    shifts = similarity.shifts(probes, copies)
    if np.mean(np.quantile(shifts, 0.75, axis=1) <= _STABLE_SHIFT) < 0.5:
        return None
    levels = [np.median(similarity.relative(probes, rows)) for rows in (copies, others)]
    return similarity.clusters(np.median(shifts, axis=1), float(np.mean(levels)), seed)


def _identical_but_for_one(similarity: Similarity, target: Labels) -> Ints | None:
    """A code for rows that differ only in a label of batches, if they are copies.

    Coarse columns leave no gap in similarity, but copies still agree in all the others far more
    often than independent columns would.
    """
    rows, coincidences = len(target), np.mean(similarity.through - similarity.below, axis=1)
    expected = rows**2 / 2 * np.exp(np.log(coincidences).sum() - np.log(coincidences))
    # A sum of hashes, each salted by its column, lets any one column be taken out again.
    salts = np.arange(1, 2 * len(coincidences), 2, dtype=np.uint64)[:, None]
    parts = [pd.util.hash_array(each) for each in similarity.below.view(np.uint32) + (salts << 32)]
    whole, differing = np.sum(parts, axis=0), 1 - pd.Series(target).value_counts(True).pow(2).sum()
    for column in np.flatnonzero(_BEYOND_CHANCE * expected < rows):
        groups, firsts = pd.factorize(whole - parts[column])
        merged = rows - len(firsts)
        # A label of batches has about as many values as a case has copies.
        is_label = 2 * coincidences[column] * rows >= len(firsts)
        if is_label and merged > max(_BEYOND_CHANCE * expected[column], _MIN_SHARE * rows):
            within = len(pd.unique(combined_hashes([groups, target]))) - len(firsts)
            if _is_telling(within, merged * differing):
                return groups
    return None


def _is_telling(within: Any, beyond: Any) -> Any:
    """From how many copies differ in target, and how many of as many other pairs do."""
    return (within <= _DISAGREEMENT_RATIO * beyond) & (beyond >= _MIN_DISAGREEMENTS)
