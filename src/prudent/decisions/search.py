"""Searches every row at once for the quantity whose expected loss is least of all."""

from dataclasses import dataclass

import numpy as np

from prudent.decisions.breakpoints import beyond, breakpoints
from prudent.decisions.expectation import Expectation
from prudent.decisions.formula import CURVED, OUTCOME, QUANTITY, Formula
from prudent.numerics.arrays import Bools, Floats, Ints

_GOLDEN = (3 - 5**0.5) / 2
_VALLEYS = 3


@dataclass(frozen=True)
class Allowed:
    """The quantities that each row may take, as arrays of shape (rows,). A step of 0 is none."""

    low: Floats
    high: Floats
    step: Floats

    def __getitem__(self, rows: Ints | slice) -> "Allowed":
        return Allowed(self.low[rows], self.high[rows], self.step[rows])

    def nearest(self, quantity: Floats, rounding: np.ufunc = np.rint) -> Floats:
        """The nearest allowed quantities. Steps count from the minimum, or else from zero."""
        quantity = np.clip(quantity, self.low, self.high)
        if not self.step.any():
            return quantity
        origin = np.where(np.isfinite(self.low), self.low, 0.0)
        last = np.floor((self.high - origin) / self.step + 1e-9)
        steps = np.minimum(rounding((quantity - origin) / self.step), last)
        # Three steps of 0.1 should come to 0.3, not to 0.30000000000000004.
        digits = 10.0 ** np.ceil(6 - np.log10(self.step))
        value = origin + steps * self.step
        tidy = np.rint(value * digits) / digits
        tidy = np.where(
            np.abs(tidy - value) <= 1e-15 * (np.abs(value) + np.abs(origin)), tidy, value
        )
        return np.clip(tidy, self.low, self.high) + 0.0


@dataclass(frozen=True)
class _Problem:
    loss: Formula
    expectation: Expectation
    allowed: Allowed

    def __getitem__(self, rows: Ints) -> "_Problem":
        if len(rows) == len(self.allowed.low):
            return self
        return _Problem(self.loss, self.expectation[rows], self.allowed[rows])

    def cost(self, quantity: Floats, roughly: bool = False) -> Floats:
        expect = self.expectation.roughly if roughly else self.expectation
        cost = expect(self.loss, quantity=quantity)
        return np.where(np.isnan(cost), np.inf, cost)


def least_loss(loss: Formula, expectation: Expectation, allowed: Allowed) -> tuple[Floats, Floats]:
    """Each row's best quantity, infinite if the loss falls for ever, and its expected loss."""
    problem = _Problem(loss, expectation, allowed)
    candidates = _candidates(problem)
    curved = loss.shape(OUTCOME) == CURVED
    survey = np.array([problem.cost(quantity, roughly=curved) for quantity in candidates])
    valleys = _valleys(candidates, survey)
    rows = np.arange(candidates.shape[1])
    best, least = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for turn in range(_VALLEYS):
        lowest = valleys.argmin(axis=0)
        todo = np.flatnonzero((valleys[lowest, rows] < least) | (turn == 0))
        valleys[lowest, rows] = np.inf
        if len(todo):
            quantity, cost = _descend(problem[todo], candidates[:, todo], lowest[todo])
            better = cost < least[todo]
            best[todo[better]], least[todo[better]] = quantity[better], cost[better]
    far = np.abs(best - expectation.centre) > 9e7 * expectation.scale + allowed.step
    unbounded = np.isinf(np.where(best > expectation.centre, allowed.high, allowed.low))
    return np.where(far & unbounded, np.inf, best), least


def _candidates(problem: _Problem) -> Floats:
    """Quantities that between them fall in every valley, sorted, shape (points, rows)."""
    expectation, allowed = problem.expectation, problem.allowed
    centre, scale = expectation.centre, expectation.scale
    bends = breakpoints(
        problem.loss,
        QUANTITY,
        expectation.columns,
        {OUTCOME: centre},
        centre,
        scale,
        lambda: expectation.quantiles,
    )
    # A loss may compare the outcome with a multiple of the quantity, or jump at a set quantity.
    nudge = np.maximum(1e-9 * (np.abs(bends) + scale), allowed.step)
    points = [
        expectation.quantiles[[0, 3, 6]],
        expectation.quantiles[8:23],
        expectation.quantiles[[24, 27, 30]],
    ]
    points += [beyond(centre, scale), np.zeros((1, len(centre)))]
    if (np.abs(bends - centre) > 1e-9 * scale).any():
        points += [bends, bends - nudge, bends + nudge]
    return np.sort(allowed.nearest(np.concatenate(points)), axis=0)


