"""The softmax likelihood, and its predictions averaged over uncertain weights.

Weights are held as contrasts between the classes, scaled so that the log odds of any two classes
have the weights' own prior. With two classes this is plain logistic regression.
"""

from functools import cache

import numpy as np
from scipy.special import entr

from prudent.models.linear.laplace import Curvature, LaplacePosterior
from prudent.numerics.arrays import Floats, Ints

STRETCHES = np.array([1, 1.1, 1.25, 1.5, 2, 3])

_JOINT_WEIGHTS = 320
"""Past this many weights, each class keeps a covariance of its own and none with the others."""


def class_contrasts(classes: int, width: int) -> Floats:
    """The (classes, contrasts) matrix that turns the weights' outputs into logits."""
    return _contrasts(classes, classes <= 2 or (classes - 1) * width <= _JOINT_WEIGHTS)


@cache
def _contrasts(classes: int, joint: bool) -> Floats:
    from scipy.linalg import helmert

    return (-helmert(classes).T if joint and classes > 1 else np.eye(classes)) / np.sqrt(2)


def softmax_curvature(
    contrasts: Floats, design: Floats, codes: Ints, weights: Floats, at: Floats, curved: bool
) -> Curvature:
    """The log likelihood of some rows, and its derivatives, at the flattened weights `at`."""
    # Classes lie along the first axis, because sums over a short last axis are slow.
    logits = (contrasts @ at.reshape(-1, design.shape[1])) @ design.T
    logits -= logits.max(axis=0)
    chances = np.exp(logits)
    totals = chances.sum(axis=0)
    chances /= totals
    value = weights @ (logits[codes, np.arange(len(codes))] - np.log(totals))
    expected = contrasts.T @ chances
    gradient = ((contrasts[codes].T - expected) * weights) @ design
    if not curved:
        return Curvature(float(value), gradient.ravel(), np.zeros(0))

    def block(a: int, b: int) -> Floats:
        spread = weights * (
            (contrasts[:, a] * contrasts[:, b]) @ chances - expected[a] * expected[b]
        )
        if a != b:
            return design.T @ (design * spread[:, None])
        scaled = design * np.sqrt(np.maximum(spread, 0))[:, None]
        return scaled.T @ scaled

    classes, count = contrasts.shape
    if count == classes:
        hessian = np.stack([block(a, a) for a in range(count)])
    else:
        lower = [[block(a, b) for b in range(a + 1)] for a in range(count)]
        whole = [row + [below[a] for below in lower[a + 1 :]] for a, row in enumerate(lower)]
        hessian = np.block(whole)[None]
    return Curvature(float(value), gradient.ravel(), hessian)


def moderated_probabilities(
    design: Floats, posterior: LaplacePosterior, classes: int, stretch: float
) -> Floats:
    """Class probabilities (rows, classes), averaged over weights around `stretch` × the mode."""
    logits, variance = _logits(design, posterior, classes)
    return _average(stretch * logits, variance).T


def label_information(
    design: Floats, posterior: LaplacePosterior, classes: int, stretch: float
) -> Floats:
    """Each row's mutual information between its label and the weights, in nats.

    It is right to first order in the logits' variance, and levels off at the label's entropy.
    """
    logits, variance = _logits(design, posterior, classes)
    chances = _average(stretch * logits, variance)
    variance[np.diag_indices(classes)] = 0
    slight = np.einsum("jn,kn,jkn->n", chances, chances, variance) / 4
    entropy = np.maximum(entr(chances).sum(axis=0), 1e-290)
    return entropy * (1 - np.sqrt(entropy / (entropy + 2 * slight)))


def stretch_slopes(
    posterior: LaplacePosterior, classes: int, design: Floats, codes: Ints, weights: Floats
) -> Floats:
    """The expected log likelihood's derivative by the stretch, at each of `STRETCHES`."""
    logits, variance = _logits(design, posterior, classes)
    behind = (logits[codes, np.arange(len(codes))] - logits) * weights
    return np.array([np.vdot(behind, _average(each * logits, variance)) for each in STRETCHES])


def best_stretch(posterior: LaplacePosterior, slopes: Floats) -> float:
    """How far beyond its mode the posterior's mean lies, by the variational bound.

    Weights that are too large cost less than weights that are too small, so the posterior leans
    outwards. Averaging around the mode itself would leave clear-cut classes looking doubtful.
    """
    return float(np.interp(0, STRETCHES * posterior.penalty - slopes, STRETCHES))


def _average(logits: Floats, variance: Floats) -> Floats:
    """The mean softmax (classes, rows), from each pair of classes' own mean odds."""
    lead = logits[None] - logits[:, None]
    size = np.abs(lead)
    # The probit rule overstates small chances; the lognormal mean bounds them from above.
    size = np.maximum(size / np.sqrt(1 + np.pi / 8 * variance), size - variance / 2)
    chances = 1 / np.exp(np.copysign(np.minimum(size, 600), lead)).sum(axis=1)
    return chances / chances.sum(axis=0)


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
    return contrasts @ posterior.mode.reshape(-1, width) @ design.T, variance
