"""Linear regression with Student-t noise, which outliers in the target hardly move."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from prudent.features.bases import Basis
from prudent.models.in_passes import FitsInPasses
from prudent.models.linear.base import LinearModel, map_blocks
from prudent.models.linear.sufficient_statistics import summarise
from prudent.models.notes import CONSTANT_TARGET
from prudent.models.passes import Passes
from prudent.numerics.arrays import Floats
from prudent.numerics.factor import Factor
from prudent.numerics.posterior import Posterior, positive_noise
from prudent.numerics.ridge import least_squares_path
from prudent.numerics.search import least_on_log_grid
from prudent.numerics.settings import Positive

_MAX_STEPS, _FIRST_DF, _STEPS_AT_FIRST_DF = 200, 2.0, 10
_DF_RANGE = (2.2, 200.0)
"""From just enough for a finite variance to as good as Gaussian."""


class RobustRegressor(FitsInPasses, LinearModel):
    """Robust regression: maximum likelihood with Student-t noise, by expectation-maximisation.

    Each step is least squares with the rows weighted down by the size of their residuals. It
    resists outliers in y. A row of high leverage in X can still dominate the fit.

    Parameters
    ----------
    df
        The noise's degrees of freedom; fewer mean heavier tails. By default the most likely.
    basis
        A basis from `prudent.features` to expand the columns in.

    Attributes
    ----------
    df_ : float
        The degrees of freedom that were used.
    """

    df_: float

    def __init__(self, df: Positive | None = None, *, basis: Basis | None = None) -> None:
        self.df = df
        self.basis = basis

    def _fit_passes(self, passes: Passes) -> None:
        self._learn_basis(passes)
        ols = least_squares_path(passes.total(partial(summarise, Factor.of, self.basis_)))
        self._note(CONSTANT_TARGET, not ols.target_variance)
        residual_df = ols.count - float(ols.parameters(np.zeros(1))[0])
        variance = ols.unexplained / residual_df if residual_df > 1e-6 else ols.target_variance
        fit = ols.posterior(0.0, np.sqrt(variance), max(residual_df, 1.0))
        self.df_ = float(self.df or _FIRST_DF)
        # The residuals of an exact fit are rounding errors, which must not weigh the rows.
        exact = residual_df <= 1e-6 or variance <= 1e-24 * ols.target_variance
        for step in range(0 if exact else _MAX_STEPS):
            # Heavy tails come first, so that outliers are not absorbed into a large noise scale.
            tuning = self.df is None and step >= _STEPS_AT_FIRST_DF
            if tuning:
                self.df_ = self._likeliest_df(passes, fit)
            before, fit = fit, self._step(passes, fit, ols.count, residual_df)
            if (tuning or self.df) and _converged(before, fit):
                break
        # The Fisher information about the weights is the Gaussian's times (df + 1) / (df + 3).
        root = ols.posterior(0.0, 1.0, None).root * np.sqrt((self.df_ + 3) / (self.df_ + 1))
        weights = np.append(fit.mean(ols.origin[None]), fit.weights[1:])
        self.posteriors_ = [replace(fit, origin=ols.origin, weights=weights, root=root)]

    def _step(self, passes: Passes, fit: Posterior, count: float, residual_df: float) -> Posterior:
        path = least_squares_path(passes.total(partial(_reweighted, self.basis_, fit, self.df_)))
        # Dividing by the summed weights has the same fixed point as the count, and is quicker.
        variance = path.unexplained / path.count * count / residual_df
        noise = positive_noise(np.sqrt(variance), path.level)
        return path.posterior(0.0, noise, max(residual_df, 1.0))

    def _likeliest_df(self, passes: Passes, fit: Posterior) -> float:
        def loss(dfs: Floats) -> Floats:
            return passes.total(partial(_negative_log_likelihood, self.basis_, fit, dfs))

        return least_on_log_grid(loss, *_DF_RANGE, rounds=2, points=9)

    def _noise_df(self) -> float:
        return min(self.df_, self._posterior.df or np.inf)


def _converged(before: Posterior, after: Posterior) -> bool:
    moved = np.abs(after.weights - before.weights)
    error = after.noise * np.linalg.norm(after.root, axis=1)
    return abs(after.noise / before.noise - 1) < 1e-6 and bool((moved <= 1e-4 * error).all())


def _squares(basis: Basis | None, fit: Posterior, X: Floats, y: Floats) -> Floats:
    return ((y - map_blocks(fit.mean, basis, len(fit.weights), X)) / fit.noise) ** 2


def _reweighted(
    basis: Basis | None, fit: Posterior, df: float, X: Floats, y: Floats, weights: Floats
) -> Factor:
    precision = (df + 1) / (df + _squares(basis, fit, X, y))
    return summarise(Factor.of, basis, X, y, weights * precision)


def _negative_log_likelihood(
    basis: Basis | None, fit: Posterior, dfs: Floats, X: Floats, y: Floats, weights: Floats
) -> Floats:
    squares = _squares(basis, fit, X, y)
    tails = np.array([weights @ np.log1p(squares / df) for df in dfs])
    return weights.sum() * (special.betaln(dfs / 2, 0.5) + np.log(dfs) / 2) + (dfs + 1) / 2 * tails
