"""Global minimisation of the expected loss over a quantity, for every row at once.

A grid search brackets the local minima, and Brent's method refines the lowest few.
"""

from dataclasses import dataclass

import numpy as np

from prudent.decisions.allowed import Allowed
from prudent.decisions.breakpoints import breakpoints, tail_points
from prudent.decisions.expectation import Expectation
from prudent.decisions.risk import objective
from prudent.decisions.sections import Risk
from prudent.formulas.formula import COMPARISONS, NONLINEAR, OUTCOME, QUANTITY, Formula
from prudent.numerics.arrays import Bools, Floats, Ints

_GOLDEN = (3 - 5**0.5) / 2
_STARTS = 3  # the local minima that are refined
_PRECISION = 1e-3  # of the quantity, in units of the outcome's scale
_AROUND = np.add.outer([0, -1, 1], [0, -1e-6, 1e-6]).ravel()


@dataclass(frozen=True)
class _Problem:
    loss: Formula
    expectation: Expectation
    allowed: Allowed
    risk: Risk | None

    def __getitem__(self, rows: Ints) -> "_Problem":
        if len(rows) == len(self.allowed.low):
            return self
        return _Problem(self.loss, self.expectation[rows], self.allowed[rows], self.risk)

    def cost(self, quantities: Floats, rough: bool = False) -> Floats:
        """`rough` is good enough for the grid, whose lowest points are then refined."""
        loss = self.loss
        # Linear pieces are as quick to integrate exactly, and an approximation can miss a jump.
        curved = loss.linearity(OUTCOME) == NONLINEAR and not any(map(loss.uses, COMPARISONS))
        if rough and curved and not self.risk:
            cost = self.expectation.approximate(loss, quantities)
        else:
            cost = objective(self.risk, self.expectation, loss, quantities, rough)
        return np.where(np.isnan(cost), np.inf, cost)

    def kinks(self, outcome: Floats) -> Floats:
        """The quantities at which the loss has a jump or kink, given this outcome."""
        given = self.expectation
        spread = given.centre, given.scale, given.quantiles
        return breakpoints(self.loss, QUANTITY, given.columns, {OUTCOME: outcome}, *spread)


def least_loss(
    loss: Formula, expectation: Expectation, allowed: Allowed, risk: Risk | None = None
) -> tuple[Floats, Floats]:
    """Each row's best quantity, infinite if the loss is unbounded below, and its objective."""
    problem = _Problem(loss, expectation, allowed, risk)
    candidates = _candidates(problem)
    grid_costs = problem.cost(candidates, rough=True)
    minima = _local_minima(candidates, grid_costs, expectation.centre)
    rows = np.arange(candidates.shape[1])
    best, least = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for _ in range(_STARTS):
        lowest = minima.argmin(axis=0)
        todo = np.flatnonzero(minima[lowest, rows] < least)
        minima[lowest, rows] = np.inf
        if len(todo):
            found = _refine(problem[todo], candidates[:, todo], lowest[todo])
            _keep_better(best, least, todo, *found)
    outermost = tail_points(expectation.centre, expectation.scale / 2)
    falling = (best > outermost.max(axis=0)) & (best == candidates[-1]) & (allowed.high == np.inf)
    falling |= (best < outermost.min(axis=0)) & (best == candidates[0]) & (allowed.low == -np.inf)
    return np.where(falling, np.inf, best), least


def _candidates(problem: _Problem) -> Floats:
    """A sorted grid with a point near every local minimum, shape (points, rows)."""
    expectation, allowed = problem.expectation, problem.allowed
    centre, scale = expectation.centre, expectation.scale
    points = [expectation.quantiles(), tail_points(centre, scale)]
    # A loss may compare the outcome with a multiple of the quantity, or jump at a set quantity.
    kinks = problem.kinks(centre)
    if len(kinks := kinks[(np.abs(kinks - centre) > 1e-9 * scale).any(axis=1)]):
        nudge = np.maximum(1e-9 * (np.abs(kinks) + scale), allowed.step)
        points += [kinks, kinks - nudge, kinks + nudge]
    candidates = np.sort(allowed.nearest(np.concatenate(points)), axis=0)
    return candidates[np.r_[True, np.diff(candidates, axis=0).any(axis=1)]]


