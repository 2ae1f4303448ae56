"""Searches every row at once for the quantity whose expected loss is least of all.

A survey of candidate quantities finds the valleys, and Brent's method descends the deepest few.
"""

from dataclasses import dataclass

import numpy as np

from prudent.decisions.allowed import Allowed
from prudent.decisions.breakpoints import beyond, breakpoints
from prudent.decisions.expectation import Expectation
from prudent.decisions.formula import COMPARISONS, CURVED, OUTCOME, QUANTITY, Formula
from prudent.numerics.arrays import Bools, Floats, Ints

_GOLDEN = (3 - 5**0.5) / 2
_VALLEYS = 3
_PRECISION = 1e-3
_AROUND = np.add.outer([0, -1, 1], [0, -1e-6, 1e-6]).ravel()


@dataclass(frozen=True)
class _Problem:
    loss: Formula
    expectation: Expectation
    allowed: Allowed

    def __getitem__(self, rows: Ints) -> "_Problem":
        if len(rows) == len(self.allowed.low):
            return self
        return _Problem(self.loss, self.expectation[rows], self.allowed[rows])

    def cost(self, quantities: Floats, roughly: bool = False) -> Floats:
        expect = self.expectation.roughly if roughly else self.expectation
        cost = expect(self.loss, quantities)
        return np.where(np.isnan(cost), np.inf, cost)

    def bends(self, outcome: Floats) -> Floats:
        """The quantities at which the loss jumps or bends, were this the outcome."""
        known = self.expectation
        spread = known.centre, known.scale, known.quantiles
        return breakpoints(self.loss, QUANTITY, known.columns, {OUTCOME: outcome}, *spread)


def least_loss(loss: Formula, expectation: Expectation, allowed: Allowed) -> tuple[Floats, Floats]:
    """Each row's best quantity, infinite if the loss falls for ever, and its expected loss."""
    problem = _Problem(loss, expectation, allowed)
    candidates = _candidates(problem)
    # Straight pieces are as quick to integrate exactly, and a rough sum can misjudge a jump.
    roughly = loss.shape(OUTCOME) == CURVED and not any(map(loss.uses, COMPARISONS))
    survey = problem.cost(candidates, roughly)
    valleys = _valleys(candidates, survey, expectation.centre)
    rows = np.arange(candidates.shape[1])
    best, least = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for _ in range(_VALLEYS):
        lowest = valleys.argmin(axis=0)
        todo = np.flatnonzero(valleys[lowest, rows] < least)
        valleys[lowest, rows] = np.inf
        if len(todo):
            found = _descend(problem[todo], candidates[:, todo], lowest[todo])
            _keep_better(best, least, todo, *found)
    outermost = beyond(expectation.centre, expectation.scale / 2)
    falling = (best > outermost.max(axis=0)) & (best == candidates[-1]) & (allowed.high == np.inf)
    falling |= (best < outermost.min(axis=0)) & (best == candidates[0]) & (allowed.low == -np.inf)
    return np.where(falling, np.inf, best), least


def _candidates(problem: _Problem) -> Floats:
    """Quantities that between them fall in every valley, sorted, shape (points, rows)."""
    expectation, allowed = problem.expectation, problem.allowed
    centre, scale = expectation.centre, expectation.scale
    points = [expectation.quantiles(), beyond(centre, scale)]
    # A loss may compare the outcome with a multiple of the quantity, or jump at a set quantity.
    bends = problem.bends(centre)
    if len(bends := bends[(np.abs(bends - centre) > 1e-9 * scale).any(axis=1)]):
        nudge = np.maximum(1e-9 * (np.abs(bends) + scale), allowed.step)
        points += [bends, bends - nudge, bends + nudge]
    candidates = np.sort(allowed.nearest(np.concatenate(points)), axis=0)
    return candidates[np.r_[True, np.diff(candidates, axis=0).any(axis=1)]]


