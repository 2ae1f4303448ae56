"""Tunes a separate ridge penalty for each group of terms, by the evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.moments import Moments
from prudent.numerics.posterior import Posterior, positive_noise

_STEPS = 16
_MANY_TERMS = 400
"""Past this, half the steps are taken: each is costly, and the later ones predict no better."""
_TOLERANCE = 1e-3
"""A change in every group's effective number of weights that is too small to matter."""
_CONDITION = 1e8
"""Penalties keep the condition number below this, which is what makes a Gram matrix safe."""


@dataclass(frozen=True)
class Smoothed:
    posterior: Posterior
    parameters: Floats  # (terms,): how far the data, not the prior, set each weight, from 0 to 1
    log_evidence: float


def smooth(moments: Moments, groups: Ints, families: Ints, rows: float | None = None) -> Smoothed:
    """Regress the last column on the others, with a prior variance for each group of terms.

    The steps are MacKay's fixed point. The groups of one family share a gamma hyperprior, worth
    one weight, so that many groups on few rows cannot each overfit.

    Parameters
    ----------
    groups : (terms,)
        Each term's group, numbered from 0.
    families : (groups,)
        Each group's family, numbered from 0.
    rows
        The number of observations, if the moments were weighted by precision and not by repeats.
    """
    observations = max((rows or moments.count) - 1, 1.0)
    sizes = np.bincount(groups, np.maximum(moments.scatter.diagonal()[:-1], 0), len(families))
    family_sizes = np.bincount(families, sizes)[families] + 1e-6 * moments.count
    # Start where each family's prior explains as much as the noise does.
    variances = moments.count / family_sizes
    # With fewer rows than terms the bound is always reached, and would cost half the digits.
    condition = _CONDITION if observations > len(groups) else _CONDITION / 100
    ceiling = condition / (sizes + 1e-6 * moments.count)
    before = np.full(len(families), np.inf)
    steps = _STEPS if len(groups) <= _MANY_TERMS else _STEPS // 2
    for step in range(steps):
        prior = np.minimum(variances, ceiling)[groups]
        weights, root, error = _solve(moments.scatter, prior)
        parameters = np.maximum(1 - np.einsum("ij,ij->i", root, root) / prior, 0)
        effective = np.bincount(groups, parameters, len(families)).astype(float)
        if step == steps - 1 or error <= 0 or (np.abs(effective - before) < _TOLERANCE).all():
            break
        squares = np.bincount(groups, weights**2, len(families)) * observations / error
        variances = _update(np.minimum(variances, ceiling), squares, effective, families)
        variances, before = np.maximum(variances, 1e-4 / family_sizes), effective
    noise = positive_noise(np.sqrt(max(error, 0) / observations), moments.mean[-1])
    occam = np.log(prior).sum() - 2 * np.log(root.diagonal()).sum() + np.log(moments.count)
    log_evidence = -(observations * (np.log(2 * np.pi * noise**2) + 1) + occam) / 2
    shift = moments.shift[:-1]
    whole = np.pad(root, ((1, 0), (1, 0)))
    whole[0] = np.append(1 / np.sqrt(moments.count), -shift @ root)
    weights = np.append(moments.mean[-1] - shift @ weights, weights)
    posterior = Posterior(moments.origin[:-1], weights, whole, noise, observations)
    return Smoothed(posterior, parameters, float(log_evidence))


def _solve(scatter: Floats, prior: Floats) -> tuple[Floats, Floats, float]:
    """The weights, the triangular root of their covariance, and the penalised squared error."""
    upper = cholesky(scatter[:-1, :-1] + np.diag(1 / prior), check_finite=False)
    root = lapack.dtrtri(upper)[0]
    projection = solve_triangular(upper, scatter[:-1, -1], trans="T", check_finite=False)
    error = max(scatter[-1, -1] - projection @ projection, 1e-14 * scatter[-1, -1])
    return solve_triangular(upper, projection, check_finite=False), root, float(error)


def _update(variances: Floats, squares: Floats, effective: Floats, families: Ints) -> Floats:
    def total(values: Floats) -> Floats:
        return np.bincount(families, values)[families] + 1e-300

    typical = total(np.ones(len(families))) / total(1 / variances)
    # Moving the whole family by its pooled step is what keeps the iteration short.
    typical *= total(squares / variances) / total(effective)
    return (squares + typical) / (effective + 1)
