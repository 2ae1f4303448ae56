"""A contingency table for each row, whose margins are the targets' own distributions.

A class is cut into its classes, and a number at its own quantiles. A log-linear association that
all rows share tilts each target by those before it, and iterative proportional fitting then
restores the margins. For two normal targets this is a Gaussian copula, and for two classes a
common odds ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError
from prudent.numerics.arrays import Bools, Floats, Ints, Shape

_USUAL_CELLS, _MAX_CELLS = 1024, 10_000
_MIN_BINS, _MAX_BINS = 4, 16
_POINTS = 32, 16  # within a cell: of a table with one number, and with more
_BELOW_ZERO = -1e-300
_FLOOR = 1e-15  # on a cell's chance, so that any outcome can be conditioned on
_SWEEPS = 10  # fixed, so that a row's table does not depend on the rows beside it


class Cells:
    """One target's partition. Arrays have the cells first, then the rows. A class is its code.

    Zero is a cell of its own, as no claim or no loss is a kind of outcome apart.
    """

    def __init__(self, belief: Distribution, bins: int, cuts: Sequence[float] = ()) -> None:
        self.belief, self.edges = belief, None
        if isinstance(belief, Categorical):
            self.chances = np.maximum(belief.probabilities.T, _FLOOR)
            return
        # The upper tail gets more bins, as that is where costs usually lie.
        levels = ndtr(1.7 * ndtri(np.arange(1, bins) / bins) + 0.2)[:, None]
        self._negative, self._atom = belief.cdf(_BELOW_ZERO), belief.mass(0.0)
        levels = levels * (1 - self._atom)
        levels = levels + self._atom * (levels > self._negative)
        fixed = np.repeat(np.array([_BELOW_ZERO, 0, *cuts])[:, None], len(belief), axis=1)
        self.edges = np.sort(np.vstack([belief.ppf(_inside(levels)), fixed]), axis=0)
        self._below = np.vstack([np.zeros(len(belief)), belief.cdf(self.edges)])
        self.chances = np.maximum(np.diff(self._below, axis=0, append=1), _FLOOR)

    def __len__(self) -> int:
        return len(self.chances)

    def locate(self, values: Floats) -> Ints:
        """The cell of each row's value."""
        values = np.broadcast_to(np.nan_to_num(values), len(self.belief))
        return values.astype(np.intp) if self.edges is None else (self.edges < values).sum(axis=0)

    def holding(self, values: Sequence[float] | Floats) -> Bools:
        """Whether each cell is that of one of these values."""
        every = np.arange(len(self))[:, None]
        return np.any([every == self.locate(np.array(each)) for each in values], axis=0)

    @cached_property
    def scores(self) -> Floats:
        """Centred indicators of classes, or normal scores with their squares and a mark for 0."""
        if self.edges is None:
            found = np.repeat(np.eye(len(self))[:, None], len(self.belief), axis=1)
        else:
            middle, zero = self._below + self.chances / 2, self.holding([0.0])
            middle = middle - self._atom * (middle > self._negative + self._atom)
            levels = np.clip(middle / np.maximum(1 - self._atom, _FLOOR), 1e-4, 1 - 1e-4)
            normal = np.where(zero, 0, ndtri(levels))
            found = np.stack([normal, (normal**2 - 1) * ~zero / 2, zero], axis=2)
        return found - np.einsum("cr,crs->rs", self.chances, found)

    @cached_property
    def means(self) -> Floats:
        """The mean within each cell, shaped like a single one of the `points`."""
        if self.edges is None:
            return np.broadcast_to(np.arange(0.0, len(self))[:, None], (1, *self.chances.shape))
        above = self.belief.partial_mean(self.edges) + self.edges * (1 - self._below[1:])
        sums = -np.diff(above, axis=0, prepend=self.belief.mean()[None], append=0)
        nearest_edge = np.vstack([self.edges, self.edges[-1:]])
        means = np.where(self.chances > 1e-9, sums / self.chances, nearest_edge)
        return np.where(self.holding([0.0]), 0, means)[None]

    def points(self, count: int, seed: int) -> Floats:
        """A Latin hypercube of equally likely values in each cell: (count, cells, rows)."""
        if self.edges is None:
            return np.broadcast_to(self.means, (count, *self.chances.shape))
        shares = (np.arange(count)[:, None, None] + 0.5) / count
        levels = _inside(self._below + shares * self.chances)
        points = self.belief.ppf(levels.reshape(-1, len(self.belief))).reshape(levels.shape)
        points[:, self.holding([0.0])] = 0
        # The last point stands for all the tail, and so keeps the last cell's mean.
        points[-1, -1] += count * np.maximum(self.means[0, -1] - points[:, -1].mean(axis=0), 0)
        return points[np.random.RandomState(seed).permutation(count)]


