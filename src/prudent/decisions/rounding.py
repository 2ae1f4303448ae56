"""Dependent rounding: draws each row's action with exact chances, yet keeps the totals.

This is the cube method of Deville and Tillé (2004). The chances take a random walk of mean zero,
along directions that change no total, until each is 0 or 1.
"""

import numpy as np

from prudent.numerics.arrays import Floats, Ints

_SETTLED = 1e-12


def draw_balanced(
    chances: Floats, counted: list[int], uses: Floats | None, rng: np.random.Generator
) -> Ints:
    """One action for each row of `chances` (rows, actions).

    Each `counted` action gets its expected number of rows, rounded up or down. The total of `uses`
    (rows, actions) is its expected value but for `len(counted) + 1` rows.
    """
    totals = len(counted) + (uses is not None)
    if not totals:
        return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    chances, rows = chances.copy(), rng.permutation(len(chances))
    marks = np.eye(chances.shape[1])[:, counted]
    while len(rows := rows[(chances[rows] > _SETTLED).sum(axis=1) > 1]) > totals:
        # Each row trades chance between two of its actions, in groups just large enough to balance.
        groups = rows[: len(rows) - len(rows) % (totals + 1)].reshape(-1, totals + 1)
        order = np.argsort(chances[groups] <= _SETTLED, axis=2, kind="stable")
        one, other = order[..., 0], order[..., 1]
        changes = marks[one] - marks[other]
        if uses is not None:
            changes = np.dstack([changes, uses[groups, one] - uses[groups, other]])
        direction = np.linalg.qr(changes, mode="complete").Q[..., -1]
        both = np.hstack([chances[groups, one], chances[groups, other]])
        moved = _step(both, np.hstack([direction, -direction]), rng)
        chances[groups, one], chances[groups, other] = np.hsplit(moved, 2)
    chances[rows] = _landed(chances[rows], counted, rng)
    return chances.argmax(axis=1)


def _landed(chances: Floats, counted: list[int], rng: np.random.Generator) -> Floats:
    """The last few rows, which keep only the counts (Gandhi and others, 2006)."""
    from scipy.linalg import null_space

    while True:
        open_ = chances > _SETTLED
        rows, actions = np.nonzero(open_ & (open_.sum(axis=1, keepdims=True) > 1))
        if not len(rows):
            return chances
        # An action that only one row may still take can end at most one from its expected count.
        shared = [action for action in counted if (actions == action).sum() > 1]
        sums = np.vstack([np.unique(rows)[:, None] == rows, np.c_[shared] == actions])
        direction = null_space(sums.astype(float))[:, 0]
        chances[rows, actions] = _step(chances[rows, actions][None], direction[None], rng)[0]


def _step(chances: Floats, direction: Floats, rng: np.random.Generator) -> Floats:
    """Each row goes forth or back along its direction until a chance is 0, with no drift."""
    with np.errstate(divide="ignore"):
        forth, back = (
            (chances / np.maximum(way, 0.0)).min(axis=1, where=way > 0, initial=np.inf)
            for way in (-direction, direction)
        )
    steps = np.where(rng.random(len(chances)) * (forth + back) < back, forth, -back)
    return np.maximum(chances + steps[:, None] * direction, 0)
