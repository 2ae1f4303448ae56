"""Writes a fitted polynomial as a formula that can be typed into a calculator."""

import numpy as np

from prudent.curves.points import Points
from prudent.curves.result import as_given
from prudent.models.linear.polynomial import PolynomialRegressor
from prudent.numerics.arrays import Floats


def polynomial_formula(model: PolynomialRegressor, points: Points) -> str:
    """With as few digits as reproduce the curve, and about a round origin if x is far from 0."""
    low, high = points.x.min(), points.x.max()
    origin, name, legend = 0.0, points.x_column.name, ""
    if points.x_column.kind == "date":
        origin, name = float(np.floor(low)), "t"
        day = as_given(points.x_column, np.array([origin])).astype("datetime64[D]")[0]
        legend = f", where t is {points.x_column.name} in days since {day}"
    elif max(low, -high) > high - low:
        origin = float(np.round((low + high) / 2, -int(np.floor(np.log10(high - low)))))
        name = f"({name} {'-' if origin > 0 else '+'} {abs(origin):.15g})"
    grid = np.linspace(low, high, 50 + 4 * model.order)
    curve = model.predict(grid[:, None])
    weights = np.polynomial.Polynomial.fit(grid - origin, curve, model.order).convert().coef
    tolerance = max(model.noise_ / 100, 1e-11 * np.abs(curve).max())
    # A term that is only rounding error, as the constant of y = 2x is, would clutter the formula.
    sizes = np.abs(weights) * np.abs(grid - origin).max() ** np.arange(len(weights))
    weights[sizes < 1e-3 * tolerance] = 0
    for digits in range(4, 16):
        rounded = np.array([float(f"{weight:.{digits}g}") for weight in weights])
        if np.abs(np.polyval(rounded[::-1], grid - origin) - curve).max() <= tolerance:
            break
    return f"{points.y_column.name} = {_written(rounded, name)}{legend if model.order else ''}"


def _written(weights: Floats, name: str) -> str:
    variables = ["", f" * {name}", *(f" * {name}^{power}" for power in range(2, len(weights)))]
    terms = [
        f"{'-' if weight < 0 else '+'} {abs(weight):.15g}{variable}"
        for weight, variable in zip(weights, variables, strict=False)
        if weight
    ]
    text = " ".join(terms).removeprefix("+ ")
    return "-" + text[2:] if text.startswith("- ") else text or "0"