def _valleys(candidates: Floats, survey: Floats, centre: Floats) -> Floats:
    """For each local minimum, a hopeful guess at how low its valley goes; elsewhere infinity."""
    before, after = np.full_like(survey, np.inf), np.full_like(survey, np.inf)
    repeated = np.diff(candidates, axis=0) == 0
    for point in range(1, len(survey)):
        before[point] = np.where(repeated[point - 1], before[point - 1], survey[point - 1])
        after[-1 - point] = np.where(repeated[-point], after[-point], survey[-point])
    lowest = (survey < before) & (survey <= after)
    lowest[1:] &= ~repeated
    with np.errstate(invalid="ignore"):
        sides = (np.where(np.isinf(side), np.nan, side) for side in (before, after))
        rise = np.fmax(*sides) - survey
        valleys = np.where(lowest, survey - np.fmax(rise, 0) / 4, np.inf)
    # The lowest point goes first. Among equals, that is the one nearest the centre.
    first = np.where(survey == survey.min(axis=0), np.abs(candidates - centre), np.inf).argmin(0)
    rows = np.arange(len(centre))
    valleys[candidates == candidates[first, rows]] = np.inf
    valleys[first, rows] = -np.inf
    return valleys


def _descend(problem: _Problem, candidates: Floats, start: Ints) -> tuple[Floats, Floats]:
    """The bottom of the valley at `start`, and its cost."""
    points = _with_neighbours(candidates, candidates[start, np.arange(len(start))])
    costs = problem.cost(points)
    # The survey may have been rough, so walk downhill until both neighbours are higher.
    while len(todo := _on_a_slope(costs)):
        lower = points[costs[:, todo].argmin(axis=0), todo]
        points[:, todo] = _with_neighbours(candidates[:, todo], lower)
        costs[:, todo] = problem[todo].cost(points[:, todo])
    scalloped = _bends_at_whole_numbers(problem)
    best, least = _brent(problem, points, costs, scalloped)
    _try_next_door(problem, scalloped, best, least)
    _try_atoms(problem, scalloped, best, least)
    return best, least


def _try_next_door(problem: _Problem, scalloped: Bools, best: Floats, least: Floats) -> None:
    """A valley between two whole numbers may have a deeper one beside it."""
    if not len(rows := np.flatnonzero(scalloped & (best % 1 != 0))):
        return
    start = np.floor(best) + np.sign(np.rint(best) - best)
    points = problem.allowed.nearest(start + np.array([[0.5], [0], [1]]))[:, rows]
    costs = problem[rows].cost(points)
    if (dips := costs[0] < costs[1:].min(axis=0)).any():
        rows = rows[dips]
        found = _brent(problem[rows], points[:, dips], costs[:, dips], scalloped[rows])
        _keep_better(best, least, rows, *found)


def _try_atoms(problem: _Problem, scalloped: Bools, best: Floats, least: Floats) -> None:
    """Atoms on whole numbers make narrow valleys, which a descent can step over."""
    nearby, centre = np.rint(best)[None], problem.expectation.centre
    if problem.expectation.of_counts and not scalloped.all():
        offsets = problem.bends(centre) - centre
        nearby = np.vstack([nearby, *(np.rint(best - offsets) + offsets + s for s in _AROUND)])
    nearby = problem.allowed.nearest(nearby)
    if len(rows := np.flatnonzero((nearby != best).any(axis=0) & (centre % 1 == 0))):
        costs = problem[rows].cost(nearby[:, rows])
        _keep_better(best, least, rows, nearby[costs.argmin(axis=0), rows], costs.min(axis=0))


def _keep_better(best: Floats, least: Floats, rows: Ints, quantity: Floats, cost: Floats) -> None:
    better = cost < least[rows]
    best[rows[better]], least[rows[better]] = quantity[better], cost[better]


@np.errstate(invalid="ignore")
def _on_a_slope(costs: Floats) -> Ints:
    return np.flatnonzero(costs[1:].min(axis=0) < costs[0] - 1e-12 * np.abs(costs).min(axis=0))


