"""The numbers on which an action's effect is learnt, and distributions moved to given ones.

Each kind of outcome has its own: the classes' chances, a mean, a rate, a mean rank or a log hazard.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import exprel, softmax

from prudent.data import Dataset
from prudent.distributions import (
    Categorical,
    Distribution,
    Mixture,
    NegativeBinomial,
    QuantileTable,
    Rounded,
)
from prudent.distributions.affine import Affine
from prudent.distributions.discrete import Discrete
from prudent.distributions.lifetime import Lifetime
from prudent.numerics.arrays import Floats, Ints
from prudent.reductions.base import OutcomeModel
from prudent.reductions.hurdle import AmountBlend
from prudent.reductions.labels import LabelBlend
from prudent.reductions.ordinal.classes import OrdinalBlend
from prudent.reductions.ordinal.levels import LevelBlend
from prudent.reductions.rates import RateBlend

# An added effect could take a chance or an amount below 0, so it keeps this part of what it was.
_MIN_KEPT = 0.05
_MAX_LOG_RATIO = -np.log(_MIN_KEPT)
# Rounding and bounds bend the mean's response to a scale, so the scale is found in damped steps.
_STEPS, _DAMPING = 6, 0.75
_BISECTIONS = 30
_SURVIVAL_LIMITS = (1e-4, 1 - 1e-9)  # so that no single row's hazard rules an effect
_MIN_LEVEL = 0.02


class Moments(ABC):
    """Arrays of moments have them on the last axis."""

    count = 1
    implied = 0
    """How many of the first follow from the rest, as the first class's chance does."""

    @abstractmethod
    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        """For each action's beliefs: (actions, rows, moments)."""

    @abstractmethod
    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        """What each moment is the mean of. `belief` and `moments` are of the action taken."""

    @abstractmethod
    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        """A distribution like `belief` with the wanted moments, as nearly as its support allows."""

    def narrowed(self, belief: Distribution, factor: float) -> Distribution:
        """With its spread multiplied by a factor of at most 1, where the spread is free."""
        return belief

    def misses(self, belief: Distribution, observed: Floats) -> Floats:
        """The size of each row's error, by which that factor is chosen."""
        return np.zeros(len(belief))

    def scales(self, level: Floats) -> Floats:
        """What an effect is in proportion to, if it is constant on the logit or the log scale."""
        return np.zeros(level.shape)


def moments_for(model: OutcomeModel, given: Floats | None) -> Moments:
    match model:
        case LabelBlend(blend=OrdinalBlend(ranks=ranks)):
            return MeanRank(ranks)
        case LevelBlend():
            return MeanRank(model.ordinal.ranks)
        case LabelBlend():
            return Chances(len(model.labels))
        case AmountBlend():
            return Means(model)
        case RateBlend():
            return Rate(np.ones(1) if given is None else np.where(given > 0, given, 1))
    return LogHazard()


@dataclass
class Chances(Moments):
    count: int
    implied = 1

    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        return np.array([_probabilities(belief) for belief in beliefs])

    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        return _indicators(belief, data)

    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        return _with_probabilities(belief, _chances(before, wanted))

    def scales(self, level: Floats) -> Floats:
        return level * (1 - level)


@dataclass
class MeanRank(Moments):
    """For ordered levels, which move by an exponential tilt, so that neighbours move alike."""

    ranks: Ints

    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        return np.array([_probabilities(belief) @ self.ranks[:, None] for belief in beliefs])

    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        return _indicators(belief, data) @ self.ranks[:, None]

    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        logs, tilt = np.log(_probabilities(belief) + 1e-300), np.zeros((len(belief), 1))
        for step in _MAX_LOG_RATIO / 2 ** np.arange(1, _BISECTIONS):
            tilted = softmax(logs + tilt * self.ranks, axis=1)
            tilt += step * np.sign(wanted - tilted @ self.ranks[:, None])
        return _with_probabilities(belief, tilted)


