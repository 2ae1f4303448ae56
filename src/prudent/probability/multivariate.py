"""The multivariate Gaussian distribution, over named columns."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from prudent.distributions import Normal
from prudent.distributions.checks import finite
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats, Table
from prudent.numerics.moments import Moments
from prudent.numerics.settings import check_seed, check_whole
from prudent.probability.likelihood import covariance_of
from prudent.probability.observations import column, per_row
from prudent.tables.column import as_numbers
from prudent.tables.frames import as_frame, find_column


class MultivariateNormal:
    """A multivariate Gaussian.

    Parameters
    ----------
    mean : array of shape (columns,)
    covariance : array of shape (columns, columns)
        Symmetric and positive definite.
    names : sequence of str, optional
        By default x0, x1 and so on.

    Attributes
    ----------
    mean : Series
    covariance : DataFrame
    """

    def __init__(
        self, mean: ArrayLike, covariance: ArrayLike, names: Sequence[str] | None = None
    ) -> None:
        centre, matrix = column(mean, "mean"), finite(covariance, "covariance")
        if not len(centre):
            raise PrudentError(
                "A Gaussian needs a column. Name at least one, or leave one unknown."
            )
        if not (names is None or isinstance(names, Iterable)):
            raise PrudentError(f"names must list the columns' names, not {names!r}.")
        self.names = [f"x{i}" for i in range(len(centre))] if names is None else list(names)
        if matrix.shape != (len(centre),) * 2 or len(set(self.names)) != len(centre):
            raise PrudentError(
                f"{len(centre)} means need as many distinct names and a square covariance, but "
                f"got {self.names} and shape {matrix.shape}."
            )
        self._root = _cholesky(matrix, self.names)
        self.mean = pd.Series(centre, self.names)
        self.covariance = pd.DataFrame(matrix, self.names, self.names)

    @classmethod
    def fit(
        cls, data: Table, sample_weight: ArrayLike | None = None, *, unbiased: bool = False
    ) -> "MultivariateNormal":
        """The maximum-likelihood fit; if `unbiased`, the scatter is over the count less 1."""
        frame = as_frame(data)
        names, weights = list(frame.columns), per_row(sample_weight, len(frame), "sample_weight")
        moments = Moments.of(_matrix(frame, names), weights=weights)
        return cls(moments.mean, covariance_of(moments, unbiased=unbiased), names)

    def log_prob(self, data: Table) -> Floats:
        """The log density of each row, shape (rows,). A frame's columns are found by name."""
        if isinstance(data, np.ndarray | list) and np.shape(data)[-1] == len(self.names):
            data = pd.DataFrame(np.atleast_2d(data), columns=self.names)
        offsets = _matrix(as_frame(data), self.names) - self.mean.to_numpy()
        standard = solve_triangular(self._root, offsets.T, lower=True)
        return (len(self.names) - (standard**2).sum(axis=0)) / 2 - self.entropy()

    def entropy(self) -> float:
        """The differential entropy, in nats."""
        return float(np.log(self._root.diagonal() * np.sqrt(2 * np.pi * np.e)).sum())

    def sample(self, n: int = 1, rng: np.random.Generator | int | None = None) -> pd.DataFrame:
        """`n` independent rows."""
        check_whole("n", n, 0)
        check_seed("rng", rng)
        standard = np.random.default_rng(rng).standard_normal((n, len(self.names)))
        return pd.DataFrame(self.mean.to_numpy() + standard @ self._root.T, columns=self.names)

    def marginal(self, *names: str) -> "MultivariateNormal":
        """The Gaussian of these columns alone, in this order."""
        kept = [find_column(name, self.names) for name in names]
        return MultivariateNormal(self.mean[kept], self.covariance.loc[kept, kept], kept)

    def given(self, **values: float) -> "MultivariateNormal":
        """The conditional Gaussian of the other columns, given these."""
        known = [find_column(name, self.names) for name in values]
        rest, count = [name for name in self.names if name not in known], len(known)
        root = self.marginal(*known, *rest)._root
        offsets = column(list(values.values()), "The given values") - self.mean[known].to_numpy()
        shift = root[count:, :count] @ solve_triangular(root[:count, :count], offsets, lower=True)
        left = root[count:, count:]
        return MultivariateNormal(self.mean[rest] + shift, left @ left.T, rest)

    def normal(self, name: str) -> Normal:
        """One column's marginal, as a distribution that can be decided on."""
        one = self.marginal(name)
        return Normal(one.mean, one._root[0])

    def __repr__(self) -> str:
        table = pd.concat([self.mean.rename("mean"), self.covariance], axis=1)
        return f"MultivariateNormal\n{table}"


def _matrix(frame: pd.DataFrame, names: list[str]) -> Floats:
    cells = {name: as_numbers(frame[find_column(name, frame.columns)]) for name in names}
    return np.column_stack([finite(values, name) for name, values in cells.items()])


def _cholesky(matrix: Floats, names: list[str]) -> Floats:
    scale = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-9 * np.outer(scale, scale)).any():
        raise PrudentError("The covariance must be symmetric.")
    root, failed = lapack.dpotrf(matrix, lower=True)
    singular = [failed - 1] if failed else np.flatnonzero(root.diagonal() <= 1e-7 * scale)
    if len(singular):
        raise PrudentError(
            f"The covariance is not positive definite: {names[singular[0]]!r} is constant, or "
            "follows from the columns before it. Leave it out, or give more rows."
        )
    return root
