"""The curve that all rows share, by quasi-likelihood regression on their held-out residuals."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from prudent.decisions.problems.price_response import Link, link_slope, unlinked
from prudent.numerics.arrays import Floats, Ints
from prudent.validation.estimates import Z_95, mean_estimate

_STEPS, _POISSON_STEPS = 20, 6
_FAR = 4.0  # root mean squares: further offsets are too few to be let set the bend


class SharedCurve(NamedTuple):
    """The linked mean is `intercept + gain * level + slope * offset + bend * offset**2 / 2`.

    `errors` and `weights` are each row's working residual and its precision.
    """

    intercept: float
    gain: float
    slope: float
    slope_error: float
    bend: float
    bend_error: float
    errors: Floats
    weights: Floats


def fit_curve(
    link: Link,
    y: Floats,
    level: Floats,
    offsets: Floats,
    controls: Floats,
    weights: Floats,
    blocks: Ints | None,
    known: Floats,
) -> SharedCurve:
    """`known` is a part of the linked mean. The bend is kept as far as it stands out from noise.

    The `controls` are centred columns that are held fixed while the curve is learnt.
    """
    far = _FAR * np.sqrt(np.mean(offsets**2))
    squares = np.clip(offsets, -far, far) ** 2 / 2
    design = np.column_stack([np.ones(len(y)), level - level.mean(), offsets, squares, controls])
    found, influences, *_ = _regress(link, y, design, level + known, weights)
    bend_error = _error(influences[:, 3], weights, blocks)
    bend = float(found[3] * max(1 - (bend_error / (found[3] or 1e-300)) ** 2, 0))
    found, influences, errors, precisions = _regress(
        link, y, np.delete(design, 3, axis=1), level + known + bend * squares, weights
    )
    intercept, gain, slope = found[:3].tolist()
    slope_error = _error(influences[:, 2], weights, blocks)
    intercept -= gain * float(level.mean())
    return SharedCurve(
        intercept, 1 + gain, slope, slope_error, bend, bend_error, errors, precisions
    )


def _regress(
    link: Link, y: Floats, design: Floats, known: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Fisher scoring. The coefficients, each row's influence on them, its error and precision."""
    found = np.zeros(design.shape[1])
    for step in range(1 if link == "identity" else _STEPS):
        mean = unlinked(link, known + design @ found)
        slopes = np.maximum(link_slope(link, mean), 1e-12)
        errors, precisions = (y - mean) / slopes, slopes
        if link == "log" and step >= _POISSON_STEPS:
            # The variance is a·mean + b·mean², between a count's and that of a constant ratio.
            terms, root = np.column_stack([1 / mean, np.ones(len(y))]), np.sqrt(weights * mean)
            precisions = 1 / (terms @ nnls(terms * root[:, None], errors**2 * root)[0] + 1e-12)
        inverse = np.linalg.pinv(design.T @ ((weights * precisions)[:, None] * design))
        change = inverse @ (design.T @ (weights * precisions * errors))
        if link != "identity":
            change /= max(np.quantile(np.abs(design @ change), 0.99), 1)
        found += change
    errors = errors - design @ change
    influences = weights.sum() * (design * (precisions * errors)[:, None]) @ inverse
    return found, influences, errors, weights * precisions


def _error(influences: Floats, weights: Floats, blocks: Ints | None) -> float:
    """The sandwich standard error, widened as Student's t is where the blocks are few."""
    found = mean_estimate(
        influences, weights, blocks if blocks is not None and np.ptp(blocks) else None
    )
    return (found.upper - found.value) / Z_95
