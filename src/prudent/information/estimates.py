"""Information measures estimated from columns of samples, of any kinds."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, gammaln, xlogy

from prudent.errors import PrudentError
from prudent.information import neighbours
from prudent.information.exact import Unit, kl_divergence, nats_in
from prudent.information.joint import exact_conditional_entropy, exact_information
from prudent.information.samples import (
    Sample,
    as_column,
    as_columns,
    entropy_of_counts,
    joint_codes,
)
from prudent.numerics.arrays import Ints


def mutual_information(
    x: Any, y: Any = None, *, given: Any = None, between: Any = None, unit: Unit = "nats"
) -> float:
    """Mutual information I[X, Y]: the KL divergence of the joint from the marginals' product.

    The estimate from samples uses only ranks and classes, so units and increasing transforms do not
    change it. It lies between 0 and the entropy of either column's distinct values, and what chance
    alone would give is taken off, so that an identifier scores 0. The same input always gives the
    same result.

    Parameters
    ----------
    x, y : columns of shape (rows,)
        Numbers, categories, booleans or dates, paired by position. A gap counts as a value of its
        own. Or give only `x`, for the exact value: a `JointTable`, a `MultivariateNormal`, or an
        array of joint probabilities, whose variables are named by their axes.
    given : optional
        For the conditional mutual information I[X, Y | Z]: a column of samples or a table of them,
        or the names of some variables of a joint distribution.
    between : pair, optional
        Two variables of a joint distribution, or two lists of them. By default, the two that are
        not given.
    unit : {"nats", "bits"}
    """
    if y is None:
        return exact_information(x, between, given) / nats_in(unit)
    if between is not None:
        raise PrudentError("between names variables of a joint distribution. Give it without y.")
    if given is None:
        return _information(*_paired(x, y)) / nats_in(unit)
    first, second = _paired(x, y)
    conditions = [Sample.of(column) for column in as_columns(given, "given")]
    if not conditions or len(conditions[0].codes) != len(first.codes):
        raise PrudentError(
            f"given needs a column with a value for each of the {len(first.codes)} rows."
        )
    return _conditional_information(first, second, conditions) / nats_in(unit)


def conditional_entropy(x: Any, y: Any = None, *, unit: Unit = "nats") -> float:
    """Conditional entropy H[Y | X], of the second variable given the first.

    The arguments are as for `mutual_information`; in a table, X is the rows.
    """
    if y is None:
        return exact_conditional_entropy(x) / nats_in(unit)
    first, second = _paired(x, y)
    return (_entropy(second) - _information(first, second)) / nats_in(unit)


def estimate_entropy(x: Any, y: Any = None, *, unit: Unit = "nats") -> float:
    """The entropy of a column of samples, or the joint entropy of two.

    It is discrete for categories and for numbers that repeat at most 20 values. For other numbers
    it is differential, and so gains log(c) when they are multiplied by c.
    """
    if y is None:
        return _entropy(Sample.of(as_column(x, "x"))) / nats_in(unit)
    first, second = _paired(x, y)
    return (_entropy(first) + _entropy(second) - _information(first, second)) / nats_in(unit)


def estimate_kl_divergence(x: Any, y: Any, *, unit: Unit = "nats") -> float:
    """KL(p ‖ q) from a sample `x` of p and a sample `y` of q, whose lengths may differ.

    It does not depend on units. It is always finite, and so too low where q has next to no samples.
    """
    first, second = as_column(x, "x"), as_column(y, "y")
    pooled, rows = Sample.of(pd.concat([first, second])), len(first)
    if pooled.discrete or rows < 2:
        # Half a row in every class keeps one that a sample happens to lack from being ruled out.
        p, q = (
            np.bincount(codes, minlength=len(pooled.values)) + 0.5
            for codes in np.split(pooled.codes, [rows])
        )
        return kl_divergence(p / p.sum(), q / q.sum(), unit=unit)
    return max(neighbours.divergence(*np.split(pooled.uniform(1), [rows])), 0.0) / nats_in(unit)


def _paired(x: Any, y: Any) -> tuple[Sample, Sample]:
    first, second = as_column(x, "x"), as_column(y, "y")
    if len(first) != len(second):
        raise PrudentError(f"x has {len(first)} rows and y has {len(second)}. They must pair up.")
    return Sample.of(first), Sample.of(second)


def _information(x: Sample, y: Sample) -> float:
    ceiling = min(x.discrete_entropy(), y.discrete_entropy())
    if ceiling == 0:
        return 0.0
    if x.discrete and y.discrete:
        estimate = _adjusted_information(x, y, ceiling)
    elif x.discrete or y.discrete:
        classes, numbers = (x, y) if x.discrete else (y, x)
        estimate = neighbours.ross_information(classes.codes, numbers.uniform(1))
    else:
        estimate = neighbours.ksg_information(x.uniform(1), y.uniform(2))
    return float(np.clip(estimate, 0, ceiling))


def _conditional_information(x: Sample, y: Sample, given: list[Sample]) -> float:
    if not all(sample.discrete for sample in (x, y, *given)):
        estimate = neighbours.conditional_information(x, y, given)
    else:
        strata, estimate = joint_codes(given, len(x.codes)), 0.0
        for rows in pd.Series(strata).groupby(strata).indices.values():
            first, second = x[rows], y[rows]
            ceiling = min(first.discrete_entropy(), second.discrete_entropy())
            # A stratum may come out below 0, or chance in many small ones would add up.
            if ceiling:
                estimate += _adjusted_information(first, second, ceiling) * len(rows)
        estimate /= len(strata)
    return float(np.clip(estimate, 0, min(x.discrete_entropy(), y.discrete_entropy())))


def _adjusted_information(x: Sample, y: Sample, ceiling: float) -> float:
    """Adjusted mutual information, scaled so that a perfect match gives the ceiling."""
    cells = np.unique(x.codes * len(y.values) + y.codes, return_counts=True)[1]
    margins = x.discrete_entropy() + y.discrete_entropy()
    observed = margins - entropy_of_counts(cells)
    chance = margins - _shuffled_entropy(x.counts(), y.counts())
    if ceiling - chance < 1e-7:
        return 0.0
    return ceiling * (observed - chance) / (ceiling - chance)


def _shuffled_entropy(first: Ints, second: Ints) -> float:
    """The mean joint entropy of the counts over all shuffles of one column.

    Each cell is then hypergeometric. Classes of equal size are summed together, and counts far
    from a cell's mean are skipped, so the cost grows only with the square root of the rows.
    """
    rows, total = first.sum(), 0.0
    sizes, repeats = np.unique(second, return_counts=True)
    for size, repeat in zip(*np.unique(first, return_counts=True), strict=True):
        mean = size * sizes / rows
        reach = int(8 * np.sqrt(mean.max())) + 12
        cell = np.round(mean) + np.arange(-reach, reach + 1)[:, None]
        corners = np.stack([cell, size - cell, sizes - cell, rows - size - sizes + cell])
        log_chance = -gammaln(np.maximum(corners, -1) + 1).sum(axis=0)
        chance = np.exp(log_chance - log_chance.max(axis=0))
        terms = (chance * entr(np.maximum(cell, 0) / rows)).sum(axis=0) / chance.sum(axis=0)
        total += repeat * (terms @ repeats)
    return total


def _entropy(sample: Sample) -> float:
    from scipy.stats import differential_entropy

    known = np.isfinite(sample.values)
    if sample.discrete or known.sum() < 5:
        return sample.discrete_entropy()
    values, counts = sample.values[known], sample.counts()[known]
    # Tied values were rounded, so they are spread evenly between their neighbours.
    steps = np.diff(values)
    width = np.minimum(np.r_[np.inf, steps], np.r_[steps, np.inf])
    place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    spread = ((place + 0.5) / np.repeat(counts, counts) - 0.5) * np.repeat(width, counts)
    points = np.repeat(values - values[len(values) // 2], counts) + spread
    window = max(1, round(len(points) ** (1 / 3)))
    density = differential_entropy(points, window_length=window, method="ebrahimi")
    share, atoms = counts.sum() / len(sample.codes), sample.counts()[~known] / len(sample.codes)
    return float(share * density - xlogy(share, share) + entr(atoms).sum())
