"""Linear quantile regression, and least absolute deviations."""

from typing import Annotated, Any

import numpy as np
from scipy import special

from prudent.distributions import Distribution, QuantileTable
from prudent.errors import PrudentError
from prudent.features.bases import Basis
from prudent.models.linear.base import LinearModel, expand
from prudent.models.linear.generalised import weighted_gram
from prudent.models.notes import COLLINEAR, INTERPOLATING
from prudent.models.passes import Batches
from prudent.numerics.arrays import Floats, Shape, random_rows
from prudent.numerics.factor import Factor
from prudent.numerics.posterior import Posterior, positive_noise
from prudent.numerics.ridge import least_squares_path
from prudent.numerics.settings import Share

_OTHER_LEVELS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
_MIN_LOGIT_GAP = 0.4  # Between levels any closer, the density would be mostly noise.
_OTHER_LEVELS_ROWS = 5000  # They only shape the distribution, and each costs a linear programme.
_MIN_GAP = 0.1
"""Where two quantiles' lines near each other or cross, this share of their mean gap is kept."""
_GAUSSIAN_IQR = 1.349


class QuantileRegressor(LinearModel):
    """Quantile regression: the line with the least pinball loss, found by linear programming.

    At the median this is ℓ1 regression (least absolute deviations), which outliers in y hardly
    move. `predict` gives the fitted quantile, not a mean. `predict_dist` joins it to the lines of
    other quantiles, so it follows skew and a spread that grows, but leaves out the uncertainty of
    the weights. `coefficients` has Powell's sandwich standard errors, which hold for many rows.

    Parameters
    ----------
    quantile
        The share of the targets that should lie below the line.
    basis
        A basis from `prudent.features` to expand the columns in.
    """

    levels_: Annotated[Floats, Shape("levels")]
    lines_: Annotated[Floats, Shape("levels", "terms")]
    least_gaps_: Annotated[Floats, Shape("gaps")]

    def __init__(self, quantile: Share = 0.5, *, basis: Basis | None = None) -> None:
        self.quantile = quantile
        self.basis = basis

    def _fit(self, X: Floats, y: Floats, weights: Floats) -> None:
        self._learn_basis(Batches([(X, y, weights)]))
        terms, level = expand(self.basis_, X), float(self.quantile)
        ols = least_squares_path(Factor.of(terms, y, weights)).posterior(0.0, 1.0, None)
        # Orthonormal terms give a well-conditioned programme, whatever the columns' units or rank.
        whitening = ols.root[:, ols.root.any(axis=0)]
        design = (terms - ols.origin) @ whitening[1:] + whitening[0]
        apart = np.abs(special.logit(_OTHER_LEVELS) - special.logit(level)) > _MIN_LOGIT_GAP
        self.levels_ = np.sort(np.append(_OTHER_LEVELS[apart], level))
        centre, sample = _quantiles(y, weights, 0.5), random_rows(len(y), _OTHER_LEVELS_ROWS, 0)
        lines = []
        for each in self.levels_:
            rows = slice(None) if each == level else sample
            lines.append(_least_pinball(design[rows], y[rows] - centre, weights[rows], each))
        self.lines_ = np.array(lines) @ whitening.T
        self.lines_[:, 0] += centre
        own, df = self.levels_.searchsorted(level), weights.sum() - design.shape[1]
        residuals = y - centre - design @ lines[own]
        self.least_gaps_ = _MIN_GAP * np.diff(lines, axis=0) @ (weights @ design) / weights.sum()
        if saturated := len(y) <= design.shape[1]:
            # Every line passes through every point, so all the target's spread might be noise.
            residuals, self.least_gaps_ = y - centre, np.diff(np.quantile(y, self.levels_))
        noise = positive_noise(_spread(residuals, weights), np.abs(y).max())
        root = whitening @ _sandwich_root(design, residuals / noise, weights, level)
        self.posteriors_ = [Posterior(ols.origin, self.lines_[own], root, noise, max(df, 1.0))]
        self._note(COLLINEAR, design.shape[1] < len(whitening))
        self._note(INTERPOLATING, saturated)

    def _belief(self, X: Floats) -> Distribution:
        shifted = expand(self.basis_, X) - self._posterior.origin
        lines = shifted @ self.lines_[:, 1:].T + self.lines_[:, 0]
        gaps = np.maximum(np.diff(lines), np.maximum(self.least_gaps_, 0))
        rises = np.pad(gaps.cumsum(axis=1), ((0, 0), (1, 0)))
        own = [self.levels_.searchsorted(self.quantile)]
        return QuantileTable(self.levels_, lines[:, own] + (rises - rises[:, own]))

    def check_state(self) -> None:
        super().check_state()
        shape = len(self.least_gaps_) + 1, len(self._posterior.weights)
        if self.lines_.shape != shape or self.quantile not in self.levels_:
            raise ValueError("the lines do not match the levels and the columns")


def _quantiles(values: Floats, weights: Floats, levels: Any) -> Any:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _spread(values: Floats, weights: Floats) -> float:
    """A robust standard deviation, by the quartiles or, if they tie, the mean distance."""
    low, middle, high = _quantiles(values, weights, [0.25, 0.5, 0.75])
    return (high - low) / _GAUSSIAN_IQR or np.average(np.abs(values - middle), weights=weights)


def _least_pinball(design: Floats, y: Floats, weights: Floats, level: float) -> Floats:
    """The weights, as the multipliers of the dual, which has only a constraint for each term."""
    from scipy.optimize import linprog

    unit, size = _spread(y, weights) or 1.0, np.sqrt(weights.sum())
    bounds = np.outer(weights / weights.mean(), [level - 1, level])
    zeros = np.zeros(design.shape[1])
    found = linprog(-y / unit, A_eq=size * design.T, b_eq=zeros, bounds=bounds, method="highs-ipm")
    if not found.success:
        raise PrudentError(
            f"The quantile regression was not solved ({found.message}). Look for wild values in "
            "the target, or use RobustRegressor."
        )
    return -unit * size * found.eqlin.marginals


def _sandwich_root(design: Floats, residuals: Floats, weights: Floats, level: float) -> Floats:
    """The root of the weights' covariance, for orthonormal terms and standardised residuals."""
    # Silverman's bandwidth, for the density of each row's target at its quantile.
    width = 0.9 * max(weights.sum(), 1.0) ** -0.2
    density = np.exp(-((residuals / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    return np.sqrt(level * (1 - level)) * np.linalg.pinv(weighted_gram(design, weights * density))
