"""The expected value of a formula in a numeric outcome.

The line is cut into cells at every jump and bend of the formula. Each cell gets its exact
probability and its exact mean from the distribution, so a formula made of straight pieces is
integrated exactly, however rare its large values. A curved one is also cut at many quantiles.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from prudent.decisions.breakpoints import breakpoints
from prudent.decisions.formula import CURVED, FLAT, OUTCOME, Formula
from prudent.distributions import Distribution, Mixture
from prudent.numerics.arrays import Floats, Ints

# Cuts on both sides of a bend, in units of the outcome's scale, follow a cusp or a far tail.
_GRADED = np.outer([-1, 1], [1 / 256, 1 / 64, 1 / 16, 1 / 4, 1]).reshape(-1, 1, 1)
_QUANTILES = 27
_NEGLIGIBLE = 1e-12


class Expectation:
    """Expectations under one distribution per row, sharing the work that they have in common.

    Every array that it keeps has the rows on its first axis.
    """

    def __init__(self, belief: Distribution, columns: Mapping[str, Floats]) -> None:
        self.belief, self.columns = belief, columns

    def __getitem__(self, rows: Ints) -> "Expectation":
        part = Expectation(self.belief[rows], {k: v[rows] for k, v in self.columns.items()})
        for name in vars(self).keys() - vars(part).keys():
            vars(part)[name] = vars(self)[name][rows]
        return part

    def __call__(self, formula: Formula, **variables: Floats) -> Floats:
        """The formula's expected value, shape (rows,), given its other variables."""
        shape = formula.shape(OUTCOME)
        bends = breakpoints(
            formula, OUTCOME, self.columns, variables, self.centre, self.scale, self.quantiles
        )
        edges = [bends if len(bends) else self.centre[None]]
        if self.belief.mass(edges[0]).any():
            # The cell that ends at a bend then holds the atom there, and nothing else.
            edges.append(np.nextafter(bends, -np.inf))
        if shape == CURVED:
            edges.append((bends + _GRADED * self.scale).reshape(-1, len(self.belief)))
        tails = self._tails(np.sort(np.concatenate(edges).T).T, with_excess=shape != FLAT)
        mass, lower, upper = self._cut(tails, self._at_knots if shape == CURVED else None)
        if shape != CURVED:
            return self._total(formula, variables, mass, (lower + upper) / 2)
        return sum(self._total(formula, variables, mass, points) for points in (lower, upper)) / 2

    def roughly(self, formula: Formula, **variables: Floats) -> Floats:
        """A quick estimate that ignores where the formula bends, shape (rows,)."""
        return self._total(formula, variables, self.cells[:, 0], self.cells[:, 1])

    def quantiles(self) -> Floats:
        """Points throughout every branch, out to one in a billion, shape (points, rows)."""
        return self._quantiles.T

    @cached_property
    def cells(self) -> Floats:
        """The probability and the mean of each cell between knots, shape (rows, 2, cells)."""
        mass, lower, upper = self._cut(self._at_knots, None)
        return np.stack([mass, (lower + upper) / 2], axis=1)

    @cached_property
    def centre(self) -> Floats:
        """The median of the heaviest branch."""
        weights, branches = _branches(self.belief)
        return np.array([part.median() for part in branches])[
            weights.argmax(axis=1), np.arange(len(weights))
        ]

    @cached_property
    def scale(self) -> Floats:
        """About one standard deviation of a branch, but always finite and positive."""
        weights, branches = _branches(self.belief)
        widths = np.hstack([np.diff(part.quantiles([0.16, 0.84])) / 2 for part in branches])
        spread = np.sum(weights * widths, axis=1)
        return np.where(spread > 0, spread, np.maximum(1e-3 * np.abs(self.centre), 1.0))

    @cached_property
    def _quantiles(self) -> Floats:
        branches = _branches(self.belief)[1]
        count = max(_QUANTILES // len(branches), 7) | 1
        levels = ndtr(np.sinh(np.linspace(-1.5, 1.5, count)) * 6 / np.sinh(1.5))
        return np.sort(np.hstack([part.quantiles(levels) for part in branches]))

    @cached_property
    def _mean(self) -> Floats:
        return np.array(self.belief.mean())

    @cached_property
    def _at_knots(self) -> Floats:
        # A cut midway between quantiles keeps apart two peaks with nothing between them.
        quantiles = self.quantiles()
        knots = np.repeat(quantiles, 2, axis=0)[:-1]
        knots[1::2] = (quantiles[:-1] + quantiles[1:]) / 2
        return self._tails(knots, with_excess=True)

    def _tails(self, edges: Floats, with_excess: bool) -> Floats:
        edges = np.ascontiguousarray(edges)
        below = self.belief.cdf(edges)
        above = 1 - below
        if (far := (above < 1e-6).any(axis=1)).any():
            above[far] = self.belief.sf(edges[far])
        excess = self.belief.partial_mean(edges) if with_excess else np.full(edges.shape, np.nan)
        return np.ascontiguousarray(np.stack([edges.T, below.T, above.T, excess.T], axis=-1))

    def _cut(self, tails: Floats, more: Floats | None) -> Floats:
        from prudent.decisions.cells import cut

        more = np.empty((len(tails), 0, 4)) if more is None else more
        return cut(tails, more, self._mean, self.scale)

    def _total(
        self, formula: Formula, variables: Mapping[str, Floats], mass: Floats, points: Floats
    ) -> Floats:
        values = formula(self.columns, outcome=points.T, **variables)
        values = np.broadcast_to(values, mass.T.shape).T
        with np.errstate(all="ignore"):
            total = np.vecdot(mass, values)
            if np.isfinite(total).all():
                return total
            # A formula need not be defined where the outcome all but never falls.
            return np.where(np.isfinite(values) | (mass > _NEGLIGIBLE), mass * values, 0).sum(1)


def _branches(belief: Distribution) -> tuple[Floats, list[Distribution]]:
    """Weights, shape (rows, branches), and parts whose quantiles need no search."""
    if not isinstance(belief, Mixture):
        return np.ones((len(belief), 1)), [belief]
    inner = [_branches(part) for part in belief.components]
    weights = [
        share[:, None] * own for share, (own, _) in zip(belief.weights.T, inner, strict=True)
    ]
    return np.hstack(weights), [branch for _, branches in inner for branch in branches]
