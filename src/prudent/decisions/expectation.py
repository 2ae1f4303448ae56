"""The expected value of a formula in a numeric outcome.

The real line is partitioned at every jump and kink of the formula. Each cell gets its exact
probability and conditional mean from the distribution, so a piecewise linear formula is integrated
exactly, however rare its large values. A nonlinear one is also cut at many quantiles.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from prudent.decisions.breakpoints import breakpoints
from prudent.decisions.cells import cut
from prudent.distributions import Discrete, Distribution, Mixture
from prudent.distributions.lattice import Lattice
from prudent.formulas.formula import CONSTANT, NONLINEAR, OUTCOME, QUANTITY, Formula
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.runtime.parallel import run_tasks

# Cuts on both sides of a kink, in units of the outcome's scale, follow a cusp or a far tail.
# A search for a quantity integrates dozens of times, so it uses fewer.
_GRADED = np.outer([-1, 1], 2.0 ** np.arange(-8, 8)).reshape(-1, 1, 1)
_GRADED_IN_SEARCH = np.outer([-1, 1], 4.0 ** np.arange(-4, 1)).reshape(-1, 1, 1)
_NEAR = np.r_[0, np.outer([-1, 1], 2.0 ** np.arange(-7, -1)).ravel()].reshape(-1, 1, 1)
_NEAR_COUNTS = np.arange(-3.0, 4).reshape(-1, 1, 1)
_QUANTILES = 27
_MAX_ATOMS = 100  # with more, the quantiles follow a curve closely enough, and cost less
# Blocks of this width keep a row's hundred or so points in the processor's cache.
BLOCK_WIDTH = 256
_NEGLIGIBLE = 1e-12  # a probability below which an undefined cost is ignored


class Expectation:
    """Expectations under one distribution per row, sharing the work that they have in common.

    Every array that it keeps has the rows on its first axis.
    """

    def __init__(self, belief: Distribution, columns: Mapping[str, Floats]) -> None:
        self.belief, self.columns = belief, columns

    def __getitem__(self, rows: Ints | slice) -> "Expectation":
        part = Expectation(self.belief[rows], {k: v[rows] for k, v in self.columns.items()})
        for name in vars(self).keys() - vars(part).keys():
            vars(part)[name] = vars(self)[name][rows]
        return part

    def __call__(self, formula: Formula, quantities: Floats | None = None) -> Floats:
        """The formula's expected value at each quantity: both have shape (options, rows).

        A formula with no quantity in it has one option.
        """
        linearity = formula.linearity(OUTCOME)
        options = [{}] if quantities is None else [{QUANTITY: each} for each in quantities]
        edges = self._edges(formula, options)
        # One call for all options, as some distributions have much to prepare for each call.
        tails = self._tails(np.concatenate(edges), with_excess=linearity != CONSTANT)
        parts = np.split(tails, np.cumsum([len(part) for part in edges[:-1]], dtype=int), axis=1)
        totals = []
        for variables, part in zip(options, parts, strict=True):
            mass, lower, upper = self._cut(part, self._at_knots if linearity == NONLINEAR else None)
            points = (lower, upper) if linearity == NONLINEAR else (lower / 2 + upper / 2,)
            totals.append(np.mean([self._total(formula, variables, mass, p) for p in points], 0))
        return np.array(totals)

    def approximate(self, formula: Formula, quantities: Floats) -> Floats:
        """A quicker estimate of the same, which ignores the formula's kinks."""
        mass, means = self.cells[:, 0], self.cells[:, 1]
        return np.array([self._total(formula, {QUANTITY: q}, mass, means) for q in quantities])

    def uniform_cells(
        self, formula: Formula, variables: dict[str, Floats], finer: Formula | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The formula's value as a mixture of uniforms: mass, low and high, each (rows, cells).

        The cells are narrow around the kinks of `finer`.
        """
        edges = self._edges(formula, [variables])[0]
        if finer:
            spread = self.centre, self.scale, self.quantiles
            kinks = breakpoints(finer, OUTCOME, self.columns, variables, *spread)
            near = np.floor(kinks) + _NEAR_COUNTS if self.is_lattice else kinks + _NEAR * self.scale
            edges = np.sort(np.vstack([edges, *near]), axis=0)
        mass, *nodes = self._cut(self._tails(edges, with_excess=True), self._at_knots)
        one, other = (formula(self.columns, outcome=each.T, **variables) for each in nodes)
        with np.errstate(all="ignore"):
            # Gauss–Legendre nodes lie 1/√3 of the way from the centre to the ends.
            centre, radius = (one + other) / 2, np.abs(one - other) * (3**0.5 / 2)
            ends = (
                np.broadcast_to(end, mass.T.shape).T for end in (centre - radius, centre + radius)
            )
            low, high = ends
            ignored = ~np.isfinite(low + high) & (mass <= _NEGLIGIBLE)
        return np.where(ignored, 0, mass), np.where(ignored, 0, low), np.where(ignored, 0, high)

    def quantiles(self) -> Floats:
        """Points throughout every component, out to one in a billion, shape (points, rows)."""
        return self._quantiles.T

    @property
    def is_lattice(self) -> bool:
        return isinstance(self.belief, Lattice)

    @cached_property
    def cells(self) -> Floats:
        """The probability and the mean of each cell between knots, shape (rows, 2, cells)."""
        mass, lower, upper = self._cut(self._at_knots, None)
        return np.stack([mass, lower / 2 + upper / 2], axis=1)

    @cached_property
    def centre(self) -> Floats:
        """The median of the heaviest component."""
        weights, components = _components(self.belief)
        medians = np.array([part.median() for part in components])
        return medians[weights.argmax(axis=1), np.arange(len(weights))]

    @cached_property
    def scale(self) -> Floats:
        """About one standard deviation of a component, but always finite and positive."""
        weights, components = _components(self.belief)
        widths = np.hstack([np.diff(part.quantiles([0.16, 0.84])) / 2 for part in components])
        spread = np.sum(weights * widths, axis=1)
        return np.where(spread > 0, spread, np.maximum(1e-3 * np.abs(self.centre), 1.0))

    @cached_property
    def _quantiles(self) -> Floats:
        components = _components(self.belief)[1]
        count = max(_QUANTILES // len(components), 7) | 1
        levels = ndtr(np.sinh(np.linspace(-1.5, 1.5, count)) * 6 / np.sinh(1.5))
        return np.sort(np.hstack([_points(part, levels) for part in components]))

    @cached_property
    def _mean(self) -> Floats:
        return np.array(self.belief.mean())

    @cached_property
    def _at_knots(self) -> Floats:
        # A cut midway between quantiles keeps apart two peaks with nothing between them.
        quantiles = self.quantiles()
        knots = np.repeat(quantiles, 2, axis=0)[:-1]
        knots[1::2] = (quantiles[:-1] + quantiles[1:]) / 2
        return np.ascontiguousarray(self._tails(knots, with_excess=True))

    def _edges(self, formula: Formula, options: list[dict[str, Floats]]) -> list[Floats]:
        """For each option, sorted cuts at and around the formula's kinks: (edges, rows)."""
        found = []
        for variables in options:
            kinks = breakpoints(
                formula, OUTCOME, self.columns, variables, self.centre, self.scale, self.quantiles
            )
            found.append(kinks if len(kinks) else self.centre[None])
        # With a cut just before it, the cell that ends at a kink holds only the atom there.
        every = np.concatenate(found)
        atoms = (every % 1 == 0 if self.is_lattice else self.belief.mass(every)).any()
        graded = _GRADED_IN_SEARCH if formula.uses(QUANTITY) else _GRADED
        for position, kinks in enumerate(found):
            edges = [kinks, np.nextafter(kinks, -np.inf)] if atoms else [kinks]
            if formula.linearity(OUTCOME) == NONLINEAR:
                edges.append((kinks + graded * self.scale).reshape(-1, len(self.belief)))
            found[position] = np.sort(np.concatenate(edges), axis=0)
        return found

    def _tails(self, edges: Floats, with_excess: bool) -> Floats:
        # Counts are quickest to evaluate at whole numbers, and nothing lies in between.
        points = np.floor(edges) if self.is_lattice else edges
        below = self.belief.cdf(points)
        above = 1 - below
        if (far := (above < 1e-6).any(axis=1)).any():
            above[far] = self.belief.sf(points[far])
        excess = self.belief.partial_mean(points) if with_excess else np.full(edges.shape, np.nan)
        return np.stack([edges, below, above, excess - (edges - points) * above]).T

    def _cut(self, tails: Floats, more: Floats | None) -> Floats:
        return cut(tails, tails[:, :0] if more is None else more, self._mean, self.scale)

    def _total(
        self, formula: Formula, variables: Mapping[str, Floats], mass: Floats, points: Floats
    ) -> Floats:
        values = formula(self.columns, outcome=points.T, **variables)
        values = np.broadcast_to(values, mass.T.shape).T
        with np.errstate(all="ignore"):
            total = np.vecdot(mass, values)
            if np.isfinite(total).all():
                return total
            # A formula need not be defined where the probability is negligible.
            return np.where(np.isfinite(values) | (mass > _NEGLIGIBLE), mass * values, 0).sum(1)


def in_blocks(
    function: Callable[[Expectation, Formula, Floats | None], Floats],
    formula: Formula,
    belief: Distribution,
    columns: Mapping[str, Floats],
    quantities: Floats | None,
) -> Floats:
    """A functional of a formula, such as its mean, for each option: shape (options, rows)."""

    def over(block: slice) -> Floats:
        options = None if quantities is None else quantities[:, block]
        return function(Expectation(belief, columns)[block], formula, options)

    if not len(belief):
        return np.empty((1 if quantities is None else len(quantities), 0))
    blocks = row_blocks(len(belief), BLOCK_WIDTH)
    return np.hstack(run_tasks([partial(over, block) for block in blocks]))


def _points(belief: Distribution, levels: Floats) -> Floats:
    """The quantiles, or all of a few atoms, which are then summed exactly: (rows, points)."""
    if isinstance(belief, Discrete) and len(belief.values) <= _MAX_ATOMS:
        return np.tile(belief.values, (len(belief), 1))
    return belief.quantiles(levels)


def _components(belief: Distribution) -> tuple[Floats, list[Distribution]]:
    """Weights, shape (rows, components), and the components of nested mixtures, flattened."""
    if not isinstance(belief, Mixture):
        return np.ones((len(belief), 1)), [belief]
    inner = [_components(part) for part in belief.components]
    weights = [
        share[:, None] * own for share, (own, _) in zip(belief.weights.T, inner, strict=True)
    ]
    return np.hstack(weights), [leaf for _, components in inner for leaf in components]
