"""Maximum-likelihood fits of one distribution to one column."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from prudent.distributions import (
    Categorical,
    Distribution,
    NegativeBinomial,
    Normal,
    Poisson,
    StudentT,
    Transformed,
)
from prudent.distributions.checks import positive
from prudent.errors import PrudentError
from prudent.numerics.arrays import Floats
from prudent.numerics.moments import Moments
from prudent.numerics.negative_binomial import fit_negative_binomial
from prudent.numerics.settings import check_choice
from prudent.probability.observations import column, counts, distinct, per_row

Family = Literal["normal", "lognormal", "student-t", "poisson", "negative-binomial", "categorical"]


def maximum_likelihood(
    y: Any,
    family: Family = "normal",
    *,
    sample_weight: ArrayLike | None = None,
    unbiased: bool = False,
) -> Distribution:
    """The maximum-likelihood distribution of this family for `y`, as one row.

    Parameters
    ----------
    y : column of shape (rows,)
    family : {"normal", "lognormal", "student-t", "poisson", "negative-binomial", "categorical"}
    sample_weight : array of shape (rows,), optional
        How many times each row counts.
    unbiased
        Divide a normal or lognormal's scatter by one less than the count. The maximum-likelihood
        variance of n rows averages only (n − 1) / n of the true one.
    """
    check_choice("family", family, _FITS)
    if not hasattr(y, "__len__") or isinstance(y, str):
        raise PrudentError(f"y must be a column of values, not {y!r}.")
    weights = per_row(sample_weight, len(y), "sample_weight")
    if not weights.sum():
        raise PrudentError("There are no rows to fit.")
    if not unbiased:
        return _FITS[family](y, weights)
    if family not in {"normal", "lognormal"}:
        raise PrudentError(f"unbiased corrects a normal or lognormal's variance, not a {family}'s.")
    return _FITS[family](y, weights, unbiased=True)


def covariance_of(moments: Moments, *, unbiased: bool) -> Floats:
    if moments.count <= unbiased:
        raise PrudentError(f"A variance needs more than {moments.count:g} row(s).")
    return moments.scatter / (moments.count - unbiased)


def _normal(y: Any, weights: Floats, *, unbiased: bool = False) -> Normal:
    moments = Moments.of(column(y, "y"), weights=weights)
    variance = covariance_of(moments, unbiased=unbiased)[0]
    if variance <= 0:
        raise PrudentError("y does not vary, so no spread fits it. Use a PointMass.")
    return Normal(moments.mean, np.sqrt(variance))


def _lognormal(y: Any, weights: Floats, *, unbiased: bool = False) -> Transformed:
    return Transformed(_normal(np.log(positive(y, "y")), weights, unbiased=unbiased), "exp")


def _student_t(y: Any, weights: Floats) -> StudentT:
    # Quartiles set the search's units, because an outlier would swamp a standard deviation.
    values, spread = column(y, "y"), _normal(y, weights).scale[0]
    low, centre, high = np.quantile(
        values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf"
    )
    spread = (high - low) or spread
    inverse_df, location, log_scale = _maximise(
        lambda theta: StudentT(1 / theta[0], theta[1], np.exp(theta[2])),
        (values - centre) / spread,
        weights,
        start=[0.2, 0, 0],
        bounds=[(1e-6, 2), (-10, 10), (-10, 10)],
    )
    return StudentT(1 / inverse_df, centre + spread * location, spread * np.exp(log_scale))


def _poisson(y: Any, weights: Floats) -> Poisson:
    return Poisson(np.average(counts(y, "y"), weights=weights))


def _negative_binomial(y: Any, weights: Floats) -> NegativeBinomial:
    values, mean = counts(y, "y"), _poisson(y, weights).rate[0]
    excess = np.average((values - mean) ** 2, weights=weights) - mean
    if excess <= 0:
        return NegativeBinomial(mean, np.inf)
    start, ones = [np.log(mean**2 / excess)], np.ones((len(values), 1))
    found = fit_negative_binomial(values, weights, mean * ones[:, 0], ones, start, [(-25, 25)])
    return NegativeBinomial(mean, np.exp(found[0]))


def _categorical(y: Any, weights: Floats) -> Categorical:
    codes, labels = distinct(y, "y")
    return Categorical(np.bincount(codes, weights) / weights.sum(), labels)


def _maximise(
    build: Callable[[Floats], Distribution],
    y: Floats,
    weights: Floats,
    start: list[float],
    bounds: list[tuple[float, float]],
) -> Floats:
    from scipy.optimize import minimize

    def loss(parameters: Floats) -> float:
        return -float(np.average(build(parameters).log_prob(y), weights=weights))

    options = {"ftol": 1e-14, "gtol": 1e-9}
    return minimize(loss, start, jac="3-point", bounds=bounds, options=options).x


_FITS: dict[str, Callable[..., Distribution]] = {
    "normal": _normal,
    "lognormal": _lognormal,
    "student-t": _student_t,
    "poisson": _poisson,
    "negative-binomial": _negative_binomial,
    "categorical": _categorical,
}
