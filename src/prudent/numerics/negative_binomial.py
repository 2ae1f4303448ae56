"""Maximum likelihood for a negative binomial whose log dispersion is linear in some columns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from prudent.numerics.arrays import Floats


def fit_negative_binomial(
    y: Floats,
    weights: Floats,
    mean: Floats,
    design: Floats,
    start: ArrayLike,
    bounds: Sequence[tuple[float, float]],
    prior_sd: ArrayLike = np.inf,
) -> Floats:
    """The coefficients of the log dispersion on `design`, after any parameters of the mean.

    The variance is mean + mean² / dispersion. `mean` is given for each row or, as (rows, parts), is
    a weighted sum whose log weights are fitted too. The prior is a Gaussian about `start`.
    """
    from scipy.optimize import minimize

    centre, sd, split = np.asarray(start), np.asarray(prior_sd), len(bounds) - design.shape[1]

    def objective(p: Floats) -> tuple[float, Floats]:
        parts = mean * np.exp(p[:split]) if split else design[:, :0]
        means = parts.sum(axis=1) if split else mean
        slopes = parts / means[:, None]
        size = np.exp(design @ p[split:])
        log_rest, share = -np.log1p(means / size), means / (means + size)
        logs = size * log_rest + special.xlogy(y, share) - special.betaln(size, y + 1)
        by_mean = y - (y + size) * share
        by_size = size * (special.digamma(y + size) - special.digamma(size) + log_rest) - by_mean
        offsets = (p - centre) / sd
        loss = offsets @ offsets / 2 - weights @ (logs - np.log(y + size))
        gradient = offsets / sd - np.r_[weights * by_mean @ slopes, weights * by_size @ design]
        return loss / weights.sum(), gradient / weights.sum()

    options = {"ftol": 1e-8 if split else 1e-14, "gtol": 1e-9}
    return minimize(objective, centre, jac=True, bounds=bounds, options=options).x
