"""The softmax likelihood, and its predictions averaged over uncertain weights.

Weights are held as contrasts between the classes, scaled so that the log odds of any two classes
have the weights' own prior. With two classes this is plain logistic regression.
"""

from functools import cache

import numpy as np

from prudent.models.laplace import Curvature, Laplace
from prudent.numerics.arrays import Floats, Ints

_JOINT_WEIGHTS = 720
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


def moderated_probabilities(design: Floats, posterior: Laplace, classes: int) -> Floats:
    """Class probabilities, shaped (rows, classes), drawn in by the weights' uncertainty."""
    contrasts = class_contrasts(classes, design.shape[1])
    logits = design @ (contrasts @ posterior.mode.reshape(-1, design.shape[1])).T
    covariance = contrasts @ _output_covariance(design, posterior) @ contrasts.T
    own = np.einsum("nkk->nk", covariance)
    variance = np.maximum(own[:, :, None] + own[:, None, :] - 2 * covariance, 0)
    lead = logits[:, None, :] - logits[:, :, None]
    # The probit rule overstates small chances; the lognormal mean bounds them from above.
    size = np.maximum(np.abs(lead) / np.sqrt(1 + np.pi / 8 * variance), np.abs(lead) - variance / 2)
    chances = 1 / np.exp(np.copysign(np.minimum(size, 600), lead)).sum(axis=2)
    return chances / chances.sum(axis=1, keepdims=True)


def _output_covariance(design: Floats, posterior: Laplace) -> Floats:
    """Each row's covariance between the contrasts, shaped (rows, contrasts, contrasts)."""
    rows, width = design.shape
    count = len(posterior.mode) // width
    together = count // len(posterior.covariance)
    result = np.zeros((rows, count, count))
    for index, strip in enumerate(posterior.covariance.reshape(count, width, -1)):
        first = index - index % together
        product = (design @ strip).reshape(rows, together, width)
        result[:, index, first : first + together] = np.einsum("nbw,nw->nb", product, design)
    return result
