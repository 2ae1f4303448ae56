"""Fits several kinds of curve to two columns, and chooses among them on held-out points."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from prudent.curves.formula import polynomial_formula
from prudent.curves.orders import compare_penalties, order_table
from prudent.curves.points import Points
from prudent.curves.result import Curve, CurveModel, as_given, band_at
from prudent.errors import PrudentError
from prudent.features.bases import PolynomialBasis
from prudent.models.kernel.gaussian_process import GaussianProcessRegressor
from prudent.models.linear.additive import AdditiveRegressor
from prudent.models.linear.polynomial import PolynomialRegressor
from prudent.models.linear.varying_noise import VaryingNoiseRegressor
from prudent.models.notes import INTERPOLATING
from prudent.numerics.arrays import Floats, Ints, Table
from prudent.numerics.settings import check_seed, check_share, check_whole
from prudent.runtime.parallel import run_tasks
from prudent.validation import log_score, make_folds, mean_estimate

_MODELS = ("polynomial", "spline", "Gaussian process", "varying-noise spline")
"""Simplest first."""
_MAX_ORDER = 30  # Past this, no formula in powers of x keeps its digits.
_MIN_POINTS = 5
_MAX_COMPARED = 5_000
_GRID_POINTS, _DRAWS = 241, 12

_Fit: TypeAlias = Callable[[str, Points], CurveModel]


def fit_curve(
    x: Table,
    y: Table,
    *,
    max_order: int = 9,
    order: int | None = None,
    interval: float = 0.9,
    seed: int | None = 0,
    n_jobs: int | None = -1,
) -> Curve:
    """Fit a polynomial, splines and a Gaussian process, and keep the one that predicts best.

    Each is tuned afresh inside every fold of a cross-validation and judged by its log score, so
    the width of its band counts as well as its mean. The simplest within one standard error of
    the best is chosen. The choice does not depend on the units or the origin of x or y.

    Parameters
    ----------
    x, y : shape (rows,)
        Numbers; x may be dates. Rows with a gap are left out, with a note.
    max_order
        The highest order of polynomial to try.
    order
        Fit the polynomial of this order, and only report how the other kinds compare.
    interval
        The share of new points that the band should hold.
    """
    check_whole("max_order", max_order, 1)
    check_share("interval", interval)
    check_seed("seed", seed)
    points = _checked(Points.of(x, y))
    # Three rows to spare leave the noise a finite variance.
    max_order = min(max_order, len(np.unique(points.x)) - 1, len(points.x) - 4)
    if order is not None:
        _check_order(order, points)
        max_order = max(max_order, order)
    rng = np.random.default_rng(seed)
    compared = _take(points, rng.permutation(len(points.x))[:_MAX_COMPARED])
    comparison = _compare(compared, partial(_fit, max_order=max_order, order=order), n_jobs)
    near_best = comparison.index[comparison["difference"] <= comparison["standard_error"]]
    choice = str(near_best[0]) if order is None and len(near_best) else "polynomial"
    model = _fit(choice, points, max_order, order)
    orders = order_table(points, max_order)
    grid = np.linspace(points.x.min(), points.x.max(), _GRID_POINTS)
    middle = grid[_GRID_POINTS // 2]
    scaled = (points.x - middle) / (grid[-1] - middle)
    notes, formula = [points.gap_note] if points.gaps else [], None
    if isinstance(model, PolynomialRegressor):
        formula = polynomial_formula(model, points)
        if model.statistics_[0].saturated:
            notes.append(INTERPOLATING)
    if len(points.x) > _MAX_COMPARED:
        notes.append(f"The models were compared on {_MAX_COMPARED:,} points drawn at random.")
    return Curve(
        x_column=points.x_column,
        y_name=points.y_column.name,
        x=as_given(points.x_column, points.x),
        y=points.y,
        comparison=comparison,
        choice=choice,
        order=int(orders["log_evidence"].idxmax() if order is None else order),
        formula=formula,
        band=band_at(model, points.x_column, grid, interval),
        interval=interval,
        draws=model.sample_means(grid[:, None], _DRAWS, rng),
        orders=orders,
        penalties=compare_penalties(scaled, points.y, basis=PolynomialBasis(max_order)),
        notes=notes,
        model=model,
        order_given=order is not None,
    )


def _checked(points: Points) -> Points:
    if len(points.x) < _MIN_POINTS:
        raise PrudentError(
            f"Choosing a curve takes at least {_MIN_POINTS} rows with both values, and there "
            f"are {len(points.x)}."
        )
    for column, values in ((points.x_column, points.x), (points.y_column, points.y)):
        if values.min() == values.max():
            raise PrudentError(
                f"Column {column.name!r} has the same value in every row, so there is no curve "
                "to fit. Pick a column that varies."
            )
    return points


def _check_order(order: int, points: Points) -> None:
    check_whole("order", order, 0, _MAX_ORDER)
    distinct = len(np.unique(points.x))
    if order >= distinct:
        raise PrudentError(
            f"A polynomial of order {order} needs {order + 1} different values of "
            f"{points.x_column.name}, and there are {distinct}. Give an order of at most "
            f"{distinct - 1}."
        )


def _take(points: Points, rows: Ints) -> Points:
    return replace(points, x=points.x[rows], y=points.y[rows], weights=points.weights[rows])


def _fit(name: str, points: Points, max_order: int, order: int | None) -> CurveModel:
    # A regression spline needs knots in about proportion to the cube root of the rows.
    knots = int(np.clip(4 * len(points.x) ** 0.33, 12, 60))
    model: CurveModel
    if name == "polynomial" and order is not None:
        model = PolynomialRegressor(order)
    elif name == "polynomial":
        orders = order_table(points, min(max_order, max(len(points.x) - 4, 1)))
        model = PolynomialRegressor(int(orders["log_evidence"].idxmax()))
    elif name == "Gaussian process":
        model = GaussianProcessRegressor(tuning_rows=400, exact_rows=1000, inducing_rows=300)
    else:
        model = AdditiveRegressor(knots) if name == "spline" else VaryingNoiseRegressor(knots)
    return model.fit(points.x[:, None], points.y)


def _held_out(name: str, points: Points, fit: _Fit, train: Ints, test: Ints) -> Floats:
    belief = fit(name, _take(points, train)).predict_dist(points.x[test, None])
    return np.array([log_score(belief, points.y[test]), (belief.median() - points.y[test]) ** 2])


def _compare(points: Points, fit: _Fit, n_jobs: int | None) -> pd.DataFrame:
    # Copies of a point stay in one fold, or an interpolating curve would look perfect.
    copies = np.unique(np.c_[points.x, points.y], axis=0, return_inverse=True)[1].ravel()
    folds = make_folds(len(copies), 10 if len(copies) < 300 else 5, groups=pd.factorize(copies)[0])
    tasks = [partial(_held_out, name, points, fit, *fold) for name in _MODELS for fold in folds]
    results = np.hstack(run_tasks(tasks, n_jobs, label="Comparing curves"))
    scores, squares = results.reshape(2, len(_MODELS), -1)
    best = scores[scores.mean(axis=1).argmin()]
    differences = [mean_estimate(score - best) for score in scores]
    columns = {
        "log_score": scores.mean(axis=1),
        "difference": [each.value for each in differences],
        "standard_error": [each.standard_error for each in differences],
        "rms": np.sqrt(squares.mean(axis=1)),
    }
    return pd.DataFrame(columns, pd.Index(_MODELS, name="model"))
