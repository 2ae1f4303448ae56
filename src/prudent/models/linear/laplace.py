"""The Laplace approximation: Newton's method for the mode, with priors tuned by the evidence.

The rows enter only through a `Likelihood`, one pass for each Newton step, so the same code serves
a matrix in memory and a table on disk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from scipy.linalg.lapack import dtrtri

from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.numerics.constraints import constrained_mode

FREE = -1
"""The group of weights, such as the constant, whose prior is vague and never tuned."""

FLAT = 1e-10
"""The precision that stands for no prior. It only picks among equally likely weights."""

_VAGUE_PRECISION = 0.01
# The hyperprior on a group's standard deviation s is s^SHAPE * exp(-RATE * s) in log s.
# It keeps s from zero where there is no signal, and from infinity where classes are separable.
_SHAPE, _RATE = 0.25, 0.1
_TUNING_ROUNDS, _NEWTON_ROUNDS = 15, 60
_MIN_GAIN = 0.02
"""Tuning stops when a round gains fewer nats of evidence than this."""
_CONVERGED = 1e-5
"""The squared length, in posterior standard deviations, of a step that ends the search."""


@dataclass(frozen=True)
class Derivatives:
    """A log likelihood with its gradient and, as diagonal blocks, its negative Hessian."""

    value: float
    gradient: Floats
    hessian: Floats

    def __add__(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )


Likelihood: TypeAlias = Callable[[Floats, bool], Derivatives]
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
    likelihood: Likelihood,
    groups: Ints,
    precision: float | None = None,
    constraints: Floats | None = None,
) -> LaplacePosterior:
    """The posterior under zero-mean Gaussian priors, one precision for each group of weights.

    `groups` holds each weight's group, counted from zero, or `FREE`. `precision` is that of every
    group; by default each is tuned by the evidence. With `constraints`, which need a Hessian of one
    block, the mode is the best of the weights w for which ``constraints @ w ≥ 0``.
    """
    precisions = np.full(groups.max() + 1, 1.0 if precision is None else precision, dtype=float)
    mode: Floats = np.zeros(len(groups))
    local = likelihood(mode, True)
    tuning = precision is None and len(precisions) > 0
    for round_ in range(_NEWTON_ROUNDS):
        if tuning:
            precisions, gain = _update_precisions(local, mode, groups, precisions)
            tuning = round_ == 0 or (gain > _MIN_GAIN and round_ < _TUNING_ROUNDS)
        prior = _per_weight(precisions, groups)
        roots = _inverse_roots(local.hessian, prior)
        slope = local.gradient - prior * mode
        step = _solve(roots, slope)
        if constraints is not None:
            step = constrained_mode(mode + step, roots[0].T, constraints)[0] - mode
        # The search by blocks converges slowly, which matters only if the mode is used alone.
        rough = len(roots) > 1 and precision != FLAT
        if not tuning and step @ slope < (0.1 if rough else _CONVERGED):
            break
        if len(roots) > 1:
            step = _quasi_newton_step(likelihood, mode, prior, roots)
        if (accepted := _line_search(likelihood, mode, local, step, prior)) is None:
            break
        mode, local = accepted
    half_log_volume = np.log(prior).sum() / 2 + np.log(np.einsum("bii->bi", roots)).sum()
    return LaplacePosterior(
        mode=mode + step if len(roots) == 1 and step @ slope < _CONVERGED else mode,
        covariance=roots.mT @ roots,
        precisions=precisions,
        penalty=float(prior @ mode**2),
        log_evidence=float(local.value - prior @ mode**2 / 2 + half_log_volume),
    )


def _per_weight(precisions: Floats, groups: Ints) -> Floats:
    return np.append(precisions, _VAGUE_PRECISION)[groups]


def _inverse_roots(hessian: Floats, prior: Floats) -> Floats:
    """For each block, the triangle R such that RᵀR is the posterior covariance."""
    roots = hessian.copy()
    for block, precision in zip(roots, prior.reshape(len(roots), -1), strict=True):
        # Collinear columns under a faint prior must not round to a negative pivot.
        np.fill_diagonal(block, block.diagonal() * (1 + 1e-12) + precision)
        block[:] = dtrtri(np.linalg.cholesky(block).T, overwrite_c=True)[0].T
    return roots


def _solve(roots: Floats, vector: Floats) -> Floats:
    return (roots.mT @ (roots @ vector.reshape(len(roots), -1, 1))).ravel()


def _update_precisions(
    local: Derivatives, mode: Floats, groups: Ints, precisions: Floats
) -> tuple[Floats, float]:
    """MacKay's evidence updates on the local quadratic, and their approximate gain in nats."""
    tuned, count, before = groups != FREE, len(precisions), precisions
    linear_term = local.gradient + (local.hessian @ mode.reshape(len(local.hessian), -1, 1)).ravel()
    # Updates need no pass over the rows, so take several while they are cheap.
    for _ in range(int(np.clip(2e7 // (local.hessian.size * local.hessian.shape[1]), 1, 6))):
        prior = _per_weight(precisions, groups)
        roots = _inverse_roots(local.hessian, prior)
        shrinkage = prior * np.einsum("bij,bij->bj", roots, roots).ravel()
        determined = np.bincount(groups[tuned], np.maximum(1 - shrinkage[tuned], 0), count)
        squares = prior * _solve(roots, linear_term) ** 2
        penalties = np.bincount(groups[tuned], squares[tuned], count)
        factor = (determined + _RATE / np.sqrt(precisions)) / (penalties + _SHAPE)
        precisions = precisions * factor
        if determined @ np.log(factor) ** 2 / 4 < _MIN_GAIN / 20:
            break
    return precisions, float(determined @ np.log(precisions / before) ** 2 / 4)


def _line_search(
    likelihood: Likelihood, mode: Floats, local: Derivatives, step: Floats, prior: Floats
) -> tuple[Floats, Derivatives] | None:
    """Backtracking: shorten the step until the log posterior does not fall. None on failure."""
    current = local.value - prior @ mode**2 / 2
    for _ in range(20):
        trial = likelihood(mode + step, True)
        if trial.value - prior @ (mode + step) ** 2 / 2 >= current - 1e-11 * abs(current):
            return mode + step, trial
        step = step / 3
    return None


def _quasi_newton_step(
    likelihood: Likelihood, mode: Floats, prior: Floats, roots: Floats
) -> Floats:
    """A step for when only the Hessian's blocks are known: they precondition L-BFGS."""
    from scipy.optimize import minimize

    def step(whitened: Floats) -> Floats:
        return (roots.mT @ whitened.reshape(len(roots), -1, 1)).ravel()

    def objective(whitened: Floats) -> tuple[float, Floats]:
        weights = mode + step(whitened)
        trial = likelihood(weights, False)
        slope = (prior * weights - trial.gradient).reshape(len(roots), -1, 1)
        return float(prior @ weights**2 / 2 - trial.value), (roots @ slope).ravel()

    options = {"maxiter": 15, "ftol": 1e-6}
    return step(minimize(objective, 0 * mode, jac=True, method="L-BFGS-B", options=options).x)
