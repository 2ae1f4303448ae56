"""Sparse linear regression."""

import warnings

import numpy as np
from scipy.special import betaln
from sklearn.exceptions import ConvergenceWarning

from prudent.features.bases import Basis
from prudent.models.linear.sufficient_statistics import SummarisedModel
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats
from prudent.numerics.factor import Factor
from prudent.numerics.posterior import Posterior, positive_noise
from prudent.numerics.ridge import least_squares_path
from prudent.numerics.settings import Positive


class LassoRegressor(SummarisedModel):
    """The lasso: least squares with an ℓ1 penalty, which sets many weights to zero.

    Predictions are Student-t. Their spread and the intervals of `coefficients` are those of least
    squares on the terms that were kept: they leave out the uncertainty about which to keep.

    Parameters
    ----------
    penalty
        The multiple of the sum of absolute weights that is added to half the mean squared error,
        with the weights in the units of the data. By default the columns are standardised, and
        the penalty is the one with the best BIC, extended to allow for the number of columns.
    basis
        A basis from `prudent.features` to expand the columns in.

    Attributes
    ----------
    penalty_ : float
        The penalty that was used.
    """

    penalty_: float

    def __init__(self, penalty: Positive | None = None, *, basis: Basis | None = None) -> None:
        self.penalty = penalty
        self.basis = basis

    def _solve(self, summary: Factor, passes: Passes | None) -> None:
        # The factor has the rows' sums of squares, so it stands in for them.
        root = np.pad(summary.root, ((0, 1), (0, 0)))
        X, y, count = root[:, :-1], root[:, -1], summary.count
        scale = np.ones(X.shape[1])
        if self.penalty is None:
            scale = np.linalg.norm(X, axis=0) / np.sqrt(count)
            scale[scale == 0] = 1
        X = X / scale
        max_penalty = np.abs(X.T @ y).max() / count
        if self.penalty is None:
            floor = 1e-3 if _is_underdetermined(X, y) else 1e-6
            penalties = max_penalty * np.geomspace(1, floor, 100)
            path = _path(X, y, count, penalties)
            best = int(np.argmin(_extended_bic(X, y, count, path)))
            self.penalty_, weights = float(penalties[best]), path[:, best]
        else:
            self.penalty_ = float(self.penalty)
            penalties = np.geomspace(max(max_penalty, self.penalty), self.penalty, 20)
            weights = _path(X, y, count, penalties)[:, -1]
        weights = _active_set_solution(X, y, count * self.penalty_, weights) / scale
        self.posteriors_ = [_posterior(summary, weights)]


def _is_underdetermined(X: Floats, y: Floats) -> bool:
    """Whether many sets of weights fit exactly, so that tiny penalties only choose among them."""
    weights, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-10)
    exact = np.linalg.norm(y - X @ weights) <= 1e-8 * np.linalg.norm(y)
    return bool(exact and rank < X.any(axis=0).sum())


def _path(X: Floats, y: Floats, count: float, penalties: Floats) -> Floats:
    """The weights at each of the falling penalties: (features, penalties)."""
    from sklearn.linear_model import lasso_path

    if not penalties[0]:
        return np.zeros((X.shape[1], len(penalties)))
    with warnings.catch_warnings():
        # Nearly unpenalised fits of collinear columns converge slowly, and are refined if chosen.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return lasso_path(X, y, alphas=penalties * count / len(X), tol=1e-10, max_iter=2000)[1]


def _extended_bic(X: Floats, y: Floats, count: float, path: Floats) -> Floats:
    features, kept = X.shape[1], (np.abs(path) > 1e-10 * np.abs(path).max(axis=0)).sum(axis=0)
    error = np.maximum(((y[:, None] - X @ path) ** 2).sum(axis=0), 1e-300)
    subsets = -betaln(features - kept + 1, kept + 1)
    score = count * np.log(error) + kept * np.log(count) + subsets
    # With few rows to spare the error falls towards zero, whatever the truth.
    return np.where(kept <= (count - 1) / 2, score, np.inf)


def _active_set_solution(X: Floats, y: Floats, penalty: float, weights: Floats) -> Floats:
    """Given the signs, the optimum solves a linear system, exactly. Use it if the signs hold."""
    kept = np.flatnonzero(np.abs(weights) > 1e-10 * np.abs(weights).max())
    signs, exact = np.sign(weights[kept]), np.zeros_like(weights)
    subgradient = np.linalg.lstsq(X[:, kept].T, signs)[0]
    exact[kept] = np.linalg.lstsq(X[:, kept], y - penalty * subgradient)[0]
    return exact if (np.sign(exact[kept]) == signs).all() else weights


def _posterior(factor: Factor, weights: Floats) -> Posterior:
    kept = np.flatnonzero(weights)
    path = least_squares_path(factor.select([*kept, -1]))
    df = max(factor.count - float(path.parameters(np.zeros(1))[0]), 1.0)
    error = np.linalg.norm(factor.root @ np.append(weights, -1))
    root = np.zeros((len(weights) + 1, len(kept) + 1))
    root[np.append(0, kept + 1)] = path.posterior(0.0, 1.0, df).root
    level = path.level - float(factor.shift[:-1] @ weights)
    noise = positive_noise(error / np.sqrt(df), level)
    return Posterior(factor.origin[:-1], np.append(level, weights), root, noise, df)
