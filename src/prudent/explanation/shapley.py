"""Interventional Shapley values: exact for a few columns, else by antithetic permutations.

The value of a set of columns is the mean, over the background rows, of the function at the hybrid
that takes those columns from the explained row. Shapley values are linear, so each background row
is a game of its own. Each is given its own permutations, which makes the errors independent, and
in each a column that the two rows share is a null player that needs no evaluation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import comb

from prudent.explanation.hybrids import OWN, Hybrids
from prudent.numerics.arrays import Bools, Floats, Ints, row_blocks
from prudent.runtime.progress import progress

# All the subsets of six columns cost about as much as sampling sixteen does.
EXACT_COLUMNS = 6
_BLOCK_CELLS = 2**20

_Play = Callable[[Ints, Bools], Floats]
"""The value of each coalition (coalitions, columns) in the game at that position."""


@dataclass(frozen=True)
class Shapley:
    """`contributions` and `standard_error` are (rows, columns), and `baseline` is (rows,)."""

    contributions: Floats
    standard_error: Floats
    baseline: Floats
    exact: bool


def shapley_values(
    function: Callable[[Ints, Ints], Floats],
    values: Floats,
    hybrids: Hybrids,
    permutations: int,
    seed: int | None,
) -> Shapley:
    """`function` takes the arguments of `Hybrids.frame`; `values` are its values at the rows."""
    (rows, columns), size = hybrids.row_codes.shape, len(hybrids.background)
    sampled = 2 * permutations * (columns + 1)
    exact = columns <= EXACT_COLUMNS or 2**columns <= sampled
    # Every row gets the same permutations, so its result does not depend on the other rows.
    orders = np.random.default_rng(seed).random((size, permutations, columns)).argsort(axis=2)
    sums, variances, baseline = np.zeros((rows, columns)), np.zeros((rows, columns)), np.zeros(rows)
    width = (2**columns if exact else sampled) * columns
    with progress("Explaining", rows) as advance:
        for block in row_blocks(rows * size, width, _BLOCK_CELLS):
            row, other = np.divmod(np.arange(block.start, block.stop), size)
            differs = hybrids.row_codes[row] != hybrids.background_codes[other]
            play = partial(_play, function, row, other)
            if exact:
                shares, start = _enumerated(play, differs, values[row])
            else:
                shares, start, variance = _sampled(play, differs, values[row], orders[other])
                np.add.at(variances, row, variance)
            np.add.at(sums, row, shares)
            np.add.at(baseline, row, start)
            advance(int(np.count_nonzero(other == size - 1)))
    return Shapley(sums / size, np.sqrt(variances) / size, baseline / size, exact)


def _play(
    function: Callable[[Ints, Ints], Floats], row: Ints, other: Ints, games: Ints, members: Bools
) -> Floats:
    if not len(games):
        return np.empty(0)
    return function(row[games], np.where(members, OWN, other[games, None]))


def _enumerated(play: _Play, differs: Bools, full: Floats) -> tuple[Floats, Floats]:
    """Each game's Shapley values from all its coalitions, and the value of its empty one."""
    columns = differs.shape[1]
    bits, subsets = 1 << np.arange(columns), np.arange(2**columns)
    members, players = (subsets[:, None] & bits) > 0, (differs @ bits)[:, None]
    without_nulls: Ints = np.bitwise_and(subsets, players)
    games, needed = np.nonzero((without_nulls == subsets) & (subsets != players))
    values = np.repeat(full[:, None], len(subsets), axis=1)
    values[games, needed] = play(games, members[needed])
    values = np.take_along_axis(values, without_nulls, axis=1)
    others = members.sum(axis=1, keepdims=True) - members
    weights = np.where(members, 1, -1) / (columns * comb(columns - 1, others))
    return np.where(differs, (values - values[:, :1]) @ weights, 0.0), values[:, 0]


def _sampled(
    play: _Play, differs: Bools, full: Floats, orders: Ints
) -> tuple[Floats, Floats, Floats]:
    """As `_enumerated`, along each order and its reverse; then the variance of that estimate."""
    count, permutations, columns = orders.shape
    orders = np.concatenate([orders, orders[:, :, ::-1]], axis=1)
    ranks, joins = orders.argsort(axis=2), np.take_along_axis(differs[:, None], orders, axis=2)
    joined = joins.cumsum(axis=2)
    games, walks, steps = np.nonzero(joins & (joined < joined[:, :, -1:]))
    distinct = np.flatnonzero(differs.any(axis=1))
    empty = np.zeros((len(distinct), columns), dtype=bool)
    played = play(np.r_[distinct, games], np.r_[empty, ranks[games, walks] <= steps[:, None]])
    # The value along each walk, by how many of the players have joined.
    values = np.broadcast_to(full[:, None, None], (count, 2 * permutations, columns + 1)).copy()
    values[distinct, :, 0] = played[: len(distinct), None]
    values[games, walks, joined[games, walks, steps]] = played[len(distinct) :]
    gains = np.diff(np.take_along_axis(values, joined, axis=2), prepend=values[:, :, :1])
    pairs = np.take_along_axis(gains, ranks, axis=2).reshape(count, 2, permutations, -1).mean(1)
    unknown = np.full((count, columns), np.nan)
    variance = pairs.var(axis=1, ddof=1) / permutations if permutations > 1 else unknown
    return pairs.mean(axis=1), values[:, 0, 0], variance