def _with_neighbours(candidates: Floats, best: Floats) -> Floats:
    below = np.where(candidates < best, candidates, candidates[0]).max(axis=0)
    above = np.where(candidates > best, candidates, candidates[-1]).min(axis=0)
    return np.stack([best, below, above])


def _brent(
    problem: _Problem, points: Floats, costs: Floats, scalloped: Bools
) -> tuple[Floats, Floats]:
    """Narrow each bracket. `points` and `costs`, shape (3, rows), keep the best three so far."""
    low, high, step = points[1].copy(), points[2].copy(), problem.allowed.step
    scale = np.minimum(problem.expectation.scale, high - low)
    tolerance = np.maximum(np.maximum(_PRECISION * scale, 1e-14 * np.abs(points[0])), step)
    last, before_last = high - low, high - low
    # A lone atom, such as many zeros, makes a cusp that one look to each side can confirm.
    lone = not problem.expectation.of_counts
    cusp = np.where(lone and problem.expectation.belief.mass(points[0]) > 0, points[0], np.nan)
    for _ in range(100):
        best, runs = points[0], points[1:] - points[0]
        move = _to_vertex(runs, costs)
        wider = np.where(high - best > best - low, high - best, low - best)
        trusted = (np.abs(move) < before_last / 2) & (low < best + move) & (best + move < high)
        # A parabola errs by about the product of the distances to its other two points.
        close_fit = np.abs(runs.prod(axis=0)) < 10 * tolerance * scale
        settled = trusted & close_fit & (np.abs(move) < tolerance)
        todo = np.flatnonzero((np.abs(wider) > 1.5 * tolerance) & ~(settled & (step == 0)))
        if not len(todo):
            break
        move = np.where(trusted, move, _GOLDEN * wider)
        room = np.minimum(best + move - low, high - best - move)
        cramped = (np.abs(move) < tolerance) | (room < 0.6 * tolerance) | (best == cusp)
        move = np.where(cramped, np.copysign(tolerance, wider), move)
        if (on_whole := scalloped & (best % 1 == 0)).any():
            # Each whole number may be a valley of its own: find the best, then look beside it.
            whole = np.where(np.abs(move) > 0.5, np.rint(move), np.sign(wider))
            inside = (low < best + whole) & (best + whole < high)
            beside = np.select([np.abs(wider) > 1, np.abs(wider) > 0.5], [1, 0.2], tolerance)
            move[on_whole] = np.where(inside, whole, np.copysign(beside, wider))[on_whole]
        before_last[todo] = np.where(trusted, last, np.abs(wider))[todo]
        last[todo] = np.abs(move[todo])
        trial = problem.allowed.nearest(best + move)[todo]
        cost = problem[todo].cost(trial[None])[0]
        better = cost < costs[0, todo]
        wall, is_low = np.where(better, best[todo], trial), better == (trial > best[todo])
        low[todo[is_low]], high[todo[~is_low]] = wall[is_low], wall[~is_low]
        four, four_costs = np.vstack([points[:, todo], trial]), np.vstack([costs[:, todo], cost])
        kept = np.argsort(four_costs, axis=0, kind="stable")[:3], np.arange(len(todo))
        points[:, todo], costs[:, todo] = four[kept], four_costs[kept]
    return points[0], costs[0]


def _bends_at_whole_numbers(problem: _Problem) -> Bools:
    """The rows whose expected loss bends at whole quantities only, as counts often make it."""
    rows = (problem.allowed.step == 0) & problem.expectation.of_counts
    if rows.any():
        centre = problem.expectation.centre
        bends = np.concatenate([problem.bends(centre), problem.bends(centre + 1)])
        rows &= (bends % 1 == 0).all(axis=0) & (len(bends) > 0)
    return rows


@np.errstate(all="ignore")
def _to_vertex(runs: Floats, costs: Floats) -> Floats:
    """The way from the best point to the bottom of the parabola through all three."""
    rises = costs[1:] - costs[0]
    turn = runs[0] * rises[1] - runs[1] * rises[0]
    return (runs[0] ** 2 * rises[1] - runs[1] ** 2 * rises[0]) / (2 * turn)