def _valleys(candidates: Floats, survey: Floats) -> Floats:
    """For each local minimum, a hopeful guess at how low its valley goes; elsewhere infinity."""
    before, after = np.full_like(survey, np.inf), np.full_like(survey, np.inf)
    repeated = np.diff(candidates, axis=0) == 0
    for point in range(1, len(survey)):
        before[point] = np.where(repeated[point - 1], before[point - 1], survey[point - 1])
        after[-1 - point] = np.where(repeated[-point], after[-point], survey[-point])
    lowest = (survey < before) & (survey <= after)
    lowest[1:] &= ~repeated
    with np.errstate(invalid="ignore"):
        rises = np.nan_to_num(np.stack([before - survey, after - survey]), posinf=0)
    valleys = np.where(lowest, survey - rises.max(axis=0) / 2, np.inf)
    # The lowest point goes first. Among equals, that is the one nearest the middle.
    from_middle = np.abs(np.arange(len(survey)) - len(survey) // 2)[:, None]
    first = np.where(survey == survey.min(axis=0), from_middle, len(survey)).argmin(axis=0)
    rows = np.arange(survey.shape[1])
    valleys[candidates == candidates[first, rows]] = np.inf
    valleys[first, rows] = -np.inf
    return valleys


def _descend(problem: _Problem, candidates: Floats, start: Ints) -> tuple[Floats, Floats]:
    """The bottom of the valley at `start`, by Brent's method between its neighbours."""
    best = candidates[start, np.arange(len(start))]
    low, high = _neighbours(candidates, best)
    points = np.stack([best, low, high])
    costs = np.stack([problem.cost(quantity) for quantity in points])
    # The survey may have been rough, so walk downhill until both neighbours are higher.
    while len(todo := np.flatnonzero(costs.argmin(axis=0))):
        best = points[costs[:, todo].argmin(axis=0), todo]
        points[:, todo] = best, *_neighbours(candidates[:, todo], best)
        part = problem[todo]
        costs[:, todo] = [part.cost(quantity) for quantity in points[:, todo]]
    low, high = points[1].copy(), points[2].copy()
    fine = np.minimum(3e-4 * problem.expectation.scale, (high - low) / 2000)
    tolerance = np.maximum(np.maximum(fine, 1e-15 * np.abs(points[0])), problem.allowed.step)
    state = np.vstack([points, costs, low, high, tolerance, high - low, high - low])
    for _ in range(100):
        best, (low, high, tolerance) = state[0], state[6:9]
        todo = np.flatnonzero(np.maximum(best - low, high - best) > 1.5 * tolerance)
        if not len(todo):
            break
        state[:, todo] = _brent_step(problem[todo], state[:, todo])
    # An outcome in whole numbers can make a whole quantity better than any near it.
    whole = problem.allowed.nearest(np.rint(state[0]))
    if len(todo := np.flatnonzero((whole != state[0]) & (problem.expectation.centre % 1 == 0))):
        cost = problem[todo].cost(whole[todo])
        better = cost <= state[3, todo]
        state[0, todo[better]], state[3, todo[better]] = whole[todo[better]], cost[better]
    return state[0], state[3]


def _neighbours(candidates: Floats, best: Floats) -> tuple[Floats, Floats]:
    below = np.where(candidates < best, candidates, candidates[0]).max(axis=0)
    return below, np.where(candidates > best, candidates, candidates[-1]).min(axis=0)


def _brent_step(problem: _Problem, state: Floats) -> Floats:
    """One more point. The state holds the three best points, their costs, the bracket's ends,
    the tolerance, and the sizes of the last two moves."""
    points, costs = state[:3], state[3:6]
    best, (low, high, tolerance, last, before_last) = points[0], state[6:]
    with np.errstate(all="ignore"):
        runs, rises = points[1:] - best, costs[1:] - costs[0]
        move = (runs[0] ** 2 * rises[1] - runs[1] ** 2 * rises[0]) / (
            2 * (runs[0] * rises[1] - runs[1] * rises[0])
        )
    wider = np.where(high - best > best - low, high - best, low - best)
    trusted: Bools = (np.abs(move) < before_last / 2) & (low < best + move) & (best + move < high)
    move = np.where(trusted, move, _GOLDEN * wider)
    cramped = (np.abs(move) < tolerance) | (
        np.minimum(best + move - low, high - best - move) < tolerance * 0.6
    )
    move = np.where(cramped, np.copysign(tolerance, wider), move)
    trial = problem.allowed.nearest(best + move)
    cost = problem.cost(trial)
    better, rightwards = cost < costs[0], trial > best
    wall = np.where(better, best, trial)
    low, high = (
        np.where(better == rightwards, wall, low),
        np.where(better == rightwards, high, wall),
    )
    points, costs = np.vstack([points, trial]), np.vstack([costs, cost])
    order = np.argsort(costs, axis=0, kind="stable")[:3]
    points, costs = np.take_along_axis(points, order, 0), np.take_along_axis(costs, order, 0)
    previous = np.where(trusted, last, np.abs(wider))
    return np.vstack([points, costs, low, high, tolerance, np.abs(move), previous])