def _local_minima(candidates: Floats, grid_costs: Floats, centre: Floats) -> Floats:
    """An optimistic estimate of each local minimum's refined cost; elsewhere infinity."""
    before, after = np.full_like(grid_costs, np.inf), np.full_like(grid_costs, np.inf)
    repeated = np.diff(candidates, axis=0) == 0
    for point in range(1, len(grid_costs)):
        before[point] = np.where(repeated[point - 1], before[point - 1], grid_costs[point - 1])
        after[-1 - point] = np.where(repeated[-point], after[-point], grid_costs[-point])
    lowest = (grid_costs < before) & (grid_costs <= after)
    lowest[1:] &= ~repeated
    with np.errstate(invalid="ignore"):
        sides = (np.where(np.isinf(side), np.nan, side) for side in (before, after))
        rise = np.fmax(*sides) - grid_costs
        minima = np.where(lowest, grid_costs - np.fmax(rise, 0) / 4, np.inf)
    # The lowest point goes first. Among equals, that is the one nearest the centre.
    tied = grid_costs == grid_costs.min(axis=0)
    first = np.where(tied, np.abs(candidates - centre), np.inf).argmin(0)
    rows = np.arange(len(centre))
    minima[candidates == candidates[first, rows]] = np.inf
    minima[first, rows] = -np.inf
    return minima


def _refine(problem: _Problem, candidates: Floats, start: Ints) -> tuple[Floats, Floats]:
    """The local minimum near `start`, and its cost."""
    points = _with_neighbours(candidates, candidates[start, np.arange(len(start))])
    costs = problem.cost(points)
    # The grid costs may be approximate, so step downhill until both neighbours are higher.
    while len(todo := _unbracketed(costs)):
        lower = points[costs[:, todo].argmin(axis=0), todo]
        points[:, todo] = _with_neighbours(candidates[:, todo], lower)
        costs[:, todo] = problem[todo].cost(points[:, todo])
    kinked = _kinked_at_integers(problem)
    best, least = _brent(problem, points, costs, kinked)
    _try_adjacent(problem, kinked, best, least)
    _try_atoms(problem, kinked, best, least)
    return best, least


def _try_adjacent(problem: _Problem, kinked: Bools, best: Floats, least: Floats) -> None:
    """A local minimum between two integers may have a lower one in the next unit interval."""
    if not len(rows := np.flatnonzero(kinked & (best % 1 != 0))):
        return
    start = np.floor(best) + np.sign(np.rint(best) - best)
    points = problem.allowed.nearest(start + np.array([[0.5], [0], [1]]))[:, rows]
    costs = problem[rows].cost(points)
    if (dips := costs[0] < costs[1:].min(axis=0)).any():
        rows = rows[dips]
        found = _brent(problem[rows], points[:, dips], costs[:, dips], kinked[rows])
        _keep_better(best, least, rows, *found)


def _try_atoms(problem: _Problem, kinked: Bools, best: Floats, least: Floats) -> None:
    """Atoms on whole numbers make narrow minima, which Brent's method can step over."""
    nearby, centre = np.rint(best)[None], problem.expectation.centre
    if problem.expectation.is_lattice and not kinked.all():
        offsets = problem.kinks(centre) - centre
        nearby = np.vstack([nearby, *(np.rint(best - offsets) + offsets + s for s in _AROUND)])
    nearby = problem.allowed.nearest(nearby)
    if len(rows := np.flatnonzero((nearby != best).any(axis=0) & (centre % 1 == 0))):
        costs = problem[rows].cost(nearby[:, rows])
        _keep_better(best, least, rows, nearby[costs.argmin(axis=0), rows], costs.min(axis=0))


def _keep_better(best: Floats, least: Floats, rows: Ints, quantity: Floats, cost: Floats) -> None:
    better = cost < least[rows]
    best[rows[better]], least[rows[better]] = quantity[better], cost[better]


@np.errstate(invalid="ignore")
def _unbracketed(costs: Floats) -> Ints:
    return np.flatnonzero(costs[1:].min(axis=0) < costs[0] - 1e-12 * np.abs(costs).min(axis=0))


