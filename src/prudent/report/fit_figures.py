"""Figures of any fitted regression among its points: a curve, a surface, or the residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prudent.curves import Curve
from prudent.curves.points import Points, one_column
from prudent.curves.result import as_given
from prudent.distributions import Distribution
from prudent.errors import PrudentError
from prudent.estimators.adapter import as_predictor
from prudent.estimators.predictor import Predictor
from prudent.estimators.probes import check_fitted
from prudent.numerics.arrays import Labels, Table, random_rows
from prudent.numerics.settings import check_share
from prudent.phrases import counted
from prudent.report.canvas import (
    BLUE,
    INK,
    MUTED,
    WIDTH,
    add_legend,
    blank_figure,
    canvas,
    label_text,
    reference_line,
    scatter,
)
from prudent.report.curve_figures import BAND, MAX_POINTS
from prudent.tables.frames import as_frame, find_column, has_names

_CURVE_STEPS, _SURFACE_STEPS = 400, 40


def plot_fit(
    model: object, X: Table, y: Table, *, interval: float = 0.9, residuals: bool = False
) -> Figure:
    """A regression on one column, such as a polynomial, with its points and predictive band.

    Parameters
    ----------
    model : a fitted regressor, or a dict of them by name
        Each gets a panel, and all share one scale.
    interval
        The share of new points that the band should hold.
    residuals
        Whether to join each point to the curve.
    """
    check_share("interval", interval)
    models = dict(model) if isinstance(model, Mapping) and model else {"": model}
    across = min(len(models), 2)
    down = -(-len(models) // across)
    height, width = (3.7, WIDTH) if across == 1 else (0.9 + 2.3 * down, 1.5 * WIDTH)
    with blank_figure(height, width) as figure:
        axes = None
        for place, (name, each) in enumerate(models.items(), 1):
            fitted = _regressor(each)
            points = Points.of(_columns(fitted, X, 1, "plot_surface or plot_residuals")[0], y)
            shown = random_rows(len(points.y), MAX_POINTS, 0)
            x, target = as_given(points.x_column, points.x[shown]), points.y[shown]
            steps = np.linspace(points.x.min(), points.x.max(), _CURVE_STEPS)
            grid = as_given(points.x_column, steps)
            axes = figure.add_subplot(down, across, place, sharex=axes, sharey=axes)
            axes.set_title(label_text(name, 36), fontsize=10)
            belief = _belief(fitted, grid)
            band = axes.fill_between(grid, *belief.interval(interval), fc=BAND, zorder=0.4)
            (line,) = axes.plot(grid, belief.mean(), color=BLUE, zorder=3)
            scatter(axes, x, target, len(x), color=INK, zorder=4)
            if residuals:
                axes.vlines(x, target, _belief(fitted, x).mean(), color=MUTED, linewidth=0.8)
        assert axes is not None
        # The points set the scale, as an overfitted curve can swing far beyond them.
        margin = 0.4 * np.ptp(points.y) or 1.0
        axes.set_ylim(points.y.min() - margin, points.y.max() + margin)
        figure.supxlabel(label_text(points.x_column.name, 54), fontsize=10)
        figure.supylabel(label_text(points.y_column.name, 36), fontsize=10)
        add_legend(figure, [(line, "Fit"), (band, f"{100 * interval:g}% of new points")])
    return figure


def plot_surface(model: object, X: Table, y: Table) -> Figure:
    """A regression on two columns of numbers, as a surface among its points."""
    fitted = _regressor(model)
    columns = _columns(fitted, X, 2, "plot_fit or partial_dependence")
    whole = np.all([column.notna() for column in columns], axis=0)
    first, second = (Points.of(column.where(whole), y) for column in columns)
    if "date" in (first.x_column.kind, second.x_column.kind):
        raise PrudentError("plot_surface draws two columns of numbers. Give dates as days.")
    spans = (np.linspace(each.x.min(), each.x.max(), _SURFACE_STEPS) for each in (first, second))
    across, deep = np.meshgrid(*spans)
    heights = _belief(fitted, across.ravel(), deep.ravel()).mean().reshape(across.shape)
    shown = random_rows(len(first.y), MAX_POINTS, 0)
    with blank_figure(4.4, 5.4) as figure:
        axes: Any = figure.add_subplot(projection="3d", computed_zorder=False)
        axes.plot_surface(across, deep, heights, cmap="Blues", ec=BLUE, lw=0.15, alpha=0.6)
        axes.scatter(first.x[shown], second.x[shown], first.y[shown], s=5, color=INK, lw=0)
        names = first.x_column.name, second.x_column.name, first.y_column.name
        for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), names, strict=True):
            axis.set_label_text(label_text(name))
            axis.labelpad = 10
        axes.locator_params(nbins=4)
        axes.set_box_aspect(None, zoom=0.88)
    return figure


def plot_residuals(model: object, X: Table = None, y: Table = None) -> Figure:
    """A regressor's residuals against its predictions; or, with no rows, a `Curve`'s against x."""
    if isinstance(model, Curve) and X is None:
        across, residuals, label = model.x, model.residuals, model.x_name
    else:
        fitted = _regressor(model)
        if X is None or y is None:
            raise PrudentError("Give the rows and their targets: plot_residuals(model, X, y).")
        points = Points.of(fitted.prediction(X).reference.mean(), y)
        across, residuals = points.x, points.y - points.x
        label = f"Predicted {points.y_column.name}"
    shown = random_rows(len(residuals), MAX_POINTS, 0)
    with canvas(label, "Residual") as (figure, axes):
        scatter(axes, across[shown], residuals[shown], len(shown), color=BLUE)
        reference_line(axes, "across")
    return figure


def _regressor(model: object) -> Predictor:
    if not isinstance(model, Curve):
        check_fitted(model)
        if as_predictor(model).record().outcome.labels is None:
            return as_predictor(model)
    raise PrudentError(
        f"This figure needs a fitted regressor, not a {type(model).__name__}. For a classifier see "
        "plot_regions, and for the result of fit_curve see plot_curve."
    )


def _columns(model: Predictor, X: Table, count: int, others: str) -> list[pd.Series]:
    """The model's own columns of X, which must be `count` in number."""
    if np.ndim(X) == 1:
        frame = one_column(X, "x")
    else:
        frame = as_frame(X) if has_names(X) else pd.DataFrame(X).add_prefix("x")
    names = model.record().columns
    if names and frame.shape[1] > 1:
        frame = frame[[find_column(name, frame.columns) for name in names]]
    if frame.shape[1] != count or (names and len(names) != count):
        raise PrudentError(
            f"This figure needs a model and an X of exactly {counted(count, 'column')}. For "
            f"another number, see {others}."
        )
    return [frame[name] for name in frame]


def _belief(model: Predictor, *columns: Labels) -> Distribution:
    """At these values of the model's columns."""
    names = model.record().columns
    rows = (
        pd.DataFrame(dict(zip(names, columns, strict=True))) if names else np.column_stack(columns)
    )
    return model.prediction(rows).reference
