"""Draws of the sum of independent rows, for each of some groups."""

import numpy as np
from scipy.sparse import csr_array

from prudent.distributions import Distribution, NegativeBinomial
from prudent.numerics.arrays import Floats, Ints, row_blocks
from prudent.numerics.levels import LEVELS, SHARES

DRAWS = 4000
# A sum of this many rows, with no more skewness than this, is close to a translated gamma.
_MANY_ROWS, _MAX_SKEWNESS = 30, 0.5


def independent_sums(
    belief: Distribution, groups: Ints, count: int, rng: np.random.Generator, cases: Ints
) -> Floats:
    """Shape (count, DRAWS). `groups` has each row's, from 0, and a row stands for its `cases`."""
    large = np.flatnonzero(np.bincount(groups, cases)[groups] >= _MANY_ROWS)
    moments = _central_moments(belief[large]) * cases[large]
    mean, variance, third = (np.bincount(groups[large], moment, count) for moment in moments)
    skewness = third / np.maximum(variance, 1e-100) ** 1.5
    smooth = (variance > 0) & (np.abs(skewness) <= _MAX_SKEWNESS)
    shape = 4 / np.maximum(skewness[smooth, None] ** 2, 1e-6)
    standard = (rng.gamma(shape, size=(len(shape), DRAWS)) - shape) / np.sqrt(shape)
    sums = np.zeros((count, DRAWS))
    spread = np.copysign(np.sqrt(variance), skewness)
    sums[smooth] = mean[smooth, None] + spread[smooth, None] * standard
    for row in np.flatnonzero(~smooth[groups] & (cases > _MANY_ROWS)):
        sums[groups[row]] += _sum_of_copies(belief[[row]], cases[row], rng)
    rest = np.repeat(np.arange(len(cases)), cases * (~smooth[groups] & (cases <= _MANY_ROWS)))
    for block in row_blocks(len(rest), DRAWS) if len(rest) else ():
        sums += by_group(_draws(belief[rest[block]], rng), groups[rest[block]], count)
    return sums


def by_group(draws: Floats, groups: Ints, count: int) -> Floats:
    """Draws (any, rows), added up within each group: (count, any)."""
    places = groups, np.arange(len(groups))
    return csr_array((np.ones(len(groups)), places), (count, len(groups))) @ draws.T


def _central_moments(belief: Distribution) -> Floats:
    def block(rows: Distribution) -> Floats:
        mean = rows.mean()
        third = (rows.quantiles(LEVELS) - mean[:, None]) ** 3 @ SHARES
        return np.array([mean, rows.var(), third])

    blocks = row_blocks(len(belief), len(LEVELS)) if len(belief) else []
    return np.hstack([np.empty((3, 0)), *(block(belief[rows]) for rows in blocks)])


def _sum_of_copies(row: Distribution, cases: int, rng: np.random.Generator) -> Floats:
    """Shape (DRAWS,), from how many cases fall between its quantiles, each at that bin's mean."""
    edges = np.unique(row.quantiles(LEVELS))[:, None]
    above = row.sf(edges)
    shares = np.maximum(-np.diff(np.r_[1, above[:, 0], 0]), 0)
    parts = -np.diff(np.r_[row.mean(), (row.partial_mean(edges) + edges * above)[:, 0], 0])
    means = np.divide(parts, shares, out=np.zeros(len(parts)), where=shares > 0)
    return rng.multinomial(cases, shares / shares.sum(), DRAWS) @ means


def _draws(belief: Distribution, rng: np.random.Generator) -> Floats:
    """Shape (DRAWS, rows): a Latin hypercube, unless the quantile function is slow."""
    size = DRAWS, len(belief)
    if isinstance(belief, NegativeBinomial):
        rates = rng.gamma(belief.dispersion, belief.rate / belief.dispersion, size)
        return rng.poisson(rates).astype(float)
    # The strata that lie on the least value, such as a claim of 0, need no quantiles.
    least = belief.ppf(0)
    flat = min(int(DRAWS * belief.mass(least).min()), DRAWS - 1)
    within = rng.uniform(1e-9, 1 - 1e-9, (DRAWS - flat, len(belief)))
    draws = np.repeat(least[:, None], DRAWS, axis=1)
    draws[:, flat:] = belief.ppf((np.arange(flat, DRAWS)[:, None] + within) / DRAWS).T
    return rng.permuted(draws, axis=1, out=draws).T
