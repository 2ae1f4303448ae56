"""Detects separation, under which a softmax likelihood has no maximum."""

from functools import partial

import numpy as np

from prudent.models.linear import softmax
from prudent.models.linear.generalised import Designs
from prudent.models.linear.laplace import LaplacePosterior
from prudent.numerics.arrays import Floats, Ints
from prudent.numerics.constraints import constrained_mode

_UNSETTLED = 0.25
"""At a maximum a Newton step moves no log odds. On a separated row it adds about 1, for ever."""


def separating_direction(
    designs: Designs, posterior: LaplacePosterior, classes: int, constraints: Floats | None
) -> Floats | None:
    """The way in which the weights still grow though the likelihood has ceased to, if any."""
    blocks, mode = posterior.covariance, posterior.mode
    gradient = designs.total(partial(_gradient, mode, classes))
    step = (blocks @ gradient.reshape(len(blocks), -1, 1)).ravel()
    if constraints is not None:
        variances, axes = np.linalg.eigh(blocks[0])
        root = axes * np.sqrt(np.maximum(variances, 0))
        step = constrained_mode(mode + step, root, constraints)[0] - mode
    return step if designs.total(partial(_unsettled_rows, step, classes)) else None


def _gradient(at: Floats, classes: int, design: Floats, codes: Ints, weights: Floats) -> Floats:
    contrasts = softmax.class_contrasts(classes, design.shape[1])
    return softmax.log_likelihood(contrasts, design, codes, weights, at, False).gradient


def _unsettled_rows(step: Floats, classes: int, design: Floats, *_: object) -> int:
    return int((np.ptp(softmax.logits_at(design, step, classes), axis=0) > _UNSETTLED).sum())
