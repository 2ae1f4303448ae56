"""Ridge regression on many columns, averaged over penalties by their leave-one-out errors."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from prudent.numerics.arrays import Floats

_RANK_TOLERANCE = 1e-11  # Of the largest eigenvalue. A Gram matrix resolves no less.
_PENALTIES, _BEYOND_SPECTRUM = 30, 30.0
# Many columns of noise act as a penalty of their own, which only scaling the fit up can undo.
_SHARPNESSES = np.geomspace(1, 4, 9)


class LeastSquares(NamedTuple):
    """A fit to centred targets of unit variance.

    Attributes
    ----------
    weights : (features, outputs)
    variances : (features,) each weight's, in units of the noise variance
    errors : (outputs, outputs) the covariance that is expected of a new row's errors
    """

    weights: Floats
    variances: Floats
    errors: Floats


def fit_ridge(design: Floats, targets: Floats, shares: Floats) -> LeastSquares:
    """Rows are centred, then scaled by the roots of their `shares`, which sum to 1.

    One eigendecomposition, of the smaller Gram matrix, gives every penalty's exact errors.
    """
    axes, eigenvalues = _spectrum(design)
    if not len(eigenvalues):
        return no_fit(design, targets)
    penalties = np.geomspace(
        eigenvalues[0] / _BEYOND_SPECTRUM, eigenvalues[-1] * _BEYOND_SPECTRUM, _PENALTIES
    )
    inverses = 1 / (eigenvalues + penalties[:, None])
    residuals, leverages = left_out_residuals(axes, targets, shares, penalties[:, None] * inverses)
    # Only what a fit adds to the other rows' mean is sharpened, as that mean leans away from a row.
    about_mean = targets / (1 - shares[:, None])
    gains = about_mean - residuals
    weights = _posterior(about_mean, gains, len(targets))
    sharpened = weights @ _SHARPNESSES
    errors = about_mean - np.tensordot(sharpened, gains, 1)
    alpha = axes @ ((sharpened @ inverses)[:, None] * (axes.T @ targets))
    variance = weights.sum(axis=1) @ (leverages @ shares) / np.vdot(design, design)
    return LeastSquares(design.T @ alpha, np.full(design.shape[1], variance), errors.T @ errors)


def no_fit(design: Floats, targets: Floats) -> LeastSquares:
    features, outputs = design.shape[1], targets.shape[1]
    return LeastSquares(np.zeros((features, outputs)), np.zeros(features), targets.T @ targets)


def left_out_residuals(
    axes: Floats, targets: Floats, shares: Floats, unfitted: Floats
) -> tuple[Floats, Floats]:
    """Residuals (penalties, rows, outputs) by a fit to the other rows, and each row's leverage.

    `unfitted` (penalties, axes) is the share of each principal axis that a penalty leaves. Sums of
    those keep their digits where the fit all but interpolates.
    """
    along, squares = axes.T @ targets, axes**2
    outside = np.maximum(1 - shares - squares.sum(axis=1), 0)
    kept = outside + unfitted @ squares.T
    left = np.tensordot(unfitted[:, :, None] * along, axes, (1, 1)).mT
    return (targets - axes @ along + left) / kept[:, :, None], 1 - shares - kept


def _spectrum(design: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors (rows, rank), and the squared singular values in rising order."""
    wide = design.shape[1] >= len(design)
    eigenvalues, vectors = np.linalg.eigh(design @ design.T if wide else design.T @ design)
    real = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[real], vectors[:, real]
    return vectors if wide else design @ (vectors / np.sqrt(eigenvalues)), eigenvalues


def _posterior(targets: Floats, gains: Floats, rows: int) -> Floats:
    """Pseudo-Bayesian weights (penalties, sharpnesses). What they lack of 1 goes to no fit.

    That has half the prior, so that columns of noise give all but constant predictions.
    """
    total, cross = np.vdot(targets, targets), np.tensordot(gains, targets, 2)
    squares = np.einsum("pro,pro->p", gains, gains)
    errors = total - 2 * np.outer(cross, _SHARPNESSES) + np.outer(squares, _SHARPNESSES**2)
    evidence = -rows * targets.shape[1] / 2 * np.log(np.maximum(errors / total, 1e-15))
    return softmax(np.append(evidence, np.log(evidence.size)))[:-1].reshape(evidence.shape)
