"""The softmax likelihood, and its predictions averaged over uncertain weights.

Weights are held as contrasts between the classes, scaled so that the log odds of any two classes
have the weights' own prior. With two classes this is plain logistic regression.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import helmert
from scipy.special import entr, softmax

from prudent.models.linear.generalised import weighted_gram
from prudent.models.linear.laplace import Derivatives, LaplacePosterior
from prudent.numerics.arrays import Floats, Ints

MODE_SCALES = np.array([1, 1.1, 1.25, 1.5, 2, 3])
"""Candidate ratios of the posterior's mean to its mode."""

_JOINT_WEIGHTS = 320
"""Past this many weights, each class keeps a covariance of its own and none with the others."""

_MIN_PRECISION = 0.01
"""For each rival class. Where classes are separable, the likelihood is a cliff on one side of the
mode and flat on the other. Under a flatter prior than this, the Gaussian spreads over the cliff,
and averaging makes every class look alike.
"""


def class_contrasts(classes: int, width: int) -> Floats:
    """The (classes, contrasts) matrix that turns the weights' outputs into logits."""
    return _contrasts(classes, classes <= 2 or (classes - 1) * width <= _JOINT_WEIGHTS)


@cache
def _contrasts(classes: int, joint: bool) -> Floats:
    return (-helmert(classes).T if joint and classes > 1 else np.eye(classes)) / np.sqrt(2)


def log_likelihood(
    contrasts: Floats, design: Floats, codes: Ints, weights: Floats, at: Floats, with_hessian: bool
) -> Derivatives:
    """The log likelihood of some rows, and its derivatives, at the flattened weights `at`."""
    # Classes lie along the first axis, because sums over a short last axis are slow.
    logits = (contrasts @ at.reshape(-1, design.shape[1])) @ design.T
    logits -= logits.max(axis=0)
    shares = np.exp(logits)
    totals = shares.sum(axis=0)
    shares /= totals
    value = weights @ (logits[codes, np.arange(len(codes))] - np.log(totals))
    expected = contrasts.T @ shares
    gradient = ((contrasts[codes].T - expected) * weights) @ design
    if not with_hessian:
        return Derivatives(float(value), gradient.ravel(), np.zeros(0))

    def block(a: int, b: int) -> Floats:
        spread = weights * (
            (contrasts[:, a] * contrasts[:, b]) @ shares - expected[a] * expected[b]
        )
        if a != b:
            return design.T @ (design * spread[:, None])
        return weighted_gram(design, np.maximum(spread, 0))

    classes, count = contrasts.shape
    if count == classes:
        hessian = np.stack([block(a, a) for a in range(count)])
    else:
        lower = [[block(a, b) for b in range(a + 1)] for a in range(count)]
        whole = [row + [below[a] for below in lower[a + 1 :]] for a, row in enumerate(lower)]
        hessian = np.block(whole)[None]
    return Derivatives(float(value), gradient.ravel(), hessian)


def moderated_probabilities(
    design: Floats, posterior: LaplacePosterior, classes: int, scale: float
) -> Floats:
    """Class probabilities (rows, classes), averaged over weights around `scale` × the mode."""
    logits, variance = _logits(design, posterior, classes)
    return _expected_softmax(scale * logits, variance).T


def plug_in_probabilities(
    design: Floats, posterior: LaplacePosterior, classes: int, scale: float
) -> Floats:
    """Class probabilities (rows, classes) if the mode, unscaled, were the true weights."""
    return softmax(logits_at(design, posterior.mode, classes), axis=0).T


def logits_at(design: Floats, weights: Floats, classes: int) -> Floats:
    width = design.shape[1]
    return class_contrasts(classes, width) @ weights.reshape(-1, width) @ design.T


def narrowed(
    posterior: LaplacePosterior, classes: int, precision: float
) -> LaplacePosterior | None:
    """The posterior with the spread that `_MIN_PRECISION` leaves; None if it has no more."""
    lacking = _MIN_PRECISION * (classes - 1) - precision
    if lacking <= 0:
        return None
    variances, axes = np.linalg.eigh(posterior.covariance)
    variances = np.maximum(variances, 0)
    variances /= 1 + lacking * variances
    return replace(posterior, covariance=(axes * variances[:, None]) @ axes.mT)


def label_information(
    design: Floats, posterior: LaplacePosterior, classes: int, scale: float
) -> Floats:
    """Each row's mutual information between its label and the weights, in nats.

    It is right to first order in the logits' variance, and levels off at the label's entropy.
    """
    logits, variance = _logits(design, posterior, classes)
    shares = _expected_softmax(scale * logits, variance)
    variance[np.diag_indices(classes)] = 0
    first_order = np.einsum("jn,kn,jkn->n", shares, shares, variance) / 4
    entropy = np.maximum(entr(shares).sum(axis=0), 1e-290)
    return entropy * (1 - np.sqrt(entropy / (entropy + 2 * first_order)))


def mode_scale_slopes(
    posterior: LaplacePosterior, classes: int, design: Floats, codes: Ints, weights: Floats
) -> Floats:
    """The expected log likelihood's derivative by the scale, at each of `MODE_SCALES`."""
    logits, variance = _logits(design, posterior, classes)
    margins = (logits[codes, np.arange(len(codes))] - logits) * weights
    return np.array(
        [np.vdot(margins, _expected_softmax(each * logits, variance)) for each in MODE_SCALES]
    )


def best_mode_scale(posterior: LaplacePosterior, slopes: Floats) -> float:
    """The multiple of the mode that, as the Gaussian's mean, maximises the variational bound.

    Weights that are too large cost less than weights that are too small, so the posterior is skewed
    outwards. Averaging around the mode itself would be underconfident for well-separated classes.
    """
    return float(np.interp(0, MODE_SCALES * posterior.penalty - slopes, MODE_SCALES))


def _expected_softmax(logits: Floats, variance: Floats) -> Floats:
    """The expected softmax (classes, rows), by the probit approximation for each pair."""
    log_odds = logits[None] - logits[:, None]
    size = np.abs(log_odds)
    # The probit rule overstates small probabilities; the lognormal mean bounds them from above.
    size = np.maximum(size / np.sqrt(1 + np.pi / 8 * variance), size - variance / 2)
    shares = 1 / np.exp(np.copysign(np.minimum(size, 600), log_odds)).sum(axis=1)
    return shares / shares.sum(axis=0)


def _logits(design: Floats, posterior: LaplacePosterior, classes: int) -> tuple[Floats, Floats]:
    """The logits (classes, rows), and their differences' variances (classes, classes, rows)."""
    rows, width = design.shape
    contrasts = class_contrasts(classes, width)
    count = contrasts.shape[1]
    together = count // len(posterior.covariance)
    outputs = np.empty((count, together, rows))
    for output, strip in zip(outputs, posterior.covariance.reshape(count, width, -1), strict=True):
        output[:] = np.einsum(
            "bwn,nw->bn", (strip.T @ design.T).reshape(together, width, rows), design
        )
    if count == classes:
        variance = (outputs + outputs[:, 0]) / 2
    else:
        covariance = contrasts @ np.tensordot(contrasts, outputs, 1)
        own = np.einsum("kkn->kn", covariance)
        variance = np.maximum(own[:, None] + own - 2 * covariance, 0)
    return logits_at(design, posterior.mode, classes), variance
