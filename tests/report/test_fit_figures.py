"""Figures of a fit draw what the model predicts."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import prudent
from prudent import models
from prudent.report import plot_fit, plot_residuals, plot_surface, plot_tree


@pytest.fixture(scope="module")
def rows():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 40))
    return pd.DataFrame({"$a$": a, "<b>": b, "y": a**2 - b + noise / 5})


def texts(figure):
    drawing = ElementTree.fromstring(figure._repr_svg_())
    return [text.text for text in drawing.iter("{http://www.w3.org/2000/svg}text")]


def test_polynomials_with_their_residuals(rows):
    x, y = rows["$a$"], rows["y"]
    fits = {order: models.PolynomialRegressor(order).fit(x.to_frame(), y) for order in (1, 2, 5)}
    figure = plot_fit(fits, rows, y, residuals=True)
    for order, axes in zip(fits, figure.axes, strict=True):
        expected = np.polynomial.Polynomial.fit(x, y, order)
        grid, curve = axes.lines[0].get_data()
        assert_allclose(curve, expected(grid))
        assert_allclose(np.array(axes.collections[1].get_segments())[..., 1], np.c_[y, expected(x)])
    assert "$a$" in texts(figure)


def test_the_band_is_the_interval_over_dates_with_a_gap(rows):
    days = pd.DataFrame({"day": pd.date_range("2024", periods=6)})
    y = [1, 2, np.nan, 5, 4, 6]
    model = models.LinearRegressor().fit(days, y)
    heights = plot_fit(model, days, y, interval=0.5).axes[0].collections[0].get_paths()[0].vertices
    lower, upper = model.predict_dist(days).interval(0.5)
    assert_allclose([heights[:, 1].min(), heights[:, 1].max()], [lower[0], upper[-1]])


def test_residuals_and_surface_of_any_regressor(rows):
    X, y = rows[["$a$", "<b>"]], rows["y"]
    plane = LinearRegression().fit(X, y)
    fitted, residuals = plot_residuals(plane, rows, y).axes[0].lines[0].get_data()
    assert_allclose([fitted, fitted + residuals], [plane.predict(X), y])
    figure = plot_surface(plane, rows[["y", "<b>", "$a$"]], y)
    corners = pd.MultiIndex.from_frame(X.agg(["min", "max"])).levels
    heights = plane.predict(pd.MultiIndex.from_product(corners).to_frame())
    assert_allclose(
        figure.axes[0].collections[0].get_clim(), [heights.min(), heights.max()], atol=0.1
    )
    assert {"$a$", "<b>", "y"} <= set(texts(figure))


def test_a_tree_shows_its_rules_with_each_yes_above_its_no(rows):
    tree = models.TreeClassifier(2).fit(rows[["<b>"]], rows["y"] > 0.5)
    rules = [line.strip().removeprefix("if ").rstrip(":") for line in tree.rules().splitlines()]
    boxes = [text for text in plot_tree(tree).axes[0].texts if text.get_bbox_patch()]
    assert sorted(box.get_text() for box in boxes) == sorted(set(rules) - {"else"})
    downwards = [box.get_text() for box in sorted(boxes, key=lambda box: box.get_position()[1])]
    assert [text for text in downwards if "rows" in text] == [r for r in rules if "rows" in r]
    assert any("more splits" in text for text in texts(plot_tree(tree, depth=1)))


def test_the_wrong_model_is_refused_with_a_way_out(rows):
    X, y = rows[["$a$", "<b>"]], rows["y"]
    line, tree = models.LinearRegressor().fit(X, y), models.TreeClassifier().fit(X, y > 0)
    for draw, message in [
        (lambda: plot_fit(line, X, y), "exactly 1 column.* plot_surface"),
        (lambda: plot_surface(tree, X, y), "plot_regions"),
        (lambda: plot_residuals(line), "Give the rows"),
        (lambda: plot_tree(line), "TreeRegressor"),
    ]:
        with pytest.raises(prudent.PrudentError, match=message):
            draw()
