"""Finds where a formula jumps or bends as one of its variables changes."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from prudent.decisions.formula import CURVED, Formula
from prudent.numerics.arrays import Floats

_REACH = 1e12


def breakpoints(
    formula: Formula,
    variable: str,
    columns: Mapping[str, Floats],
    others: Mapping[str, Floats],
    centre: Floats,
    scale: Floats,
    grid: Callable[[], Floats],
) -> Floats:
    """The zeros of the formula's switches, shape (points, rows), padded with `centre`.

    A switch that is straight between the zeros already found cannot hide one, however narrow
    the band or far the threshold. A curved one is bracketed on `grid()`, shape (points, rows).
    """
    found = np.empty((0, len(centre)))
    ends = centre + np.array([[-_REACH], [_REACH]]) * scale
    for switch in formula.switches:
        if not switch.uses(variable):
            continue
        points = [ends, found]
        if switch.shape(variable) == CURVED:
            points += [grid(), beyond(centre, scale)]
        function = partial(_evaluate, switch, variable, columns, others)
        zeros = _zeros(function, np.sort(np.concatenate(points), axis=0), centre, scale)
        found = np.concatenate([found, zeros])
    return found


def beyond(centre: Floats, scale: Floats) -> Floats:
    """A few points ever further out on both sides, shape (points, rows)."""
    distances = np.array([10.0, 1e2, 1e4, 1e8])
    return centre + np.concatenate([-distances, distances])[:, None] * scale


def _evaluate(
    switch: Formula,
    variable: str,
    columns: Mapping[str, Floats],
    others: Mapping[str, Floats],
    points: Floats,
) -> Floats:
    return switch(columns, **others, **{variable: points})


def _zeros(
    function: Callable[[Floats], Floats], points: Floats, centre: Floats, scale: Floats
) -> Floats:
    values = function(points)
    signs = np.sign(values)
    crossing = np.abs(np.diff(signs, axis=0)) > 0
    # A zero that falls on a point belongs to the interval that ends there.
    crossing[1:] &= (signs[1:-1] != 0) | ~crossing[:-1]
    first = np.argsort(~crossing, axis=0, kind="stable")[: crossing.sum(axis=0).max(initial=0)]
    rows = np.arange(len(centre))
    real = crossing[first, rows]
    kept, latest = points[first, rows], points[first + 1, rows]
    at_kept, at_latest = values[first, rows], values[first + 1, rows]
    latest, at_latest = np.where(at_kept == 0, kept, latest), np.where(at_kept == 0, 0, at_latest)
    settled = ~real | (at_latest == 0)
    with np.errstate(all="ignore"):
        for attempt in range(200):
            # False position, exact for a straight switch; the Illinois rule speeds a curved one.
            trial = latest - at_latest * ((latest - kept) / (at_latest - at_kept))
            usable = np.isfinite(trial + at_kept) & (attempt < 6 or attempt % 2 == 0)
            trial = np.where(usable, trial, (kept + latest) / 2)
            precision = 1e-15 * (np.abs(latest) + scale)
            stalled = (
                (attempt < 3) & (np.abs(at_latest) <= 1e-15 * np.abs(at_kept)) & (trial == latest)
            )
            settled |= stalled | (np.abs(kept - latest) <= precision)
            if settled.all():
                break
            trial = np.where(settled, latest, trial)
            at_trial = function(trial)
            crossed = np.sign(at_trial) != np.sign(at_latest)
            kept = np.where(crossed, latest, kept)
            at_kept = np.where(crossed, at_latest, at_kept * (0.5 if attempt > 2 else 1.0))
            latest, at_latest = trial, at_trial
            settled |= at_latest == 0
    # Counts have their mass on whole numbers, where a rounding error would change sides.
    whole = np.rint(latest)
    latest = np.where(np.abs(latest - whole) <= 4e-15 * (np.abs(whole) + scale), whole, latest)
    return np.where(real, latest, centre)
