"""Expectation-maximisation (EM) for a mixture of Gaussian and categorical components."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np

from prudent.models.ellipsoids import Ellipsoid
from prudent.models.unsupervised.base import MixedColumns
from prudent.numerics.arrays import Floats, Ints, Shape, random_rows

Covariance: TypeAlias = Literal["full", "shared", "diagonal"]

_TOLERANCE = 1e-4  # EM stops once a step gains fewer nats a row
_SHORT_RUN_STEPS, _SHORT_RUN_ROWS = 20, 1000  # enough to rank the initialisations
_EMBEDDING_WIDTH = 8  # random vectors this long keep any two levels about 1 apart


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

    def conditional(self, numbers: Floats, levels: Ints) -> tuple[Floats, Floats]:
        """Given the rest of each row: its gaps' means and level probabilities, and variances."""
        memberships = e_step(self.log_joint(numbers, levels))[1]
        mean, square = np.zeros_like(numbers), np.zeros_like(numbers)
        for gaussian, share in zip(self.gaussians, memberships.T[..., None], strict=True):
            own, variance = gaussian.conditional(numbers)
            mean, square = mean + share * own, square + share * (variance + own**2)
        return np.hstack([mean, memberships @ self.level_shares]), np.maximum(square - mean**2, 0)

    def largest_first(self) -> Self:
        order = np.argsort(-self.shares, kind="stable")
        gaussians = tuple(self.gaussians[index] for index in order)
        return type(self)(self.shares[order], gaussians, self.level_shares[order])


def e_step(log_joint: Floats) -> tuple[Floats, Floats]:
    """Each row's log density (rows,) and responsibilities (rows, components)."""
    top = log_joint.max(axis=1)
    memberships = np.exp(log_joint - top[:, None])
    total = memberships.sum(axis=1)
    return top + np.log(total), memberships / total[:, None]


