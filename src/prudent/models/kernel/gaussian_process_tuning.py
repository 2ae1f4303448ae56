"""Tunes a Gaussian process's kernel, by maximising the evidence under a weak prior."""

from dataclasses import replace

import numpy as np

from prudent.models.kernel.evidence import Evidence, Inputs
from prudent.numerics.arrays import Bools, Floats

_LENGTH_BOUNDS = (np.log(1e-2), np.log(1e4))
_POWER_BOUNDS = (-3.0, 5.0)
_RATIO_BOUNDS = (np.log(1e-14), np.log(1e3))
# Prior standard deviations: of the typical log length scale, and of the log noise ratio.
_COMMON_SPREAD, _RATIO_SPREAD = 2.0, 3.0
_MAX_STEPS, _MAX_RADIUS = 40, 2.0
# From this many rows, a third of them gives a starting point, at a tenth of the cost. A start need
# not be precise, so its tolerance is this many times as wide.
_TWO_STAGE_ROWS, _FIRST_STAGE_SLACK = 300, 7
# A power's prior has this standard deviation. Its mean falls from 1 with the column's skewness, as
# the power that would make the column symmetric does.
_POWER_SPREAD, _POWER_PER_SKEW, _MAX_SKEW = 0.5, 0.4, 2.0


def initial_parameters(inputs: Inputs) -> Floats:
    """Parameters under which typical points lie about one length scale apart."""
    standard = inputs.standard
    length = np.sqrt(max(2 * standard.var(axis=0).sum(), 1.0))
    skews = np.clip((standard**2 * standard).mean(axis=0), -_MAX_SKEW, _MAX_SKEW)
    return inputs.packed(np.full(len(skews), length), 1 - _POWER_PER_SKEW * skews, 0.1)


def tune(
    inputs: Inputs, target: Floats, weights: Floats, start: Floats | None, tolerance: float
) -> Floats:
    """The most probable parameters, given shuffled rows and a target that is not all zero.

    A step is the last when it is predicted to gain less than `tolerance`, in nats a row.
    """
    rows, centre = len(target), initial_parameters(inputs)
    parameters = centre if start is None else start
    varying = inputs.by_group(np.ptp(inputs.standard, axis=0)) > 0
    if not varying.any():
        return np.append(parameters[:-1], np.log(rows))
    prior = _prior_precision(rows, varying, len(inputs.warped))
    stages = [(rows // 3, _FIRST_STAGE_SLACK * tolerance)] if rows >= _TWO_STAGE_ROWS else []
    for size, per_row in [*stages, (rows, tolerance)]:
        if target[:size].any():
            sample = replace(inputs, standard=inputs.standard[:size]), target[:size], weights[:size]
            parameters = _maximise(*sample, parameters, centre, prior, per_row * size)
    return parameters


def _prior_precision(rows: int, varying: Bools, powers: int) -> Floats:
    """A Gaussian prior that holds the log length scales closer together the fewer the rows."""
    lengths = np.flatnonzero(varying)
    spread = np.clip(0.35 * np.sqrt(rows / len(lengths)), 0.15, 2.5)
    spreads = np.repeat([spread, _POWER_SPREAD, _RATIO_SPREAD], [len(varying), powers, 1])
    precision = np.diag(spreads**-2)
    precision[np.ix_(lengths, lengths)] += (_COMMON_SPREAD**-2 - spread**-2) / len(lengths)
    return precision


def _maximise(
    inputs: Inputs,
    target: Floats,
    weights: Floats,
    at: Floats,
    centre: Floats,
    prior: Floats,
    min_gain: float,
) -> Floats:
    """A trust-region Newton method on the average information."""
    counts = len(inputs.starts), len(inputs.warped), 1
    low, high = np.repeat([_LENGTH_BOUNDS, _POWER_BOUNDS, _RATIO_BOUNDS], counts, axis=0).T
    best = at = np.clip(at, low, high)
    best_value, radius, slope = -np.inf, _MAX_RADIUS, np.zeros(len(at))
    for _ in range(_MAX_STEPS):
        evidence = Evidence(inputs, target, weights, at, exact=False)
        prior_gradient = prior @ (centre - at)
        if (value := evidence.value + float(prior_gradient @ (at - centre)) / 2) > best_value:
            gradient, information = evidence.derivatives()
            before, slope = slope, gradient + prior_gradient
            curvature = _bfgs_update(information + prior, at - best, before - slope)
            best, best_value, radius = at, value, min(2 * radius, _MAX_RADIUS)
        else:
            radius = np.abs(at - best).max() / 3
        free, step = np.where(slope > 0, best < high, best > low), np.zeros(len(best))
        step[free] = _step(slope[free], curvature[np.ix_(free, free)], radius)
        at = np.clip(best + step, low, high)
        if step @ slope - step @ curvature @ step / 2 < min_gain:
            return at
    return best


def _bfgs_update(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    """Powell's damped BFGS update, from the gradient's fall over the last step."""
    if not step.any():
        return curvature
    expected = curvature @ step
    if (ratio := step @ fall / (step @ expected)) < 0.2:
        fall = expected + (fall - expected) * 0.8 / (1 - ratio)
    curvature = curvature + np.outer(fall, fall) / (step @ fall)
    return curvature - np.outer(expected, expected) / (step @ expected)


def _step(slope: Floats, curvature: Floats, radius: float) -> Floats:
    """The Newton step, damped until no parameter moves further than `radius`."""
    sizes, directions = np.linalg.eigh(curvature)
    damping = np.append(0, np.geomspace(1e-2, 1e9, 100))[:, None]
    steps = (slope @ directions / (sizes + damping)) @ directions.T
    return steps[np.argmax(np.abs(steps).max(axis=1, initial=0) <= radius)]
