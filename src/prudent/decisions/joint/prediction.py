"""A prediction of several targets. To whatever knows of only one, it is that of the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from typing import Self

import numpy as np
import pandas as pd

from prudent.decisions.joint.cells import Cells, Grid, Link, combinations, grid_for, joint_table
from prudent.distributions import (
    Categorical,
    Distribution,
    Mixture,
    PointMass,
    QuantileTable,
    concatenate,
)
from prudent.distributions.base import generator_for
from prudent.errors import CostsError
from prudent.formulas.columns import read_columns
from prudent.formulas.formula import OUTCOME, Formula, Step
from prudent.numerics.arrays import Floats, Ints, Labels, row_blocks
from prudent.outcomes import outcome_of
from prudent.prediction import Prediction
from prudent.tables.column import as_numbers
from prudent.tables.frames import match_column
from prudent.tables.labels import match_labels

_BLOCK_CELLS, _KEPT_CELLS = 2**16, 2**23
_NEGLIGIBLE = 1e-12  # a probability below which an undefined cost is ignored
_LEVELS = 1 / (1 + np.exp(-np.linspace(-10, 10, 201)))


@dataclass(frozen=True)
class Joint(Prediction):
    """Several targets' joint distribution. Its `reference` is the belief about the first.

    Attributes
    ----------
    names : the targets'. The first is "" if formulas know it only as `outcome`.
    later : the other targets' beliefs, each given that its link does not make it 0
    seen : (targets, rows), what came about, as `coded`. It prices a choice, and never makes one.
    """

    names: tuple[str, ...] = ()
    later: tuple[Distribution, ...] = ()
    links: tuple[Link, ...] = ()
    seen: Floats | None = None

    @cached_property
    def targets(self) -> dict[str, Distribution]:
        """Each target's marginal distribution."""
        found = [self.reference]
        for belief, link in zip(self.later, self.links, strict=True):
            if link.empty_at:
                parent = found[link.parent]
                at = decoded(parent, np.array(link.empty_at))
                empty = np.minimum(np.sum([parent.mass(each) for each in at], axis=0), 1)
                belief = Mixture(np.column_stack([empty, 1 - empty]), [PointMass(0.0), belief])
            found.append(belief)
        return dict(zip(self.names, found, strict=True))

    def take(self, rows: Ints) -> Self:
        seen = None if self.seen is None else self.seen[:, rows]
        later = tuple(belief[rows] for belief in self.later)
        first = {None: self.reference[rows]}
        return replace(self, marginals=first, copula=None, later=later, seen=seen)

    def followed_by(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        later = tuple(map(concatenate, zip(*(part.later for part in parts), strict=True)))
        known = [part.seen for part in parts if part.seen is not None]
        seen = np.hstack(known) if known else None
        return replace(super().followed_by(others), later=later, seen=seen)

    def with_reference(self, belief: Distribution) -> Self:
        return replace(self, marginals={None: belief}, copula=None)

    def as_simple_as(self, belief: Distribution) -> Self:
        """The others are at their means beside a mean, and else have their overall distribution."""
        changed = self.with_reference(belief)
        later: list[Distribution] = []
        if isinstance(belief, PointMass):
            # A mean of 0.1 claims is no outcome to condition on, so the links go.
            _, *others = self.targets.values()
            later = [b if isinstance(b, Categorical) else PointMass(b.mean()) for b in others]
            return replace(changed, later=tuple(later), links=(Link(),) * len(later))
        if self.seen is None:
            return changed
        for own, link, y in zip(self.later, self.links, self.seen[1:], strict=True):
            y = decoded(own, y[~np.isnan(y) & ~np.isin(self.seen[link.parent], link.empty_at)])
            overall = outcome_of(own).baseline(own, y, np.ones(len(y)))[0] if len(y) else own
            later.append(overall[np.arange(len(self)) % len(overall)])
        return replace(changed, later=tuple(later))

    def with_seen(self, first: Labels, rows: pd.DataFrame) -> Self:
        """With what came about: these outcomes of the first target, and the others' columns."""
        seen = [coded(self.reference, pd.Series(first))]
        for name, belief, link in zip(self.names[1:], self.later, self.links, strict=True):
            if (column := match_column(name, rows.columns)) is None:
                raise CostsError(f"The table lacks the column {name!r}, which is a target.")
            values = coded(belief, rows[column])
            blank = np.isnan(values) & np.isin(seen[link.parent], link.blank_at)
            seen.append(np.where(blank, 0, values))
        return replace(self, seen=np.array(seen))

    def summaries(self) -> Mapping[str, Distribution]:
        return {f"_{name}": belief for name, belief in self.targets.items()}

    def joint_draws(
        self, n: int, rng: np.random.Generator | int | None = None
    ) -> dict[str, Labels]:
        """Draws of each target, shaped (n, rows). The rows are drawn independently."""
        generator, blocks = generator_for(n, rng), []
        for _, part in self._blocks():
            reached, rows = part.table.cumsum(axis=0)[:-1].T, np.arange(len(part))
            cells = np.array([np.searchsorted(row, generator.random(n)) for row in reached]).T
            point = generator.integers(part._grid.points, size=cells.shape)
            pairs = zip(part._points, combinations(part.cells), strict=True)
            blocks.append([points[point, places[cells], rows] for points, places in pairs])
        draws = map(decoded, self.targets.values(), np.concatenate(blocks, axis=2))
        return dict(zip(self.names, draws, strict=True))

    def dependence_gain(self) -> Floats:
        """Each row's joint log score less that of its targets taken apart; NaN if one is unseen."""
        assert self.seen is not None
        gains = []
        for block, part in self._blocks():
            rows = np.arange(len(part))
            places = list(map(Cells.locate, part.cells, self.seen[:, block]))
            pairs = zip(part.cells, places, strict=True)
            apart = np.sum([np.log(cells.chances[at, rows]) for cells, at in pairs], axis=0)
            together = part.table[np.ravel_multi_index(places, list(map(len, part.cells))), rows]
            gains.append(np.maximum(np.log(together + 1e-300) - apart, np.log(_NEGLIGIBLE)))
        return np.where(np.isnan(self.seen).any(axis=0), np.nan, np.concatenate(gains))

    def outcomes(
        self, formula: Formula, columns: Mapping[str, Floats]
    ) -> Iterator[tuple[Floats, Floats]]:
        """A formula's values and their chances, each (rows, any), for a block of rows at a time."""
        for rows, part in self._blocks():
            yield part._outcomes(formula, {key: each[rows] for key, each in columns.items()})

    def expected(
        self, formula: Formula, columns: Mapping[str, Floats], known: Floats | None = None
    ) -> Floats:
        """A formula's mean. `known` is like `seen`, with all of the first target and any others."""
        means, linear = np.empty(len(self)), all(self._is_linear(formula, n) for n in self.names)
        for rows, part in self._blocks():
            read = {key: each[rows] for key, each in columns.items()}
            given = None if known is None else known[:, rows]
            means[rows] = np.vecdot(*part._outcomes(formula, read, given, at_means=linear))
        return means

    def distribution(self, formula: Formula, columns: Mapping[str, Floats]) -> Distribution:
        """That of a formula in the targets, with the first target's status."""
        name = match_column(str(formula.steps[0].value), self.names)
        if len(formula.steps) == 1 and name and not isinstance(self.targets[name], Categorical):
            return self.targets[name].with_reasons_of(self.reference)
        blocks = starmap(_quantiles, self.outcomes(formula, columns))
        values = np.vstack([np.empty((0, len(_LEVELS))), *blocks])
        return QuantileTable(_LEVELS, values).with_reasons_of(self.reference)

    @cached_property
    def cells(self) -> list[Cells]:
        return [Cells(belief, self._grid.bins) for belief in self.targets.values()]

    @cached_property
    def table(self) -> Floats:
        return joint_table(self.cells, self.links)

    @cached_property
    def _grid(self) -> Grid:
        return grid_for([self.reference, *self.later])

    @cached_property
    def _points(self) -> list[Floats]:
        return [cells.points(self._grid.points, seed) for seed, cells in enumerate(self.cells)]

    @cached_property
    def _kept(self) -> dict[int, Self]:
        return {}

    def _blocks(self) -> Iterator[tuple[Ints, Self]]:
        """A verdict prices the same rows many times, so their tables are kept while few."""
        for block in row_blocks(len(self), self._grid.size, _BLOCK_CELLS) if len(self) else []:
            rows = np.arange(*block.indices(len(self)))
            part = self._kept.get(block.start) or self.take(rows)
            if self._grid.size * len(self) <= _KEPT_CELLS:
                self._kept[block.start] = part
            yield rows, part

    def _is_linear(self, formula: Formula, name: str) -> bool:
        """Whether the formula's mean within a cell needs only this target's mean there."""
        steps = [step for step in formula.inputs if match_column(str(step.value), [name])]
        steps += [Step(OUTCOME)] if name == self.names[0] else []
        return isinstance(self.targets[name], Categorical) or formula.is_affine(steps)

    def _outcomes(
        self,
        formula: Formula,
        read: dict[str, Floats],
        known: Floats | None = None,
        at_means: bool = False,
    ) -> tuple[Floats, Floats]:
        """Arrays are (points, combinations, rows) until the end. `outcome` is the first target."""
        places, chances = combinations(self.cells), self.table
        if known is not None:
            by_first = chances.reshape(len(self.cells[0]), -1, len(self))
            chances = by_first[self.cells[0].locate(known[0]), :, np.arange(len(self))].T
            places, chances = places[:, : len(chances)], chances / chances.sum(axis=0)
        points = [cells.means for cells in self.cells] if at_means else self._points
        values = [each[:, at] for each, at in zip(points, places, strict=True)]
        if known is not None:
            values = [known[0], *map(np.where, np.isnan(known[1:]), values[1:], known[1:])]
        for step in formula.inputs:
            if name := match_column(str(step.value), self.names):
                read[step.key] = _read(step, self.targets[name], values[self.names.index(name)])
        shape, matters = (len(points[0]), *chances.shape), chances > _NEGLIGIBLE
        found = np.where(matters, formula(read, outcome=values[0]), 0), matters * chances / shape[0]
        results, shares = (np.broadcast_to(each, shape).reshape(-1, len(self)).T for each in found)
        return results, shares


@dataclass(frozen=True)
class CauseJoint(Joint):
    """A lifetime and what ends it.

    Attributes
    ----------
    edges : the times that divide some periods
    shares : (rows, periods, causes), each cause's chance for a row that ends in a period
    """

    edges: Floats = field(default_factory=lambda: np.empty(0))
    shares: Floats = field(default_factory=lambda: np.empty((0, 1, 0)))

    @cached_property
    def targets(self) -> dict[str, Distribution]:
        cause = Categorical(self.incidence(np.inf), self.causes)
        return dict(zip(self.names, (self.reference, cause), strict=True))

    @property
    def causes(self) -> Labels:
        return np.asarray(outcome_of(self.later[0]).labels)

    def incidence(self, at: Floats | float) -> Floats:
        """Each row's chance of having ended of each cause by its time `at`: (rows, causes)."""
        return self.by_cause(self.reference.cdf(self.period_ends(at)))

    def period_ends(self, at: Floats | float) -> Floats:
        return np.minimum(np.append(self.edges, np.inf)[:, None], at)

    def by_cause(self, cumulative: Floats) -> Floats:
        """Shares out something that has reached these values at the `period_ends`."""
        return np.einsum("pr,rpc->rc", np.diff(cumulative, axis=0, prepend=0), self.shares)

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), shares=self.shares[rows])

    def followed_by(self, others: Sequence[Self]) -> Self:
        shares = np.concatenate([part.shares for part in (self, *others)])
        return replace(super().followed_by(others), shares=shares)

    def with_seen(self, first: Labels, rows: pd.DataFrame) -> Self:
        """A table need not say what ended its rows, unless the costs ask."""
        return super().with_seen(first, rows) if match_column(self.names[1], rows.columns) else self

    def as_simple_as(self, belief: Distribution) -> Self:
        shares = np.broadcast_to(self.shares.mean(axis=0), self.shares.shape)
        return replace(self.with_reference(belief), shares=shares)

    def summaries(self) -> Mapping[str, Distribution]:
        return {"": self.reference}

    @cached_property
    def cells(self) -> list[Cells]:
        cuts = self.edges.tolist()
        return [Cells(belief, self._grid.bins, cuts) for belief in self.targets.values()]

    @cached_property
    def table(self) -> Floats:
        time = self.cells[0]
        assert time.edges is not None
        periods = np.searchsorted(self.edges, np.vstack([time.edges, np.full(len(self), np.inf)]))
        shares = self.shares[np.arange(len(self)), periods]
        return (time.chances[..., None] * shares).transpose(0, 2, 1).reshape(-1, len(self))


