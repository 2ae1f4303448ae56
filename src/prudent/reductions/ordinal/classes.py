"""Ordered classes: the blends of classifiers and of regressors, pooled with a cumulative logit."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from scipy.special import expit, logit

from prudent.blend.choosing import choose_members, counterparts
from prudent.blend.class_blend import ClassBlend, learn_classes
from prudent.blend.folds import cross_fit
from prudent.blend.members import Member, TrainingSet
from prudent.blend.monotone import obeying
from prudent.blend.number_blend import NumberBlend, learn_numbers
from prudent.blend.pool import LogPool
from prudent.blend.size import MANY_COLUMNS, Size
from prudent.blend.target import TargetTransform
from prudent.blend.warp import Warp
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape

MAX_LEVELS = 100
_PRIOR_ROWS = 0.5  # of each level, at the mean score
_SLOPE, _SLOPE_SD = 1.7, 10.0  # A logistic of this slope is close to a standard normal.


@dataclass(frozen=True)
class CumulativeLogit:
    """The proportional odds model: P(level ≤ k) = expit(cuts[k] − slope × score)."""

    cuts: Annotated[Floats, Shape("cuts")]
    slope: float

    @classmethod
    def learn(cls, score: Floats, levels: Ints, weights: Floats, count: int) -> Self:
        from scipy.optimize import minimize

        score = np.append(score, np.zeros(count))
        levels = np.append(levels, np.arange(count))
        weights = np.append(weights, np.full(count, _PRIOR_ROWS))

        def objective(parameters: Floats) -> tuple[float, Floats]:
            slope, gaps = parameters[0], np.exp(parameters[2:])
            edges = np.r_[-np.inf, np.cumsum(np.r_[parameters[1], gaps]), np.inf]
            low, high = (expit(edges[levels + side] - slope * score) for side in (0, 1))
            mass = np.maximum(high - low, 1e-12)
            by_low, by_high = (weights * each * (1 - each) / mass for each in (low, high))
            by_edge = np.bincount(levels, by_low, count + 1)
            by_edge -= np.bincount(levels + 1, by_high, count + 1)
            by_cut = np.cumsum(by_edge[-2:0:-1])[::-1] * np.r_[1, gaps]
            loss = (slope / _SLOPE_SD) ** 2 / 2 - weights @ np.log(mass)
            gradient = np.r_[(by_high - by_low) @ score + slope / _SLOPE_SD**2, by_cut]
            return loss / weights.sum(), gradient / weights.sum()

        cuts = logit(np.cumsum(np.bincount(levels, weights))[:-1] / weights.sum())
        start = np.r_[_SLOPE, cuts[0], np.log(np.diff(cuts))]
        found = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-10).x
        return cls(np.cumsum(np.r_[found[1], np.exp(found[2:])]), float(found[0]))

    def __call__(self, score: Floats) -> Floats:
        return np.diff(expit(self.cuts - self.slope * score[:, None]), prepend=0, append=1)


@dataclass(frozen=True)
class OrdinalBlend:
    """A pool of three views: as classes, as a rounded number, and by a link on that number's mean.

    `numeric` predicts each row's place in the order, and `ranks` has each class's.
    """

    nominal: ClassBlend
    numeric: NumberBlend
    link: CumulativeLogit
    pool: LogPool
    ranks: Annotated[Ints, Shape("classes")]

    def __post_init__(self) -> None:
        if sorted(self.ranks) != list(range(len(self.link.cuts) + 1)):
            raise ValueError("each class needs its own place in the order")

    @property
    def members(self) -> dict[str, Member]:
        ordinal = {_ordinal(name): member for name, member in self.numeric.members.items()}
        return self.nominal.members | ordinal

    @property
    def weights(self) -> Floats:
        parts = self.nominal.pool.weights, self.numeric.weights
        shares = (each / (each.sum() or 1) for each in parts)
        views = self.pool.weights[0], self.pool.weights[1:].sum()
        return np.concatenate(list(map(np.multiply, views, shares)))

    def probabilities(self, coded: Coded) -> Floats:
        masses, score = _masses_and_score(self.numeric.belief(coded), self.numeric, len(self.ranks))
        ordinal = (each[:, self.ranks] for each in (masses, self.link(score)))
        return self.pool(np.array([self.nominal.probabilities(coded), *ordinal]))

    def doubt(self, coded: Coded) -> Floats:
        return self.nominal.doubt(coded)


def learn_ordinal(
    training: TrainingSet, ranks: Ints, *, classifiers: Any = None, regressors: Any = None
) -> tuple[OrdinalBlend, Floats, dict[str, Floats], list[str]]:
    """As `learn_classes`, and the members that were tried. Give members of either kind."""
    if len(ranks) > MAX_LEVELS:
        raise PrudentError(
            f"An ordered outcome has at most {MAX_LEVELS} levels, and this has {len(ranks):,}. "
            "Merge some, or model it as a number."
        )
    codes, weights, held, count = training.target, training.weights, training.folds.held, len(ranks)
    levels, blending, jobs = ranks[codes], training.folds.blending, training.n_jobs
    if classifiers is None:
        classifiers = counterparts(regressors)
    else:
        regressors = _regressors_like(classifiers, training.coded)
    rows = int(np.count_nonzero(weights))
    classifiers = choose_members(classifiers, training.coded, rows, count, training.effort)
    regressors = choose_members(regressors, training.coded, rows, None, training.effort)
    regressors = obeying(regressors, training.monotone, classes=False)
    free = training.with_half_the_time().unconstrained()
    nominal, as_classes, alone = learn_classes(classifiers, free)
    places = levels.astype(float)
    target = TargetTransform.of("count", Warp.of("none", "count", places), places, weights)
    as_numbers = training.mapped(lambda codes: ranks[codes].astype(float))
    numeric, quantiles, means = learn_numbers(regressors, as_numbers, target, mixed=True)
    masses, score = _masses_and_score(target.belief(quantiles), numeric, count)
    codes, levels, weights = codes[held], levels[held], weights[held]
    link, linked = cross_fit(
        lambda rows: CumulativeLogit.learn(score[rows], levels[rows], weights[rows], count),
        lambda link, rows: link(score[rows]),
        blending,
        jobs,
    )
    views, base_rate = (
        np.array([as_classes, masses[:, ranks], linked[:, ranks]]),
        nominal.pool.base_rate,
    )
    if training.monotone:
        # Only the link moves every level the same way, so it has all the weight.
        pool = LogPool(np.array([0.0, 0.0, 1.0]), np.zeros(count), base_rate, 0.0)
        pooled = pool(views)
    else:
        pool, pooled = cross_fit(
            lambda rows: LogPool.learn(views[:, rows], codes[rows], weights[rows], base_rate),
            lambda pool, rows: pool(views[:, rows]),
            blending,
            jobs,
        )
    for name, mean in means.items():
        own = (mean - target.centre) / target.spread
        alone[_ordinal(name)] = CumulativeLogit.learn(own, levels, weights, count)(own)[:, ranks]
    blend = OrdinalBlend(nominal, numeric, link, pool, ranks)
    return blend, pooled, alone, [*classifiers, *map(_ordinal, regressors)]


def _masses_and_score(
    belief: Distribution, blend: NumberBlend, count: int
) -> tuple[Floats, Floats]:
    """Each level's mass, with the last taking all beyond it; and the standardised mean level."""
    masses = np.diff(belief.cdf(np.arange(count - 1)[:, None]).T, prepend=0, append=1)
    return masses, (masses @ np.arange(count) - blend.target.centre) / blend.target.spread


def _ordinal(name: str) -> str:
    return f"ordinal {name}"


def _regressors_like(classifiers: Any, coded: Coded) -> list[str]:
    """Their counterparts. Softmax has none of its own name, so a linear member stands for it."""
    linear = "ridge" if Size.of(coded).width > MANY_COLUMNS else "linear"
    return [linear if name == "softmax" else name for name in counterparts(classifiers) or ()]