class Means(Moments):
    """The chance of each atom, such as the zero of an amount, and then the mean."""

    def __init__(self, model: AmountBlend) -> None:
        self.model, self.count = model, len(model.atoms) + 1

    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        def moments(belief: Distribution) -> Floats:
            atoms = belief.weights[:, :-1].T if isinstance(belief, Mixture) else ()
            return np.column_stack([*atoms, belief.mean()])

        return np.array([moments(belief) for belief in beliefs])

    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        y = data.target
        kept = y[~np.isin(y, self.model.outliers(y))]
        y = np.clip(y, kept.min(), kept.max()) if len(kept) else y
        return np.column_stack([y[:, None] == self.model.atoms, y])

    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        if not isinstance(belief, Mixture):
            return with_mean(belief, before[:, 0], wanted[:, 0])
        *atoms, amount = belief.components
        chances = _chances(belief.weights, np.c_[wanted[:, :-1], 1 - wanted[:, :-1].sum(axis=1)])
        on_atoms = chances[:, :-1] @ self.model.atoms
        mean = (wanted[:, -1] - on_atoms) / np.maximum(chances[:, -1], 1e-12)
        return Mixture(chances, [*atoms, with_mean(amount, amount.mean(), mean)])

    def narrowed(self, belief: Distribution, factor: float) -> Distribution:
        if isinstance(belief, Mixture) or factor == 1:
            return belief
        mean = belief.mean()
        if isinstance(belief, QuantileTable) and belief.lower == 0:
            # A shift towards the mean would lift a skewed amount's low quantiles far off 0.
            knots = belief.values**factor * belief.median()[:, None] ** (1 - factor)
            narrow = _with_quantiles(belief, lambda _: knots)
            return with_mean(narrow, narrow.mean(), mean)
        centres = (1 - factor) * mean[:, None]
        return _with_quantiles(belief, lambda table: centres + factor * table.values)

    def misses(self, belief: Distribution, observed: Floats) -> Floats:
        return np.abs(observed[:, -1] - belief.median())

    def scales(self, level: Floats) -> Floats:
        assert self.model.blend
        scales = level * (1 - level)
        scales[:, -1] = level[:, -1] * (self.model.blend.target.outcome != "real")
        return scales


@dataclass
class Rate(Moments):
    """The mean for each unit of exposure."""

    exposure: Floats

    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        return np.array([belief.mean() / self.exposure for belief in beliefs])[:, :, None]

    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        return (data.target / self.exposure)[:, None]

    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        return at_mean(belief, wanted[:, 0] * self.exposure)

    def scales(self, level: Floats) -> Floats:
        return level


class LogHazard(Moments):
    """For censored outcomes, whose mean may lie mostly past what any row has shown.

    The log cumulative hazard is taken where half of the endings that can be seen have come.
    """

    def of(self, beliefs: Sequence[Distribution]) -> Floats:
        first = beliefs[0]
        assert isinstance(first, Lifetime)
        at = first.ppf(np.maximum(first.cdf(first.last_seen) / 2, _MIN_LEVEL))
        return np.log([_hazard(belief.sf(at)) for belief in beliefs])[:, :, None]

    def observed(self, belief: Distribution, moments: Floats, data: Dataset) -> Floats:
        """The working response of a proportional hazards model, from martingale residuals."""
        survival = belief.sf(data.target)
        after, before = _hazard(survival), _hazard(survival + belief.mass(data.target))
        scores = 1 / exprel(after - before) - before
        if data.censored is not None:
            scores = np.where(data.censored, -after, scores)
        information = np.average(scores**2, weights=data.weights)
        return moments + scores[:, None] / information

    def moved(self, belief: Distribution, before: Floats, wanted: Floats) -> Distribution:
        ratio = np.exp(np.clip(wanted - before, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))

        def quantiles(table: QuantileTable) -> Floats:
            levels = -np.expm1(np.log1p(-table.levels) / ratio)
            return table.ppf(np.minimum(levels, 1 - 1e-15).T).T

        return _with_quantiles(belief, quantiles)


def _hazard(survival: Floats) -> Floats:
    return -np.log(np.clip(survival, *_SURVIVAL_LIMITS))


