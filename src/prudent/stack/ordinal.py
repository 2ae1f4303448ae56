"""Ordered classes: a cumulative logit on a regression, pooled with the blend of classifiers."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from scipy.special import expit, logit, ndtri

from prudent.errors import PrudentError
from prudent.features.coded import Coded
from prudent.numerics.arrays import Floats, Ints, Shape
from prudent.stack.class_blend import ClassBlend, learn_classes
from prudent.stack.defaults import choose_members, counterparts
from prudent.stack.folds import cross_fit
from prudent.stack.location import Location
from prudent.stack.means import fit_means, mean_of, member_means
from prudent.stack.members import Member, TrainingSet
from prudent.stack.pool import LogPool

MOST_LEVELS = 100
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
    """`regressors` predict the levels' normal scores; `ranks` puts the classes in order."""

    nominal: ClassBlend
    regressors: dict[str, Member]
    location: Location
    link: CumulativeLogit
    pool: LogPool
    ranks: Annotated[Ints, Shape("classes")]

    def __post_init__(self) -> None:
        if sorted(self.ranks) != list(range(len(self.link.cuts) + 1)):
            raise ValueError("each class needs its own place in the order")

    @property
    def members(self) -> dict[str, Member]:
        return self.nominal.members | {_ordinal(name): m for name, m in self.regressors.items()}

    @property
    def weights(self) -> Floats:
        parts = self.nominal.pool.weights, self.location.weights
        shares = (each / (each.sum() or 1) for each in parts)
        return np.concatenate(list(map(np.multiply, self.pool.weights, shares)))

    def probabilities(self, coded: Coded) -> Floats:
        ordinal = self.link(self.location(member_means(self.regressors, mean_of, coded)))
        return self.pool(np.array([self.nominal.probabilities(coded), ordinal[:, self.ranks]]))

    def doubt(self, coded: Coded) -> Floats:
        return self.nominal.doubt(coded)


def learn_ordinal(
    training: TrainingSet, ranks: Ints, *, classifiers: Any = None, regressors: Any = None
) -> tuple[OrdinalBlend, Floats, dict[str, Floats], list[str]]:
    """As `learn_classes`, and the members that were tried. Give members of either kind."""
    if len(ranks) > MOST_LEVELS:
        raise PrudentError(
            f"An ordered outcome has at most {MOST_LEVELS} levels, and this has {len(ranks):,}. "
            "Merge some, or model it as a number."
        )
    codes, weights, held, count = training.target, training.weights, training.folds.held, len(ranks)
    levels, blending, jobs = ranks[codes], training.folds.blending, training.n_jobs
    classifiers, regressors = (
        choose_members(counterparts(other) if own is None else own, training.coded, len(codes), k)
        for own, other, k in ((classifiers, regressors, count), (regressors, classifiers, None))
    )
    nominal, as_classes, alone = learn_classes(classifiers, training.with_half_the_time())
    shares = np.bincount(levels, weights) / weights.sum()
    scores = ndtri(np.cumsum(shares) - shares / 2)[levels]
    scores -= np.average(scores, weights=weights)
    members, means = fit_means(regressors, replace(training, target=scores), mean_of)
    codes, levels, scores, weights = codes[held], levels[held], scores[held], weights[held]

    def learn_link(rows: Ints) -> tuple[Location, CumulativeLogit]:
        location = Location.learn(means[rows], scores[rows], weights[rows], 0.0)
        return location, CumulativeLogit.learn(
            location(means[rows]), levels[rows], weights[rows], count
        )

    (location, link), as_levels = cross_fit(
        learn_link, lambda fit, rows: fit[1](fit[0](means[rows]))[:, ranks], blending, jobs
    )
    both = np.array([as_classes, as_levels])
    pool, pooled = cross_fit(
        lambda rows: LogPool.learn(
            both[:, rows], codes[rows], weights[rows], nominal.pool.base_rate
        ),
        lambda pool, rows: pool(both[:, rows]),
        blending,
        jobs,
    )
    for name, mean in zip(members, means.T, strict=True):
        alone[_ordinal(name)] = CumulativeLogit.learn(mean, levels, weights, count)(mean)[:, ranks]
    kept = {name: m for (name, m), w in zip(members.items(), location.weights, strict=True) if w}
    location = replace(location, weights=location.weights[location.weights > 0])
    blend = OrdinalBlend(nominal, kept, location, link, pool, ranks)
    return blend, pooled, alone, [*classifiers, *map(_ordinal, regressors)]


def _ordinal(name: str) -> str:
    return f"ordinal {name}"
