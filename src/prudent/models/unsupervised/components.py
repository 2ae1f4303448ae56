"""A mixture over standardised numbers and levels, and expectation-maximisation to fit one."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np

from prudent.models.ellipsoids import Ellipsoid
from prudent.models.unsupervised.base import MixedColumns
from prudent.numerics.arrays import Floats, Ints, Shape, random_rows

Covariance: TypeAlias = Literal["full", "shared", "diagonal"]

_TOLERANCE = 1e-4
"""In nats a row: EM stops once a step gains less."""
_SCOUTING_STEPS = 20
_SCOUTING_ROWS = 1000


@dataclass(frozen=True)
class Components:
    """Within a component, the numbers are Gaussian and each category is independent of the rest."""

    shares: Annotated[Floats, Shape("components")]
    gaussians: tuple[Ellipsoid, ...]
    level_shares: Annotated[Floats, Shape("components", "levels")]

    def __post_init__(self) -> None:
        positive = (self.shares > 0).all() and (self.level_shares > 0).all()
        if not positive or len(self.gaussians) != len(self.shares):
            raise ValueError("each component needs a Gaussian and positive shares")

    def log_joint(self, numbers: Floats, levels: Ints) -> Floats:
        """The log density of each row together with each component, shape (rows, components)."""
        joint = np.array([gaussian.log_density(numbers) for gaussian in self.gaussians])
        log_shares = np.log(np.c_[self.level_shares, np.ones(len(joint))])
        for category in levels.T:
            joint += log_shares[:, category]
        return joint.T + np.log(self.shares)

    def largest_first(self) -> Self:
        order = np.argsort(-self.shares, kind="stable")
        gaussians = tuple(self.gaussians[index] for index in order)
        return type(self)(self.shares[order], gaussians, self.level_shares[order])


def normalised(log_joint: Floats) -> tuple[Floats, Floats]:
    """Each row's log density (rows,) and memberships (rows, components)."""
    top = log_joint.max(axis=1)
    memberships = np.exp(log_joint - top[:, None])
    total = memberships.sum(axis=1)
    return top + np.log(total), memberships / total[:, None]


