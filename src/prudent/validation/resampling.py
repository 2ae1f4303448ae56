"""The nonparametric bootstrap, of rows or of clusters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_seed, check_share, check_whole
from prudent.runtime.progress import progress
from prudent.tables.frames import as_frame
from prudent.validation.splits import block_codes


@dataclass(frozen=True)
class Bootstrap:
    """A statistic and its spread. `replicates` has one more axis, in front, than the rest."""

    value: Any
    standard_error: Any
    bias: Any
    lower: Any
    upper: Any
    replicates: Floats = field(repr=False)


def bootstrap(
    data: Table,
    statistic: Callable[[Any], ArrayLike],
    resamples: int = 2000,
    *,
    level: float = 0.95,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int | None = 0,
) -> Bootstrap:
    """The bootstrap standard error, bias and percentile interval of a statistic.

    Parameters
    ----------
    data : array or frame of shape (rows, ...)
    statistic : callable
        Takes a resample, as an array or a pandas object, and returns a number or an array, such as
        a model's coefficients.
    resamples : int
    level : float
        The coverage of the percentile interval.
    groups, time : array of shape (rows,), optional
        Resample whole groups, or whole periods, for rows that depend on each other.
    seed : int, optional
    """
    check_whole("resamples", resamples, 2)
    check_share("level", level)
    check_seed("seed", seed)
    if not callable(statistic):
        raise PrudentError(
            f"statistic takes a function, such as numpy.mean, not {statistic!r:.40}."
        )
    if hasattr(data, "columns"):
        data = as_frame(data)
    elif not isinstance(data, pd.Series):
        data = np.atleast_1d(data)
    if len(data) < 2:
        raise PrudentError(f"The bootstrap needs at least 2 rows, not {len(data)}.")
    blocks = block_codes(len(data), groups, time)
    rng, results = np.random.default_rng(seed), []
    with progress("Resampling", resamples) as advance:
        for _ in range(resamples):
            results.append(statistic(data.take(_resample(len(data), blocks, rng), axis=0)))
            advance(1)
    value, replicates = np.asarray(statistic(data), dtype=float), np.array(results, dtype=float)
    if not np.isfinite(replicates).all():
        raise PrudentError(
            "The statistic is not finite on some resamples. Drop missing values first, "
            "or use a statistic that skips them, such as numpy.nanmean."
        )
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    error, bias = replicates.std(axis=0, ddof=1), replicates.mean(axis=0) - value
    return Bootstrap(value[()], error, bias, lower, upper, replicates)


def _resample(rows: int, blocks: Ints | None, rng: np.random.Generator) -> Ints:
    if blocks is None:
        return rng.integers(rows, size=rows)
    count = blocks.max() + 1
    copies = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(rows), copies[blocks])
