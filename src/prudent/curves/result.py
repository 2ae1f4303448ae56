"""A fitted curve, with all that is needed to describe it, draw it and predict from it."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from prudent.curves.points import one_column
from prudent.errors import PrudentError, warn
from prudent.evaluation.verdict.result import plain
from prudent.models.kernel.gaussian_process import GaussianProcessRegressor
from prudent.models.linear.base import LinearModel
from prudent.notebook import Displayed
from prudent.numerics.arrays import Floats, Labels, Table
from prudent.numerics.settings import check_share
from prudent.phrases import number
from prudent.tables import Column
from prudent.tables.dates import from_days

CurveModel: TypeAlias = LinearModel | GaussianProcessRegressor


@dataclass(frozen=True)
class Curve(Displayed):
    """What `fit_curve` found.

    Attributes
    ----------
    x_column, y_name
        What the two columns are. If x is a date, `x` and the x of `band` are datetimes.
    x, y : shape (rows,)
        The points that were fitted.
    comparison : DataFrame indexed by model, simplest first
        On held-out rows: `log_score` (minus the mean log density; less is better), its
        `difference` from the best with that difference's paired `standard_error`, and `rms`.
    choice : str
        The simplest model within one standard error of the best; the polynomial if `order_given`.
    order : int
        The order of the polynomial in the comparison, as given or else with the most evidence.
    formula : str or None
        The chosen curve, if it is a polynomial.
    band : DataFrame
        `x`, `mean`, `lower` and `upper` on a grid over the data, for new points.
    interval : float
        The share of new points that the band should hold.
    draws : shape (draws, grid)
        Curves drawn from the posterior, on the grid of `band`.
    orders, penalties : DataFrame
        From `compare_orders`, and from `compare_penalties` for the highest of those orders.
    model
        The chosen estimator. It takes one column of numbers; dates are days since 1970.
    """

    x_column: Column
    y_name: str
    x: Labels
    y: Floats
    comparison: pd.DataFrame
    choice: str
    order: int
    formula: str | None
    band: pd.DataFrame
    interval: float
    draws: Floats
    orders: pd.DataFrame
    penalties: pd.DataFrame
    notes: list[str]
    model: CurveModel
    order_given: bool

    @property
    def x_name(self) -> str:
        return self.x_column.name

    @property
    def residuals(self) -> Floats:
        """Each point's y, less the curve."""
        # Dates in `x` are clock times already, so the lack of a zone is worth no warning.
        x = replace(self.x_column, zone=None).array(pd.Series(self.x))
        return self.y - self.model.predict(x[:, None])

    def predict(self, at: Table, interval: float | None = None) -> pd.DataFrame:
        """`x`, `mean`, `lower`, `upper` and `status` at these values. Warns outside the data."""
        interval = self.interval if interval is None else interval
        check_share("interval", interval)
        cells = one_column(at, self.x_name).iloc[:, 0].rename(self.x_name)
        numbers = self.x_column.array(cells)
        if np.isnan(numbers).any():
            raise PrudentError(f"A value of {self.x_name} to predict at is missing.")
        table = band_at(self.model, self.x_column, numbers, interval)
        outside = ~table["x"].between(self.x.min(), self.x.max())
        if outside.any():
            shown = ", ".join(map(_show, table["x"][outside][:5]))
            warn(
                f"{self.x_name} = {shown} lies outside the data, which run from "
                f"{_show(self.x.min())} to {_show(self.x.max())}. The curve is a guess there, and "
                "its interval may be too narrow."
            )
        return table.assign(status=np.where(outside, "outside the data", "ok"))

    def sentences(self) -> list[str]:
        """The chosen curve, the reason for it and its band, in plain words."""
        names = {
            "polynomial": {0: "a constant", 1: "a straight line"}.get(
                self.order, f"a polynomial of order {self.order}"
            ),
            "spline": "a smoothing spline",
            "Gaussian process": "a Gaussian process",
            "varying-noise spline": "a smoothing spline with noise that varies",
        }
        best = self.comparison["log_score"].idxmin()
        reason = "It predicted held-out points best."
        behind, error = self.comparison.loc[self.choice, ["difference", "standard_error"]]
        if self.order_given and best != self.choice:
            reason = (
                f"The order is as asked. On held-out points {names[best]} did better, by "
                f"{number(behind)} ± {number(error)} in log score."
            )
        elif best != self.choice:
            reason = (
                f"Held-out points were predicted best by {names[best]}, but by less than one "
                "standard error, so the simpler curve is kept."
            )
        margin = (self.band["upper"] - self.band["lower"]) / 2
        spread = f"about ±{number(margin.median())}"
        if margin.max() > 2 * margin.min():
            narrow, wide = (self.band["x"][end] for end in (margin.idxmin(), margin.idxmax()))
            spread = (
                f"from ±{number(margin.min())} (at {self.x_name} = {_show(narrow, 4)}) to "
                f"±{number(margin.max())} (at {_show(wide, 4)})"
            )
        return [
            f"The choice for {self.y_name} against {self.x_name}, on {len(self.y):,} points, is "
            f"{names[self.choice]}.",
            reason,
            *([f"Its formula is {self.formula}."] if self.formula else []),
            f"The band that should hold {100 * self.interval:g}% of new points is {spread}.",
            *self.notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        """The findings as JSON's types, without the points, the band or the model."""
        tables = {"comparison": self.comparison, "orders": self.orders, "penalties": self.penalties}
        found = {
            "x": self.x_name,
            "y": self.y_name,
            "rows": len(self.y),
            "choice": self.choice,
            "order": self.order,
            "formula": self.formula,
            **{name: table.reset_index().to_dict("records") for name, table in tables.items()},
            "notes": self.notes,
        }
        return plain(found)


def band_at(model: CurveModel, column: Column, x: Floats, interval: float) -> pd.DataFrame:
    belief = model.predict_dist(x[:, None])
    lower, upper = belief.interval(interval)
    columns = {"x": as_given(column, x), "mean": belief.median(), "lower": lower, "upper": upper}
    return pd.DataFrame(columns)


def as_given(column: Column, x: Floats) -> Labels:
    return from_days(x) if column.kind == "date" else x


def _show(value: Any, digits: int = 10) -> str:
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value).round("s")).removesuffix(" 00:00:00")
    return f"{value:.{digits}g}"