@dataclass(frozen=True)
class Fitting:
    """Weighted rows, and the kind of mixture to fit to them."""

    numbers: Floats
    levels: Ints
    weights: Floats
    parts: MixedColumns
    covariance: Covariance

    def __getitem__(self, rows: Ints) -> Self:
        return replace(
            self, numbers=self.numbers[rows], levels=self.levels[rows], weights=self.weights[rows]
        )

    def best(
        self,
        count: int,
        starts: int,
        most_steps: int,
        rng: np.random.Generator,
        smaller: Components | None = None,
    ) -> Components:
        """Run each start briefly on a sample, and the most promising one to the end.

        Further starts split the largest parts of a `smaller` mixture, so more seldom fit worse.
        """
        size = _SCOUTING_ROWS + 5 * count * self.numbers.shape[1]
        few = self[random_rows(len(self.weights), size, rng)]
        seeds = [few._start(count, rng) for _ in range(starts if count > 1 else 1)]
        if smaller:
            seeds += [few._split(smaller, place) for place in range(min(count - 1, 2))]
        scouts = [few._improve(seed, min(_SCOUTING_STEPS, most_steps)) for seed in seeds]
        return self._improve(max(scouts, key=self.log_likelihood), most_steps).largest_first()

    def log_likelihood(self, mixture: Components) -> float:
        return float(self.weights @ normalised(mixture.log_joint(self.numbers, self.levels))[0])

    def bic(self, mixture: Components) -> float:
        """−2 log likelihood + parameters × log rows, for standardised numbers."""
        count, width = len(mixture.shares), self.numbers.shape[1]
        matrix = width * (width + 1) // 2
        spreads = {"full": count * matrix, "shared": matrix, "diagonal": count * width}
        each = 1 + width + (self.parts.level_counts - 2).sum()
        parameters = count * each - 1 + spreads[self.covariance]
        return float(parameters * np.log(self.weights.sum()) - 2 * self.log_likelihood(mixture))

    def _start(self, count: int, rng: np.random.Generator) -> Components:
        from sklearn.cluster import kmeans_plusplus

        # Random directions stand in for levels, so that thousands of them need no wide matrix.
        places = rng.normal(size=(self.parts.level_counts.sum() + 1, 8)) / 4
        shifts = sum((places[level] for level in self.levels.T), np.zeros((len(self.levels), 8)))
        points = np.hstack([np.nan_to_num(self.numbers), shifts])
        seed = int(rng.integers(2**31))
        centres, _ = kmeans_plusplus(points, count, sample_weight=self.weights, random_state=seed)
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        # A trace of every row in every component keeps a lone centre from collapsing at once.
        memberships = (nearest[:, None] == np.arange(count)) + 1 / len(points)
        width = self.numbers.shape[1]
        vague = Ellipsoid(np.zeros(width), np.eye(width), None)
        return self._maximise(memberships / (1 + count / len(points)), (vague,) * count)

    def _split(self, mixture: Components, place: int) -> Components:
        """One more component, by halving one across its longest axis."""
        gaussian = mixture.gaussians[place]
        axis = np.linalg.eigh(gaussian.scale)[1][:, -1:]
        beyond = (np.nan_to_num(self.numbers - gaussian.mean) @ axis).sum(axis=1) > 0
        memberships = normalised(mixture.log_joint(self.numbers, self.levels))[1]
        half = memberships[:, place] * beyond
        memberships[:, place] -= half
        return self._maximise(np.c_[memberships, half], (*mixture.gaussians, gaussian))

    def _improve(self, mixture: Components, steps: int) -> Components:
        before = -np.inf
        for _ in range(steps):
            densities, memberships = normalised(mixture.log_joint(self.numbers, self.levels))
            fit = float(np.average(densities, weights=self.weights))
            if fit - before < _TOLERANCE:
                break
            mixture, before = self._maximise(memberships, mixture.gaussians), fit
        return mixture

    def _maximise(self, memberships: Floats, old: tuple[Ellipsoid, ...]) -> Components:
        weights = np.maximum(memberships.T, 1e-200) * self.weights
        totals = weights.sum(axis=1)
        gappy = np.isnan(self.numbers).any()
        means, scatters = [], []
        for gaussian, weight in zip(old, weights / totals[:, None], strict=True):
            rows, hidden = gaussian.complete(self.numbers, weight) if gappy else (self.numbers, 0)
            means.append(weight @ rows)
            centred = rows - means[-1]
            scatters.append((centred.T * weight) @ centred + hidden)
        shares = totals / totals.sum()
        covariances = self._constrained(np.array(scatters), shares, totals)
        tallies = np.array([self.parts.tally(self.levels, weight) for weight in weights])
        gaussians = tuple(Ellipsoid(*each, None) for each in zip(means, covariances, strict=True))
        return Components(shares, gaussians, self.parts.shares(tallies))

    def _constrained(self, covariances: Floats, shares: Floats, totals: Floats) -> Floats:
        """The most likely covariances of the right kind that are nowhere thinner than allowed."""
        width = self.numbers.shape[1]
        pooled = np.tensordot(shares, covariances, 1)
        if self.covariance == "shared":
            covariances = np.array([pooled] * len(shares))
        else:
            # A handful of rows always lies near some plane, which would make their density soar.
            needed = 2 * width + 2 if self.covariance == "full" else 4
            borrowed = np.clip(1 - totals / needed, 0, 1)[:, None, None]
            covariances = covariances + borrowed * (np.diag(pooled.diagonal()) - covariances)
        if self.covariance == "diagonal":
            covariances = covariances * np.eye(width)
        floor = np.sqrt(np.outer(self.parts.least_variance, self.parts.least_variance))
        spreads, axes = np.linalg.eigh(covariances / floor)
        lift = (axes * np.maximum(1 - spreads, 0)[:, None, :]) @ axes.mT
        return covariances + lift * floor
