"""Model selection in closed form: one factorisation for all orders, and one for all penalties."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from scipy.linalg import solve_triangular

from prudent.curves.points import Points, one_column
from prudent.errors import PrudentError, warn
from prudent.features.bases import Basis, PolynomialBasis
from prudent.models.linear.base import expand
from prudent.models.linear.least_squares import LinearRegressor
from prudent.models.linear.ridge_fits import Statistics, statistics_at
from prudent.models.linear.sufficient_statistics import left_out_error
from prudent.models.passes import encoded_batch
from prudent.numerics.arrays import Floats, Table, row_blocks
from prudent.numerics.factor import Factor
from prudent.numerics.ridge import RANK_TOLERANCE, left_out, ridge_paths
from prudent.numerics.settings import check_whole
from prudent.runtime.parallel import one_blas_thread


def compare_orders(
    x: Table,
    y: Table,
    max_order: int = 9,
    *,
    sample_weight: Table = None,
    test: tuple[Table, Table] | None = None,
) -> pd.DataFrame:
    """Least-squares polynomials in one column, of every order from 0 to `max_order`.

    Parameters
    ----------
    x, y : shape (rows,)
        Rows with a gap are left out, with a warning.
    sample_weight : shape (rows,), optional
        How many times each row counts.
    test : (x, y), optional
        Other rows, whose error is added as `test_rms`.

    Returns
    -------
    DataFrame indexed by order
        `train_rms`; `loo_rms`, by exact leave-one-out; `log_likelihood`; `aic` and `bic`, which
        count order + 2 parameters and are best when least; and `log_evidence`, best when greatest,
        under Zellner and Siow's prior, which does not depend on the units or origin of x or y.
        What the rows cannot determine is NaN.
    """
    check_whole("max_order", max_order, 0)
    points = Points.of(x, y, sample_weight)
    held = None if test is None else Points.of(*test)
    for each in (points, held):
        if each and each.gaps:
            warn(each.gap_note)
    # The matrices are thin, and NumPy's and SciPy's pools of threads would only compete.
    with one_blas_thread():
        return order_table(points, max_order, held)


def order_table(points: Points, max_order: int, test: Points | None = None) -> pd.DataFrame:
    basis = PolynomialBasis(max_order, "legendre").fit([[points.x.min()], [points.x.max()]])
    terms = basis.expand(points.x[:, None])
    factor = Factor.of(terms, points.y, points.weights)
    root = np.pad(factor.root, ((0, max_order + 1 - len(factor.root)), (0, 0)))
    # The factor is triangular, so each order's fit is the leading corner of the next one's.
    new = np.abs(root.diagonal()[:-1]) > RANK_TOLERANCE * np.sqrt(factor.count)
    highest = int(np.cumprod(new).sum())
    errors = np.cumsum(root[::-1, -1] ** 2)[::-1][: highest + 1]
    fits = [Statistics(factor.count, order + 1, error, 0.0) for order, error in enumerate(errors)]
    factor = replace(factor, root=root)
    held_out = {"loo_rms": _nested_rms(factor, highest, terms, points, leave_out=True)}
    if test is not None:
        terms = basis.expand(test.x[:, None])
        held_out["test_rms"] = _nested_rms(factor, highest, terms, test, leave_out=False)
    table = _table(fits, held_out, _zellner_siow(errors, factor.count))
    return table.reindex(pd.RangeIndex(max_order + 1, name="order"))


def compare_penalties(
    X: Table,
    y: Table,
    penalties: ArrayLike | None = None,
    *,
    basis: Basis | None = None,
    standardise: bool = False,
    penalise_constant: bool = False,
    sample_weight: Table = None,
    test: tuple[Table, Table] | None = None,
) -> pd.DataFrame:
    """Ridge regression at many penalties, each as `LinearRegressor` would fit it.

    Parameters
    ----------
    X : frame, matrix or single column
    y : shape (rows,)
    penalties : shape (penalties,), optional
        Each above 0. By default 30, from too small to matter to large enough to flatten the fit.
    basis : optional
        A basis from `prudent.features` to expand the columns in.
    standardise
        Penalise the weights of standardised terms, so that their units do not matter.
    penalise_constant
        Count the constant as a weight.
    sample_weight, test
        As for `compare_orders`.

    Returns
    -------
    DataFrame indexed by penalty
        The effective number of `parameters`, and the columns of `compare_orders`. The evidence is
        for a prior variance of (noise variance / penalty), at the noise that maximises it.
    """
    X = _as_table(X)
    if np.ndim(y) != 1:
        raise PrudentError(f"y must be one column, but has shape {np.shape(y)}.")
    model = LinearRegressor(basis=basis).fit(X, y, sample_weight)
    assert isinstance(model.summary_, Factor)
    (path,) = ridge_paths(
        model.summary_,
        len(model.summary_.origin) - 1,
        standardise=standardise,
        free_constant=not penalise_constant,
    )
    # Within the range of penalties, the fit changes visibly only in the middle.
    low, high = path.penalty_range()
    visible = np.geomspace(low * 1e10, high / 100, 30)
    grid = visible if penalties is None else np.ravel(penalties).astype(float)
    if not (len(grid) and ((grid > 0) & np.isfinite(grid)).all()):
        raise PrudentError("Give at least one penalty, and make each a finite number above 0.")
    error = left_out_error(path, model.basis_, 0, grid, *encoded_batch(model, X, y, sample_weight))
    held_out = {"loo_rms": np.sqrt(error / path.count)}
    if test is not None:
        inputs, targets, _ = encoded_batch(model, _as_table(test[0]), test[1], None)
        weights = path.weights(grid)
        fitted = (expand(model.basis_, inputs) - path.origin) @ weights[1:] + weights[0]
        held_out["test_rms"] = np.sqrt(((targets[:, None] - fitted) ** 2).mean(axis=0))
    fits = [statistics_at(path, penalty) for penalty in grid]
    table = _table(fits, held_out, path.log_evidence(grid, path.noise_variance(grid)))
    table.insert(0, "parameters", path.parameters(grid))
    return table.set_axis(pd.Index(grid, name="penalty"))


def _as_table(X: Table) -> Table:
    return one_column(X, "x") if np.ndim(X) == 1 else X


def _table(fits: list[Statistics], held_out: dict[str, Floats], evidence: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "train_rms": [np.sqrt(fit.squared_error / fit.count) for fit in fits],
            **held_out,
            "log_likelihood": [fit.log_likelihood for fit in fits],
            "aic": [fit.aic for fit in fits],
            "bic": [fit.bic for fit in fits],
            "log_evidence": evidence,
        }
    )


def _nested_rms(
    factor: Factor, highest: int, terms: Floats, points: Points, *, leave_out: bool
) -> Floats:
    """Each order's error on these points, as running sums over orthonormal polynomials."""
    upper, projection = factor.root[:highest, :highest], factor.root[:highest, -1]
    total, running = np.zeros(highest + 1), np.tri(highest + 1, highest, -1)
    for rows in row_blocks(len(terms), highest + 1, 2**16):
        centred = terms[rows, :highest] - factor.origin[:highest] - factor.shift[:highest]
        along = solve_triangular(upper, centred.T, trans="T", check_finite=False)
        about_mean = points.y[rows] - factor.origin[-1] - factor.shift[-1]
        residuals = (about_mean - (running * projection) @ along).T
        if leave_out:
            leverage = (1 / factor.count + running @ along**2).T
            residuals = left_out(residuals, leverage, points.weights[rows])
        total += points.weights[rows] @ residuals**2
    return np.sqrt(total / points.weights.sum())


def _zellner_siow(errors: Floats, count: float) -> Floats:
    """The log evidence of nested fits with these squared errors, the first of a constant alone.

    Given g, the weights' prior covariance is g times their sampling covariance, and g is
    inverse-gamma(1/2, count/2). The constant is flat in units of the target's spread.
    """
    if not (errors[0] > 0 and count > 1):
        return np.where(np.arange(len(errors)) == 0, np.inf, np.nan)
    # Below the floor is only rounding error, which must not tell orders apart.
    unexplained, freedom = np.maximum(errors / errors[0], 1e-24)[:, None], (count - 1) / 2
    step = 0.1
    log_g = np.arange(-6, 120, step) + np.log(count)
    log_prior = (np.log(count / 2 / np.pi) - log_g - count * np.exp(-log_g)) / 2
    orders = np.arange(len(errors))[:, None]
    log_ratio = (freedom - orders / 2) * np.logaddexp(0, log_g)
    log_ratio -= freedom * np.log1p(np.exp(log_g) * unexplained)
    constant = (
        special.gammaln(freedom) - freedom * np.log(np.pi * errors[0]) - np.log(errors[0]) / 2
    )
    return constant + special.logsumexp(log_ratio + log_prior, axis=1) + np.log(step)
