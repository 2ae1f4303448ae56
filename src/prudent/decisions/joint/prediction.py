"""A prediction of several targets. To whatever knows of only one, it is that of the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from prudent.decisions.joint.cells import Cells, Link, bins_for, combinations, joint_table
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
from prudent.formulas.formula import Formula, Step
from prudent.numerics.arrays import Floats, Ints, Labels, row_blocks
from prudent.outcomes import outcome_of
from prudent.prediction import Prediction
from prudent.tables.column import as_numbers
from prudent.tables.frames import match_column
from prudent.tables.labels import match_labels

_POINTS = 32, 16  # within a cell: of a table with one number, and with more
_BLOCK_VALUES, _KEPT_CELLS = 2**20, 2**23
_NEGLIGIBLE = 1e-12  # a probability below which an undefined cost is ignored
_LEVELS = 1 / (1 + np.exp(-np.linspace(-10, 10, 201)))


class Outcomes(NamedTuple):
    """A formula's possible values and their chances, each (rows, any)."""

    values: Floats
    chances: Floats

    def mean(self) -> Floats:
        return np.vecdot(self.values, self.chances)

    def quantiles(self, levels: Floats) -> Floats:
        order = np.argsort(self.values, axis=1)
        values, chances = (np.take_along_axis(each, order, axis=1) for each in self)
        reached = chances.cumsum(axis=1)
        at = np.array([np.searchsorted(row, levels * row[-1]) for row in reached])
        return np.take_along_axis(values, at, axis=1)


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
            if link.parent is not None:
                empty = np.minimum(_mass(found[link.parent], link.empty_at), 1)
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

    def with_seen(self, first: Labels, rows: pd.DataFrame) -> Self:
        """With what came about: these outcomes of the first target, and the others' columns."""
        seen = [coded(self.reference, pd.Series(first))]
        for name, belief, link in zip(self.names[1:], self.later, self.links, strict=True):
            if (column := match_column(name, rows.columns)) is None:
                raise CostsError(f"The table lacks the column {name!r}, which is a target.")
            values = coded(belief, rows[column])
            if link.parent is not None:
                blank = np.isnan(values) & np.isin(seen[link.parent], link.empty_at)
                values = np.where(blank, 0, values)
            seen.append(values)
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
            point = generator.integers(len(part._points[0]), size=cells.shape)
            pairs = zip(part._points, combinations(part.cells), strict=True)
            blocks.append([points[point, places[cells], rows] for points, places in pairs])
        draws = dict(zip(self.names, np.concatenate(blocks, axis=2), strict=True))
        for name, belief in self.targets.items():
            if isinstance(belief, Categorical):
                draws[name] = belief.labels[draws[name].astype(np.intp)]
        return draws

    def dependence_gain(self) -> Floats:
        """Each row's joint log score less that of its targets taken apart; NaN if one is unseen."""
        assert self.seen is not None
        gains = []
        for block, part in self._blocks():
            rows, places = (
                np.arange(len(part)),
                list(map(Cells.locate, part.cells, self.seen[:, block])),
            )
            pairs = zip(part.cells, places, strict=True)
            apart = np.sum([np.log(cells.chances[at, rows]) for cells, at in pairs], axis=0)
            together = part.table[np.ravel_multi_index(places, list(map(len, part.cells))), rows]
            gains.append(np.maximum(np.log(together + 1e-300) - apart, np.log(_NEGLIGIBLE)))
        return np.where(np.isnan(self.seen).any(axis=0), np.nan, np.concatenate(gains))

    def outcomes(
        self,
        formula: Formula,
        columns: Mapping[str, Floats],
        first: Floats | None = None,
        as_seen: bool = False,
    ) -> Iterator[Outcomes]:
        """A formula's distribution, a block of rows at a time. `outcome` is the first target.

        With `first`, it is conditional on those coded values of that target. With `as_seen` too,
        the others are as they came about, wherever the first is.
        """
        for rows, part in self._blocks():
            given = None if first is None else first[rows]
            targets, chances = part._scenarios(given, as_seen)
            read = {key: values[rows] for key, values in columns.items()}
            for step in formula.inputs:
                if name := match_column(str(step.value), self.names):
                    read[step.key] = _read(step, self.targets[name], targets[name])
            shape = len(part._points[0]), *chances.shape
            values = np.broadcast_to(formula(read, outcome=targets[self.names[0]]), shape)
            matters = np.broadcast_to(chances > _NEGLIGIBLE, shape)
            pair = np.where(matters, values, 0), np.where(matters, chances / shape[0], 0)
            yield Outcomes(*(each.reshape(-1, len(part)).T for each in pair))

    def expected(
        self,
        formula: Formula,
        columns: Mapping[str, Floats],
        first: Floats | None = None,
        as_seen: bool = False,
    ) -> Floats:
        """The mean of the `outcomes`."""
        blocks = self.outcomes(formula, columns, first, as_seen)
        return np.concatenate([np.empty(0), *(each.mean() for each in blocks)])

    def distribution(self, formula: Formula, columns: Mapping[str, Floats]) -> Distribution:
        """That of a formula in the targets, with the first target's status."""
        name = match_column(str(formula.steps[0].value), self.names)
        if len(formula.steps) == 1 and name and not isinstance(self.targets[name], Categorical):
            return self.targets[name].with_reasons_of(self.reference)
        blocks = [each.quantiles(_LEVELS) for each in self.outcomes(formula, columns)]
        values = np.vstack([np.empty((0, len(_LEVELS))), *blocks])
        return QuantileTable(_LEVELS, values).with_reasons_of(self.reference)

    @cached_property
    def cells(self) -> list[Cells]:
        return [Cells(belief, self._bins) for belief in self.targets.values()]

    @cached_property
    def table(self) -> Floats:
        return joint_table(self.cells, self.links)

    @cached_property
    def _classes(self) -> list[int]:
        kinds = map(outcome_of, self.targets.values())
        return [len(kind.labels) for kind in kinds if kind.labels is not None]

    @property
    def _numbers(self) -> int:
        return len(self.names) - len(self._classes)

    @cached_property
    def _bins(self) -> int:
        return bins_for(self._classes, self._numbers)

    @cached_property
    def _points(self) -> list[Floats]:
        count = _POINTS[self._numbers > 1] if self._numbers else 1
        return [cells.points(count, seed) for seed, cells in enumerate(self.cells)]

    @cached_property
    def _kept(self) -> dict[int, Self]:
        return {}

    def _blocks(self) -> Iterator[tuple[Ints, Self]]:
        """A verdict prices the same rows many times, so their tables are kept while few."""
        size = prod(self._classes) * (self._bins + 2) ** self._numbers
        blocks = row_blocks(len(self), size * _POINTS[1], _BLOCK_VALUES) if len(self) else []
        for block in blocks:
            rows = np.arange(*block.indices(len(self)))
            part = self._kept.get(block.start) or self.take(rows)
            if size * len(self) <= _KEPT_CELLS:
                self._kept[block.start] = part
            yield rows, part

    def _scenarios(self, first: Floats | None, as_seen: bool) -> tuple[dict[str, Floats], Floats]:
        """Each target's values, (points, combinations, rows), and the combinations' chances."""
        places, chances = combinations(self.cells), self.table
        if first is not None:
            by_first = chances.reshape(len(self.cells[0]), -1, len(self))
            chances = by_first[self.cells[0].locate(first), :, np.arange(len(self))].T
            places, chances = places[:, : len(chances)], chances / chances.sum(axis=0)
        values = [points[:, at] for points, at in zip(self._points, places, strict=True)]
        if first is not None and as_seen and self.seen is not None:
            known = (self.seen[0] == first) & ~np.isnan(self.seen)
            values = list(map(np.where, known, self.seen, values))
        if first is not None:
            values[0] = first
        return dict(zip(self.names, values, strict=True)), chances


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

    def summaries(self) -> Mapping[str, Distribution]:
        return {"": self.reference}

    @cached_property
    def cells(self) -> list[Cells]:
        return [Cells(belief, self._bins, self.edges.tolist()) for belief in self.targets.values()]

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


def _mass(belief: Distribution, values: Sequence[float]) -> Floats:
    if isinstance(belief, Categorical):
        return belief.probabilities[:, list(map(int, values))].sum(axis=1)
    return np.sum([belief.mass(value) for value in values], axis=0)


def _read(step: Step, belief: Distribution, values: Floats) -> Floats:
    """What a formula makes of a target. Classes are read as a column that held them would be."""
    if isinstance(belief, Categorical):
        classes = pd.DataFrame({step.value: belief.labels})
        return read_columns([step], classes, len(classes))[step.key][values.astype(np.intp)]
    if step.text is not None:
        raise CostsError(f"The target {step.value!r} is a number, so it is never {step.text!r}.")
    return values
