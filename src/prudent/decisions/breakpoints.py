"""Root finding for the breakpoints (jumps and kinks) of a piecewise formula."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from prudent.formulas.formula import COMPARISONS, NONLINEAR, Formula
from prudent.numerics.arrays import Bools, Floats

_ENDS = np.array([[-1e12], [1e12]])
_TAILS = np.outer([-1, 1], [12, 1e2, 1e4, 1e8]).reshape(-1, 1)  # both in units of the scale

_Function = Callable[[Floats], Floats]


def breakpoints(
    formula: Formula,
    variable: str,
    columns: Mapping[str, Floats],
    others: Mapping[str, Floats],
    centre: Floats,
    scale: Floats,
    grid: Callable[[], Floats],
) -> Floats:
    """The zeros of the formula's switching functions, shape (points, rows), padded with `centre`.

    One that is linear between the zeros already found is solved exactly, however narrow the
    band or far the threshold. A nonlinear one is bracketed on `grid()`, shape (points, rows).
    """

    def evaluate(switch: Formula, points: Floats) -> Floats:
        return switch(columns, **others, **{variable: points})

    found, ends = np.empty((0, len(centre))), centre + _ENDS * scale
    for switch in (switch for switch in formula.switches if switch.uses(variable)):
        function = partial(evaluate, switch)
        with np.errstate(all="ignore"):
            if switch.linearity(variable) == NONLINEAR or any(map(switch.uses, COMPARISONS)):
                points = np.concatenate([ends, found, grid(), tail_points(centre, scale)])
                zeros, real = _nonlinear_zeros(function, np.sort(points, axis=0), scale)
            else:
                piecewise = any(inner.uses(variable) for inner in switch.switches)
                points = np.sort(np.concatenate([ends, found]), axis=0) if piecewise else ends
                zeros, real = _linear_zeros(function, points)
            # Counts have their mass on whole numbers, where a rounding error would change sides.
            whole = np.rint(zeros)
            zeros = np.where(np.abs(zeros - whole) <= 4e-15 * (np.abs(whole) + scale), whole, zeros)
        found = np.concatenate([found, np.where(real, zeros, centre)[real.any(axis=1)]])
    return found


def tail_points(centre: Floats, scale: Floats) -> Floats:
    """Points far into both tails, shape (points, rows)."""
    return centre + _TAILS * scale


def _linear_zeros(function: _Function, points: Floats) -> tuple[Floats, Bools]:
    values = function(points)
    run = np.diff(points, axis=0) / np.diff(values, axis=0)
    zeros = points[:-1] - values[:-1] * run
    # The ends are far off, so the first answer has lost digits. One more step restores them.
    zeros = np.clip(zeros - function(zeros) * run, points[:-1], points[1:])
    return zeros, (values[:-1] * values[1:] <= 0) & np.isfinite(zeros)


def _nonlinear_zeros(function: _Function, points: Floats, scale: Floats) -> tuple[Floats, Bools]:
    """Regula falsi (Illinois variant), with bisection wherever that is slow or undefined."""
    values = function(points)
    signs = np.sign(values)
    crossing = np.abs(np.diff(signs, axis=0)) > 0
    # A zero that falls on a point belongs to the interval that ends there.
    crossing[1:] &= (signs[1:-1] != 0) | ~crossing[:-1]
    first = np.argsort(~crossing, axis=0, kind="stable")[: crossing.sum(axis=0).max(initial=0)]
    rows = np.arange(len(scale))
    real = crossing[first, rows]
    kept, at_kept = points[first, rows], values[first, rows]
    latest = np.where(at_kept == 0, kept, points[first + 1, rows])
    at_latest = np.where(at_kept == 0, 0, values[first + 1, rows])
    for attempt in range(200):
        close = np.abs(kept - latest) <= 1e-15 * (np.abs(latest) + scale)
        if (converged := ~real | (at_latest == 0) | close).all():
            break
        trial = latest - at_latest * ((latest - kept) / (at_latest - at_kept))
        usable = np.isfinite(trial + at_kept) & (attempt < 12 or attempt % 2 == 0)
        trial = np.where(converged, latest, np.where(usable, trial, (kept + latest) / 2))
        at_trial = function(trial)
        crossed = np.sign(at_trial) != np.sign(at_latest)
        kept, at_kept = np.where(crossed, latest, kept), np.where(crossed, at_latest, at_kept / 2)
        latest, at_latest = trial, at_trial
    return latest, real
