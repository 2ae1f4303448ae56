"""The expected value of a formula in a numeric outcome.

The line is cut into cells at every jump and bend of the formula. Each cell gets its exact
probability and its exact mean from the distribution, so a formula made of straight pieces is
integrated exactly, however rare its large values. A curved one is also cut at many quantiles.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from prudent.decisions.breakpoints import breakpoints
from prudent.decisions.formula import CURVED, FLAT, OUTCOME, Formula
from prudent.distributions import Distribution
from prudent.numerics.arrays import Floats, Ints

# Cuts on both sides of a bend, in units of the outcome's scale, follow a cusp or a far tail.
_GRADED = np.array([1 / 64, 1 / 16, 1 / 6, 1 / 2, 3 / 2])
_NEGLIGIBLE = 1e-12


class Expectation:
    """Expectations under one distribution per row, sharing the work that they have in common."""

    def __init__(self, belief: Distribution, columns: Mapping[str, Floats]) -> None:
        self.belief, self.columns = belief, columns

    def __getitem__(self, rows: Ints) -> "Expectation":
        part = Expectation(self.belief[rows], {k: v[rows] for k, v in self.columns.items()})
        for name in vars(self).keys() - vars(part).keys():
            vars(part)[name] = vars(self)[name][..., rows]
        return part

    def __call__(self, formula: Formula, **variables: Floats) -> Floats:
        """The formula's expected value, shape (rows,), given its other variables."""
        shape = formula.shape(OUTCOME)
        bends = breakpoints(
            formula, OUTCOME, self.columns, variables, self.centre, self.scale, lambda: self.knots
        )
        # The cell that ends at a bend holds any atom there, and nothing else.
        edges = [bends, np.nextafter(bends, -np.inf)] if len(bends) else [self.centre[None]]
        if shape == CURVED:
            offsets = np.concatenate([-_GRADED, _GRADED])[:, None, None] * self.scale
            edges.append((bends + offsets).reshape(-1, len(self.belief)))
            tails = np.concatenate([self._tails(np.concatenate(edges)), self._at_knots], axis=1)
            order = np.argsort(tails[0], axis=0, kind="stable")
            tails = tails.reshape(4, -1).take(order * order.shape[1] + range(order.shape[1]), 1)
        else:
            tails = self._tails(np.sort(np.concatenate(edges), axis=0), shape != FLAT)
        mass, middle, room = self._cells(tails)
        if shape != CURVED:
            return _total(mass, formula(self.columns, outcome=middle, **variables))
        # Two points to a cell give it the variance of an even spread.
        room /= np.sqrt(3)
        values = formula(self.columns, outcome=middle - room, **variables)
        values += formula(self.columns, outcome=middle + room, **variables)
        return _total(mass, values) / 2

    def roughly(self, formula: Formula, **variables: Floats) -> Floats:
        """A quick estimate that ignores where the formula bends, shape (rows,)."""
        mass, middle = self.cells
        return _total(mass, formula(self.columns, outcome=middle, **variables))

    @cached_property
    def centre(self) -> Floats:
        return self._quartiles[1]

    @cached_property
    def scale(self) -> Floats:
        """About one standard deviation, but finite and positive for every distribution."""
        spread = (self._quartiles[2] - self._quartiles[0]) / 1.35
        return np.where(spread > 0, spread, np.maximum(1e-3 * np.abs(self.centre), 1.0))

    @cached_property
    def quantiles(self) -> Floats:
        """Quantiles out to one in a billion on each side, shape (points, rows)."""
        from scipy.special import ndtr

        return np.ascontiguousarray(self.belief.quantiles(ndtr(np.linspace(-6, 6, 31))).T)

    @cached_property
    def knots(self) -> Floats:
        # A cut midway between quantiles keeps apart two branches with nothing between them.
        knots = np.repeat(self.quantiles, 2, axis=0)[:-1]
        knots[1::2] = (self.quantiles[:-1] + self.quantiles[1:]) / 2
        return knots

    @cached_property
    def _quartiles(self) -> Floats:
        return np.ascontiguousarray(self.belief.quantiles([0.25, 0.5, 0.75]).T)

    @cached_property
    def _mean(self) -> Floats:
        return self.belief.mean()

    @cached_property
    def _at_knots(self) -> Floats:
        return self._tails(self.knots)

    @cached_property
    def cells(self) -> Floats:
        """The probability and the mean of each cell between knots, shape (2, cells, rows)."""
        return np.stack(self._cells(self._at_knots)[:2])

    def _tails(self, edges: Floats, with_excess: bool = True) -> Floats:
        """The edges, the chances below and above them, and the mean excess: (4, edges, rows)."""
        belief = self.belief
        excess = [belief.partial_mean(edges)] if with_excess else []
        return np.stack([edges, belief.cdf(edges), belief.sf(edges), *excess])

    def _cells(self, tails: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cell's probability, its mean, and the room from there to the nearer edge."""
        edges, below, above = tails[:3]
        left, right = edges[:-1], edges[1:]
        width = right - left
        # The smaller tail is the one that is known to full precision.
        inner = np.where(above[:-1] < 0.5, above[:-1] - above[1:], below[1:] - below[:-1])
        offset, outer = width / 2, np.stack([self.scale, self.scale])
        if len(tails) > 3:
            excess = tails[3]
            with np.errstate(all="ignore"):
                exact = (excess[:-1] - excess[1:] - width * above[1:]) / inner
                offset = np.where(np.abs(exact - offset) <= offset * 1.001, exact, offset)
                shortfall = excess[0] + edges[0] - self._mean
                exact = np.stack([shortfall / below[0], excess[-1] / above[-1]])
                outer = np.where(exact > -1e-6 * outer, np.maximum(exact, 0), outer)
        # A mean that all but touches the right edge is an atom on it.
        middle = np.where(
            (offset > width * (1 - 1e-9)) | (left + offset <= left), right, left + offset
        )
        outer[0] *= outer[0] > 1e-9 * self.scale
        return (
            np.concatenate([below[:1], inner, above[-1:]]),
            np.concatenate([edges[:1] - outer[:1], middle, edges[-1:] + outer[1:]]),
            np.concatenate([outer[:1], np.minimum(middle - left, right - middle), outer[1:]]),
        )


def _total(mass: Floats, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        total = np.einsum("ij,ij->j", mass, np.broadcast_to(values, mass.shape))
        if np.isfinite(total).all():
            return total
        # A formula need not be defined where the outcome all but never falls.
        return np.where(np.isfinite(values) | (mass > _NEGLIGIBLE), mass * values, 0).sum(axis=0)
