"""Choices under limits, with ties broken at random.

`decide` gives tied rows a scarce action in the table's order. Where outcomes are known, a table is
often sorted by them, and that order would bias the realised cost.
"""

from collections.abc import Callable, Iterable

import numpy as np

from prudent.data import Spill
from prudent.decisions import Costs, allocate
from prudent.numerics.arrays import Floats, Ints

_SHUFFLED_ROWS = 2_000_000  # held at once: 16 MB for each action


def allocate_shuffled(batches: Callable[[], Iterable[Floats]], rows: int, costs: Costs) -> Ints:
    """As `Problem.choice`, in batches. A long table is shuffled as several systematic samples."""
    stride = -(-rows // _SHUFFLED_ROWS)
    with Spill[Floats]() as shuffled:
        for first in range(stride):
            parts, seen = [], 0
            for batch in batches():
                parts.append(batch[(first - seen) % stride :: stride].copy())
                seen += len(batch)
            sample = np.concatenate(parts)
            shuffled.append(sample[_order(len(sample))])
        found = allocate(lambda: shuffled, rows, costs).chosen
    chosen, start = np.empty_like(found), 0
    for first in range(stride):
        order = _order(len(chosen[first::stride]))
        chosen[first + stride * order] = found[start : (start := start + len(order))]
    return chosen


def _order(rows: int) -> Ints:
    return np.random.default_rng(0).permutation(rows)
