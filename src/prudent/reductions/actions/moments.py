"""The means of an outcome on which effects are learnt, and distributions moved to given means.

For classes they are the chance of each. For a number they are the chance of each atom, such as
the zero of an amount, and then its mean.
"""

from typing import Any

import numpy as np

from prudent.distributions import Categorical, Distribution, Mixture, QuantileTable, Rounded
from prudent.numerics.arrays import Floats, Labels

# An added effect could take a chance or an amount below 0, so it keeps this part of what it was.
_LEAST_KEPT = 0.05
# Rounding and bounds bend the mean's response to a scale, so the scale is found in damped steps.
_STEPS, _DAMPING = 6, 0.75


def moments_of(belief: Distribution) -> Floats:
    """(rows, moments)"""
    if isinstance(belief, Categorical):
        return belief.probabilities
    atoms = belief.weights[:, :-1] if isinstance(belief, Mixture) else np.empty((len(belief), 0))
    return np.column_stack([atoms, belief.mean()])


def observed_moments(belief: Distribution, y: Labels) -> Floats:
    """What each moment is the mean of: (rows, moments)."""
    if isinstance(belief, Categorical):
        return (y[:, None] == belief.labels).astype(float)
    atoms = belief.components[:-1] if isinstance(belief, Mixture) else ()
    return np.column_stack([*(y == atom.mean() for atom in atoms), y])


def with_moments(belief: Distribution, wanted: Floats, narrowing: float) -> Distribution:
    """A distribution like `belief` with these moments, as nearly as its support allows.

    The spread of a number is first multiplied by `narrowing`, which is at most 1.
    """
    if isinstance(belief, Categorical):
        return Categorical(_chances(belief.probabilities, wanted), belief.labels, belief.base_rate)
    if not isinstance(belief, Mixture):
        return _with_mean(belief, wanted[:, 0], narrowing)
    *atoms, amount = belief.components
    chances = _chances(belief.weights, np.c_[wanted[:, :-1], 1 - wanted[:, :-1].sum(axis=1)])
    on_atoms = sum(p * atom.mean() for p, atom in zip(chances.T, atoms, strict=False))
    mean = (wanted[:, -1] - on_atoms) / np.maximum(chances[:, -1], 1e-12)
    return Mixture(chances, [*atoms, _with_mean(amount, mean, 1.0)])


def _chances(before: Floats, wanted: Floats) -> Floats:
    chances = np.maximum(wanted, _LEAST_KEPT * before)
    return chances / chances.sum(axis=1, keepdims=True)


def _with_mean(belief: Any, mean: Floats, narrowing: float) -> Distribution:
    """A shift on the real line, a scaling above 0, and a scaling of the odds between 0 and 1."""
    table: Any = belief.base if isinstance(belief, Rounded) else belief
    before = belief.mean()
    values = before[:, None] + narrowing * (table.values - before[:, None])

    def of(values: Floats) -> Distribution:
        knots = np.maximum.accumulate(np.clip(values, table.lower, table.upper), axis=1)
        moved = QuantileTable(table.levels, knots, table.lower, table.upper)
        return moved if table is belief else Rounded(moved)

    if np.isinf(table.lower):
        return of(values + (mean - before)[:, None])
    bounded = np.isfinite(table.upper)

    def size(x: Floats) -> Floats:
        return np.maximum(x / np.maximum(1 - x, 1e-12) if bounded else x, 1e-12)

    wanted = np.clip(size(mean), _LEAST_KEPT * size(before), size(before) / _LEAST_KEPT)
    exact = table is belief and not bounded
    for _ in range(1 if exact else _STEPS):
        scale = (wanted / size(of(values).mean()))[:, None] ** (1 if exact else _DAMPING)
        values = values * scale / (1 + (scale - 1) * values * bounded)
    return of(values)