def joint_of(prediction: Prediction) -> Joint:
    """For costs that name targets."""
    if not isinstance(prediction, Joint):
        raise CostsError("These costs name several targets, so they need the model's `prediction`.")
    return prediction


def coded(belief: Distribution, cells: pd.Series) -> Floats:
    """Outcomes as numbers, or as their classes' places. NaN is a gap or an unknown class."""
    if not isinstance(belief, Categorical):
        return as_numbers(cells)
    codes = match_labels(cells, belief.labels)
    return np.where(codes < 0, np.nan, codes)


def decoded(belief: Distribution, values: Floats) -> Labels:
    return belief.labels[values.astype(np.intp)] if isinstance(belief, Categorical) else values


def _quantiles(values: Floats, chances: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(chances, order, axis=1).cumsum(axis=1)
    at = np.array([np.searchsorted(row, _LEVELS * row[-1]) for row in reached])
    return np.take_along_axis(values, np.take_along_axis(order, at, axis=1), axis=1)


def _read(step: Step, belief: Distribution, values: Floats) -> Floats:
    """What a formula makes of a target. Classes are read as a column that held them would be."""
    if isinstance(belief, Categorical):
        classes = pd.DataFrame({step.value: belief.labels})
        return read_columns([step], classes, len(classes))[step.key][values.astype(np.intp)]
    if step.text is not None:
        raise CostsError(f"The target {step.value!r} is a number, so it is never {step.text!r}.")
    return values
