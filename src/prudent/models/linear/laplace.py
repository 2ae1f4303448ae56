"""The Laplace approximation: Newton's method for the mode, with priors tuned by the evidence.

The rows are seen only through a `Measure`, one pass for each Newton step, so the same code serves
a matrix in memory and a table on disk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np

from prudent.numerics.arrays import Floats, Ints, Shape

FREE = -1
"""The group of weights, such as the constant, whose prior is vague and never tuned."""

_VAGUE_PRECISION = 0.01
# The hyperprior on a group's standard deviation s is s^LIFT * exp(-RATE * s) in log s. It keeps s
# from zero where there is no signal, and from infinity where the classes are separable.
_LIFT, _RATE = 0.25, 0.1
_TUNING_ROUNDS, _NEWTON_ROUNDS = 15, 60
_CLOSE = 1e-5
"""The squared length, in posterior standard deviations, of a step that needs no check."""


@dataclass(frozen=True)
class Curvature:
    """A log likelihood with its gradient and, as diagonal blocks, its negative Hessian."""

    value: float
    gradient: Floats
    hessian: Floats

    def __add__(self, other: "Curvature") -> "Curvature":
        return Curvature(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )


Measure: TypeAlias = Callable[[Floats, bool], Curvature]
"""Takes the weights and whether the Hessian is wanted, and sums over all rows."""


@dataclass(frozen=True)
class LaplacePosterior:
    """A Gaussian over weights. Its covariance is block diagonal, most often with a single block.

    `penalty` is the mode's squared length under the prior's precisions.
    """

    mode: Annotated[Floats, Shape("weights")]
    covariance: Annotated[Floats, Shape("blocks", "width", "width")]
    precisions: Annotated[Floats, Shape("groups")]
    log_evidence: float
    penalty: float

    def __post_init__(self) -> None:
        if len(self.mode) != self.covariance.shape[0] * self.covariance.shape[1]:
            raise ValueError("the covariance does not cover the weights")


def fit_laplace(
    measure: Measure, start: Floats, groups: Ints, precision: float | None = None
) -> LaplacePosterior:
    """The posterior under zero-mean Gaussian priors, one precision for each group of weights.

    Parameters
    ----------
    measure : Measure
    start : array of shape (weights,)
    groups : array of shape (weights,)
        Each weight's group, counted from zero, or `FREE`.
    precision : float, optional
        The precision of every group. By default each is tuned by the evidence.
    """
    precisions = np.full(groups.max() + 1, 1.0 if precision is None else precision, dtype=float)
    mode, local = start, measure(start, True)
    tuning = precision is None and len(precisions) > 0
    for round_ in range(_NEWTON_ROUNDS):
        if tuning:
            precisions, gain = _retune(local, mode, groups, precisions)
            tuning = round_ == 0 or (gain > 0.02 and round_ < _TUNING_ROUNDS)
        prior = _per_weight(precisions, groups)
        roots = _inverse_roots(local.hessian, prior)
        slope = local.gradient - prior * mode
        step = _solve(roots, slope)
        if not tuning and step @ slope < (_CLOSE if len(roots) == 1 else 0.1):
            break
        if len(roots) > 1:
            step = _quasi_newton_step(measure, mode, prior, roots)
        if (higher := _climb(measure, mode, local, step, prior)) is None:
            break
        mode, local = higher
    half_log_volume = np.log(prior).sum() / 2 + np.log(np.einsum("bii->bi", roots)).sum()
    return LaplacePosterior(
        mode=mode + step if len(roots) == 1 and step @ slope < _CLOSE else mode,
        covariance=roots.mT @ roots,
        precisions=precisions,
        penalty=float(prior @ mode**2),
        log_evidence=float(local.value - prior @ mode**2 / 2 + half_log_volume),
    )


def _per_weight(precisions: Floats, groups: Ints) -> Floats:
    return np.append(precisions, _VAGUE_PRECISION)[groups]


def _inverse_roots(hessian: Floats, prior: Floats) -> Floats:
    """For each block, the triangle R such that RᵀR is the posterior covariance."""
    from scipy.linalg.lapack import dtrtri

    roots = hessian.copy()
    for block, precision in zip(roots, prior.reshape(len(roots), -1), strict=True):
        # Collinear columns under a faint prior must not round to a negative pivot.
        np.fill_diagonal(block, block.diagonal() * (1 + 1e-12) + precision)
        block[:] = dtrtri(np.linalg.cholesky(block).T, overwrite_c=True)[0].T
    return roots


def _solve(roots: Floats, vector: Floats) -> Floats:
    return (roots.mT @ (roots @ vector.reshape(len(roots), -1, 1))).ravel()


def _retune(
    local: Curvature, mode: Floats, groups: Ints, precisions: Floats
) -> tuple[Floats, float]:
    """MacKay's updates on the local quadratic, and roughly the nats that the move is worth."""
    tuned, count, before = groups != FREE, len(precisions), precisions
    pull = local.gradient + (local.hessian @ mode.reshape(len(local.hessian), -1, 1)).ravel()
    # Updates need no pass over the rows, so take several while they are cheap.
    for _ in range(int(np.clip(2e7 // (local.hessian.size * local.hessian.shape[1]), 1, 6))):
        prior = _per_weight(precisions, groups)
        roots = _inverse_roots(local.hessian, prior)
        shrinkage = prior * np.einsum("bij,bij->bj", roots, roots).ravel()
        determined = np.bincount(groups[tuned], np.maximum(1 - shrinkage[tuned], 0), count)
        spent = np.bincount(groups[tuned], (prior * _solve(roots, pull) ** 2)[tuned], count)
        factor = (determined + _RATE / np.sqrt(precisions)) / (spent + _LIFT)
        precisions = precisions * factor
        if determined @ np.log(factor) ** 2 < 0.004:
            break
    return precisions, float(determined @ np.log(precisions / before) ** 2 / 4)


def _climb(
    measure: Measure, mode: Floats, local: Curvature, step: Floats, prior: Floats
) -> tuple[Floats, Curvature] | None:
    """Take the step, shortened until the log posterior does not fall, if any step will do."""
    height = local.value - prior @ mode**2 / 2
    for _ in range(20):
        there = measure(mode + step, True)
        if there.value - prior @ (mode + step) ** 2 / 2 >= height - 1e-11 * abs(height):
            return mode + step, there
        step = step / 3
    return None


def _quasi_newton_step(measure: Measure, mode: Floats, prior: Floats, roots: Floats) -> Floats:
    """A step for when only the Hessian's blocks are known: they precondition L-BFGS."""
    from scipy.optimize import minimize

    def step(whitened: Floats) -> Floats:
        return (roots.mT @ whitened.reshape(len(roots), -1, 1)).ravel()

    def objective(whitened: Floats) -> tuple[float, Floats]:
        weights = mode + step(whitened)
        there = measure(weights, False)
        slope = (prior * weights - there.gradient).reshape(len(roots), -1, 1)
        return float(prior @ weights**2 / 2 - there.value), (roots @ slope).ravel()

    options = {"maxiter": 15, "ftol": 1e-6}
    return step(minimize(objective, 0 * mode, jac=True, method="L-BFGS-B", options=options).x)