def _probabilities(belief: Distribution) -> Floats:
    assert isinstance(belief, Categorical | Discrete)
    return belief.probabilities


def _indicators(belief: Distribution, data: Dataset) -> Floats:
    assert isinstance(belief, Categorical | Discrete)
    levels = belief.labels if isinstance(belief, Categorical) else belief.values
    return (data.target[:, None] == levels).astype(float)


def _with_probabilities(belief: Distribution, probabilities: Floats) -> Distribution:
    if isinstance(belief, Categorical):
        return Categorical(probabilities, belief.labels, belief.base_rate)
    assert isinstance(belief, Discrete)
    return Discrete(belief.values, probabilities)


def _chances(before: Floats, wanted: Floats) -> Floats:
    chances = np.maximum(wanted, _MIN_KEPT * before)
    return chances / chances.sum(axis=1, keepdims=True)


def _with_quantiles(
    belief: Distribution, change: Callable[[QuantileTable], Floats]
) -> Distribution:
    """The same kind of distribution, with other knots in the quantile table that it rests on."""
    if isinstance(belief, Lifetime):
        return Lifetime(_with_quantiles(belief.base, change), belief.shift, belief.last_seen)
    if isinstance(belief, Affine):
        return Affine(_with_quantiles(belief.base, change), belief.shift, belief.scale)
    if isinstance(belief, Rounded):
        return Rounded(_with_quantiles(belief.base, change))
    assert isinstance(belief, QuantileTable)
    knots = np.maximum.accumulate(np.clip(change(belief), belief.lower, belief.upper), axis=1)
    return QuantileTable(belief.levels, knots, belief.lower, belief.upper)


def at_mean(belief: Distribution, mean: Floats) -> Distribution:
    """Any number's distribution, moved to this mean.

    The chance of nothing at all moves as it would for a Poisson count.
    """
    before = belief.mean()
    ratio = np.divide(mean, before, out=np.ones(len(before)), where=before > 0)
    ratio = np.clip(ratio, _MIN_KEPT, 1 / _MIN_KEPT)
    match belief:
        case NegativeBinomial():
            return NegativeBinomial(belief.rate * ratio, belief.dispersion)
        case Lifetime(base=remaining, shift=start):
            moved = with_mean(remaining, before - start, mean - start)
            return Lifetime(moved, start, belief.last_seen)
        case Affine():
            return Affine(belief, 0, ratio)
        case Mixture(components=[*atoms, amount], weights=chances):
            values = np.array([atom.mean() for atom in atoms]).T
            if len(atoms) == 1 and not values.any():
                chances = np.column_stack([chances[:, 0] ** ratio, 1 - chances[:, 0] ** ratio])
            rest = (mean - np.vecdot(chances[:, :-1], values)) / np.maximum(chances[:, -1], 1e-12)
            return Mixture(chances, [*atoms, at_mean(amount, rest)])
    return with_mean(belief, before, mean)


def with_mean(belief: Distribution, before: Floats, mean: Floats) -> Distribution:
    """A shift on the real line, a scaling above 0, and a scaling of the odds between 0 and 1."""

    def quantiles(table: QuantileTable) -> Floats:
        if np.isinf(table.lower):
            return table.values + (mean - before)[:, None]
        bounded, values = np.isfinite(table.upper), table.values

        def size(x: Floats) -> Floats:
            return np.maximum(x / np.maximum(1 - x, 1e-12) if bounded else x, 1e-12)

        def mean_at(knots: Floats) -> Floats:
            return _with_quantiles(belief, lambda _: knots).mean()

        wanted = np.clip(size(mean), _MIN_KEPT * size(before), size(before) / _MIN_KEPT)
        exact = table is belief and not bounded
        for _ in range(1 if exact else _STEPS):
            scale = (wanted / size(mean_at(values)))[:, None] ** (1 if exact else _DAMPING)
            values = values * scale / (1 + (scale - 1) * values * bounded)
        return values

    return _with_quantiles(belief, quantiles)