@dataclass(frozen=True)
class Link:
    """How one target depends on those before it.

    Attributes
    ----------
    association : the coefficients of `predictors` times its own scores; None if there are none
    parent, empty_at : it is 0 whenever the earlier target at that place has one of these values
    blank_at : that target's values at which a blank means 0, though there may be some amounts
    """

    association: Annotated[Floats, Shape("predictors", "scores")] | None = None
    parent: int = 0
    empty_at: tuple[float, ...] = ()
    blank_at: tuple[float, ...] = ()

    def untilted(self, earlier: Sequence[Cells], places: Ints, own: Cells) -> Floats:
        """Its cells' chances, given the earlier targets' `places`: (combinations, cells, rows)."""
        if not self.empty_at:
            return np.broadcast_to(own.chances, (places.shape[1], *own.chances.shape))
        parent, zero = earlier[self.parent], own.holding([0.0])
        empty = parent.holding(self.empty_at)
        rest = np.maximum(own.chances - zero * (parent.chances * empty).sum(axis=0), _FLOOR)
        empty = np.take_along_axis(empty, places[self.parent], axis=0)
        return np.where(empty[:, None], zero, rest / rest.sum(axis=0))


def predictors(earlier: Sequence[Cells], places: Ints) -> Floats:
    """A constant, and the scores of the cells at `places`, which are (targets, any, rows or 1)."""
    pairs = zip(earlier, places, strict=True)
    scores = [np.take_along_axis(cells.scores, at[..., None], axis=0) for cells, at in pairs]
    return np.concatenate([np.ones((*scores[0].shape[:2], 1)), *scores], axis=2)


def combinations(cells: Sequence[Cells]) -> Ints:
    """Each target's cell in each cell of the table, the first changing slowest: (targets, any)."""
    return np.indices([len(each) for each in cells]).reshape(len(cells), -1)


def joint_table(cells: Sequence[Cells], links: Sequence[Link]) -> Floats:
    """The chance of each of the `combinations`, shaped (combinations, rows)."""
    table = cells[0].chances
    for place, link in enumerate(links, 1):
        earlier, own = cells[:place], cells[place]
        places = combinations(earlier)[..., None]
        chances = link.untilted(earlier, places, own)
        if link.association is not None:
            slopes = predictors(earlier, places) @ link.association
            with np.errstate(divide="ignore"):
                chances = softmax(
                    np.log(chances) + np.einsum("ars,crs->acr", slopes, own.scores), 1
                )
        table = (table[:, None] * chances).reshape(-1, table.shape[1])
    if all(link.association is None for link in links):
        return table
    grid = table.reshape(*map(len, cells), -1)
    for axis in [*reversed(range(len(cells)))] * _SWEEPS:
        others = tuple(other for other in range(len(cells)) if other != axis)
        grid *= np.expand_dims(cells[axis].chances / (grid.sum(others) + 1e-300), others)
    return grid.reshape(table.shape)


class Grid(NamedTuple):
    """Each number's bins, the points within a cell, and about how many cells there are."""

    bins: int
    points: int
    size: int


def grid_for(beliefs: Sequence[Distribution]) -> Grid:
    classes = [len(each.labels) for each in beliefs if isinstance(each, Categorical)]
    numbers = len(beliefs) - len(classes)
    room = (_USUAL_CELLS / prod(classes)) ** (1 / max(numbers, 1))
    bins = int(np.clip(room - 2, _MIN_BINS, _MAX_BINS))
    if (size := prod(classes) * (bins + 2) ** numbers) > _MAX_CELLS:
        raise PrudentError(
            f"These targets have too many combinations. The limit is {_MAX_CELLS:,}, where a "
            f"number counts as {_MIN_BINS + 2} classes. Fit fewer of them together."
        )
    return Grid(bins, _POINTS[numbers > 1] if numbers else 1, size)


def _inside(levels: Floats) -> Floats:
    return np.clip(levels, 1e-12, 1 - 1e-12)
