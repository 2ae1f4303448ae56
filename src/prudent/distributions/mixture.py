"""Weighted mixtures of distributions."""

import copy
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions.base import Distribution, generator_for, ignore_float_errors, weighted
from prudent.distributions.checks import check_kind, common_length, shares
from prudent.distributions.frozen import as_distribution
from prudent.distributions.location_scale import Normal
from prudent.distributions.point_mass import PointMass
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.numerics.search import first_float


class Mixture(Distribution):
    """A finite mixture: the outcome comes from one component, chosen with these weights.

    Parameters
    ----------
    weights : array of shape (components,) or (rows, components)
        Each row adds up to 1.
    components : sequence of Distribution
        Distributions of numbers, of any kinds, each with one row or with all of them.
    """

    _per_row = ("weights",)

    def __init__(self, weights: ArrayLike, components: Sequence[Distribution]) -> None:
        check_kind("components", components, Iterable | Distribution, "a list of distributions")
        components = [as_distribution(part) for part in components]
        table = np.atleast_2d(shares(weights, "weights"))
        if table.shape[1:] != (len(components),):
            raise PrudentError(
                f"weights has shape {table.shape} for {len(components)} components. "
                "Give one column for each component."
            )
        lengths = {f"component {place}": len(part) for place, part in enumerate(components)}
        rows = common_length({"weights": len(table), **lengths})
        self.weights: Floats = np.broadcast_to(table, (rows, len(components)))
        self.components = tuple(
            part if len(part) == rows else part[np.zeros(rows, dtype=np.intp)]
            for part in components
        )

    def mean(self) -> Floats:
        return self._average(part.mean() for part in self.components)

    @ignore_float_errors
    def var(self) -> Floats:
        means = [part.mean() for part in self.components]
        centre = self._average(means)
        within = self._average(part.var() for part in self.components)
        between = self._average((mean - centre) ** 2 for mean in means)
        return np.where(np.isinf(within), np.inf, within + between)

    def sample(self, n: int = 1, rng: np.random.Generator | int | None = None) -> Floats:
        generator = generator_for(n, rng)
        levels = generator.uniform(size=(n, len(self), 1))
        chosen = (levels >= self.weights.cumsum(axis=1)[:, :-1]).sum(axis=-1)
        draws = np.empty((n, len(self)))
        for place, part in enumerate(self.components):
            np.copyto(draws, part.sample(n, generator), where=chosen == place)
        return draws

    def _average(self, values: Iterable[Floats]) -> Floats:
        return sum(map(weighted, self.weights.T, values), np.zeros(len(self)))

    def _log_average(self, logs: Iterable[Floats]) -> Floats:
        return np.logaddexp.reduce(list(map(np.add, np.log(self.weights.T), logs)))

    def _cdf(self, y: Floats) -> Floats:
        return np.minimum(self._average(part._cdf(y) for part in self.components), 1)

    def _sf(self, y: Floats) -> Floats:
        return np.minimum(self._average(part._sf(y) for part in self.components), 1)

    def _log_cdf(self, y: Floats) -> Floats:
        return self._log_average(part._log_cdf(y) for part in self.components)

    def _log_sf(self, y: Floats) -> Floats:
        return self._log_average(part._log_sf(y) for part in self.components)

    def _log_mass(self, y: Floats) -> Floats:
        return self._log_average(part._log_mass(y) for part in self.components)

    def _log_density(self, y: Floats) -> Floats:
        return self._log_average(part._log_density(y) for part in self.components)

    def _expect(self, function: Callable[[Floats], Floats]) -> Floats:
        return self._average(part._expect(function) for part in self.components)

    def _partial_mean(self, threshold: Floats) -> Floats:
        return self._average(part._partial_mean(threshold) for part in self.components)

    def _ppf(self, level: Floats) -> Floats:
        others = [
            (weight, part)
            for weight, part in zip(self.weights.T, self.components, strict=True)
            if not isinstance(part, PointMass)
        ]
        if len(others) == 1 and ((level > 0) & (level < 1)).all():
            return self._ppf_around_atoms(level, *others[0])
        # The mixture's quantile lies between those of the components that have any weight.
        each = np.stack([part._ppf(level) for part in self.components], axis=-1)
        low = each.min(axis=-1, where=self.weights > 0, initial=np.inf)
        high = each.max(axis=-1, where=self.weights > 0, initial=-np.inf)
        low, high = np.where(level == 1, high, low), np.where(level == 0, low, high)
        return first_float(lambda y: self._cdf(y) >= level, low, high)

    def _ppf_around_atoms(self, level: Floats, weight: Floats, rest: Distribution) -> Floats:
        """With one component that is not a point, there is no need to search.

        Set aside the atoms that end below the level. The answer is then the quantile of the rest,
        unless the next atom comes first.
        """
        passed, floor, ceiling = np.zeros(1), np.full(1, -np.inf), np.full(1, np.inf)
        for share, part in zip(self.weights.T, self.components, strict=True):
            if isinstance(part, PointMass):
                below = self._cdf(part.value) < level
                passed = passed + share * below
                floor = np.where(below, np.maximum(floor, part.value), floor)
                ceiling = np.where(below, ceiling, np.minimum(ceiling, part.value))
        left = (level - passed) / weight
        inner = rest._ppf(np.clip(np.nan_to_num(left), 0, 1 - 2.0**-53))
        # Where the rest cannot reach the level, only the next atom can.
        inner = np.where(~(left <= 1) & (ceiling < np.inf), np.inf, inner)
        return np.clip(
            np.where(weight > 0, inner, np.where(ceiling < np.inf, ceiling, floor)), floor, ceiling
        )

    def _half_mean_difference(self) -> Floats:
        pairs = list(zip(self.weights.T, self.components, strict=True))
        total = sum(
            (weighted(w**2, part._half_mean_difference()) for w, part in pairs), np.zeros(len(self))
        )
        for (weight, part), (other_weight, other) in combinations(pairs, 2):
            total += weighted(weight * other_weight, _mean_distance(part, other))
        return total

    def _mode_candidates(self) -> Floats:
        return np.vstack([part._mode_candidates() for part in self.components])

    def _select(self, rows: Any) -> None:
        super()._select(rows)
        self.components = tuple(part[rows] for part in self.components)

    def _concatenated(self, parts: Sequence[Self], join: Callable[[Any], Any]) -> Self | None:
        if len({tuple(map(type, part.components)) for part in parts}) > 1:
            return None
        whole = copy.copy(self)
        whole.weights = np.concatenate([part.weights for part in parts])
        whole.components = tuple(map(join, zip(*(part.components for part in parts), strict=True)))
        return whole

    def _kind(self) -> str:
        return f"Mixture({', '.join(part._kind() for part in self.components)})"


def _mean_distance(one: Distribution, other: Distribution) -> Floats:
    """E|X − Y| for independent draws from the two."""
    if isinstance(one, Normal) and isinstance(other, Normal):
        return Normal(one.loc, np.hypot(one.scale, other.scale))._expected_distance(other.loc)
    if isinstance(other, PointMass):
        return one._expected_distance(other.value)
    mean = other.mean()
    return one._expect(lambda y: 2 * other._partial_mean(y) + (y - mean))
