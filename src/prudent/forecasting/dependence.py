"""A Gaussian factor copula over series and steps, fitted to the backtests' errors by moments.

Each forecast's normal score is a sum of independent shocks: the series' own, one that all series
share, and one for each group of series, such as a shop. Each shock runs over the steps in a few
patterns. Their variances come from a non-negative regression of the products of pairs of scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import special

from prudent.numerics.arrays import Floats, Ints, Labels, Shape
from prudent.numerics.levels import LEVELS

_PATTERNS = 4
_FADING = 0.7  # The correlation of successive steps in a shock that fades.
_PRIOR = ((0.6, 0.1, 0.1, 0.1), (0.04, 0.02, 0.02, 0.02))
_PRIOR_WINDOWS = 4.0  # The prior's strength, in windows that do not overlap.


@dataclass(frozen=True)
class Dependence:
    """The share of a score's variance that each shock has; by default, the prior's.

    Attributes
    ----------
    groupings : the columns whose groups of series share a shock
    shares : a row for the series itself, one for all series, and one for each grouping; a column
        for each of `_patterns`
    """

    groupings: tuple[str, ...] = ()
    shares: Annotated[Floats, Shape("shocks", _PATTERNS)] = field(
        default_factory=lambda: np.array(_PRIOR)
    )

    def __post_init__(self) -> None:
        if len(self.shares) != 2 + len(self.groupings) or not (self.shares >= 0).all():
            raise ValueError("each shock needs a share of the variance")

    @classmethod
    def learn(
        cls,
        scores: Floats,
        sizes: Floats,
        series: Ints,
        origins: Ints,
        attributes: Mapping[str, Labels],
    ) -> Self:
        """`scores` are (windows, steps), NaN where unknown. `sizes` are the errors' usual sizes.

        `attributes` are the columns that group the series. Large series count for more, as they
        do in a sum.
        """
        from scipy.optimize import nnls

        seen, steps = ~np.isnan(scores), scores.shape[1]
        if not seen.any():
            return cls()
        groupings = tuple(attributes)
        cells = [_within(origins, groups) for groups in _groups(groupings, attributes, series)]
        weights = np.sqrt(np.minimum(sizes, np.quantile(sizes, 0.99)) / sizes.mean())
        weighted = np.nan_to_num(scores) * weights[:, None]
        patterns, both_seen = _patterns(steps), seen.T @ (seen / len(seen))
        sums = [pd.DataFrame(weighted).groupby(each).sum().to_numpy() for each in cells]
        products = np.array([np.tensordot(patterns, each.T @ each) for each in sums])
        pairs = np.array(
            [[np.sum(np.bincount(_within(a, b), weights) ** 2) for a in cells] for b in cells]
        )
        overlaps = np.einsum("ast,bst,st->ab", patterns, patterns, both_seen)
        gram = np.kron(pairs, overlaps)
        # Shocks that the windows cannot tell apart, as with one step or one series, share alike.
        root = np.linalg.cholesky(gram + 1e-6 * np.diag(np.diag(gram))).T
        found = nnls(root, np.linalg.solve(root.T, products.ravel()), maxiter=10_000)[0]
        shares = found.reshape(-1, _PATTERNS) / max(found.sum(), 1e-300)
        windows = len(np.unique(np.column_stack([series, origins // steps]), axis=0))
        shares *= windows
        shares[:2] += _PRIOR_WINDOWS * np.array(_PRIOR)
        return cls(groupings, shares / shares.sum())

    def copula(self, series: Ints, steps: Ints, attributes: Mapping[str, Labels]) -> "FactorCopula":
        """For rows of these series, so many steps ahead."""
        groups = _groups(self.groupings, attributes, series)
        return FactorCopula(self.shares, groups, steps - 1)


@dataclass(frozen=True)
class FactorCopula:
    """`groups` holds, for each shock, each row's group; `steps` count from 0."""

    shares: Floats
    groups: list[Ints]
    steps: Ints

    def levels(self, draws: int, rng: np.random.Generator) -> Floats:
        scores, length = np.zeros((draws, len(self.steps))), int(self.steps.max(initial=0)) + 1
        for shares, groups in zip(self.shares, self.groups, strict=True):
            if not shares.any():
                continue
            covariance = np.tensordot(shares, _patterns(length), 1)
            root = np.linalg.cholesky(covariance + 1e-9 * shares.sum() * np.eye(length))
            shocks = rng.standard_normal((draws * (groups.max(initial=0) + 1), length)) @ root.T
            scores += shocks.reshape(draws, -1)[:, groups * length + self.steps]
        return np.clip(special.ndtr(scores, out=scores), 1e-12, 1 - 1e-12, out=scores)


def normal_scores(quantiles: Floats, y: Floats, whole: bool, rng: np.random.Generator) -> Floats:
    """Where each outcome fell among its quantiles, at random within a tie or a whole number."""
    if whole:
        y = y + rng.uniform(-0.5, 0.5, len(y))
    edges = np.r_[LEVELS[0] / 2, LEVELS, (1 + LEVELS[-1]) / 2]
    low = edges[(quantiles < y[:, None]).sum(axis=1)]
    high = edges[(quantiles <= y[:, None]).sum(axis=1) + 1]
    scores = special.ndtri(np.clip(rng.uniform(low, high), 1e-3, 1 - 1e-3))
    return np.where(np.isnan(y), np.nan, scores)


def _patterns(steps: int) -> Floats:
    """Correlations over steps of a shock that passes, fades, stays, or grows as a random walk."""
    ahead = np.arange(1.0, steps + 1)
    walk = np.minimum.outer(ahead, ahead) / np.sqrt(np.outer(ahead, ahead))
    fading = _FADING ** np.abs(np.subtract.outer(ahead, ahead))
    return np.array([np.eye(steps), fading, np.ones((steps, steps)), walk])


def _groups(
    groupings: tuple[str, ...], attributes: Mapping[str, Labels], series: Ints
) -> list[Ints]:
    labels = [series, np.zeros(len(series)), *(attributes[name][series] for name in groupings)]
    return [pd.factorize(each, use_na_sentinel=False)[0] for each in labels]


def _within(first: Ints, second: Ints) -> Ints:
    """Numbers the distinct pairs."""
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]