def _with_neighbours(candidates: Floats, best: Floats) -> Floats:
    below = np.where(candidates < best, candidates, candidates[0]).max(axis=0)
    above = np.where(candidates > best, candidates, candidates[-1]).min(axis=0)
    return np.stack([best, below, above])


def _brent(
    problem: _Problem, points: Floats, costs: Floats, kinked: Bools
) -> tuple[Floats, Floats]:
    """Narrow each bracket. `points` and `costs`, shape (3, rows), keep the best three so far."""
    low, high, step = points[1].copy(), points[2].copy(), problem.allowed.step
    scale = np.minimum(problem.expectation.scale, high - low)
    tolerance = np.maximum(np.maximum(_PRECISION * scale, 1e-14 * np.abs(points[0])), step)
    last, before_last = high - low, high - low
    # An isolated atom, such as many zeros, makes a cusp that one step to each side confirms.
    isolated = not problem.expectation.is_lattice
    cusp = np.where(isolated and problem.expectation.belief.mass(points[0]) > 0, points[0], np.nan)
    for _ in range(100):
        best, runs = points[0], points[1:] - points[0]
        move = _parabolic_step(runs, costs)
        wider = np.where(high - best > best - low, high - best, low - best)
        acceptable = (np.abs(move) < before_last / 2) & (low < best + move) & (best + move < high)
        # A parabola errs by about the product of the distances to its other two points.
        close_fit = np.abs(runs.prod(axis=0)) < 10 * tolerance * scale
        converged = acceptable & close_fit & (np.abs(move) < tolerance)
        todo = np.flatnonzero((np.abs(wider) > 1.5 * tolerance) & ~(converged & (step == 0)))
        if not len(todo):
            break
        move = np.where(acceptable, move, _GOLDEN * wider)
        room = np.minimum(best + move - low, high - best - move)
        too_close = (np.abs(move) < tolerance) | (room < 0.6 * tolerance) | (best == cusp)
        move = np.where(too_close, np.copysign(tolerance, wider), move)
        if (on_whole := kinked & (best % 1 == 0)).any():
            # Each whole number may be a local minimum: find the best, then look beside it.
            whole = np.where(np.abs(move) > 0.5, np.rint(move), np.sign(wider))
            inside = (low < best + whole) & (best + whole < high)
            beside = np.select([np.abs(wider) > 1, np.abs(wider) > 0.5], [1, 0.2], tolerance)
            move[on_whole] = np.where(inside, whole, np.copysign(beside, wider))[on_whole]
        before_last[todo] = np.where(acceptable, last, np.abs(wider))[todo]
        last[todo] = np.abs(move[todo])
        trial = problem.allowed.nearest(best + move)[todo]
        cost = problem[todo].cost(trial[None])[0]
        better = cost < costs[0, todo]
        bound, is_low = np.where(better, best[todo], trial), better == (trial > best[todo])
        low[todo[is_low]], high[todo[~is_low]] = bound[is_low], bound[~is_low]
        four, four_costs = np.vstack([points[:, todo], trial]), np.vstack([costs[:, todo], cost])
        kept = np.argsort(four_costs, axis=0, kind="stable")[:3], np.arange(len(todo))
        points[:, todo], costs[:, todo] = four[kept], four_costs[kept]
    return points[0], costs[0]


def _kinked_at_integers(problem: _Problem) -> Bools:
    """The rows whose expected loss has kinks only at integers, as is common for counts."""
    rows = (problem.allowed.step == 0) & (problem.expectation.is_lattice and not problem.risk)
    if rows.any():
        centre = problem.expectation.centre
        kinks = np.concatenate([problem.kinks(centre), problem.kinks(centre + 1)])
        rows &= (kinks % 1 == 0).all(axis=0) & (len(kinks) > 0)
    return rows


@np.errstate(all="ignore")
def _parabolic_step(runs: Floats, costs: Floats) -> Floats:
    """The step from the best point to the vertex of the parabola through all three."""
    rises = costs[1:] - costs[0]
    turn = runs[0] * rises[1] - runs[1] * rises[0]
    return (runs[0] ** 2 * rises[1] - runs[1] ** 2 * rises[0]) / (2 * turn)
