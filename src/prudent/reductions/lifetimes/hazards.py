"""A discrete-time hazard model: the blend of classifiers, on a row for each case and period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prudent.blend.choosing import choose_members
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.defaults import Specs
from prudent.blend.folds import cross_fit
from prudent.blend.members import TrainingSet
from prudent.blend.monotone import obeying
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints
from prudent.reductions.lifetimes.attenuation import Attenuation
from prudent.reductions.lifetimes.inversion import CumulativeHazard
from prudent.reductions.lifetimes.periods import Periods, draw_exits
from prudent.reductions.lifetimes.spans import Spans
from prudent.reductions.lifetimes.time_scale import TimeScale
from prudent.reductions.lifetimes.unskewing import Unskewing

_BISECTIONS = 20
_LEAF_EVENTS, _MIN_LEAVES = 5, 10
# On few events, trees fall further behind the smooth members than usual, so weights differ more.
_WEIGHT_SD = 0.4
# The period is far from Gaussian, and a second network took time for no gain.
_UNSUITED = ("gaussian", "quadratic", "piecewise-network")


@dataclass(frozen=True)
class HazardModel:
    """`blend` gives the chance of ending in each period. `reach` is the furthest that a row got."""

    scale: TimeScale
    periods: Periods
    unskewing: Unskewing
    blend: ClassBlend
    attenuation: Attenuation
    reach: float

    def curves(self, coded: Coded) -> "Curves":
        location = self.scale.location(coded)
        chances = self.blend.probabilities(self._rows(coded, location))[:, 1]
        chances = chances.reshape(len(coded), self.periods.count)
        return Curves(self, location, self.attenuation(chances))

    def doubt(self, coded: Coded) -> Floats:
        """The mutual information of the period with the parameters, by the chain rule."""
        curves = self.curves(coded)
        reached = np.cumprod(1 - curves.chances, axis=1) / (1 - curves.chances)
        each = self.blend.doubt(self._rows(coded, curves.location)).reshape(reached.shape)
        return (reached * each).sum(axis=1)

    def _rows(self, coded: Coded, location: Floats) -> Coded:
        return _person_periods(self.unskewing(coded), self.periods.count, self.scale, location)


@dataclass(frozen=True)
class Curves:
    """Some rows' cumulative hazards, from their locations and their chances (rows, periods)."""

    model: HazardModel
    location: Floats
    chances: Floats

    def __getitem__(self, rows: Any) -> "Curves":
        return Curves(self.model, self.location[rows], self.chances[rows])

    def __call__(self, x: Floats) -> Floats:
        return self.model.periods.cumulative_hazard(
            self.model.scale(x, self.location), self.chances
        )

    def reaching(self, position: float) -> Floats:
        """Where each row gets so far along the scale, by bisection; at most the last time seen."""
        scale = self.model.scale
        end = np.full((len(self.location), 1), scale.last)
        for step in scale.last / 2 ** np.arange(1, _BISECTIONS):
            end -= step * (scale(end - step, self.location) > position)
        return end[:, 0]


@dataclass(frozen=True)
class HazardFit:
    """A model, with the held-out rows' curves: the blend's, cross-fitted, and each member's."""

    curves: Curves
    members: dict[str, Curves]
    tried: list[str]


@dataclass(frozen=True)
class ScaledRows:
    """The training rows on one time scale."""

    training: TrainingSet
    spans: Spans
    scale: TimeScale
    location: Floats

    @cached_property
    def scaled(self) -> Spans:
        return self.spans.through(lambda x: self.scale(x, self.location))

    @cached_property
    def exits(self) -> Floats:
        return draw_exits(self.scaled, self.training.seed)

    def baseline(self, rows: Ints) -> CumulativeHazard:
        """What these rows say with no column to go on, if the scale is the marginal one."""
        periods = Periods.learn(self.scaled[rows], self.exits[rows], self.training.weights[rows])
        return lambda x: periods.baseline_at(self.scale(x, self.location[:1]))

    def fit(self, members: list[str] | None) -> HazardFit:
        training, folds = self.training, self.training.folds
        periods = Periods.learn(self.scaled, self.exits, training.weights)
        count, (ended, shares) = periods.count, periods.rows(self.scaled, self.exits)
        weights, unskewing = shares * training.weights[:, None], Unskewing.learn(training.coded)

        def expanded(cases: Ints) -> Ints:
            return (cases[:, None] * count + np.arange(count)).ravel()

        # A period that a case never entered has no weight, but is predicted all the same.
        rows = replace(
            training,
            coded=_person_periods(unskewing(training.coded), count, self.scale, self.location),
            target=ended.ravel().astype(np.intp),
            weights=weights.ravel(),
            folds=replace(
                folds,
                pairs=[(expanded(train), expanded(test)) for train, test in folds.pairs],
                held=expanded(folds.held),
                blending=[(expanded(train), expanded(test)) for train, test in folds.blending],
            ),
        )
        specs = choose_members(members, rows.coded, int((weights > 0).sum()), 2, training.effort)
        if members is None:
            specs = _for_rare_events(specs, rows)
        # What lengthens a life lowers its hazard.
        ways = {name: -way for name, way in training.monotone.items()}
        specs = obeying(specs, ways, classes=True)
        blend, cross_fitted, alone = learn_classes(specs, rows, _WEIGHT_SD)
        pooled, held = cross_fitted[:, 1].reshape(-1, count), folds.held
        attenuation, attenuated = cross_fit(
            lambda some: Attenuation.learn(pooled[some], ended[held[some]], weights[held[some]]),
            lambda fit, some: fit(pooled[some]),
            folds.blending,
            training.n_jobs,
        )
        reach = float(self.scaled.upper.max())
        model = HazardModel(self.scale, periods, unskewing, blend, attenuation, reach)

        def curves(chances: Floats) -> Curves:
            return Curves(model, self.location[folds.held], chances.reshape(-1, count))

        by_member = {name: curves(each[:, 1]) for name, each in alone.items()}
        return HazardFit(curves(attenuated), by_member, list(specs))


def _for_rare_events(specs: Specs, rows: TrainingSet) -> Specs:
    """A leaf needs several events."""
    if "forest" in specs:
        count, events = np.count_nonzero(rows.weights), max(rows.target.sum(), 1)
        leaf_rows = max(1, int(count * min(_LEAF_EVENTS / events, 1 / _MIN_LEAVES)))
        specs["forest"].model.set_params(leaf_rows=leaf_rows)
    return {name: spec for name, spec in specs.items() if name not in _UNSUITED}


def _person_periods(coded: Coded, count: int, scale: TimeScale, location: Floats) -> Coded:
    """Each row once for each period, with the period, and any location of its own, as columns."""
    rows = coded[np.arange(len(coded)).repeat(count)]
    rows = rows.with_column("period", np.tile(np.arange(count), len(coded)))
    return rows.with_column("location", location.repeat(count)) if scale.regression else rows