@dataclass(frozen=True)
class MixtureEM:
    """EM on weighted rows, for one kind of covariance."""

    numbers: Floats
    levels: Ints
    weights: Floats
    parts: MixedColumns
    covariance: Covariance

    def __getitem__(self, rows: Ints) -> Self:
        return replace(
            self, numbers=self.numbers[rows], levels=self.levels[rows], weights=self.weights[rows]
        )

    def fit(
        self,
        count: int,
        starts: int,
        max_steps: int,
        rng: np.random.Generator,
        smaller: Components | None = None,
    ) -> Components:
        """Short runs of EM from each start on a sample, then a full run from the best (emEM).

        Further starts split the largest components of a `smaller` mixture.
        """
        size = _SHORT_RUN_ROWS + 5 * count * self.numbers.shape[1]
        sample = self[random_rows(len(self.weights), size, rng)]
        initial = [sample._initialise(count, rng) for _ in range(starts if count > 1 else 1)]
        if smaller:
            initial += [sample._split(smaller, place) for place in range(min(count - 1, 2))]
        runs = [sample._iterate(one, min(_SHORT_RUN_STEPS, max_steps)) for one in initial]
        return self._iterate(max(runs, key=self.log_likelihood), max_steps).largest_first()

    def log_likelihood(self, mixture: Components) -> float:
        return float(self.weights @ e_step(mixture.log_joint(self.numbers, self.levels))[0])

    def bic(self, mixture: Components) -> float:
        """−2 log likelihood + parameters × log rows, for standardised numbers."""
        count, width = len(mixture.shares), self.numbers.shape[1]
        matrix = width * (width + 1) // 2
        variances = {"full": count * matrix, "shared": matrix, "diagonal": count * width}
        each = 1 + width + (self.parts.level_counts - 2).sum()
        parameters = count * each - 1 + variances[self.covariance]
        return float(parameters * np.log(self.weights.sum()) - 2 * self.log_likelihood(mixture))

    def _initialise(self, count: int, rng: np.random.Generator) -> Components:
        from sklearn.cluster import kmeans_plusplus

        # A random embedding of the levels, so that thousands of them need no wide matrix.
        embedding = rng.normal(size=(self.parts.level_counts.sum() + 1, _EMBEDDING_WIDTH)) / 4
        points = np.hstack([np.nan_to_num(self.numbers), embedding[self.levels].sum(axis=1)])
        seed = int(rng.integers(2**31))
        centres, _ = kmeans_plusplus(points, count, sample_weight=self.weights, random_state=seed)
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        # A little weight from every row keeps a one-row component from collapsing at once.
        memberships = (nearest[:, None] == np.arange(count)) + 1 / len(points)
        width = self.numbers.shape[1]
        standard = Ellipsoid(np.zeros(width), np.eye(width), None)
        return self._m_step(memberships / (1 + count / len(points)), (standard,) * count)

    def _split(self, mixture: Components, place: int) -> Components:
        """One more component, by halving one across its longest axis."""
        gaussian = mixture.gaussians[place]
        axis = np.linalg.eigh(gaussian.scale)[1][:, -1:]
        beyond = (np.nan_to_num(self.numbers - gaussian.mean) @ axis).sum(axis=1) > 0
        memberships = e_step(mixture.log_joint(self.numbers, self.levels))[1]
        half = memberships[:, place] * beyond
        memberships[:, place] -= half
        return self._m_step(np.c_[memberships, half], (*mixture.gaussians, gaussian))

    def _iterate(self, mixture: Components, steps: int) -> Components:
        before = -np.inf
        for _ in range(steps):
            densities, memberships = e_step(mixture.log_joint(self.numbers, self.levels))
            fit = float(np.average(densities, weights=self.weights))
            if fit - before < _TOLERANCE:
                break
            mixture, before = self._m_step(memberships, mixture.gaussians), fit
        return mixture

    def _m_step(self, memberships: Floats, old: tuple[Ellipsoid, ...]) -> Components:
        weights = np.maximum(memberships.T, 1e-200) * self.weights
        totals = weights.sum(axis=1)
        missing = np.isnan(self.numbers).any()
        means, scatters = [], []
        for gaussian, weight in zip(old, weights / totals[:, None], strict=True):
            rows, extra = gaussian.complete(self.numbers, weight) if missing else (self.numbers, 0)
            means.append(weight @ rows)
            centred = rows - means[-1]
            scatters.append((centred.T * weight) @ centred + extra)
        shares = totals / totals.sum()
        covariances = self._constrained(np.array(scatters), shares, totals)
        counts = np.array([self.parts.level_weights(self.levels, weight) for weight in weights])
        gaussians = tuple(Ellipsoid(*each, None) for each in zip(means, covariances, strict=True))
        return Components(shares, gaussians, self.parts.shares(counts))

    def _constrained(self, covariances: Floats, shares: Floats, totals: Floats) -> Floats:
        """Maximum-likelihood covariances of the chosen kind, with a floor on the eigenvalues."""
        width = self.numbers.shape[1]
        pooled = np.tensordot(shares, covariances, 1)
        if self.covariance == "shared":
            covariances = np.array([pooled] * len(shares))
        else:
            # A few rows give a near-singular covariance, so it is shrunk to the pooled diagonal.
            needed = 2 * width + 2 if self.covariance == "full" else 4
            shrinkage = np.clip(1 - totals / needed, 0, 1)[:, None, None]
            covariances = covariances + shrinkage * (np.diag(pooled.diagonal()) - covariances)
        if self.covariance == "diagonal":
            covariances = covariances * np.eye(width)
        floor = np.sqrt(np.outer(self.parts.min_variance, self.parts.min_variance))
        variances, axes = np.linalg.eigh(covariances / floor)
        shortfall = (axes * np.maximum(1 - variances, 0)[:, None, :]) @ axes.mT
        return covariances + shortfall * floor
