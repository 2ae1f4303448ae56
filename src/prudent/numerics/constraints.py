"""The mode of a Gaussian under linear inequalities."""

import numpy as np

from prudent.numerics.arrays import Floats

_MARGIN = 1e-6
"""Relative to the largest violation: it keeps rounding from breaking an inequality that binds."""


def constrained_mode(mode: Floats, root: Floats, constraints: Floats) -> tuple[Floats, float]:
    """The w = mode + root @ z of shortest z for which ``constraints @ w ≥ 0``, and z's length.

    This is Lawson and Hanson's least distance programming, solved by non-negative least squares.
    """
    from scipy.optimize import nnls

    lengths = np.linalg.norm(constraints @ root, axis=1)
    constraints = constraints[lengths > 0] / lengths[lengths > 0, None]
    violations = -constraints @ mode
    if not (largest := violations.max(initial=0)) > 0:
        return mode, 0.0
    # A bound on a single weight needs no margin, as the weight can be made exactly 0.
    bound = np.count_nonzero(constraints, axis=1) == 1
    dual = np.vstack([(constraints @ root).T, violations / largest + _MARGIN * ~bound])
    target = np.eye(1, len(dual), len(dual) - 1)[0]
    multipliers = nnls(dual, target, maxiter=30 * len(constraints))[0]
    residual = dual @ multipliers - target
    shift = -largest * residual[:-1] / residual[-1]
    weights = mode + root @ shift
    binding = bound & ((multipliers > 0) | (constraints @ weights < 0))
    weights[constraints[binding].any(axis=0)] = 0
    return weights, float(np.linalg.norm(shift))
