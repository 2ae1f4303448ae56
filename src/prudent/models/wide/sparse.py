"""Sparse regression as a sum of single effects (SuSiE: Wang, Sarkar, Carbonetto and Stephens)."""

from typing import NamedTuple

import numpy as np

from prudent.models.wide.ridge import LeastSquares, fit_ridge, no_fit
from prudent.numerics.arrays import Floats

_MAX_EFFECTS, _ROWS_FOR_EFFECT = 60, 5
_MAX_SWEEPS, _PRIOR_STEPS = 12, 3
_TOLERANCE = 0.003  # A sweep that lowers the noise variance by a smaller share is the last.
_MAX_RIDGE_SIDE = 1000  # With more rows, the blend can weigh this fit against a ridge by itself.
_MIN_NOISE = 1e-6


class _Effect(NamedTuple):
    """One effect, of a column that is not known: its posterior mean and second moment by column."""

    weights: Floats
    squares: Floats
    fitted: Floats

    @property
    def variance(self) -> float:
        """Of the fitted values, summed over the rows."""
        return max(float(self.squares.sum() - np.vdot(self.fitted, self.fitted)), 0)


def fit_sparse(design: Floats, targets: Floats, shares: Floats) -> LeastSquares:
    """With the arguments of `fit_ridge`. Effects are added while the evidence supports them.

    Each is then refitted in turn to what the others leave, which is coordinate ascent on a
    variational bound. All the outputs share an effect's column.
    """
    lengths = np.linalg.norm(design, axis=0)
    if not lengths.any():
        return no_fit(design, targets)
    lengths = np.where(lengths > 0, lengths, np.inf)
    unit, residuals = (design / lengths).astype(np.float32), targets.astype(np.float32)
    effects: list[_Effect] = []
    most = int(np.clip(len(design) // _ROWS_FOR_EFFECT, 1, _MAX_EFFECTS))

    def noise() -> float:
        squares = float(np.vdot(residuals, residuals)) + sum(each.variance for each in effects)
        return max(squares / targets.shape[1], _MIN_NOISE)

    def added(variance: float) -> bool:
        if effect := _single_effect(unit, residuals, variance / len(design)):
            effects.append(effect)
            np.subtract(residuals, effect.fitted, out=residuals)
        return effect is not None

    for _ in range(_MAX_SWEEPS):
        before = noise()
        for _ in range(len(effects)):
            variance = noise()
            residuals += effects.pop(0).fitted
            added(variance)
        while len(effects) < most and added(noise()):
            pass
        if noise() > (1 - _TOLERANCE) * before:
            break
    # Many small effects may remain. Without them a dense signal would leave this fit a constant.
    small = min(design.shape) <= _MAX_RIDGE_SIDE
    left = residuals.astype(float)
    rest = fit_ridge(design, left, shares) if small and left.any() else no_fit(design, left)
    if not effects:
        return rest
    weights = np.sum([each.weights for each in effects], axis=0)
    variances = sum(each.squares - (each.weights**2).sum(axis=1) for each in effects)
    # A new row's error has the weights' errors too, which the training rows' residuals lack.
    unsure = sum(each.variance for each in effects) / targets.shape[1]
    errors = rest.errors + 2 * unsure * np.eye(targets.shape[1])
    variances = np.maximum(variances, 0) / targets.shape[1] / noise() / lengths**2
    return LeastSquares(
        weights / lengths[:, None] + rest.weights, variances + rest.variances, errors
    )


def _single_effect(unit: Floats, residuals: Floats, noise: float) -> _Effect | None:
    """For columns of unit length, under the likeliest prior variance; None if that is 0."""
    estimates, outputs = unit.T @ residuals, residuals.shape[1]
    squares = np.einsum("fo,fo->f", estimates, estimates, dtype=float)
    scores, best = squares / noise, float(squares.max() / noise)
    expected = best
    for _ in range(_PRIOR_STEPS):
        if expected <= outputs:
            return None
        kept = 1 - outputs / expected
        # The floor keeps the chances from being subnormal numbers, which are very slow.
        chances = np.exp(np.maximum(kept / 2 * (scores - best), -40))
        total = chances.sum()
        expected = chances @ scores / total
    if kept * best + outputs * np.log1p(-kept) + 2 * np.log(total / len(scores)) <= 0:
        return None
    chances /= total
    weights = (kept * chances[:, None] * estimates).astype(np.float32)
    return _Effect(weights, chances * kept * (kept * squares + outputs * noise), unit @ weights)
