"""Partial dependence of the whole predictive distribution on chosen columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prudent.distributions import Categorical, Distribution
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.probes import check_fitted
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.search import first_float
from prudent.numerics.settings import check_seed, check_share, check_whole
from prudent.tables import Schema
from prudent.tables.frames import find_column
from prudent.validation.estimates import row_weights

_POINTS = 20
# Rounding must not make a cumulative probability miss a level that it equals.
_TOLERANCE = 1e-12


def partial_dependence(
    model: object,
    X: Table,
    column: str,
    values: ArrayLike | None = None,
    *,
    quantiles: Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95),
    sample_weight: ArrayLike | None = None,
    max_rows: int = 500,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Partial dependence: the outcome's distribution over all rows, as one column is varied.

    It shows what the model does, not what would happen in the world: where columns move together,
    some of the rows formed this way could never occur.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
    column : str
    values : array of shape (values,), optional
        By default up to 20: the commonest categories, or values spread over the middle 98%.
    quantiles : sequence of float
        For a numeric outcome, the levels to give.
    sample_weight : array of shape (rows,), optional
    max_rows : int
        A longer table is sampled down to this, with `seed`.

    Returns
    -------
    DataFrame
        One row per value. For classes, `p_<label>`. For numbers, the `mean`, `std` and `q_<level>`
        of the mixture of all the rows' distributions, which is wider than any average of them.
        Where actions change the outcome, each name ends in `_<action>`.
    """
    check_fitted(model)
    check_whole("max_rows", max_rows, 1)
    check_seed("seed", seed)
    quantiles = np.ravel(quantiles).tolist()
    for level in quantiles:
        check_share("Each of quantiles", level)
    frame = as_predictor(model).frame(X)
    column = find_column(str(column), frame.columns)
    weights = row_weights(sample_weight, len(frame))
    grid = _grid(frame[[column]][weights > 0]) if values is None else pd.Series(values)
    if not len(grid):
        raise PrudentError(f"Nothing to try: give values for {column!r}.")
    rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(weights))[:max_rows])
    shares = weights[rows] / weights[rows].sum()
    varied = frame.iloc[np.tile(rows, len(grid))].reset_index(drop=True)
    varied[column] = grid.array.repeat(len(rows))
    figures: dict[str, Floats] = {}
    for action, belief in as_predictor(model).prediction(varied).marginals.items():
        ending = "" if action is None else f"_{action}"
        figures |= {f"{k}{ending}": v for k, v in _summaries(belief, shares, quantiles).items()}
    return pd.DataFrame(figures, pd.Index(grid, name=column))


def _grid(frame: pd.DataFrame) -> pd.Series:
    """Values that occur in the one column, so that whole numbers and dates stay what they are."""
    schema = Schema.learn(frame)
    known = schema.conform(frame).iloc[:, 0].reset_index(drop=True).dropna()
    if schema.columns[0].kind in ("number", "date"):
        known = known.sort_values()
        if known.nunique() > _POINTS:
            known = known.iloc[(np.linspace(0.01, 0.99, _POINTS) * len(known)).astype(int)]
    else:
        known = known[known.isin(known.value_counts().index[:_POINTS])].sort_values()
    return frame.iloc[known.drop_duplicates().index, 0]


def _summaries(belief: Distribution, shares: Floats, levels: Sequence[float]) -> dict[str, Floats]:
    """Summaries of the mixture of each run of len(shares) rows."""

    def by_run(values: Floats) -> Floats:
        return values.reshape(-1, len(shares))

    if isinstance(belief, Categorical):
        columns = zip(belief.labels, belief.probabilities.T, strict=True)
        return {f"p_{label}": by_run(values) @ shares for label, values in columns}
    means = by_run(belief.mean())
    mean = means @ shares
    variance = (by_run(belief.var()) + (means - mean[:, None]) ** 2) @ shares
    quantiles = {f"q_{level:g}": _mixture_quantile(belief, shares, level) for level in levels}
    return {"mean": mean, "std": np.sqrt(variance), **quantiles}


def _mixture_quantile(belief: Distribution, shares: Floats, level: float) -> Floats:
    def reaches(points: Floats) -> Any:
        below = belief.cdf(points.repeat(len(shares))).reshape(-1, len(shares))
        return below @ shares >= level - _TOLERANCE

    # A mixture's quantile lies between the least and the greatest of its parts' quantiles.
    parts = belief.ppf(level).reshape(-1, len(shares))
    return first_float(reaches, parts.min(axis=1), parts.max(axis=1))
